"""Aggregation of a method's finished runs, and evaluation of a claim."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from wser.experiments.recipe import Claim, Method
from wser.experiments.runs import RunRecord

_DEFAULT_MARGIN_POINTS = 2  # with too few seeds for a confidence interval
_MIN_SEEDS_FOR_INTERVAL = 3


def compute_accuracy_percent(confusion: NDArray[Any]) -> NDArray[np.float64]:
    return 100 * confusion.trace(axis1=-2, axis2=-1) / confusion.sum((-2, -1))


@dataclass(frozen=True)
class MethodResult:
    method: Method
    records: list[RunRecord]  # by seed

    def _get_model_indices(self, record: RunRecord) -> list[int]:
        """Return the indices of the models that `method.client` selects in a local-only run."""
        confusion = record.arrays["confusion"]
        if self.method.client == "mean" or len(confusion) == 1:
            return list(range(len(confusion)))
        if self.method.client == "best":
            return [int(compute_accuracy_percent(confusion.sum(1)).argmax())]
        return [int(self.method.client) - 1]

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Counts [seeds, SNRs, true, predicted]."""
        return np.stack(
            [
                record.arrays["confusion"][self._get_model_indices(record)].sum(0)
                for record in self.records
            ]
        )

    @property
    def by_seed(self) -> NDArray[np.float64]:
        return compute_accuracy_percent(self.confusion.sum(1))

    @property
    def by_snr(self) -> NDArray[np.float64]:
        return compute_accuracy_percent(self.confusion.sum(0))

    @property
    def by_round(self) -> NDArray[np.float64]:
        return 100 * np.mean([record.by_round for record in self.records], 0)

    @property
    def bytes_sent(self) -> int:
        return round(np.mean([record.bytes_sent for record in self.records]))

    def get_features(self) -> tuple[NDArray[np.float32], NDArray[np.int64]] | None:
        """Return the first seed's test features, with their labels. An SVM has none."""
        first = self.records[0]
        if "features" not in first.arrays:
            return None
        return first.arrays["features"][self._get_model_indices(first)[0]], first.arrays["labels"]


class ClaimResult(NamedTuple):
    difference: float  # in points
    margin: float | None  # half the 95% interval over the seeds
    verdict: str


def evaluate_claim(claim: Claim, result: MethodResult, baseline: MethodResult) -> ClaimResult:
    """Evaluate paired differences by seed: runs of one seed share their partition."""
    differences = result.by_seed - baseline.by_seed
    seed_count, mean = len(differences), float(differences.mean())
    margin = None
    if seed_count >= _MIN_SEEDS_FOR_INTERVAL:
        margin = float(
            stats.t.ppf(0.975, seed_count - 1) * differences.std(ddof=1) / math.sqrt(seed_count)
        )
    chance = 100 / result.confusion.shape[-1]
    if max(result.by_seed.mean(), baseline.by_seed.mean()) < 2 * chance:
        return ClaimResult(mean, margin, "untested: both under twice chance")
    uncertainty, advantage = (
        _DEFAULT_MARGIN_POINTS if margin is None else margin,
        mean + claim.within,
    )
    # A gain that is significantly under half the published one is not the gain that was claimed.
    min_advantage = 0 if claim.within else (claim.published or 0) / 2
    if advantage > uncertainty:
        return ClaimResult(
            mean,
            margin,
            "held" if advantage + uncertainty >= min_advantage else "held, but far smaller",
        )
    return ClaimResult(
        mean, margin, "failed" if advantage + uncertainty < min_advantage else "undecided"
    )
