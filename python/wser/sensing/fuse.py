"""Fusing the probabilities of many frames into one label."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.dsp.tuner import Samples
from wser.families import CARRIER, NOISE, OFDM, UNKNOWN, get_family
from wser.sensing.checks.cyclic_prefix import has_cyclic_prefix
from wser.sensing.checks.qam_order import estimate_order_probabilities

_PROBABILITY_FLOOR = 2e-3  # so that one frame cannot exclude a class
_MIN_MODULATED_FRACTION = 0.15  # of the energy: the rest may be pauses or a preamble
_MIN_CONFIDENT_FRACTION = 0.11
# Frames have the same transmitter and channel, so their errors are not independent.
_MAX_SHARPENING_EXPONENT = 2.0
_FAMILY_THRESHOLD, _CLASS_THRESHOLD = 0.5, 0.6
_OFDM_TEST_THRESHOLD = 0.1
_MIN_IN_DISTRIBUTION_SCORE, _HIGH_IN_DISTRIBUTION_SCORE = 0.9, 0.96
_MIN_FAMILY_AGREEMENT = 0.7  # required between those two scores


class Classification(NamedTuple):
    label: str  # a class, a family's name, `unknown`, or `noise`
    confidence: float
    probabilities: dict[str, float]
    is_out_of_distribution: bool = False

    @property
    def is_modulated(self) -> bool:
        return self.label not in (NOISE, CARRIER)

    @property
    def family_confidence(self) -> float:
        if (family := get_family(self.label)) == UNKNOWN:
            return self.probabilities.get(self.label, 0)
        return sum(
            probability
            for name, probability in self.probabilities.items()
            if get_family(name) == family
        )


@lru_cache(16)
def _get_class_masks(classes: tuple[str, ...]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return masks of the background classes, and of the pairs of classes in one family."""
    is_background = np.array([name in (NOISE, CARRIER) for name in classes])
    groups = np.array([_get_group(name) for name in classes])
    return is_background, (groups[:, None] == groups) & ~is_background


def measure_energy(frames: Samples) -> NDArray[np.float64]:
    """Return each frame's energy over the mean."""
    parts = frames.view(np.float32)
    peak = max(parts.max(), -parts.min(), np.float32(1e-30))
    parts = parts if 1e-9 < peak < 1e9 else parts / peak  # squares stay in float32
    energy = np.einsum("ij,ij->i", parts, parts).astype(float) + 1e-37
    return energy / energy.mean()


def compute_votes(
    probabilities: NDArray[np.float64],
    energy: NDArray[np.float64],
    is_modulation: NDArray[np.bool_],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each frame's vote, and its log probabilities given that it is modulated.

    Gaps, pauses and unmodulated preambles get no vote on what the payload is.
    """
    modulated = probabilities @ is_modulation
    logs = np.log(probabilities / np.maximum(modulated, 1e-9)[:, None] + _PROBABILITY_FLOOR)
    return energy * modulated**4, logs


def refine_qam_order(
    classes: Sequence[str], probabilities: NDArray[np.float64], tuned: Samples
) -> None:
    """Redistribute the probability of QAM, in place, by the amplitudes of contiguous samples."""
    orders = [classes.index(name) for name in ("QAM16", "QAM64") if name in classes]
    qam = probabilities[:, orders].sum(1)
    if len(orders) != 2 or qam.mean() < 0.25:
        return
    if UNKNOWN in classes and (order_probabilities := estimate_order_probabilities(tuned)):
        probabilities[:, orders] = 0
        for name, probability in order_probabilities.items():
            probabilities[:, classes.index(name)] += probability * qam


class ProbabilityAccumulator:
    """Accumulates weighted sums of frames' probabilities, in constant memory."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = list(classes)
        self._is_background, self._same_family = _get_class_masks(tuple(classes))
        self._sums = np.zeros((2, len(classes)))  # probabilities by energy; their logs by vote
        self._confident_energy = 0.0  # the energy of frames with one dominant family
        self.frame_count, self._votes, self._squared_votes, self._in_distribution_sum = (
            0,
            0.0,
            0.0,
            0.0,
        )

    def add(self, probabilities: NDArray[np.float32], frames: Samples) -> None:
        """Add consecutive frames."""
        is_valid = np.ptp(probabilities, axis=1) > 0
        if not is_valid.any():
            return
        valid_probabilities = probabilities[is_valid].astype(np.float64)
        frames = frames if is_valid.all() else frames[is_valid]
        has_noise_class = NOISE in self._classes
        energy = measure_energy(frames) if has_noise_class else np.ones(len(valid_probabilities))
        if has_noise_class:
            self._verify_ofdm(valid_probabilities, energy, frames.ravel())
            refine_qam_order(self._classes, valid_probabilities, frames.ravel())
        votes, logs = compute_votes(valid_probabilities, energy, ~self._is_background)
        self._sums += [energy @ valid_probabilities, votes @ logs]
        self._confident_energy += float(
            energy @ (valid_probabilities @ self._same_family).max(1) ** 3
        )
        self.frame_count += len(valid_probabilities)
        self._votes += votes.sum()
        self._squared_votes += float(votes @ votes)
        # A model without a noise class is trained to give outliers uniform probabilities.
        self._in_distribution_sum += (1 - len(self._classes) * valid_probabilities.min(1)).sum()

    def _verify_ofdm(
        self, probabilities: NDArray[np.float64], energy: NDArray[np.float64], tuned: Samples
    ) -> None:
        """Keep OFDM's probability only if `tuned` has a cyclic prefix. This works in place."""
        if OFDM not in self._classes:
            return
        ofdm, noise = self._classes.index(OFDM), self._classes.index(NOISE)
        mean = energy @ probabilities / len(probabilities)
        is_candidate = mean[ofdm] > max(
            _OFDM_TEST_THRESHOLD, 0.2 * mean[~self._is_background].max()
        )
        if is_candidate and has_cyclic_prefix(tuned):
            probabilities[:, ofdm] += probabilities[:, noise]
            probabilities[:, noise] = 0
            return
        unverified, probabilities[:, ofdm] = probabilities[:, ofdm].copy(), 0
        other_means = probabilities.mean(0)
        if other_means.max() > max(
            0.25, 3 * other_means[noise]
        ):  # another modulation, with steep edges
            probabilities /= probabilities.sum(1, keepdims=True)
        else:
            probabilities[:, noise] += unverified

    @property
    def confident_fraction(self) -> float:
        return self._confident_energy / max(1, self.frame_count)

    def classify(self) -> Classification:
        if not self.frame_count:
            return Classification(
                UNKNOWN, 0.0, dict.fromkeys(self._classes, 1 / len(self._classes))
            )
        mean = self._sums[0] / self.frame_count
        in_distribution_score = self._in_distribution_sum / self.frame_count
        if NOISE not in self._classes and in_distribution_score < _HIGH_IN_DISTRIBUTION_SCORE:
            unfused = choose_label(self._to_dict(mean))
            if (
                in_distribution_score < _MIN_IN_DISTRIBUTION_SCORE
                or unfused.family_confidence < _MIN_FAMILY_AGREEMENT
            ):
                return Classification(
                    UNKNOWN,
                    float(1 - mean.max()),
                    unfused.probabilities,
                    is_out_of_distribution=True,
                )
        best = int(np.argmax(mean * self._is_background))
        background = Classification(self._classes[best], float(mean[best]), self._to_dict(mean))
        # Noise gives many families a low probability, which fusion would amplify into a label.
        is_diffuse = (
            self.confident_fraction < _MIN_CONFIDENT_FRACTION and mean @ self._is_background > 0.2
        )
        if is_diffuse or self._votes < _MIN_MODULATED_FRACTION * self.frame_count:
            return background
        exponent = min(_MAX_SHARPENING_EXPONENT, (self._votes**2 / self._squared_votes) ** 0.25)
        fused = np.exp(exponent * self._sums[1] / self._votes) * ~self._is_background
        classification = choose_label(self._to_dict(fused / fused.sum()))
        # If no family is confident and a background class is the most probable, choose that class.
        is_uncertain = classification.family_confidence < _CLASS_THRESHOLD and best == mean.argmax()
        return background if is_uncertain and self._is_background[best] else classification

    def _to_dict(self, probabilities: NDArray[np.float64]) -> dict[str, float]:
        return dict(zip(self._classes, probabilities.tolist(), strict=True))


def _get_group(name: str) -> str:
    """Return the family, or `name` itself for a class that has none."""
    return name if get_family(name) == UNKNOWN else get_family(name)


def choose_label(probabilities: dict[str, float]) -> Classification:
    """Return the best class or else the best family, if over its threshold, or `unknown`."""
    best = max(probabilities, key=probabilities.__getitem__)
    if probabilities[best] >= _CLASS_THRESHOLD:
        return Classification(best, probabilities[best], probabilities)
    families: dict[str, float] = defaultdict(float)
    for name, probability in probabilities.items():
        families[_get_group(name)] += probability
    family = max(families, key=families.__getitem__)
    if families[family] < _FAMILY_THRESHOLD:
        return Classification(UNKNOWN, 1 - families[family], probabilities)
    is_only_member = probabilities[best] == families[family]
    return Classification(best if is_only_member else family, families[family], probabilities)
