"""Oscillator drift, fading, multipath, coloured noise and adjacent-channel interference."""

from typing import NamedTuple

import torch
from torch import Tensor

from wser.signals.modulators.keying import Keying
from wser.signals.modulators.pulses import compute_gaussian_gain
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import (
    TAU,
    db_to_amplitude,
    make_phasor,
    modulate_frequency,
    normalise_power,
)


class Drift(NamedTuple):
    frequency: Tensor  # [count, length], in cycles a sample
    gain: Tensor  # complex [count, length]: that drift, phase noise and fading


def draw_drift(
    rng: RandomGenerator, band: Tensor, keying: Keying, is_unstable: Tensor, length: int
) -> Drift:
    """Draw Doppler, phase noise and fading. An unstable oscillator also settles in each burst."""
    count = len(band)
    extent = rng.log_uniform(2e-5, 0.03, count)
    extent = rng.log_uniform(0.01, 0.3, count).where(rng.bernoulli(0.1, count), extent)
    extent = rng.log_uniform(0.003, 0.5, count).where(is_unstable, extent)
    ramp = rng.normal(count) * (2 * rng.arange(length) / length - 1)
    _, burst_time = keying.locate(rng.arange(length))
    settling = torch.exp(-burst_time / keying.duration * rng.log_uniform(0.7, 30, count))
    curve = (
        ramp + 0.3 * rng.smooth_noise(count, length, 5) + settling * rng.normal(count) * is_unstable
    )
    frequency = band * extent * curve
    jitter = band.sqrt() * rng.log_uniform(3e-5, 4e-3, count) * (1 + 2 * is_unstable)
    jitter = jitter * rng.smooth_noise(count, length, length // 8 + 2)
    fading_db = rng.log_uniform(0.03, 3, count) * rng.smooth_noise(count, length, 5)
    # Ionospheric fading is fast and deep in a narrow band.
    is_narrow = band * length < 4000
    depth_db = rng.uniform(1, 4, count) * (rng.bernoulli(0.15, count) & is_narrow)
    fading_db += depth_db * rng.smooth_noise(count, length, 17)
    rotation = make_phasor(rng.uniform(0, TAU, count))
    gain = modulate_frequency(frequency + jitter) * rotation * torch.exp(0.115 * fading_db)
    return Drift(frequency, gain)


def draw_multipath_response(rng: RandomGenerator, offset: Tensor) -> Tensor:
    """Return the response of a direct path and two echoes at `offset`, in bandwidths."""
    count = len(offset)
    strength = rng.log_uniform(0.04, 0.7, count)
    response = torch.ones_like(offset, dtype=torch.complex64)
    for max_delay in (1.5, 6):
        delay = rng.log_uniform(0.1, max_delay, count)
        response += 0.6 * strength * rng.complex_normal(count) * make_phasor(-TAU * delay * offset)
    return response * (1 + 0.72 * strength**2).rsqrt()


def draw_noise_colour(rng: RandomGenerator, offset: Tensor, peak_probability: float) -> Tensor:
    """Return the noise's amplitude at `offset`, in bandwidths: a ripple, and sometimes a peak."""
    count, length = offset.shape
    ripple = torch.exp(rng.log_uniform(0.01, 0.4, count) * rng.smooth_noise(count, length, 17))
    peak = compute_gaussian_gain(
        offset - rng.uniform(-0.6, 0.6, count) * rng.choice((0.15, 1.0), count),
        rng.log_uniform(0.01, 0.4, count),
    )
    return ripple + peak * rng.log_uniform(0.3, 8, count) * rng.bernoulli(peak_probability, count)


def draw_adjacent_channels(rng: RandomGenerator, spectra: Tensor, band: Tensor) -> Tensor:
    """Return interference for some rows: another row's spectrum, shifted by one channel."""
    count, length = spectra.shape
    rows = rng.sample_rows(0.15, count)
    others = rng.integers(count, len(rows))[:, 0]
    spacing = (band[rows] + band[others]) / 2 * rng.uniform(1.05, 1.7, len(rows))
    shift = (spacing * rng.sign(len(rows)) * length).long()
    shifted = spectra[others].gather(1, (torch.arange(length, device=rng.device) - shift) % length)
    level = db_to_amplitude(rng.uniform(-20, 5, len(rows))) * length**0.5
    return torch.zeros_like(spectra).index_copy_(0, rows, level * normalise_power(shifted))
