"""When a tuned band is on, to the sample, and the frames to classify there."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.dsp.band import Band
from wser.dsp.tuner import Samples

Power = NDArray[np.float32]

_BRIDGED_GAP_S, _BRIDGED_GAP_CYCLES = 0.04, 150  # within one emission: TDMA slots, OOK's zeros
_LEVEL_BLOCK = 16  # tuned samples, in which a level has a deviation of about 30%
_MAX_BLOCK_COUNT = 2**12
_NOISE_DEVIATIONS = 5  # from the level of the noise to the threshold
_MAX_THRESHOLD_OVER_NOISE, _MIN_THRESHOLD_UNDER_SIGNAL = 12, 1e-3
_MAX_LEVEL_RATIO = 3  # among the bursts of one train
_MIN_SWITCHED_RATIO = 3.5  # of the on and off levels, at which the envelope overrules the detector


class Burst(NamedTuple):
    """An interval, in tuned samples, in which a transmitter is on but for short gaps."""

    start: int
    stop: int
    power: float  # of signal and noise, while it is on


def get_max_gap(band: Band, sample_rate: float, is_keyed: bool = True) -> float:
    """Return the longest silence within one emission, in the capture's samples.

    Only where keying carries the data (`is_keyed`) does a narrow band imply long gaps.
    """
    return max(_BRIDGED_GAP_S * sample_rate, is_keyed * _BRIDGED_GAP_CYCLES / band.width)


def _pool(power: Power, block: int) -> Power:
    """Return the mean of each `block` samples. The last block may be shorter."""
    whole = len(power) // block * block
    means = np.einsum("ij->i", power[:whole].reshape(-1, block)) / np.float32(block)
    return np.append(means, power[whole:].mean()) if whole < len(power) else means


def _find_runs(mask: NDArray[np.bool_]) -> NDArray[Any]:
    """Return the start and stop of each run of true values, as [runs, 2]."""
    padded = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def _resample_rows(activity: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
    return activity[(2 * np.arange(count) + 1) * len(activity) // (2 * count)]


def estimate_off_power(power: Power) -> float:
    """Return the level of a band between its bursts, or 0 if it is not switched."""
    levels = _pool(power, max(1, min(8 * _LEVEL_BLOCK, len(power) // 8)))
    off_power = float(np.quantile(levels, 0.03))
    if levels.max() <= _MIN_SWITCHED_RATIO * off_power:
        return 0
    return float(np.median(levels[levels <= 2 * off_power]))


def _locate_edge(power: Power, edge: int, reach: int, threshold: float, sign: int) -> int:
    """Return the change point near `edge`, by CUSUM: a rise for `sign` 1, a fall for -1."""
    first = max(0, edge - reach)
    excess = np.minimum(power[first : edge + reach], 3 * threshold) - threshold
    return first + int(np.argmin(np.concatenate([[0], sign * excess.cumsum()])))


def _add_similar_runs(runs: NDArray[Any], candidates: NDArray[Any], levels: Power) -> NDArray[Any]:
    """Return `runs`, and the candidates with about the level and length of the longest."""
    cumulative = np.concatenate([[0], levels.cumsum(dtype=float)])

    def measure(edges: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        lengths = edges[:, 1] - edges[:, 0]
        return lengths, (cumulative[edges[:, 1]] - cumulative[edges[:, 0]]) / lengths

    (run_lengths, run_levels), (lengths, means) = measure(runs), measure(candidates)
    longest = run_lengths.argmax()
    is_similar = np.abs(np.log(means / run_levels[longest])) < math.log(_MAX_LEVEL_RATIO)
    is_similar &= lengths > run_lengths[longest] / 3
    is_kept = np.zeros(len(levels), bool)
    for start, stop in (*runs, *candidates[is_similar]):
        is_kept[start:stop] = True
    return _find_runs(is_kept)


def find_bursts(
    power: Power,
    activity: NDArray[np.bool_],
    noise_power: float,
    max_gap: float,
    is_exclusive: bool = False,
) -> list[Burst]:
    """Threshold the `power` of a tuned band in the time rows that `activity` marks.

    If no other box shares the band (`is_exclusive`), similar bursts in other rows count too.
    """
    levels = _pool(power, _LEVEL_BLOCK)
    is_active = _resample_rows(activity, len(levels))
    off_power = noise_power
    if not is_active.all():  # a spur or a neighbour may hold the band above its noise
        off_power = max(off_power, float(np.median(levels[~is_active])))
    excess = np.maximum(levels[is_active] - off_power, 0).astype(float)
    on_power = off_power + (excess @ excess) / max(excess.sum(), 1e-300)
    off_power = max(off_power, 1e-9 * on_power, 1e-300)
    threshold = min(math.sqrt(on_power * off_power), _MAX_THRESHOLD_OVER_NOISE * off_power)
    threshold = max(threshold, _MIN_THRESHOLD_UNDER_SIGNAL * on_power, 1.05 * off_power)
    block = math.ceil(1.5 * (_NOISE_DEVIATIONS / (threshold / off_power - 1)) ** 2)
    block = max(1, min(max(block, 8, len(power) // _MAX_BLOCK_COUNT), len(power) // len(activity)))

    levels = _pool(power, block)
    is_active, is_on = _resample_rows(activity, len(levels)), levels > threshold
    reach = block
    if on_power < _MIN_SWITCHED_RATIO * off_power:
        reach = max(block, len(power) // len(activity) // 2)
        # An end row counts as inside a burst if its level is near that of its neighbour.
        rows = _pool(power, max(1, len(power) // len(activity)))[: len(activity)]
        ends = rows[[0, -1]] - off_power > 0.6 * (rows[[1 % len(rows), -2 % len(rows)]] - off_power)
        padded = np.concatenate([ends[:1], activity, ends[1:]])
        is_on |= _resample_rows(activity & padded[:-2] & padded[2:], len(levels))
    row_length = len(power) / len(activity)
    if is_exclusive and activity.all() and 2 * row_length < max_gap:
        max_gap = math.inf  # a drop in level is a gain step or a fade: every row has the signal
    # A burst may end in a row that the detector did not mark, but not go further.
    is_near = np.convolve(activity, [1, 1, 1], "same") > 0
    runs = _find_runs(is_on & _resample_rows(is_near, len(levels)))
    active_count = np.concatenate([[0], is_active.cumsum()])
    runs = runs[active_count[runs[:, 1]] > active_count[runs[:, 0]]]
    if is_exclusive and len(runs) and not activity.all():
        runs = _add_similar_runs(runs, _find_runs(is_on), levels)
    if not len(runs):
        runs, is_on = _find_runs(is_active), is_active
    bursts = []
    for group in np.split(runs, 1 + np.flatnonzero((runs[1:, 0] - runs[:-1, 1]) * block > max_gap)):
        first, last = group[0, 0], group[-1, 1]
        level = float(levels[first:last][is_on[first:last]].mean())
        start, stop = first * block, min(last * block, len(power))
        edge_threshold = max(min(threshold, math.sqrt(level * off_power)), level / 6)
        start = _locate_edge(power, start, reach, edge_threshold, 1)
        stop = _locate_edge(power, stop, reach, edge_threshold, -1)
        if stop > start:
            bursts.append(Burst(start, stop, level))
    return bursts


def cut_frames(tuned: Samples, power: Power, burst: Burst, length: int, max_count: int) -> Samples:
    """Return frames spread over where a burst is on. A short burst is centred in one."""
    if len(tuned) < length:
        padding = length - len(tuned)
        return np.pad(tuned, (padding // 2, padding - padding // 2))[None]
    slack = burst.stop - burst.start - length
    if slack <= 0:
        starts = np.array([burst.start + slack // 2]).clip(0, len(tuned) - length)
        return tuned[starts[:, None] + np.arange(length)]
    step = length // 4
    energy = np.convolve(_pool(power[burst.start : burst.stop], step), np.ones(4), "valid")
    candidates = np.flatnonzero(energy >= 0.5 * (energy @ energy) / max(energy.sum(), 1e-300))
    count = min(max_count, len(candidates) // 3 + 1)
    starts = candidates[(2 * np.arange(count) + 1) * len(candidates) // (2 * count)] * step
    return tuned[burst.start + np.minimum(starts, slack)[:, None] + np.arange(length)]
