"""Receiver impairments: channel filters, I/Q imbalance, spurs, clipping and quantisation."""

import torch
from torch import Tensor

from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import (
    TAU,
    compute_mean_power,
    db_to_amplitude,
    make_phasor,
    normalise_power,
)


def draw_channel_filter(rng: RandomGenerator, offset: Tensor) -> Tensor:
    """Return the response at `offset`, in bandwidths, of a filter about as wide as the signal.

    Audio from a communications receiver has one, and so has a signal that fills its capture.
    """
    count = len(offset)
    lower, upper = (rng.log_uniform(0.42, 1.2, count) for _ in range(2))
    inside = torch.minimum(offset + lower, upper - offset) / rng.log_uniform(0.004, 0.08, count)
    tilt = torch.exp(0.3 * rng.normal(count) * offset.clamp(-1, 1))
    droop = torch.exp(-rng.uniform(-3, 4, count).clamp(min=0) * offset.clamp(-1, 1) ** 2)
    response = torch.sigmoid(inside.clamp(min=-9)) * tilt * droop
    return response.where(rng.bernoulli(0.35, count), 1.0)


def add_adc_impairments(
    rng: RandomGenerator, signal: Tensor, has_spurs: bool, clipped_fraction: float
) -> Tensor:
    """Add impulses, I/Q imbalance, clipping, quantisation and, if `has_spurs`, DC or a tone."""
    count, length = signal.shape
    level = compute_mean_power(signal).sqrt()
    impulses = (
        rng.complex_normal(count, 3) * rng.log_uniform(2, 25, count) * rng.bernoulli(0.08, count)
    )
    signal = signal.scatter_add(1, rng.integers(length, count, 3), impulses * level)
    image = rng.complex_normal(count) * db_to_amplitude(rng.uniform(-55, -20, count))
    signal = signal + image * signal.conj()
    if has_spurs:
        rows = rng.sample_rows(0.45, count)
        cycles = (
            rng.uniform(-0.4, 0.4, len(rows)) * rng.bernoulli(0.3, len(rows)) * rng.arange(length)
        )
        strength = rng.complex_normal(len(rows)) * db_to_amplitude(rng.uniform(-28, 7, len(rows)))
        signal[rows] += strength * level[rows] * make_phasor(TAU * cycles)
    parts = torch.view_as_real(signal).flatten(1)
    rows = rng.sample_rows(clipped_fraction, count)
    limit = level[rows] * rng.uniform(0.35, 1.8, len(rows))
    parts[rows] = parts[rows].clamp(-limit, limit)
    rows = rng.sample_rows(0.12, count)
    step = level[rows] * rng.log_uniform(0.1, 1, len(rows))
    parts[rows] = ((parts[rows] / step).floor() + 0.5) * step
    return signal


def requantise_near_band_rate(
    rng: RandomGenerator, spectra: Tensor, fraction: float, max_step: float
) -> Tensor:
    """Clip and quantise a `fraction` of the tuned spectra, at a rate just above their bandwidth.

    Such samples lie on a grid, like symbols. `max_step` is the largest quantisation step, and the
    inverse of the lowest clipping limit, relative to the RMS.
    """
    count, size = spectra.shape
    rows, half = rng.sample_rows(fraction, count), int(size * rng.host.uniform(0.25, 0.3))
    samples = normalise_power(
        torch.fft.ifft(torch.cat([spectra[rows, :half], spectra[rows, -half:]], 1))
    )
    parts = torch.view_as_real(samples)
    limit = rng.log_uniform(1 / max_step, 4, len(rows))[..., None]
    step = rng.log_uniform(0.03, max_step, len(rows))[..., None]
    grid_offset = rng.normal(len(rows), 2)[:, None] * 0.1
    parts = ((parts.clamp(-limit, limit) / step + grid_offset).floor() + 0.5 - grid_offset) * step
    requantised = torch.fft.fft(torch.view_as_complex(parts))
    spectra[rows] = torch.cat(
        [
            requantised[:, :half],
            requantised.new_zeros(len(rows), size - 2 * half),
            requantised[:, half:],
        ],
        1,
    )
    return spectra
