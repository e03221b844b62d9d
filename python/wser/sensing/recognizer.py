"""From a stream of samples to emissions. The command and the block both run this."""

import itertools
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np

from wser.analysis.catalogue import load_systems
from wser.dsp.band import Band
from wser.dsp.spectrograms import MAX_WINDOW_LENGTH, MIN_WINDOW_LENGTH
from wser.dsp.tuner import Samples, check_band, check_rate, replace_non_finite
from wser.emissions.schema import Emission
from wser.engine.detector import Detector, load_detector
from wser.engine.device import choose_threads
from wser.engine.model import Model
from wser.errors import WserError
from wser.families import NOISE
from wser.memory import keep_large_arrays_mapped
from wser.sensing.detections import Detection, detect_emissions
from wser.sensing.filters import EmissionFilter
from wser.sensing.tracks import CaptureSegment, Tracker, Window

_WINDOW_S, _MAX_WINDOW_S = 0.2, 4
_SHORT_WINDOW_LENGTH, _USUAL_WINDOW_LENGTH = 2**12, 2**16
_MAX_OVERLAP, _MIN_SHORTENED_WINDOW_LENGTH = 2**15, 2**19
_FRAMES_IN_A_GIVEN_BAND = 8  # that a window should hold
_CLIPPED_FRACTION = 0.01

CLIPPING_ADVICE = "The input is clipped, which can hide weak signals: lower the radio's gain."


class _Job(NamedTuple):
    tracker: Tracker
    detections: "Future[list[Detection]]"
    window: Window


def get_window_length(sample_rate: float) -> int:
    """Return the samples in an analysis window: about 0.2 s, and longer at low rates."""
    length = max(_WINDOW_S * sample_rate, min(_USUAL_WINDOW_LENGTH, _MAX_WINDOW_S * sample_rate))
    return min(max(2 ** round(math.log2(length)), _SHORT_WINDOW_LENGTH), MAX_WINDOW_LENGTH)


@cache
def _get_shipped_detector(device: str) -> Detector:
    return load_detector(device=device)


class Recognizer:
    """Finds, names and follows emissions, in bounded memory.

    Overlapping windows are searched by `threads` threads while more samples arrive. Without
    `realtime`, `push` waits for them and the result does not depend on how the stream is cut. With
    it, only `flush` and `collect` wait: a window that no thread is free for is skipped, and counted
    in `skipped_s`. The shipped detector is the default, on the model's device.
    """

    def __init__(
        self,
        model: Model,
        sample_rate: float,
        centre_hz: float | None = None,
        time: datetime | None = None,
        band: tuple[float, float] | None = None,
        realtime: bool = False,
        threads: int | None = None,
        emission_filter: EmissionFilter | None = None,
        detector: Detector | None = None,
    ) -> None:
        if NOISE not in model.classes:
            raise WserError(f"model {model.name} does not know real signals or noise: use air")
        self._model, self._band, self._realtime = model, band, realtime
        self._filter = emission_filter or EmissionFilter()
        self._filter.check_labels(model.classes)
        self._threads = choose_threads(threads)
        self._jobs: deque[_Job | Tracker] = deque()  # a tracker ends after the windows before it
        self._ids, self._systems = itertools.count(), load_systems()
        self.skipped_s = 0.0
        self.clipped = False
        # Called with a report of each detection's emission, and the frames that were classified.
        self.on_frames: Callable[[Emission, Samples], None] | None = None
        self._begin(CaptureSegment(sample_rate, centre_hz, 0, time))
        self._detector = detector or _get_shipped_detector(model.device)
        self._pool = ThreadPoolExecutor(self._threads, "wser-detect")
        keep_large_arrays_mapped()

    def _begin(self, tuning: CaptureSegment) -> None:
        check_rate(tuning.sample_rate)
        length = get_window_length(tuning.sample_rate)
        if self._band:
            check_band(tuning.sample_rate, self._band)
            decimation = (
                tuning.sample_rate * self._model.info.occupancy / (self._band[1] - self._band[0])
            )
            needed = _FRAMES_IN_A_GIVEN_BAND * self._model.frame_length * decimation
            length = max(length, min(2 ** math.ceil(math.log2(needed)), MAX_WINDOW_LENGTH))
        self.tuning, self._overlap = tuning, min(length // 2, _MAX_OVERLAP)
        self._tracker = Tracker(
            tuning, self._ids, length - self._overlap, self._overlap, self._filter, self._systems
        )
        # The buffer ends with `_new_count` samples that no window has had.
        self._buffer, self._filled, self._new_count = np.empty(length, np.complex64), 0, 0
        self._history = self._buffer[:0]  # the samples before the buffer's
        self._position = self._skipped_count = 0

    @property
    def elapsed_s(self) -> float:
        return self.tuning.start_s + self._position / self.tuning.sample_rate

    def set_model(self, model: Model) -> None:
        """Classify the next windows with another model of the same frame length."""
        self._model = model

    def set_filter(self, emission_filter: EmissionFilter) -> None:
        emission_filter.check_labels(self._model.classes)
        self._filter = self._tracker.filter = emission_filter

    def push(self, samples: Samples) -> list[Emission]:
        """Take the next samples, and return the reports that are ready."""
        reports = []
        while len(samples):
            count = min(len(samples), len(self._buffer) - self._filled)
            self._buffer[self._filled : self._filled + count] = samples[:count]
            samples = samples[count:]
            self._filled += count
            self._new_count += count
            self._position += count
            if self._filled < len(self._buffer):
                break
            reports += self._submit(window := self._buffer)
            self._history, self._buffer = window[: -self._overlap], np.empty_like(window)
            self._buffer[: self._overlap], self._filled = window[-self._overlap :], self._overlap
        return reports + self.poll()

    def discard_samples(self, count: int) -> None:
        """Let samples go by unseen, straight after a retune, while the radio settles."""
        self._position += count

    def poll(self) -> list[Emission]:
        """Return the reports that are ready."""
        return self.collect(len(self._jobs))

    def collect(self, max_pending: int = 0) -> list[Emission]:
        """Return the reports of finished windows, waiting until at most `max_pending` are not."""
        reports = []
        while self._jobs:
            job = self._jobs[0]
            if isinstance(job, Tracker):
                reports += job.close()
            elif self._pending_count > max_pending or job.detections.done():
                reports += self._track(job)
            else:
                break
            self._jobs.popleft()
        return reports

    def process_partial_window(self) -> list[Emission]:
        """Search the window that ends at the last sample: the stream has paused or ended."""
        history = self._history[max(0, self._filled - self._overlap) :]
        if not self._new_count or len(history) + self._filled < MIN_WINDOW_LENGTH:
            return []
        # A long window that is mostly searched already is shortened, to a power of two.
        needed = max(self._new_count + self._overlap, _MIN_SHORTENED_WINDOW_LENGTH)
        length = 2 ** math.ceil(math.log2(needed))
        parts = [
            history[max(0, len(history) + self._filled - length) :],
            self._buffer[: self._filled],
        ]
        return self._submit(np.concatenate(parts)[-length:])

    def retune(
        self,
        sample_rate: float | None = None,
        centre_hz: float | None = None,
        time: datetime | None = None,
    ) -> list[Emission]:
        """End every emission: the next sample follows a retune, a rate change or an overflow."""
        reports, old = self.process_partial_window(), self.tuning
        self._jobs.append(self._tracker)
        if time is None and old.time is not None:
            time = old.time + timedelta(seconds=self.elapsed_s - old.start_s)
        self._begin(
            CaptureSegment(
                old.sample_rate if sample_rate is None else sample_rate,
                old.centre_hz if centre_hz is None else centre_hz,
                self.elapsed_s,
                time,
            )
        )
        return reports + (self.poll() if self._realtime else self.collect())

    def flush(self) -> list[Emission]:
        """End the stream: search what is left, and return every final report."""
        reports = self.collect(self._threads) + self.process_partial_window()
        return reports + self.collect() + self._tracker.close()

    def close(self) -> None:
        """Cancel the windows that are waiting, and let the threads end."""
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._jobs.clear()

    @property
    def _pending_count(self) -> int:
        return sum(isinstance(job, _Job) for job in self._jobs)

    def _submit(self, samples: Samples) -> list[Emission]:
        """Search or skip a window that ends at the last sample."""
        reports = self.poll() if self._realtime else self.collect(self._threads)
        new_count, self._new_count = self._new_count, 0
        if self._pending_count > self._threads:
            self._skipped_count += new_count
            self.skipped_s += new_count / self.tuning.sample_rate
            return reports
        future = self._pool.submit(self._detect, samples, self.tuning.sample_rate)
        window = Window(self._position - len(samples), self._position, self._skipped_count)
        self._jobs.append(_Job(self._tracker, future, window))
        self._skipped_count = 0
        return reports

    def _track(self, job: _Job) -> list[Emission]:
        detections = [
            replace(item, start=job.window.start + item.start, stop=job.window.start + item.stop)
            for item in job.detections.result()
        ]
        reports = job.tracker.update(detections, job.window, self.on_frames)
        # So that whoever takes the first match gets the strongest.
        return sorted(reports, key=lambda report: (not report["final"], -report["power_dbfs"]))

    def _detect(self, samples: Samples, sample_rate: float) -> list[Detection]:
        if not math.isfinite(peak := _measure_peak(samples)):
            peak = _measure_peak(samples := replace_non_finite(samples))
        self.clipped = self.clipped or _is_clipped(samples)
        band = self._band and Band(self._band[0] / sample_rate, self._band[1] / sample_rate)
        return detect_emissions(samples, peak, sample_rate, self._detector, self._model, band)


def _measure_peak(samples: Samples) -> float:
    parts = samples.view(np.float32)
    return float(np.maximum(parts.max(), -parts.min()))


def _is_clipped(samples: Samples) -> bool:
    """Return whether values pile up at a converter's full scale."""
    values = np.abs(samples[:: 1 + len(samples) // 8192].copy().view(np.float32))
    return bool(
        0.98 < values.max() < 1.01
        and (values > 0.98).mean()
        > max(_CLIPPED_FRACTION, 3 * ((values > 0.94) & (values <= 0.98)).mean())
    )
