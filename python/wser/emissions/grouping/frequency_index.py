"""Finds the clusters near a frequency range without comparing it with all of them."""

import numpy as np

from wser.emissions.columns import Indices
from wser.emissions.grouping.clusters import Cluster


class FrequencyIndex:
    """Two clusters are near if their ranges are within `max_gap` of the larger of their widths."""

    def __init__(self, clusters: list[Cluster], max_gap: float) -> None:
        values = [(c.low_hz, c.high_hz, max_gap * c.width_hz) for c in clusters]
        lows, highs, margins = np.array(values).reshape(-1, 3).T
        self._max_gap, self._order = max_gap, np.argsort(lows - margins)
        self._lows, self._highs, self._margins = (v[self._order] for v in (lows, highs, margins))
        self._starts = self._lows - self._margins
        self._max_stops = np.maximum.accumulate(self._highs + self._margins)

    def find_near(self, cluster: Cluster) -> Indices:
        """Return the indices of the near clusters, in ascending order."""
        margin = self._max_gap * cluster.width_hz
        window = slice(
            np.searchsorted(self._max_stops, cluster.low_hz - margin),
            np.searchsorted(self._starts, cluster.high_hz + margin, side="right"),
        )
        gaps = np.maximum(
            self._lows[window] - cluster.high_hz, cluster.low_hz - self._highs[window]
        )
        return np.sort(self._order[window][gaps <= np.maximum(self._margins[window], margin)])
