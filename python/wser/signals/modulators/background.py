"""The signals of the unmodulated classes, `carrier` and `noise`."""

from torch import Tensor

from wser.signals.modulators.pulses import compute_gaussian_gain
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import TAU, apply_circular_filter, make_phasor, normalise_power


def generate_carrier(rng: RandomGenerator, band: Tensor, length: int) -> Tensor:
    """Return a tone, with a second one within the band in 25% of the rows."""
    count = len(band)
    cycles = band * rng.uniform(-0.6, 0.6, count) * rng.arange(length)
    return 1 + rng.log_uniform(0.1, 1, count) * rng.bernoulli(0.25, count) * make_phasor(
        TAU * cycles
    )


def generate_coloured_noise(rng: RandomGenerator, band: Tensor, length: int) -> Tensor:
    """Return zeros, or band-limited noise that resembles a part of a wider signal."""
    count = len(band)
    width = band * rng.log_uniform(0.03, 3, count)
    centre = width.minimum(band) * rng.normal(count)
    noise = apply_circular_filter(
        rng.complex_normal(count, length),
        lambda frequency: compute_gaussian_gain(frequency - centre, width),
    )
    return normalise_power(noise) * rng.bernoulli(0.35, count)
