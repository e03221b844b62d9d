"""Frequency-shift keying, from MSK to the wide deviations of sensors and the tones of MFSK."""

import torch
from torch import Tensor

from wser.signals.modulators.keying import Keying
from wser.signals.modulators.linear import compute_nyquist_gain
from wser.signals.modulators.packets import Packets
from wser.signals.modulators.pulses import compute_gaussian_gain, hold_symbols
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import (
    TAU,
    apply_circular_filter,
    db_to_amplitude,
    make_phasor,
    modulate_frequency,
)

CLASSES = ("2FSK", "GMSK", "4FSK", "MFSK")
_MIN_BURST_SYMBOLS = 14


def modulate_fsk(
    rng: RandomGenerator, variant: Tensor, band: Tensor, length: int, keying: Keying
) -> Tensor:
    """`variant` [count, 1] indexes `CLASSES`."""
    count = len(band)
    is_2fsk, is_gmsk, is_4fsk, is_mfsk = (variant == index for index in range(len(CLASSES)))
    independent_samples = band * keying.duration.clamp(max=length)
    tone_count = rng.choice((8, 8, 8, 8, 16, 16, 32, 64), count)
    tone_count = tone_count.where(independent_samples > 10 * tone_count, 8)
    order = tone_count.where(is_mfsk, 2 + 2 * is_4fsk)
    # C4FM and DMR have Nyquist pulses.
    is_nyquist = (rng.uniform(0, 1, count) < torch.where(is_4fsk, 0.65, 0.06)) & ~is_mfsk
    smoothing = rng.log_uniform(0.4, 30, count)
    is_gaussian = is_gmsk & rng.bernoulli(0.7, count)  # the rest is MSK, as in 802.15.4
    smoothing = rng.log_uniform(0.25, 1, count).where(is_gaussian, smoothing)
    smoothing = smoothing * (1 + 3 * is_mfsk)

    index = rng.log_uniform(0.6, 5, count)
    index = rng.log_uniform(4, 120, count).where(rng.bernoulli(0.45, count), index)
    index = rng.uniform(0.28, 0.42, count).where(rng.bernoulli(0.06, count), index)
    index = rng.choice((1.0, 1.0, 2.0, 4.0), count).where(rng.bernoulli(0.15, count), index)
    index = rng.uniform(0.48, 0.52, count).where(is_gmsk, index)
    four_level = rng.uniform(0.2, 0.45, count).where(is_nyquist, rng.log_uniform(0.25, 4, count))
    index = four_level.where(is_4fsk, index)
    index = rng.choice((1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 4.0), count).where(is_mfsk, index)
    max_index = independent_samples / _MIN_BURST_SYMBOLS / (order - 1)
    index = index.minimum(max_index.clamp(min=1))

    # Empirical 99% bandwidth beyond the outer tones, in symbol rates.
    excess_bandwidth = torch.where(is_nyquist, 0.75, 0.25 + 0.45 * smoothing.clamp(max=1))
    excess_bandwidth = excess_bandwidth * index.clamp(0.5, 8).mul(2).sqrt().where(
        is_2fsk | is_mfsk, 1.0
    )
    rate = band / ((order - 1) * index + excess_bandwidth)
    packets = Packets(rng, rate, length, keying)
    random_symbols = rng.integers(64, count, packets.symbol_count) % order
    symbols = packets.draw_symbols(order, 0.25).where(~is_mfsk, random_symbols)
    levels = symbols - (order - 1) / 2
    # Before the preamble, a transmitter may send its centre frequency or one tone.
    lead_in = rng.choice((0.0, -0.5, 0.5), count) * (order - 1)
    levels = lead_in.where(packets.draw_header(0.3, 0.5) & ~is_mfsk, levels)
    roll_off, is_raised = rng.uniform(0.2, 0.5, count), rng.bernoulli(0.5, count)
    deviation = apply_circular_filter(
        hold_symbols(levels, rate, rng.uniform(0, 1, count), length),
        lambda frequency: torch.where(
            is_nyquist,
            compute_nyquist_gain(frequency / rate, roll_off, is_raised)
            / torch.where(is_raised, torch.sinc((frequency / rate).clamp(max=0.8)), 1.0).sqrt(),
            compute_gaussian_gain(frequency / rate, smoothing),
        ),
    )
    signal = modulate_frequency(index * rate * deviation)
    # A pulled crystal changes its level with its frequency. Two oscillators differ in phase.
    is_wide = is_2fsk & (index > 1.5)
    tilt_db = 3 * rng.normal(count) * (rng.bernoulli(0.3, count) & is_wide)
    phase_step = rng.uniform(0, TAU, count) * (rng.bernoulli(0.1, count) & is_wide)
    return signal * db_to_amplitude(tilt_db * deviation) * make_phasor(phase_step * deviation)
