import os

import pytest
from support.fake_radios import dongle, soapy_module  # noqa: F401 (fixtures)
from support.grc import build_example, create_grc_block  # noqa: F401 (fixtures)
from support.live_runs import LiveRun


@pytest.fixture(scope="session")
def application():
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from PyQt5 import QtWidgets

    return QtWidgets.QApplication([])


@pytest.fixture
def live_run(wser_command, monkeypatch, tmp_path):
    return LiveRun(wser_command, monkeypatch, tmp_path / "live.jsonl")
