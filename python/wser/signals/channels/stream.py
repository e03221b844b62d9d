"""The channel applied to a stream. The output does not depend on the input chunk sizes."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from wser.recipes import require_range
from wser.signals.channels.fading import Channel
from wser.signals.channels.recipe import MAX_DELAY_SAMPLES, ChannelRecipe
from wser.signals.channels.rml22_model import FADING_GAIN
from wser.signals.random_generator import MAX_SEED, RandomGenerator, RandomStreamId

Samples = NDArray[np.complex64]

_HISTORY_SAMPLES = 4 * MAX_DELAY_SAMPLES
_CHUNK_S, _MIN_CHUNK_LENGTH, _MAX_CHUNK_LENGTH = 0.1, 64, 16_384
_POWER_TIME_CONSTANT = 2**17  # samples


@dataclass(frozen=True)
class StreamSettings:
    channel: ChannelRecipe
    sample_rate: float
    snr_db: float
    noise: bool = True
    signal_power: float | None = None  # measured, if None
    draw_offsets: bool = False  # within the channel's offsets, instead of exactly those
    seed: int = 0

    def __post_init__(self) -> None:
        require_range(self, "sample_rate", 1, 10**9)
        require_range(self, "snr_db", -100, 200)
        require_range(self, "seed", 0, MAX_SEED)
        if self.signal_power is not None:
            require_range(self, "signal_power", 1e-30, 1e30)
        self.channel.validate_for_rate(self.sample_rate)


class ParameterChange(NamedTuple):
    sample: int
    label: str | None
    snr_db: float | None


class SampleChunk(NamedTuple):
    noisy: Samples
    clean: Samples
    snr_db: float
    first: float  # the input position of its first sample
    step: float  # input samples for each output sample
    stop: int  # the input sample that the next chunk starts at

    def find_output_index(self, index: int) -> int:
        """Return the index in this chunk that is nearest to the input sample `index`."""
        return min(max(round((index - self.first) / self.step), 0), len(self.noisy) - 1)


class ChannelStream:
    """Chunk boundaries depend only on sample indices and changes. `settings` may be replaced."""

    def __init__(self, settings: StreamSettings) -> None:
        self.settings = settings
        self._rng = RandomGenerator((settings.seed, RandomStreamId.CHANNEL))
        self._changes: deque[ParameterChange] = deque()
        self._input: Samples = np.zeros(_HISTORY_SAMPLES, np.complex64)
        self._index = self.received = 0
        self._start_transmission("")

    def schedule_change(
        self, index: int, label: str | None = None, snr_db: float | None = None
    ) -> None:
        """Schedule a change at input sample `index`, in order, before that sample is pushed.

        A `label` starts a new transmission, with a new random channel.
        """
        if snr_db is not None:
            replace(self.settings, snr_db=snr_db)  # validates it now
        self._changes.append(ParameterChange(index, label, snr_db))

    def push(self, samples: Samples, is_last: bool = False) -> Iterator[SampleChunk]:
        """Yield the available output. Unless `is_last`, it lags by up to 0.1 s of samples."""
        retained_count = self.received - self._index + _HISTORY_SAMPLES
        self._input = np.concatenate([self._input[-retained_count:], samples])
        self.received += len(samples)
        while self._index < self.received:
            while self._changes and self._changes[0].sample <= self._index:
                self._apply_change(self._changes.popleft())
            settings = self.settings
            channel = self._configure_channel(settings)
            length = int(
                np.clip(settings.sample_rate * _CHUNK_S, _MIN_CHUNK_LENGTH, _MAX_CHUNK_LENGTH)
            )
            if (
                not is_last
                and self._index + length + channel.get_margins(length)[1] > self.received
            ):
                return
            end = self._changes[0].sample if self._changes else self.received
            remaining_length = (end - self._index - 0.5 - float(channel.timing)) / (
                1 + float(channel.drift)
            )
            yield self._process_chunk(
                channel, max(1, min(length, math.ceil(remaining_length))), settings
            )

    def _apply_change(self, change: ParameterChange) -> None:
        if change.snr_db is not None:
            self.settings = replace(self.settings, snr_db=change.snr_db)
        if change.label is not None:
            self._start_transmission(change.label)

    def _start_transmission(self, label: str) -> None:
        settings = self.settings
        channel = Channel.draw_random(settings.channel, settings.sample_rate, self._rng, 1, label)
        self._channel = channel.to_float64()
        self._offset_fractions = (
            self._channel.carrier_offset_fraction,
            self._channel.clock_offset_fraction,
        )
        self._energy = self._active_sample_count = 0.0

    def _configure_channel(self, settings: StreamSettings) -> Channel:
        ones = torch.ones(1, 1, dtype=torch.float64)
        carrier, clock = self._offset_fractions if settings.draw_offsets else (ones, ones)
        return replace(
            self._channel,
            recipe=settings.channel,
            sample_rate=settings.sample_rate,
            carrier_offset_fraction=carrier,
            clock_offset_fraction=clock,
        )

    def _process_chunk(
        self, channel: Channel, length: int, settings: StreamSettings
    ) -> SampleChunk:
        before, after = channel.get_margins(length)
        start = len(self._input) - (self.received - self._index)
        transmitted = self._input[start - before : start + length + after]
        # Zero-pad past the end of the stream.
        transmitted = np.pad(transmitted, (0, before + length + after - len(transmitted)))
        phase_walk = channel.draw_phase_walk(self._rng, length)
        clean = channel(torch.from_numpy(transmitted)[None], length, phase_walk)[0].numpy()
        if settings.channel.true_snr:
            reference = settings.signal_power or self._update_mean_power(
                transmitted[before : before + length]
            )
        else:
            clean, reference = clean * np.float32(FADING_GAIN), 1
        level = np.float32(math.sqrt(settings.noise * reference * 10 ** (-settings.snr_db / 10)))
        noisy = clean + level * self._rng.complex_normal(1, length)[0].numpy()

        first, advanced = (
            self._index + float(channel.timing),
            channel.advance(length, phase_walk[:, -1:]),
        )
        slipped_samples = math.floor(float(advanced.timing) + 0.5)
        self._channel = replace(advanced, timing=advanced.timing - slipped_samples)
        self._index = min(self._index + length + slipped_samples, self.received)
        snr_db = settings.snr_db if settings.noise else math.inf
        return SampleChunk(noisy, clean, snr_db, first, 1 + float(channel.drift), self._index)

    def _update_mean_power(self, samples: Samples) -> float:
        """Return the moving average of nonzero powers, so that the noise continues in a pause."""
        powers = np.abs(samples.astype(np.complex128)) ** 2
        active_powers = powers[(powers > 0) & (powers < np.inf)]
        decay = math.exp(-len(active_powers) / _POWER_TIME_CONSTANT)
        self._energy = decay * self._energy + active_powers.sum()
        self._active_sample_count = decay * self._active_sample_count + len(active_powers)
        return self._energy / max(self._active_sample_count, 1)
