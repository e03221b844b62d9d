"""The table and the plots of `wser evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from rich.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Report = dict[str, Any]


def build_evaluation_table(reports: list[Report]) -> Table:
    table = Table(
        "", *(f"{report['model']} ({report['precision']})" for report in reports), box=None
    )
    table.add_row("Frames", *(f"{report['frames']:,}" for report in reports))
    if reports[0]["split"]:
        table.add_row("Split", *(report["split"] for report in reports))
    table.add_row("Data hash", *(report["data_hash"] for report in reports))
    table.add_row("Accuracy", *(f"{report['accuracy']:.1%}" for report in reports))
    table.add_row(
        "95% interval", *("{:.1%} to {:.1%}".format(*report["interval"]) for report in reports)
    )
    for key in ("includes_training_frames", "occupancy_mismatch"):
        if any(report[key] for report in reports):
            title = key.replace("_", " ").capitalize()
            table.add_row(title, *("yes" if report[key] else "no" for report in reports))
    gains = [report["denoising_gain_db"] for report in reports]
    if any(gain is not None for gain in gains):
        table.add_row(
            "Denoising gain", *("" if gain is None else f"{gain:.2f} dB" for gain in gains)
        )
    for section, unit in (("by_snr", " dB"), ("by_class", "")):
        table.add_row()
        for key in reports[0][section]:
            table.add_row(
                key + unit, *(f"{report[section].get(key, np.nan):.1%}" for report in reports)
            )
    return table


def plot_evaluation(reports: list[Report], path: Path) -> None:
    """Save accuracy by SNR, and each model's confusion matrix."""
    from wser.reports.figure import create_figure_file

    with create_figure_file(path, 6 + 6 * len(reports), 5.5) as figure:
        curves, *matrices = figure.subplots(1, 1 + len(reports))
        curves.set(xlabel="SNR (dB)", ylabel="Accuracy (%)", ylim=(0, 101), title="Accuracy by SNR")
        curves.grid(alpha=0.3)
        for report, axes in zip(reports, matrices, strict=True):
            name, by_snr, classes = Path(report["model"]).stem, report["by_snr"], report["classes"]
            percent = [100 * value for value in by_snr.values()]
            curves.plot(
                list(map(float, by_snr)), percent, "o-", label=f"{name}: {report['accuracy']:.1%}"
            )
            draw_confusion(axes, np.array(report["confusion"]), classes, f"{name}: confusion (%)")
        curves.legend(loc="lower right")


def draw_confusion(axes: "Axes", counts: NDArray[Any], classes: Sequence[str], title: str) -> None:
    percentages = 100 * counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(percentages, cmap="Blues", vmin=0, vmax=100)
    axes.set_xticks(range(len(classes)), classes, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Decided", ylabel="Sent", title=title)
    for row, column in np.argwhere(percentages >= 0.5):
        percentage = percentages[row, column]
        colour = "white" if percentage > 55 else "black"
        axes.text(
            column,
            row,
            f"{percentage:.0f}",
            ha="center",
            va="center",
            size=8,
            color=colour,
            in_layout=False,
        )
