"""The catalogue, on signals framed as their specifications say."""

import json

import numpy as np
import pytest
from support.packets import (
    add_noise,
    encode_chips,
    hold_symbols,
    measure_width,
    modulate_fsk,
    parse_hex,
    tune_excerpt,
)
from support.signals import create_emission

from wser import WserError
from wser.analysis.catalogue import load_systems
from wser.analysis.excerpt import create_excerpt
from wser.analysis.measurement import measure_excerpt
from wser.families import get_family

DIBIT_LEVELS = np.array([1, 3, -1, -3]) / 3


def identify(rng, samples, sample_rate, label, width=None, **changes):
    width = width or measure_width(samples)
    noisy = add_noise(rng, samples, 20, width)
    excerpt, emission = tune_excerpt(noisy, sample_rate, width * sample_rate, label, **changes)
    measurement = measure_excerpt(excerpt, emission, load_systems())
    measurement.apply(emission)
    return emission, [candidate.system.name for candidate in measurement.candidates]


def generate_frames(rng, sync_bits, frame_bits, count):
    payloads = rng.integers(2, size=(count, frame_bits - len(sync_bits)))
    return np.concatenate([np.tile(sync_bits, (count, 1)), payloads], 1).ravel().astype(int)


def encode_nrzi(bits):
    return 2 * (np.cumsum(np.equal(bits, 0)) % 2) - 1


def modulate_4fsk(bits, deviation):
    return modulate_fsk(DIBIT_LEVELS[bits.reshape(-1, 2) @ [2, 1]], 10, deviation, 0.6)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize(
    ("name", "word", "frame_bits", "rate_hz"),
    [
        ("DMR", "DFF57D75DF5D", 288, 4800),
        ("P25", "5575F5FF77FF", 1728, 4800),
        ("NXDN", "CDF59", 384, 2400),
        ("dPMR", "5FF77D", 768, 2400),
        ("System Fusion", "D471C9634D", 960, 4800),
        ("M17", "FF5D", 384, 4800),
    ],
)
def test_a_sync_word_tells_4fsk_systems_apart(rng, name, word, frame_bits, rate_hz, is_mirrored):
    samples = modulate_4fsk(generate_frames(rng, parse_hex(word), frame_bits, 6), 0.042)
    emission, _ = identify(rng, samples.conj() if is_mirrored else samples, 10 * rate_hz, "4FSK")
    assert emission["system"] == name


def test_without_a_sync_word_several_fit_and_none_is_named(rng):
    emission, names = identify(rng, modulate_4fsk(rng.integers(2, size=15_000), 0.04), 48e3, "4FSK")
    assert (emission["system"], emission["system_confidence"]) == (None, None)
    assert {"DMR", "P25", "NXDN"} <= set(names)


@pytest.mark.parametrize(
    ("name", "start", "rate_hz", "deviation_hz"),
    [
        ("POCSAG", "AAAAAAAA7CD215D8", 1200, 4500),
        ("D-STAR", "5555555555557650", 4800, 1200),
        ("Z-Wave", "5555555555555555F0", 40e3, 20e3),
        ("Wireless M-Bus", "55555555543D", 100e3, 50e3),
        ("Radiosonde RS41", "555555086D53884469481F", 4800, 2400),
        (None, "AAAAAAAA2DD4", 100e3, 50e3),
        (None, "AAAAAAAAD391D391", 4800, 2400),
    ],
)
def test_binary_packets_are_named_by_their_sync_words(rng, name, start, rate_hz, deviation_hz):
    levels = 2 * generate_frames(rng, parse_hex(start), 500, 1) - 1
    samples = modulate_fsk(levels, 32, deviation_hz / rate_hz / 32, 0.6)
    assert identify(rng, samples, 32 * rate_hz, "2FSK")[0]["system"] == name


def test_ais_is_named_by_its_training_sequence_and_flag(rng):
    bits = generate_frames(rng, [0, 1] * 12 + [0, 1, 1, 1, 1, 1, 1, 0], 224, 1)
    samples = modulate_fsk(encode_nrzi(bits), 10, 0.025, 0.4)
    assert identify(rng, samples, 96e3, "GMSK")[0]["system"] == "AIS"


def test_audio_fsk_is_named_through_its_fm_or_am_carrier(rng):
    levels = encode_nrzi(generate_frames(rng, np.tile(parse_hex("7E"), 12), 600, 1))
    audio = modulate_fsk(1700 + 500 * levels, 40, 1 / 48e3).real
    emission, _ = identify(rng, modulate_fsk(audio, 1, 3000 / 48e3), 48e3, "NBFM")
    assert (emission["system"], emission["symbol_rate_hz"]) == ("APRS", 1200)

    header = np.unpackbits(np.frombuffer(b"\xff\xff\xab\x2a\x16\x16\x01", "u1"), bitorder="little")
    bits = generate_frames(rng, header, 400, 1)
    audio = modulate_fsk(np.where(np.diff(bits), 1200, 2400), 20, 1 / 48e3).real
    assert identify(rng, 1 + 0.8 * audio, 48e3, "AM", width=0.125)[0]["system"] == "ACARS"


@pytest.mark.parametrize(
    ("centre_hz", "name"), [(121.5e6, "Airband AM"), (27e6, None), (None, None)]
)
def test_am_is_named_only_by_its_band(rng, centre_hz, name):
    samples = 1 + 0.5 * np.sin(np.arange(20_000) * 0.1)
    assert identify(rng, samples, 48e3, "AM", 0.125, centre_hz=centre_hz)[0]["system"] == name


@pytest.mark.parametrize(
    ("name", "size", "carrier_count", "symbol_s"),
    [
        ("LTE", 512, 300, 1 / 15e3),
        ("Wi-Fi", 64, 52, 3.2e-6),
        ("DVB-T", 8192, 6816, 896e-6),
        (None, 512, 300, 50e-6),
    ],
)
def test_ofdm_is_named_by_its_symbol_length(rng, name, size, carrier_count, symbol_s):
    carriers = np.zeros((60_000 // size, 2 * size), complex)
    used = np.arange(carrier_count) - carrier_count // 2
    carriers[:, used] = 1j ** rng.integers(4, size=(len(carriers), carrier_count))
    symbols = np.fft.ifft(carriers) * 2 * size / carrier_count**0.5
    samples = np.concatenate([symbols[:, -size // 4 :], symbols], 1).ravel()
    assert identify(rng, samples, 2 * size / symbol_s, "OFDM")[0]["system"] == name


def test_mode_s_is_named_by_its_burst_duration(rng):
    chips = [*parse_hex("A140"), *encode_chips(rng.integers(2, size=112), "Manchester")]
    samples = hold_symbols([0] * 100 + chips + [0] * 100, 5)
    emission, _ = identify(rng, samples, 10e6, "OOK", width=0.25)
    assert (emission["system"], emission["symbol_rate_hz"]) == ("ADS-B", pytest.approx(2e6, 0.01))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [0, 1, 128, 131, 700, 30_001])
def test_degenerate_samples_are_measured_without_an_error(rng, length):
    noise = rng.standard_normal((length, 2)) @ [1, 1j]
    indices, systems = np.arange(length), load_systems()
    for samples in (
        0 * noise,
        1 + 0 * noise,
        noise * (indices == 0),
        noise * (indices % 97 < 2),
        noise,
    ):
        for label in (
            "2FSK",
            "4FSK",
            "QPSK",
            "OOK",
            "CSS",
            "OFDM",
            "AM",
            "NBFM",
            "WBFM",
            "unknown",
        ):
            for width_hz in (50, 9e3, 2e6):
                band = {"f_low_hz": 0, "f_high_hz": width_hz}
                emission = create_emission(label=label, family=get_family(label), **band)
                excerpt = create_excerpt(samples.astype(np.complex64), 4 * width_hz)
                measure_excerpt(excerpt, emission, systems).apply(emission)
                assert emission["system"] is None
                json.dumps(emission, allow_nan=False)


ENTRY = """systems:
- name: Gate opener
  specification: Its manual
  decoder: rtl_433
  modulations: [fsk]
  bandwidth_hz: [5e3, 50e3]
  symbol_rates_hz: [7000]
  sync_words: [AAAAD391D391]
"""


def test_a_users_catalogue_adds_to_the_shipped_one(rng, tmp_path, monkeypatch):
    shipped_names = {system.name for system in load_systems()}
    assert len(shipped_names) >= 40
    (path := tmp_path / "mine.yaml").write_text(ENTRY)
    monkeypatch.setenv("WSER_SYSTEMS", str(path))
    assert {system.name for system in load_systems()} == shipped_names | {"Gate opener"}
    levels = 2 * generate_frames(rng, parse_hex("AAAAAAD391D391"), 200, 1) - 1
    emission, _ = identify(rng, modulate_fsk(levels, 20, 0.03), 140e3, "2FSK")
    assert emission["system"] == "Gate opener"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("AAAAD391D391", "D391", "Gate opener: sync_words: D391 is under 20 symbols"),
        ("[5e3, 50e3]", "[50e3, 5e3]", "a range must be"),
        ("[7000]", "[0]", "must be above 0"),
        ("decoder", "decodr", "decodr"),
    ],
)
def test_a_bad_catalogue_is_refused_with_its_cause(tmp_path, monkeypatch, old, new, message):
    (path := tmp_path / "mine.yaml").write_text(ENTRY.replace(old, new))
    monkeypatch.setenv("WSER_SYSTEMS", str(path))
    with pytest.raises(WserError, match=f"WSER_SYSTEMS: .*mine.yaml.*{message}"):
        load_systems()
