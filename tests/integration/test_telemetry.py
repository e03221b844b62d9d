"""No entry point lets ONNX Runtime start its telemetry."""

import importlib.util
import os
import subprocess
import sys

import pytest

from wser.errors import WserError
from wser.simulation.isolation import wrap_in_network_namespace

# Exits before the import if telemetry would start, so that a failing test uploads nothing.
IMPORT_GUARD = """
import os, runpy, sys

def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        value = os.environ.get("ORT_DISABLE_TELEMETRY")
        print(f"ORT_DISABLE_TELEMETRY={value}", flush=True)
        if value != "1":
            os._exit(1)

sys.addaudithook(check_import)
"""
ENTRY_POINTS = {
    "library": "import wser; wser.load('lite', 'cpu', 'fp32')",
    "command": (
        "sys.argv[1:] = 'evaluate rml22 --model lite --snr 0:0 --frames-per-cell 1'.split();"
        "runpy.run_module('wser', run_name='__main__')"
    ),
    "worker": "import wser.federated.worker, wser.federated.client.stream_sensor, wser.engine.cpu",
    "blocks": "import gnuradio.wser, wser.engine.cpu",
}


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_telemetry_is_disabled_before_onnxruntime_is_imported(entry_point, tmp_path):
    if entry_point == "blocks" and not importlib.util.find_spec("gnuradio"):
        pytest.skip("GNU Radio is not installed")
    try:
        command = wrap_in_network_namespace(
            [sys.executable, "-c", IMPORT_GUARD + ENTRY_POINTS[entry_point]]
        )
    except WserError:
        pytest.skip("`unshare` cannot create an empty network namespace")
    # Without CI, which also disables telemetry, and without the variable that this process set.
    inherited_names = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
    environment = {name: os.environ[name] for name in inherited_names if name in os.environ}

    result = subprocess.run(
        command,
        env=environment | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )

    assert "ORT_DISABLE_TELEMETRY=1" in result.stdout, result.stdout + result.stderr
    assert result.returncode == 0, result.stderr
    paths = [str(path.relative_to(tmp_path)).lower() for path in tmp_path.rglob("*")]
    assert [path for path in paths if "microsoft" in path or "onnxruntime" in path] == []
