"""Operations on batches of waveforms [count, length], shared by modulators and channels."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

Response = Callable[[Tensor], Tensor]

TAU = 2 * math.pi
_MAX_PRODUCT_KNOTS = 40  # up to here a matrix product is faster than `interpolate`
_MAX_PRODUCT_LENGTH = 2**15


def interpolate_knots(knots: Tensor, length: int) -> Tensor:
    """Interpolate real [count, knots] linearly to [count, length]."""
    if knots.shape[1] > _MAX_PRODUCT_KNOTS or length > _MAX_PRODUCT_LENGTH:
        rows = torch.nn.functional.interpolate(knots[None], length, None, "linear", True)
        return rows[0]
    position = torch.linspace(0, knots.shape[1] - 1, length, device=knots.device)
    distance = position - torch.arange(knots.shape[1], device=knots.device)[:, None]
    return knots @ (1 - distance.abs()).clamp(min=0)


def make_phasor(radians: Tensor) -> Tensor:
    return torch.complex(radians.cos(), radians.sin())


def modulate_frequency(frequency: Tensor) -> Tensor:
    """Return the unit phasor of an instantaneous frequency [count, length], in cycles a sample."""
    return make_phasor(TAU * frequency.cumsum(1, dtype=torch.float64).frac_().float())


def compute_mean_power(signal: Tensor) -> Tensor:
    """Return the mean power of each real or complex frame, as [count, 1]."""
    parts = torch.view_as_real(signal).flatten(1) if signal.is_complex() else signal
    return (parts * parts).sum(1, keepdim=True) / signal.shape[1]


def normalise_power(signal: Tensor) -> Tensor:
    return signal * compute_mean_power(signal).clamp(min=1e-12).rsqrt()


def db_to_amplitude(level_db: Tensor) -> Tensor:
    return 10 ** (level_db / 20)


def apply_circular_filter(signal: Tensor, response: Response) -> Tensor:
    """Filter each frame circularly. `response` maps cycles a sample to gain."""
    length = signal.shape[1]
    if signal.is_complex():
        gain = response(torch.fft.fftfreq(length, device=signal.device))
        return torch.fft.ifft(torch.fft.fft(signal) * gain)
    gain = response(torch.fft.rfftfreq(length, device=signal.device))
    return torch.fft.irfft(torch.fft.rfft(signal) * gain, length)
