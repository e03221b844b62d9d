"""Replays a recording in real time, as a radio."""

import itertools
import time
from collections.abc import Iterator

import numpy as np

from wser.data.recordings import Recording
from wser.radios.radio import READ_TIMEOUT_S, RadioError, SampleChunk, StreamDiscontinuity

_CHUNK_DURATION_S = 0.05


class Replay:
    open_timeout_s: float = READ_TIMEOUT_S

    def __init__(self, recording: Recording, loop: bool = False) -> None:
        self._rate, self._chunks = recording.sample_rate, _iterate_chunks(recording)
        if loop and recording.sample_count:  # without times, so that `time_utc` keeps advancing
            repeats = (_iterate_chunks(recording, has_times=False) for _ in itertools.count())
            self._chunks = itertools.chain(self._chunks, itertools.chain.from_iterable(repeats))
        self._next_chunk_time = time.monotonic()

    def read(self, timeout_s: float) -> SampleChunk | None:
        wait_s = max(0, self._next_chunk_time - time.monotonic())
        time.sleep(min(wait_s, timeout_s))
        if wait_s > timeout_s:
            return None
        if (chunk := next(self._chunks, None)) is None:
            raise EOFError
        self._next_chunk_time += len(chunk.samples) / self._rate
        return chunk

    def tune(self, centre_hz: float) -> None:
        raise RadioError("a recording cannot be tuned")

    def close(self) -> None:
        self._chunks = iter(())


def _iterate_chunks(recording: Recording, has_times: bool = True) -> Iterator[SampleChunk]:
    length = max(1, round(_CHUNK_DURATION_S * recording.sample_rate))
    for span, is_discontinuity in recording.iterate_spans():
        if is_discontinuity:
            start_time = span.time if has_times else None
            discontinuity = StreamDiscontinuity(recording.sample_rate, span.centre_hz, start_time)
            yield SampleChunk(np.empty(0, np.complex64), discontinuity)
        for samples in recording.read_chunks(span):
            yield from map(SampleChunk, np.split(samples, range(length, len(samples), length)))
