import json
import re

import numpy as np
import pytest

from wser.data.datasets import open_dataset
from wser.experiments.recipe import Claim, Experiment, Method
from wser.experiments.results import MethodResult, evaluate_claim
from wser.experiments.runner import ExperimentRunner
from wser.experiments.runs import RunRecord
from wser.recipes import list_shipped_recipes, load_recipe

TINY = """
title: "<script>|*mine*"
data: {base: rml22, classes: [BPSK, AM-DSB], snr_db: [10, 14]}
paper: {frames_per_cell: 1000, rounds: 100}
reduced: {frames_per_cell: 60, clients: 2, rounds: 2, batch: 16}
focus_snr_db: 14
methods:
  - {name: alone, network: msnet, strategy: local-only}
  - {name: together, network: msnet, strategy: STRATEGY}
  - {name: enhanced, network: dncnn+msnet}
claims:
  - {method: enhanced, than: alone}
"""


@pytest.fixture
def reproduce(tmp_path, monkeypatch, wser_command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.yaml").write_text(TINY.replace("STRATEGY", "decentamc"))
    return lambda *arguments: json.loads(wser_command("reproduce", *arguments, "--json"))


def test_every_recipe_runs_for_a_few_steps_and_reports(reproduce, tmp_path):
    reports = reproduce("all", "--scale", "check")["reports"]
    assert len(reports) == 15
    directory = tmp_path / "results/check"
    for name in list_shipped_recipes(Experiment):
        page, experiment = (directory / f"{name}.md").read_text(), load_recipe(Experiment, name)
        assert all(method.label in page for method in experiment.methods)
        for figure_name in re.findall(r"\]\((.*)\)", page):
            assert (directory / figure_name).read_bytes().startswith(b"\x89PNG")
    summary = (directory / "README.md").read_text()
    assert "| MSNet (stand-in) | 74,810 (74,955) |" in summary
    assert "nan" not in summary


def test_paper_scale_has_the_published_amounts_of_data(tmp_path):
    for name, frames in {
        "wser-central": 220_000,
        "cff-main": 220_000,
        "decent-main": 2_555_904,
    }.items():
        data = ExperimentRunner(
            name, load_recipe(Experiment, name), "paper", tmp_path
        ).dataset.recipe
        assert len(data.classes) * len(data.snrs_db) * data.frames_per_cell == frames


def test_an_estimate_writes_nothing(reproduce, tmp_path):
    estimate = reproduce("decent-svm", "--scale", "paper", "--estimate")
    assert estimate["runs_left"] == 4
    assert estimate["seconds_left"] > 0
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("strategy", ["decentamc", "fedprox+"])
def test_a_run_stopped_at_every_round_ends_as_an_uninterrupted_one(reproduce, tmp_path, strategy):
    (tmp_path / "tiny.yaml").write_text(TINY.replace("STRATEGY", strategy).replace("dncnn+", ""))
    uninterrupted, stop_count = reproduce("tiny.yaml", "--out", "a"), 0
    while not (resumed := reproduce("tiny.yaml", "--out", "b", "--minutes", 0))["finished"]:
        stop_count += 1
    assert (stop_count, resumed) == (5, uninterrupted)
    for path in (tmp_path / "a/runs").iterdir():
        first, second = RunRecord.read(path), RunRecord.read(tmp_path / "b/runs" / path.name)
        np.testing.assert_allclose(first.arrays["features"], second.arrays["features"], atol=1e-5)
    assert uninterrupted["reports"][0]["methods"]["together (stand-in)"]["by_seed"][0] > 90
    assert r"\<script\>\|\*mine\*" in (tmp_path / "a/reduced/tiny.md").read_text()


def test_a_public_file_is_split_without_overlap_and_trains_no_enhancer(
    reproduce, tmp_path, wser_command
):
    wser_command("generate", "rml22", "made.h5", "--frames-per-cell", 10)
    wser_command("export", "made.h5", public_path := tmp_path / "RML22.pkl")
    (report,) = reproduce("tiny.yaml", "--data", public_path)["reports"]
    assert (list(report["methods"]), report["claims"]) == (
        ["alone (stand-in)", "together (stand-in)"],
        [],
    )
    assert "has no clean frames" in (tmp_path / "results/reduced-rml22/tiny.md").read_text()
    dataset = ExperimentRunner(
        "", load_recipe(Experiment, "tiny.yaml"), "reduced", tmp_path, public_path
    ).dataset
    rows = np.concatenate(dataset.splits)
    expected_rows = open_dataset(public_path).select_rows(None, (10, 14), ["BPSK", "AM-DSB"])
    assert sorted(rows) == sorted(expected_rows)
    with pytest.raises(SystemExit, match="another paper's dataset"):
        reproduce("decent-main", "--data", public_path)


def test_a_directory_of_other_files_is_refused(reproduce, tmp_path):
    with pytest.raises(SystemExit, match="holds other files"):
        reproduce("tiny.yaml", "--out", tmp_path)


def create_result(*percents):
    def create_record(percent):
        correct_count = round(10 * percent)
        counts = np.eye(10, dtype=int) * correct_count + np.roll(np.eye(10, dtype=int), 1, 1) * (
            1000 - correct_count
        )
        return RunRecord(arrays={"confusion": counts[None, None]})

    return MethodResult(Method("", "msnet"), [*map(create_record, percents)])


@pytest.mark.parametrize(
    ("percents", "published", "within", "verdict"),
    [
        ((54, 55, 56), 6, 0, "held"),
        ((50.5, 50.6, 50.7), 6, 0, "held, but far smaller"),
        ((49.9, 50, 50.1), 6, 0, "failed"),
        ((48, 52, 56), 6, 0, "undecided"),
        ((49.4, 49.5, 49.6), -0.1, 2, "held"),
        ((44, 45, 46), -0.1, 2, "failed"),
        ((51.5,), 1, 0, "undecided"),
    ],
)
def test_verdicts(percents, published, within, verdict):
    claim, baseline = Claim("a", "b", published, within), create_result(*[50] * len(percents))
    assert evaluate_claim(claim, create_result(*percents), baseline).verdict == verdict


def test_the_interval_is_students_and_chance_decides_nothing():
    claim_result = evaluate_claim(
        Claim("a", "b"), create_result(14, 15, 16), create_result(10, 10, 10)
    )
    assert claim_result == (
        pytest.approx(5),
        pytest.approx(4.303 / 3**0.5, 1e-3),
        claim_result.verdict,
    )
    assert claim_result.verdict.startswith("untested")
