"""Distinguishes OFDM from filtered noise, over more samples than a classifier's frame has."""

import numpy as np
from scipy import fft

from wser.dsp.tuner import Samples

MAX_LAG = 16_384  # tuned samples; DVB-T's 8k symbol is 13,634
_MIN_LAG = 40
_MAX_SAMPLES = 2**16
_LAG_GROUP_SIZE = 32  # neighbouring lags that give the level to compare with
_PEAK_OVER_MEDIAN = 5.3  # noise reaches this at one lag in 10^8


def _compute_local_median(values: np.ndarray, group_size: int) -> np.ndarray:
    groups = values[: len(values) // group_size * group_size].reshape(-1, group_size)
    medians = np.sort(groups)[:, group_size // 2]
    padded = np.pad(medians, 1, "edge")
    smooth = (padded[:-2] + medians + padded[2:]) / 3
    return np.pad(smooth.repeat(group_size), (0, len(values) % group_size), "edge")


def has_cyclic_prefix(tuned: Samples) -> bool:
    """Return whether the autocorrelation of contiguous samples has a sharp peak, as in OFDM."""
    tuned = tuned[:_MAX_SAMPLES]
    lag_count = min(MAX_LAG, len(tuned) // 3)
    if lag_count < _MIN_LAG + 4 * _LAG_GROUP_SIZE or not (peak := np.abs(tuned.real).max()) > 1e-37:
        return False
    power = (
        np.abs(
            fft.fft(
                tuned * (1 / peak).astype(tuned.real.dtype),
                fft.next_fast_len(len(tuned) + lag_count, real=True),
            )
        )
        ** 2
    )
    sorted_power = np.sort(power[:: 1 + len(power) // 1000])
    # A spur correlates at every lag.
    power = np.minimum(power, 5 * sorted_power[len(sorted_power) * 17 // 20])
    autocorrelation = np.abs(fft.rfft(power)[_MIN_LAG:lag_count])
    # A short median follows slopes, and a long one has less variance.
    background = np.maximum(
        _compute_local_median(autocorrelation, _LAG_GROUP_SIZE),
        _compute_local_median(autocorrelation, min(8 * _LAG_GROUP_SIZE, len(autocorrelation))),
    )
    return bool((autocorrelation > _PEAK_OVER_MEDIAN * background).any())
