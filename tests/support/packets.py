"""Keyed signals with known bits, made without the project's modulators."""

import numpy as np
from scipy import ndimage, signal

from support.signals import create_emission
from wser.analysis.excerpt import OVERSAMPLING, create_excerpt
from wser.emissions.downconverter import DigitalDownconverter
from wser.families import get_family


def parse_hex(digits):
    return np.array([int(bit) for bit in f"{int(digits, 16):0{4 * len(digits)}b}"])


def hold_symbols(symbols, samples_per_symbol):
    count = int(len(symbols) * samples_per_symbol)
    return np.asarray(symbols)[(np.arange(count) / samples_per_symbol).astype(int)]


def modulate_fsk(levels, samples_per_symbol, deviation, bt=None):
    """`levels` are from -1 to 1, and `deviation` is in cycles a sample."""
    frequency = hold_symbols(levels, samples_per_symbol).astype(float)
    if bt:
        frequency = ndimage.gaussian_filter1d(frequency, 0.1325 / bt * samples_per_symbol)
    return np.exp(2j * np.pi * deviation * frequency.cumsum())


def modulate_psk(rng, order, count, samples_per_symbol, roll_off):
    """Root-raised-cosine pulses, applied in the frequency domain."""
    impulses = np.zeros(count * samples_per_symbol, complex)
    impulses[::samples_per_symbol] = np.exp(2j * np.pi * rng.integers(order, size=count) / order)
    frequency = np.abs(np.fft.fftfreq(len(impulses))) * samples_per_symbol
    gain = np.cos(np.pi / 2 * np.clip((frequency - (1 - roll_off) / 2) / roll_off, 0, 1))
    return np.fft.ifft(np.fft.fft(impulses) * gain) * samples_per_symbol


def encode_chips(bits, line_code):
    """PWM has a short pulse for 1, PPM a long gap for 1, and Manchester 01 for 1."""
    zero, one = {
        "NRZ": ([0], [1]),
        "Manchester": ([1, 0], [0, 1]),
        "PWM": ([1, 1, 1, 0], [1, 0, 0, 0]),
        "PPM": ([1, 0, 0], [1, 0, 0, 0, 0]),
    }[line_code]
    return [chip for bit in bits for chip in (one if bit else zero)] + [1] * (line_code == "PPM")


def add_noise(rng, samples, snr_db, width):
    """`snr_db` is for a power of 1, in `width` cycles a sample."""
    noise = rng.standard_normal((len(samples), 2)) @ [1, 1j]
    return (samples + noise * np.sqrt(0.5 / width / 10 ** (snr_db / 10))).astype(np.complex64)


def measure_width(samples):
    """Return the width that holds 99% of the power, in cycles a sample."""
    _, power = signal.periodogram(samples, return_onesided=False, detrend=False)
    totals = np.fft.fftshift(power).cumsum()
    return np.diff(np.searchsorted(totals, [0.005 * totals[-1], 0.995 * totals[-1]]))[0] / len(
        power
    )


def tune_excerpt(samples, sample_rate, width_hz, label, **changes):
    """Return the excerpt and the emission of a signal at 0 Hz."""
    band = {"f_low_hz": -width_hz / 2, "f_high_hz": width_hz / 2}
    emission = create_emission(label=label, family=get_family(label), **band, **changes)
    downconverter = DigitalDownconverter(emission, sample_rate, OVERSAMPLING * width_hz)
    tuned = np.concatenate([downconverter.push(samples), downconverter.flush()])
    return create_excerpt(tuned, OVERSAMPLING * width_hz), emission
