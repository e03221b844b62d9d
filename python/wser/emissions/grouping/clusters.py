"""The features that tell transmitters apart, and a cluster of emissions with their statistics."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wser.emissions.columns import Indices, Rows, find_mode
from wser.emissions.timing import Intervals, estimate_period_s, merge_intervals, merge_repeats

Features = NDArray[np.float32]  # [features, emissions], NaN where unmeasured

# The least difference between two transmitters: in dB for the level, else in natural logarithms.
_RESOLUTIONS = {
    "power_dbfs": 6,
    "width_hz": 0.6,
    "duration_s": 0.45,
    "symbol_rate_hz": 0.1,
    "deviation_hz": 0.25,
    "pulse_width_s": 0.3,
}
LEVEL, WIDTH, DURATION, SYMBOL_RATE = range(4)  # indices of features
_MAX_DURATION_S = 2  # longer emissions are speech, or pieces of a continuous signal
_SEPARATION = 1.7  # of two clusters' medians, in the sum of their interquartile ranges
_MIN_WIDTH_PPM = 3  # of the radio frequency, since a narrow signal drifts by more than its width


def compute_features(rows: Rows) -> Features:
    """Return the features in units of their resolutions."""
    features = np.empty((len(_RESOLUTIONS), len(rows)), np.float32)
    for index, (name, resolution) in enumerate(_RESOLUTIONS.items()):
        values = rows[name].clip(None, _MAX_DURATION_S) if index == DURATION else rows[name]
        features[index] = (values if index == LEVEL else np.log(values + 1e-9)) / resolution
    return features


def compute_widths_hz(rows: Rows, indices: Indices) -> NDArray[np.float64]:
    """Return the widths that frequency differences are measured in."""
    min_widths_hz = 1 + _MIN_WIDTH_PPM * 1e-6 * np.abs(rows["centre_hz"][indices])
    return np.maximum(rows["width_hz"][indices], min_widths_hz)


class Cluster:
    """The emissions `indices` of `rows`, in order of time."""

    def __init__(self, rows: Rows, features: Features, indices: Indices) -> None:
        self.rows, self.features = rows, features
        self.indices = indices[np.argsort(rows["time_s"][indices], kind="stable")]
        self.starts, self.centres_hz = self.get_column("time_s"), self.get_column("centre_hz")
        self.stops = self.starts + self.get_column("duration_s")
        self.low_hz, self.high_hz = float(self.centres_hz.min()), float(self.centres_hz.max())
        self.width_hz = float(np.sort(compute_widths_hz(rows, indices))[len(indices) // 2])
        # One continuous emission is as much evidence as many bursts.
        self.weight = len(indices) + float((self.stops - self.starts).sum())

    def __len__(self) -> int:
        return len(self.indices)

    def get_column(self, name: str) -> NDArray[np.float64]:
        return self.rows[name][self.indices]

    def join(self, others: "list[Cluster]") -> "Cluster":
        if not others:
            return self
        indices = np.concatenate([cluster.indices for cluster in (self, *others)])
        return Cluster(self.rows, self.features, indices)

    @cached_property
    def quartiles(self) -> Features:
        """[3, features]. NaN for a feature that under a third of the emissions have."""
        ordered = np.sort(self.features[:, self.indices])
        counts = (~np.isnan(ordered)).sum(1)
        ranks = np.round(np.outer((0.25, 0.5, 0.75), counts - 1)).astype(np.intp)
        quartiles = ordered[np.arange(len(ordered)), ranks]
        return np.where(3 * counts >= len(self), quartiles, np.float32(np.nan))

    @cached_property
    def family(self) -> int | None:
        return find_mode(self.get_column("family"))

    @cached_property
    def bursts(self) -> Intervals:
        return merge_intervals(self.starts, self.stops)

    @cached_property
    def transmissions(self) -> Intervals:
        return merge_repeats(self.bursts)

    @cached_property
    def period_s(self) -> float | None:
        return estimate_period_s(self.transmissions.starts)

    def find_differences(self, other: "Cluster") -> NDArray[np.bool_]:
        """Return whether each feature differs by more than its resolution and its spread."""
        spreads = sum(cluster.quartiles[2] - cluster.quartiles[0] for cluster in (self, other))
        return np.abs(self.quartiles[1] - other.quartiles[1]) > np.maximum(1, _SEPARATION * spreads)

    def find_nearest(self, times: NDArray[np.float64]) -> Indices:
        """Return the position in `indices` of the emission that starts nearest to each time."""
        after = np.minimum(np.searchsorted(self.starts, times), len(self) - 1)
        before = np.maximum(after - 1, 0)
        return np.where(times - self.starts[before] < self.starts[after] - times, before, after)
