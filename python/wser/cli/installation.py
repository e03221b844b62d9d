"""Probes of this interpreter's environment, run in child processes."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import wser

GRC_IMPORTS = "import gnuradio.grc.main"
GNURADIO_REMEDIATION = (
    "use ./run in a gr-wser checkout, or install GNU Radio 3.10 and reinstall gr-wser under "
    "its Python (a venv needs --system-site-packages)"
)
GRC_REMEDIATION = "install gir1.2-gtk-3.0 (Debian, Ubuntu) or gnuradio-grc (conda-forge)"
BLOCKS_REMEDIATION = (
    "reinstall gr-wser under this Python, with GNU Radio's development files present"
)


class ProbeResult(NamedTuple):
    ok: bool
    text: str  # the last line printed: the output, or the error


def run_probe(code: str) -> ProbeResult:
    """Run `code` in a child Python, where a broken extension cannot crash or flood this one."""
    child = subprocess.run(
        [sys.executable, "-c", code],
        cwd="/",  # -c imports from the working directory
        capture_output=True,
        text=True,
        check=False,
    )
    if child.returncode < 0:
        return ProbeResult(False, f"Python crashed with signal {-child.returncode}")
    ok = child.returncode == 0
    return ProbeResult(ok, (child.stdout if ok else child.stderr).strip().rpartition("\n")[2])


def find_block_directory(package: Path = Path(wser.__file__).parent) -> Path | None:
    """Return the directory of our GRC block files: a checkout's, or the install prefix's."""
    installed = (prefix / "share/gnuradio/grc/blocks" for prefix in package.parents)
    for directory in (package.parents[1] / "grc", *installed):
        if (directory / "wser_framer.block.yml").is_file():
            return directory
    return None
