"""Scores for emissions against known signals: strict for real captures, F1 for generated scenes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from wser.emissions.schema import Emission
from wser.families import CARRIER, UNKNOWN

MIN_BAND_OVERLAP = 0.5  # fraction of the narrower band
MAX_WIDTH_RATIO = 3.0
MAX_OOK_WIDTH_RATIO = 10.0
MIN_TIME_OVERLAP = 0.6  # fraction of the longer duration


@dataclass(frozen=True)
class Signal:
    """One ground-truth signal. The strict score ignores `start_s` and `stop_s`."""

    family: str
    f_low_hz: float
    f_high_hz: float
    start_s: float = 0.0
    stop_s: float = math.inf

    @property
    def bandwidth_hz(self) -> float:
        return self.f_high_hz - self.f_low_hz


@dataclass(frozen=True)
class Score:
    """The errors in one capture or scene."""

    signal_count: int
    missed_signals: list[Signal]
    false_emissions: list[Emission]

    @property
    def right_count(self) -> int:
        return self.signal_count - len(self.missed_signals)

    @property
    def is_clean(self) -> bool:
        return not self.missed_signals and not self.false_emissions

    @property
    def right_fraction(self) -> float:
        """The fraction of signals that are right; 1 if there are none."""
        return self.right_count / self.signal_count if self.signal_count else 1.0

    @property
    def f1(self) -> float:
        error_count = len(self.missed_signals) + len(self.false_emissions)
        return 2 * self.right_count / (2 * self.right_count + error_count) if error_count else 1.0


def get_bandwidth_hz(emission: Emission) -> float:
    return emission["f_high_hz"] - emission["f_low_hz"]


def get_band_overlap_hz(emission: Emission, signal: Signal) -> float:
    """Return the width of the intersection of both bands; negative if they are disjoint."""
    upper_hz = min(emission["f_high_hz"], signal.f_high_hz)
    return upper_hz - max(emission["f_low_hz"], signal.f_low_hz)


def is_band_match(emission: Emission, signal: Signal) -> bool:
    """Return whether the bands match by the strict score, whatever the emission's family."""
    narrower_hz, wider_hz = sorted([get_bandwidth_hz(emission), signal.bandwidth_hz])
    max_ratio = MAX_OOK_WIDTH_RATIO if signal.family == "ook" else MAX_WIDTH_RATIO
    return (
        get_band_overlap_hz(emission, signal) >= MIN_BAND_OVERLAP * narrower_hz
        and wider_hz <= max_ratio * narrower_hz
    )


def score_capture(
    signals: Sequence[Signal], emissions: Sequence[Emission], is_complete: bool = True
) -> Score:
    """Return the strict score. `is_complete` means that `signals` lists every signal."""
    return Score(
        len(signals),
        [signal for signal in signals if not _has_dominant_family(signal, emissions)],
        [emission for emission in emissions if _is_false(emission, signals, is_complete)],
    )


def _has_dominant_family(signal: Signal, emissions: Sequence[Emission]) -> bool:
    """Return whether `signal.family` has more matching duration than any other family."""
    durations_s: dict[str, float] = defaultdict(float)
    for emission in emissions:
        if is_band_match(emission, signal):
            durations_s[emission["family"]] += emission["duration_s"]
    return durations_s.pop(signal.family, 0.0) > max(durations_s.values(), default=0.0)


def _is_false(emission: Emission, signals: Sequence[Signal], is_complete: bool) -> bool:
    if emission["family"] == CARRIER:
        return False
    if any(
        emission["family"] in (signal.family, UNKNOWN) and is_band_match(emission, signal)
        for signal in signals
    ):
        return False
    return is_complete or any(get_band_overlap_hz(emission, signal) > 0 for signal in signals)


def is_scene_match(emission: Emission, signal: Signal) -> bool:
    """Return whether `emission` finds `signal` in family, frequency and time, for F1."""
    centre_hz = (emission["f_low_hz"] + emission["f_high_hz"]) / 2
    stop_s = emission["start_s"] + emission["duration_s"]
    overlap_s = min(stop_s, signal.stop_s) - max(emission["start_s"], signal.start_s)
    longer_s = max(emission["duration_s"], signal.stop_s - signal.start_s)
    return (
        emission["family"] == signal.family
        and signal.f_low_hz <= centre_hz <= signal.f_high_hz
        and get_bandwidth_hz(emission) < MAX_WIDTH_RATIO * signal.bandwidth_hz
        and overlap_s >= MIN_TIME_OVERLAP * longer_s
    )


def score_scene(signals: Sequence[Signal], emissions: Sequence[Emission]) -> Score:
    """Return the errors of the largest one-to-one matching: duplicates and carriers are false."""
    matches = np.array(
        [[is_scene_match(emission, signal) for emission in emissions] for signal in signals], bool
    ).reshape(len(signals), len(emissions))
    rows, columns = linear_sum_assignment(matches, maximize=True)
    is_matched = matches[rows, columns]
    found_rows, matched_columns = set(rows[is_matched]), set(columns[is_matched])
    return Score(
        len(signals),
        [signal for index, signal in enumerate(signals) if index not in found_rows],
        [emission for index, emission in enumerate(emissions) if index not in matched_columns],
    )
