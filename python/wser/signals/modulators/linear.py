"""PSK and QAM transmitters."""

import math

import torch
from torch import Tensor

from wser.signals.modulators.constellations import CONSTELLATIONS
from wser.signals.modulators.keying import Keying
from wser.signals.modulators.packets import Packets
from wser.signals.modulators.pulses import compute_gaussian_gain, compute_rrc_gain, hold_symbols
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import apply_circular_filter, make_phasor, normalise_power

CLASSES = ("BPSK", "QPSK", "8PSK", "QAM16", "QAM64")
_ORDERS = tuple(len(CONSTELLATIONS[name]) for name in CLASSES)
_POINTS = tuple(tuple((CONSTELLATIONS[name] * 32)[:64]) for name in CLASSES)


def compute_nyquist_gain(frequency: Tensor, roll_off: Tensor, is_raised: Tensor) -> Tensor:
    """Return the gain that turns held symbols into root-raised-cosine or raised-cosine pulses."""
    root = compute_rrc_gain(frequency, roll_off)
    return torch.where(is_raised, root * root, root) / torch.sinc(frequency.clamp(-0.97, 0.97))


def modulate_linear(
    rng: RandomGenerator, variant: Tensor, band: Tensor, length: int, keying: Keying
) -> Tensor:
    """`variant` [count, 1] indexes `CLASSES`."""
    count, order = len(band), rng.constant(_ORDERS)[variant]
    is_psk = order <= 8
    roll_off = rng.log_uniform(0.15, 1, count)
    is_square = rng.uniform(0, 1, count) < torch.where(is_psk, 0.22, 0.04)
    rate = band / torch.where(is_square, 2.0, 1 + 0.7 * roll_off)
    packets = Packets(rng, rate, length, keying)
    random_indices = rng.integers(64, count, packets.symbol_count)
    has_patterns = is_psk | rng.bernoulli(0.3, count)
    indices = packets.draw_symbols(order, 0.12).where(has_patterns, random_indices)
    points = rng.constant(_POINTS)[variant, indices]
    # π/2-BPSK, π/4-QPSK and offset QPSK.
    is_rotating = (order <= 4) & (rng.uniform(0, 1, count) < 0.075 * order)
    is_offset = (order == 4) & ~is_rotating & rng.bernoulli(0.15, count)
    rotation = math.pi / order * is_rotating * (packets.index % 8)
    points = points * make_phasor(rotation + math.pi / 4)
    start = rng.uniform(0, 1, count)
    pulses = torch.complex(
        hold_symbols(points.real, rate, start, length),
        hold_symbols(points.imag, rate, start + 0.5 * is_offset, length),
    )
    is_raised, smoothing = rng.bernoulli(0.2, count), rng.log_uniform(0.45, 20, count)
    signal = apply_circular_filter(
        pulses,
        lambda frequency: torch.where(
            is_square,
            compute_gaussian_gain(frequency / rate, smoothing),
            compute_nyquist_gain(frequency / rate, roll_off, is_raised),
        ),
    )
    signal = normalise_power(signal)
    # Through a saturated amplifier, offset QPSK and π/2-BPSK would be MSK.
    can_saturate = is_psk & ~is_offset & ~(is_rotating & (order == 2))
    overdrive = rng.log_uniform(0.02, 2.5, count).where(can_saturate, 0.02)
    overdrive = overdrive * rng.bernoulli(0.35, count)
    return normalise_power(signal * (1 + overdrive * (signal.real**2 + signal.imag**2)).rsqrt())
