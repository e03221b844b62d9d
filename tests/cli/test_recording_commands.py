"""`wser classify` and `wser harvest` on recordings: input, annotations and labels."""

import gzip
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import sigmf
import soundfile
from support.recording_files import (
    encode_samples,
    generate_signal,
    read_samples,
    read_sidecar,
    write_raw,
    write_sigmf,
)

from wser import WserError
from wser.data import recordings
from wser.data.datasets import open_dataset
from wser.data.recordings import open_recording
from wser.emissions import annotations

RATE = 500_000
FSK_BAND, PSK_BAND = "--band=70k:130k", "--band=-165k:-135k"


@pytest.fixture
def classify(wser_command):
    return lambda *arguments: json.loads(wser_command("classify", *arguments, "--json"))


@pytest.fixture
def fsk(rng):
    """2FSK at +100 kHz."""
    return generate_signal(rng, sample_count=40_000)


@pytest.fixture
def two_signals(rng, fsk):
    return (fsk + generate_signal(rng, "psk", -0.3, len(fsk))) / 2


@pytest.fixture
def capture_path(tmp_path, fsk):
    return write_raw(tmp_path / "cap_868M_500k.cu8", fsk, "cu8")


def list_labels(path):
    return sorted(fields["core:label"] for fields in read_sidecar(path)["annotations"])


def assert_one_fsk_emission(result):
    (emission,) = result["emissions"]
    assert emission["family"] == "fsk"
    assert (emission["f_low_hz"] + emission["f_high_hz"]) / 2 == pytest.approx(100e3, abs=8e3)


def test_classify_says_how_it_read_the_file(capture_path, wser_command, classify):
    first_line = wser_command("classify", capture_path).splitlines()[0]
    assert first_line == "cu8 at 500 kS/s, tuned to 868 MHz, 0.08 s"
    result = classify(capture_path, "--rate", "1M")
    assert (result["sample_format"], result["tuned_hz"]) == ("cu8", 868e6)
    assert result["warnings"] == [
        "--rate gives the sample rate 1 MS/s, but the file name gives 500 kS/s: using 1 MS/s"
    ]


@pytest.mark.parametrize("rate", ["1e15", "1e-300", "0", "-1M"])
@pytest.mark.parametrize("command", [("classify",), ("live", "--source")])
def test_an_impossible_rate_is_refused(capture_path, wser_command, command, rate):
    with pytest.raises(SystemExit, match="sample_rate must be"):
        wser_command(*command, capture_path, f"--rate={rate}")


@pytest.fixture
def pipe_to_stdin(monkeypatch):
    """Return a function that makes standard input a pipe, and writes bytes to it."""
    read_descriptor, write_descriptor = os.pipe()

    def write_all(content):
        with os.fdopen(write_descriptor, "wb") as pipe:
            pipe.write(content)

    with os.fdopen(read_descriptor) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        yield lambda data: threading.Thread(target=write_all, args=[data], daemon=True).start()


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_classify_reads_standard_input(capture_path, classify, pipe_to_stdin, name):
    pipe_to_stdin(capture_path.read_bytes())
    piped = classify(name, "--rate", "500k", "--format", "cu8", "--freq", "868M")
    assert piped == classify(capture_path)
    assert_one_fsk_emission(piped)


def test_a_piped_file_with_a_header_needs_no_options(tmp_path, fsk, classify, pipe_to_stdin):
    soundfile.write(path := tmp_path / "a.wav", fsk.view(float).reshape(-1, 2), RATE)
    pipe_to_stdin(gzip.compress(path.read_bytes()))
    assert_one_fsk_emission(classify("-"))


@pytest.fixture
def fifo(tmp_path):
    """Yield a named pipe's path, and a descriptor that keeps it open for writing."""
    os.mkfifo(path := tmp_path / "fifo")
    with os.fdopen(os.open(path, os.O_RDWR), "wb", buffering=0) as writer:
        yield path, writer


def test_a_pipe_that_never_ends_is_refused_for_a_missing_option(fifo, fsk, classify):
    path, writer = fifo
    writer.write(encode_samples(fsk[:4000], "cu8"))
    with pytest.raises(SystemExit, match="give --rate"):
        classify(path, "--format", "cu8")
    with pytest.raises(SystemExit, match="need a file, not a pipe"):
        classify(path, "--annotate")


def test_live_reads_standard_input_as_classify_does(
    capture_path, classify, wser_command, pipe_to_stdin
):
    pipe_to_stdin(capture_path.read_bytes())
    options = ("--rate", "500k", "--format", "cu8", "--freq", "868M", "--json")
    reports = map(json.loads, wser_command("live", "--source", "-", *options).splitlines())
    expected = classify(capture_path)
    assert_one_fsk_emission(expected)
    assert [report for report in reports if report["final"]] == expected["emissions"]


def test_live_outlasts_a_silent_pipe_and_ends_at_its_duration(
    tmp_path, fifo, wser_command, monkeypatch
):
    monkeypatch.setattr("wser.sensing.stream_supervisor.READ_TIMEOUT_S", 0)
    options = (
        "--rate",
        "500k",
        "--format",
        "cu8",
        "--duration",
        0.3,
        "--log",
        tmp_path / "a.jsonl",
    )
    wser_command("live", "--source", fifo[0], *options)
    events = list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines()))
    assert [event["event"] for event in events] == ["start", "heartbeat", "stop"]
    assert events[-1]["reason"] == "duration"


def test_a_sample_stream_times_out_and_joins_split_samples(fifo, fsk):
    path, writer = fifo
    data = encode_samples(fsk[:6000], "cs16")
    with closing(recordings.SampleStream(path, recordings.ReadOptions(RATE, "cs16"))) as stream:
        assert stream.read(0) is None
        writer.write(data[:20_001])
        first = stream.read(60)
        writer.write(data[20_001:] + b"\0")
        writer.close()
        np.testing.assert_allclose(np.concatenate([first, stream.read(60)]), fsk[:6000], atol=1e-4)
        with pytest.raises(EOFError):
            stream.read(60)


def test_a_sample_stream_refuses_a_wrong_format(fifo, fsk):
    path, writer = fifo
    writer.write(encode_samples(fsk[:10_000], "cs8"))
    stream = recordings.SampleStream(path, recordings.ReadOptions(RATE, "cu8"))
    with closing(stream), pytest.raises(WserError, match="look like cs8"):
        stream.read(60)


@pytest.mark.parametrize("named_suffix", ["", ".sigmf-meta"])
def test_a_renamed_file_wins_over_the_name_in_its_sidecar(
    tmp_path, rng, capture_path, classify, named_suffix
):
    expected = classify(capture_path, "--annotate")
    renamed_path = capture_path.rename(tmp_path / "monday.cu8")
    (tmp_path / f"{capture_path.name}.sigmf-meta").rename(tmp_path / "monday.cu8.sigmf-meta")
    write_raw(capture_path, generate_signal(rng, "psk", -0.3), "cu8")
    assert classify(f"{renamed_path}{named_suffix}", "--annotate") == expected
    assert read_sidecar(renamed_path)["global"]["core:dataset"] == "monday.cu8"


def test_a_corrected_label_replaces_the_old_one_only(tmp_path, two_signals, classify):
    path = write_raw(tmp_path / "a_868M_500k.cs16", two_signals, "cs16")
    classify(path, "--annotate")
    classify(path, PSK_BAND, "--label", "meter")
    classify(path, FSK_BAND, "--label", "becon")
    metadata = read_sidecar(path)
    foreign = metadata["annotations"][0] | {"core:label": "other", "core:generator": "an editor"}
    metadata["annotations"].append(foreign)
    (tmp_path / f"{path.name}.sigmf-meta").write_text(json.dumps(metadata))
    classify(path, "--band=65k:140k", "--label", "beacon")
    assert list_labels(path) == ["beacon", "meter", "other"]


def test_a_label_without_a_band_needs_a_single_signal(
    tmp_path, two_signals, capture_path, classify
):
    classify(capture_path, "--label", "beacon")
    assert list_labels(capture_path) == ["beacon"]
    path = write_raw(tmp_path / "a_868M_500k.cs16", two_signals, "cs16")
    with pytest.raises(SystemExit, match=r"signals in 2 bands.*--band=-?\d+:-?\d+"):
        classify(path, "--label", "beacon")
    assert not list(tmp_path.glob(f"{path.name}.*"))


# Each process pauses before it writes, until the other is there too or is locked out.
CONCURRENT_LABEL = """
import sys, time
from pathlib import Path
from wser import files
from wser.cli import main
from wser.emissions import annotations

directory, label = Path(sys.argv[2]).parent, sys.argv[-1]

def wrap(function, must_wait):
    def wrapper(*arguments):
        (directory / f"arrived-{label}").touch()
        while must_wait and len(list(directory.glob("arrived-*"))) < 2:
            time.sleep(0.01)
        return function(*arguments)
    return wrapper

annotations.atomic_path = wrap(files.atomic_path, must_wait=True)
annotations.lock_output = wrap(lambda path, _: files.lock_output(path, 600), must_wait=False)
main()
"""


def test_concurrent_labels_are_both_kept(tmp_path, two_signals):
    path = write_raw(tmp_path / "a_868M_500k.cs16", two_signals, "cs16")
    commands = [
        [sys.executable, "-c", CONCURRENT_LABEL, "classify", path, band, "--label", label]
        for band, label in ((FSK_BAND, "beacon"), (PSK_BAND, "meter"))
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda command: subprocess.check_output(command, timeout=600), commands))
    assert list_labels(path) == ["beacon", "meter"]


@pytest.mark.parametrize("name", ["a.wav", "a.cs16.gz", "a.npy", "a.npz"])
def test_any_format_can_be_labelled_and_harvested(tmp_path, fsk, classify, wser_command, name):
    path = tmp_path / name
    {
        "a.wav": lambda: soundfile.write(path, fsk.view(float).reshape(-1, 2), RATE, "PCM_24"),
        "a.cs16.gz": lambda: path.write_bytes(gzip.compress(encode_samples(fsk, "cs16"))),
        "a.npy": lambda: np.save(path, fsk),
        "a.npz": lambda: np.savez(path, iq=fsk),
    }[name]()
    classify(path, "--rate", RATE, "--freq", "868M", "--label", "beacon")
    sigmf.SigMFFile(read_sidecar(path)).validate()
    for named_path in (path, f"{path}.sigmf-meta"):
        recording = open_recording(named_path)
        assert (recording.sample_rate, recording.centre_hz) == (RATE, 868e6)
        np.testing.assert_allclose(read_samples(recording), fsk, atol=1e-4)
    output = wser_command("harvest", path, tmp_path / "out.h5", "--json")
    assert json.loads(output)["by_class"]["beacon"] > 10


def test_a_label_stays_with_its_channel(tmp_path, rng, fsk, classify, wser_command):
    channels = np.stack([generate_signal(rng, "psk", -0.3, len(fsk)), fsk], 1)
    path = write_sigmf(tmp_path, channels.ravel(), RATE, num_channels=2)
    assert_one_fsk_emission(classify(path, "--channel", 1, "--label", "beacon"))
    with pytest.raises(SystemExit, match="give --channel 1"):
        wser_command("harvest", path, tmp_path / "out.h5")
    assert "beacon" in wser_command("harvest", path, tmp_path / "out.h5", "--channel", 1)


def test_annotations_count_from_the_sigmf_offset(tmp_path, rng, fsk, classify, wser_command):
    samples = np.pad(fsk, (30_000, 0)) + 0.01 * rng.normal(size=140_000).view(complex)
    path = write_sigmf(tmp_path, samples, RATE, [{"sample_start": 5_000_000}], offset=5_000_000)
    classify(path, FSK_BAND, "--label", "beacon")
    (fields,) = json.loads(path.read_text())["annotations"]
    assert fields["core:sample_start"] == pytest.approx(5_030_000, abs=1500)
    assert "frames of beacon" in wser_command("harvest", path, tmp_path / "out.h5")


@pytest.mark.parametrize(
    ("second_capture", "fields"),
    [({}, {}), ({"frequency": 2e8}, {"sample_count": 30_000})],
    ids=["no sample_count", "retune"],
)
def test_an_annotation_ends_with_its_capture(tmp_path, fsk, second_capture, fields):
    captures = [{"frequency": 1e8}, {"sample_start": 15_000} | second_capture]
    edges = {"freq_lower_edge": 100.07e6, "freq_upper_edge": 100.13e6}
    stored = [{"sample_start": 1000, "label": "beacon"} | edges | fields]
    recording = open_recording(write_sigmf(tmp_path, fsk, RATE, captures, stored))
    assert annotations.read_annotations(recording, find_band=None) == [
        (0, "beacon", 1000, 14_000, 70e3, 130e3)
    ]


def test_harvest_finds_the_band_of_an_annotation_without_edges(
    tmp_path, fsk, two_signals, wser_command
):
    from wser import load

    stored = [{"sample_start": 0, "label": "beacon"}]
    wser_command("harvest", write_sigmf(tmp_path, fsk, RATE, [{}], stored), tmp_path / "out.h5")
    model = load("air", threads=1)
    with open_dataset(tmp_path / "out.h5") as dataset:
        predictions = model(dataset.read(dataset.select_rows()).iq).probabilities.argmax(1)
    assert np.mean(predictions == model.classes.index("2FSK")) > 0.7
    path = write_sigmf(tmp_path, two_signals, RATE, [{}], stored)
    with pytest.raises(SystemExit, match="no frequency edges, and its samples hold 2 signals"):
        wser_command("harvest", path, tmp_path / "other.h5")


def test_contiguous_captures_give_one_emission_and_a_gap_two(tmp_path, fsk, classify):
    captures = [
        {"sample_start": start, "datetime": f"2025-03-09T17:45:{start / RATE:09.6f}Z"}
        for start in range(0, len(fsk), 4000)
    ]
    assert_one_fsk_emission(classify(write_sigmf(tmp_path, fsk, RATE, captures)))
    captures[1:] = [{"sample_start": 20_000, "global_index": 20_000 + 3 * RATE}]
    emissions = classify(write_sigmf(tmp_path, fsk, RATE, captures))["emissions"]
    seconds = [float(emission["time_utc"][17:-1]) for emission in emissions]
    assert seconds == pytest.approx([0, 3.04], abs=0.003)
