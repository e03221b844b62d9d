"""Symbol rates, deviations and pulse widths of generated signals with known values."""

import numpy as np
import pytest
from scipy import ndimage
from support.packets import (
    add_noise,
    encode_chips,
    hold_symbols,
    measure_width,
    modulate_fsk,
    modulate_psk,
    tune_excerpt,
)
from support.signals import RATE, generate_fsk, select_final

from wser import load
from wser.analysis import measurement
from wser.analysis.excerpt import ExcerptCollector, Fragment
from wser.analysis.parameters import measure_parameters
from wser.dsp.band import Band
from wser.sensing.recognizer import Recognizer

SAMPLE_RATE = 120_000


def measure(rng, samples, label, snr_db=18, width=None):
    width = width or measure_width(samples)
    noisy = add_noise(rng, samples, snr_db, width)
    excerpt, _ = tune_excerpt(noisy, SAMPLE_RATE, width * SAMPLE_RATE, label)
    return measure_parameters(excerpt, label, snr_db)


@pytest.mark.parametrize(
    ("label", "tone_count", "rate_hz", "deviation_hz", "bt"),
    [
        ("GMSK", 2, 9600, 2400, 0.5),
        ("2FSK", 2, 1200, 15_000, None),
        ("4FSK", 4, 4800, 1944, 0.6),
        ("MFSK", 8, 1250, 8750, None),
    ],
)
def test_fsk_has_its_rate_and_deviation(rng, label, tone_count, rate_hz, deviation_hz, bt):
    levels = rng.choice(np.linspace(-1, 1, tone_count), 1000)
    samples = modulate_fsk(levels, SAMPLE_RATE / rate_hz, deviation_hz / SAMPLE_RATE, bt)
    parameters = measure(rng, samples, label)
    assert parameters.symbol_rate_hz == pytest.approx(rate_hz, rel=0.005)
    assert parameters.deviation_hz == pytest.approx(deviation_hz, rel=0.1)


@pytest.mark.parametrize("snr_db", [9, 25])
def test_manchester_has_its_chip_rate_and_rtty_its_bit_rate(rng, snr_db):
    chips = 2 * np.array(encode_chips(rng.integers(2, size=1000), "Manchester")) - 1
    manchester = measure(rng, modulate_fsk(chips, 20, 0.02, 0.5), "2FSK", snr_db)
    assert manchester.symbol_rate_hz == pytest.approx(6000, rel=0.005)
    halves = [[-1, -1, *rng.choice([-1, 1], 5).repeat(2), 1, 1, 1] for _ in range(60)]
    rtty = measure(rng, modulate_fsk(np.ravel(halves), 20, 0.047), "2FSK", snr_db)
    assert rtty.symbol_rate_hz == pytest.approx(3000, rel=0.005)


def test_shaped_and_rectangular_psk_have_their_rates(rng):
    shaped = measure(rng, modulate_psk(rng, 4, 3000, 12, 0.25), "QPSK", 6)
    assert shaped == (pytest.approx(10_000, rel=0.001), None, None)
    rectangular = measure(rng, hold_symbols(rng.choice([-1, 1], 2000), 24), "BPSK", width=3 / 24)
    assert rectangular.symbol_rate_hz == pytest.approx(5000, rel=0.001)


def test_ook_has_its_pulse_widths(rng):
    chips = encode_chips(rng.integers(2, size=40), "PWM")
    parameters = measure(rng, hold_symbols(chips, 60), "OOK", width=5 / 60)
    assert parameters.pulse_widths_s == pytest.approx([500e-6, 1500e-6], rel=0.05)


@pytest.mark.parametrize("spreading_factor", [7, 9, 12])
def test_chirps_have_their_rate(rng, spreading_factor):
    length = 4 * 2**spreading_factor
    shifts = [0] * 8 + [*rng.integers(length, size=12)]
    frequency = np.ravel([np.roll(np.arange(length) / length - 0.5, shift) for shift in shifts])
    parameters = measure(rng, np.exp(2j * np.pi * frequency.cumsum() / 4), "CSS", width=0.26)
    assert parameters.symbol_rate_hz == pytest.approx(SAMPLE_RATE / length, rel=0.01)


@pytest.mark.parametrize("label", ["2FSK", "4FSK", "QPSK", "OOK", "CSS"])
def test_a_signal_without_symbols_has_no_rate(rng, label):
    speech = 4 * ndimage.gaussian_filter1d(rng.standard_normal(30_000), 6)
    assert measure(rng, modulate_fsk(speech, 1, 0.02), label).symbol_rate_hz is None


def test_fm_has_its_peak_deviation(rng):
    samples = modulate_fsk(np.sin(np.arange(30_000) * 0.03), 1, 5000 / SAMPLE_RATE)
    assert measure(rng, samples, "NBFM", 35).deviation_hz == pytest.approx(5000, rel=0.05)


def test_overlapping_fragments_of_other_rates_and_centres_join_into_one_tone():
    collector, tone = ExcerptCollector(), 0.1013
    for start, decimation, centre, gain in ((1000, 40, 0.1, 2.0), (33_000, 50, 0.102, 0.5j)):
        times = np.arange(0, 40_000, decimation)
        samples = np.exp(2j * np.pi * (tone * (start + times) - centre * times)) / gain
        collector.add(Fragment(samples.astype(np.complex64), decimation, centre, gain), start)
    excerpt = collector.build_excerpt(Band(0.095, 0.105), 1e6, 2**16)
    assert len(excerpt.samples) == 72_000 / 25
    residual = excerpt.samples * np.exp(-2j * np.pi * 0.0013 * 25 * np.arange(2880))
    assert np.abs(np.angle(residual[20:-20] / residual[100])).max() < 0.3


def test_the_recognizer_measures_once_however_the_stream_is_cut(monkeypatch):
    calls, measure_excerpt = [], measurement.measure_excerpt
    monkeypatch.setattr(
        measurement, "measure_excerpt", lambda *args: calls.append(1) or measure_excerpt(*args)
    )
    samples, model, results = generate_fsk(2.6, 40e3), load("air", "cpu", threads=1), []
    for threads, chunk_count in ((1, 1), (2, 37)):
        recognizer = Recognizer(model, RATE, threads=threads)
        chunks = np.array_split(samples, chunk_count)
        results.append([r for chunk in chunks for r in recognizer.push(chunk)] + recognizer.flush())
        recognizer.close()
    assert results[0] == results[1]
    assert len(calls) == 2
    (emission,) = select_final(results[0])
    assert results[0][1]["symbol_rate_hz"] == emission["symbol_rate_hz"] == pytest.approx(1e4, 1e-3)
    assert emission["deviation_hz"] == pytest.approx(5000, rel=0.1)
