"""Concurrent and killed writers of one output, and damaged cache files."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from wser import WserError, files, load
from wser.data.datasets import DatasetWriter, LabelledFrames, open_dataset

GENERATE_OPTIONS = ("--frames-per-cell", 1)
TRAIN = ("train", "lite", "--frames", 1024, "--minutes", 0)
PAUSED_WRITER = """
import sys, numpy as np
from wser.data.datasets import DatasetWriter, LabelledFrames
with DatasetWriter(sys.argv[1]) as writer:
    iq = np.ones((1, 128), "c8")
    writer.append(LabelledFrames(("first",), iq, np.zeros(1, int), np.zeros(1)))
    print("open", flush=True)
    sys.stdin.read()
"""


@contextmanager
def start_paused_writer(path):
    """Yield a process that is writing the dataset `path`, and finishes when its stdin closes."""
    command = [sys.executable, "-c", PAUSED_WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"open\n"
        yield process


def create_frames(name):
    return LabelledFrames((name,), np.ones((1, 128), "c8"), np.zeros(1, int), np.zeros(1))


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (("generate", "rml22", *GENERATE_OPTIONS), "out.h5"),
        (("generate", "rml22", *GENERATE_OPTIONS, "--overwrite"), "out.h5"),
        ((*TRAIN, "--out"), "out.safetensors"),
        (("export", "lite"), "out.onnx"),
        (("evaluate", "rml22", *GENERATE_OPTIONS, "--plot"), "out.png"),
        (("simulate", "--net", "lite", "--rounds", 1, "--frames", 1000, "--out"), "out.model"),
    ],
)
def test_a_second_run_on_one_output_is_refused(wser_command, tmp_path, arguments, name):
    path = tmp_path / name
    with start_paused_writer(path), pytest.raises(SystemExit, match="written by another run"):
        wser_command(*arguments, path)
    assert open_dataset(path).classes == ("first",)
    assert list(tmp_path.iterdir()) == [path]


def test_train_holds_its_output_while_it_trains(wser_command, tmp_path, monkeypatch):
    path = tmp_path / "model.safetensors"

    def write_during_training(*arguments):
        with pytest.raises(WserError, match="written by another run"):
            DatasetWriter(path).open()

    monkeypatch.setattr("wser.training.loop.train", write_during_training)
    assert "Saved" in wser_command(*TRAIN, "--out", path)


def test_reproduce_refuses_a_directory_in_use(wser_command, tmp_path):
    (tmp_path / ".wser-results").touch()
    with files.lock_directory(tmp_path), pytest.raises(SystemExit, match="in use"):
        wser_command("reproduce", "wser-complexity", "--scale", "check", "--out", tmp_path)


def test_a_file_created_after_the_first_check_is_not_overwritten(tmp_path):
    late_writer = DatasetWriter(path := tmp_path / "out.h5")
    with DatasetWriter(path) as writer:
        writer.append(create_frames("first"))
    with pytest.raises(WserError, match="exists"), late_writer:
        late_writer.append(create_frames("second"))
    assert open_dataset(path).classes == ("first",)


def test_a_rerun_deletes_only_the_killed_runs_partial_file(wser_command, tmp_path):
    path = tmp_path / "out[1].h5"
    with start_paused_writer(path) as process:
        process.kill()
    assert len(list(tmp_path.glob(".*.partial"))) == 1
    (other_partial := tmp_path / ".out[1].h5.old.0123abcd.partial").touch()
    wser_command("generate", "rml22", path, *GENERATE_OPTIONS)
    assert set(tmp_path.iterdir()) == {path, other_partial}


def test_a_symbolic_link_shares_its_targets_lock(tmp_path):
    (link := tmp_path / "link").symlink_to(target := tmp_path / "target")
    with (
        files.lock_output(target),
        pytest.raises(WserError, match="written by another run"),
        files.lock_output(link),
    ):
        pass


def test_writers_with_a_timeout_lose_no_update(tmp_path):
    (path := tmp_path / "counter").write_text("0")

    def increment_counter(_):
        with files.lock_output(path, timeout_s=600), files.atomic_path(path) as temporary_path:
            temporary_path.write_text(str(int(path.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment_counter, range(100)))
    assert path.read_text() == "100"


def test_a_special_file_is_not_replaced(wser_command, tmp_path):
    os.mkfifo(path := tmp_path / "pipe.onnx")
    with pytest.raises(SystemExit, match="not a regular file"):
        wser_command("export", "lite", path, "--overwrite")


@pytest.mark.parametrize("damage", ["truncated", "empty", "flipped bit"])
def test_a_damaged_cached_graph_is_exported_again(tmp_path, monkeypatch, rng, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    frames = rng.standard_normal((4, 256), np.float32).view(np.complex64)
    expected = load("lite", "cpu", "fp32")(frames).probabilities
    (path,) = tmp_path.rglob("*.onnx")
    content = path.read_bytes()
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 0x40]) + content[middle + 1 :]
    path.write_bytes({"truncated": content[:middle], "empty": b"", "flipped bit": flipped}[damage])

    np.testing.assert_array_equal(load("lite", "cpu", "fp32")(frames).probabilities, expected)
    assert path.read_bytes() != flipped
    assert path.stat().st_size > middle
