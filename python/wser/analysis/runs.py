"""Two-level signals as runs of one level, and the clock that the run lengths share."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from wser.analysis.excerpt import Array, Excerpt, smooth

_MIN_RUN_COUNT, _MAX_FITTED_RUN_COUNT = 16, 600
_MAX_RUN_SYMBOLS = 10.5  # a longer run is a pause, and has no part in the fit
_MAX_BIAS_RATIO = 1.7  # of the shortest high and low runs, if both are one symbol
_PERIOD_GRID = np.geomspace(0.85, 1.3, 48)  # over the shortest runs
_CLUSTER_RATIO, _MAX_CLUSTER_SPREAD = 1.18, 1.45
_MAX_PULSE_WIDTH_COUNT = 5


class Runs(NamedTuple):
    """Alternating runs, in samples."""

    starts: Array
    lengths: Array
    is_high: Array

    def select(self, mask: Array | slice) -> "Runs":
        return Runs(*(values[mask] for values in self))


class Clock(NamedTuple):
    period: float  # in samples
    bias: float  # what a high run has over its whole periods, and a low run lacks
    score: float  # 1 if every run is a whole number of periods, and about 0 for noise


Slicer = Callable[[Excerpt, float], Runs]  # from a smoothing length


def slice_runs(values: Array) -> Runs:
    """Return the runs above and below 0, with interpolated edges. The ends count as edges."""
    is_high = values > 0
    indices = np.flatnonzero(is_high[1:] != is_high[:-1])
    before, after = values[indices].astype(float), values[indices + 1]
    edges = np.concatenate([[0], indices + before / (before - after), [len(values)]])
    return Runs(edges[:-1], np.diff(edges), is_high[np.append(0, indices + 1)])


def find_two_levels(values: Array) -> tuple[float, float]:
    """Return the means of the low and the high values, by 2-means."""
    ordered = np.sort(values[:: 1 + len(values) // 2048])
    margin = len(ordered) // 100
    low, high = float(ordered[margin]), float(ordered[-1 - margin])
    for _ in range(3):
        split = int(np.searchsorted(ordered, (low + high) / 2))
        if 0 < split < len(ordered):
            low, high = float(ordered[split // 2]), float(ordered[(split + len(ordered)) // 2])
    return low, high


def slice_envelope(excerpt: Excerpt, smoothing: float) -> Runs:
    amplitude = smooth(np.sqrt(excerpt.power), smoothing)
    low, high = find_two_levels(amplitude)
    # Sparse pulses are under 1% of the samples.
    strong = amplitude[amplitude > 0.5 * amplitude.max()]
    if len(strong) > 16 * smoothing and high < 0.25 * amplitude.max():
        high = float(np.median(strong))
    return slice_runs(amplitude - np.float32((low + high) / 2))


def demodulate_frequency(excerpt: Excerpt, smoothing: float) -> Array:
    """Return the power-weighted mean frequency over `smoothing` samples, in cycles a sample."""
    return np.angle(smooth(excerpt.phase_steps, smoothing)) / np.float32(2 * np.pi)


def slice_frequency(excerpt: Excerpt, smoothing: float) -> Runs:
    """Return the runs during which the transmitter stays on."""
    frequency = demodulate_frequency(excerpt, smoothing)
    runs = slice_runs(frequency - np.float32(np.mean(find_two_levels(frequency[excerpt.is_on]))))
    edges = np.append(runs.starts, len(frequency)).astype(int)
    off_counts = np.append(0, np.cumsum(~excerpt.is_on))[edges]
    return runs.select(np.diff(off_counts) <= 0.1 * runs.lengths)


def iterate_smoothing_lengths(excerpt: Excerpt) -> Iterator[int]:
    length = 1
    while length <= max(1, len(excerpt.samples) // 64):
        yield length
        length = max(3, length * 5 // 2)


def _get_shortest_length(lengths: Array) -> float:
    """Return the typical length of the shortest runs, if a tenth of all are such."""
    ordered = np.sort(lengths)
    return float(ordered[np.searchsorted(ordered, 1.45 * ordered[len(ordered) // 10]) // 2])


def fit_clock(runs: Runs) -> Clock | None:
    """Return the period of the shortest runs, if all runs are multiples of it."""
    _, lengths, is_high = runs.select(slice(_MAX_FITTED_RUN_COUNT))
    if min(is_high.sum(), (~is_high).sum()) < _MIN_RUN_COUNT // 2:
        return None
    high, low = _get_shortest_length(lengths[is_high]), _get_shortest_length(lengths[~is_high])
    bias = (high - low) / 2 if max(high, low) < _MAX_BIAS_RATIO * min(high, low) else 0
    shortest = min(high - bias, low + bias)
    lengths = lengths - np.where(is_high, bias, -bias)
    lengths = lengths[lengths < _MAX_RUN_SYMBOLS * shortest]
    if len(lengths) < _MIN_RUN_COUNT or shortest < 2:
        return None
    symbols = (lengths / (shortest * _PERIOD_GRID[:, None])).astype(np.float32)
    scores = np.cos(2 * np.pi * np.maximum(symbols, 0.5)).mean(1)
    best = int(scores.argmax())
    if scores[best] < 0.55 + 1.4 / math.sqrt(len(lengths)):
        return None
    counts = np.rint(symbols[best])
    fits = (np.abs(symbols[best] - counts) < 0.35) & (counts > 0)
    # With few odd counts the period is half the true one. With only ones, the signal is a tone.
    if (counts[fits] % 2).sum() < max(4, 0.2 * fits.sum()) or (counts[fits] > 1).sum() < 3:
        return None
    return Clock(float(lengths[fits].sum() / counts[fits].sum()), bias, float(scores[best]))


def find_clock(excerpt: Excerpt, slicer: Slicer) -> Clock | None:
    """Smooth no more than the noise requires: more would remove the shortest runs."""
    for smoothing in iterate_smoothing_lengths(excerpt):
        runs = slicer(excerpt, smoothing)
        if len(runs.lengths) < _MIN_RUN_COUNT:
            break
        if (clock := fit_clock(runs)) and clock.period > 1.3 * smoothing:
            return clock
    return None


def resolve_octave(excerpt: Excerpt, period: float) -> float:
    """Return half, once or twice the `period` of binary FSK: the length of its shortest runs.

    Manchester coding has a spectral line at half its rate, and 1.5 stop bits one at twice it.
    """
    symbols = slice_frequency(excerpt, 0.3 * period).lengths / (period / 2)
    symbols = symbols[symbols < 2 * _MAX_RUN_SYMBOLS]
    if len(symbols) >= _MIN_RUN_COUNT:
        score = np.cos(2 * np.pi * np.maximum(symbols, 0.5)).mean()
        if score > 0.2 and (np.rint(symbols) == 1).mean() > 0.4:
            return period / 2
    counts = np.rint(slice_frequency(excerpt, period).lengths / period)
    return 2 * period if 5 * (counts == 1).sum() < (counts == 2).sum() else period


def cluster_lengths(lengths: Array) -> list[Array]:
    """Return the groups of similar lengths, shortest first."""
    ordered = np.sort(lengths)
    is_split = ordered[1:] > _CLUSTER_RATIO * ordered[:-1]
    return np.split(ordered, 1 + np.flatnonzero(is_split)) if len(ordered) else []


def find_distinct_lengths(lengths: Array) -> list[float] | None:
    """Return the lengths that recur, or None unless nearly all runs have one of a few."""
    clusters = [
        cluster
        for cluster in cluster_lengths(lengths)
        if len(cluster) >= max(2, 0.02 * len(lengths))
        and cluster[-1 - len(cluster) // 8] < _MAX_CLUSTER_SPREAD * cluster[len(cluster) // 8]
    ]
    clustered_count = sum(map(len, clusters))
    if clustered_count < max(5, 0.85 * len(lengths)) or len(clusters) > _MAX_PULSE_WIDTH_COUNT:
        return None
    return [float(cluster[len(cluster) // 2]) for cluster in clusters]


def find_pulse_widths(excerpt: Excerpt) -> list[float] | None:
    """Return the distinct widths of an on-off keyed signal's pulses, in samples."""
    for smoothing in iterate_smoothing_lengths(excerpt):
        runs = slice_envelope(excerpt, smoothing)
        widths = find_distinct_lengths(runs.lengths[runs.is_high])
        if widths and widths[0] > max(2, 1.5 * smoothing):
            return widths
    return None
