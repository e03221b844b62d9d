"""Saves each emission's samples from a stream, without ever waiting for the disk."""

import math
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wser.dsp.tuner import Samples
from wser.emissions.extraction import Extraction, get_padding_s
from wser.emissions.schema import Emission
from wser.engine.device import choose_threads
from wser.errors import WserError
from wser.live.iq_store import IqStore
from wser.live.sample_buffer import SampleBuffer
from wser.live.saved_band import plan_saved_band
from wser.sensing.recognizer import get_window_length
from wser.sensing.tracks import CaptureSegment

DEFAULT_MAX_DURATION_S = 2
DRAIN_TIMEOUT_S = 10
MAX_QUEUED_COUNT = 1000
_MAX_RECENT_COUNT = 32  # of emissions that are searched for a second tone or a neighbour
_MAX_EMISSION_SAMPLES = 2**26  # of the input
_MAX_BACKLOG_SAMPLES = 2**25  # from the oldest queued emission to the newest
_REPORT_DELAY_S = 2  # for an open emission's next report, or the silence that ends one
_BATCH_SAMPLES = 2**19  # that a block may be ahead of its Recognizer


class _Job(NamedTuple):
    path: Path
    extraction: Extraction
    chunks: list[Samples]
    queued_at: int  # the stream's sample count


def check_max_duration(max_duration_s: float) -> None:
    if not 0 < max_duration_s < math.inf:
        raise WserError(f"the saved length must be above 0 s and finite, not {max_duration_s}")


class IqSaver:
    """A thread tunes and writes the first `max_duration_s` of each emission, and closes `store`.

    `warn` is called once, by the caller's thread, when an emission could not be saved. `threads` is
    the Recognizer's, which determines how late its reports are.
    """

    def __init__(
        self,
        store: IqStore,
        warn: Callable[[str], None],
        max_duration_s: float = DEFAULT_MAX_DURATION_S,
        threads: int | None = None,
    ) -> None:
        check_max_duration(max_duration_s)
        self._store, self._warn, self._max_duration_s = store, warn, max_duration_s
        self._thread_count = choose_threads(threads)
        self._buffer, self._sample_count = SampleBuffer(), 0
        self._open_paths: dict[int, str | None] = {}  # of open emissions that are already saved
        self._waiting: list[tuple[Path, Emission]] = []  # for the padding after them
        self._recent: dict[int, Emission] = {}
        self._changed = threading.Condition()
        self._jobs: deque[_Job] = deque()
        self.saved_count = self.unsaved_count = 0
        self._first_failure: str | None = None
        self._has_warned = self._is_closed = False
        self._thread = threading.Thread(target=self._write_jobs, name="wser-iq", daemon=True)
        self._thread.start()

    def get_counts(self) -> dict[str, int]:
        """Return the totals, under the log's keys."""
        return {
            "iq_saved": self.saved_count,
            "iq_unsaved": self.unsaved_count,
            "iq_deleted": self._store.deleted_count,
        }

    def add_samples(self, segment: CaptureSegment, samples: Samples) -> None:
        """Take every sample of `segment`, in order."""
        rate = segment.sample_rate
        lag = (self._thread_count + 4) * get_window_length(rate) + _BATCH_SAMPLES
        length = lag + round((self._get_max_duration_s(rate) + _REPORT_DELAY_S) * rate)
        if len(samples):
            self._buffer.append(segment, samples, length)
        self._sample_count += len(samples)
        self._queue_waiting()

    def add_reports(self, reports: list[Emission]) -> list[Emission]:
        """Return `reports` with `iq_path`, from an emission's end or its length limit onwards."""
        return list(map(self._add_report, reports))

    def close(self) -> None:
        """Wait up to `DRAIN_TIMEOUT_S` for the queue to empty, and count the rest as unsaved."""
        if self._is_closed:
            return
        self._queue_waiting(has_ended=True)
        with self._changed:
            if not self._changed.wait_for(lambda: not self._jobs, DRAIN_TIMEOUT_S):
                self._count_failures("the disk is too slow", len(self._jobs))
            is_stalled, self._is_closed = bool(self._jobs), True
            self._jobs.clear()
            self._changed.notify_all()
        if not is_stalled:
            self._thread.join(DRAIN_TIMEOUT_S)
        if self.unsaved_count:
            total = self.saved_count + self.unsaved_count
            self._warn(
                f"could not save {self.unsaved_count} of {total} emissions: {self._first_failure}"
            )

    def _get_max_duration_s(self, sample_rate: float) -> float:
        return min(self._max_duration_s, _MAX_EMISSION_SAMPLES / sample_rate)

    def _add_report(self, emission: Emission) -> Emission:
        emission, segment = emission.copy(), self._buffer.segment
        self._recent[emission["id"]] = emission
        if len(self._recent) > _MAX_RECENT_COUNT:
            del self._recent[next(iter(self._recent))]
        limit_s = self._get_max_duration_s(segment.sample_rate) if segment else self._max_duration_s
        is_complete = emission["final"] or emission["duration_s"] >= limit_s
        # A confidence of 0 withdraws an emission that no longer passes the Recognizer's filter.
        if emission["id"] not in self._open_paths and is_complete and emission["confidence"]:
            path = self._store.get_path(emission)
            if is_accepted := self._check_backlog():
                self._waiting.append((path, emission))
            self._open_paths[emission["id"]] = str(path) if is_accepted else None
        emission["iq_path"] = self._open_paths.get(emission["id"])
        if emission["final"]:
            self._open_paths.pop(emission["id"], None)
        return emission

    def _is_ready(self, emission: Emission) -> bool:
        duration_s = min(emission["duration_s"], self._max_duration_s)
        return emission["start_s"] + duration_s + get_padding_s(emission) <= self._buffer.end_s

    def _queue_waiting(self, has_ended: bool = False) -> None:
        waiting, self._waiting = self._waiting, []
        for path, emission in waiting:
            if has_ended or self._is_ready(emission):
                self._queue_job(path, emission)
            else:
                self._waiting.append((path, emission))
        if self._first_failure and not self._has_warned and not has_ended:
            self._has_warned = True
            self._warn(
                f"cannot save some emissions in {self._store.directory}: {self._first_failure}"
            )

    def _plan_job(self, path: Path, emission: Emission) -> _Job | None:
        # Blocks see a setter's retune at slightly different samples, so use the midpoint.
        middle_s = emission["start_s"] + emission["duration_s"] / 2
        if not (segment := self._buffer.find_segment(middle_s)) or middle_s < segment.start_s:
            return None
        rate, available = segment.sample_rate, self._buffer.get_sample_range(segment)
        lost_s = max(0, segment.start_s + available.start / rate - emission["start_s"])
        if lost_s >= emission["duration_s"]:
            return None
        part = emission.copy()
        part["duration_s"] = min(emission["duration_s"], lost_s + self._get_max_duration_s(rate))
        others = [other for other in self._recent.values() if other["id"] != emission["id"]]
        extraction = plan_saved_band(part, others, segment, available)
        chunks = self._buffer.read(segment, extraction.input_range)
        return _Job(path, extraction, chunks, self._sample_count) if chunks else None

    def _check_backlog(self) -> bool:
        """Return whether another emission fits in the queue, and count it as unsaved if not."""
        with self._changed:
            backlog = self._sample_count - self._jobs[0].queued_at if self._jobs else 0
            job_count = len(self._jobs) + len(self._waiting)
            if is_full := job_count >= MAX_QUEUED_COUNT or backlog > _MAX_BACKLOG_SAMPLES:
                self._count_failures("the disk or the CPU is too slow")
        return not is_full

    def _queue_job(self, path: Path, emission: Emission) -> None:
        job, failure = None, "a report arrived after its samples had left the buffer"
        try:
            job = self._plan_job(path, emission)
        except WserError as error:  # a band that cannot be tuned
            failure = str(error)
        with self._changed:
            if job:
                self._jobs.append(job)
                self._changed.notify_all()
            else:
                self._count_failures(failure)

    def _count_failures(self, reason: str, count: int = 1) -> None:
        self.unsaved_count += count
        self._first_failure = self._first_failure or reason

    def _write_jobs(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._is_closed)
                if self._is_closed:
                    break
                path, extraction, chunks, _ = self._jobs[0]
            failure = None
            try:
                self._store.save(path, extraction, extraction.tune(chunks))
            except Exception as error:  # counted and reported, since the radio must keep running
                failure = getattr(error, "strerror", None) or str(error) or repr(error)
            with self._changed:
                if self._is_closed:  # `close` has counted this job
                    break
                if failure:
                    self._count_failures(failure)
                self.saved_count += not failure
                self._jobs.popleft()
                self._changed.notify_all()
        self._store.close()
