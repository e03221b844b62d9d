"""The family that each real capture gets: with its band, without, and when varied.

./run python benchmarks/recordings.py [DIRECTORY] [--seed S]
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
from captures import DEFAULT_DIRECTORY, VARIATIONS, get_reported_family, read_captures
from typer.testing import CliRunner

from wser import load
from wser.cli import app
from wser.families import get_family
from wser.sensing.recognizer import Recognizer


def classify_with_command(capture, *options):
    result = CliRunner().invoke(
        app, ["classify", str(capture.path), "--json", *options], catch_exceptions=False
    )
    return get_reported_family(capture, json.loads(result.stdout)["emissions"])


def classify_given_band(capture):
    return classify_with_command(capture, "--band={}:{}".format(*capture.band))


def classify_with_flowgraph(capture):
    """Return the family of most frames, by Recording Source, Tuner, Framer and Classifier."""
    import pmt
    from gnuradio import blocks, gr, wser

    top, classifier, store = gr.top_block(), wser.classifier("air"), blocks.message_debug()
    source, tuner = wser.recording_source(str(capture.path)), wser.tuner(capture.rate, capture.band)
    top.connect(source, tuner, wser.framer(1024), classifier)
    top.msg_connect(classifier, "decisions", store, "store")
    top.run()
    frames = Counter()
    for index in range(store.num_messages()):
        decision = pmt.to_python(store.get_message(index))
        frames[get_family(decision["label"])] += decision["frames"]
    return frames.most_common(1)[0][0]


def classify_with_recognizer(capture, model):
    recognizer = Recognizer(model, capture.rate)
    reports = recognizer.push(capture.samples.astype(np.complex64)) + recognizer.flush()
    return get_reported_family(capture, [report for report in reports if report["final"]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=DEFAULT_DIRECTORY)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    model, rng = load("air", threads=1), np.random.default_rng(arguments.seed)
    columns = ["band", "blocks", "no band", *VARIATIONS]
    print(f"{'':21}{'truth':6}" + "".join(f"{name:>11}" for name in columns))
    correct_counts, scored_counts = Counter(), Counter()
    for capture in read_captures(arguments.directory):
        families = [
            classify(capture) if capture.band else None
            for classify in (classify_given_band, classify_with_flowgraph)
        ]
        families += [
            classify_with_command(capture),
            *(classify_with_recognizer(vary(capture, rng), model) for vary in VARIATIONS.values()),
        ]
        for column, family in zip(columns, families, strict=True):
            correct_counts[column] += family == capture.family
            scored_counts[column] += family is not None
        cells = ("ok" if family == capture.family else family or "" for family in families)
        print(f"{capture.name:21}{capture.family:6}" + "".join(f"{cell:>11}" for cell in cells))
    print(
        f"{'right':27}"
        + "".join(f"{f'{correct_counts[name]}/{scored_counts[name]}':>11}" for name in columns)
    )
    print(
        f"{'':27}"
        + "".join(f"{correct_counts[name] / scored_counts[name]:>11.0%}" for name in columns)
    )


if __name__ == "__main__":
    main()
