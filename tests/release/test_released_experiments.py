"""The release's experiment runs are found under their hashed names, and resume."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open


def list_stored_files():
    return sorted([*Path("results/data").iterdir(), *Path("results/runs").iterdir()])


def read_run(path):
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()["run"]), file.get_tensor("features")


def test_a_finished_run_is_reported_without_training(wser_command):
    contents = {path: path.read_bytes() for path in list_stored_files()}
    report = json.loads(wser_command("reproduce", "centralised.yaml", "--json"))
    assert report["reports"] == json.loads(Path("expected/reports.json").read_text())["centralised"]
    assert {path: path.read_bytes() for path in list_stored_files()} == contents


@pytest.mark.parametrize("strategy", ["local-only", "decentamc", "fedprox+"])
def test_an_unfinished_run_ends_as_it_did_in_the_release(wser_command, strategy):
    stored_files = list_stored_files()
    # `--minutes 0` allows one round, so only a run that resumes can finish.
    output = wser_command("reproduce", f"{strategy}.yaml", "--minutes", 0, "--json")
    assert json.loads(output)["finished"]
    assert list_stored_files() == stored_files
    (path,) = Path("results/runs").glob(f"{strategy}-*")
    record, features = read_run(path)
    expected, expected_features = read_run(Path("expected/runs") / path.name)
    assert record.keys() == expected.keys()
    assert record["by_round"] == pytest.approx(expected["by_round"])
    assert record["formula_bytes"] == expected["formula_bytes"]
    assert record["bytes_sent"] == pytest.approx(expected["bytes_sent"], abs=20)  # floats in JSON
    np.testing.assert_allclose(features, expected_features, atol=1e-3)
