"""On-off keying: the line codes of sensors and remotes, Morse, and sparse pulses."""

import torch
from torch import Tensor

from wser.signals.modulators.keying import Keying
from wser.signals.modulators.packets import Packets
from wser.signals.modulators.pulses import compute_gaussian_gain, hold_symbols
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import TAU, apply_circular_filter, make_phasor, modulate_frequency

# In chips: the pulse and the gap of a zero, then of a one. Unless the last field is 1, the pulse
# and the gap carry a bit each.
_LINE_CODES = (
    (1, 1, 1, 1, 0),  # NRZ, with runs added
    (1, 1, 1, 1, 0),
    (1, 1, 2, 2, 0),  # Manchester
    (1, 1, 2, 2, 0),
    (1, 2, 2, 1, 1),  # pulse width, fixed period
    (1, 3, 3, 1, 1),
    (1, 2, 3, 2, 1),  # pulse width, fixed gap
    (1, 1, 2, 1, 1),
    (1, 1, 1, 2, 1),  # pulse position
    (1, 2, 1, 4, 1),
    (1, 1, 1, 5, 1),
    (1, 4, 1, 8, 1),
    (1, 8, 1, 16, 1),
    (1, 1, 3, 3, 0),  # Morse
    (1, 1, 3, 3, 0),
)
_MIN_BURST_CHIPS = 12


def _draw_chips(rng: RandomGenerator, packets: Packets, burst_chips: Tensor) -> Tensor:
    """Return 0 or 1 for each chip. `burst_chips` [count, 1] is the length of a burst."""
    count, run_count = packets.count, packets.symbol_count // 2 + 1
    code_index = rng.integers(len(_LINE_CODES), count)
    # A sparse code does not fit in a short burst.
    code_index = code_index.where(burst_chips > 60, rng.choice((2, 4, 13, 13), count))
    pulse_0, gap_0, pulse_1, gap_1, is_paired = rng.constant(_LINE_CODES)[code_index].unbind(2)
    one_fraction = rng.uniform(0.2, 0.6, count)
    bits, other_bits = (rng.uniform(0, 1, count, run_count) < one_fraction for _ in range(2))
    pulses = torch.where(bits, pulse_1, pulse_0)
    gaps = torch.where(bits.where(is_paired == 1, other_bits), gap_1, gap_0)
    geometric = (-rng.uniform(1e-4, 1, count, 2 * run_count).log2()).long() * (code_index < 2)
    pulses, gaps = pulses + geometric[:, :run_count], gaps + geometric[:, run_count:]
    # Gaps between words, and between repeats of a message.
    word_gap = rng.choice((0, 0, 4, 4, 10, 30), count).minimum(burst_chips.long() // 5)
    gaps += word_gap * (rng.uniform(0, 1, count, run_count) < rng.log_uniform(0.01, 0.12, count))
    runs = torch.stack([pulses, gaps], 2).flatten(1).cumsum(1)
    chip_index = packets.index.expand(count, -1).contiguous()
    chips = 1 - torch.searchsorted(runs, chip_index, right=True) % 2
    chips = packets.repeat_payload(chips, 0.6)
    chips = (1 - packets.index_in_burst % 2).where(packets.draw_header(0.35, 0.4), chips)
    return torch.where(packets.draw_header(0.25, 0.25), 1, chips).float()


def modulate_ook(rng: RandomGenerator, band: Tensor, length: int, keying: Keying) -> Tensor:
    """`band` is the main lobe and first sidelobes, at most 5 chip rates, and any chirp."""
    count = len(band)
    smoothing = rng.log_uniform(0.5, 40, count)
    # A free-running oscillator sweeps within each pulse. Its span is in chip rates.
    sweep = rng.log_uniform(0.3, 25, count) * rng.bernoulli(0.35, count)
    lobes = (1 + 1.5 * smoothing).clamp(max=5)
    lobes = rng.uniform(1, 2, count).where((band > 0.3) & rng.bernoulli(0.4, count), lobes)
    independent_samples = band * keying.duration.clamp(max=length)
    sweep = sweep.minimum((independent_samples / _MIN_BURST_CHIPS - lobes).clamp(min=0))
    rate = (band / torch.hypot(lobes, sweep)).maximum(band * 8 / independent_samples.clamp(min=16))
    packets = Packets(rng, rate, length, keying)
    chips = _draw_chips(rng, packets, rate * keying.duration.clamp(max=length))
    start = rng.uniform(0, 1, count)
    envelope = apply_circular_filter(
        hold_symbols(chips, rate, start, length),
        lambda frequency: compute_gaussian_gain(frequency / rate, smoothing),
    )

    is_edge = chips > chips.roll(1, 1)
    pulse_start = (packets.index * is_edge).cummax(1).values
    clock = start + rate * rng.arange(length)
    chip_index = clock.long()
    pulse_time = clock - pulse_start.gather(1, chip_index)
    settling = torch.exp(-pulse_time * rng.log_uniform(0.4, 5, count)) - 0.4
    signal = modulate_frequency(sweep * rate * rng.sign(count) * settling)
    leakage = rng.log_uniform(0.003, 0.4, count) * rng.bernoulli(0.3, count) * (sweep == 0)
    restarts = rng.uniform(0, TAU, count, packets.symbol_count).gather(1, pulse_start)
    restarts *= rng.bernoulli(0.4, count) & (leakage == 0)
    pulling = rng.normal(count) * rng.bernoulli(0.3, count) * envelope
    droop = 1 + rng.uniform(-0.3, 0.3, count) * rng.bernoulli(0.3, count) * settling
    phase = restarts.gather(1, chip_index) + pulling
    return signal * make_phasor(phase) * (leakage + (1 - leakage) * envelope * droop)
