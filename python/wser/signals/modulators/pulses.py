"""Pulse shapes."""

import math

import torch
from torch import Tensor

_MAX_FLOAT32_CLOCK_LENGTH = 2**16


def compute_rrc_gain(frequency: Tensor, roll_off: Tensor | float) -> Tensor:
    """Return the pulse's gain at `frequency`, in cycles a symbol."""
    transition = ((frequency.abs() - (1 - roll_off) / 2) / roll_off).clamp(0, 1)
    return torch.sin(math.pi / 2 * (1 - transition))


def compute_gaussian_gain(frequency: Tensor, half_power: Tensor | float) -> Tensor:
    """Return a Gaussian filter's gain. In cycles a symbol, `half_power` is its BT product."""
    # The floor keeps denormal numbers, which are very slow, out of the spectrum.
    return torch.exp((-math.log(2) / 2 * (frequency / half_power) ** 2).clamp(min=-30))


def hold_symbols(symbols: Tensor, rate: Tensor, start: Tensor, length: int) -> Tensor:
    """Hold real symbols as rectangular pulses, at `rate` symbols a sample (under 1).

    The first sample is at `start` symbols. A sample that spans a transition is the weighted mean of
    both symbols, so the symbol clock is exact at any rate.
    """
    dtype = torch.float64 if length > _MAX_FLOAT32_CLOCK_LENGTH else torch.float32
    clock = start + rate * torch.arange(length + 1, device=symbols.device, dtype=dtype)
    index = clock.long()
    values = symbols.gather(1, index)
    next_fraction = ((clock[:, 1:] - index[:, 1:]) / rate).clamp(max=1).float()
    return torch.lerp(values[:, :-1], values[:, 1:], next_fraction)
