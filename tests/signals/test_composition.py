import numpy as np
import pytest
import torch

from wser.signals.composition import BandComposer, add_to_spectra
from wser.signals.random_generator import RandomGenerator

LENGTH = 2**16


@pytest.mark.parametrize("centre", [-0.25, 0.125])
def test_a_signal_has_its_frequency_and_in_band_snr(centre):
    size, tone_bin, composer = 4096, 100, BandComposer(RandomGenerator(0), LENGTH)
    tone = torch.exp(2j * torch.pi * tone_bin / size * torch.arange(size))[None]
    composer.add_signal(tone, centre, occupancy=0.5, snr_db=20)
    power = np.abs(np.fft.fft(composer.compute_samples(), norm="forward")) ** 2
    assert np.fft.fftfreq(LENGTH)[power.argmax()] == centre + tone_bin / LENGTH
    assert power.sum() - power.max() == pytest.approx(1, rel=0.02)
    assert power.max() == pytest.approx(100 * 0.5 * size / LENGTH, rel=0.02)


def test_overlapping_bins_add_and_negative_bins_wrap_within_their_row():
    spectra = torch.zeros(2, 4, dtype=torch.complex64)
    rows, bins = torch.tensor([[1], [1]]), torch.tensor([[-1, 0], [0, 1]])
    add_to_spectra(spectra, rows, bins, torch.tensor([[1, 2j], [3, 4]]))
    assert spectra.tolist() == [[0, 0, 0, 0], [3 + 2j, 4, 0, 1]]
