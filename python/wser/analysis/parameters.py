"""The symbol rate, deviation and pulse widths of one emission."""

from typing import NamedTuple

import numpy as np

from wser.analysis import runs, spectral_lines
from wser.analysis.chirps import find_chirp_rate
from wser.analysis.excerpt import Excerpt
from wser.families import UNKNOWN, get_family

MIN_EXCERPT_LENGTH = 128
_MEASURED_LENGTH = 2**14  # samples, which bounds the cost
_MIN_FM_SNR_DB = 15


class Parameters(NamedTuple):
    symbol_rate_hz: float | None = None
    deviation_hz: float | None = None
    pulse_widths_s: list[float] | None = None


def round_significant(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def _find_fsk_rate(excerpt: Excerpt, label: str) -> float | None:
    is_binary = label not in ("4FSK", "MFSK")
    if is_binary and (clock := runs.find_clock(excerpt, runs.slice_frequency)):
        return 1 / clock.period
    if rate := spectral_lines.find_transition_rate(excerpt):
        return 1 / runs.resolve_octave(excerpt, 1 / rate) if is_binary else rate
    return spectral_lines.find_squared_rate(excerpt)


def find_symbol_rate(excerpt: Excerpt, label: str) -> float | None:
    """Return the symbols a sample."""
    match get_family(label):
        case "fsk":
            return _find_fsk_rate(excerpt, label)
        case "ook":
            clock = runs.find_clock(excerpt, runs.slice_envelope)
            return 1 / clock.period if clock else None
        case "css":
            return find_chirp_rate(excerpt)
        case family if family in ("psk", "qam", UNKNOWN):
            rate = spectral_lines.find_envelope_rate(excerpt)
            return rate or spectral_lines.find_squared_rate(excerpt)
    return None


def _measure_fsk_deviation(excerpt: Excerpt, period: float, label: str) -> float:
    """Measure the outer tones where the frequency is steady, since shaping shrinks the rest."""
    frequency, lag = runs.demodulate_frequency(excerpt, period / 2), max(1, round(period / 2))
    is_on = excerpt.is_on[2 * lag :] & excerpt.is_on[: -2 * lag]
    middle = frequency[lag:-lag]
    change = np.abs(frequency[2 * lag :] - middle) + np.abs(frequency[: -2 * lag] - middle)
    if not is_on.any():
        return 0
    steady = middle[is_on & (change <= np.quantile(change[is_on], 0.25))]
    low, high = np.quantile(steady, [0.01, 0.99])
    margin = (high - low) * (0.07 if label == "MFSK" else 0.25)
    upper, lower = steady[steady >= high - margin], steady[steady <= low + margin]
    return float(np.median(upper) - np.median(lower)) / 2


def _measure_peak_deviation(excerpt: Excerpt) -> float:
    frequency = runs.demodulate_frequency(excerpt, 4)[excerpt.is_on]
    low, high = np.quantile(frequency, [0.002, 0.998])
    return float(high - low) / 2


def measure_parameters(excerpt: Excerpt, label: str, snr_db: float) -> Parameters:
    """Measure what applies to the family of `label`. The rest, and anything in doubt, is None."""
    family, sample_rate = get_family(label), excerpt.sample_rate
    is_long = len(excerpt.samples) > 1.5 * _MEASURED_LENGTH
    part = excerpt.select_strongest(_MEASURED_LENGTH) if is_long else excerpt
    rate, deviation, widths = find_symbol_rate(part, label), None, None
    if not rate and is_long:  # it is weak, or slow
        rate = find_symbol_rate(part := excerpt.select_strongest(4 * _MEASURED_LENGTH), label)
    if family == "fsk" and rate:
        deviation = _measure_fsk_deviation(part, 1 / rate, label)
    elif family == "fm" and snr_db >= _MIN_FM_SNR_DB:
        deviation = _measure_peak_deviation(excerpt)
    elif family == "ook":
        widths = runs.find_pulse_widths(part)
    return Parameters(
        round_significant(rate * sample_rate) if rate else None,
        round_significant(deviation * sample_rate, 3) if deviation else None,
        [round_significant(width / sample_rate, 3) for width in widths] if widths else None,
    )
