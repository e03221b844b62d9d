"""`wser grc`: the GNU Radio Companion, with our blocks."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from wser.cli import installation
from wser.errors import WserError
from wser.files import atomic_path

LAUNCHER = """\
[Desktop Entry]
Type=Application
Name=GNU Radio Companion (WSER)
Comment=Build flowgraphs with the gr-wser blocks
Exec={command} grc %F
Icon=gnuradio-grc
Categories=Development;HamRadio;
MimeType=application/gnuradio-grc;
"""


def grc(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Flowgraphs to open.")
    ] = None,
    install: Annotated[
        bool, typer.Option("--install", help="Add a launcher to the desktop's menu instead.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="With --install, replace a different launcher.")
    ] = False,
) -> None:
    """Open the GNU Radio Companion with the WSER blocks."""
    files = files or []
    if install and files:
        raise WserError("--install opens nothing: leave out the files, or --install")
    for file in files:
        if not file.is_file():
            raise WserError(f"{file} is not a file: give the path of a .grc flowgraph")
    blocks = _require_grc()
    if install:
        print(f"The launcher is {_install_launcher(overwrite)}")
        return
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise WserError("the Companion needs a display: run it on a desktop, or over ssh -X")

    paths = [str(blocks), *os.getenv("GRC_BLOCKS_PATH", "").split(os.pathsep)]
    os.environ["GRC_BLOCKS_PATH"] = os.pathsep.join(filter(None, dict.fromkeys(paths)))
    # GRC runs flowgraphs with the interpreter that runs it.
    os.execv(sys.executable, [sys.executable, "-m", "gnuradio.grc", *map(str, files)])


def _require_grc() -> Path:
    """Return the directory of our block files. Raise WserError if GRC cannot load them."""
    probe_result = installation.run_probe(installation.GRC_IMPORTS)
    if not probe_result.ok:
        has_gnuradio = installation.run_probe("import gnuradio.gr").ok
        remediation = (
            installation.GRC_REMEDIATION if has_gnuradio else installation.GNURADIO_REMEDIATION
        )
        raise WserError(f"the Companion cannot start ({probe_result.text}): {remediation}")
    blocks = installation.find_block_directory()
    if blocks is None:
        raise WserError(f"the WSER blocks are not installed: {installation.BLOCKS_REMEDIATION}")
    return blocks


def _install_launcher(overwrite: bool) -> Path:
    data_home = Path(os.getenv("XDG_DATA_HOME") or Path.home() / ".local/share")
    path = data_home / "applications/gr-wser.desktop"
    entry = LAUNCHER.format(command=quote_for_launcher(str(Path(sys.argv[0]).absolute()))).encode()
    if path.exists() and path.read_bytes() != entry and not overwrite:
        raise WserError(f"{path} holds a different launcher: pass --overwrite to replace it")
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(entry)
    return path


def quote_for_launcher(argument: str) -> str:
    """Escape one argument of an Exec key: once for its quotes, once as a string value."""
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", argument)
    return '"' + quoted.replace("\\", "\\\\").replace("%", "%%") + '"'
