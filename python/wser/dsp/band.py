"""Bands and the tuning filter, shared by the training data and the live tuner."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

OCCUPANCY = 0.5  # the bandwidth as a fraction of the tuned rate, for `air`
# In bandwidths from the centre. The margin tolerates errors of the estimated band.
PASS_EDGE, STOP_EDGE = 0.55, 0.8
SETTLING_SAMPLES = 64  # the filter's transient at each end, at the tuned rate


class Band(NamedTuple):
    """Edges in cycles a sample."""

    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    def compute_overlap(self, other: "Band") -> float:
        """Return the width of the intersection, which is negative for disjoint bands."""
        return min(self.high, other.high) - max(self.low, other.low)

    def compute_iou(self, other: "Band") -> float:
        overlap = max(0, self.compute_overlap(other))
        return overlap / (self.width + other.width - overlap)


def round_fft_size(size: float) -> int:
    """Return the nearest of 4, 5, 6 or 7 times a power of two, and at least 16."""
    step = 2 ** max(2, math.floor(math.log2(size)) - 2)
    return step * max(4, round(size / step))


@lru_cache(128)
def get_passband_gains(size: int, occupancy: float) -> NDArray[np.float32]:
    """Return the tuner's gain at each bin of a `size`-point tuned spectrum, in FFT order."""
    widths = np.abs(np.fft.fftfreq(size, occupancy).astype(np.float32))
    transition = np.clip((widths - PASS_EDGE) / (STOP_EDGE - PASS_EDGE), 0, 1)
    return (0.5 + 0.5 * np.cos(np.pi * transition)).astype(np.float32)


def compute_band_bins(
    centre_bin: Any, size: int, capture_size: int, occupancy: float = OCCUPANCY
) -> tuple[Any, Any]:
    """Return the bins of a capture's spectrum that make a tuned spectrum, and their gains.

    `centre_bin` is signed: an integer, or an array or tensor [..., 1]. Bins beyond the capture's
    edges get no gain, so a band that fills the capture is interpolated and not repeated.
    """
    offsets = np.concatenate([np.arange((size + 1) // 2), np.arange(-(size // 2), 0)])
    gains = get_passband_gains(size, occupancy)
    if hasattr(centre_bin, "new_tensor"):
        offsets, gains = centre_bin.new_tensor(offsets), centre_bin.float().new_tensor(gains)
    bins = centre_bin + offsets
    is_captured = (bins >= -(capture_size // 2)) & (bins < (capture_size + 1) // 2)
    return (bins + capture_size * (bins < 0)) * is_captured, gains * is_captured
