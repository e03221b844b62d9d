"""Stratified assignment of frames to the train, validation and test splits."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from wser.errors import WserError, make_unknown_name_error

SPLITS = ("train", "validation", "test")
DEFAULT_PERCENT = (72, 8, 20)
_STRIDE = 61  # coprime to 100 and near its golden section, so any run of frames splits evenly


def get_split_index(name: str) -> int:
    if name.lower() not in SPLITS:
        raise make_unknown_name_error("split", name, SPLITS)
    return SPLITS.index(name.lower())


class StratifiedSplitter:
    """Splits each class and SNR in the given percentages, exactly so at every 100 frames."""

    def __init__(self, percent: tuple[int, ...] = DEFAULT_PERCENT) -> None:
        if len(percent) != len(SPLITS) or min(percent) < 0 or sum(percent) != 100:
            raise WserError("split: give [train, validation, test] in percent, adding up to 100")
        self._edges = np.cumsum(percent)
        self._assigned_counts: Counter[int] = Counter()

    def assign_splits(
        self, label: NDArray[np.integer], snr_db: NDArray[np.float32]
    ) -> NDArray[np.uint8]:
        """Return an index into `SPLITS` for each of the next frames."""
        rounded_snr_db = np.nan_to_num(snr_db, nan=-999).clip(-999, 999).round().astype(np.int64)
        cell = label.astype(np.int64) * 2000 + rounded_snr_db
        order = np.argsort(cell, kind="stable")
        split = np.empty(len(cell), np.uint8)
        cells, counts = np.unique(cell, return_counts=True)
        for key, rows in zip(cells.tolist(), np.split(order, counts.cumsum()), strict=False):
            percentile = (self._assigned_counts[key] + np.arange(len(rows))) * _STRIDE % 100
            split[rows] = np.searchsorted(self._edges, percentile, "right")
            self._assigned_counts[key] += len(rows)
        return split
