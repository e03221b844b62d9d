"""Swept signals: chirp spread spectrum, and the other sweeps that train the `unknown` class."""

import torch
from torch import Tensor

from wser.signals.modulators.keying import Keying
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import TAU, make_phasor, modulate_frequency, normalise_power

_TABLE_SIZE = 512


def modulate_css(rng: RandomGenerator, band: Tensor, length: int, keying: Keying) -> Tensor:
    """LoRa: a preamble of plain chirps, two reversed ones, then cyclically shifted chirps."""
    count = len(band)
    max_chips = (band * keying.duration.clamp(max=length) / 2).clamp(min=64)
    chips = (2.0 ** (5 + rng.integers(8, count))).minimum(2 ** max_chips.log2().floor())
    _, burst_time = keying.locate(rng.arange(length))
    chirps = burst_time * band / chips + rng.choice((0, 0, 0, 6, 20, 20), count)
    chirp_index, preamble_length = chirps.long(), rng.choice((8, 10, 10, 14, 30), count)
    shifts = rng.uniform(0, 1, count, _TABLE_SIZE).gather(1, chirp_index % _TABLE_SIZE)
    frequency = (chirps + shifts * (chirp_index >= preamble_length + 2)).frac() - 0.5
    is_reversed = (chirp_index >= preamble_length) & (chirp_index < preamble_length + 2)
    return modulate_frequency(band * rng.sign(count) * frequency.where(~is_reversed, -frequency))


def generate_unknown_signal(rng: RandomGenerator, band: Tensor, length: int) -> Tensor:
    """Return triangular, stepped, non-linear, crossing or pulsed sweeps, or a few steady tones."""
    count, time = len(band), rng.arange(length)
    chips = rng.log_uniform(12, 1500, count).minimum(band * length / 3)
    sweeps = time * band / chips + rng.uniform(0, 1, count)
    kind, progress = rng.integers(6, count), sweeps.frac()
    progress = (2 * progress - 1).abs().where(kind == 0, progress)
    steps = rng.log_uniform(5, 32, count).round()
    progress = ((progress * steps).floor() / (steps - 1)).clamp(max=1).where(kind == 1, progress)
    progress = (progress ** rng.uniform(1.6, 3, count)).where(kind == 2, progress)
    curvature = rng.uniform(1, 1.45, count).where(kind == 3, 0.01)
    chirp = modulate_frequency(
        band * torch.tan(curvature * (2 * progress - 1)) / (2 * torch.tan(curvature))
    )
    chirp = chirp * ~((kind == 4) & (sweeps.long() % rng.choice((2, 3, 5), count) != 0))
    chirp = ((chirp + chirp.conj()) * 0.5**0.5).where(kind == 5, chirp)

    comb = torch.zeros_like(chirp)
    for tone in range(6):
        level = rng.uniform(0.5, 1, count) * rng.bernoulli(1 if tone < 4 else 0.5, count)
        cycles = band * rng.uniform(-0.5, 0.5, count) * time + rng.uniform(0, 1, count)
        comb += level * make_phasor(TAU * cycles)
    return normalise_power(comb).where(rng.bernoulli(0.03, count), chirp)
