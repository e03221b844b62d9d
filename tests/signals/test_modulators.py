"""Modulators, pulses and audio, against stock GNU Radio blocks and closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import welch

from wser.errors import WserError
from wser.recipes import load_recipe
from wser.signals.audio import AUDIO_RATE, AUDIO_RMS, load_audio
from wser.signals.modulators.constellations import CONSTELLATIONS, RML2018_CONSTELLATIONS
from wser.signals.modulators.pulses import compute_gaussian_gain, compute_rrc_gain, hold_symbols
from wser.signals.modulators.radioml import Transmission
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import DataRecipe
from wser.signals.waveforms import interpolate_knots

RECIPES = {
    name: load_recipe(DataRecipe, name) for name in ("rml22", "rml2016-like", "rml2018-like")
}


@pytest.fixture
def run_blocks():
    """Return a function that runs samples through stock blocks."""
    gr = pytest.importorskip("gnuradio.gr")
    from gnuradio import blocks

    def run(samples, *chain):
        kind = {
            "c": blocks.vector_source_c,
            "f": blocks.vector_source_f,
            "u": blocks.vector_source_b,
        }
        top, sink = gr.top_block(), blocks.vector_sink_c()
        top.connect(kind[samples.dtype.kind](samples.tolist()), *chain, sink)
        top.run()
        return np.array(sink.data())

    return run


def transmit(recipe, name, length):
    """Return a signal, and the message that it sends."""
    modulator, message_parts = RECIPES[recipe].modulators[name], []

    def create_recording_reader(*arguments):
        reader = modulator.message(*arguments)
        return lambda items: message_parts.append(reader(items)) or message_parts[-1]

    transmission = Transmission(
        replace(modulator, message=create_recording_reader), RandomGenerator(1), load_audio(None)
    )
    return transmission.take(length)[0].numpy(), torch.cat(message_parts, 1)[0].numpy()


def align_reference(actual, reference):
    """Return the slice of `reference` that best matches `actual`."""
    lags = range(len(reference) - len(actual) + 1)
    lag = min(lags, key=lambda lag: np.abs(reference[lag : lag + len(actual)] - actual).sum())
    return reference[lag : lag + len(actual)]


def compute_phase_steps(signal):
    return signal[1:] * signal[:-1].conj()


def assert_same_spectrum(actual, reference):
    actual, reference = (
        welch(values, nperseg=64, return_onesided=False, detrend=False)[1]
        for values in (actual, reference)
    )
    strong = reference > reference.max() / 100
    assert np.abs(10 * np.log10(actual / reference))[strong].max() < 0.5
    assert actual[~strong].sum() <= 2 * reference[~strong].sum()


@pytest.mark.parametrize(
    ("recipe", "name"),
    [*(("rml22", name) for name in CONSTELLATIONS), ("rml2018-like", "128APSK")],
)
def test_linear_modulations_match_gnu_radios_rrc_filter(run_blocks, recipe, name):
    from gnuradio.filter import fir_filter_ccf, firdes, interp_fir_filter_ccf

    step = RECIPES[recipe].samples_per_symbol
    signal, symbols = transmit(recipe, name, 2000 * step)
    taps = np.array(firdes.root_raised_cosine(step, step, 1, 0.35, 22 * step + 1))
    actual = signal[: -20 * step]
    reference = align_reference(actual, run_blocks(symbols, interp_fir_filter_ccf(step, taps)))
    assert np.abs(actual - reference).max() < 0.02  # the stock filter is truncated
    assert_same_spectrum(actual, reference)

    matched = run_blocks(signal, fir_filter_ccf(1, taps / step))[30 * step :]
    errors = [
        np.abs(align_reference(matched[phase::step], symbols) - matched[phase::step]).max()
        for phase in range(step)
    ]
    assert min(errors) < 0.02


@pytest.mark.parametrize(
    ("recipe", "name", "block", "tolerance"),
    [
        ("rml22", "CPFSK", lambda a, d: a.cpfsk_bc(0.5, 1, 2), 0.001),
        ("rml2016-like", "CPFSK", lambda a, d: a.cpfsk_bc(0.5, 1, 8), 0.001),
        ("rml22", "GFSK", lambda a, d: d.gfsk_mod(2, 1.57, 0.3, do_unpack=False), 0.01),
        ("rml2016-like", "GFSK", lambda a, d: d.gfsk_mod(8, 0.1, 0.35, do_unpack=False), 0.003),
        ("rml2018-like", "GMSK", lambda a, d: d.gmsk_mod(8, 0.35, do_unpack=False), 0.001),
    ],
)
def test_fsk_phase_steps_match_gnu_radio(run_blocks, recipe, name, block, tolerance):
    from gnuradio import analog, digital

    step = RECIPES[recipe].samples_per_symbol
    signal, signs = transmit(recipe, name, 2000 * step)
    reference = run_blocks((signs > 0).astype(np.uint8), block(analog, digital))
    assert (
        np.abs(
            compute_phase_steps(signal)
            - align_reference(compute_phase_steps(signal), compute_phase_steps(reference))
        ).max()
        < tolerance
    )
    assert_same_spectrum(signal, reference)
    decided = [np.sign(compute_phase_steps(signal).imag[phase::step]) for phase in range(step)]
    assert any((align_reference(values, signs) == values).all() for values in decided)


@pytest.mark.parametrize(("recipe", "rate"), [("rml22", AUDIO_RATE), ("rml2016-like", 200_000)])
def test_wbfm_phase_steps_match_gnu_radio(run_blocks, recipe, rate):
    from gnuradio import analog

    signal, audio = transmit(recipe, "WBFM", 20_000)
    reference = run_blocks(audio, analog.wfm_tx(rate, rate))
    assert audio.std() > 0.03
    assert (
        np.abs(
            compute_phase_steps(signal)
            - align_reference(compute_phase_steps(signal), compute_phase_steps(reference))
        ).max()
        < 0.01
    )


def test_am_is_one_plus_the_audio():
    signal, audio = transmit("rml22", "AM-DSB", 5000)
    assert np.array_equal(signal, 1 + audio[:5000])


@pytest.mark.parametrize(
    ("recipe", "name", "upper_fraction"),
    [
        ("rml2016-like", "AM-SSB", 1),
        ("rml2018-like", "AM-SSB-WC", 1),
        ("rml2018-like", "AM-DSB-SC", 0.5),
    ],
)
def test_am_has_the_expected_sideband_powers(recipe, name, upper_fraction):
    signal = transmit(recipe, name, 2**17)[0]
    upper, lower = np.split(np.abs(np.fft.fft(signal - signal.mean())) ** 2, 2)
    assert upper.sum() / (upper.sum() + lower.sum()) == pytest.approx(upper_fraction, abs=0.01)


def test_oqpsk_is_qpsk_with_q_half_a_symbol_late():
    signal, symbols = transmit("rml2018-like", "OQPSK", 4000)
    qpsk = RECIPES["rml2018-like"].modulators["QPSK"].shape(torch.from_numpy(symbols)[None])[0]
    realigned = signal.real[:-4] + 1j * signal.imag[4:]
    assert np.abs(realigned - align_reference(realigned, qpsk.numpy())).max() < 0.01


@pytest.mark.parametrize(
    ("recipe", "name"),
    [
        *(("rml22", name) for name in ("QAM16", "GFSK", "WBFM", "AM-DSB")),
        ("rml2016-like", "AM-SSB"),
    ],
)
def test_a_transmission_is_continuous_across_chunks(recipe, name):
    modulator = RECIPES[recipe].modulators[name]
    single, chunked = (
        Transmission(modulator, RandomGenerator(3), load_audio(None)) for _ in range(2)
    )
    joined = torch.cat([chunked.take(length) for length in (2, 998, 64, 936)], 1)
    assert (joined - single.take(2000)).abs().max() < 0.01


def test_rml22_constellations_have_the_powers_of_a_mean_magnitude_of_one():
    powers = {name: np.mean(np.abs(points) ** 2) for name, points in CONSTELLATIONS.items()}
    expected = {"BPSK": 1, "QPSK": 1, "8PSK": 1, "PAM4": 1.25, "QAM16": 1.116, "QAM64": 1.135}
    assert powers == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("name", RML2018_CONSTELLATIONS)
def test_rml2018_constellations_have_the_points_that_they_are_named_for(name):
    order = {"OOK": 2, "BPSK": 2, "QPSK": 4}.get(name) or int(name.rstrip("APSKQM"))
    points = RML2018_CONSTELLATIONS[name]
    assert len(set(np.round(points, 4))) == order
    assert np.mean(np.abs(points) ** 2) == pytest.approx(1)


@pytest.mark.parametrize("roll_off", [0.15, 0.35, 0.9])
def test_pulses_meet_nyquists_criterion_and_fill_the_stated_band(roll_off):
    frequency = torch.linspace(0, 1, 10_001)
    power = compute_rrc_gain(frequency, roll_off) ** 2
    assert (power + power.flip(0)).numpy() == pytest.approx(1, abs=1e-5)
    band = 2 * frequency[power.cumsum(0) < 0.99 * power.sum()].max().item()
    occupancy = replace(RECIPES["rml22"], roll_off=roll_off).occupancy
    assert occupancy == pytest.approx(band / 2, rel=0.02)


def test_the_gaussian_filter_halves_the_power_at_its_bt():
    assert compute_gaussian_gain(torch.tensor([0, 0.3]), 0.3).tolist() == pytest.approx(
        [1, math.sqrt(0.5)]
    )


def test_a_sample_across_a_symbol_transition_is_interpolated():
    pulses = hold_symbols(
        torch.tensor([[1.0, -1, 1]]), torch.tensor([[0.4]]), torch.tensor([[0.1]]), 5
    )
    assert pulses[0].tolist() == pytest.approx([1, 1, -0.5, -1, -0.5], abs=1e-5)


@pytest.mark.parametrize("count", [2, 5, 100])
def test_knots_are_interpolated_linearly(rng, count):
    knots = rng.standard_normal(count).astype(np.float32)
    expected = np.interp(np.linspace(0, count - 1, 300), range(count), knots)
    assert interpolate_knots(torch.from_numpy(knots)[None], 300)[0].numpy() == pytest.approx(
        expected, abs=1e-4
    )


def test_procedural_speech_has_a_voices_level_band_and_pauses():
    samples = load_audio(None).samples.numpy()
    frequency, density = welch(samples, AUDIO_RATE)
    levels = samples.reshape(-1, 8192).std(1)
    assert samples.std() == pytest.approx(AUDIO_RMS, rel=0.01)
    assert density[frequency < 4000].sum() > 0.9 * density.sum()
    assert np.mean(levels < AUDIO_RMS / 30) == pytest.approx(1 / 8, abs=0.04)


def test_a_sound_file_keeps_its_pitch_at_any_rate(tmp_path):
    soundfile.write(
        tmp_path / "tone.wav", np.sin(2 * np.pi * 1000 / 8000 * np.arange(16_000)), 8000
    )
    excerpt = (
        load_audio(tmp_path / "tone.wav")
        .draw_excerpts(RandomGenerator(0), 1, 3000, 30_000)[0]
        .numpy()
    )
    assert np.abs(np.fft.rfft(excerpt)).argmax() == 100


def test_silence_and_text_are_not_audio(tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(16_000), 8000)
    (tmp_path / "notes.wav").write_text("not a sound")
    for name, cause in (("silent.wav", "silent"), ("notes.wav", "not a sound file")):
        with pytest.raises(WserError, match=cause):
            load_audio(tmp_path / name)
