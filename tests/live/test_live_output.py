"""`wser live` with a standard output that is unread, slow or closed, and its log file."""

import fcntl
import json
import os
import signal
import subprocess
from contextlib import closing, contextmanager

import pytest
from support.fake_radios import RtlTcpServer
from support.live_runs import TUNING, parse_records
from support.signals import create_emission, generate_fsk, select_final
from support.waiting import TIMEOUT_S, wait_until

from wser.emissions.log import JsonLinesWriter

PIPE_BYTES = 4096


@contextmanager
def run_into_full_pipe(source, log_path, *options, shares_stderr=False):
    """Yield the process and the read end of its standard output, which starts full."""
    read_descriptor, write_descriptor = os.pipe()
    os.write(
        write_descriptor, b"\n" * fcntl.fcntl(write_descriptor, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    )
    log_path.touch()
    command = ["wser", "live", "--source", source, "--log", log_path, *options]
    stderr = write_descriptor if shares_stderr else subprocess.PIPE
    with (
        open(read_descriptor) as reader,  # noqa: PTH123
        subprocess.Popen(command, stdout=write_descriptor, stderr=stderr, text=True) as process,
    ):
        os.close(write_descriptor)
        try:
            yield process, reader
        finally:
            process.kill()


@pytest.fixture
def recording_path(tmp_path):
    generate_fsk(0.5, 40e3, on=(0.1, 0.3)).tofile(path := tmp_path / "g001_433.92M_250k.cf32")
    return path


def test_an_unread_pipe_stops_neither_the_log_nor_sigterm(tmp_path):
    log_path, options = tmp_path / "log.jsonl", (*TUNING, "--heartbeat", "0.1")
    with (
        closing(server := RtlTcpServer(lambda _: generate_fsk(1, 40e3))),
        run_into_full_pipe(server.source, log_path, *options, shares_stderr=True) as (process, _),
    ):
        wait_until(lambda: log_path.read_text().partition('"label"')[2].count("heartbeat") > 2)
        process.send_signal(signal.SIGTERM)
        assert process.wait(TIMEOUT_S) == 0
    records = parse_records(log_path.read_text())
    assert select_final(records)
    assert records[-1]["reason"] == "interrupted"


def test_an_unread_pipe_does_not_outlast_the_duration(recording_path, tmp_path):
    log_path, options = tmp_path / "log.jsonl", ("--json", "--duration", "0.4")
    generate_fsk(0.5, 40e3).tofile(recording_path)  # on from the first samples
    with run_into_full_pipe(recording_path, log_path, *options) as (process, _):
        assert process.wait(TIMEOUT_S) == 0
        errors = process.stderr.read()
    records = parse_records(log_path.read_text())
    assert records[-1]["event"] == "stop"
    assert ("which was not being read" in errors) == bool(select_final(records))


def test_a_late_reader_gets_all_of_a_recording(recording_path, tmp_path):
    log_path = tmp_path / "log.jsonl"
    with run_into_full_pipe(recording_path, log_path, "--json") as (process, reader):
        wait_until(lambda: '"stop"' in log_path.read_text())
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2.5)  # more than DRAIN_TIMEOUT_S
        (report,) = select_final(parse_records(reader.read().strip()))
        assert process.wait(TIMEOUT_S) == 0
    assert [report] == select_final(parse_records(log_path.read_text()))


def test_the_output_queue_is_bounded_and_a_broken_pipe_is_raised(monkeypatch):
    from wser.live import background_writer

    monkeypatch.setattr(background_writer, "MAX_QUEUED_BYTES", 100)
    monkeypatch.setattr(background_writer, "DRAIN_TIMEOUT_S", TIMEOUT_S)
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, bytes(fcntl.fcntl(write_descriptor, fcntl.F_SETPIPE_SZ, PIPE_BYTES)))
    with open(write_descriptor, "w") as stream:  # noqa: PTH123
        writer = background_writer.BackgroundWriter(stream)
        for _ in range(25):
            writer.write("123456789\n")
        assert (writer.queued_line_count, writer.dropped_line_count) == (10, 15)
        os.close(read_descriptor)
        with pytest.raises(BrokenPipeError):
            writer.close()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("settings.json", '{"gain": 30}\n'),
        ("settings.json", '{"gain": 30,\n "ppm": 2}\n'),
        ("settings", '{"id": 30}\r\n'),
        ("large.json", json.dumps({"values": [0] * 50_000}) + "\n"),
        ("large.jsonl", json.dumps({"values": [0] * 50_000})),
    ],
    ids=range(5),
)
def test_the_log_refuses_an_unrelated_json_file(recording_path, wser_command, name, text):
    (path := recording_path.with_name(name)).write_bytes(text.encode())
    with pytest.raises(SystemExit, match="is not a JSON Lines log"):
        wser_command("live", "--source", recording_path, "--log", path)
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"event": "start", "time_utc": "2030-01-01T00:00:00.000000Z"}\n',
        json.dumps(create_emission()),
        '{"label": "QPSK", "confidence": 0.5, "first_frame": 4}\n',
        '{"event": "sta',
    ],
    ids=["empty", "event", "unterminated emission", "decision", "truncated"],
)
def test_an_earlier_log_of_any_name_is_appended_to(tmp_path, text):
    (path := tmp_path / "log.json").write_text(text)
    for _ in range(2):
        with closing(JsonLinesWriter(path)) as log_writer:
            log_writer.write(create_emission())
    assert path.read_text().splitlines() == [
        *text.splitlines(),
        *[json.dumps(create_emission())] * 2,
    ]
