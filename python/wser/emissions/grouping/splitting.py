"""Splits emissions at the density valleys of each feature, in near-linear time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from wser.emissions.columns import Indices, Rows
from wser.emissions.grouping.clusters import Features, compute_widths_hz

_FREQUENCY_RESOLUTION = 0.35  # in widths
_BINS_PER_RESOLUTION, _MAX_BIN_COUNT = 8, 2**15
_MAX_VALLEY_FRACTION = 0.25  # of the lower of the peaks beside it


def _find_valleys(density: NDArray[np.intp]) -> list[int]:
    """Return the bins where `density` is 0, or significantly under a peak on each side."""
    changes = np.flatnonzero(np.diff(density, prepend=-1))
    valleys, peak, floor, floor_bin = [], 0, 0, 0
    for bin_index, count in zip(changes.tolist(), density[changes].tolist(), strict=True):
        lower_peak = min(peak, count)
        is_significant = not floor or (lower_peak - floor) ** 2 > 9 * (lower_peak + floor)
        if lower_peak and floor <= _MAX_VALLEY_FRACTION * lower_peak and is_significant:
            valleys.append(floor_bin)
            peak = floor = count
        elif count > peak:
            peak = floor = count
        elif count < floor:
            floor, floor_bin = count, bin_index
    return valleys


def _label_modes(values: NDArray[np.floating], resolutions: NDArray[np.floating]) -> Indices | None:
    """Return the index of each value's mode, or None for one mode. NaN joins the largest mode."""
    is_known = ~np.isnan(values)
    values, resolutions = values[is_known].astype(np.float64), resolutions[is_known]
    if not len(values) or np.ptp(values) <= resolutions.min():
        return None
    lows, highs = values - resolutions / 2, values + resolutions / 2
    origin = lows.min()
    step = max(resolutions.min() / _BINS_PER_RESOLUTION, (highs.max() - origin) / _MAX_BIN_COUNT)
    first_bins, last_bins, bins = (
        ((edges - origin) / step).astype(np.intp) for edges in (lows, highs, values)
    )
    stops = np.bincount(last_bins + 1)
    density = np.cumsum(np.bincount(first_bins, minlength=len(stops)) - stops)
    modes = np.searchsorted(_find_valleys(density), bins, side="right")
    if modes.min() == modes.max():
        return None
    labels = np.full(len(is_known), np.bincount(modes).argmax())
    labels[is_known] = modes
    return labels


def _label_parts(rows: Rows, features: Features, indices: Indices) -> Indices | None:
    resolutions_hz = _FREQUENCY_RESOLUTION * compute_widths_hz(rows, indices)
    if (labels := _label_modes(rows["centre_hz"][indices], resolutions_hz)) is not None:
        return labels
    if np.ptp(families := rows["family"][indices]):
        return families.astype(np.intp)
    for values in features[::-1]:  # the level last, since it varies the most
        if (labels := _label_modes(values[indices], np.ones(len(indices)))) is not None:
            return labels
    return None


def split_emissions(rows: Rows, features: Features, indices: Indices) -> Iterator[Indices]:
    """Yield parts of `indices` that have one family, and one mode in every feature."""
    pending = [indices]
    while pending:
        part = pending.pop()
        if len(part) == 1 or (labels := _label_parts(rows, features, part)) is None:
            yield part
        else:
            order = np.argsort(labels, kind="stable")
            pending += np.split(part[order], np.flatnonzero(np.diff(labels[order])) + 1)
