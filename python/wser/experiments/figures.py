"""The papers' figures, drawn from our runs."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from wser.experiments.results import MethodResult
from wser.experiments.runner import ExperimentRunner
from wser.experiments.tables import CUMULANTS
from wser.reports.evaluation import draw_confusion
from wser.reports.figure import create_figure_file

_PANELS_PER_ROW = 3
_STYLES = cycler(linestyle=["-", "--", ":"]) * rcParamsDefault["axes.prop_cycle"]


@contextmanager
def _create_panels(path: Path, count: int, width: float, height: float) -> Iterator[list[Axes]]:
    columns = 2 if count == 4 else min(count, _PANELS_PER_ROW)
    rows = math.ceil(count / columns)
    with create_figure_file(path, width * columns, height * rows) as figure:
        panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
        for axes in panels:
            axes.set_prop_cycle(_STYLES)
        yield panels
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False
        )


def _draw_curves(axes: Axes, x_values: Any, curves: dict[str, Any], **labels: Any) -> None:
    for name, values in curves.items():
        axes.plot(x_values, values, marker=".", label=name)
    axes.set(**labels)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)


def _plot_accuracy_by_snr(
    runner: ExperimentRunner, results: list[MethodResult], path: Path
) -> None:
    with _create_panels(path, 1, 9, 5) as (axes,):
        curves = {result.method.label: result.by_snr for result in results}
        snrs_db = runner.dataset.recipe.snrs_db
        _draw_curves(
            axes, snrs_db, curves, xlabel="SNR (dB)", ylabel="Test accuracy (%)", ylim=(0, 100)
        )


def _plot_accuracy_by_round(
    runner: ExperimentRunner, results: list[MethodResult], path: Path
) -> None:
    curves = {}
    for result in (result for result in results if result.records[0].by_round):
        is_single_client = (
            result.method.client != "mean"
        )  # rounds are scored for all clients together
        curves["Clients alone, mean" if is_single_client else result.method.label] = result.by_round
    with _create_panels(path, 1, 9, 5) as (axes,):
        rounds = range(1, runner.budget.rounds + 1)
        _draw_curves(axes, rounds, curves, xlabel="Round", ylabel="Validation accuracy (%)")


def _plot_confusion(runner: ExperimentRunner, results: list[MethodResult], path: Path) -> None:
    classes, title_suffix = (
        runner.dataset.recipe.classes,
        f"at {runner.experiment.focus_snr_db} dB (%)",
    )
    side = 1.5 + 0.35 * len(classes)
    with _create_panels(path, len(results), side, side) as panels:
        for axes, result in zip(panels, results, strict=True):
            counts = result.confusion[:, runner.focus_snr_index].sum(0)
            draw_confusion(axes, counts, classes, f"{result.method.label} {title_suffix}")


def _plot_recall(runner: ExperimentRunner, results: list[MethodResult], path: Path) -> None:
    data = runner.dataset.recipe
    with _create_panels(path, len(results), 6, 4) as panels:
        for axes, result in zip(panels, results, strict=True):
            counts = result.confusion.sum(0)
            recall = 100 * counts.diagonal(axis1=1, axis2=2) / counts.sum(2)
            curves = dict(zip(data.classes, recall.T, strict=True))
            labels = {"xlabel": "SNR (dB)", "ylabel": "Recall (%)", "title": result.method.label}
            _draw_curves(axes, data.snrs_db, curves, **labels)


def _plot_embedding(runner: ExperimentRunner, results: list[MethodResult], path: Path) -> None:
    from sklearn.manifold import TSNE

    embeddings = [
        (result.method.label, extracted)
        for result in results
        if (extracted := result.get_features())
    ]
    with _create_panels(path, max(1, len(embeddings)), 5, 4.5) as panels:
        for axes, (title, (features, labels)) in zip(panels, embeddings, strict=False):
            embed = TSNE(perplexity=min(30, (len(labels) - 1) / 3), init="random", random_state=0)
            points = embed.fit_transform(features)
            for label, name in enumerate(runner.dataset.recipe.classes):
                marker = "ox+"[label // 10 % 3]
                axes.plot(*points[labels == label].T, ls="", marker=marker, ms=4, label=name)
            axes.set(title=f"{title}: t-SNE at {runner.experiment.focus_snr_db} dB")
            axes.set(xticks=[], yticks=[])


def _plot_bytes(runner: ExperimentRunner, results: list[MethodResult], path: Path) -> None:
    with _create_panels(path, 1, 9, 1.5 + 0.4 * len(results)) as (axes,):
        megabytes = [result.bytes_sent / 1e6 for result in results]
        axes.bar_label(
            axes.barh([result.method.label for result in results], megabytes), fmt=" %.1f"
        )
        axes.set(xlabel="MB sent", xlim=(0, 1.1 * max(*megabytes, 1)))
        axes.invert_yaxis()


def plot_cumulants(runner: ExperimentRunner, means: NDArray[np.float64], path: Path) -> None:
    data = runner.dataset.recipe
    with _create_panels(path, len(CUMULANTS), 4.5, 4) as panels:
        for axes, name, values in zip(panels, CUMULANTS, means.transpose(2, 0, 1), strict=True):
            curves = dict(zip(data.classes, values, strict=True))
            _draw_curves(axes, data.snrs_db, curves, xlabel="SNR (dB)", title=name)


PLOTS: dict[str, Callable[[ExperimentRunner, list[MethodResult], Path], None]] = {
    "snr": _plot_accuracy_by_snr,
    "rounds": _plot_accuracy_by_round,
    "confusion": _plot_confusion,
    "recall": _plot_recall,
    "embedding": _plot_embedding,
    "bytes": _plot_bytes,
}
