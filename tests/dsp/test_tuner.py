import numpy as np
import pytest

from wser import WserError
from wser.dsp.band import Band
from wser.dsp.channeliser import Channeliser
from wser.dsp.tuner import Tuner

RATE = 1e6


def make_tone(frequency_hz, count, rate=RATE):
    return np.exp(2j * np.pi * frequency_hz / rate * np.arange(count)).astype(np.complex64)


def tune_all(tuner, samples, frame_length=1):
    return np.concatenate([tuner.push(samples), tuner.flush(frame_length)])


@pytest.mark.parametrize("band", [(100e3, 120e3), (-333e3, -20e3), (-5e5, 5e5), (-1e3, 2e3)])
def test_a_tone_keeps_its_level_and_phase_at_its_new_frequency(band):
    tuner, frequency_hz = Tuner(RATE, band), 0.3 * band[0] + 0.7 * band[1]
    tuned = tune_all(tuner, make_tone(frequency_hz, 500_000))
    assert tuner.output_rate == pytest.approx(2 * (band[1] - band[0]), rel=0.03)
    assert len(tuned) == pytest.approx(500_000 * tuner.ratio, abs=1)
    expected = make_tone(frequency_hz - tuner.centre_hz, len(tuned), tuner.output_rate)
    assert np.abs(tuned - expected)[200:-200].max() < 0.02


def test_an_adjacent_channel_is_attenuated():
    tuned = tune_all(Tuner(RATE, (100e3, 120e3)), make_tone(130_100, 200_000))
    assert np.abs(tuned[200:-200]).std() < 10 ** (-55 / 20)


def test_the_output_is_independent_of_chunk_sizes(rng):
    samples = rng.standard_normal(120_000, np.float32).view(np.complex64)
    for band in ((-2e5, 1e5), (3e4, 5e4)):
        tuner = Tuner(RATE, band)
        expected = tune_all(tuner, samples, 1024)
        parts = np.split(samples, np.sort(rng.integers(len(samples), size=40)))
        actual = np.concatenate([*map(tuner.push, parts), tuner.flush(1024)])
        assert len(actual) % 1024 == 0
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_a_nan_does_not_spread():
    samples = make_tone(1e4, 50_000)
    samples[20_000] = np.nan
    assert np.abs(np.abs(tune_all(Tuner(RATE, (0, 2e4)), samples))[100:-100] - 1).max() < 0.1


def test_the_channeliser_matches_the_tuner(rng):
    samples = rng.standard_normal(2**18, np.float32).view(np.complex64)
    streamed = tune_all(Tuner(RATE, (62_500, 125_000)), samples)
    tuned, _ = Channeliser(samples, 0.5).tune(Band(0.0625, 0.125))
    np.testing.assert_allclose(tuned[1000:5000], streamed[1000:5000], atol=0.01)


@pytest.mark.parametrize(
    ("rate", "band", "cause"),
    [
        (0, (0, 1), "sample_rate"),
        (RATE, (2, 1), "low below high"),
        (RATE, (433e6, 434e6), "relative to its centre"),
        (RATE, (0, 1), "at least"),
    ],
)
def test_impossible_bands_are_refused(rate, band, cause):
    with pytest.raises(WserError, match=cause):
        Tuner(rate, band)
