import json
import subprocess

import pytest

from wser.cli import checks
from wser.cli.doctor import doctor
from wser.cli.installation import ProbeResult, run_probe


@pytest.fixture
def fake_gnuradio(tmp_path, monkeypatch):
    """Shadow GNU Radio, in child processes, with a package of the given modules."""

    def install(**modules):
        (tmp_path / "gnuradio").mkdir()
        for name, source in {"__init__": "", **modules}.items():
            (tmp_path / f"gnuradio/{name}.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return install


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return install


def test_this_installation_is_reported_as_one_json_document():
    pytest.importorskip("gnuradio.gr")
    printed = subprocess.run(["wser", "doctor", "--json"], capture_output=True, check=True).stdout
    status = {check["name"]: check["status"] for check in json.loads(printed)["checks"]}
    assert {status[name] for name in ("GNU Radio", "WSER blocks", "Companion", "torch")} == {"ok"}
    assert {"SoapySDR", "RTL-SDR", "USRP", "GPU"} <= status.keys()


def test_a_fault_is_printed_with_its_remediation(monkeypatch, capsys):
    fault = checks.CheckResult("GPU", "broken", "it is unplugged", "plug it in")
    monkeypatch.setattr("wser.cli.doctor.run_checks", lambda: [fault])
    doctor()
    assert (
        " ".join(capsys.readouterr().out.split()) == "broken GPU it is unplugged cure: plug it in"
    )
    doctor(as_json=True)
    assert json.loads(capsys.readouterr().out)["ok"] is False


@pytest.mark.parametrize(
    ("source", "status", "remediation"),
    [
        ("raise ModuleNotFoundError(\"No module named 'gnuradio'\")", "absent", "./run"),
        ("def version(): return '3.8.2.0'", "broken", "GNU Radio 3.10"),
        ("raise ImportError('numpy.core.multiarray failed to import')", "broken", "numpy<2"),
        ("import os; os.kill(os.getpid(), 9)", "broken", "reinstall"),
    ],
    ids=["missing", "too old", "numpy 2", "crashes"],
)
def test_an_unusable_gnuradio_gets_its_own_remediation(fake_gnuradio, source, status, remediation):
    fake_gnuradio(gr=source)
    result = checks.check_gnuradio()
    assert result.status == status
    assert remediation in result.remediation


def test_blocks_that_do_not_import_are_broken(fake_gnuradio):
    fake_gnuradio(wser="raise ImportError('referenced unknown base type')")
    result = checks.check_blocks()
    assert (result.status, result.detail) == (
        "broken",
        "ImportError: referenced unknown base type",
    )


def test_soapy_modules_are_listed_without_being_loaded(tmp_path, monkeypatch):
    pytest.importorskip("gnuradio.soapy")
    (tmp_path / "librtlsdrSupport.so").write_text("not a library")
    monkeypatch.setenv("SOAPY_SDR_PLUGIN_PATH", str(tmp_path))
    soapy, rtlsdr, _ = checks.check_radio_drivers()
    assert "rtlsdr" in soapy.detail
    assert rtlsdr.status == "ok"


def test_missing_drivers_name_what_to_install(fake_gnuradio):
    fake_gnuradio()
    results = checks.check_radio_drivers()
    assert [result.status for result in results] == ["absent"] * 3
    assert "soapysdr-module-rtlsdr" in results[1].remediation


@pytest.mark.parametrize(
    ("torch_cuda", "visible", "remediation"),
    [(None, None, "CUDA build"), ("13.0", "", "CUDA_VISIBLE_DEVICES"), ("13.0", None, "CUDA 13.0")],
)
def test_a_gpu_that_torch_cannot_see(nvidia_smi, monkeypatch, torch_cuda, visible, remediation):
    nvidia_smi("echo NVIDIA H100")
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    result = checks.check_gpu(torch_cuda, [])
    assert (result.status, result.detail) == ("broken", "torch cannot see NVIDIA H100")
    assert remediation in result.remediation


@pytest.mark.parametrize(("has_card", "status"), [(True, "broken"), (False, "absent")])
def test_a_silent_driver_is_a_fault_only_with_a_card(nvidia_smi, monkeypatch, has_card, status):
    nvidia_smi("echo NVIDIA-SMI has failed; exit 9")
    monkeypatch.setattr(checks, "has_nvidia_card", lambda: has_card)
    assert checks.check_gpu("13.0", []).status == status


def test_a_gpu_that_torch_sees_is_named():
    assert checks.check_gpu("13.0", ["NVIDIA H100"]) == checks.CheckResult(
        "GPU", "ok", "NVIDIA H100"
    )


@pytest.mark.parametrize(
    ("vendor", "kind", "expected"),
    [("0x10de", "0x030200", True), ("0x10de", "0x060400", False), ("0x8086", "0x030000", False)],
    ids=["gpu", "nvidia bridge", "other gpu"],
)
def test_only_an_nvidia_display_device_is_a_card(tmp_path, vendor, kind, expected):
    (tmp_path / "slot").mkdir()
    (tmp_path / "slot/vendor").write_text(f"{vendor}\n")
    (tmp_path / "slot/class").write_text(f"{kind}\n")
    assert checks.has_nvidia_card(tmp_path) is expected


def test_a_probe_answers_with_its_last_line():
    assert run_probe("print('a banner'); print('3.10')") == ProbeResult(True, "3.10")
