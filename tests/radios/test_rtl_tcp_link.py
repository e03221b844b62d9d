"""`wser live` on an rtl_tcp link that is slow or loses samples, in simulated time."""

import struct
from collections import deque
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import numpy as np
import pytest
from support.fake_radios import GREETING
from support.live_runs import list_events, parse_records
from support.signals import RATE, generate_fsk, select_final, to_cu8

from wser.live import radio_reader, session
from wser.radios import rtl_tcp
from wser.sensing import recognizer, stream_supervisor

SAMPLE_RATE = 1_000_000
SCALE = SAMPLE_RATE // RATE
TICK_S, TICK_SAMPLES = 0.02, 20_000
EPOCH = datetime(2030, 1, 1, tzinfo=timezone.utc)
STATION_HZ, STEPS_HZ = 433.5e6, (433.375e6, 434.125e6, 434.875e6, 435.625e6)
STATION = to_cu8(generate_fsk(SCALE, (STATION_HZ - STEPS_HZ[0]) / SCALE)).reshape(
    -1, 2 * TICK_SAMPLES
)
NOISE = to_cu8(generate_fsk(SCALE, 0, on=(0, 0))).reshape(-1, 2 * TICK_SAMPLES)


class SimulatedServer:
    """The clock, the socket and rtl_tcp's queue, which only a new connection empties."""

    def __init__(self):
        self.now, self.centres_hz = 0.0, []
        self.link_fraction, self.latency_s = 2.0, 0.0  # of the sample rate; one way
        self.station_interval_s, self.loss_interval_s, self.stall_interval_s = (
            (0, 99),
            (0, 0),
            (0, 0),
        )

    def create_connection(self, *_):
        self._queue, self._in_flight, self._received = bytearray(), deque(), bytearray(GREETING)
        self._commands, self._centre_hz = deque(), None
        self.now += 2 * self.latency_s
        return self

    def sendall(self, command):
        code, value = struct.unpack(">BI", command)
        if code == 1:
            self._commands.append((self.now + self.latency_s, value))

    def select(self, readers, *_):
        if not self._received:
            self._advance_clock()
        return readers if self._received else [], [], []

    def recv(self, max_bytes):
        data, self._received = self._received[:max_bytes], self._received[max_bytes:]
        return bytes(data)

    def close(self):
        self._queue.clear()

    def sleep(self, duration_s):
        self.now += duration_s

    def _is_within(self, interval_s):
        return interval_s[0] <= self.now < interval_s[1]

    def _advance_clock(self):
        while self._commands and self._commands[0][0] <= self.now:
            self._centre_hz = self._commands.popleft()[1]
            self.centres_hz.append(self._centre_hz)
        has_station = self._centre_hz == STEPS_HZ[0] and self._is_within(self.station_interval_s)
        if not self._is_within(self.loss_interval_s):
            transfers = STATION if has_station else NOISE
            self._queue += transfers[round(self.now / TICK_S) % len(transfers)].tobytes()
        self.now += TICK_S
        if not self._is_within(self.stall_interval_s):
            byte_count = round(self.link_fraction * 2 * TICK_SAMPLES)
            self._in_flight.append((self.now + self.latency_s, self._queue[:byte_count]))
            del self._queue[:byte_count]
        while self._in_flight and self._in_flight[0][0] <= self.now:
            self._received += self._in_flight.popleft()[1]


@pytest.fixture
def server(monkeypatch):
    server, create_recognizer = SimulatedServer(), recognizer.Recognizer
    clock = SimpleNamespace(monotonic=lambda: server.now, sleep=server.sleep)
    calendar = SimpleNamespace(now=lambda _: EPOCH + timedelta(seconds=server.now))
    for module in (stream_supervisor, session):
        monkeypatch.setattr(module, "time", clock)
    for module in (radio_reader, session):
        monkeypatch.setattr(module, "datetime", calendar)
    monkeypatch.setattr(rtl_tcp, "time", clock, raising=False)
    monkeypatch.setattr(rtl_tcp, "socket", server)
    monkeypatch.setattr(rtl_tcp, "select", server)
    monkeypatch.setattr(
        recognizer,
        "Recognizer",
        lambda *arguments, **options: create_recognizer(
            *arguments, **options | {"realtime": False}
        ),
    )
    return server


@pytest.fixture
def run_live(server, wser_command, tmp_path):
    def run(duration_s, *options):
        options += ("--rate", "1M", "--duration", duration_s, "--log", tmp_path / "log")
        wser_command("live", "--source", "rtl_tcp", *options)
        return parse_records((tmp_path / "log").read_text())

    return run


def get_time_s(record):
    return (datetime.strptime(record["time_utc"], "%Y-%m-%dT%H:%M:%S.%f%z") - EPOCH).total_seconds()


@pytest.mark.parametrize(("link_fraction", "latency_s"), [(0.9, 0), (0.5, 0), (2, 0.3)])
def test_a_scan_over_a_slow_link_covers_every_step_and_misplaces_nothing(
    server, run_live, link_fraction, latency_s
):
    server.link_fraction, server.latency_s = link_fraction, latency_s
    records = run_live(13, "--scan", "433M:436M", "--dwell", "0.4")
    assert {round(record["centre_hz"], -5) for record in select_final(records)} == {STATION_HZ}
    assert set(server.centres_hz) == set(STEPS_HZ)
    assert ("gap" in list_events(records)) == (link_fraction < 1)


def test_a_slow_link_gives_gaps_that_add_up_to_the_missing_time(server, run_live):
    server.link_fraction, server.station_interval_s = 0.5, (0, 0)
    records = run_live(8, "--freq", STEPS_HZ[0], "--no-reconnect")
    assert list_events(records) == ["start", "gap", "resume", "gap", "resume", "stop"]
    assert all(
        "behind real time" in record["reason"] for record in records if record.get("event") == "gap"
    )
    # Half of each connection's 3.6 s was still queued.
    assert [record["gap_s"] for record in records if "gap_s" in record] == pytest.approx(
        [1.8, 1.8], abs=0.1
    )


@pytest.mark.parametrize(
    ("interval_name", "expected_events"),
    [("loss_interval_s", ["gap", "resume"]), ("stall_interval_s", [])],
)
def test_time_utc_is_right_after_a_stall(server, run_live, interval_name, expected_events):
    setattr(server, interval_name, (0.5, 1.7))
    server.station_interval_s = (4.5, 4.9)
    records = run_live(5.2, "--freq", STEPS_HZ[0])
    (report,) = select_final(records)
    assert get_time_s(report) == pytest.approx(4.5, abs=0.05)
    assert list_events(records) == ["start", *expected_events, "stop"]
    assert [record["overflows"] for record in records if "overflows" in record] == [None]


def test_a_slow_crystal_is_not_lag():
    from wser.radios.stream_lag import StreamLag

    lag = StreamLag(SAMPLE_RATE)
    for now in np.arange(36_000.0):
        lag.add_samples(SAMPLE_RATE - 200, now)
    assert (lag.get_lag_s(now), lag.get_late_duration_s(now)) == (0, 0)
