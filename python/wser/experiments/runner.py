"""An experiment at one scale: its runs, and what they will cost."""

from functools import cached_property
from pathlib import Path

from wser.errors import WserError
from wser.experiments.costs import estimate_training_seconds
from wser.experiments.dataset import ExperimentDataset
from wser.experiments.recipe import Claim, Experiment, Method
from wser.experiments.runs import Run
from wser.nets.registry import has_enhancer


class ExperimentRunner:
    def __init__(
        self,
        name: str,
        experiment: Experiment,
        scale_name: str,
        directory: Path,
        public_path: Path | None = None,
        device: str = "cpu",
        seeds: int | None = None,
    ) -> None:
        self.name, self.experiment = name, experiment
        self._scale_name = scale_name
        self.budget = experiment.get_budget(scale_name)
        self.seeds = range(seeds or self.budget.seeds)
        self.dataset = ExperimentDataset(
            experiment.get_data_recipe(self.budget), self.budget, directory, public_path, device
        )
        self._directory, self._device = directory, device
        if experiment.measures == "accuracy" and not self.methods:
            raise WserError(
                f"{name} trains enhancers, and {self.dataset.source} has no clean frames"
            )

    @cached_property
    def skipped_methods(self) -> dict[Method, str]:
        """The reason, for each method that is not run."""
        reasons = {}
        for method in self.experiment.methods if self.experiment.measures == "accuracy" else ():
            if has_enhancer(method.network) and not self.dataset.has_clean:
                reasons[method] = "because the data has no clean frames"
            elif method.paper_only and self._scale_name != "paper":
                reasons[method] = "at this scale, for its cost"
        return reasons

    @property
    def methods(self) -> list[Method]:
        """The methods to train."""
        listed = self.experiment.methods if self.experiment.measures == "accuracy" else ()
        return [method for method in listed if method not in self.skipped_methods]

    @property
    def claims(self) -> list[Claim]:
        if self._scale_name == "check":
            return []
        names = {method.name for method in self.methods}
        return [claim for claim in self.experiment.claims if {claim.method, claim.than} <= names]

    @property
    def focus_snr_index(self) -> int:
        """The index of the SNR of confusion matrices, scores and embeddings."""
        return self.dataset.recipe.snrs_db.index(self.experiment.focus_snr_db)

    def get_run(self, method: Method, seed: int) -> Run:
        parts = self.experiment, self.budget, self.dataset, method, seed
        return Run(*parts, self._device, self._directory)

    def estimate_remaining_seconds(self) -> dict[Path, float]:
        """Estimate each unfinished run's training from a few timed steps."""
        remaining_s: dict[Path, float] = {}
        for method in self.methods:
            runs = [self.get_run(method, seed) for seed in self.seeds]
            if fractions := {
                run.path: fraction for run in runs if (fraction := run.get_remaining_fraction())
            }:
                total_s = estimate_training_seconds(
                    method, self.dataset.recipe, self.budget, self._device
                )
                remaining_s |= {path: fraction * total_s for path, fraction in fractions.items()}
        return remaining_s
