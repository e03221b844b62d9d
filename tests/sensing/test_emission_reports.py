"""Which emissions the Recognizer reports, and their times and measurements."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from wser import WserError, load
from wser.nets.model_file import read_model
from wser.sensing.filters import EmissionFilter, parse_labels
from wser.sensing.recognizer import Recognizer, get_window_length

RATE = 250_000


@pytest.fixture(scope="module")
def air():
    return load("air", threads=1)


def generate_noise(rng, duration_s, rate=RATE):
    return rng.standard_normal((int(duration_s * rate), 2)) @ [1, 1j] / 2**0.5


def generate_tone(frequency_hz, length, rate=RATE):
    return np.exp(2j * np.pi * frequency_hz / rate * np.arange(length))


def generate_fsk(rng, length, frequency_hz, rate=RATE):
    deviations = rng.choice([-0.04, 0.04], length // 25 + 1).repeat(25)[:length]
    return np.exp(2j * np.pi * np.cumsum(deviations + frequency_hz / rate))


def generate_qpsk(rng, length, frequency_hz):
    symbols = rng.choice([1, 1j, -1, -1j], length // 20 + 1)
    pulses = signal.resample_poly(symbols, 20, 1, window=("kaiser", 4))[:length]
    return pulses / pulses.std() * generate_tone(frequency_hz, length)


def find_emissions(air, samples, rate=RATE, **options):
    recognizer = Recognizer(air, rate, threads=1, **options)
    reports = recognizer.push(samples.astype(np.complex64)) + recognizer.flush()
    emissions = [report for report in reports if report["final"] and report["confidence"]]
    return sorted(emissions, key=lambda emission: (emission["start_s"], emission["f_low_hz"]))


def get_width_hz(emission):
    return emission["f_high_hz"] - emission["f_low_hz"]


@pytest.mark.parametrize("rate", [RATE, 2_400_000])
def test_each_repeated_burst_is_one_emission_of_the_same_width(air, rng, rate):
    samples, starts_s = generate_noise(rng, 1.05, rate), 0.05 + 0.08 * np.arange(12)
    for start_s in starts_s:
        burst = generate_fsk(rng, rate // 100, 0.2 * rate, rate)
        samples[round(start_s * rate) :][: len(burst)] += rng.uniform(3, 10) * burst
    emissions = find_emissions(air, samples, rate)
    assert [emission["start_s"] for emission in emissions] == pytest.approx(starts_s, abs=2e-4)
    assert {emission["family"] for emission in emissions} == {"fsk"}
    widths_hz = [get_width_hz(emission) for emission in emissions]
    assert widths_hz == pytest.approx([np.median(widths_hz)] * 12, rel=0.2)


@pytest.mark.parametrize("rate", [RATE, 1_000_000])
@pytest.mark.parametrize("samples_before_the_edge", [1, 60, 1500, 2990])
def test_a_burst_across_a_windows_end_keeps_its_times(air, rng, rate, samples_before_the_edge):
    start = get_window_length(rate) - samples_before_the_edge
    samples = generate_noise(rng, 0.45, rate)
    samples[start : start + 3000] += 4 * generate_fsk(rng, 3000, -0.2 * rate, rate)
    (emission,) = find_emissions(air, samples, rate)
    times = emission["start_s"] * rate, emission["duration_s"] * rate
    assert times == pytest.approx((start, 3000), abs=25)


def test_a_burst_at_the_end_of_a_whole_window_is_reported(air, rng):
    samples = generate_noise(rng, 1)[: get_window_length(RATE)]
    samples[-3000:-500] += 4 * generate_fsk(rng, 2500, 50e3)
    assert [emission["family"] for emission in find_emissions(air, samples)] == ["fsk"]


@pytest.mark.parametrize("amplitude", [1, 6, 30])
def test_snr_is_exact_beside_a_distant_strong_carrier(air, rng, amplitude):
    samples = generate_noise(rng, 0.5) + 100 * generate_tone(-90e3, RATE // 2)
    samples += amplitude * generate_qpsk(rng, RATE // 2, 40e3)
    by_family = {emission["family"]: emission for emission in find_emissions(air, samples)}
    assert by_family.keys() == {"carrier", "psk"}
    for family, level in (("psk", amplitude), ("carrier", 100)):
        expected_db = 10 * np.log10(level**2 * RATE / get_width_hz(by_family[family]))
        assert by_family[family]["snr_db"] == pytest.approx(expected_db, abs=2)


def test_a_strong_carrier_does_not_mask_fsk(air, rng):
    samples = generate_noise(rng, 0.5) + 300 * generate_tone(-90_013, RATE // 2)
    emissions = find_emissions(air, samples + 2 * generate_fsk(rng, RATE // 2, 30e3))
    assert sorted(emission["family"] for emission in emissions) == ["carrier", "fsk"]


def test_a_strong_tone_in_eight_bits_is_one_carrier(air, rng):
    samples = 0.5 * generate_tone(672e3, 600_000, 2.4e6) + 0.01 * generate_noise(rng, 0.25, 2.4e6)
    codes = np.round(samples.view(float) * 127.5 + 127.5)
    (emission,) = find_emissions(air, ((codes - 127.5) / 127.5).view(complex), 2.4e6, centre_hz=0)
    assert (emission["label"], emission["centre_hz"]) == ("carrier", pytest.approx(672e3, abs=300))
    assert emission["power_dbfs"] == pytest.approx(-6, abs=0.5)


def test_a_weak_steady_line_is_reported_only_with_a_minimum_snr(air, rng):
    samples = generate_noise(rng, 1) + 0.12 * generate_tone(31e3, RATE)
    assert find_emissions(air, samples) == []
    (line,) = find_emissions(air, samples, emission_filter=EmissionFilter(min_snr_db=0))
    assert line["label"] == "carrier"


def test_a_pause_in_speech_does_not_split_fm(air, rng):
    time_s = np.arange(3 * RATE) / RATE
    audio = signal.sosfilt(
        signal.butter(4, (300, 3000), "bandpass", fs=RATE, output="sos"),
        rng.standard_normal(3 * RATE),
    )
    audio *= ((time_s < 0.8) | (time_s > 2)) / audio.std()
    sent = np.exp(2j * np.pi * np.cumsum(50e3 + 1200 * audio) / RATE)
    (emission,) = find_emissions(air, generate_noise(rng, 3) + 2 * sent)
    assert (emission["family"], emission["duration_s"]) == ("fm", pytest.approx(3, abs=0.02))


def test_an_emission_continues_under_a_model_with_other_classes(air, rng):
    file = read_model("air")
    weights = {
        name: values[:-2] if ".head." in name else values for name, values in file.weights.items()
    }
    smaller = replace(
        file, weights=weights, info=replace(file.info, classes=file.info.classes[:-2])
    )
    samples = (generate_noise(rng, 1) + 3 * generate_qpsk(rng, RATE, 40e3)).astype(np.complex64)
    recognizer = Recognizer(air, RATE, threads=1)
    reports = recognizer.push(samples[: RATE // 2]) + recognizer.collect()
    recognizer.set_model(load(smaller, precision="fp32", threads=1))
    reports += recognizer.push(samples[RATE // 2 :]) + recognizer.flush()
    (emission,) = [report for report in reports if report["final"]]
    assert (emission["label"], emission["duration_s"]) == ("QPSK", pytest.approx(1, abs=0.01))


def test_lora_is_css_and_eight_tones_are_mfsk(air, rng):
    chirps = (np.arange(1024) / 1024 + rng.random((120, 1))) % 1 - 0.5
    tones = (rng.integers(8, size=120).repeat(1024) - 3.5) / 512
    phases = np.cumsum([0.125 * chirps.ravel() - 0.25, tones + 0.2], 1)
    samples = generate_noise(rng, 1)[: phases.shape[1]] + 2 * np.exp(2j * np.pi * phases).sum(0)
    names = {(emission["label"], emission["family"]) for emission in find_emissions(air, samples)}
    assert names == {("CSS", "css"), ("MFSK", "fsk")}


@pytest.mark.parametrize("command", [("classify",), ("live", "--source")])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), {"psk", "fsk"}),
        (("--label-filter", "2fsk, OOK"), {"fsk"}),
        (("--label-filter", "PSK"), {"psk"}),
        (("--min-snr", 22), {"psk"}),
        (("--min-confidence", 1), set()),
    ],
)
def test_the_commands_filter_their_reports(rng, tmp_path, wser_command, command, options, expected):
    samples = generate_noise(rng, 0.3) + 8 * generate_qpsk(rng, 75_000, -60e3)
    samples += 2 * generate_fsk(rng, 75_000, 50e3)
    (samples / 50).astype(np.complex64).tofile(path := tmp_path / "two_433M_250k.cf32")
    output = wser_command(*command, path, *options, "--json")
    if command == ("classify",):
        emissions = json.loads(output)["emissions"]
    else:
        emissions = list(map(json.loads, output.splitlines()))
    assert {emission["family"] for emission in emissions} == expected


def test_a_bad_filter_names_its_cause(air):
    with pytest.raises(WserError, match="did you mean 'QPSK'"):
        Recognizer(air, RATE, emission_filter=EmissionFilter(parse_labels("qpks")))
    with pytest.raises(WserError, match="min_confidence must be from 0 to 1, not 90"):
        EmissionFilter(min_confidence=90)
    with pytest.raises(WserError, match="min_snr_db"):
        EmissionFilter(min_snr_db=float("nan"))
