"""Extracts the samples of one matching emission at a time, from its start."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from wser.dsp.tuner import Samples
from wser.emissions.downconverter import DigitalDownconverter
from wser.emissions.extraction import get_padding_s
from wser.emissions.schema import Emission
from wser.families import get_family
from wser.live.sample_buffer import SampleBuffer
from wser.sensing.tracks import CaptureSegment

_MAX_QUEUED_EMISSIONS = 1000


class EmissionStart(NamedTuple):
    """Precedes the samples of each emission."""

    emission: Emission
    centre_hz: float | None  # the radio frequency of the output's 0 Hz


class EmissionEnd(NamedTuple):
    """Follows the samples of each emission."""

    emission: Emission  # its latest report


@dataclass
class _ActiveEmission:
    emission: Emission
    segment: CaptureSegment
    downconverter: DigitalDownconverter
    position: int  # in the segment's samples


def _get_sample_index(time_s: float, segment: CaptureSegment) -> int:
    return max(0, round((time_s - segment.start_s) * segment.sample_rate))


def _get_end_s(emission: Emission) -> float:
    return emission["start_s"] + emission["duration_s"]


class EmissionSelection:
    """Matching emissions are output in the order in which they were reported."""

    def __init__(self, label: str, output_rate: float, pad: bool = True) -> None:
        self.label, self._output_rate, self._pad = label, output_rate, pad
        self.sample_buffer = SampleBuffer()
        self._queued: dict[int, Emission] = {}
        self._active: _ActiveEmission | None = None

    def add_report(self, emission: Emission) -> None:
        if self._active and self._active.emission["id"] == emission["id"]:
            self._active.emission = emission
        elif emission["final"] and not self._matches(emission):
            self._queued.pop(emission["id"], None)
        else:  # an open emission may match later, under another label
            self._queued[emission["id"]] = emission
            if len(self._queued) > _MAX_QUEUED_EMISSIONS:
                del self._queued[next(iter(self._queued))]

    def read_output(
        self, delay_s: float, has_ended: bool = False
    ) -> Iterator[EmissionStart | Samples | EmissionEnd]:
        """Yield the output for the buffered samples. `has_ended` marks the end of the stream.

        An open emission is delayed by `delay_s`, so that its final report arrives in time.
        """
        output_end_s = self.sample_buffer.end_s - (0 if has_ended else delay_s)
        while True:
            if not self._active:
                yield from self._start_next_emission(output_end_s)
            if not (active := self._active):
                return
            emission, segment = active.emission, active.segment
            if self._matches(emission):
                end_s = _get_end_s(emission) + self._get_padding_s(emission)
                stop = _get_sample_index(end_s if emission["final"] else output_end_s, segment)
                for samples in self.sample_buffer.read(segment, range(active.position, stop)):
                    active.position += len(samples)
                    yield active.downconverter.push(samples)
                is_finished = has_ended or (emission["final"] and active.position >= stop)
                if not is_finished and (
                    segment is self.sample_buffer.segment
                    or active.position in self.sample_buffer.get_sample_range(segment)
                ):
                    return
            self._active = None
            yield active.downconverter.flush()
            yield EmissionEnd(emission)

    def _get_padding_s(self, emission: Emission) -> float:
        return get_padding_s(emission) if self._pad else 0

    def _matches(self, emission: Emission) -> bool:
        names = emission["label"], get_family(emission["label"])
        return self.label.lower() in map(str.lower, names)

    def _start_next_emission(self, output_end_s: float) -> Iterator[EmissionStart]:
        for emission in list(filter(self._matches, self._queued.values())):
            # Blocks see a setter's retune at slightly different samples, so use the midpoint.
            middle_s = emission["start_s"] + emission["duration_s"] / 2
            if not (segment := self.sample_buffer.find_segment(middle_s)):
                continue
            del self._queued[emission["id"]]
            buffered, start = (
                self.sample_buffer.get_sample_range(segment),
                _get_sample_index(emission["start_s"], segment),
            )
            if start < buffered.start:
                start = max(
                    buffered.start,
                    0 if emission["final"] else _get_sample_index(output_end_s, segment),
                )
            else:
                padded_start_s = emission["start_s"] - self._get_padding_s(emission)
                start = max(buffered.start, _get_sample_index(padded_start_s, segment))
            if middle_s < segment.start_s or (
                emission["final"] and _get_sample_index(_get_end_s(emission), segment) <= start
            ):
                continue
            downconverter = DigitalDownconverter(emission, segment.sample_rate, self._output_rate)
            self._active = _ActiveEmission(emission, segment, downconverter, start)
            centre_hz = (
                None if segment.centre_hz is None else segment.centre_hz + downconverter.offset_hz
            )
            yield EmissionStart(emission, centre_hz)
            return
