"""`wser extract` and `wser analyze`, with rtl_433 as the judge."""

import glob
import json
import re
import shlex
import shutil
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
import sigmf
from scipy import signal
from support.packets import add_noise, encode_chips, hold_symbols, modulate_fsk, parse_hex
from support.signals import RATE, create_emission, generate_fsk, to_cu8

from wser.analysis.audio import demodulate_audio, write_wav
from wser.analysis.inspection import inspect_emission
from wser.analysis.packets import format_hex
from wser.data.recordings import open_recording
from wser.emissions.extraction import plan_decoder_extraction, read_tuned_chunks

ROOT = Path(__file__).parents[2]
requires_rtl_433 = pytest.mark.skipif(not shutil.which("rtl_433"), reason="rtl_433 is absent")


@pytest.fixture(autouse=True)
def work_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def burst_path():
    to_cu8(generate_fsk(0.4, 40e3, on=(0.1, 0.2))).tofile(path := Path("a_433.92M_250k.cu8"))
    return path


def shift(samples, offset_hz):
    return samples * np.exp(2j * np.pi * offset_hz / RATE * np.arange(len(samples)))


def run_command_line(wser_command, line):
    """Run commands joined by `&&`, and return the last one's output."""
    for command in line.split(" && "):
        program, *arguments = words = shlex.split(command)
        if program == "wser":
            output = wser_command(*arguments)
        else:
            words = [path for word in words for path in glob.glob(word) or [word]]  # noqa: PTH207
            words[0] = sys.executable if program == "python" else program
            output = subprocess.check_output(words, text=True, timeout=60)
    return output


def test_extract_writes_valid_sigmf_with_the_padding(wser_command, burst_path):
    (path,) = json.loads(wser_command("extract", burst_path, "out", "--json"))["files"]
    (stored := sigmf.sigmffile.fromfile(path)).validate()
    recording, (annotation,) = open_recording(Path(path)), stored.get_annotations()
    assert recording.centre_hz == pytest.approx(433.96e6, abs=2e3)
    assert recording.sample_count / recording.sample_rate == pytest.approx(0.16, abs=0.002)
    on_indices = np.flatnonzero(np.abs(stored.read_samples()) > 0.1)
    assert on_indices[0] == pytest.approx(annotation["core:sample_start"], abs=20)
    assert re.search(r"(9\.99\d|10|10\.01) kBd", annotation["core:comment"])
    with pytest.raises(SystemExit, match="--overwrite"):
        wser_command("extract", burst_path, "out")


@pytest.mark.parametrize("name", ["cu8", "cs8", "cs16", "cf32"])
def test_a_raw_file_is_read_by_its_name(wser_command, burst_path, name):
    wser_command("extract", burst_path, "out", "--out-format", name, "--out-rate", "62.5k")
    (path,) = Path("out").iterdir()
    recording = open_recording(path)
    assert (recording.sample_rate, recording.centre_hz) == (
        62_500,
        pytest.approx(433.96e6, abs=2e3),
    )
    amplitude = np.abs(recording.read(0, recording.sample_count))
    assert amplitude[2000:8000].mean() > 8 * amplitude[:1500].mean()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["extract", "out", "--id", "9"], "no emission has --id 9"),
        (["extract", "out", "--out-format", "mp3"], "mp3"),
        (["extract", "out", "--out-rate", "0"], "--out-rate must be from"),
        (["analyze", "--audio", "a.mp3"], "must end in .wav"),
        (["analyze", "--min-snr", "90"], "found no emission"),
    ],
)
def test_mistakes_are_named(wser_command, burst_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        wser_command(arguments[0], burst_path, *arguments[1:])
    assert not Path("out").exists()


def test_a_wide_output_leaves_out_a_concurrent_emission():
    ones = np.ones(RATE // 2)
    (shift(ones, 40e3) + shift(ones, 75e3)).astype(np.complex64).tofile("a_250k.cf32")
    emissions = [
        create_emission(duration_s=0.5),
        create_emission(id=1, f_low_hz=7e4, f_high_hz=8e4),
    ]
    recording = open_recording(Path("a_250k.cf32"))
    extraction = plan_decoder_extraction(recording, emissions[0], emissions, 250e3)
    samples = np.concatenate(list(read_tuned_chunks(recording, extraction)))
    assert np.abs(samples[2000:-2000]) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("second_tone", "label"), [("keyed", "2FSK"), ("steady", "OOK")])
def test_one_tone_of_wide_fsk_is_analysed_with_the_other(rng, second_tone, label):
    envelope = hold_symbols(parse_hex("aaaa2dd4c51b07e39f61"), 125)
    other = 1 - envelope if second_tone == "keyed" else np.full(len(envelope), 0.6)
    samples = np.pad(shift(envelope, 30e3) + shift(other, -30e3), 10_000)
    add_noise(rng, samples, 25, 1).tofile(path := Path("a_250k.cf32"))
    band = {"f_low_hz": 25e3, "f_high_hz": 35e3, "start_s": 0.04, "duration_s": 0.04}
    emission = create_emission(label="OOK", family="ook", **band)
    inspection = inspect_emission(open_recording(path), emission, ())
    assert inspection.emission["label"] == label
    assert format_hex(inspection.demodulation.packets[0].bits) == "aaaa2dd4c51b07e39f61"


@requires_rtl_433
@pytest.mark.parametrize(("family", "line_code"), [("ook", "PPM"), ("fsk", "NRZ")])
def test_the_suggested_command_gives_our_bits_in_rtl_433(wser_command, rng, family, line_code):
    chips = np.array(encode_chips(parse_hex(digits := "aaaaaaaa2dd4c51b07e39f61"), line_code))
    burst = hold_symbols(chips, 60) if family == "ook" else modulate_fsk(2 * chips - 1, 26, 0.07)
    samples = add_noise(rng, shift(np.pad(burst, 30_000), -30e3), 25, 1)
    to_cu8(samples / 2).tofile(name := "it's $(a b); 250k.cu8")
    result = json.loads(wser_command("analyze", name, "--plot", "a.png", "--json"))
    assert (result["line_code"], result["packets"][0]["hex"]) == (line_code, digits)
    assert digits[4:] in run_command_line(wser_command, result["command"])
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("label", "family", "width_hz"),
    [("AM", "am", 6e3), ("NBFM", "fm", 11e3), ("WBFM", "fm", 150e3), ("SSB", "am", 1800)],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_audio_has_the_transmitted_tones(label, family, width_hz, sign):
    times = np.arange(RATE // 2) / RATE
    tones = [1, 0.3, 0.2] @ np.exp(2j * np.pi * np.outer([270, 900, 2000], times)) / 1.5
    samples = {
        "AM": 1 + 0.8 * tones.real,
        "SSB": shift(tones if sign > 0 else tones.conj(), -sign * 1150),
    }.get(label, modulate_fsk(tones.real, 1, sign * width_hz / 3 / RATE))
    shift(samples, 10e3).astype(np.complex64).tofile("a_250k.cf32")
    band = {"f_low_hz": 10e3 - width_hz / 2, "f_high_hz": 10e3 + width_hz / 2}
    emission = create_emission(label=label, family=family, duration_s=0.5, **band)
    write_wav(Path("a.wav"), demodulate_audio(open_recording(Path("a_250k.cf32")), emission))
    with wave.open("a.wav") as file:
        rate, audio = file.getframerate(), np.frombuffer(file.readframes(10**6), np.int16)
    frequencies, power = signal.periodogram(audio, rate, "hann")
    peaks, _ = signal.find_peaks(power, 0.01 * power.max())
    assert frequencies[peaks] == pytest.approx([270, 900, 2000], abs=30)


@requires_rtl_433
def test_the_docs_commands_lead_to_the_bits_that_they_show(wser_command):
    text = (ROOT / "docs" / "analysis.md").read_text().partition("\n## Measurements")[0]
    Path("examples").symlink_to(ROOT / "examples")
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    outputs = [run_command_line(wser_command, line) for line in lines]
    (row,) = set(re.findall(r"\{\d+\}[0-9a-f]+", text))
    assert row in outputs[-3]
    assert row in outputs[-1]
