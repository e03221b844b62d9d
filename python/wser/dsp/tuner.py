"""The tuner, a streaming digital down-converter: it shifts, filters and resamples a band."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from wser.dsp.band import OCCUPANCY, SETTLING_SAMPLES, compute_band_bins
from wser.errors import WserError
from wser.memory import keep_large_arrays_mapped
from wser.units import check_rate

Samples = NDArray[np.complex64]

MIN_BAND_FRACTION = 1 / 30_000  # of the sample rate; narrower bands would need FFTs over 128 MB
_SEGMENTS_PER_BLOCK = 16  # a block's first and last segments overlap the adjacent blocks
_TUNED_BLOCK = _SEGMENTS_PER_BLOCK * SETTLING_SAMPLES
_TUNED_HOP = _TUNED_BLOCK - 2 * SETTLING_SAMPLES


def check_band(sample_rate: float, band: tuple[float, float]) -> None:
    check_rate(sample_rate)
    if len(band) != 2 or not band[0] < band[1]:
        raise WserError(f"band must be (low, high) in Hz with low below high, not {band}")
    if band[0] < -sample_rate / 2 or band[1] > sample_rate / 2:
        raise WserError(
            f"band {band[0]:g}:{band[1]:g} Hz is outside the capture, which spans "
            f"±{sample_rate / 2:g} Hz: give the edges relative to its centre"
        )
    if band[1] - band[0] < (min_width_hz := MIN_BAND_FRACTION * sample_rate):
        raise WserError(f"band must be at least {min_width_hz:.3g} Hz wide at this sample rate")


def replace_non_finite(samples: Samples) -> Samples:
    """Return the samples with zeros for NaNs and infinities, which a filter would spread."""
    with np.errstate(all="ignore"):
        if np.isfinite(samples.view(np.float32).sum()):
            return samples
    return np.where(np.isfinite(samples), samples, np.complex64(0))


class Tuner:
    """Overlap-save down-conversion. The output does not depend on the sizes of the input chunks.

    Output sample k corresponds to input sample k / `ratio`: there is no group delay.
    """

    def __init__(
        self, sample_rate: float, band: tuple[float, float], occupancy: float = OCCUPANCY
    ) -> None:
        check_band(sample_rate, band)
        keep_large_arrays_mapped()
        segment_length = fft.next_fast_len(
            round(SETTLING_SAMPLES * occupancy * sample_rate / (band[1] - band[0]))
        )
        self._block_length, self._hop = (
            _SEGMENTS_PER_BLOCK * segment_length,
            (_SEGMENTS_PER_BLOCK - 2) * segment_length,
        )
        self._centre_bin = round((band[0] + band[1]) / 2 / sample_rate * self._block_length)
        self._bins, self._gains = compute_band_bins(
            self._centre_bin, _TUNED_BLOCK, self._block_length, occupancy
        )
        self.ratio = SETTLING_SAMPLES / segment_length
        self.output_rate = sample_rate * self.ratio
        self.centre_hz = self._centre_bin * sample_rate / self._block_length
        self._reset()

    def _reset(self) -> None:
        self._pending_count = self._block_length // _SEGMENTS_PER_BLOCK
        self._pending = [np.zeros(self._pending_count, np.complex64)]
        self._block_count = 0

    def push(self, samples: Samples) -> Samples:
        """Take more input, and return the output that is ready."""
        self._pending.append(replace_non_finite(np.array(samples, np.complex64)))
        self._pending_count += len(samples)
        if self._pending_count < self._block_length:
            return np.empty(0, np.complex64)
        stream = np.concatenate(self._pending)
        blocks = sliding_window_view(stream, self._block_length)[:: self._hop]
        self._pending = [stream[len(blocks) * self._hop :].copy()]
        self._pending_count = len(self._pending[0])
        # Each FFT restarts the mixer's phase. These phasors make it continuous.
        start_segments = (self._block_count + np.arange(len(blocks))) * (
            _SEGMENTS_PER_BLOCK - 2
        ) - 1
        phasors = np.exp(
            -2j
            * np.pi
            / _SEGMENTS_PER_BLOCK
            * (start_segments * self._centre_bin % _SEGMENTS_PER_BLOCK)
        )
        self._block_count += len(blocks)
        spectra = fft.fft(blocks)[:, self._bins] * self._gains
        spectra *= (phasors * self.ratio).astype(np.complex64)[:, None]
        return fft.ifft(spectra, overwrite_x=True)[:, SETTLING_SAMPLES:-SETTLING_SAMPLES].ravel()

    def flush(self, frame_length: int = 1) -> Samples:
        """End the stream. Return the remaining output, zero-padded to a whole number of frames."""
        remaining_count = math.ceil(
            (self._pending_count - self._block_length // _SEGMENTS_PER_BLOCK) * self.ratio
        )
        padding = -(self._block_count * _TUNED_HOP + remaining_count) % frame_length
        remainder = self.push(np.zeros(self._block_length, np.complex64))[:remaining_count]
        self._reset()
        return np.pad(remainder, (0, padding))
