"""The RadioML modulators, and `Transmission`, which runs one as a batch of streams."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from wser.signals.audio import AUDIO_RATE, Audio
from wser.signals.modulators.pulses import compute_rrc_gain
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import TAU, apply_circular_filter, make_phasor

WBFM_DEVIATION_HZ, WBFM_EMPHASIS_S = 75e3, 75e-6
_GUARD_SYMBOLS, _GUARD_SAMPLES = 24, 48  # cut off each end, where circular filters wrap
_FFT_SIZE_MULTIPLE = 16

Reader = Callable[[int], Tensor]  # gives the next items of `count` messages: [count, items]


class WaveformParameters(NamedTuple):
    sample_rate: float
    samples_per_symbol: int
    roll_off: float

    @property
    def occupancy(self) -> float:
        """The 99% bandwidth as a fraction of the sample rate, by a linear fit."""
        return (1.17 + 0.68 * (self.roll_off - 0.35)) / self.samples_per_symbol


@dataclass(frozen=True)
class Modulator:
    """`shape` filters a message [count, items] into [count, items * samples_per_item].

    It gives complex samples or, with `is_frequency`, radians a sample.
    """

    message: Callable[[RandomGenerator, Audio, int], Reader]
    shape: Callable[[Tensor], Tensor]
    samples_per_item: int = 1
    is_frequency: bool = False
    guard: int = _GUARD_SYMBOLS


class Transmission:
    """`count` independent signals, each starting at a random sample of its first symbol."""

    def __init__(
        self, modulator: Modulator, rng: RandomGenerator, audio: Audio, count: int = 1
    ) -> None:
        self._modulator, step = modulator, modulator.samples_per_item
        self._read = modulator.message(rng, audio, count)
        self._overlap = self._read(2 * modulator.guard + 1)
        self._start = modulator.guard * step + rng.integers(step, count)
        self._phase = torch.zeros(count, 1, device=rng.device)

    def take(self, length: int) -> Tensor:
        """Return the next complex64 [count, length]. Calls for whole symbols are continuous."""
        items = -(-length // self._modulator.samples_per_item)
        message = torch.cat([self._overlap, self._read(items)], 1)
        self._overlap = message[:, items:]
        padded = torch.nn.functional.pad(message, (0, -message.shape[1] % _FFT_SIZE_MULTIPLE))
        indices = self._start + torch.arange(length, device=message.device)
        shaped = self._modulator.shape(padded).gather(1, indices)
        if not self._modulator.is_frequency:
            return shaped.to(torch.complex64)
        # Not `modulate_frequency`, whose float64 sum would change the frames of each seed.
        phase = shaped.cumsum(1) + self._phase
        self._phase = phase[:, -1:] % TAU
        return make_phasor(phase)


def _make_symbol_source(
    alphabet: Sequence[complex],
) -> Callable[[RandomGenerator, Audio, int], Reader]:
    return lambda rng, audio, count: lambda items: rng.choice(alphabet, count, items)


def _make_audio_source(
    rate: float, analytic: bool = False
) -> Callable[[RandomGenerator, Audio, int], Reader]:
    return lambda rng, audio, count: audio.create_reader(rng, count, rate, analytic)


def make_linear_modulator(
    waveform: WaveformParameters, points: Sequence[complex], staggered: bool = False
) -> Modulator:
    """Root-raised-cosine pulses at the points' mean power. `staggered` delays Q half a symbol."""
    step = waveform.samples_per_symbol

    def compute_pulse_gain(frequency: Tensor) -> Tensor:
        return step * compute_rrc_gain(frequency * step, waveform.roll_off)

    def shape(symbols: Tensor) -> Tensor:
        impulses = torch.nn.functional.pad(symbols[..., None], (0, step - 1)).flatten(1)
        if not staggered:
            return apply_circular_filter(impulses, compute_pulse_gain)
        delayed_quadrature = apply_circular_filter(
            impulses.imag, lambda f: compute_pulse_gain(f) * make_phasor(-math.pi * step * f)
        )
        return torch.complex(
            apply_circular_filter(impulses.real, compute_pulse_gain), delayed_quadrature
        )

    return Modulator(_make_symbol_source(points), shape, step)


def make_fsk_modulator(
    waveform: WaveformParameters, index: float, bt: float | None = None
) -> Modulator:
    """Binary, with continuous phase. `bt` is the BT product of its Gaussian filter, if any."""
    step = waveform.samples_per_symbol

    def shape(signs: Tensor) -> Tensor:
        radians = signs.repeat_interleave(step, 1) * (math.pi * index / step)
        if bt is None:
            return radians
        # Sampled in time, as GNU Radio does: at two samples a symbol the pulse aliases a little.
        deviation = step * math.sqrt(math.log(2)) / (TAU * bt)
        delays = torch.arange(-2 * step, 2 * step + 1, device=signs.device)
        taps = torch.softmax(-0.5 * (delays / deviation) ** 2, 0)
        return apply_circular_filter(radians, lambda f: torch.cos(TAU * f[:, None] * delays) @ taps)

    return Modulator(_make_symbol_source((-1.0, 1.0)), shape, step, is_frequency=True)


def make_am_modulator(
    waveform: WaveformParameters, carrier: float, depth: float, one_sideband: bool = False
) -> Modulator:
    """`carrier + depth * audio`, with both sidebands or only the upper."""
    source = _make_audio_source(waveform.sample_rate, one_sideband)
    return Modulator(source, lambda audio: carrier + depth * audio, guard=0)


def make_wbfm_modulator(rate: float = AUDIO_RATE) -> Modulator:
    """Broadcast FM, with pre-emphasis. Under about 200 kS/s, high audio levels alias."""
    zero = math.tan(1 / (2 * WBFM_EMPHASIS_S * rate))
    pole = math.tan(0.925 * math.pi / 2)

    def compute_emphasis_gain(frequency: Tensor) -> Tensor:
        sine, cosine = torch.sin(math.pi * frequency), torch.cos(math.pi * frequency)
        return torch.complex(cosine, sine / zero) / torch.complex(cosine, sine / pole)

    def shape(audio: Tensor) -> Tensor:
        return apply_circular_filter(audio, compute_emphasis_gain) * (
            TAU * WBFM_DEVIATION_HZ / rate
        )

    return Modulator(_make_audio_source(rate), shape, is_frequency=True, guard=_GUARD_SAMPLES)
