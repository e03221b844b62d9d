"""A run of `wser live`: it keeps a radio connected, and reports to a log and a view."""

import math
import time
from datetime import datetime, timezone
from typing import NamedTuple

from wser.emissions.log import JsonLinesWriter
from wser.emissions.rate_limiter import ReportRateLimiter
from wser.emissions.schema import Emission
from wser.errors import WserError
from wser.live.background_writer import BackgroundWriter
from wser.live.iq_saver import IqSaver
from wser.live.radio_reader import POLL_INTERVAL_S, RadioReader
from wser.live.receiver_metrics import ReceiverMetrics
from wser.live.source_config import SourceConfig
from wser.live.views import View
from wser.radios.radio import LagError, RadioError
from wser.sensing.recognizer import CLIPPING_ADVICE, Recognizer
from wser.units import format_hertz

_RETRY_DELAY_S = 2
_END_OF_RECORDING = "end of the recording"


class SessionConfig(NamedTuple):
    duration_s: float = math.inf
    heartbeat_s: float = 60
    reconnect: bool = True


class Session:
    def __init__(
        self,
        source_config: SourceConfig,
        session_config: SessionConfig,
        recognizer: Recognizer,
        view: View,
        log_writer: JsonLinesWriter | None,
        iq_saver: IqSaver | None = None,
    ) -> None:
        self._iq_saver = iq_saver
        self._source_config, self._recognizer, self._view, self._log_writer = (
            source_config,
            recognizer,
            view,
            log_writer,
        )
        self._config, self._metrics, self._rate_limiter = (
            session_config,
            ReceiverMetrics(),
            ReportRateLimiter(session_config.heartbeat_s),
        )
        self._reader: RadioReader | None = None
        self._has_started = self._has_reported_clipping = self._has_reported_skipping = False
        self._has_reported_lag = self._is_gap_reported = False
        self._gap_start_time: datetime | None = None
        self._retry_time, self._next_heartbeat_time, self._end_time = 0.0, math.inf, math.inf
        self._stop_reason: str | None = None

    def interrupt(self) -> None:
        """Make `run` finish its log and return. For a signal handler."""
        self._stop_reason = "interrupted"

    def run(self) -> None:
        try:
            while not self._stop_reason:
                self._read_radio()
                self._handle_timers()
        except Exception as error:
            self._stop_reason = str(error)
            raise
        finally:
            self._disconnect()
            self._finish()

    def wait_for_reader(self, writer: BackgroundWriter) -> None:
        """After a recording's end, wait for `writer` to drain, until a signal or the duration."""
        while (
            writer.queued_line_count
            and self._stop_reason == _END_OF_RECORDING
            and time.monotonic() < self._end_time
        ):
            time.sleep(POLL_INTERVAL_S)

    def _finish(self) -> None:
        try:
            self._publish(self._recognizer.flush())
        finally:  # even if the view's output is closed
            if self._iq_saver:
                self._iq_saver.close()
            if self._has_started:
                self._log_heartbeat()
            self._log_event("stop", reason=self._stop_reason)

    def _read_radio(self) -> None:
        if not self._reader and time.monotonic() < self._retry_time:
            time.sleep(POLL_INTERVAL_S)
            return
        source_config = self._source_config
        try:
            self._reader = self._reader or RadioReader(
                source_config.connect(),
                self._recognizer,
                self._metrics,
                source_config.scan,
                source_config.is_live,
                self._iq_saver,
            )
            reports = self._reader.read_reports()
        except EOFError:
            self._stop_reason = _END_OF_RECORDING
        except RadioError as error:
            self._handle_radio_error(error)
        else:
            if self._reader.last_received_time:
                self._handle_reception(self._reader.last_received_time)
            self._publish(reports)

    def _handle_reception(self, last_received_time: datetime) -> None:
        source_config, segment = self._source_config, self._recognizer.tuning
        if not self._has_started:
            self._has_started, now = True, time.monotonic()
            self._next_heartbeat_time, self._end_time = (
                now + self._config.heartbeat_s,
                now + self._config.duration_s,
            )
            scan = source_config.scan
            self._log_event(
                "start",
                source=source_config.name,
                sample_rate=segment.sample_rate,
                tuned_hz=segment.centre_hz,
                **{"scan_hz": scan.range_hz, "scan_step_count": len(scan.centres_hz)}
                if scan
                else {},
            )
        elif self._gap_start_time:
            gap_s, self._gap_start_time = (
                (last_received_time - self._gap_start_time).total_seconds(),
                None,
            )
            self._log_event("resume", gap_s=round(gap_s, 3))
            if self._is_gap_reported:
                self._view.print_message(f"{source_config.name} is back after {gap_s:.0f} s")

    def _handle_radio_error(self, error: RadioError) -> None:
        message, is_lag = f"{self._source_config.name}: {error}", isinstance(error, LagError)
        if self._reader and self._reader.last_received_time:
            self._gap_start_time = self._reader.last_received_time
            self._publish(self._recognizer.flush())
            self._log_event("gap", self._gap_start_time, reason=str(error))
            self._is_gap_reported = not is_lag
            if is_lag and not self._has_reported_lag:
                self._has_reported_lag = True
                self._view.print_message(
                    f"{message} (reconnecting each time, to discard the backlog)"
                )
            elif not is_lag and self._config.reconnect:
                self._view.print_message(f"{message} (reconnecting until it is back)")
        if not self._has_started or not (self._config.reconnect or is_lag):
            raise WserError(message) from None
        self._disconnect()
        self._retry_time = time.monotonic() + (0 if is_lag else _RETRY_DELAY_S)

    def _disconnect(self) -> None:
        if reader := self._reader:
            self._reader = None
            reader.radio.close()

    def _handle_timers(self) -> None:
        now = time.monotonic()
        if now >= self._end_time:
            self._stop_reason = "duration"
        elif now >= self._next_heartbeat_time:
            self._next_heartbeat_time = now + self._config.heartbeat_s
            self._log_heartbeat()
        self._view.set_status(self._format_status())
        self._view.flush()

    def _format_status(self) -> str:
        recognizer, segment = self._recognizer, self._recognizer.tuning
        if not self._has_started or self._gap_start_time:
            return f"{self._source_config.name}: waiting for the radio"
        centre_text = "" if segment.centre_hz is None else f"{format_hertz(segment.centre_hz, 7)}, "
        skipped = f", {recognizer.skipped_s:.1f} s skipped" if recognizer.skipped_s else ""
        width = format_hertz(segment.sample_rate)
        elapsed = f"{recognizer.elapsed_s:.0f} s{skipped}"
        return f"{self._source_config.name}: {centre_text}{width} wide, {elapsed}"

    def _publish(self, reports: list[Emission]) -> None:
        reports = (
            list(filter(self._source_config.scan.should_accept, reports))
            if self._source_config.scan
            else reports
        )
        if self._iq_saver:
            reports = self._iq_saver.add_reports(reports)
        self._metrics.emission_count += len(
            {report["id"] for report in reports} - self._rate_limiter.open_ids
        )
        for emission in reports:  # the log first, because the view's output may be closed
            if self._rate_limiter.should_report(emission) and self._log_writer:
                self._log_writer.write(emission)
        self._view.show(reports)
        if self._recognizer.clipped and not self._has_reported_clipping:
            self._has_reported_clipping = True
            self._log_event("clipped")
            self._view.print_message(CLIPPING_ADVICE)
        if self._recognizer.skipped_s and not self._has_reported_skipping:
            self._has_reported_skipping = True
            self._view.print_message(
                "Behind the radio, so skipping parts of the stream: lower --rate."
            )

    def _log_heartbeat(self) -> None:
        counts = self._metrics.collect(self._recognizer.skipped_s)
        if self._iq_saver:
            counts.update(self._iq_saver.get_counts())
        self._log_event("heartbeat", None, connected=not self._gap_start_time, **counts)

    def _log_event(
        self, event: str, event_time: datetime | None = None, /, **fields: object
    ) -> None:
        if self._log_writer:
            time_utc = f"{event_time or datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%S.%fZ}"
            self._log_writer.write({"event": event, "time_utc": time_utc} | fields)
