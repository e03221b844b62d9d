"""Each file of `../shared/files` gives the result that its manifest expects."""

import csv
import json
import shlex
import shutil
import subprocess
import sys
from datetime import datetime, timezone
from pathlib import Path

import pytest
from dateutil.parser import isoparse

from wser.data.datasets import open_dataset

DIRECTORY = Path(__file__).parents[3] / "shared" / "files"
MANIFEST = DIRECTORY / "manifest.csv"
ROWS = list(csv.DictReader(MANIFEST.read_text().splitlines())) if MANIFEST.exists() else []
pytestmark = pytest.mark.skipif(not ROWS, reason="test data is absent: ../shared/files")

# What the manifest says in prose, in its `trait` column.
REFUSALS = {
    "example_cf32.sigmf-meta": "not cf32 samples, and look like cf64",
    "usrp_samples_short.dat": "not cf32 samples, and look like cs16",
    "hackrf_capture.iq": "not cu8 samples, and look like cs8",
    "g005_433.92M_250k.cu8": "web page",
    "ncd_only.sigmf": "samples are missing",
}
EMISSION_COUNTS = {
    "split_part2.sigmf-meta": 2,
    "meta_overflow.dat": 2,
    "repeated_bursts_433M_250k.cu8": 12,
}
SECONDS_AFTER_NOON = {
    "warmup.sigmf-meta": [0],
    "meta_overflow.dat": [0, 5],
    "rec.2024-05-01T12_00_00_000.wav": [0],
}
DURATIONS_S = {"baseband_433920000Hz_12-00-08_01-05-2024.wav": 0.096}
ANNOTATION_STARTS = {"split_part3.sigmf-meta": 1_000_000}
NOON = datetime(2024, 5, 1, 12, tzinfo=timezone.utc)


def assert_emissions(result, row):
    name, emissions = row["file"], result["emissions"]
    low_hz, high_hz = float(row["f_low_hz"]), float(row["f_high_hz"])
    assert result["sample_rate"] == float(row["sample_rate"])
    assert len(emissions) == EMISSION_COUNTS.get(name, 1)
    tunings_hz = set()
    for emission in emissions:
        edges_hz = emission["f_low_hz"], emission["f_high_hz"]
        assert emission["family"] == row["family"]
        assert edges_hz == pytest.approx((low_hz, high_hz), abs=(high_hz - low_hz) / 2)
        if emission["centre_hz"] is not None:
            tunings_hz.add(round(emission["centre_hz"] - sum(edges_hz) / 2))
    assert tunings_hz == {int(text) for text in row["tuned_hz"].split(";") if text}
    if name in SECONDS_AFTER_NOON:
        seconds = [
            (isoparse(emission["time_utc"]) - NOON).total_seconds() for emission in emissions
        ]
        assert seconds == pytest.approx(SECONDS_AFTER_NOON[name], abs=0.003)
    if name in DURATIONS_S:
        assert result["duration_s"] == pytest.approx(DURATIONS_S[name])


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_manifest_row(tmp_path, wser_command, row):
    name, options = row["file"], shlex.split(row["options"])
    for source in DIRECTORY.glob(f"{name.partition('.')[0]}*"):
        shutil.copyfile(source, tmp_path / source.name)
    path = tmp_path / name
    if name in REFUSALS:
        with pytest.raises(SystemExit, match=REFUSALS[name]):
            wser_command("classify", path, *options)
    elif options[:2] == ["wser", "harvest"]:
        wser_command("harvest", path, tmp_path / "out.h5")
        with open_dataset(tmp_path / "out.h5") as dataset:
            assert dataset.classes == ("remote",)
            assert len(dataset.select_rows()) > 10
    elif options[:1] == ["cat"]:
        command = [sys.executable, "-m", *options[options.index("wser") :], "--json"]
        output = subprocess.check_output(command, input=path.read_bytes(), timeout=600)
        assert_emissions(json.loads(output), row)
    else:
        assert_emissions(json.loads(wser_command("classify", path, *options, "--json")), row)
    if "--annotate" in options:
        (metadata_path,) = tmp_path.glob("*.sigmf-meta")
        (fields,) = json.loads(metadata_path.read_text())["annotations"]
        assert fields["core:sample_start"] == ANNOTATION_STARTS.get(name, 0)
