"""A bounded buffer of a stream's most recent samples, indexed by capture segment."""

from collections import deque
from typing import NamedTuple

from wser.dsp.tuner import Samples
from wser.sensing.tracks import CaptureSegment


class _Chunk(NamedTuple):
    segment: CaptureSegment
    start: int  # in the segment's samples
    samples: Samples

    @property
    def stop(self) -> int:
        return self.start + len(self.samples)

    @property
    def stop_s(self) -> float:
        return self.segment.start_s + self.stop / self.segment.sample_rate


class SampleBuffer:
    def __init__(self) -> None:
        self._chunks: deque[_Chunk] = deque()
        self._sample_count = 0

    @property
    def segment(self) -> CaptureSegment | None:
        """The capture segment of the newest sample."""
        return self._chunks[-1].segment if self._chunks else None

    @property
    def end_s(self) -> float:
        return self._chunks[-1].stop_s if self._chunks else 0

    def append(self, segment: CaptureSegment, samples: Samples, max_sample_count: int) -> None:
        """Copy `samples`, and drop the oldest chunks beyond `max_sample_count`."""
        start = self._chunks[-1].stop if segment is self.segment else 0
        self._chunks.append(_Chunk(segment, start, samples.copy()))
        self._sample_count += len(samples)
        while self._sample_count - len(self._chunks[0].samples) >= max_sample_count:
            self._sample_count -= len(self._chunks.popleft().samples)

    def find_segment(self, time_s: float) -> CaptureSegment | None:
        """Return the segment at `time_s`: the oldest if it was dropped, None if it is later."""
        return next((chunk.segment for chunk in self._chunks if time_s < chunk.stop_s), None)

    def get_sample_range(self, segment: CaptureSegment) -> range:
        """Return the indices of the buffered samples of `segment`."""
        chunks = [chunk for chunk in self._chunks if chunk.segment is segment]
        return range(chunks[0].start, chunks[-1].stop) if chunks else range(0)

    def read(self, segment: CaptureSegment, requested: range) -> list[Samples]:
        """Return the buffered samples of `segment` at the `requested` indices, in chunks."""
        parts = []
        for chunk in reversed(self._chunks) if requested else ():
            if chunk.segment is segment and chunk.stop <= requested.start:
                break
            if chunk.segment is segment and chunk.start < requested.stop:
                start = max(0, requested.start - chunk.start)
                parts.append(chunk.samples[start : requested.stop - chunk.start])
        return parts[::-1]
