"""Users' own networks, as Python files, entry points and ONNX files."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from wser import WserError, load
from wser.nets.model_file import read_model
from wser.nets.registry import build_network
from wser.signals.random_generator import RandomGenerator

NETWORK = """
from torch import nn

class Mine(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(2, 24, 5), nn.LayerNorm(24)
        self.out = nn.Linear(24, classes)

    def forward(self, frames):
        features = self.conv(frames)
        return self.out(self.norm((features.relu() + 0.1 * features).std(2)))

class Wrong(nn.Flatten):
    pass
"""
RECIPE = """
network: wsrnet
data: {base: rml22, classes: [BPSK, AM-DSB], snr_db: [10, 14]}
frames: 3200
batch: 32
validation_frames: 200
"""
FRAMES = RandomGenerator(0).complex_normal(7, 128).numpy() * 300


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "My Net.py").write_text(NETWORK)
    (tmp_path / "small.yaml").write_text(RECIPE)
    return tmp_path


def test_a_network_file_trains_and_its_model_runs_without_it(working_directory, wser_command):
    trained = json.loads(wser_command("train", "small.yaml", "--net", "My Net.py:Mine", "--json"))
    assert trained["accuracy"].keys() == {"fp32", "int8"}
    assert min(trained["accuracy"].values()) > 0.9
    (working_directory / "My Net.py").write_text("raise SystemExit('it was imported')")
    (working_directory / "data.yaml").write_text(
        "{base: rml22, classes: [BPSK, AM-DSB], snr_db: [10, 14]}"
    )
    command = ["evaluate", "data.yaml", "--model", "small.safetensors", "--json"]
    report = subprocess.check_output([sys.executable, "-m", "wser", *command])
    assert json.loads(report)["accuracy"] > 0.9


def test_a_network_file_federates(working_directory, wser_command):
    options = ["--frames", "200", "--rounds", "1", "--clients", "2", "--out", "mine.safetensors"]
    wser_command("simulate", "--net", "My Net.py:Mine", *options)
    assert read_model("mine.safetensors").graphs.keys() == {"classify"}


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("My Net.py", "name the class too"),
        ("absent.py:Mine", "does not exist"),
        ("My Net.py:Mien", "unknown class"),
        ("My Net.py:Wrong", r"gives \[3, 2, 128\] for 3 frames"),
    ],
)
def test_an_invalid_network_file_is_refused(working_directory, wser_command, option, cause):
    with pytest.raises(SystemExit, match=cause):
        wser_command("train", "small.yaml", "--net", option)


def test_a_recipe_imports_no_file(working_directory, wser_command):
    (working_directory / "untrusted.py").write_text("open('imported', 'w')")
    (working_directory / "small.yaml").write_text(RECIPE.replace("wsrnet", "untrusted.py:Mine"))
    with pytest.raises(SystemExit, match="is code"):
        wser_command("train", "small.yaml")
    assert not (working_directory / "imported").exists()


def test_an_entry_point_registers_a_network(tmp_path, monkeypatch):
    (tmp_path / "their_nets.py").write_text(NETWORK)
    (dist_info := tmp_path / "their_nets-1.dist-info").mkdir()
    (dist_info / "METADATA").write_text("Name: their-nets\nVersion: 1\n")
    (dist_info / "entry_points.txt").write_text("[wser.networks]\nTheirs = their_nets:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert build_network("wsenet+theirs", 7, 128)(torch.randn(3, 2, 128))[0].shape == (3, 7)


def export_classifier(
    path, shape, last_layer=None, dynamic=True, sidecar_text="classes: [a, b, c]"
):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Flatten(), nn.Linear(256, 3), last_layer or nn.Identity())
    axes = {"x": {0: "n"}} if dynamic else None
    torch.onnx.export(
        module, (torch.ones(shape),), path, input_names=["x"], dynamic_axes=axes, dynamo=False
    )
    if sidecar_text:
        path.with_suffix(".onnx.yaml").write_text(sidecar_text)
    return module[:2].requires_grad_(False)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
class TestOnnx:
    @pytest.mark.parametrize(
        ("shape", "last_layer", "dynamic"),
        [
            ((1, 2, 128), None, True),
            ((1, 2, 128), nn.LogSoftmax(1), False),
            ((4, 128, 2), nn.Softmax(1), False),
            ((1, 1, 2, 128), None, True),
            ((1, 2, 128, 1), nn.Softmax(1), True),
        ],
    )
    def test_common_input_layouts_give_the_graphs_output(
        self, tmp_path, shape, last_layer, dynamic
    ):
        logits = export_classifier(path := tmp_path / "theirs.onnx", shape, last_layer, dynamic)
        scaled = FRAMES / np.sqrt((np.abs(FRAMES) ** 2).mean(1, keepdims=True))
        parts = np.stack([scaled.real, scaled.imag], 2 if shape[1] == 128 else 1)
        frames = np.concatenate([FRAMES, np.zeros((1, 128)), np.full((1, 128), np.nan)])
        actual = load(path)(frames).probabilities
        np.testing.assert_allclose(actual[:7], logits(torch.tensor(parts)).softmax(1), atol=1e-5)
        np.testing.assert_allclose(actual[7:], 1 / 3)

    def test_radiomls_scaling_and_weights_in_a_second_file(self, tmp_path):
        path, description = tmp_path / "theirs.onnx", "classes: [a, b, c]\nscaling: unit_sum"
        logits = export_classifier(path, (1, 2, 128), sidecar_text=description)
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="theirs.data")
        scaled = FRAMES / np.abs(FRAMES).sum(1, keepdims=True)
        expected = logits(torch.tensor(np.stack([scaled.real, scaled.imag], 1))).softmax(1)
        np.testing.assert_allclose(load(path)(FRAMES).probabilities, expected, atol=1e-6)
        (tmp_path / "theirs.data").unlink()
        with pytest.raises(WserError, match="not a whole ONNX model"):
            load(path)

    def test_a_graph_inside_a_model_file_reads_no_other_file(self, working_directory):
        export_classifier(path := working_directory / "theirs.onnx", (1, 2, 128))
        file = read_model(path)
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="private")
        replace(file, graphs={"classify": path.read_bytes()}).save(
            working_directory / "sent.safetensors"
        )
        with pytest.raises(WserError, match="cannot load"):
            load("sent.safetensors")

    @pytest.mark.parametrize(
        ("shape", "sidecar_text", "cause"),
        [
            ((1, 2, 128), "", r"does not name its classes.*theirs\.onnx\.yaml"),
            ((1, 2, 128), "classes: [a, b]", "gives 3 numbers for a frame, but has 2"),
            ((1, 256), "classes: [a, b, c]", r"its input is \['n', 256\]"),
            ((1, 2, 128), "classes: [a, b, c]\nframe_length: 64", "length is 128"),
        ],
    )
    def test_an_incompatible_graph_is_refused(self, tmp_path, shape, sidecar_text, cause):
        export_classifier(path := tmp_path / "theirs.onnx", shape, sidecar_text=sidecar_text)
        with pytest.raises(WserError, match=cause):
            load(path)


def test_an_exported_model_can_be_loaded(working_directory, wser_command):
    wser_command("export", "lite", "lite.onnx")
    original, reloaded = load("lite", "cpu", "fp32"), load("lite.onnx")
    assert (reloaded.classes, reloaded.info.occupancy) == (
        original.classes,
        original.info.occupancy,
    )
    np.testing.assert_allclose(
        reloaded(FRAMES).probabilities, original(FRAMES).probabilities, atol=1e-3
    )
    with pytest.raises(SystemExit, match="run but not trained"):
        wser_command("train", "lite", "--start", "lite.onnx")
