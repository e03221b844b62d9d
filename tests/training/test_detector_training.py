import json

import numpy as np
import pytest
import torch

from wser import WserError, load
from wser.dsp import boxes as layout
from wser.nets.detector import build_detector
from wser.nets.model_file import read_detector
from wser.signals.air.transmitters import CLASSES
from wser.signals.random_generator import RandomGenerator
from wser.signals.scenes.emissions import Boxes
from wser.signals.scenes.source import SceneRecipe
from wser.training.detector_loss import assign_cells
from wser.training.sampling import scenes
from wser.training.sampling.box_frames import BoxFrameSource

RECIPE = """
base: detector
scenes: {lengths: [4096]}
batch: 4
frames: 12
validation_frames: 100
"""


@pytest.fixture
def recipe_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "small.yaml").write_text(RECIPE)
    return path


def test_a_resumed_run_gives_the_same_detector_which_classify_takes(recipe_path, wser_command, rng):
    wser_command("train", recipe_path, "--out", "whole.safetensors")
    assert not json.loads(wser_command("train", recipe_path, "--minutes", 0, "--json"))["finished"]
    assert "Validation recall" in wser_command("train", recipe_path)
    whole, resumed = read_detector("whole.safetensors"), read_detector("small.safetensors")
    assert whole.weights_hash == resumed.weights_hash
    tone = np.exp(0.5j * np.arange(70_000)) + 0.1 * rng.standard_normal(70_000) * (1 + 1j)
    tone.astype(np.complex64).tofile("tone_433M_250k.cf32")
    assert "carrier" in wser_command("classify", "tone_433M_250k.cf32")
    # Three steps do not train a detector.
    output = wser_command("classify", "tone_433M_250k.cf32", "--detector", "small.safetensors")
    assert "No emission" in output


def test_a_detector_and_a_classifier_are_not_interchangeable(recipe_path, wser_command):
    with pytest.raises(WserError, match="is a detector, not a classifier"):
        load("detector")
    with pytest.raises(SystemExit, match="is not a detector"):
        wser_command("train", recipe_path, "--start", "air")


def test_every_box_has_a_positive_cell_near_its_centre(rng):
    width = torch.tensor(np.exp(rng.uniform(np.log(1e-4), 0, 2000)), dtype=torch.float32)
    centre = torch.tensor(rng.uniform(-0.5, 0.5, 2000), dtype=torch.float32) * (1 - width)
    boxes = Boxes(*[torch.zeros(2000)] * 7)._replace(
        low=centre - width / 2, high=centre + width / 2
    )
    cell, is_positive, is_near = assign_cells(boxes)
    centres, widths = map(torch.tensor, layout.get_cell_geometry())
    assert is_positive.any(1).all()
    assert (is_near | ~is_positive).all()
    is_within_box = (centres[cell] - centre[:, None]).abs() <= (width[:, None] / 2).maximum(
        widths[cell]
    )
    assert (is_within_box | ~is_positive).all()


def test_mirrored_spectrograms_are_those_of_the_conjugate_samples():
    from wser.dsp.spectrograms import compute_spectrograms, make_torch_ops

    samples, peak, ops = (
        RandomGenerator(0).complex_normal(1, 8192),
        torch.ones(1, 1),
        make_torch_ops("cpu"),
    )
    batch = scenes.SceneBatch(
        compute_spectrograms(samples, peak, ops), Boxes(*[torch.zeros(1)] * 7)
    )
    expected = compute_spectrograms(samples.conj_physical(), peak, ops)
    for actual, values in zip(scenes.mirror_scenes(batch).spectrograms[:3], expected, strict=False):
        torch.testing.assert_close(actual, values, atol=1e-3, rtol=1e-3)


def test_air_recognises_the_frames_at_the_detectors_boxes(monkeypatch):
    monkeypatch.setattr(scenes, "_CPU_SAMPLES_PER_LENGTH", 2**22)
    detector = build_detector(read_detector("detector"))
    source = BoxFrameSource(SceneRecipe((65_536,), (15, 40)), detector, 1024)
    frames, model = source.generate_frames(RandomGenerator(2**31), 400), load("air")
    labels = np.array(model.classes)[model(frames.iq.numpy()).probabilities.argmax(1)]
    assert np.mean(labels == np.array(CLASSES)[frames.label]) > 0.7
