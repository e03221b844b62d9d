"""The spectrograms against closed forms, and the detector's back ends against each other."""

import numpy as np
import pytest
import torch
from scipy import special

from wser.dsp import boxes as layout
from wser.dsp import spectrograms
from wser.dsp.band import Band
from wser.dsp.channeliser import Channeliser
from wser.engine.detector import load_detector, make_torch_detector
from wser.engine.device import count_gpus
from wser.nets.model_file import read_detector

LENGTHS = [128, 5000, 65_536, 2**18]
UNIT_PEAK = np.ones((1, 1), np.float32)


def generate_noise(rng, length):
    return (rng.standard_normal(2 * length, np.float32) * np.float32(0.5**0.5)).view(np.complex64)


def generate_tone(frequency, length):
    return np.exp(2j * np.pi * frequency * np.arange(length)).astype(np.complex64)


@pytest.mark.parametrize("length", LENGTHS[1:])
def test_white_noise_has_unit_power_and_a_rayleigh_mean(rng, length):
    result = spectrograms.compute_spectrograms(generate_noise(rng, length)[None], UNIT_PEAK)
    assert [values.shape[1:] for values in result] == list(spectrograms.SHAPES)
    for pooled in result[:3]:
        assert pooled[0, :2].mean((1, 2)) == pytest.approx([1, np.pi**0.5 / 2], rel=0.05)


@pytest.mark.parametrize("position", [0.003, 0.5, 0.997])
@pytest.mark.parametrize("length", [50_001, 2**18])
def test_a_short_pulse_is_in_its_row_and_bin(length, position):
    samples = np.zeros(length, np.complex64)
    samples[int(position * length) :][:100] = generate_tone(0.25, 100)
    peaks = spectrograms.compute_spectrograms(samples[None], UNIT_PEAK).coarse[0, 2]
    row, column = np.unravel_index(peaks.argmax(), peaks.shape)
    assert (row, column) == (pytest.approx(position * 32 - 0.5, abs=1), 16)


def test_a_cyclic_prefix_raises_the_periodicity(rng):
    bodies = generate_noise(rng, 2**17).reshape(-1, 1024)
    windows = np.stack([bodies.ravel(), np.hstack([bodies[:, -128:], bodies]).ravel()[: 2**17]])
    of_noise, of_ofdm = spectrograms.compute_spectrograms(windows, UNIT_PEAK.repeat(2, 0)).summary[
        :, -1
    ]
    assert of_ofdm > of_noise + 0.7


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not count_gpus(), reason="no GPU"))],
)
def test_torch_agrees_with_onnx_runtime(rng, device):
    expected, actual = (
        load_detector(device="cpu"),
        make_torch_detector(read_detector("detector"), device),
    )
    for length in LENGTHS:
        symbols = rng.choice([-1, 1], length // 16 + 1).repeat(16)[:length].astype(np.float32)
        samples = generate_noise(rng, length) + 3 * symbols * generate_tone(0.2, length)
        first, second = expected(samples, 8.0), actual(samples, 8.0)
        np.testing.assert_allclose(
            *special.expit([first[layout.SCORE], second[layout.SCORE]]), atol=0.02
        )
        best = first[layout.SCORE].argmax()
        np.testing.assert_allclose(first[1:3, best], second[1:3, best], rtol=0.01)
    assert torch.is_grad_enabled()


@pytest.mark.parametrize("length", [10_007, 2**16, 2**18])
@pytest.mark.parametrize("frequency", [-0.3, 0.001, 0.48])
def test_the_channeliser_keeps_a_tones_level_and_the_noise_in_its_band(rng, length, frequency):
    band = Band(frequency - 0.015, frequency + 0.025)
    tuned, _ = Channeliser(generate_tone(frequency, length), 0.5).tune(band)
    middle = tuned[100:-100]
    np.testing.assert_allclose(np.abs(middle), 1, atol=0.02)
    offset = np.angle(np.vdot(middle[:-1], middle[1:])) / (2 * np.pi) * len(tuned) / length
    assert offset == pytest.approx(-0.005, abs=1e-4)
    tuned, noise_bandwidth = Channeliser(generate_noise(rng, length), 0.5).tune(band)
    assert np.mean(np.abs(tuned) ** 2) == pytest.approx(noise_bandwidth, rel=0.15)


def test_the_channeliser_keeps_a_real_tones_power():
    samples = generate_tone(0.125, 2**14).real.astype(np.complex64)
    tuned, _ = Channeliser(samples, 0.5).tune(Band(0.1, 0.15))
    assert np.mean(np.abs(tuned) ** 2) == pytest.approx(0.5, rel=0.01)
