import json
import subprocess
import sys

import numpy as np
import pytest

from wser.cli.demo import demo
from wser.errors import WserError
from wser.training.metrics import compute_denoising_errors, compute_gain_db

PNG = b"\x89PNG"


def test_the_demo_reports_json_and_keeps_an_earlier_plot(tmp_path):
    (tmp_path / "wser-demo.png").write_text("mine")
    result = subprocess.run(
        ["wser", "demo", "--json"], cwd=tmp_path, capture_output=True, check=True
    )
    report = json.loads(result.stdout)
    assert len(report["signals"]) == 10
    assert report["right"] >= 8
    assert all(signal["denoising_gain_db"] > 1 for signal in report["signals"])
    assert report["picture"] == str(tmp_path / "wser-demo-2.png")
    assert (tmp_path / "wser-demo-2.png").read_bytes().startswith(PNG)
    assert (tmp_path / "wser-demo.png").read_text() == "mine"


def test_a_named_plot_is_replaced_only_when_asked(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("GR_CONF_LOG_LOG_FILE", "stderr")  # undoes the demo's setting afterwards
    (plot_path := tmp_path / "mine.png").write_text("mine")
    with pytest.raises(WserError, match="--overwrite"):
        demo(plot=plot_path)
    demo(plot=plot_path, overwrite=True)
    assert plot_path.read_bytes().startswith(PNG)
    assert capsys.readouterr().out.splitlines()[1].split()[:2] == ["BPSK", "BPSK"]


def test_without_gnu_radio_the_demo_names_the_remediation(monkeypatch):
    monkeypatch.setenv("GR_CONF_LOG_LOG_FILE", "stderr")
    monkeypatch.setitem(sys.modules, "gnuradio.wser._tools.demo_flowgraph", None)
    with pytest.raises(WserError, match="install GNU Radio"):
        demo()


def test_halving_the_error_gains_six_decibels():
    clean = np.ones((2, 8), np.complex64)
    errors = compute_denoising_errors(clean + 1j, clean + 0.5j, clean)
    assert compute_gain_db(errors) == pytest.approx(6.02, abs=0.01)
