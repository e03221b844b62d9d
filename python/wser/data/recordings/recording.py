"""A recording: the location of its samples in a file, and their metadata."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.data.recordings.data_file import DataFile
from wser.data.recordings.datatype import Datatype

CHUNK_SAMPLES = 2**18  # samples read at a time


class Span(NamedTuple):
    """A run of samples in the file."""

    offset: int
    size: int  # bytes
    centre_hz: float | None = None
    time: datetime | None = None  # of its first sample
    dropped_sample_count: int | None = None  # lost just before it, if the file specifies it


class SigmfMetadata(NamedTuple):
    """What is needed to read and add a recording's annotations."""

    path: Path | None  # None inside an archive
    annotations: Any = ()  # as SigMF has them, not yet validated
    index_offset: int = 0  # SigMF's index of the file's first sample
    capture_starts: tuple[int, ...] = ()  # from the file's first sample


class Header(NamedTuple):
    """The metadata from a file's header and sidecars."""

    file: DataFile
    datatype: Datatype | None
    sample_rate: float | None
    spans: list[Span]
    channel_count: int = 1  # interleaved; I and Q are one channel
    sigmf: SigmfMetadata | None = None
    has_utc_times: bool = True  # else the spans' times are only valid relative to each other
    untimed_sample_count: int = 0  # before the sample that the first span's time refers to
    file_type: str = "raw"
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recording:
    """After the first span, `time` and `dropped_sample_count` are set only at a discontinuity."""

    path: Path  # of the file with the samples, or of its container
    file: DataFile
    datatype: Datatype
    sample_rate: float
    spans: tuple[Span, ...]
    channel: int = 0
    channel_count: int = 1
    sigmf: SigmfMetadata | None = None
    warnings: tuple[str, ...] = ()  # such as a disagreement of option, header and name

    @property
    def centre_hz(self) -> float | None:
        return self.spans[0].centre_hz

    @property
    def stride_bytes(self) -> int:
        """The distance in the file from one sample to the next."""
        return self.datatype.sample_bytes * self.channel_count

    @cached_property
    def span_starts(self) -> list[int]:
        """The index of each span's first sample, and then the sample count."""
        return [0, *accumulate(span.size // self.stride_bytes for span in self.spans)]

    @property
    def sample_count(self) -> int:
        return self.span_starts[-1]

    def find_span_index(self, sample_index: int) -> int:
        return min(bisect_right(self.span_starts, sample_index), len(self.spans)) - 1

    def iterate_spans(self) -> Iterator[tuple[Span, bool]]:
        """Yield each span, and whether it starts the stream or follows a retune or a gap."""
        previous = None
        for span in self.spans:
            is_contiguous = previous and span.centre_hz == previous.centre_hz
            yield span, not is_contiguous or bool(span.time or span.dropped_sample_count)
            previous = span

    def read_bytes(self, start: int, count: int) -> bytes:
        """Return the undecoded bytes of `count` samples of the channel, or fewer at the end."""
        stride, parts = self.stride_bytes, []
        for index in range(self.find_span_index(start), self.find_span_index(start + count) + 1):
            first = max(start, self.span_starts[index])
            stop = min(start + count, self.span_starts[index + 1])
            offset = self.spans[index].offset + (first - self.span_starts[index]) * stride
            parts.append(self.file.read(offset, (stop - first) * stride))
        return self._select_channel(b"".join(parts))

    def read(self, start: int, count: int) -> NDArray[np.complex64]:
        """Return `count` samples, or fewer at the end. Real ones get a Q of 0."""
        return self.datatype.decode(self.read_bytes(start, count))

    def read_chunks(self, span: Span | None = None) -> Iterator[NDArray[np.complex64]]:
        """Yield the samples of one span, or of all, in chunks of at most `CHUNK_SAMPLES`."""
        chunk_bytes = max(1, CHUNK_SAMPLES // self.channel_count) * self.stride_bytes
        for offset, size, *_ in [span] if span else self.spans:
            for start in range(0, size - self.stride_bytes + 1, chunk_bytes):
                data = self.file.read(offset + start, min(chunk_bytes, size - start))
                yield self.datatype.decode(self._select_channel(data))

    def _select_channel(self, data: bytes) -> bytes:
        """Return the channel's bytes, without a trailing partial sample."""
        data = data[: len(data) // self.stride_bytes * self.stride_bytes]
        if self.channel_count == 1:
            return data
        samples = np.frombuffer(data, f"V{self.datatype.sample_bytes}")
        return samples[self.channel :: self.channel_count].tobytes()
