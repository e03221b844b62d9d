"""The published accuracy of the shipped models, on held-out data."""

import json
from collections import Counter

import numpy as np
import pytest
from captures import get_reported_family, read_captures

from wser import load
from wser.sensing.decisions import DecisionAggregator
from wser.sensing.recognizer import Recognizer


@pytest.mark.parametrize(("name", "min_accuracy"), [("lite", 0.89), ("wsernet", 0.88)])
def test_accuracy_on_the_rml22_reference_frames(
    wser_command, reference_file, tmp_path, name, min_accuracy
):
    plot = tmp_path / "plot.png"
    report = json.loads(
        wser_command(
            "evaluate", reference_file, "--snr=-6:14", "--model", name, "--json", "--plot", plot
        )
    )
    assert report["frames"] == 16_500
    assert report["accuracy"] >= min_accuracy
    assert report["by_snr"]["14"] > report["accuracy"] > report["by_snr"]["-6"]
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_wsernet_denoises(wser_command):
    report = json.loads(
        wser_command("evaluate", "rml22", "--snr=-6:14", "--frames-per-cell", 30, "--json")
    )
    assert report["denoising_gain_db"] >= 4.6


@pytest.mark.parametrize(("give_band", "min_accuracy"), [(True, 0.85), (False, 0.9)])
def test_air_on_real_captures(recordings_directory, give_band, min_accuracy):
    model, is_correct = load("air", threads=1), []
    for capture in read_captures(recordings_directory):
        if capture.band or not give_band:
            recognizer = Recognizer(model, capture.rate, band=capture.band if give_band else None)
            reports = recognizer.push(capture.samples) + recognizer.flush()
            is_correct.append(
                get_reported_family(capture, [report for report in reports if report["final"]])
                == capture.family
            )
    assert np.mean(is_correct) >= min_accuracy


@pytest.mark.parametrize("name", ["wsernet", "lite", "air"])
def test_untuned_captures_are_not_given_a_wrong_class(recordings_directory, name):
    from wser.families import get_family

    model, outcomes = load(name), Counter()
    for capture in read_captures(recordings_directory):
        length = model.frame_length
        frames = capture.samples[: min(len(capture.samples) // length, 96) * length].reshape(
            -1, length
        )
        aggregator = DecisionAggregator(model.info)
        for decision in aggregator.push(frames, model(frames).probabilities) + aggregator.flush():
            outcomes[get_family(decision["label"]) in ("unknown", capture.family)] += 1
    assert outcomes[False] <= 0.02 * outcomes.total()
