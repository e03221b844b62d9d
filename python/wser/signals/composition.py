"""Composing a wide band from narrowband signals, in the frequency domain.

Each signal is synthesised at a low rate over the band's whole duration. Adding its FFT bins to the
band's both interpolates and shifts it. Spectra have `norm="forward"`.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wser.signals.random_generator import RandomGenerator


def add_to_spectra(spectra: Tensor, rows: Tensor | int, bins: Tensor, values: Tensor) -> None:
    """Add complex `values` [count, size] to `spectra` at `rows` [count, 1] and signed `bins`."""
    length = spectra.shape[1]
    torch.view_as_real(spectra).view(-1, 2).index_add_(
        0, (rows * length + bins % length).flatten(), torch.view_as_real(values).view(-1, 2)
    )


class BandComposer:
    """A periodic band of `length` samples: white noise of unit power, and unimpaired signals."""

    def __init__(self, rng: RandomGenerator, length: int) -> None:
        self._spectrum = rng.complex_normal(1, length) / math.sqrt(length)

    def add_signal(self, signal: Tensor, centre: float, occupancy: float, snr_db: float) -> None:
        """Add complex64 `signal` [1, size], which has unit power while it is on.

        centre:    in cycles a sample of the band.
        occupancy: the signal's bandwidth as a fraction of its own sample rate.
        snr_db:    in that bandwidth.
        """
        size, length = signal.shape[1], self._spectrum.shape[1]
        gain = math.sqrt(10 ** (snr_db / 10) * occupancy * size / length)
        bins = round(centre * length) - size // 2 + torch.arange(size, device=signal.device)
        spectrum = torch.fft.fftshift(torch.fft.fft(signal, norm="forward"), 1)
        add_to_spectra(self._spectrum, 0, bins, gain * spectrum)

    def compute_samples(self) -> NDArray[np.complex64]:
        return torch.fft.ifft(self._spectrum, norm="forward")[0].cpu().numpy()
