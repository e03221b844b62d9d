from pathlib import Path

import numpy as np
import pytest
import torch

import wser  # noqa: F401  # disables telemetry before a test module imports onnxruntime

SHARED = Path(__file__).parents[2] / "shared"


def _get_shared_directory(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"test data that is not ours to ship is absent: ../shared/{name}")
    return SHARED / name


@pytest.fixture(scope="session")
def recordings_directory():
    return _get_shared_directory("recordings")


@pytest.fixture(scope="session")
def reference_file():
    return _get_shared_directory("reference") / "rml22_frames.npz"


@pytest.fixture(autouse=True)
def use_one_torch_thread(monkeypatch):
    """On a busy machine, torch's threads spin for each other and take ten times as long."""
    torch.set_num_threads(1)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def wser_command(monkeypatch, capsys):
    """Run `wser` in this process. Return its output; a mistake raises SystemExit with its line."""
    from wser.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["wser", *map(str, arguments)])
        try:
            main()
        except SystemExit as end:
            if end.code:
                raise
        return capsys.readouterr().out

    return run
