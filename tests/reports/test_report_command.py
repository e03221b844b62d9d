"""`wser report`: runs, sensors, outages, baselines, CSV and the page."""

import csv
import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from support.logs import CENTRE_HZ, create_bursts, create_event, create_run, write_log
from support.signals import RATE, generate_fsk
from support.waiting import TIMEOUT_S

from wser.emissions.extraction import plan_extraction, write_sigmf

MARKUP = '</td><script>document.title="executed"</script><img src=x>'
SORT_SCRIPT = """
const frame = document.querySelector("iframe");
frame.onload = () => {
  const page = frame.contentDocument;
  const getColumn = index =>
    [...page.querySelector("tbody").rows].map(r => r.cells[index].textContent);
  const buttons = [...page.querySelectorAll("th button")], names = buttons.map(b => b.textContent);
  const index = names.indexOf("Count"), orders = [getColumn(index)];
  for (const _ of [1, 2]) { buttons[index].click(); orders.push(getColumn(index)); }
  const images = [...page.images].map(image => [image.className, image.naturalWidth > 0]);
  const labels = getColumn(names.indexOf("Label"));
  document.body.textContent = JSON.stringify({orders, images, labels, title: page.title});
};
frame.src = "page.html";
"""


@pytest.fixture
def get_report(wser_command):
    return lambda *arguments: json.loads(wser_command("report", *arguments, "--json"))


def list_outages(report):
    return [(o["start_s"], o["stop_s"], o["received_fraction"]) for o in report["outages"]]


def test_only_the_last_report_of_an_emission_counts(tmp_path, get_report, capsys):
    start, first, second, third = create_run(create_bursts([10, 20, 30], 0), has_stop=False)
    withdrawn = second | {"label": "unknown", "family": "unknown", "confidence": 0}
    interim = [report | {"final": False, "duration_s": 0.05} for report in (first, second, third)]
    path = write_log(tmp_path / "log", [start, *interim, first, withdrawn])
    path.write_text(path.read_text() + json.dumps(third)[:40])  # killed within a line
    report = get_report(path)
    (row,) = report["transmitters"]
    assert (row["count"], row["first_seen_s"], row["last_seen_s"]) == (2, 10, 30.05)
    assert row["first_seen_utc"] == "2030-01-01T00:00:10.000000Z"
    assert "skipped 1 malformed" in report["warnings"][0]
    assert "no stop" in report["outages"][0]["reason"]


def test_outages_are_listed_and_left_out_of_the_duty_cycle(tmp_path, get_report, wser_command):
    events = [
        create_event("heartbeat", 60, heard_s=60, skipped_s=0),
        create_event("heartbeat", 120, heard_s=60, skipped_s=30),
        create_event("heartbeat", 180, heard_s=60, skipped_s=30),
        create_event("gap", 200, reason="unplugged"),
        create_event("heartbeat", 240, heard_s=20, skipped_s=0),
        create_event("resume", 440, gap_s=240),
    ]
    starts = [*range(5, 200, 10), *range(445, 500, 10)]
    first = create_run(create_bursts(starts, 0, duration_s=1), 0, 500, events)
    second = create_run(create_bursts(range(905, 1000, 10), 0, duration_s=1), 900, 1000)
    report = get_report(path := write_log(tmp_path / "log", first, second))
    assert list_outages(report) == [(60, 180, 0.5), (200, 440, 0), (500, 900, 0)]
    (row,) = report["transmitters"]
    assert (row["count"], row["period_s"], row["observed_s"]) == (36, 10, 300)
    assert row["duty_cycle"] == 36 / 300
    assert "Deaf from 2030-01-01 00:03:20 for 0:04:00" in wser_command("report", path)


def test_two_sensors_with_different_gains_count_each_burst_once(tmp_path, get_report):
    paths = []
    for name, gain_db, error_hz in (("roof", 0, 0), ("attic", -15, 2e3)):
        strong = create_bursts(np.arange(1, 3600, 30), error_hz, power_dbfs=gain_db - 15)
        weak = create_bursts(np.arange(7.5, 3600, 47), error_hz, power_dbfs=gain_db - 30)
        paths.append(write_log(tmp_path / name, create_run(strong + weak)))
    rows = get_report(*paths)["transmitters"]
    assert sorted((r["count"], r["period_s"], len(r["logs"]), r["observed_s"]) for r in rows) == [
        (77, 47, 2, 3600),
        (120, 30, 2, 3600),
    ]


def test_a_sinks_log_has_no_events_and_restarts_its_ids(tmp_path, get_report):
    run = create_run(create_bursts([1, 11, 21], 5e4, time_utc=None, centre_hz=None))[1:-1]
    decision = {"label": "QPSK", "confidence": 0.5, "first_frame": 4}
    report = get_report(write_log(tmp_path / "log", run, [decision], run))
    (row,) = report["transmitters"]
    assert (report["run_count"], report["is_tuned"], row["centre_hz"]) == (2, False, 5e4)
    assert (row["count"], row["first_seen_utc"]) == (6, None)
    assert report["warnings"] == [
        f"{tmp_path / 'log'} has no heartbeats, so its outages are unknown"
    ]


def test_a_replays_times_are_those_of_its_recording(tmp_path, get_report):
    emissions = create_run(create_bursts([10, 20, 30], 0))[1:-1]
    start, stop = create_run([], 9000, 9005)
    heartbeat = create_event("heartbeat", 9005, heard_s=40, skipped_s=0)
    report = get_report(write_log(tmp_path / "log", [start, *emissions, heartbeat, stop]))
    assert (report["start_utc"], report["stop_s"]) == ("2030-01-01T00:00:00.000000Z", 40)
    assert report["outages"] == []


def test_a_scan_observes_each_frequency_for_its_share_of_the_time(tmp_path, get_report):
    bursts = create_bursts(range(0, 100, 5), 0, "WBFM", duration_s=1)
    run = create_run(bursts, 0, 100, scan_hz=[430e6, 439e6], scan_step_count=5)
    (row,) = get_report(write_log(tmp_path / "log", run))["transmitters"]
    assert (row["duty_cycle"], row["period_s"]) == (1, None)


def test_a_baseline_tells_new_from_gone_from_unobserved(tmp_path, get_report):
    starts = np.arange(1, 3600, 60)
    earlier = [create_bursts(starts + i, hz) for i, hz in enumerate((0, 50e3, 900e3))]
    earlier.append(create_bursts([100, 1900], -50e3))  # too rare to be expected in 10 minutes
    baseline = write_log(tmp_path / "old", create_run([b for bursts in earlier for b in bursts]))
    bursts = create_bursts(starts[:10], 1e3, power_dbfs=-45)
    bursts += create_bursts(starts[:10] + 5, 50e3, "2FSK")
    path = write_log(tmp_path / "new", create_run(bursts, 0, 600, sample_rate=250e3))
    report = get_report(path, "--baseline", baseline, "--csv", tmp_path / "out.csv")
    assert {
        key: [(row["centre_hz"] - CENTRE_HZ, row["family"]) for row in report[key]]
        for key in ("new", "gone", "unobserved")
    } == {
        "new": [(50e3, "fsk")],
        "gone": [(50e3, "ook")],
        "unobserved": [(-50e3, "ook"), (900e3, "ook")],
    }
    changes = [r["change"] for r in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())]
    assert changes == ["", "new", "gone", "unobserved", "unobserved"]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("a;+1", "a;'+1"),
        ("\t=1", "\\t=1"),
    ],
)
def test_csv_has_no_formulas(tmp_path, wser_command, label, expected):
    path = write_log(tmp_path / "log", create_run(create_bursts([1], 0, label, system=label)))
    wser_command("report", path, "--csv", tmp_path / "out.csv")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["label"], row["system"], row["power_dbfs"]) == (expected, expected, "-30.0")


def test_malformed_values_are_skipped(tmp_path, get_report):
    start, good, stop = create_run(create_bursts([1], 0))
    values = (None, "text", [], {"a": 1}, float("nan"), 1e300, 10**400)
    keys = ("duration_s", "f_low_hz", "snr_db")
    bad = [good | {key: value} for key in keys for value in values]
    bad = [record | {"id": index + 1} for index, record in enumerate(bad)]
    report = get_report(write_log(tmp_path / "log", [start, good, *bad, 5, [], {"event": 1}, stop]))
    assert report["emission_count"] == 1
    assert f"skipped {len(bad) + 3} malformed" in report["warnings"][0]


def test_mistakes_are_refused(tmp_path, wser_command):
    (path := tmp_path / "log").write_bytes(bytes(range(256)) * 1000)
    with pytest.raises(SystemExit, match="is not a log of emissions"):
        wser_command("report", path)
    with pytest.raises(SystemExit, match="is a log or another output"):
        wser_command("report", path, "--csv", path, "--overwrite")


@pytest.mark.parametrize("records", [[], create_run([])], ids=["empty", "quiet"])
def test_a_log_without_emissions_is_reported(tmp_path, wser_command, get_report, records):
    path = write_log(tmp_path / "log", records)
    assert get_report(path, "--html", tmp_path / "page.html")["transmitters"] == []
    assert wser_command("report", path).strip() in (tmp_path / "page.html").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_draws_sorts_and_keeps_text_as_text(tmp_path, wser_command):
    (tmp_path / "bursts").mkdir()
    saved = create_bursts(range(0, 100, 10), 40e3, "2FSK", iq_path="/moved/bursts/0.sigmf-meta")
    extraction = plan_extraction(saved[0], RATE, 0, range(RATE))
    samples = generate_fsk(1, 40e3)[: len(extraction.input_range)]
    write_sigmf(tmp_path / "bursts" / "0.sigmf-meta", extraction, extraction.tune([samples]))
    bursts = saved[-1:] + [burst | {"iq_path": "deleted.sigmf-meta"} for burst in saved[:-1]]
    bursts += create_bursts(range(3, 90, 10), 80e3, MARKUP) + create_bursts(range(100), -80e3)
    path = write_log(tmp_path / "<b>.jsonl", create_run(bursts, 0, 100))
    wser_command("report", path, "--html", tmp_path / "page.html")
    (driver := tmp_path / "driver.html").write_text(
        f"<iframe></iframe><script>{SORT_SCRIPT}</script>"
    )
    flags = "headless disable-gpu disable-background-networking disable-component-update "
    flags += "no-first-run allow-file-access-from-files dump-dom" + " no-sandbox" * (
        os.geteuid() == 0
    )
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/p",
    ]
    output = subprocess.run(
        [*command, driver.as_uri()], capture_output=True, text=True, timeout=TIMEOUT_S, check=True
    ).stdout
    result = json.loads(html.unescape(re.search(r"<body>(.*)</body>", output, re.S)[1]))
    assert result["orders"] == [["100", "10", "9"], ["9", "10", "100"], ["100", "10", "9"]]
    assert (result["labels"], result["title"]) == (
        ["OOK", "2FSK", MARKUP],
        "wser report: <b>.jsonl",
    )
    names = ["burst", "occupancy", "timeline", "timeline", "timeline"]
    assert sorted(result["images"]) == [[name, True] for name in names]
