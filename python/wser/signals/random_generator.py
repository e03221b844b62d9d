"""Seeded random numbers on a torch device."""

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wser.signals.waveforms import interpolate_knots

MAX_SEED = 2**32 - 1


class RandomStreamId(IntEnum):
    """Identifies the independent random streams of one seed."""

    TRAINING = 0
    VALIDATION = 1
    CALIBRATION = 2
    EVALUATION = 100
    DATASET = 101
    SIGNAL_SOURCE = 102
    CHANNEL = 103


class RandomGenerator:
    """The only source of randomness. Results are [count, width], to broadcast over frames."""

    def __init__(self, seed: int | Sequence[int], device: torch.device | str = "cpu") -> None:
        self.device = torch.device(device)
        self.host = np.random.default_rng(seed)  # for scalars that apply to a whole batch
        self._generator = torch.Generator(self.device)
        self._generator.manual_seed(int(self.host.integers(2**63)))

    def uniform(self, low: float, high: float, count: int, width: int = 1) -> Tensor:
        values = torch.empty(count, width, device=self.device)
        return values.uniform_(low, high, generator=self._generator)

    def log_uniform(self, low: float, high: float, count: int, width: int = 1) -> Tensor:
        return self.uniform(math.log(low), math.log(high), count, width).exp()

    def bernoulli(self, probability: float, count: int, width: int = 1) -> Tensor:
        return self.uniform(0, 1, count, width) < probability

    def integers(self, stop: int, count: int, width: int = 1) -> Tensor:
        return torch.randint(stop, (count, width), generator=self._generator, device=self.device)

    def choice(self, values: Sequence[complex], count: int, width: int = 1) -> Tensor:
        return self.constant(values)[self.integers(len(values), count, width)]

    def constant(self, values: Sequence[Any]) -> Tensor:
        """Return a read-only tensor on the device. It is cached, because a copy blocks a GPU."""
        return _get_constant(tuple(values), tuple(map(type, values)), self.device)

    def sign(self, count: int, width: int = 1) -> Tensor:
        return self.choice((-1.0, 1.0), count, width)

    def normal(self, count: int, width: int = 1) -> Tensor:
        return torch.randn(count, width, generator=self._generator, device=self.device)

    def complex_normal(self, count: int, width: int = 1) -> Tensor:
        """Return complex white Gaussian noise of unit power."""
        parts = self.normal(count, 2 * width).mul_(math.sqrt(0.5))
        return torch.view_as_complex(parts.view(count, width, 2))

    def smooth_noise(self, count: int, length: int, knot_count: int) -> Tensor:
        """Return unit Gaussian values at `knot_count` points, linearly interpolated to `length`."""
        return interpolate_knots(self.normal(count, knot_count), length)

    def sample_rows(self, fraction: float, count: int) -> Tensor:
        """Return the indices of a random `fraction` of `count` rows, at least one."""
        chosen = self.host.permutation(count)[: max(1, self.host.binomial(count, fraction))]
        return torch.as_tensor(chosen, device=self.device)

    def arange(self, length: int) -> Tensor:
        return torch.arange(length, dtype=torch.float32, device=self.device)


@lru_cache(512)
def _get_constant(
    values: tuple[Any, ...], _types: tuple[type, ...], device: torch.device
) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(values, device=device)
