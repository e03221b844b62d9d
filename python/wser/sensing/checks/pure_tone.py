"""Telling an unmodulated carrier from everything else, by the power beside its spectral line."""

import numpy as np
from scipy import fft

from wser.dsp.tuner import Samples

_MIN_SAMPLES, _MAX_SAMPLES = 64, 2048
_LINE_HALF_WIDTH = 3  # bins: a Hann window's main lobe, and a little drift
_MAX_SIDEBAND_FRACTION = 2e-3
_MAX_NOISE_RATIO = 1.5  # the error of the detector's noise estimate
_MIN_SNR = 30  # under it, the noise could hide modulation


def is_pure_tone(tuned: Samples, noise_power: float) -> bool:
    """Return whether one line holds all the power of a short `tuned` burst, but for its noise."""
    if not _MIN_SAMPLES <= len(tuned) <= _MAX_SAMPLES:
        return False
    window = np.hanning(len(tuned))
    power = np.abs(fft.fft(tuned * window)) ** 2 / (len(tuned) * (window @ window))
    line_bins = power.argmax() + np.arange(-_LINE_HALF_WIDTH, _LINE_HALF_WIDTH + 1)
    line_power = power[line_bins % len(power)].sum()
    limit = _MAX_NOISE_RATIO * noise_power + _MAX_SIDEBAND_FRACTION * line_power
    return bool(line_power > _MIN_SNR * noise_power and power.sum() - line_power < limit)
