"""Reads logs of `wser live` and the Emission Sink: their emissions, and their runs' reception."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from wser.emissions.annotations import Interval, get_capture_centre_hz
from wser.emissions.columns import EmissionColumns, Rows
from wser.errors import WserError

_MAX_LINE_BYTES = 2**16
_MAX_CLOCK_ERROR_S = 5  # between an event's time and that of the samples
_MAX_TIME_S = 2**33  # since 1970
_MIN_RECEIVED_FRACTION = 0.9  # of a heartbeat's interval
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)


class Outage(NamedTuple):
    start_s: float
    stop_s: float
    reason: str
    received_fraction: float = 0


@dataclass
class Run:
    """From a `start` event to its `stop`. Times are seconds since 1970 if `has_utc`."""

    path: Path
    first_row: int
    stop_row: int = 0
    source: str | None = None  # None without a `start` event
    band_hz: Interval | None = None
    scan_step_count: int = 1
    start_s: float = math.nan
    stop_s: float = math.nan
    stop_reason: str | None = None
    has_utc: bool = True
    is_tuned: bool = True
    outages: list[Outage] = field(default_factory=list)


class EmissionLog(NamedTuple):
    emissions: Rows
    names: list[str]  # of labels, families and systems
    iq_paths: dict[int, str]  # by row
    runs: list[Run]
    has_utc: bool
    warnings: list[str]


def _parse_time_s(text: str) -> float:
    time_s = datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
    if not 0 <= time_s < _MAX_TIME_S:
        raise ValueError(f"time_utc {text} is out of range")
    return time_s


def _parse_number(value: Any) -> float:
    if not abs(number := float(value)) < 1e12:
        raise ValueError(f"{value} is out of range")
    return number


class _RunReader:
    """Takes the records of one run."""

    def __init__(self, log: "_LogReader", path: Path) -> None:
        self._log, self.run = log, Run(path, len(log.columns))
        self._open_emissions: dict[int, dict[str, Any]] = {}
        self._ended_ids: set[int] = set()
        self._origin_s: float | None = None  # the time of `start_s` 0, from the first emission
        self._has_time_utc = False
        self._last_stop_s = -math.inf  # of an emission
        self._heartbeat_s, self._received_s = math.nan, 0.0
        self._gap: Outage | None = None

    def is_of_another_run(self, emission: dict[str, Any]) -> bool:
        """Ids restart with each run, and a sink's log has no other sign of one."""
        if earlier := self._open_emissions.get(emission["id"]):
            return bool(abs(earlier["start_s"] - emission["start_s"]) > _MAX_CLOCK_ERROR_S)
        return emission["id"] in self._ended_ids

    def add_emission(self, emission: dict[str, Any]) -> None:
        if emission["final"]:
            self._append(emission)
            self._open_emissions.pop(emission["id"], None)
            self._ended_ids.add(emission["id"])
        else:
            _parse_number(emission["start_s"])
            self._open_emissions[emission["id"]] = emission

    def _append(self, emission: Any) -> None:
        if not emission["confidence"]:  # withdrawn
            return
        log, run, time_utc = self._log, self.run, emission.get("time_utc")
        if time_utc:
            time_s = _parse_time_s(time_utc)
        else:
            time_s = emission["start_s"] + (run.start_s if run.source is not None else 0)
        if not 0 <= time_s + emission["duration_s"] < _MAX_TIME_S:
            raise ValueError("start_s or duration_s is out of range")
        if self._origin_s is None:
            self._origin_s, self._has_time_utc = time_s - emission["start_s"], bool(time_utc)
            run.is_tuned = emission.get("centre_hz") is not None
            if run.is_tuned and run.band_hz and not sum(run.band_hz):
                centre_hz = get_capture_centre_hz(emission)
                run.band_hz = run.band_hz[0] + centre_hz, run.band_hz[1] + centre_hz
        log.columns.append(emission, time_s, len(log.runs))
        self._last_stop_s = max(self._last_stop_s, time_s + emission["duration_s"])
        if isinstance(iq_path := emission.get("iq_path"), str):
            log.iq_paths[len(log.columns) - 1] = iq_path

    def add_event(self, event: dict[str, Any]) -> None:
        run, time_s = self.run, _parse_time_s(event["time_utc"])
        match event["event"]:
            case "start":
                rate = _parse_number(event["sample_rate"])
                centre_hz = _parse_number(event.get("tuned_hz") or 0)
                low, high = event.get("scan_hz") or (centre_hz - rate / 2, centre_hz + rate / 2)
                run.band_hz = _parse_number(low), _parse_number(high)
                run.scan_step_count = max(1, int(event.get("scan_step_count", 1)))
                run.source, run.start_s, self._heartbeat_s = str(event["source"]), time_s, time_s
            case "heartbeat":
                self._add_heartbeat(event, time_s)
            case "gap":
                self._gap = Outage(time_s, time_s, str(event.get("reason")))
            case "resume" if self._gap:
                stop_s = self._gap.start_s + _parse_number(event["gap_s"])
                run.outages.append(self._gap._replace(stop_s=stop_s))
                self._gap, self._heartbeat_s = None, math.nan
            case "stop":
                run.stop_reason = str(event.get("reason"))
        run.stop_s = max(time_s, run.stop_s)

    def _add_heartbeat(self, event: dict[str, Any], time_s: float) -> None:
        received_s, skipped_s = (
            _parse_number(event.get(key, 0)) for key in ("heard_s", "skipped_s")
        )
        start_s, self._heartbeat_s = self._heartbeat_s, time_s
        self._received_s += received_s
        # A scan discards samples at each retune, and a gap has its own outage.
        is_steady = self.run.scan_step_count == 1 and not self._gap and time_s - start_s > 0
        expected_s = time_s - start_s if is_steady else received_s
        analysed_s = max(0, received_s - skipped_s)
        if time_s > start_s and analysed_s < _MIN_RECEIVED_FRACTION * expected_s - 0.5:
            reason = "the CPU was too slow" if skipped_s else "samples were missing"
            self.run.outages.append(Outage(start_s, time_s, reason, analysed_s / expected_s))

    def finish(self) -> None:
        log, run = self._log, self.run
        for emission in self._open_emissions.values():  # of a run that was killed, or goes on
            try:
                self._append(emission)
            except _MALFORMED:
                log.malformed_count += 1
        run.stop_row, origin_s = len(log.columns), self._origin_s
        if run.source is None:
            if origin_s is None:
                return
            run.start_s, run.stop_s, run.has_utc = origin_s, origin_s, self._has_time_utc
        elif origin_s is not None and not (
            self._has_time_utc
            and run.stop_reason != "end of the recording"
            and run.start_s - _MAX_CLOCK_ERROR_S < origin_s < run.stop_s + _MAX_CLOCK_ERROR_S
        ):  # a recording or a pipe, whose samples do not follow the clock of the events
            run.start_s, run.stop_s, run.outages = origin_s, origin_s + self._received_s, []
        elif self._gap:
            run.outages.append(self._gap._replace(stop_s=run.stop_s))
        run.stop_s = min(max(run.stop_s, self._last_stop_s), _MAX_TIME_S)
        log.runs.append(run)


class _LogReader:
    def __init__(self) -> None:
        self.columns = EmissionColumns()
        self.iq_paths: dict[int, str] = {}
        self.runs: list[Run] = []
        self.warnings: list[str] = []
        self.malformed_count = 0

    def read_file(self, path: Path) -> None:
        reader, record_count, self.malformed_count = _RunReader(self, path), 0, 0
        decode = json.JSONDecoder().raw_decode
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            while line := file.readline(_MAX_LINE_BYTES):
                try:
                    record = decode(line)[0]
                    if is_event := "event" in record:
                        is_new_run = record["event"] == "start"
                    elif "first_frame" in record:  # a Classifier's decision
                        continue
                    else:
                        is_new_run = reader.is_of_another_run(record)
                    if is_new_run or reader.run.stop_reason:
                        reader.finish()
                        reader = _RunReader(self, path)
                    (reader.add_event if is_event else reader.add_emission)(record)
                    record_count += 1
                except _MALFORMED:
                    self.malformed_count += not line.isspace()
        reader.finish()
        if self.malformed_count and not record_count:
            raise WserError(f"{path} is not a log of emissions: `wser live --log FILE` writes one")
        if self.malformed_count:
            self.warnings.append(f"{path}: skipped {self.malformed_count} malformed lines")
        if any(run.path == path and run.source is None for run in self.runs):
            self.warnings.append(f"{path} has no heartbeats, so its outages are unknown")


def read_logs(paths: Sequence[Path]) -> EmissionLog:
    """Return the last report of each emission. Runs without a date follow all the others."""
    reader = _LogReader()
    for path in {path.resolve(): path for path in paths}.values():
        reader.read_file(path)
    emissions, runs = reader.columns.get_rows(), reader.runs
    end_s = max((run.stop_s for run in runs if run.has_utc), default=0.0)
    for run in (undated := [run for run in runs if not run.has_utc]):
        emissions["time_s"][run.first_row : run.stop_row] += end_s
        run.start_s, run.stop_s = run.start_s + end_s, run.stop_s + end_s
        end_s = run.stop_s
    if 0 < len(undated) < len(runs):
        reader.warnings.append("some runs have no time_utc, so times count from the first run")
    if len({run.is_tuned for run in runs if run.stop_row > run.first_row}) > 1:
        reader.warnings.append("some runs have no centre_hz, so their frequencies are offsets")
    has_utc = not undated
    return EmissionLog(
        emissions, reader.columns.names, reader.iq_paths, runs, has_utc, reader.warnings
    )
