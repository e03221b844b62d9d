"""The symbol rate of chirp spread spectrum."""

import math

import numpy as np

from wser.analysis.excerpt import Excerpt
from wser.analysis.spectral_lines import LineSpectrum

_LAGS = (8, 32, 128)  # samples; a slower sweep needs a longer one
_MIN_SIGNIFICANCE = 40
_MIN_CYCLE_COUNT = 8


def find_chirp_rate(excerpt: Excerpt) -> float | None:
    """Return the chirps a sample, for a time-bandwidth product that is a power of two."""
    samples = excerpt.samples
    low, high = np.quantile(excerpt.frequency[excerpt.is_on], [0.1, 0.9])
    bandwidth = (high - low) / 0.8
    for lag in _LAGS[::-1]:
        if len(samples) < 8 * lag:
            continue
        # The product of a linear chirp and its delayed conjugate is a tone at slope * lag.
        spectrum = LineSpectrum(samples[lag:] * samples[:-lag].conj())
        # The lag must be under a quarter of a chirp.
        min_frequency, max_frequency = _MIN_CYCLE_COUNT / len(samples), bandwidth / 4
        if min_frequency >= max_frequency:
            return None
        line = max(
            spectrum.find_line(min_frequency, 0.45),
            spectrum.find_line(-0.45, -min_frequency),
            key=lambda line: line.power,
        )
        if line.significance < _MIN_SIGNIFICANCE or abs(line.frequency) > max_frequency:
            continue
        # The data changes the tone's phase at each symbol, which spreads its line.
        slope = abs(spectrum.measure_centroid(0.75 * line.frequency, 1.25 * line.frequency)) / lag
        spreading_factor = math.log2(bandwidth**2 / slope)
        if abs(spreading_factor - round(spreading_factor)) < 0.35:
            return math.sqrt(slope / 2 ** round(spreading_factor))
    return None
