"""The listings of the released docs run, its flowgraphs compile, and its log is appended to."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import wser
from wser.data.datasets import open_dataset

SAMPLE_PATH = Path(wser.__file__).parent / "data/sample.sigmf-meta"


def test_live_appends_to_a_released_log_with_the_released_keys(wser_command):
    def get_keys_by_kind(text):
        records = map(json.loads, text.splitlines())
        return {record.get("event", "emission"): record.keys() for record in records}

    released_text = Path("live.jsonl").read_text()
    wser_command("live", "--source", SAMPLE_PATH, "--log", "live.jsonl")
    text = Path("live.jsonl").read_text()
    assert text.startswith(released_text)
    keys_by_kind = get_keys_by_kind(text.removeprefix(released_text))
    for kind, released_keys in get_keys_by_kind(released_text).items():
        assert released_keys <= keys_by_kind[kind]


def test_the_dataset_listings_run():
    shutil.copy("frames.h5", "rml22.h5")
    assert runpy.run_path("listings/datasets_0.py")["batch"]["iq"].shape == (36, 2, 128)
    runpy.run_path("listings/datasets_1.py")
    with open_dataset("strong.h5") as dataset:
        assert len(dataset) == 45


def test_the_model_listings_run(wser_command):
    frames = np.ones((3, 128), np.complex64)
    result = runpy.run_path("listings/models_0.py", {"frames": frames})["result"]
    assert (len(result.probabilities), result.enhanced.shape) == (3, frames.shape)
    wser_command(
        "train",
        "tiny.yaml",
        "--net",
        "listings/models_1.py:Mine",
        "--frames",
        32,
        "--out",
        "mine.safetensors",
    )
    assert wser.load("mine.safetensors")(frames).probabilities.shape == (3, 3)


def test_the_block_listings_run():
    gr = pytest.importorskip("gnuradio.gr")
    from gnuradio import blocks

    runpy.run_path("listings/blocks_0.py")
    noise = np.random.default_rng(0).normal(size=(600_000, 2)).astype(np.float32).view(np.complex64)
    tone = noise.ravel() + 3 * np.exp(0.5j * np.arange(len(noise)))
    top, radio = gr.top_block(), blocks.vector_source_c(tone)
    namespace = runpy.run_path("listings/live_0.py", {"top": top, "radio": radio})
    namespace["top"].run()
    last_record = json.loads(Path("emissions.jsonl").read_text().splitlines()[-1])
    assert last_record["centre_hz"] == pytest.approx(100e6 + 2.4e6 * 0.5 / (2 * np.pi), abs=5000)


def test_the_flowgraphs_compile_and_their_imports_resolve():
    pytest.importorskip("gnuradio.gr")
    flowgraph_paths = sorted(Path("examples").glob("*.grc"))
    assert len(flowgraph_paths) == 11
    Path("compiled").mkdir()
    subprocess.run(["grcc", "-o", "compiled", *flowgraph_paths], check=True)
    for path in flowgraph_paths:
        assert callable(runpy.run_path(f"compiled/{path.stem}.py")[path.stem])
