import json

import numpy as np
import pytest
import sigmf
from scipy import signal

from wser import WserError, load
from wser.data.datasets import open_dataset
from wser.sensing.recognizer import Recognizer

RATE = 250_000


@pytest.fixture(scope="module")
def air():
    return load("air", threads=1)


def noise(rng, seconds):
    return rng.standard_normal(2 * int(seconds * RATE), np.float32).view(np.complex64) * np.float32(
        0.5**0.5
    )


def fsk(rng, seconds, hertz, baud=5000, deviation=8000):
    steps = rng.choice([-deviation, deviation], int(seconds * baud)).repeat(RATE // baud)
    return np.exp(2j * np.pi * np.cumsum(steps + hertz) / RATE)


def bpsk(rng, seconds, hertz):
    sent = signal.resample_poly(
        rng.choice([-1.0, 1.0], int(seconds * RATE / 25)), 25, 1, window=("kaiser", 3)
    )
    return sent / sent.std() * np.exp(2j * np.pi * hertz / RATE * np.arange(len(sent)))


def two_signals(rng):
    """Return 1.5 s with BPSK at -60 kHz throughout, and FSK at 40 kHz from 0.4 to 0.9 s."""
    samples = noise(rng, 1.5) + 2 * bpsk(rng, 1.5, -60e3) + 0.5
    samples[100_000:225_000] += 3 * fsk(rng, 0.5, 40e3)
    return (samples / 20).astype(np.complex64)


def finals(recognizer, *pieces):
    reports = [each for piece in pieces for each in recognizer.push(piece)] + recognizer.flush()
    return sorted((each for each in reports if each["final"]), key=lambda each: each["f_low_hz"])


def test_what_where_when_and_how_strong(air, rng):
    psk, burst = finals(Recognizer(air, RATE, 100e6), two_signals(rng))
    assert (psk["label"], psk["family"], burst["label"]) == ("BPSK", "psk", "2FSK")
    assert (psk["start_s"], psk["duration_s"]) == pytest.approx((0, 1.5), abs=0.01)
    assert (burst["start_s"], burst["duration_s"]) == pytest.approx((0.4, 0.5), abs=0.01)
    assert (psk["centre_hz"], burst["centre_hz"]) == pytest.approx(
        (100e6 - 60e3, 100e6 + 40e3), abs=1500
    )
    for emission, amplitude in ((psk, 2), (burst, 3)):
        noise_share = (emission["f_high_hz"] - emission["f_low_hz"]) / RATE
        assert emission["power_dbfs"] == pytest.approx(20 * np.log10(amplitude / 20), abs=1)
        assert emission["snr_db"] == pytest.approx(
            10 * np.log10(amplitude**2 / noise_share), abs=1.5
        )


def test_the_answer_depends_on_neither_cuts_nor_threads_nor_gain(air, rng):
    samples = two_signals(rng)
    expected = finals(Recognizer(air, RATE, threads=1), samples)
    assert finals(Recognizer(air, RATE, threads=3), *np.array_split(samples, 37)) == expected
    for gain in (1e-6, 1e6):
        assert [each["label"] for each in finals(Recognizer(air, RATE), samples * gain)] == [
            "BPSK",
            "2FSK",
        ]


def test_a_burst_too_short_to_lift_the_spectrum(air, rng):
    samples = noise(rng, 1)
    samples[90_000:90_600] += 4 * fsk(rng, 0.01, 50e3, baud=25_000, deviation=12_500)[:600]
    (burst,) = finals(Recognizer(air, RATE), samples)
    assert (burst["family"], burst["start_s"]) == ("fsk", pytest.approx(0.36, abs=0.002))


def test_the_far_apart_tones_of_fsk_are_one_emission(air, rng):
    samples = noise(rng, 1) + fsk(rng, 1, 30e3, baud=1000, deviation=12_000)
    (emission,) = finals(Recognizer(air, RATE), samples)
    assert emission["family"] == "fsk"
    assert emission["f_low_hz"] < 19e3 < 41e3 < emission["f_high_hz"]


def test_a_drop_in_level_leaves_no_hole(air, rng):
    sent = 10 * bpsk(rng, 1, 50e3)
    sent[75_000:] /= 3
    (emission,) = finals(Recognizer(air, RATE), noise(rng, 1) + sent)
    assert emission["duration_s"] == pytest.approx(1, abs=0.01)


def test_a_weak_burst_after_a_much_louder_one(air, rng):
    samples = noise(rng, 1)
    samples[10_000:20_000] += 100 * fsk(rng, 0.04, 40e3)
    samples[45_000:55_000] += 3 * fsk(rng, 0.04, 40e3)
    starts = sorted(each["start_s"] for each in finals(Recognizer(air, RATE), samples))
    assert starts == pytest.approx([0.04, 0.18], abs=0.005)


@pytest.mark.parametrize("level", [0.3, 7, 300])
def test_a_tone_is_a_carrier_at_any_level(air, rng, level):
    for hertz in rng.uniform(5e3, 110e3, 4):
        tone = level * np.exp(2j * np.pi * hertz / RATE * np.arange(RATE))
        (emission,) = finals(Recognizer(air, RATE, 0), noise(rng, 1) + tone)
        assert (emission["label"], emission["centre_hz"]) == (
            "carrier",
            pytest.approx(hertz, abs=150),
        )


@pytest.mark.parametrize("passband", [None, (0.02, 0.2), (0.5, 0.55), (0.001, 0.8)])
def test_noise_of_any_colour_with_a_dc_spike_gives_nothing(air, rng, passband):
    samples = noise(rng, 3)
    if passband:
        samples = 0.01 * samples + signal.sosfilt(
            signal.butter(8, passband, "bandpass", output="sos"), noise(rng, 3)
        )
    assert finals(Recognizer(air, RATE), samples + 1) == []


@pytest.mark.parametrize("count", [0, 1, 127, 200, 5000, 70_000])
@pytest.mark.parametrize("value", [0, 1, np.nan, np.inf, 3e38])
def test_dead_input_of_any_length_gives_nothing(air, count, value):
    for band in (None, (1e3, 9e3)):
        assert finals(Recognizer(air, RATE, band=band), np.full(count, value, np.complex64)) == []


def test_a_model_that_does_not_know_noise_is_refused():
    with pytest.raises(WserError, match="use air"):
        Recognizer(load("wsernet"), RATE)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_scene_of_stock_modulators(air, seed):
    pytest.importorskip("gnuradio")
    import stock_scene

    codes, sent = stock_scene.generate_scene(seed)
    emissions = finals(Recognizer(air, stock_scene.RATE), stock_scene.decode_cu8(codes))
    assert stock_scene.list_errors(sent, emissions) == []


@pytest.fixture
def recording(tmp_path, rng):
    two_signals(rng).tofile(path := tmp_path / "two_433.92M_250k.cf32")
    return path


def test_classify_prints_the_recognizers_emissions(air, recording, wser_command):
    expected = finals(Recognizer(air, RATE, 433.92e6), np.fromfile(recording, np.complex64))
    assert json.loads(wser_command("classify", recording, "--json"))["emissions"] == expected
    assert f"{expected[1]['centre_hz'] / 1e6:.4f}"[:7] in wser_command("classify", recording)
    (emission,) = json.loads(wser_command("classify", recording, "--band=28k:52k", "--json"))[
        "emissions"
    ]
    assert (emission["label"], emission["f_low_hz"], emission["start_s"]) == (
        "2FSK",
        28e3,
        pytest.approx(0.4, abs=0.01),
    )


def test_classify_reports_clipping(recording, wser_command):
    assert not json.loads(wser_command("classify", recording, "--json"))["clipped"]
    (np.fromfile(recording, np.float32) * 8).clip(-1, 1).tofile(recording)
    assert json.loads(wser_command("classify", recording, "--json"))["clipped"]


def test_a_plot_is_not_overwritten_unasked(recording, wser_command):
    wser_command("classify", recording, "--plot", plot := recording.with_suffix(".png"))
    assert plot.read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match="--overwrite"):
        wser_command("classify", recording, "--plot", plot)


def test_annotations_are_valid_sigmf_and_keep_what_was_there(recording, wser_command):
    wser_command("classify", recording, "--annotate")
    meta = recording.with_name(f"{recording.name}.sigmf-meta")
    document = json.loads(meta.read_text())
    document["annotations"].append(
        mine := {"core:sample_start": 200_000, "core:comment": "mine, née ours"}
    )
    meta.write_text(json.dumps(document))
    wser_command("classify", meta, "--annotate")
    opened = sigmf.fromfile(meta)
    opened.validate()
    psk, burst, kept = opened.get_annotations()
    assert (psk["core:label"], burst["core:label"], kept) == ("BPSK", "2FSK", mine)
    assert burst["core:sample_start"] == pytest.approx(100_000, abs=2000)
    assert burst["core:freq_lower_edge"] < 433.96e6 < burst["core:freq_upper_edge"]


def test_harvest_takes_the_users_labels_and_cuts_where_the_signal_is(
    air, recording, wser_command, tmp_path
):
    wser_command("classify", recording, "--annotate")
    with pytest.raises(SystemExit, match=r"no SigMF annotation with a core:label of yours"):
        wser_command("harvest", recording, tmp_path / "mine.h5")
    wser_command("classify", recording, "--band=28k:52k", "--label", "doorbell")
    wser_command("harvest", recording, tmp_path / "mine.h5")
    with open_dataset(tmp_path / "mine.h5") as dataset:
        assert dataset.classes == ("doorbell",)
        said = air(dataset.read(dataset.select_rows()).iq).probabilities.argmax(1)
    assert len(said) > 100
    assert np.mean(said == air.classes.index("2FSK")) > 0.8
    with pytest.raises(SystemExit, match="the dataset to write"):
        wser_command("harvest", recording, recording, "--overwrite")


def test_annotations_that_would_contradict_their_metadata_are_refused(recording, wser_command):
    wser_command("classify", recording, "--annotate")
    with pytest.raises(SystemExit, match="gives another sample rate"):
        wser_command("classify", recording, "--rate", "500k", "--label", "mine")


def test_naming_a_stretch_again_corrects_its_name(recording, wser_command):
    for name in ("becon", "beacon"):
        wser_command("classify", recording, "--band=28k:52k", "--label", name)
    document = json.loads(recording.with_name(f"{recording.name}.sigmf-meta").read_text())
    assert [each["core:label"] for each in document["annotations"]] == ["beacon"]
