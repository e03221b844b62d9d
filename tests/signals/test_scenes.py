"""The scene generator's labels, against measurements of its samples."""

import numpy as np
import pytest
import torch

from wser import WserError
from wser.recipes import load_recipe, parse_recipe
from wser.signals.air.transmitters import CLASSES, transmit
from wser.signals.audio import load_audio
from wser.signals.random_generator import RandomGenerator
from wser.signals.scenes.emissions import add_emissions
from wser.signals.scenes.layout import Layout, draw_layout
from wser.signals.scenes.source import SceneRecipe, SceneSource

LENGTH = 2**14


@pytest.fixture(scope="module")
def source():
    return SceneSource(load_recipe(SceneRecipe, "air"))


def synthesise_emissions(name, count=24, start=-0.1, duration=1.2):
    """Return the spectra and boxes of one emission a scene: 0.05 wide, at 0.2 and 20 dB."""
    values = CLASSES.index(name), 0.2, 0.05, 20, start, duration, 4
    layout = Layout(np.arange(count), *(np.full(count, value) for value in values))
    spectra = torch.zeros(count, LENGTH, dtype=torch.complex64)
    (boxes,) = add_emissions(RandomGenerator(3), load_audio(None), spectra, layout)
    return spectra, boxes


@pytest.mark.parametrize("name", [name for name in CLASSES if name not in ("noise", "carrier")])
def test_a_box_holds_its_emissions_power(name):
    spectra, boxes = synthesise_emissions(name)
    frequency, power = torch.fft.fftfreq(LENGTH), spectra.abs().square()
    is_inside = (frequency >= boxes.low[:, None]) & (frequency <= boxes.high[:, None])
    assert ((power * is_inside).sum(1) / power.sum(1)).median() > 0.9
    assert (boxes.high - boxes.low).median() < 0.07


@pytest.mark.parametrize("name", ["QPSK", "2FSK", "CSS"])
def test_snr_is_the_power_over_unit_noise_in_the_box(name):
    spectra, boxes = synthesise_emissions(name)
    measured_db = 10 * (spectra.abs().square().sum(1) / (boxes.high - boxes.low)).log10()
    assert (measured_db - boxes.snr_db).median().abs() < 1


def test_activity_marks_the_rows_of_a_burst():
    spectra, boxes = synthesise_emissions("QPSK", start=0.26, duration=0.23)
    assert boxes.activity.all(0).nonzero().flatten().tolist() == [4, 5, 6, 7]
    assert boxes.activity.sum(1).eq(4).all()
    row_power = torch.fft.ifft(spectra).abs().square().view(-1, 16, LENGTH // 16).mean(2)
    assert (row_power[:, 4:8].sum(1) > 0.99 * row_power.sum(1)).all()


def test_the_noise_density_is_that_of_the_samples_near_a_carrier(source):
    samples, boxes = source.generate_scenes(RandomGenerator(1), 200, LENGTH)
    power = torch.fft.fft(samples * torch.hann_window(LENGTH), norm="ortho").abs().square() / 0.375
    is_carrier = boxes.label == CLASSES.index("carrier")
    lines = boxes.select(is_carrier & ~torch.isin(boxes.scene, boxes.scene[~is_carrier]))
    offsets = torch.cat([torch.arange(-200, -120), torch.arange(120, 200)])  # past its phase noise
    bins = ((lines.low + lines.high) / 2 * LENGTH).long()[:, None] + offsets
    measured = power[lines.scene[:, None], bins].median(1).values / np.log(2)
    assert len(measured) > 8
    assert (10 * (measured / lines.noise_density).log10()).median().abs() < 1.5


def test_emissions_that_are_on_together_do_not_overlap(rng):
    _, layout = draw_layout(rng, 400, 2**16, (0, 50))
    is_continuous = (layout.duration > 1) & (layout.label != CLASSES.index("GMSK"))
    scene, centre, band = (
        column[is_continuous] for column in (layout.scene, layout.centre, layout.band)
    )
    gaps = np.diff(centre) - (band[1:] + band[:-1]) / 2
    assert len(gaps) > 500
    assert gaps[np.diff(scene) == 0].min() > 0


@pytest.mark.parametrize("length", [4096, 12_288])
def test_a_seed_gives_the_same_finite_scenes(source, length):
    first, second = (source.generate_scenes(RandomGenerator(5), 40, length) for _ in range(2))
    assert torch.equal(first.samples, second.samples)
    assert all(column.float().isfinite().all() for column in first.boxes)
    assert ((first.boxes.low >= -0.5) & (first.boxes.high <= 0.5)).all()
    is_real = ~first.samples.imag.any(1) & first.samples.real.any(1)
    assert is_real.any()
    assert (first.boxes.low[is_real[first.boxes.scene]] >= 0).all()


def test_css_sweeps_its_band_linearly():
    signal = transmit("CSS", RandomGenerator(0), load_audio(None), torch.full((8, 1), 0.25), LENGTH)
    frequency = (signal[:, 1:] * signal[:, :-1].conj()).angle() / (2 * np.pi)
    quartiles = frequency.quantile(torch.tensor([0.25, 0.75]), 1)
    np.testing.assert_allclose(quartiles.median(1).values, [-0.0625, 0.0625], atol=0.01)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"lengths": [5000]}, "multiples of 4096"),
        ({"lengths": []}, "lengths"),
        ({"snr_db": [9, 3]}, "snr_db"),
    ],
)
def test_a_bad_scene_recipe_names_its_field(fields, cause):
    with pytest.raises(WserError, match=cause):
        parse_recipe(SceneRecipe, {"base": "air", **fields})
