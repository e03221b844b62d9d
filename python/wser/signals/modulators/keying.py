"""When a transmitter is on: continuously, for one burst, or in a train of bursts."""

from typing import NamedTuple

import torch
from torch import Tensor

from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import db_to_amplitude

_LEVEL_TABLE_SIZE = 256


class Keying(NamedTuple):
    """Each field is [count, 1], in samples. A `period` over the length gives a single burst."""

    start: Tensor
    duration: Tensor
    period: Tensor

    def locate(self, time: Tensor) -> tuple[Tensor, Tensor]:
        """Return the index of the burst at each `time`, and the time since that burst began."""
        burst_index = ((time - self.start) / self.period).floor()
        return burst_index.long(), (time - self.start - burst_index * self.period).clamp(min=0)


def make_continuous_keying(band: Tensor, length: int) -> Keying:
    return Keying(*(torch.full_like(band, length * factor) for factor in (-0.1, 1.2, 4)))


def draw_frame_keying(
    rng: RandomGenerator, band: Tensor, length: int, keyed_fraction: float, is_analog: bool
) -> Keying:
    """Draw bursts for one classifier frame. Analog transmissions are long, and never in trains."""
    count = len(band)
    duration = rng.log_uniform(0.9 if is_analog else 0.08, 1, count) * length
    duration = duration.maximum(36 / band)
    period = duration * (1 + rng.log_uniform(0.08, 3, count))
    period = period.where(rng.bernoulli(0 if is_analog else 0.4, count), 4.0 * length)
    burst = rng.uniform(0.07, 0.93, count) * length - duration / 2, duration, period
    is_keyed = rng.bernoulli(keyed_fraction / (8 if is_analog else 1), count)
    pairs = zip(burst, make_continuous_keying(band, length), strict=True)
    return Keying(*(keyed.where(is_keyed, continuous) for keyed, continuous in pairs))


def draw_gate(rng: RandomGenerator, keying: Keying, band: Tensor, length: int) -> Tensor:
    """Return the amplitude of the keying, with ramps, missing bursts and unequal burst levels."""
    count = len(band)
    burst_index, burst_time = keying.locate(rng.arange(length))
    ramp = (rng.log_uniform(0.05, 8, count) / band).minimum(keying.duration / 10)
    gate = (torch.minimum(burst_time, keying.duration - burst_time) / ramp).clamp(0, 1)
    spread_db = rng.uniform(0, 16, count) * rng.bernoulli(0.3, count)
    levels = db_to_amplitude(-spread_db * rng.uniform(0, 1, count, _LEVEL_TABLE_SIZE))
    missing_fraction = rng.uniform(0, 0.85, count) * rng.bernoulli(0.35, count)
    levels *= rng.uniform(0, 1, count, _LEVEL_TABLE_SIZE) >= missing_fraction
    levels[:, 0] = 1
    return gate * levels.gather(1, burst_index % _LEVEL_TABLE_SIZE)
