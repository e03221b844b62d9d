"""Running `wser live` in the test's process until a condition holds, at any machine speed."""

import json
import math
import signal
import time

import pytest

from support.waiting import TIMEOUT_S
from wser.live import session
from wser.radios import rtl_tcp
from wser.sensing import stream_supervisor

TUNING = ("--freq", "433M", "--rate", "250k")


def parse_records(text):
    return [json.loads(line) for line in text.splitlines()]


def list_events(records):
    return [
        record["event"] for record in records if record.get("event", "heartbeat") != "heartbeat"
    ]


def get_error_line(wser_command, *arguments):
    with pytest.raises(SystemExit) as end:
        wser_command("live", "--source", *arguments)
    assert "\n" not in end.value.code
    return end.value.code


class LiveRun:
    """Read timeouts are off, so that a busy machine causes no gap."""

    def __init__(self, wser_command, monkeypatch, log_path):
        self._wser_command, self._monkeypatch, self.log_path = wser_command, monkeypatch, log_path
        monkeypatch.setattr(stream_supervisor, "READ_TIMEOUT_S", math.inf)
        monkeypatch.setattr(stream_supervisor, "PAUSE_S", math.inf)
        monkeypatch.setattr(rtl_tcp, "READ_TIMEOUT_S", TIMEOUT_S)
        monkeypatch.setattr(rtl_tcp.RtlTcp, "open_timeout_s", TIMEOUT_S)
        monkeypatch.setattr(session, "_RETRY_DELAY_S", 0.1)

    def log_contains(self, text, count=1):
        """Return a condition: the log has `text` at least `count` times."""
        return lambda: self.log_path.read_text().count(text) >= count

    def run(self, conditions, source, *options):
        """Wait for each of the iterable `conditions`, send SIGINT, and return the log's records."""
        conditions, handle_timers = iter(conditions), session.Session._handle_timers
        condition, deadline = (lambda: True), time.monotonic() + 2 * TIMEOUT_S

        def check_condition(running_session):
            nonlocal condition
            handle_timers(running_session)
            assert time.monotonic() < deadline, self.log_path.read_text()
            if condition and condition() and not (condition := next(conditions, None)):
                signal.raise_signal(signal.SIGINT)

        with self._monkeypatch.context() as patch:
            patch.setattr(session.Session, "_handle_timers", check_condition)
            self._wser_command("live", "--source", source, *options, "--log", self.log_path)
        return parse_records(self.log_path.read_text())
