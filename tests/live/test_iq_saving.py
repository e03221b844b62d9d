"""`--save-iq`: the samples, the limits, and disks that are slow or full. Also `--loop`."""

import errno
import json
import os
import resource
import subprocess
import threading
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import sigmf
from support.live_runs import LiveRun, get_error_line, parse_records
from support.signals import RATE, create_emission, generate_fsk, select_final
from support.waiting import TIMEOUT_S, wait_until

from wser import WserError
from wser.data.recordings import open_recording
from wser.emissions.log import JsonLinesWriter
from wser.live import iq_saver, iq_store
from wser.live.iq_saver import IqSaver
from wser.live.iq_store import IqStore
from wser.sensing.tracks import CaptureSegment

SEGMENT = CaptureSegment(RATE)


def create_bursts(count):
    return [create_emission(id=index, start_s=0.2, duration_s=0.2) for index in range(count)]


def save_emissions(directory, emissions, samples=None, quota_mb=1000, **options):
    """Return the reports, the counts and the warnings."""
    saver = IqSaver(IqStore(directory, quota_mb), (warnings := []).append, **options)
    with closing(saver):
        saver.add_samples(SEGMENT, generate_fsk(1, 40e3) if samples is None else samples)
        reports = saver.add_reports(emissions)
    return reports, saver.get_counts(), warnings


def read_samples(report):
    recording = open_recording(report["iq_path"])
    return recording.read(0, recording.sample_count), recording.sample_rate


def list_visible_files(directory):
    return sorted(path for path in directory.iterdir() if not path.name.startswith("."))


@pytest.fixture
def recording_path(tmp_path):
    path = tmp_path / "gqrx_20200102_030405_433920000_250000_fc.raw"
    generate_fsk(0.8, 40e3, on=(0.1, 0.3)).tofile(path)
    return path


def test_a_looped_replay_is_saved_timed_and_reported(
    recording_path, tmp_path, wser_command, monkeypatch
):
    run = LiveRun(wser_command, monkeypatch, tmp_path / "log.jsonl")
    conditions = [run.log_contains('"final": true', 3)]
    records = run.run(conditions, recording_path, "--loop", "--save-iq", tmp_path / "bursts")
    reports = select_final(records)
    times = [datetime.fromisoformat(report["time_utc"][:-1]) for report in reports[:3]]
    offsets_s = [(time - datetime(2020, 1, 2, 3, 4, 5)).total_seconds() for time in times]
    assert offsets_s == pytest.approx([0.1, 0.9, 1.7], abs=0.005)
    assert (records[-2]["iq_saved"], records[-2]["iq_unsaved"]) == (len(reports), 0)
    saved = sigmf.fromfile(reports[2]["iq_path"])
    saved.validate()
    assert saved.get_annotations()[0]["core:label"] == reports[2]["label"]
    (emission,) = json.loads(wser_command("classify", reports[2]["iq_path"], "--json"))["emissions"]
    assert (emission["family"], emission["centre_hz"]) == ("fsk", pytest.approx(433.96e6, abs=2e3))
    (row,) = json.loads(wser_command("report", run.log_path, "--json"))["transmitters"]
    assert (row["count"], row["period_s"]) == (len(reports), pytest.approx(0.8, rel=0.02))


def test_filtered_emissions_are_not_saved(recording_path, tmp_path, wser_command):
    options = "--save-iq", tmp_path / "bursts", "--label-filter", "ook"
    wser_command("live", "--source", recording_path, *options)
    assert list((tmp_path / "bursts").iterdir()) == []


def test_the_saved_samples_are_the_tuned_and_padded_burst(tmp_path):
    withdrawn = create_emission(id=1, confidence=0)
    stream = generate_fsk(1, 40e3, on=(0.2, 0.4))
    reports, counts, warnings = save_emissions(tmp_path, [*create_bursts(1), withdrawn], stream)
    samples, rate = read_samples(reports[0])
    on_s = np.flatnonzero(np.abs(samples) > 0.1)[[0, -1]] / rate
    assert [*on_s, len(samples) / rate] == pytest.approx([0.03, 0.23, 0.26], abs=1e-3)
    assert abs(np.angle(np.vdot(samples[:-1], samples[1:])) * rate / (2 * np.pi)) < 500
    assert (reports[1]["iq_path"], counts["iq_saved"], warnings) == (None, 1, [])


def test_a_long_emission_is_saved_once_up_to_the_limit(tmp_path):
    emissions = [create_emission(duration_s=d, final=d == 1) for d in (0.2, 0.6, 1)]
    reports, counts, _ = save_emissions(tmp_path, emissions, max_duration_s=0.5)
    assert (reports[0]["iq_path"], reports[1]["iq_path"]) == (None, reports[2]["iq_path"])
    samples, rate = read_samples(reports[2])
    assert (counts["iq_saved"], len(samples) / rate) == (1, pytest.approx(0.53, abs=1e-3))


def test_both_tones_of_split_fsk_are_saved(tmp_path):
    tones = [
        create_emission(id=i, label="OOK", family="ook", f_low_hz=hz - 3e3, f_high_hz=hz + 3e3)
        for i, hz in enumerate((-20e3, 40e3))
    ]
    times = np.arange(RATE) / RATE
    stream = np.exp(2j * np.pi * np.where(times % 0.002 < 0.001, -20e3, 40e3) * times)
    for report in save_emissions(tmp_path, tones, stream.astype(np.complex64))[0]:
        assert np.mean(np.abs(read_samples(report)[0]) ** 2) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("neighbour_count", "expected_power"), [(0, 1), (1, 0)])
def test_the_sidelobes_of_ook_are_saved_unless_a_neighbour_is_there(
    tmp_path, neighbour_count, expected_power
):
    ook = create_emission(label="OOK", family="ook", f_low_hz=-2e3, f_high_hz=2e3)
    neighbour = create_emission(id=1, label="QPSK", family="psk", f_low_hz=5e3, f_high_hz=7e3)
    tone = np.exp(2j * np.pi * 6e3 / RATE * np.arange(RATE)).astype(np.complex64)
    report = save_emissions(tmp_path, [ook, *[neighbour] * neighbour_count], tone)[0][0]
    assert np.mean(np.abs(read_samples(report)[0]) ** 2) == pytest.approx(expected_power, abs=0.01)


def test_the_quota_spans_runs_and_deletes_only_unchanged_files_that_were_written(tmp_path):
    first, edited, third = (
        Path(report["iq_path"]) for report in save_emissions(tmp_path, create_bursts(3))[0]
    )
    edited.write_text(edited.read_text().replace("2FSK", "my doorbell"))
    (copy := first.with_name(first.name.replace("000000", "000009"))).write_text(first.read_text())
    kept = {copy, edited, edited.with_suffix(".sigmf-data")}
    reports, counts, _ = save_emissions(tmp_path, create_bursts(4), quota_mb=0.25)
    others = set(list_visible_files(tmp_path)) - kept
    assert all(path.exists() for path in kept)
    assert not first.exists()
    assert not third.exists()
    assert {str(p) for p in others if p.suffix == ".sigmf-meta"} == {
        r["iq_path"] for r in reports[2:]
    }
    assert sum(path.stat().st_size for path in others) <= 250_000
    assert counts == {"iq_saved": 4, "iq_unsaved": 0, "iq_deleted": 4}


def test_an_emission_over_the_quota_deletes_nothing(tmp_path):
    emissions = [*create_bursts(1), create_emission(id=1)]
    _, counts, warnings = save_emissions(tmp_path, emissions, quota_mb=0.2)
    assert counts == {"iq_saved": 1, "iq_unsaved": 1, "iq_deleted": 0}
    assert "larger than the quota" in warnings[0]


def test_a_stalled_disk_blocks_neither_samples_nor_the_exit(tmp_path, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(IqStore, "save", lambda *_: release.wait(TIMEOUT_S))
    monkeypatch.setattr(iq_saver, "MAX_QUEUED_COUNT", 2)
    monkeypatch.setattr(iq_saver, "DRAIN_TIMEOUT_S", 0.01)
    reports, counts, warnings = save_emissions(tmp_path, create_bursts(5))
    release.set()
    assert [bool(report["iq_path"]) for report in reports] == [True, True, False, False, False]
    assert (counts["iq_saved"], counts["iq_unsaved"]) == (0, 5)
    assert warnings == ["could not save 5 of 5 emissions: the disk or the CPU is too slow"]


def test_a_disk_that_fills_between_two_files_leaves_neither(tmp_path, monkeypatch):
    def fail_to_write(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fail_to_write)  # writes the metadata
    _, counts, warnings = save_emissions(tmp_path, create_bursts(2))
    assert (counts["iq_unsaved"], list(tmp_path.iterdir())) == (2, [])
    assert "No space left" in warnings[-1]


def test_space_is_reserved_for_the_log(tmp_path, monkeypatch):
    usage = iq_store.shutil.disk_usage(tmp_path)._replace(total=10**9, free=10**7)
    monkeypatch.setattr(iq_store.shutil, "disk_usage", lambda _: usage)
    assert "nearly full" in save_emissions(tmp_path, create_bursts(1))[2][-1]


def test_a_failed_write_leaves_the_log_whole(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(JsonLinesWriter(path := tmp_path / "log.jsonl")) as writer:
        writer.write(create_emission())
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 20, limits[1]))
        try:
            with pytest.raises(OSError, match=r"log\.jsonl"):
                writer.write(create_emission())
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert parse_records(path.read_text()) == [create_emission()]


def test_everything_opens_after_sigkill(recording_path, tmp_path, wser_command):
    directory, log_path = tmp_path / "bursts", tmp_path / "log.jsonl"
    command = ["wser", "live", "--source", recording_path, "--loop", "--log", log_path]
    with subprocess.Popen([*command, "--save-iq", directory], stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: len(list(directory.glob("*.sigmf-meta"))) > 1)
            with pytest.raises(WserError, match="another run is saving"):
                IqStore(directory)
        finally:
            process.kill()
    assert all(open_recording(path).sample_count for path in directory.glob("*.sigmf-meta"))
    assert json.loads(wser_command("report", log_path, "--json"))["emission_count"] > 1
    assert save_emissions(directory, create_bursts(1))[1]["iq_saved"] == 1
    assert [path.name for path in directory.glob(".*")] == [".wser-index.jsonl"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--save-iq", "bursts", "--iq-quota", "0"), "quota"),
        (("--save-iq", "bursts", "--iq-max-duration", "nan"), "saved length"),
        (("--save-iq", __file__), "no writable directory"),
        (("--loop",), "--loop is for a recording"),
    ],
)
def test_bad_options_are_refused(wser_command, tmp_path, monkeypatch, options, expected):
    monkeypatch.chdir(tmp_path)
    assert expected in get_error_line(wser_command, "-", "--rate", "250k", *options)
    assert list(tmp_path.iterdir()) == []
