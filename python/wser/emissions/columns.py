"""Emissions as rows of one structured array, which holds a million in about 100 MB."""

import math
from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wser.families import get_family

Rows = NDArray[Any]  # of ROW_TYPE
Indices = NDArray[np.intp]

# `label`, `family` and `system` are indices of `EmissionColumns.names`. NaN stands for null.
ROW_TYPE = np.dtype(
    [
        (name, np.float64)
        for name in (
            "time_s",
            "duration_s",
            "centre_hz",  # the offset, where the tuning is unknown
            "width_hz",
            "confidence",
            "snr_db",
            "power_dbfs",
            "symbol_rate_hz",
            "deviation_hz",
            "pulse_width_s",  # the shortest
            "label",
            "family",
            "system",
            "run",
        )
    ]
)
_MAX_MAGNITUDE = 1e12


class EmissionColumns:
    def __init__(self) -> None:
        self._values = array("d")
        self._name_indices: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._values) * self._values.itemsize // ROW_TYPE.itemsize

    @property
    def names(self) -> list[str]:
        return list(self._name_indices)

    def append(self, emission: Mapping[str, Any], time_s: float, run_index: int = 0) -> None:
        """Raise KeyError, TypeError, ValueError or OverflowError for a malformed `emission`."""
        get, indices = emission.get, self._name_indices
        low, high, label = emission["f_low_hz"], emission["f_high_hz"], emission["label"]
        centre_hz, pulse_widths_s, system = get("centre_hz"), get("pulse_widths_s"), get("system")
        row = [
            time_s,
            emission["duration_s"],
            (low + high) / 2 if centre_hz is None else centre_hz,
            high - low,
            emission["confidence"],
            emission["snr_db"],
            emission["power_dbfs"],
        ]
        if not math.hypot(*row) < _MAX_MAGNITUDE or row[1] < 0 or high < low:
            raise ValueError("a value is out of range")
        row += (
            get("symbol_rate_hz") or math.nan,
            get("deviation_hz") or math.nan,
            pulse_widths_s[0] if pulse_widths_s else math.nan,
            indices.setdefault(str(label), len(indices)),
            indices.setdefault(str(get("family") or get_family(label)), len(indices)),
            indices.setdefault(str(system), len(indices)) if system else math.nan,
            run_index,
        )
        self._values.fromlist(row)  # appends nothing if it raises

    def get_rows(self) -> Rows:
        """Return a view. `append` fails while it exists."""
        rows: Rows = np.frombuffer(self._values, ROW_TYPE)
        for name in ("symbol_rate_hz", "deviation_hz", "pulse_width_s"):
            rows[name][(rows[name] <= 0) | (rows[name] > _MAX_MAGNITUDE)] = math.nan
        return rows


def find_mode(values: NDArray[np.float64]) -> int | None:
    """Return the most frequent of the name indices `values`, or None if all are NaN."""
    known = values[~np.isnan(values)].astype(np.intp)
    return int(np.bincount(known).argmax()) if len(known) else None
