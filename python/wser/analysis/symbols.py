"""Timing and carrier recovery, for slicing and for plots."""

import numpy as np
from scipy import fft

from wser.analysis.excerpt import Array, Excerpt, shift_frequency, smooth

_TIMING_SYMBOLS, _CARRIER_SYMBOLS = 128, 48  # over which each is averaged
_BLOCK_SYMBOLS = 256  # with one carrier frequency, so that a drift is followed
_SYMMETRY_ORDERS = (2, 4, 8)


def sample_symbols(values: Array, period: float) -> tuple[Array, Array]:
    """Return the times at which the power of `values` peaks, and the values there.

    Oerder and Meyr, "Digital filter and square timing recovery", 1988.
    """
    power, indices = np.square(np.abs(values)), np.arange(len(values))
    tone = shift_frequency(power - smooth(power, 4 * period), -1 / period)
    phase = np.unwrap(np.angle(smooth(tone, min(_TIMING_SYMBOLS * period, len(values)))))
    clock = np.maximum.accumulate(indices / period + phase / (2 * np.pi))
    times = np.interp(np.arange(np.ceil(clock[0]), clock[-1]), clock, indices)
    return times, np.interp(times, indices, values)


def _raise_phase(symbols: Array, order: int) -> Array:
    return np.square(np.abs(symbols)) * np.exp(1j * order * np.angle(symbols))


def recover_constellation(excerpt: Excerpt, symbol_rate_hz: float) -> Array:
    """Return the symbols at unit power. The carrier is the line of their 2nd, 4th or 8th power."""
    period = excerpt.sample_rate / symbol_rate_hz
    times, symbols = sample_symbols(smooth(excerpt.samples, period / 2), period)
    symbols = symbols * excerpt.is_on[times.astype(int)]
    blocks = np.pad(symbols, (0, -len(symbols) % _BLOCK_SYMBOLS)).reshape(-1, _BLOCK_SYMBOLS)
    spectra = {
        order: np.abs(fft.fft(_raise_phase(blocks, order), 8 * _BLOCK_SYMBOLS))
        for order in _SYMMETRY_ORDERS
    }
    order = max(spectra, key=lambda order: spectra[order].max(1).sum())
    frequencies = fft.fftfreq(8 * _BLOCK_SYMBOLS)[spectra[order].argmax(1)]
    symbols = symbols * np.exp(
        -2j * np.pi / order * frequencies.repeat(_BLOCK_SYMBOLS)[: len(symbols)].cumsum()
    )
    raised = _raise_phase(symbols, order)
    phase = np.unwrap(np.angle(smooth(raised, _CARRIER_SYMBOLS))) - np.pi * (order == 4)
    symbols = (symbols * np.exp(-1j * phase / order))[symbols != 0]
    return symbols / np.sqrt(np.square(np.abs(symbols)).sum() / max(1, len(symbols)))
