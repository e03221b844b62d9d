"""What the detector and the classifier say of one emission, accumulated over its bursts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from wser.dsp.boxes import DETECTOR_CLASSES
from wser.dsp.tuner import Samples
from wser.families import CARRIER, NOISE, OFDM, UNKNOWN, get_family
from wser.sensing.boxes import FIRST_LINE_CLASS, Box
from wser.sensing.checks.cyclic_prefix import has_cyclic_prefix
from wser.sensing.checks.pure_tone import is_pure_tone
from wser.sensing.fuse import (
    Classification,
    choose_label,
    compute_votes,
    measure_energy,
    refine_qam_order,
)

Array = NDArray[Any]

# The two networks see the same samples, so their log odds add with weights under 1.
_DETECTOR_WEIGHT = 0.7
_LINE_WEIGHT, _NOISE_WEIGHT = 0.6, 1.5  # of the classifier, beside the detector's 1
_SUPPORT_WEIGHT = 0.8  # log odds, where the classifier is certain of one modulation
_LINEAR_SUPPORT_WEIGHT = 1.5
_DETECTOR_FLOOR = 5e-3  # so that the detector cannot veto a family
_MAX_SHARPNESS = 1.6  # frames share a transmitter and a channel, so their errors are correlated
_MIN_OFDM_PROBABILITY = 0.15  # at which the cyclic prefix is worth its cost
_OTHER_CLASS_MARGIN = 0.5  # unless the classifier prefers another class by this
_PREFIX_LOG_ODDS, _NO_PREFIX_LOG_ODDS = 3.0, -1.5
_REFUTED_LOG_ODDS = -8.0  # without a prefix, in a burst that is long and strong enough to show one
_MIN_REFUTING_SAMPLES, _MIN_REFUTING_SNR = 6000, 10
_PURE_TONE_LOG_ODDS = 4.0
_MODULATED_SHARPNESS = 2.0
_MIN_MODULATED_FRACTION = 0.12  # speech may pause, and a preamble last, for the rest
_CARRIER_MEMORY = 6  # windows; a long carrier must not outvote the modulation that follows it


class _ClassIndex(NamedTuple):
    is_modulation: Array
    is_user_class: Array  # a user's class, which the detector knows nothing of
    is_linear: Array  # PSK or QAM
    detector_class: Array


@lru_cache(16)
def _index_classes(classes: tuple[str, ...]) -> _ClassIndex:
    families = [get_family(name) for name in classes]
    is_modulation = np.array([name not in (NOISE, CARRIER) for name in classes])
    is_user_class = is_modulation & (np.array(families) == UNKNOWN) & (np.array(classes) != UNKNOWN)
    indices = np.array([DETECTOR_CLASSES.index(family) for family in families])
    return _ClassIndex(
        is_modulation,
        is_user_class,
        np.isin(families, ("psk", "qam")),
        indices.clip(max=FIRST_LINE_CLASS - 1),
    )


def exclude_voice(classes: Sequence[str], probabilities: Array) -> Array:
    """Move the probability of AM and FM to `carrier`, for a band too narrow for speech."""
    is_voice = np.array([get_family(name) in ("am", "fm") for name in classes])
    is_carrier = np.array(classes) == CARRIER
    return probabilities * ~is_voice + (probabilities @ is_voice)[:, None] * is_carrier


def _log_odds(probability: float, limit: float) -> float:
    return math.log((probability + limit) / (1 - probability + limit))


@dataclass(frozen=True)
class EmissionEvidence:
    """Weighted sums. A burst's weight is the fraction of its window that it fills."""

    classes: tuple[str, ...]
    weight: float
    real_sum: float  # of the probability that it is an emission
    modulated_sum: float  # of the probability that it is more than a carrier
    detector_sums: Array  # of log probabilities of the modulated families, by `modulated_sum`
    classifier_sums: Array  # of log probabilities of the modulations, by `vote_sum`
    vote_sum: float
    frame_count: float

    @classmethod
    def from_burst(
        cls,
        classes: Sequence[str],
        probabilities: Array,
        frames: Samples,
        tuned: Samples,
        noise_power: float,
        box: Box | None,
        weight: float,
    ) -> "EmissionEvidence":
        """Without a `box`, as in a band that the user gave, the classifier decides alone."""
        classes, probabilities = tuple(classes), probabilities.astype(float)
        is_modulation = _index_classes(classes).is_modulation
        refine_qam_order(classes, probabilities, tuned[: frames.size])
        energy = measure_energy(frames)
        votes, logs = compute_votes(probabilities, energy, is_modulation)
        mean = energy @ probabilities / len(energy)
        noise, modulated = float(mean[classes.index(NOISE)]), float(mean @ is_modulation)
        vote_sum = votes.sum() + 1e-30
        class_logs = votes @ logs / vote_sum
        ofdm_odds = 0.0
        detected = box.class_probabilities.astype(float) if box else np.ones(len(DETECTOR_CLASSES))
        families = detected[:FIRST_LINE_CLASS] + 1e-9
        # Only its cyclic prefix tells OFDM from filtered noise, and one frame is too short for it.
        if OFDM in classes:
            ofdm = classes.index(OFDM)
            classified = min(1, math.exp(class_logs[ofdm]))
            probability = max(classified, families[DETECTOR_CLASSES.index("ofdm")] / families.sum())
            is_other_class = mean[is_modulation].max() - mean[ofdm] > _OTHER_CLASS_MARGIN
            if probability > _MIN_OFDM_PROBABILITY and not is_other_class:
                if has_cyclic_prefix(tuned[: 5 * frames.size]):
                    ofdm_odds = _PREFIX_LOG_ODDS * probability
                    modulated, noise = modulated + noise, 0
                else:
                    ofdm_odds = _NO_PREFIX_LOG_ODDS * probability
                class_logs[ofdm] += ofdm_odds
                is_strong = np.vdot(tuned, tuned).real > _MIN_REFUTING_SNR * noise_power * len(
                    tuned
                )
                if ofdm_odds < 0 and is_strong and len(tuned) >= _MIN_REFUTING_SAMPLES:
                    ofdm_odds = _REFUTED_LOG_ODDS * classified**2
        real_odds = -_log_odds(noise, 0.02)
        modulated_odds = _log_odds(modulated / max(1 - noise, modulated, 1e-9), 0.02)
        if box:
            real_odds = _log_odds(box.score, 1e-3) + _NOISE_WEIGHT * math.log(1.01 - noise)
            real_odds += _SUPPORT_WEIGHT * float(mean[is_modulation].max()) ** 2
            # A receiver's distortion can resemble OOK, FSK or AM, but seldom PSK or QAM.
            real_odds += (
                _LINEAR_SUPPORT_WEIGHT * float(mean @ _index_classes(classes).is_linear) ** 8
            )
            modulated_odds = _log_odds(min(families.sum(), 1), 2e-3) + _LINE_WEIGHT * modulated_odds
        if modulated_odds > -_PURE_TONE_LOG_ODDS and is_pure_tone(tuned, noise_power):
            modulated_odds = -_PURE_TONE_LOG_ODDS
        # Sharpened, so that a carrier's many slight doubts do not add up to a modulation.
        real, modulated = special.expit(
            [real_odds + ofdm_odds, _MODULATED_SHARPNESS * modulated_odds]
        )
        weight = max(weight, 1e-9) * real
        vote_weight = weight * modulated * (vote_sum / len(votes) + 1e-3)
        return cls(
            classes,
            weight,
            weight * real,
            weight * modulated,
            weight * modulated * np.log(families / families.sum() + _DETECTOR_FLOOR),
            vote_weight * class_logs,
            vote_weight,
            modulated * vote_sum**2 / (votes @ votes + 1e-60),
        )

    def merge(self, later: "EmissionEvidence") -> "EmissionEvidence":
        if later.classes != self.classes:  # the model was replaced
            empty = np.zeros(len(later.classes))
            return replace(self, classes=later.classes, classifier_sums=empty, vote_sum=0).merge(
                later
            )
        decay = 1 if self.is_modulated else min(1, _CARRIER_MEMORY / self.weight)
        names = list(self.__dataclass_fields__)[1:]
        sums = (decay * getattr(self, name) + getattr(later, name) for name in names)
        return EmissionEvidence(self.classes, *sums)

    @property
    def real_probability(self) -> float:
        return self.real_sum / self.weight

    @property
    def is_modulated(self) -> bool:
        """One burst must be more likely modulated than not. A long emission may mostly pause."""
        required = max(0.5 * min(self.weight, 1), _MIN_MODULATED_FRACTION * min(self.weight, 10))
        return self.modulated_sum > required

    @cached_property
    def classification(self) -> Classification:
        """The label, and its probability given that this is an emission."""
        if not self.is_modulated:
            return Classification(CARRIER, 1 - self.modulated_sum / self.weight, {CARRIER: 1.0})
        index = _index_classes(self.classes)
        sharpness = min(_MAX_SHARPNESS, max(1, self.frame_count) ** 0.2)
        probabilities = (
            np.exp(sharpness * self.classifier_sums / self.vote_sum) * index.is_modulation
        )
        probabilities /= probabilities.sum()
        prior = np.exp(_DETECTOR_WEIGHT * self.detector_sums / self.modulated_sum)
        shipped = probabilities * ~index.is_user_class
        weighted = shipped * prior[index.detector_class]
        probabilities += weighted * (shipped.sum() / weighted.sum()) - shipped
        return choose_label(dict(zip(self.classes, probabilities.tolist(), strict=True)))
