"""Class names from a file cannot control the terminal or break an SVG."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import safetensors.numpy

from wser import load
from wser.nets.model_file import resolve_model_path

NAME, ESCAPED_NAME = "π/4\x1b[2J\x07\x9b", r"π/4\x1b[2J\x07\x9b"


@pytest.fixture
def dataset_path(tmp_path, rng):
    iq = rng.standard_normal((8, 256), np.float32).view(np.complex64)
    np.savez(tmp_path / "data.npz", iq=iq, label=np.zeros(8, int), classes=[NAME], snr_db=[0] * 8)
    return tmp_path / "data.npz"


@pytest.fixture
def renamed_model_path(tmp_path):
    with safetensors.safe_open(resolve_model_path("lite"), "np") as file:
        description = json.loads(file.metadata()["wser"])
    description["classes"][0] = NAME
    weights, path = (
        safetensors.numpy.load_file(resolve_model_path("lite")),
        tmp_path / "model.safetensors",
    )
    safetensors.numpy.save_file(weights, path, {"wser": json.dumps(description)})
    return path


@pytest.mark.parametrize("command", ["inspect", "evaluate"])
def test_tables_and_plots_show_escapes(
    wser_command, dataset_path, renamed_model_path, tmp_path, command
):
    options = ["--model", renamed_model_path] if command == "evaluate" else []
    output = wser_command(command, dataset_path, *options, "--plot", tmp_path / "plot.svg")
    assert ESCAPED_NAME in output
    assert "\x1b" not in output
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")


def test_a_models_classes_are_escaped(renamed_model_path):
    assert load(renamed_model_path).classes[0] == ESCAPED_NAME


def test_an_error_message_is_escaped(wser_command, tmp_path):
    with pytest.raises(SystemExit) as caught:
        wser_command("inspect", tmp_path / NAME)
    assert ESCAPED_NAME in str(caught.value)
