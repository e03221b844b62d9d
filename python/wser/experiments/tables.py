"""An experiment's tables, with the published figures in brackets beside ours."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wser.experiments.costs import (
    build_method_network,
    count_processed_frames,
    count_training_frames,
    measure_complexity,
)
from wser.experiments.results import ClaimResult, MethodResult
from wser.experiments.runner import ExperimentRunner
from wser.federated.strategies.decentamc import compute_central_bytes, compute_federated_bytes
from wser.reports.markdown import escape_markdown, format_table
from wser.training.metrics import compute_macro_metrics

_IDEAL_CUMULANTS = {
    "BPSK": (2, 2, 16),
    "QPSK": (1, 1, 4),
    "8PSK": (0, 1, 4),
    "QAM16": (0.68, 0.68, 2.08),
    "QAM64": (0.619, 0.619, 1.797),
}
CUMULANTS = ("|C40|/C21²", "|C42|/C21²", "|C63|/C21³")


def _format_with_published(
    measured: Sequence[float], published: Sequence[float], *formats: str
) -> list[str]:
    cells = [
        format(value, formats[min(index, len(formats) - 1)]) for index, value in enumerate(measured)
    ]
    for index, value in enumerate(published[: len(cells)]):
        cells[index] += f" ({value:,.12g})"
    return cells


def describe_setup(runner: ExperimentRunner) -> str:
    data, budget = runner.dataset.recipe, runner.budget
    data_text = (
        f"{escape_markdown(runner.dataset.source)}, {data.snr_db[0]} to {data.snr_db[1]} dB "
        f"in steps of {data.snr_step_db}: {len(runner.dataset.splits[0]):,} to train on and "
        f"{len(runner.dataset.splits[2]):,} to test."
    )
    processed_count = (
        count_processed_frames(data, budget)
        * len(runner.dataset.splits[0])
        / count_training_frames(data, budget)
    )
    clients = f", {budget.per_round} of {budget.clients} clients" * (budget.clients > 1)
    return (
        f"{data_text} Each run sees {processed_count:,.0f}: {budget.rounds} rounds{clients}, "
        f"epochs {budget.epochs}, batch {budget.batch}, "
        f"{budget.optimiser} at {budget.learning_rate:g} ({budget.schedule}). "
        f"Seeds: {len(runner.seeds)}."
    )


def format_accuracy_table(runner: ExperimentRunner, results: list[MethodResult]) -> str:
    snrs_db, shows_bytes = runner.experiment.snrs_db, "bytes" in runner.experiment.figures
    columns, rows = [runner.dataset.recipe.snrs_db.index(snr_db) for snr_db in snrs_db], []
    for result in results:
        method, by_seed = result.method, result.by_seed
        overall = f"{by_seed.mean():.1f}"
        overall += f" ± {by_seed.std(ddof=1):.1f}" if len(by_seed) > 1 else ""
        overall += f" ({method.published:g})" if method.published else ""
        by_snr = _format_with_published(
            result.by_snr[columns].tolist(), method.published_by_snr, ".1f"
        )
        sent = f"{result.bytes_sent / 1e6:,.1f} ({result.records[0].formula_bytes / 1e6:,.1f})"
        rows.append([method.label, overall, *by_snr, *[sent] * shows_bytes])
    header = ["Method", "All SNRs", *(f"{snr_db} dB" for snr_db in snrs_db)]
    return format_table([*header, *["MB sent (by formula)"] * shows_bytes], rows)


def format_scores_table(runner: ExperimentRunner, results: list[MethodResult]) -> str:
    rows = []
    for result in results:
        by_seed = [
            compute_macro_metrics(counts[runner.focus_snr_index]).values()
            for counts in result.confusion
        ]
        means = 100 * np.mean([list(scores) for scores in by_seed], 0)
        rows.append(
            [
                result.method.label,
                *_format_with_published(means, result.method.published_scores, ".1f"),
            ]
        )
    title = f"At {runner.experiment.focus_snr_db} dB"
    return format_table([title, "Precision", "Recall", "Specificity", "F1"], rows)


def format_claims_table(results_by_runner: list[tuple[ExperimentRunner, list[ClaimResult]]]) -> str:
    rows = []
    for runner, claim_results in results_by_runner:
        labels = {method.name: method.label for method in runner.experiment.methods}
        for claim, (difference, margin, verdict) in zip(runner.claims, claim_results, strict=True):
            relation = f"is within {claim.within:g} points of" if claim.within else "beats"
            rows.append(
                [
                    runner.name,
                    f"{labels[claim.method]} {relation} {labels[claim.than]}",
                    "" if claim.published is None else f"{claim.published:+.1f}",
                    f"{difference:+.1f}" + ("" if margin is None else f" ± {margin:.1f}"),
                    verdict,
                ]
            )
    return format_table(
        ["Recipe", "Claim", "Published", "Ours, with 95% interval", "Verdict"], rows
    )


def format_complexity_table(runner: ExperimentRunner) -> str:
    data, rows = runner.dataset.recipe, []
    for method in runner.experiment.methods:
        cost = measure_complexity(build_method_network(method, data), data.frame_length)
        measured = cost.parameters, cost.operations / 1e6, cost.multiply_accumulates / 1e6
        rows.append(
            [method.label, *_format_with_published(measured, method.published_costs, ",", ".2f")]
        )
    return format_table(["Network", "Parameters", "M operations", "M multiply-accumulates"], rows)


def format_overhead_table(runner: ExperimentRunner) -> str:
    """This needs no training, so it uses the paper's budget at every scale."""
    budget, rows = runner.experiment.paper, []
    data = runner.experiment.get_data_recipe(budget)
    dataset_bytes = 8 * data.frame_length * count_training_frames(data, budget)
    for method in runner.experiment.methods:
        model_bytes = measure_complexity(
            build_method_network(method, data), data.frame_length
        ).model_bytes
        central = compute_central_bytes(model_bytes, budget.clients, dataset_bytes)
        federated = compute_federated_bytes(
            model_bytes, budget.clients, budget.per_round, budget.rounds
        )
        measured = (
            model_bytes / 1e3,
            central / 1e3,
            federated / 1e3,
            100 * (1 - federated / central),
        )
        cells = _format_with_published(
            measured, method.published_costs, ",.0f", ",.0f", ",.0f", ".2f"
        )
        rows.append([method.label, *cells])
    return format_table(["Network", "Model, kB", "Central, kB", "DecentAMC, kB", "Saving, %"], rows)


def format_cumulants_table(runner: ExperimentRunner, means: NDArray[np.float64]) -> str:
    rows = [
        [
            name,
            *_format_with_published(
                class_means[runner.focus_snr_index], _IDEAL_CUMULANTS.get(name, ()), ".2f"
            ),
        ]
        for name, class_means in zip(runner.dataset.recipe.classes, means, strict=True)
    ]
    return format_table([f"Mean at {runner.experiment.focus_snr_db} dB (ideal)", *CUMULANTS], rows)
