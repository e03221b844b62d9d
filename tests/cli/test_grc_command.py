import os
import subprocess
import sys
from pathlib import Path

import pytest

from wser.cli import installation
from wser.cli.grc import grc, quote_for_launcher
from wser.errors import WserError

REPOSITORY = Path(__file__).resolve().parents[2]


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["/opt/my radio/bin/wser", "grc"])
    monkeypatch.setattr(installation, "run_probe", lambda _: installation.ProbeResult(True, ""))
    monkeypatch.setattr(installation, "find_block_directory", lambda: REPOSITORY / "grc")
    return tmp_path / "applications/gr-wser.desktop"


@pytest.fixture
def run_fake_grc(tmp_path):
    """Return a function that runs `wser grc` with a GRC that only prints its arguments."""
    package = tmp_path / "gnuradio/grc"
    package.mkdir(parents=True)
    for module in ("../__init__", "../gr", "__init__", "main"):
        (package / f"{module}.py").touch()
    (package / "__main__.py").write_text(
        "import os, sys; print(sys.prefix, os.environ['GRC_BLOCKS_PATH'], *sys.argv[1:], sep='\\n')"
    )

    def run(*arguments, **variables):
        # The checkout's sources, because an install of the core alone has no block files.
        python_path = f"{tmp_path}:{REPOSITORY / 'python'}"
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": python_path, **variables}
        command = ["wser", "grc", *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    return run


def test_grc_starts_under_this_python_with_our_blocks(run_fake_grc, tmp_path):
    flowgraph = tmp_path / "my radio.grc"
    flowgraph.touch()
    result = run_fake_grc(flowgraph, DISPLAY="unused", GRC_BLOCKS_PATH="/my/blocks")
    expected = [sys.prefix, f"{REPOSITORY / 'grc'}:/my/blocks", str(flowgraph)]
    assert result.stdout.splitlines() == expected


def test_no_display_is_one_line(run_fake_grc):
    result = run_fake_grc()
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "needs a display" in line


def test_missing_gtk_names_its_package(run_fake_grc, tmp_path):
    (tmp_path / "gnuradio/grc/main.py").write_text("raise ValueError('Gtk not available')")
    (line,) = run_fake_grc(DISPLAY="unused").stderr.splitlines()
    assert "Gtk not available" in line
    assert "gir1.2-gtk-3.0" in line


def test_a_missing_flowgraph_is_named(tmp_path):
    with pytest.raises(WserError, match=r"absent\.grc"):
        grc([tmp_path / "absent.grc"])


def test_install_adds_a_launcher_and_can_be_repeated(launcher):
    grc(install=True)
    grc(install=True)
    assert 'Exec="/opt/my radio/bin/wser" grc %F' in launcher.read_text().splitlines()


def test_an_edited_launcher_is_replaced_only_when_asked(launcher):
    launcher.parent.mkdir()
    launcher.write_text("mine")
    with pytest.raises(WserError, match="--overwrite"):
        grc(install=True)
    assert launcher.read_text() == "mine"
    grc(install=True, overwrite=True)
    assert launcher.read_text().startswith("[Desktop Entry]")


def test_launcher_quoting_follows_the_desktop_entry_specification():
    assert quote_for_launcher(r"/a b/$5/100%/c\d") == r'"/a b/\\$5/100%%/c\\\\d"'


@pytest.mark.parametrize(
    ("package", "blocks"),
    [
        ("python/wser", "grc"),
        ("lib/python3.11/site-packages/wser", "share/gnuradio/grc/blocks"),
        ("lib/python3/dist-packages/wser", "share/gnuradio/grc/blocks"),
    ],
)
def test_the_block_files_are_found_in_each_layout(tmp_path, package, blocks):
    assert installation.find_block_directory(tmp_path / package) is None
    (tmp_path / blocks).mkdir(parents=True)
    (tmp_path / blocks / "wser_framer.block.yml").touch()
    assert installation.find_block_directory(tmp_path / package) == tmp_path / blocks
