"""Retunes, settling and timeouts of a stream, for `wser live` and the Recognizer block."""

import math
import time

from wser.dsp.tuner import Samples
from wser.emissions.schema import Emission
from wser.radios.radio import READ_TIMEOUT_S, get_settling_sample_count
from wser.sensing.recognizer import Recognizer

PAUSE_S = 0.2  # without samples, after which the partial analysis window is processed
_MAX_BURST_SAMPLES = 2**18  # that a source may deliver ahead of real time


class StreamSupervisor:
    """Decides which samples reach `recognizer`, and when its emissions end.

    Only a stream with `is_realtime` can pause or time out. `open_timeout_s` replaces
    `READ_TIMEOUT_S` until the first samples arrive.
    """

    def __init__(
        self, recognizer: Recognizer, is_realtime: bool, open_timeout_s: float | None = None
    ) -> None:
        self._recognizer, self._is_realtime = recognizer, is_realtime
        self._open_timeout_s = open_timeout_s
        self._next_sample_time = time.monotonic()
        self._settling_end_time = -math.inf
        self.settling_sample_count = 0  # still to be discarded
        self.is_retune_pending = False
        self.is_timed_out = False

    @property
    def timeout_s(self) -> float:
        return READ_TIMEOUT_S if self._open_timeout_s is None else self._open_timeout_s

    def expect_retune(self) -> None:
        """Discard every sample until `start_settling`: the radio has been sent a frequency."""
        self.is_retune_pending = True

    def start_settling(self, resampling_ratio: float = 1, has_backlog: bool = False) -> None:
        """Discard the samples that may still be of the frequency before a radio's retune.

        resampling_ratio: the recognizer's sample rate over the radio's.
        has_backlog:      queued samples may arrive faster than real time, so the settling also
                          lasts for its duration on the host's clock.
        """
        rate = self._recognizer.tuning.sample_rate
        count = round(get_settling_sample_count(rate / resampling_ratio) * resampling_ratio)
        self.settling_sample_count, self.is_retune_pending = count, False
        self._settling_end_time = time.monotonic() + count / rate if has_backlog else -math.inf

    def accept_samples(self, samples: Samples) -> Samples:
        """Record the arrival of `samples`, and return those to push to the recognizer."""
        now, rate = time.monotonic(), self._recognizer.tuning.sample_rate
        # A Throttle or a USB transfer delivers a slow stream in bursts, which is not a pause.
        self._next_sample_time = min(
            max(self._next_sample_time, now) + len(samples) / rate, now + _MAX_BURST_SAMPLES / rate
        )
        self._open_timeout_s, self.is_timed_out = None, False
        discarded_count = min(self.settling_sample_count, len(samples))
        self.settling_sample_count -= discarded_count
        if self.is_retune_pending or now < self._settling_end_time:
            discarded_count = len(samples)
        self._recognizer.discard_samples(discarded_count)
        return samples[discarded_count:]

    def poll(self) -> list[Emission]:
        """Return the reports that are ready. A timeout ends every emission, once."""
        overdue_s = time.monotonic() - self._next_sample_time if self._is_realtime else 0
        reports = []
        if overdue_s > self.timeout_s and not self.is_timed_out:
            self.is_timed_out = True
            reports = self._recognizer.retune()
        elif overdue_s > PAUSE_S:
            reports = self._recognizer.process_partial_window()
        return reports + self._recognizer.poll()
