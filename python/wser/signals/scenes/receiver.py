"""A wideband receiver: filters, gain control, mixer products and the converter."""

import torch
from torch import Tensor
from torch.nn import functional

from wser.signals.random_generator import RandomGenerator
from wser.signals.scenes.interference import COLOUR_BINS
from wser.signals.waveforms import TAU, db_to_amplitude, interpolate_knots, make_phasor

_GAIN_BLOCKS = 256


def draw_filter(rng: RandomGenerator, low: Tensor, high: Tensor) -> Tensor:
    """Return the amplitude response [count, COLOUR_BINS], from -0.5 to 0.5."""
    count, span = len(low), high - low
    frequency = rng.arange(COLOUR_BINS) / COLOUR_BINS - 0.5
    is_filtered = span < 1
    inside = torch.minimum(frequency - low, high - frequency) / span
    inside = inside - rng.uniform(-0.02, 0.1, count) * ~is_filtered
    transition = rng.log_uniform(0.002, 0.05, count) * (
        1 + 2 * (rng.bernoulli(0.2, count) & is_filtered)
    )
    response = torch.sigmoid(inside / transition + is_filtered)
    # A second, wider filter leaves a shelf beside the passband.
    shelf = torch.sigmoid((inside + rng.log_uniform(0.1, 2, count)) / transition)
    response += shelf * db_to_amplitude(-rng.uniform(8, 50, count)) * rng.bernoulli(0.35, count)
    stopband_db = torch.where(is_filtered, rng.uniform(12, 85, count), rng.uniform(3, 30, count))
    response = response.maximum(db_to_amplitude(-stopband_db))
    position = ((frequency - (low + high) / 2) / span).clamp(-0.7, 0.7)
    tilt = rng.normal(count) * torch.where(is_filtered, 0.8, 0.15) * position
    droop = rng.uniform(-3, 3, count).clamp(min=0) * (1 + is_filtered) * position**2
    return (response * torch.exp(tilt - droop)).where(is_filtered | rng.bernoulli(0.65, count), 1.0)


def draw_gain(rng: RandomGenerator, samples: Tensor, agc_probability: Tensor) -> Tensor:
    """Return the gain [count, _GAIN_BLOCKS] of AGC, steps and start-up. It scales peaks to 1."""
    count, block = len(samples), rng.arange(_GAIN_BLOCKS)
    block_db = 10 * samples.abs().square().view(count, _GAIN_BLOCKS, -1).mean(2).log10()
    # The AGC holds the highest level, less a decay for each block since.
    decay_db = rng.log_uniform(0.03, 3, count)
    held_db = (block_db + decay_db * block).cummax(1).values - decay_db * block
    delay = rng.choice((0, 0, 1, 2, 6), count)
    held_db = held_db.gather(1, (block.long() - delay).clamp(min=0))
    has_agc = rng.uniform(0, 1, count) < agc_probability
    gain_db = -rng.uniform(0.15, 1, count) * has_agc * (held_db - held_db.amin(1, keepdim=True))
    gain_db = gain_db.maximum(-rng.uniform(4, 40, count))
    has_steps = rng.bernoulli(0.14, count)
    for probability in (1, 0.4, 0.2):
        step_db = rng.uniform(-18, 18, count) * (has_steps & rng.bernoulli(probability, count))
        gain_db += step_db * (block > rng.uniform(0, _GAIN_BLOCKS, count))
    # A first buffer may be empty, and a recording may end in silence.
    is_muted = (block < rng.uniform(-300, 12, count)) | (block > rng.uniform(230, 1200, count))
    gain_db -= rng.uniform(20, 100, count) * is_muted
    return db_to_amplitude(gain_db - (block_db + gain_db).amax(1, keepdim=True))


def apply_gain(samples: Tensor, gain: Tensor) -> Tensor:
    return samples * functional.interpolate(gain[None], samples.shape[1], mode="linear")[0]


def apply_filter(samples: Tensor, response: Tensor) -> Tensor:
    length = samples.shape[1]
    return torch.fft.ifft(
        torch.fft.fft(samples) * interpolate_knots(response, length).roll(length // 2, 1)
    )


def add_mixer_products(rng: RandomGenerator, samples: Tensor, is_overloaded: Tensor) -> Tensor:
    """Add the I/Q image, phase-noise skirts, and the copies that spurs of the oscillator make."""
    count, length = samples.shape

    def draw_level(low_db: float, high_db: float, probability: float) -> Tensor:
        level = db_to_amplitude(rng.uniform(low_db, high_db, count)) * rng.bernoulli(
            probability, count
        )
        return level * make_phasor(rng.uniform(0, TAU, count))

    offset = rng.log_uniform(0.01, 0.5, count) * rng.sign(count)
    spur = make_phasor(TAU * (offset.double() * rng.arange(length)).frac().float())
    sidebands = (
        is_overloaded * draw_level(-50, -24, 0.25) * (spur + rng.uniform(0, 1, count) * spur.conj())
    )
    phase_noise = rng.log_uniform(5e-4, 0.05, count) * rng.smooth_noise(count, length, length // 24)
    products = (
        samples * (sidebands + 1j * phase_noise) + draw_level(-55, -19, 0.85) * samples.conj()
    )
    # Even-order distortion, and a line that follows the envelope.
    envelope = samples.abs()
    products += is_overloaded * draw_level(-50, -22, 0.15) * samples * samples
    products += (
        is_overloaded * envelope * (draw_level(-45, -18, 0.15) + draw_level(-45, -18, 0.12) * spur)
    )
    return samples + products


def limit_envelope(rng: RandomGenerator, samples: Tensor, limit: Tensor) -> Tensor:
    """Saturate the magnitude at 1, after a gain of 1 / `limit` [count, 1]. A `limit` of 1 is off.

    An overloaded tuner does so with few harmonics, and mutes noise and spurs during each pulse.
    """
    knee = rng.uniform(2, 8, len(samples))
    magnitude = (samples.abs() / limit).clamp(max=1e4)
    limited = samples * (1 + magnitude**knee) ** (-1 / knee) / limit
    return limited.where(limit < 1, samples)


def clip(rng: RandomGenerator, samples: Tensor, probability: Tensor) -> Tensor:
    """Limit I and Q, hard or softly. Some receivers do so at an intermediate frequency."""
    count, length = samples.shape
    is_clipped = rng.uniform(0, 1, count) < probability
    limit = (1.1 * rng.log_uniform(0.15, 1, count) ** (0.5 + probability)).where(is_clipped, 1e3)
    shift = rng.uniform(-0.5, 0.5, count) * rng.bernoulli(0.25, count)
    mixer = make_phasor(TAU * (shift.double() * rng.arange(length)).frac().float())
    parts = torch.view_as_real(samples * mixer) / limit[..., None]
    parts = parts.tanh().where(rng.bernoulli(0.2, count)[..., None], parts.clamp(-1, 1))
    return torch.view_as_complex(parts * limit[..., None]) * mixer.conj()


def quantise(rng: RandomGenerator, samples: Tensor, step: Tensor) -> Tensor:
    """Round I and Q to multiples of `step` [count, 1], as unsigned or as signed codes are."""
    offset = 0.5 * rng.bernoulli(0.6, len(samples))[..., None]
    codes = (torch.view_as_real(samples) / step[..., None] + offset).round() - offset
    return torch.view_as_complex(codes * step[..., None])


def draw_quantisation_step(rng: RandomGenerator, noise_level: Tensor) -> Tensor:
    """Mostly well under the noise. In a few captures the noise does not reach one code."""
    count = len(noise_level)
    ratio = rng.log_uniform(1e-3, 0.8, count).where(
        rng.bernoulli(0.93, count), rng.log_uniform(0.8, 8, count)
    )
    return (noise_level * ratio).clamp(1e-7, 0.2)
