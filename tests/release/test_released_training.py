"""The release's models, datasets and checkpoints open whole, and its training runs resume."""

import json

import numpy as np
import pytest
from safetensors import safe_open

import wser
from wser.data.datasets import open_dataset
from wser.nets.model_file import read_model

RELEASED_AIR_CLASSES = (
    *("BPSK", "QPSK", "8PSK", "QAM16", "QAM64", "2FSK", "GMSK", "4FSK", "OOK", "OFDM"),
    *("AM", "SSB", "NBFM", "WBFM", "carrier", "noise", "unknown"),
)
FINETUNE_COMMAND = ("train", "finetune", "--dataset", "beacon.h5", "--frames", 768)


def read_step_counts(checkpoint_path):
    """Return the run's step count, and the set of those that AdamW keeps for its parameters."""
    with safe_open(checkpoint_path, "np") as file:
        names = [name for name in file.keys() if name.endswith(".step")]  # noqa: SIM118
        return int(file.metadata()["step"]), {int(file.get_tensor(name)) for name in names}


@pytest.mark.parametrize(
    ("model", "dataset_path"), [("airnet", "beacon.h5"), ("tiny", "frames.h5")]
)
def test_a_model_gives_the_released_probabilities_on_a_released_dataset(model, dataset_path):
    expected = np.load("expected/outputs.npz")
    with open_dataset(dataset_path) as dataset:
        frames = dataset.read(dataset.select_rows())
    np.testing.assert_array_equal(frames.label, expected[f"{model}_label"])
    np.testing.assert_allclose(np.mean(abs(frames.iq) ** 2, 1), expected[f"{model}_power"], 1e-5)
    result = wser.load(f"{model}.safetensors", "cpu", "fp32")(frames.iq)
    np.testing.assert_allclose(result.probabilities, expected[f"{model}_probabilities"], atol=1e-4)


def test_a_dataset_keeps_its_splits_snrs_and_clean_frames():
    with open_dataset("frames.h5") as dataset:
        assert dataset.classes == ("BPSK", "GFSK", "AM-DSB")
        assert [len(dataset.select_rows(split)) for split in ("train", "validation", "test")] == [
            36,
            0,
            9,
        ]
        frames = dataset.read(dataset.select_rows())
    assert set(frames.snr_db) == {10, 12, 14}
    assert frames.clean.shape == frames.iq.shape == (45, 128)


@pytest.mark.parametrize("model", ["airnet", "tiny"])
def test_a_model_keeps_all_of_its_metadata(model, tmp_path):
    def read_metadata(path):
        with safe_open(path, "np") as file:
            return json.loads(file.metadata()["wser"])

    read_model(f"{model}.safetensors").save(tmp_path / "copy.safetensors")
    released = read_metadata(f"{model}.safetensors")
    assert released.items() <= read_metadata(tmp_path / "copy.safetensors").items()


def test_classify_runs_with_a_released_airnet_model(wser_command):
    assert read_model("airnet.safetensors").info.classes == (*RELEASED_AIR_CLASSES, "beacon")
    sample_path = wser.__path__[0] + "/data/sample.sigmf-meta"
    output = wser_command("classify", sample_path, "--model", "airnet.safetensors", "--json")
    emissions = sorted(json.loads(output)["emissions"], key=lambda emission: emission["f_low_hz"])
    assert [emission["family"] for emission in emissions] == ["fsk", "psk"]
    assert emissions[1]["label"] == "QPSK"


def test_a_finetuning_run_that_started_from_the_released_air_resumes(wser_command):
    checkpoint_path = "finetune.safetensors.checkpoint"
    assert read_step_counts(checkpoint_path) == (1, {1})
    wser_command(*FINETUNE_COMMAND, "--minutes", 0)
    assert read_step_counts(checkpoint_path) == (2, {2})
    assert json.loads(wser_command(*FINETUNE_COMMAND, "--json"))["finished"]
    # `airnet.safetensors` has the checkpoint's weights, which two warm-up steps hardly change.
    resumed, after_first_step = read_model("finetune.safetensors"), read_model("airnet.safetensors")
    assert resumed.info.classes == (*RELEASED_AIR_CLASSES, "beacon")
    for name, parameter in after_first_step.build_network().named_parameters():
        np.testing.assert_allclose(resumed.weights[name], parameter.detach(), atol=2e-3)


def test_a_training_run_with_non_default_recipe_keys_resumes(wser_command):
    wser_command("train", "tiny.yaml", "--out", "unfinished.safetensors", "--minutes", 0)
    assert read_step_counts("unfinished.safetensors.checkpoint") == (2, {2})
