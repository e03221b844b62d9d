"""The detector's input: three pooled spectrograms of a window, in numpy or in torch.

Their shapes do not depend on the window's length, so neither does the network's cost.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

Array = Any  # a numpy array or a torch tensor

FINE_BINS, MEDIUM_BINS, COARSE_BINS = 8192, 512, 64
FINE_ROWS, ROWS, ACTIVITY_ROWS = 8, 32, 16
MIN_WINDOW_LENGTH, MAX_WINDOW_LENGTH = 128, 2**21
MIN_BOX_WIDTH = 3 / FINE_BINS  # the main lobe of the finest FFT
_MAX_OVERLAPPED_LENGTH = 2**17  # a longer window has enough frames without overlap
_CLIPPING_SAMPLES = 2**13


class Spectrograms(NamedTuple):
    """Statistics over each row's frames, in FFT order. Unit white noise has a mean power of 1."""

    fine: Array  # [n, 3, FINE_ROWS, FINE_BINS]: mean power, mean magnitude, peak magnitude
    medium: Array  # [n, 4, ROWS, MEDIUM_BINS]: those, and covariance with the most variable bin
    coarse: Array  # [n, 4, ROWS, COARSE_BINS]
    summary: Array  # [n, ROWS + 2]: clipped fraction of each row, log length, periodicity


SHAPES = Spectrograms(
    (3, FINE_ROWS, FINE_BINS), (4, ROWS, MEDIUM_BINS), (4, ROWS, COARSE_BINS), (ROWS + 2,)
)


class ArrayOps(NamedTuple):
    """The operations that numpy and torch name differently. They act on the last axis."""

    xp: ModuleType
    convert: Callable[[Array], Array]  # from numpy
    frame: Callable[[Array, int, int], Array]  # values, frame length, step
    fft: Callable[[Array, int], Array]  # values, size
    take: Callable[[Array, Array], Array]
    chunk_length: float  # samples to transform at a time


NUMPY_OPS = ArrayOps(
    np,
    np.asarray,
    lambda values, length, step: sliding_window_view(values, length, -1)[..., ::step, :],
    lambda values, size: fft.fft(values, size, overwrite_x=True),
    lambda values, indices: np.take_along_axis(values, indices, -1),
    2**17,  # stays in the cache
)


def make_torch_ops(device: Any) -> ArrayOps:
    import torch

    return ArrayOps(
        torch,
        lambda values: torch.as_tensor(values).to(device),
        lambda values, length, step: values.unfold(-1, length, step),
        torch.fft.fft,
        lambda values, indices: torch.take_along_dim(values, indices, -1),
        math.inf,
    )


@lru_cache(32)
def _get_taper(length: int) -> Array:
    taper = np.hanning(length + 2)[1:-1]
    return (taper / np.linalg.norm(taper)).astype(np.complex64)


def _pool_spectrogram(
    ops: ArrayOps, samples: Array, gain: Array, bin_count: int, row_count: int, covariance: bool
) -> Array:
    xp, length = ops.xp, samples.shape[1]
    frame_length = min(bin_count, length // 4)
    step = frame_length // 2 if length <= _MAX_OVERLAPPED_LENGTH else frame_length
    frame_count = math.ceil(length / row_count / step)
    span = (frame_count - 1) * step + frame_length
    rows = ops.frame(samples, span, (length - span) // (row_count - 1))[:, :row_count]
    taper = (ops.convert(_get_taper(frame_length)) * gain)[:, None, None]
    rows_per_chunk = int(max(1, min(row_count, ops.chunk_length // (frame_count * bin_count))))
    chunks = []
    for first_row in range(0, row_count, rows_per_chunk):
        frames = ops.frame(rows[:, first_row : first_row + rows_per_chunk], frame_length, step)
        magnitude = xp.abs(ops.fft(frames * taper, bin_count))
        power = _sum_products(ops, magnitude, magnitude) / frame_count
        mean = xp.einsum("nrfb->nrb", magnitude) / frame_count
        statistics = [power, mean, xp.amax(magnitude, 2)]
        if covariance:
            reference = ops.take(magnitude, (power - mean * mean).argmax(-1)[..., None, None])
            reference = reference - reference.mean(2)[:, :, None]
            reference = reference / (xp.sqrt((reference * reference).mean(2))[:, :, None] + 1e-12)
            statistics.append(_sum_products(ops, magnitude, reference) / frame_count)
        chunks.append(xp.stack(statistics, 1))
    return xp.concatenate(chunks, 2)


def _sum_products(ops: ArrayOps, first: Array, second: Array) -> Array:
    """Sum over frames. torch's einsum would make this millions of tiny matrix products."""
    if ops.xp is np:
        return np.einsum("nrfb,nrfb->nrb", first, second)
    return (first * second).sum(2)


def _measure_periodicity(ops: ArrayOps, fine: Array) -> Array:
    """Return the log prominence of the strongest ripple in the mean spectrum.

    A ripple is an autocorrelation peak, such as the cyclic prefix of OFDM.
    """
    xp, count = ops.xp, len(fine)
    level = xp.log(fine[:, 0].mean(1) + 1e-16).reshape(count, -1, 128)
    ripple = xp.clip(level - level.mean(2)[..., None], -0.7, 0.7).reshape(count, -1)
    autocorrelation = xp.abs(ops.fft(ripple, FINE_BINS)[:, 32 : FINE_BINS // 2 - 32]).reshape(
        count, -1, 64
    )
    prominence = xp.amax(autocorrelation, 2) / (
        autocorrelation.mean(2) + 0.2 * autocorrelation.mean((1, 2))[:, None] + 1e-6
    )
    return xp.log(xp.amax(prominence, 1) + 1)


def compute_spectrograms(samples: Array, peak: Array, ops: ArrayOps = NUMPY_OPS) -> Spectrograms:
    """Describe finite complex64 `samples` [n, length], divided by their `peak` [n, 1].

    The negative frequencies of a real-valued window are set to zero.
    """
    xp, (count, length), gain = ops.xp, samples.shape, 1 / peak
    fine = _pool_spectrogram(ops, samples, gain, FINE_BINS, FINE_ROWS, covariance=False)
    medium = _pool_spectrogram(ops, samples, gain, MEDIUM_BINS, ROWS, covariance=True)
    coarse = _pool_spectrogram(ops, samples, gain, COARSE_BINS, ROWS, covariance=True)
    excerpt = samples[:, :: max(1, length // _CLIPPING_SAMPLES)]
    excerpt = excerpt[:, : excerpt.shape[1] // ROWS * ROWS]
    is_complex = (excerpt.imag != 0).any(1)[:, None, None, None]
    for spectrogram in (fine, medium, coarse):
        spectrogram[..., spectrogram.shape[-1] // 2 + 1 :] *= is_complex
    is_clipped = xp.maximum(xp.abs(excerpt.real), xp.abs(excerpt.imag)) > 0.97 * peak
    clipped_fraction = (is_clipped * xp.ones_like(peak)).reshape(count, ROWS, -1).mean(2)
    scalars = xp.ones_like(peak) * math.log2(length), _measure_periodicity(ops, fine)[:, None]
    return Spectrograms(fine, medium, coarse, xp.concatenate([clipped_fraction, *scalars], 1))
