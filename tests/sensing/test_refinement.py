import numpy as np
import pytest
from scipy import signal

from wser.dsp.band import Band
from wser.dsp.channeliser import Channeliser
from wser.sensing.boxes import Box
from wser.sensing.checks.sidebands import detect_voice_family
from wser.sensing.refinement import refine_noise_density

RATE, LENGTH = 14_000, 3000
TIME_S = np.arange(LENGTH) / RATE


def generate_noise(rng, length):
    return rng.standard_normal((length, 2)) @ [1, 1j] / 2**0.5


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("am", "am"), ("fm", "fm"), ("carrier", None), ("neighbour", None), ("keyed", None)],
)
def test_only_symmetric_sidebands_on_a_steady_carrier_are_voice(rng, kind, expected):
    sections = signal.butter(4, (300, 2500), "bandpass", fs=RATE, output="sos")
    for offset_hz in rng.uniform(-200, 200, 20):
        audio = signal.sosfilt(sections, rng.standard_normal(LENGTH))
        audio *= 0.15 / audio.std()
        baseband = {
            "am": 1 + audio,
            "fm": np.exp(1.5j * audio),
            "carrier": 1,
            "neighbour": 1 + signal.hilbert(audio),
            "keyed": TIME_S % 0.05 < 0.025,
        }[kind]
        tuned = 5 * baseband * np.exp(2j * np.pi * offset_hz * TIME_S) + generate_noise(rng, LENGTH)
        assert detect_voice_family(tuned, RATE) == expected


@pytest.mark.parametrize(("estimate", "expected"), [(3, 1), (0.7, 1), (100, 100)])
def test_the_noise_density_is_measured_near_the_estimate(rng, estimate, expected):
    samples = generate_noise(rng, 2**16) + 30 * np.exp(0.2j * np.pi * np.arange(2**16))
    box = Box(Band(0.09, 0.11), 1, estimate, np.ones(16, bool), np.ones(11))
    refined = refine_noise_density(box, Channeliser(samples.astype(np.complex64), 0.5))
    assert refined.noise_density == pytest.approx(expected, rel=0.15)
