"""Reads a radio into a recognizer, steps a scan, and counts overflows."""

from datetime import datetime, timedelta, timezone

import numpy as np

from wser.dsp.tuner import Samples, replace_non_finite
from wser.emissions.schema import Emission
from wser.live.iq_saver import IqSaver
from wser.live.receiver_metrics import ReceiverMetrics
from wser.radios.radio import Radio, RadioError, SampleChunk, StreamDiscontinuity
from wser.radios.scan import Scan
from wser.sensing.recognizer import Recognizer
from wser.sensing.stream_supervisor import StreamSupervisor

POLL_INTERVAL_S = 0.05


class RadioReader:
    """One connection to one radio."""

    def __init__(
        self,
        radio: Radio,
        recognizer: Recognizer,
        metrics: ReceiverMetrics,
        scan: Scan | None,
        is_live: bool,
        iq_saver: IqSaver | None = None,
    ) -> None:
        self.radio, self._recognizer, self._metrics = radio, recognizer, metrics
        self._scan, self._is_live, self._iq_saver = scan, is_live, iq_saver
        self.last_received_time: datetime | None = None
        self._supervisor = StreamSupervisor(recognizer, is_live, radio.open_timeout_s)
        if is_live:
            self._supervisor.expect_retune()
        if scan and scan.centre_hz != scan.centres_hz[0]:  # resume after a reconnection
            radio.tune(scan.centre_hz)

    def read_reports(self) -> list[Emission]:
        """Wait up to `POLL_INTERVAL_S` for samples, and return the reports that are ready."""
        if self._supervisor.is_timed_out:  # the previous call returned the final reports
            timeout_s = self._supervisor.timeout_s
            raise RadioError(
                f"no samples for {timeout_s:g} s: is it still connected?"
                if self.last_received_time
                else f"no samples within {timeout_s:g} s of opening it"
            )
        if not (chunk := self.radio.read(POLL_INTERVAL_S)):
            return self._supervisor.poll()
        self.last_received_time = datetime.now(timezone.utc) - timedelta(seconds=chunk.lag_s)
        return self._process_chunk(chunk)

    def _process_chunk(self, chunk: SampleChunk) -> list[Emission]:
        reports = []
        if chunk.discontinuity:
            reports = self._apply_discontinuity(chunk.discontinuity, len(chunk.samples))
        if self._iq_saver:
            self._iq_saver.add_samples(self._recognizer.tuning, chunk.samples)
        samples = self._supervisor.accept_samples(chunk.samples)
        duration_s = len(samples) / self._recognizer.tuning.sample_rate
        self._measure_power(samples, duration_s)
        reports += self._recognizer.push(samples)
        if self._scan and self._scan.advance_time(duration_s):
            self.radio.tune(self._scan.centre_hz)
            self._supervisor.expect_retune()
            reports += self._recognizer.retune()
        return reports

    def _apply_discontinuity(
        self, discontinuity: StreamDiscontinuity, sample_count: int
    ) -> list[Emission]:
        """Apply a `discontinuity` that precedes the `sample_count` samples received last."""
        rate, start_time = discontinuity.sample_rate, discontinuity.time
        self._metrics.can_count_overflows = discontinuity.reports_overflows
        if self._is_live and self.last_received_time:
            start_time = self.last_received_time - timedelta(seconds=sample_count / rate)
        reports = self._recognizer.retune(rate, discontinuity.centre_hz, start_time)
        if self._is_live and (self._supervisor.is_retune_pending or discontinuity.is_retune):
            self._supervisor.start_settling(has_backlog=True)
        elif self._is_live and not self._supervisor.settling_sample_count:
            self._metrics.overflow_count += 1
        return reports

    def _measure_power(self, samples: Samples, duration_s: float) -> None:
        if len(probe_samples := replace_non_finite(samples[:1024]).astype(np.complex128)):
            power = float(np.vdot(probe_samples, probe_samples).real) / len(probe_samples)
            self._metrics.add_samples(duration_s, power)
