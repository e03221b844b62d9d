"""The checks behind `wser doctor`. None of them looks for radios: that would broadcast."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wser.cli import installation
from wser.cli.installation import run_probe

# Lists module files without loading them. The extension leads to the library it links.
LIST_SOAPY_MODULES = """
import ctypes, os
from gnuradio.soapy import soapy_python
list_modules = ctypes.CDLL(soapy_python.__file__).SoapySDR_listModules
list_modules.restype = ctypes.POINTER(ctypes.c_char_p)
count = ctypes.c_size_t()
paths = list_modules(ctypes.byref(count))[: count.value]
names = (os.path.basename(path.decode()).split(".")[0] for path in paths)
print(", ".join(sorted(name.removeprefix("lib").removesuffix("Support") for name in names)))
"""
DESCRIBE_TORCH = """
import json, torch
gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())
        if torch.cuda.is_available()]
print(json.dumps({"version": torch.__version__, "cuda": torch.version.cuda, "gpus": gpus}))
"""
NVIDIA_VENDOR = "0x10de"
DISPLAY_CLASS = "0x03"


@dataclass(frozen=True)
class CheckResult:
    """`absent` is something optional that is not there; `broken` is there and does not work."""

    name: str
    status: Literal["ok", "absent", "broken"]
    detail: str
    remediation: str | None = None


def run_checks() -> list[CheckResult]:
    gnuradio = check_gnuradio()
    results = [gnuradio]
    if gnuradio.status == "ok":
        results += [check_blocks(), check_grc(), *check_radio_drivers()]
    return results + check_torch()


def check_gnuradio() -> CheckResult:
    name = "GNU Radio"
    probe_result = run_probe("from gnuradio import gr; print(gr.version().lstrip('v'))")
    if probe_result.ok and probe_result.text.startswith("3.10."):
        return CheckResult(name, "ok", probe_result.text)
    if probe_result.ok:
        return CheckResult(
            name, "broken", f"{probe_result.text}, not 3.10", installation.GNURADIO_REMEDIATION
        )
    if (
        probe_result.text.startswith("ModuleNotFoundError")
        or "(unknown location)" in probe_result.text
    ):
        detail = f"not visible to {sys.executable}: only the core works, without the blocks"
        return CheckResult(name, "absent", detail, installation.GNURADIO_REMEDIATION)
    if "numpy" in probe_result.text.lower():
        remediation = f"it was built for numpy 1: {sys.executable} -m pip install 'numpy<2'"
        return CheckResult(name, "broken", probe_result.text, remediation)
    return CheckResult(name, "broken", probe_result.text, "reinstall GNU Radio 3.10")


def check_blocks() -> CheckResult:
    name = "WSER blocks"
    probe_result = run_probe("from gnuradio import wser; wser.framer(); print(wser.__path__[0])")
    if not probe_result.ok:
        return CheckResult(name, "broken", probe_result.text, installation.BLOCKS_REMEDIATION)
    if installation.find_block_directory() is None:
        return CheckResult(
            name, "broken", "their GRC files are missing", installation.BLOCKS_REMEDIATION
        )
    return CheckResult(name, "ok", probe_result.text)


def check_grc() -> CheckResult:
    probe_result = run_probe(installation.GRC_IMPORTS)
    if probe_result.ok:
        return CheckResult("Companion", "ok", "open it with: wser grc")
    return CheckResult("Companion", "absent", probe_result.text, installation.GRC_REMEDIATION)


def check_radio_drivers() -> list[CheckResult]:
    soapy = run_probe(LIST_SOAPY_MODULES)
    modules = soapy.text if soapy.ok else ""
    return [
        _describe_driver(
            "SoapySDR",
            f"modules: {modules}" if modules else None,
            "soapysdr-module-all (Debian, Ubuntu) or your radio's soapysdr-module-* (conda-forge)",
        ),
        _describe_driver(
            "RTL-SDR",
            "through SoapySDR" if "rtlsdr" in modules.lower() else None,
            "soapysdr-module-rtlsdr (Debian, Ubuntu, conda-forge)",
        ),
        _describe_driver(
            "USRP",
            "through gr-uhd" if run_probe("import gnuradio.uhd").ok else None,
            "GNU Radio with gr-uhd (gnuradio-uhd on conda-forge)",
        ),
    ]


def _describe_driver(name: str, detail: str | None, package: str) -> CheckResult:
    if detail:
        return CheckResult(name, "ok", detail)
    return CheckResult(name, "absent", "no driver", f"to use such a radio, install {package}")


def check_torch() -> list[CheckResult]:
    probe_result = run_probe(DESCRIBE_TORCH)
    if not probe_result.ok:
        remediation = f"install torch 2.11 or later for {sys.executable}"
        return [CheckResult("torch", "broken", probe_result.text, remediation)]
    torch = json.loads(probe_result.text)
    return [CheckResult("torch", "ok", torch["version"]), check_gpu(torch["cuda"], torch["gpus"])]


def check_gpu(torch_cuda: str | None, torch_gpus: list[str]) -> CheckResult:
    if torch_gpus:
        return CheckResult("GPU", "ok", ", ".join(torch_gpus))
    gpus = list_driver_gpus()
    if not gpus and not has_nvidia_card():
        return CheckResult("GPU", "absent", "no NVIDIA GPU: models run on the CPU")
    if not gpus:
        detail = "an NVIDIA card is present, but no driver answers"
        return CheckResult("GPU", "broken", detail, "install NVIDIA's driver and reboot")

    visible = os.getenv("CUDA_VISIBLE_DEVICES")
    if torch_cuda is None:
        remediation = f"this torch is for the CPU only: install a CUDA build for {sys.executable}"
    elif visible is not None:
        remediation = f"CUDA_VISIBLE_DEVICES is {visible!r}: unset it"
    else:
        remediation = (
            f"update NVIDIA's driver to one for CUDA {torch_cuda}, or use an older CUDA's torch"
        )
    return CheckResult("GPU", "broken", f"torch cannot see {', '.join(gpus)}", remediation)


def list_driver_gpus() -> list[str]:
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return listing.stdout.splitlines() if listing.returncode == 0 else []


def has_nvidia_card(devices: Path = Path("/sys/bus/pci/devices")) -> bool:
    return any(
        (device / "vendor").read_text().strip() == NVIDIA_VENDOR
        and (device / "class").read_text().startswith(DISPLAY_CLASS)
        for device in devices.glob("*")
    )
