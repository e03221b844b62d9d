"""Distinguishes QAM16, QAM64 and APSK by the distribution of their symbol amplitudes.

Below about 20 dB that takes thousands of matched-filtered symbols, far more than a frame has.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from wser.dsp.tuner import Samples
from wser.families import NOISE, UNKNOWN

_MIN_SAMPLES, _MAX_SAMPLES = 1500, 2**13
_CLOCK_OVER_MEDIAN = 4.5
_ROLL_OFF = 0.35  # the usual one; others cost a little SNR
_AMPLITUDES = np.linspace(0, 2.5, 101)
_SNRS_DB = np.arange(4, 30, 0.25)
_LIKELIHOOD_WEIGHT = 0.5  # the rings are those of an ideal channel
_RING_POWERS = {
    "QAM16": [i * i + q * q for i in (1, 3) for q in (1, 3)],
    "QAM64": [i * i + q * q for i in (1, 3, 5, 7) for q in (1, 3, 5, 7)],
    "16APSK": [1] + [2.7**2] * 3,  # DVB-S2's, which the model labels as QAM
    "32APSK": [1] + [2.7**2] * 3 + [4.9**2] * 4,
}
_MIN_SNR_DB = {"QAM64": 17, "16APSK": 11, "32APSK": 15}
_GAUSSIAN_KURTOSIS = 1.8  # noise has 2, and QAM under 1.7 from 8 dB up
_OUTLIER_FRACTION = 1e-3


@cache
def _get_log_probabilities(name: str) -> NDArray[np.float64]:
    """Return the log probability of each amplitude bin at unit power, for a range of SNRs."""
    rings = np.array(_RING_POWERS[name])
    noise = 1 / (1 + 10 ** (_SNRS_DB / 10))[:, None, None]
    radius = np.sqrt(rings[:, None] / rings.mean() * (1 - noise))
    amplitude = (_AMPLITUDES[1:] + _AMPLITUDES[:-1]) / 2
    rice = (
        amplitude
        * np.exp(-((amplitude - radius) ** 2) / noise)
        * special.i0e(2 * amplitude * radius / noise)
    )
    densities = rice.sum(1)
    return np.log(densities / densities.sum(1, keepdims=True) + _OUTLIER_FRACTION / len(amplitude))


def _recover_symbol_amplitudes(tuned: Samples) -> NDArray[np.float64] | None:
    count, frequency = len(tuned), fft.fftfreq(len(tuned))
    size = fft.next_fast_len(4 * count, real=True)
    min_bin = size // 12
    clock = fft.rfft(np.abs(tuned) ** 2 - np.mean(np.abs(tuned) ** 2), size)[min_bin:]
    best = int(np.abs(clock).argmax())
    nearby = np.abs(clock[max(0, best - size // 50) : best + size // 50])
    if abs(clock[best]) < _CLOCK_OVER_MEDIAN * np.median(nearby):
        return None
    rate = (min_bin + best) / size
    spectrum = fft.fft(tuned)
    power = np.abs(spectrum) ** 2
    offset = np.abs(frequency - np.average(frequency, weights=power)) / rate
    matched = np.cos(np.pi / 2 * ((offset - (1 - _ROLL_OFF) / 2) / _ROLL_OFF).clip(0, 1))
    upsampled = np.abs(
        fft.ifft(np.pad(fft.fftshift(spectrum * matched).astype(np.complex64), (0, 2 * count)))
    )
    times = (np.arange(8, count * rate - 8) - np.angle(clock[best]) / (2 * np.pi)) / rate
    return np.interp(3 * times, np.arange(len(upsampled)), upsampled)


def estimate_order_probabilities(tuned: Samples) -> dict[str, float] | None:
    """Return class probabilities for a QAM candidate, or None if the test is inconclusive."""
    tuned = tuned[:_MAX_SAMPLES]
    tuned = tuned * np.float32(1 / max(np.abs(tuned.real).max(), 1e-37))
    amplitudes = _recover_symbol_amplitudes(tuned) if len(tuned) >= _MIN_SAMPLES else None
    if amplitudes is None:
        power = np.abs(tuned) ** 2
        return {NOISE: 1} if np.mean(power**2) > _GAUSSIAN_KURTOSIS * np.mean(power) ** 2 else None
    counts, _ = np.histogram(amplitudes / math.sqrt(np.mean(amplitudes**2)), _AMPLITUDES)
    log_likelihoods_by_name = {
        name: (_get_log_probabilities(name) * counts).sum(1) for name in _RING_POWERS
    }
    best = max(log_likelihoods_by_name, key=lambda name: log_likelihoods_by_name[name].max())
    # Echoes and fading make QAM16 resemble the others, so those need a good fit and a high SNR.
    deviance = (
        special.xlogy(counts, counts / counts.sum()).sum() - log_likelihoods_by_name[best].max()
    )
    snr_db = _SNRS_DB[log_likelihoods_by_name[best].argmax()]
    if best != "QAM16" and (deviance > len(counts) or snr_db < _MIN_SNR_DB[best]):
        return None
    qam16, qam64, *others = special.softmax(
        [
            _LIKELIHOOD_WEIGHT * log_likelihoods.max()
            for log_likelihoods in log_likelihoods_by_name.values()
        ]
    )
    return {"QAM16": qam16, "QAM64": qam64, UNKNOWN: sum(others)}
