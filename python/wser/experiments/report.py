"""Reports of finished experiments: a page for each, with its figures, and a summary of them all."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import torch
from numpy.typing import NDArray

from wser.experiments import tables
from wser.experiments.figures import PLOTS, plot_cumulants
from wser.experiments.results import ClaimResult, MethodResult, evaluate_claim
from wser.experiments.runner import ExperimentRunner
from wser.federated.frames import iterate_batches
from wser.files import atomic_path
from wser.nets.baselines.cumulants import compute_cumulants
from wser.reports.markdown import escape_markdown

_LEGEND = "Accuracy is in percent, ± its standard deviation over seeds. Published: in brackets."


def _compute_mean_cumulants(runner: ExperimentRunner) -> NDArray[np.float64]:
    """Return [classes, SNRs, 3]."""
    data, frames = runner.dataset.recipe, runner.dataset.select_frames(runner.dataset.splits[0])
    batches = iterate_batches(frames, np.arange(len(frames.label)), 4096, torch.device("cpu"))
    values = torch.cat([compute_cumulants(rows.double()) for rows, _, _ in batches]).numpy()
    cells = frames.label.numpy(), np.searchsorted(data.snrs_db, frames.snr_db.numpy())
    sums = np.zeros((len(data.classes), len(data.snrs_db), 4))
    np.add.at(sums, cells, np.c_[values, np.ones(len(values))])
    return sums[..., :3] / sums[..., 3:]


class _Report:
    def __init__(self, runner: ExperimentRunner, directory: Path) -> None:
        self.runner, self._directory, experiment = runner, directory, runner.experiment
        self.results = {
            method.name: MethodResult(
                method, [runner.get_run(method, seed).read_record() for seed in runner.seeds]
            )
            for method in runner.methods
        }
        self.claim_results: list[ClaimResult] = [
            evaluate_claim(claim, self.results[claim.method], self.results[claim.than])
            for claim in runner.claims
        ]
        self.figure_paths: list[Path] = []
        self.paragraphs = [f"{escape_markdown(experiment.title)}."]
        if experiment.measures == "complexity":
            self.paragraphs.append(tables.format_complexity_table(runner))
        elif experiment.measures == "overhead":
            self.paragraphs.append(tables.format_overhead_table(runner))
        elif experiment.measures == "cumulants":
            plot_cumulants(
                runner, means := _compute_mean_cumulants(runner), self._add_figure_path("cumulants")
            )
            self.paragraphs[0] += f" Data: {escape_markdown(runner.dataset.source)}."
            self.paragraphs.append(tables.format_cumulants_table(runner, means))
        else:
            self._add_runs()
        self.paragraphs += [escape_markdown(experiment.note)] * bool(experiment.note)

    def _add_figure_path(self, kind: str) -> Path:
        self.figure_paths.append(self._directory / f"{self.runner.name}-{kind}.png")
        return self.figure_paths[-1]

    def _add_runs(self) -> None:
        runner, results = self.runner, list(self.results.values())
        self.paragraphs[0] += f" Data: {tables.describe_setup(runner)}"
        self.paragraphs.append(tables.format_accuracy_table(runner, results))
        for kind in runner.experiment.figures:
            if kind == "scores":
                self.paragraphs.append(tables.format_scores_table(runner, results))
            else:
                PLOTS[kind](runner, results, self._add_figure_path(kind))
        if skipped := [
            f"{escape_markdown(method.label)} is left out {reason}."
            for method, reason in runner.skipped_methods.items()
        ]:
            self.paragraphs.append(" ".join(skipped))

    def to_json(self) -> dict[str, Any]:
        methods = {
            result.method.label: {
                "by_seed": result.by_seed.tolist(),
                "by_snr": dict(zip(self.runner.dataset.recipe.snrs_db, result.by_snr, strict=True)),
                "bytes_sent": result.bytes_sent,
            }
            for result in self.results.values()
        }
        claims = [
            {"method": claim.method, "than": claim.than, **claim_result._asdict()}
            for claim, claim_result in zip(self.runner.claims, self.claim_results, strict=True)
        ]
        return {"recipe": self.runner.name, "methods": methods, "claims": claims}


def _format_claims(reports: list[_Report]) -> list[str]:
    claim_results = [
        (report.runner, report.claim_results) for report in reports if report.claim_results
    ]
    return [tables.format_claims_table(claim_results)] if claim_results else []


def _write_page(path: Path, paragraphs: list[str]) -> None:
    with atomic_path(path) as temporary_path:
        temporary_path.write_text("\n\n".join(paragraphs) + "\n", "utf-8")


def write_reports(runners: list[ExperimentRunner], directory: Path) -> list[dict[str, Any]]:
    directory.mkdir(parents=True, exist_ok=True)
    reports, sections = [_Report(runner, directory) for runner in runners], []
    for report in reports:
        name = escape_markdown(report.runner.name)
        image_links = [
            f"![{escape_markdown(path.stem)}]({quote(path.name)})" for path in report.figure_paths
        ]
        page = [f"# {name}", *report.paragraphs, _LEGEND, *_format_claims([report]), *image_links]
        _write_page(directory / f"{report.runner.name}.md", page)
        sections += [f"### {name}", *report.paragraphs]
    if len(reports) > 1:
        summary = [
            "# Results",
            "## Claims",
            *_format_claims(reports),
            "## Experiments",
            _LEGEND,
            *sections,
        ]
        _write_page(directory / "README.md", summary)
    return [report.to_json() for report in reports]
