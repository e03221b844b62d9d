"""Tuning many bands of one window, from a single FFT of it."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from wser.dsp.band import Band, get_passband_gains, round_fft_size
from wser.dsp.boxes import MIN_TUNED_LENGTH
from wser.dsp.tuner import Samples

_MAX_DIRECT_FFT_SIZE = 2**16  # a longer FFT leaves the cache, and takes three times as long
_PROBE_BINS = 96


@lru_cache(4)
def _get_twiddles(row_count: int, column_count: int) -> Samples:
    rows, columns = np.ogrid[:row_count, :column_count]
    angles = (rows * columns * (-2 * np.pi / (row_count * column_count))).astype(np.float32)
    return (np.cos(angles) + 1j * np.sin(angles)).astype(np.complex64)


def _compute_spectrum(samples: Samples) -> Samples:
    """Return the FFT as [rows, columns], with bin k at [k // columns, k % columns]."""
    length = len(samples)
    if length <= _MAX_DIRECT_FFT_SIZE or length & (length - 1):
        return fft.fft(samples, fft.next_fast_len(length))[:, None]
    # Cooley and Tukey's split, into batches of short FFTs.
    matrix = fft.fft(samples.reshape(length // 2**14, -1), axis=0)
    matrix *= _get_twiddles(*matrix.shape)
    return fft.fft(matrix, overwrite_x=True).T


@lru_cache(64)
def _get_centred_passband(size: int, occupancy: float) -> NDArray[np.float32]:
    return fft.fftshift(get_passband_gains(size, occupancy))


def compute_power(samples: Samples) -> NDArray[np.float32]:
    parts = np.square(samples.view(np.float32))
    return parts[..., ::2] + parts[..., 1::2]


class Channeliser:
    """Requires finite samples. For real-valued ones, the power moves to positive frequencies."""

    def __init__(self, samples: Samples, occupancy: float, gain: float = 1) -> None:
        self._spectrum, self._occupancy = _compute_spectrum(samples), occupancy
        self._length, self._size = len(samples), self._spectrum.size
        self.is_real = not samples[:: 1 + len(samples) // 8192].imag.any()
        self._gain = gain * math.sqrt(1 + self.is_real) / self._size

    def _read_bins(self, first: int, stop: int) -> Samples:
        columns = self._spectrum.shape[1]
        rows = self._spectrum[first // columns : -(-stop // columns)]
        return rows.ravel()[first % columns :][: stop - first]

    def get_mixer_frequency(self, band: Band) -> float:
        """Return the frequency that `tune` moves to 0, in cycles a sample."""
        return round(band.centre * self._size) / self._size

    def measure_densities(self, frequencies: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the mean power density at each of `frequencies` that is within the capture."""
        is_captured = (frequencies > (0 if self.is_real else -0.5)) & (frequencies < 0.5)
        centres = np.round(frequencies[is_captured] * self._size).astype(int)
        bins = (centres[:, None] + np.arange(-_PROBE_BINS // 2, _PROBE_BINS // 2)) % self._size
        values = self._spectrum[np.divmod(bins, self._spectrum.shape[1])] * np.float64(self._gain)
        windowed = values[:, 1:-1] - (values[:, 2:] + values[:, :-2]) / 2  # a Hann window
        return np.mean(np.abs(windowed) ** 2, 1) * self._size**2 / self._length / 1.5

    def tune(self, band: Band) -> tuple[Samples, float]:
        """Return the band resampled to fill `occupancy` of its rate, and the noise bandwidth."""
        size = round_fft_size(max(MIN_TUNED_LENGTH, band.width * self._size / self._occupancy))
        first = round(band.centre * self._size) - size // 2
        # Bins beyond the capture's edges stay zero.
        low = max(first, 0 if self.is_real else -(self._size // 2))
        high = min(first + size, (self._size + 1) // 2)
        bins = np.zeros(size, np.complex64)
        if low < (stop := min(high, 0)):
            bins[low - first : stop - first] = self._read_bins(low + self._size, stop + self._size)
        if (start := max(low, 0)) < high:
            bins[start - first : high - first] = self._read_bins(start, high)
        gains = _get_centred_passband(size, self._occupancy)
        bins *= gains * np.float32(self._gain * size)
        tuned = fft.ifft(bins, overwrite_x=True)[: round(size * self._length / self._size)]
        tuned[1::2] *= -1  # moves the middle bin to 0 Hz
        captured = gains[low - first : max(low, high) - first]
        return tuned, float(np.einsum("i,i", captured, captured)) / self._size
