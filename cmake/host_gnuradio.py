"""Find the GNU Radio that a build is for. CMake runs this file; pyproject.toml imports it."""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import NamedTuple

PROBE = """
import numpy
from gnuradio import gr
assert gr.version().lstrip("v").startswith("3.10.")
print(numpy.__version__)
"""


class Host(NamedTuple):
    python: str  # an interpreter that imports GNU Radio 3.10
    python_path: str  # the PYTHONPATH it needs
    numpy_bound: str  # a requirement, or "" where any numpy will do


def find_host() -> Host | None:
    # An isolated build hides the installed packages, by PYTHONPATH or by a bare venv.
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    python_path = os.pathsep.join(entry for entry in entries if "pip-build-env" not in entry)
    for python in (os.path.realpath(sys.executable), sys.executable):
        probe = subprocess.run(
            [python, "-c", PROBE],
            env={**os.environ, "PYTHONPATH": python_path},
            capture_output=True,
            text=True,
            check=False,
        )
        if probe.returncode == 0:
            # A GNU Radio that ships with numpy 1 is compiled against it and fails under 2.
            return Host(python, python_path, "numpy<2" if probe.stdout.startswith("1.") else "")
    return None


def dynamic_metadata(
    _settings: Mapping[str, object], _project: Mapping[str, object]
) -> dict[str, list[str]]:
    host = find_host()
    return {"dependencies": [host.numpy_bound] if host and host.numpy_bound else []}


def dynamic_wheel(_settings: Mapping[str, object]) -> dict[str, bool]:
    return {"dependencies": True}


if __name__ == "__main__":
    found = find_host()
    if found is None:
        sys.exit(1)
    print(";".join(found), end="")  # a CMake list
