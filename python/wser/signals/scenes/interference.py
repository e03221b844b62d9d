"""What a receiver adds to an empty band: coloured and impulsive noise, and spurs."""

import torch
from torch import Tensor

from wser.dsp.spectrograms import ACTIVITY_ROWS, MIN_BOX_WIDTH
from wser.signals.random_generator import RandomGenerator
from wser.signals.scenes.emissions import CARRIER_LABEL, SPUR_LABEL, Boxes
from wser.signals.waveforms import (
    TAU,
    db_to_amplitude,
    interpolate_knots,
    make_phasor,
    normalise_power,
)

COLOUR_BINS = 4096
_MAX_SPURS = 40
_MIN_LINE_SNR_DB = 6  # in the narrowest box: a weaker line is not labelled


def draw_noise_colour(rng: RandomGenerator, count: int) -> Tensor:
    """Return the noise's amplitude [count, COLOUR_BINS], from -0.5 to 0.5: ripple and humps."""
    frequency = rng.arange(COLOUR_BINS) / COLOUR_BINS - 0.5
    ripple_db = rng.log_uniform(0.03, 2.5, count) * rng.smooth_noise(count, COLOUR_BINS, 7)
    ripple_db += rng.log_uniform(0.01, 1, count) * rng.smooth_noise(count, COLOUR_BINS, 33)
    ripple_db += rng.log_uniform(0.01, 0.7, count) * rng.smooth_noise(count, COLOUR_BINS, 300)
    colour = db_to_amplitude(ripple_db * rng.bernoulli(0.85, count))

    def draw_hump(centre: Tensor | float, max_height: float, probability: Tensor) -> Tensor:
        distance = (frequency - centre).abs() / rng.log_uniform(3e-4, 0.04, count)
        height = rng.log_uniform(0.2, max_height, count) * probability
        return height / (1 + distance ** rng.uniform(0.7, 2.5, count))

    colour += draw_hump(0, 12, rng.bernoulli(0.35, count))  # flicker noise
    has_humps = rng.bernoulli(0.2, count)  # as switching supplies radiate
    for probability in (1, 0.6, 0.5, 0.4, 0.4):
        colour += draw_hump(
            rng.uniform(-0.5, 0.5, count), 4, has_humps & rng.bernoulli(probability, count)
        )
    return colour


def draw_noise(rng: RandomGenerator, colour: Tensor, length: int) -> Tensor:
    """Return noise of that colour, with a fluctuating level and with impulses in some scenes."""
    count, time = len(colour), rng.arange(length)
    shape = interpolate_knots(colour, length).roll(length // 2, 1)
    noise = torch.fft.ifft(rng.complex_normal(count, length) * shape, norm="ortho")
    level_db = rng.log_uniform(0.02, 2, count) * rng.bernoulli(0.3, count)
    level = db_to_amplitude(level_db * rng.smooth_noise(count, length, 60))
    # Impulses are a sample or a few dozen long, random or as periodic as the mains.
    impulse_length = rng.choice((1, 1, 1, 1, 4, 16, 64), count)
    slot = time.long() // impulse_length
    impulse_count = rng.log_uniform(1, 300, count)
    spacing = (length / impulse_count / impulse_length).clamp(min=30)
    chances = rng.uniform(0, 1, count, length).gather(1, slot) * spacing
    phase = (slot + rng.uniform(0, 1, count) * spacing) % spacing
    is_impulse = phase.where(rng.bernoulli(0.3, count), chances) < 1
    strength = rng.log_uniform(3, 200, count) / impulse_length**0.4 * rng.bernoulli(0.22, count)
    # Frequent impulses must not raise the noise floor over the labelled emissions.
    strength = strength.minimum(spacing.sqrt() * (0.7 + 30 / impulse_count))
    return noise * (level + is_impulse * strength * (0.3 + chances.frac()))


def draw_spurs(rng: RandomGenerator, count: int, length: int) -> tuple[Tensor, Boxes]:
    """Return lines, alone or in a comb, for noise of unit power, and the boxes of the visible."""
    index = rng.arange(_MAX_SPURS)
    is_comb = rng.bernoulli(0.2, count)
    spur_count = rng.choice((0, 0, 0, 1, 1, 2, 3, 6, 15), count)
    spur_count = rng.choice((6, 12, 25, _MAX_SPURS), count).where(is_comb, spur_count)
    pitch = rng.log_uniform(0.05, 1.1, count).where(
        rng.bernoulli(0.4, count), 1.0
    ) / spur_count.clamp(min=1)
    comb = rng.uniform(0, 1, count) + pitch * rng.uniform(0.9, 1.9, count) * index
    comb = (pitch * (index // 2 + 1) * (index % 2 - 0.5) * 2).where(rng.bernoulli(0.2, count), comb)
    frequency = comb.where(is_comb, rng.uniform(0, 1, count, _MAX_SPURS))
    bins = (frequency * length).long() % length
    level_db = rng.uniform(-32, 5, count) - rng.uniform(2, 20, count) * rng.uniform(
        0, 1, count, _MAX_SPURS
    )
    levels = db_to_amplitude(level_db) * (index < spur_count)
    lines = torch.zeros(count, length, 2, device=rng.device)
    values = torch.view_as_real(levels * make_phasor(rng.uniform(0, TAU, count, _MAX_SPURS)))
    lines.scatter_add_(1, bins[..., None].expand(-1, -1, 2), values)
    spurs = torch.fft.ifft(torch.view_as_complex(lines), norm="forward")
    # Their source wanders, and carries hum.
    phase = rng.log_uniform(0.03, 15, count) * rng.smooth_noise(count, length, 12)
    phase += rng.log_uniform(0.005, 0.7, count) * rng.smooth_noise(count, length, 200)
    hum = (rng.log_uniform(3, 100, count) * TAU / length * rng.arange(length)).sin()
    spurs *= make_phasor(phase) * (1 + rng.log_uniform(0.003, 0.25, count) * hum)

    snr_db = level_db - 10 * rng.constant([max(MIN_BOX_WIDTH, 4 / length)]).log10()
    scene, column = ((snr_db > _MIN_LINE_SNR_DB) & (levels > 0)).nonzero().unbind(1)
    centre = (bins[scene, column] / length + 0.5) % 1 - 0.5
    return spurs, Boxes(
        scene,
        torch.where(is_comb[scene, 0], SPUR_LABEL, CARRIER_LABEL),
        centre - MIN_BOX_WIDTH / 2,
        centre + MIN_BOX_WIDTH / 2,
        torch.ones(len(scene), ACTIVITY_ROWS, dtype=torch.bool, device=rng.device),
        snr_db[scene, column],
        torch.ones_like(centre),
    )


def draw_dc_offset(rng: RandomGenerator, count: int, length: int) -> Tensor:
    """Return an offset for noise of unit power, which may wander."""
    level = rng.log_uniform(0.01, 4, count).where(
        rng.bernoulli(0.85, count), rng.log_uniform(2, 60, count)
    )
    wander = 1 + rng.log_uniform(0.001, 0.2, count) * rng.smooth_noise(count, length, 25)
    return normalise_power(rng.complex_normal(count)) * level * rng.bernoulli(0.65, count) * wander
