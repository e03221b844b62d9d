"""`train` and `evaluate` report held-out accuracy, or say that they do not."""

import json
from dataclasses import replace

import numpy as np
import pytest

from wser.data.datasets import DatasetWriter, open_dataset
from wser.data.generation import write_dataset
from wser.nets.model_file import read_model
from wser.recipes import load_recipe
from wser.signals.source import DataRecipe

FRAME_COUNT = 200
TRAINING_RECIPE = "network: lite\nframes: 64\nbatch: 32\nvalidation_frames: 100\n"


def generate_dataset(path, name="rml22", **changes):
    settings = {"classes": ("BPSK", "QPSK"), "snr_db": (10, 10), "frames_per_cell": 100}
    recipe = replace(load_recipe(DataRecipe, name), **settings | changes)
    write_dataset(recipe, path)
    return recipe


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.yaml").write_text(TRAINING_RECIPE)


@pytest.fixture
def evaluate(wser_command):
    return lambda *arguments: json.loads(wser_command("evaluate", *arguments, "--json"))


def test_no_accuracy_is_given_without_held_out_frames(wser_command, evaluate, tmp_path):
    generate_dataset(tmp_path / "all.h5", split=(100, 0, 0))
    generate_dataset(tmp_path / "other.h5", split=(100, 0, 0), seed=1)
    output = wser_command("train", "model.yaml", "--dataset", "all.h5")
    assert "%" not in output
    assert "no validation frames" in output
    assert read_model("model.safetensors").info.accuracy == {}

    model = ("--model", "model.safetensors")
    (tmp_path / "all.h5").rename("renamed.h5")
    with pytest.raises(SystemExit, match="no held-out split"):
        evaluate("renamed.h5", *model)
    report = evaluate("renamed.h5", *model, "--model", "lite", "--split", "all")
    assert [entry["includes_training_frames"] for entry in report["models"]] == [True, False]
    assert "Includes training frames" in wser_command(
        "evaluate", "renamed.h5", *model, "--split", "train"
    )
    report = evaluate("other.h5", *model)
    assert (report["frames"], report["warnings"]) == (FRAME_COUNT, [])


@pytest.mark.parametrize("training_file", ["data.pkl", "data.h5"])
def test_a_pickles_training_frames_are_not_scored(wser_command, evaluate, tmp_path, training_file):
    generate_dataset(tmp_path / "data.h5")
    wser_command("export", "data.h5", "data.pkl")
    wser_command("train", "model.yaml", "--dataset", training_file)
    report = evaluate("data.pkl", "--model", "model.safetensors")
    assert (report["frames"], report["split"], report["warnings"]) == (40, "test", [])
    assert evaluate("data.pkl", "--model", "lite")["frames"] == FRAME_COUNT


def test_a_fine_tuned_model_inherits_its_starting_models_training_frames(
    wser_command, evaluate, tmp_path
):
    generate_dataset(tmp_path / "first.h5", split=(90, 10, 0))
    generate_dataset(tmp_path / "second.h5", seed=1)
    wser_command("train", "model.yaml", "--dataset", "first.h5", "--out", "first.safetensors")
    wser_command("train", "model.yaml", "--dataset", "second.h5", "--start", "first.safetensors")
    report = evaluate("first.h5", "--model", "model.safetensors")
    assert (report["frames"], report["split"]) == (20, "validation")


def test_a_model_without_fingerprints_is_scored_on_held_out_frames(
    wser_command, evaluate, tmp_path
):
    generate_dataset(tmp_path / "data.h5", split=(100, 0, 0))
    wser_command("export", "data.h5", "data.pkl")
    model = read_model("lite")
    info = replace(model.info, recipe=model.info.recipe | {"dataset": "data.h5"})
    replace(model, info=info).save(tmp_path / "model.safetensors")
    assert evaluate("data.pkl", "--model", "model.safetensors")["frames"] == 40
    with pytest.raises(SystemExit, match="no held-out split"):
        evaluate("data.h5", "--model", "model.safetensors")


def test_the_data_hash_identifies_the_scored_frames_and_labels(wser_command, evaluate, tmp_path):
    generate_dataset(tmp_path / "data.h5")
    generate_dataset(tmp_path / "same.h5")
    generate_dataset(tmp_path / "seed.h5", seed=1)
    with open_dataset("data.h5") as dataset, DatasetWriter("relabelled.h5") as writer:
        frames = dataset.read(np.arange(FRAME_COUNT))
        writer.append(frames._replace(label=1 - frames.label), dataset.split)
    selections = [["data.h5"], ["seed.h5"], ["relabelled.h5"], ["data.h5", "--classes", "BPSK"]]
    hashes = [evaluate(*selection, "--model", "lite")["data_hash"] for selection in selections]
    assert len(set(hashes)) == len(selections)
    assert hashes[0] in wser_command("evaluate", "same.h5", "--model", "lite")


@pytest.mark.parametrize("data", ["data.yaml", "data.h5", "data.pkl"])
@pytest.mark.parametrize("samples_per_symbol", [2, 3, 8])
def test_other_samples_per_symbol_are_flagged(
    wser_command, evaluate, tmp_path, data, samples_per_symbol
):
    generate_dataset(tmp_path / "data.h5", samples_per_symbol=samples_per_symbol)
    (tmp_path / "data.yaml").write_text(open_dataset("data.h5").attributes["recipe"])
    wser_command("export", "data.h5", "data.pkl")
    report = evaluate(data, "--model", "lite")
    is_mismatch = samples_per_symbol != 2
    assert report["occupancy_mismatch"] == is_mismatch
    expected = f"{samples_per_symbol / 2:g} times the samples per symbol"
    assert [expected in warning for warning in report["warnings"]] == [True] * is_mismatch


def test_a_model_trained_on_a_pickle_records_its_occupancy(wser_command, tmp_path):
    recipe = generate_dataset(tmp_path / "data.h5", "rml2016-like")
    wser_command("export", "data.h5", "data.pkl")
    wser_command("train", "model.yaml", "--dataset", "data.pkl")
    assert read_model("model.safetensors").info.occupancy == pytest.approx(recipe.occupancy)
