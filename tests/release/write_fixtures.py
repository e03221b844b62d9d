"""Write fixtures.tar.xz with the released code, commit 8a871d3. It is not run by the tests.

    PYTHONPATH=RELEASE/python:tests ./run python tests/release/write_fixtures.py RELEASE

RELEASE is a checkout of that commit. The keys in the archive are for tests only.
"""

import contextlib
import io
import json
import multiprocessing
import os
import re
import shutil
import socket
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from support.tiny_network import build_tiny

import wser
from wser.cli import main
from wser.data.datasets import DatasetWriter, open_dataset
from wser.nets.registry import CLASSIFIERS

ARCHIVE_PATH = Path(__file__).absolute().with_name("fixtures.tar.xz")
DATA_RECIPE = "{base: rml22, classes: [BPSK, GFSK, AM-DSB], snr_db: [10, 14], unfaded_share: 0.1}"
TRAINING_RECIPE = f"""\
network: tiny
data: {DATA_RECIPE}
emphasis: [GFSK]
stranger_share: 0.25
frames: 6400
batch: 32
validation_frames: 100
"""
EXPERIMENT_RECIPE = """\
title: Release fixture
data: {base: rml22, classes: [BPSK, AM-DSB], snr_db: [12, 14]}
paper: {frames_per_cell: 1000, rounds: 100}
reduced: {frames_per_cell: 12, split: [50, 25, 25], clients: 2, rounds: 2, batch: 4}
focus_snr_db: 14
methods:
  - {name: STRATEGY, network: tiny, strategy: STRATEGY}
"""
EXPERIMENT_STRATEGIES = ("centralised", "local-only", "decentamc", "fedprox+")
CLASSIFIERS["tiny"] = build_tiny


def run_command(command_line):
    """Run `wser` in this process, and return its standard output."""
    sys.argv = ["wser", *command_line.split()]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            main()
        except SystemExit as end:
            if end.code:
                raise
    return output.getvalue()


def write_finetuning(release_directory):
    for suffix in ("data", "meta"):
        shutil.copy(release_directory / f"python/wser/data/sample.sigmf-{suffix}", ".")
    metadata = json.loads(Path("sample.sigmf-meta").read_text())
    metadata["annotations"] = [metadata["annotations"][1] | {"core:label": "beacon"}]
    Path("sample.sigmf-meta").write_text(json.dumps(metadata))
    run_command("harvest sample.sigmf-meta all.h5")
    with (
        open_dataset("all.h5") as dataset,
        DatasetWriter(
            "beacon.h5", attributes={"occupancy": dataset.attributes["occupancy"]}
        ) as writer,
    ):
        writer.append(dataset.read(dataset.rows("train")[:10]), "train")
        writer.append(dataset.read(dataset.rows("test")[:2]), "validation")
    for name in ("all.h5", "sample.sigmf-data", "sample.sigmf-meta"):
        Path(name).unlink()
    # Both stop after the same first step, so the archive stores their weights once.
    common = "train finetune --dataset beacon.h5 --device cpu --threads 1"
    run_command(f"{common} --frames 768 --minutes 0")
    run_command(f"{common} --frames 256 --out airnet.safetensors")


def write_federation():
    Path("data.yaml").write_text(DATA_RECIPE)
    Path("tiny.yaml").write_text(TRAINING_RECIPE)
    run_command("generate data.yaml frames.h5 --frames-per-cell 5 --device cpu --threads 1")
    run_command("train tiny.yaml --device cpu --threads 1")
    run_command("train tiny.yaml --device cpu --threads 1 --out unfinished.safetensors --minutes 0")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    run_command(
        f"coordinator hub --model tiny.safetensors --listen {address} --strategy fedprox+ "
        "--quorum 1 --pause 0 --prepare"
    )
    settings = Path("hub/settings.yaml").read_text()
    for key, value in {
        "validation_frames": 100,
        "most_frames": 5000,
        "largest_change": 0.75,
        "trimmed_share": 0.3,
        "tolerance": 0.5,
        "class_tolerance": 0.9,
        "rehearsal_share": 0.5,
    }.items():
        settings = re.sub(rf"\b{key}: .*", f"{key}: {value}", settings)
    Path("hub/settings.yaml").write_text(settings)
    run_command("invite hub roof")
    client = multiprocessing.get_context("spawn").Process(
        target=run_command, args=["client roof.invitation frames.h5 --device cpu --threads 1"]
    )
    client.start()
    run_command("coordinator hub --rounds 2 --device cpu --threads 1")
    client.join()
    progress = json.loads(Path("hub/progress.json").read_text())
    progress["home"] = "coordinator.example:/var/lib/wser/hub"  # not this machine's
    Path("hub/progress.json").write_text(json.dumps(progress, indent=1) + "\n")


def write_experiments():
    """Write one finished run and three that stop after round 1, and the results of all four."""
    expected_reports = {}
    for strategy in EXPERIMENT_STRATEGIES:
        Path(f"{strategy}.yaml").write_text(EXPERIMENT_RECIPE.replace("STRATEGY", strategy))
        common = f"reproduce {strategy}.yaml --device cpu --threads 1 --json"
        run_command(common if strategy == "centralised" else f"{common} --minutes 0")
        expected_reports[strategy] = json.loads(run_command(f"{common} --out expected"))["reports"]
    for directory in ("results/reduced", "expected/reduced", "expected/data"):
        shutil.rmtree(directory)
    Path("expected/reports.json").write_text(json.dumps(expected_reports))


def write_expected_outputs():
    outputs = {}
    for model, dataset_path in (("airnet", "beacon.h5"), ("tiny", "frames.h5")):
        with open_dataset(dataset_path) as dataset:
            frames = dataset.read(dataset.rows())
        loaded = wser.load(f"{model}.safetensors", "cpu", "fp32")
        outputs[f"{model}_probabilities"] = loaded(frames.iq).probabilities
        outputs[f"{model}_label"] = frames.label
        outputs[f"{model}_power"] = np.mean(abs(frames.iq) ** 2, 1)
    np.savez("expected/outputs.npz", **outputs)


def copy_documented_programs(release_directory):
    """Copy the example flowgraphs, and the Python listings of the user docs."""
    Path("examples").mkdir()
    for path in (release_directory / "examples").glob("*.grc"):
        shutil.copy(path, "examples")
    Path("listings").mkdir()
    for page in (release_directory / "docs").glob("*.md"):
        for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S)):
            Path(f"listings/{page.stem}_{index}.py").write_text(code)


def anonymise_member(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def write_archive(release_directory):
    assert Path(wser.__file__).is_relative_to(release_directory), wser.__file__
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        write_federation()
        write_experiments()
        write_finetuning(release_directory)
        write_expected_outputs()
        for suffix in ("data", "meta"):
            shutil.copy(release_directory / f"python/wser/data/sample.sigmf-{suffix}", ".")
        run_command("live --source sample.sigmf-meta --log live.jsonl --heartbeat 0.5 --threads 1")
        for path in Path().glob("sample.*"):
            path.unlink()
        copy_documented_programs(release_directory)
        with tarfile.open(ARCHIVE_PATH, "w:xz", preset=9) as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path, filter=anonymise_member)


if __name__ == "__main__":
    write_archive(Path(sys.argv[1]).resolve())
