"""A transmitter's transmissions and period, from the times of its emissions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]

_REPEAT_GAPS_S = (1.0, 0.5, 0.25, 0.125)  # candidates for the longest gap between repeated packets
_MAX_TRAIN_S = 3
_MAX_MISSED_COUNT = 8  # of periods in an interval; a longer interval is a pause or an outage
_MIN_REGULAR_FRACTION = 0.75


class Intervals(NamedTuple):
    """Disjoint, and in ascending order."""

    starts: Times
    stops: Times

    @property
    def total_s(self) -> float:
        return float((self.stops - self.starts).sum())

    def measure_before(self, times: Times) -> Times:
        """Return the seconds of the intervals that precede each of `times`."""
        if not len(self.starts):
            return np.zeros_like(times)
        lengths = self.stops - self.starts
        index = np.maximum(np.searchsorted(self.starts, times) - 1, 0)
        preceding_s = (np.cumsum(lengths) - lengths)[index]
        return preceding_s + np.clip(times - self.starts[index], 0, lengths[index])


def merge_intervals(starts: Times, stops: Times, max_gap_s: float = 0) -> Intervals:
    """Return the union of the intervals, with gaps of up to `max_gap_s` filled."""
    if not len(starts):
        return Intervals(starts, stops)
    order = np.argsort(starts, kind="stable")
    starts, stops = starts[order], np.maximum.accumulate(stops[order])
    is_gap = starts[1:] - stops[:-1] > max_gap_s
    return Intervals(starts[np.append(True, is_gap)], stops[np.append(is_gap, True)])


def merge_repeats(bursts: Intervals) -> Intervals:
    """Return transmissions: a short train of repeated packets is one, if trains are far apart."""
    gaps = bursts.starts[1:] - bursts.stops[:-1]
    for max_gap_s in _REPEAT_GAPS_S:
        is_repeat = gaps <= max_gap_s
        repeat_count = is_repeat.sum()
        if not repeat_count or repeat_count < max(min(2, len(gaps)), len(gaps) / 5):
            break
        trains = merge_intervals(*bursts, max_gap_s)
        length_s = np.median(trains.stops - trains.starts)
        if is_repeat.all():
            is_separated = length_s <= _MAX_TRAIN_S / 2
        else:
            has_valley = 4 * (gaps[~is_repeat] <= 1.5 * max_gap_s).sum() <= repeat_count
            is_separated = has_valley and np.median(gaps[~is_repeat]) > 3 * np.median(
                gaps[is_repeat]
            )
        if is_separated and length_s <= _MAX_TRAIN_S:
            return trains
    return bursts


def estimate_period_s(starts: Times) -> float | None:
    """Return the period of the ascending `starts`, of which some may be missing or spurious."""
    intervals = np.diff(starts)
    if len(intervals) < 2:
        return None
    tolerance = min(0.008 * (len(intervals) - 1), 0.1)  # few intervals may agree by chance
    for candidate_s in np.quantile(intervals, (0.5, 0.25, 0.1), method="lower"):
        if candidate_s <= 0:
            continue
        period_s = np.median(intervals[np.abs(intervals / candidate_s - 1) <= 2 * tolerance])
        multiples = np.round(intervals / period_s)
        is_judged = multiples <= _MAX_MISSED_COUNT
        is_regular = is_judged & (multiples > 0)
        is_regular &= np.abs(intervals / period_s - multiples) <= tolerance
        if is_regular.sum() >= max(2, _MIN_REGULAR_FRACTION * is_judged.sum()) and (
            multiples[is_regular] == 1
        ).sum() >= 0.3 * len(intervals):
            return float(intervals[is_regular].sum() / multiples[is_regular].sum())
    return None
