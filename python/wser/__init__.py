"""Denoise and classify radio signals. This package never imports GNU Radio."""

import os
from typing import TYPE_CHECKING, Any

from wser.errors import WserError

if TYPE_CHECKING:
    from wser.engine.model import load

__all__ = ["WserError", "load"]

# ONNX Runtime uploads telemetry and stores a device ID unless this is set when it is first
# imported. Every command, block and worker process imports this package before that.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    # On first use, so that `wser --help` does not wait for numpy.
    if name == "load":
        from wser.engine.model import load

        return load
    raise AttributeError(f"module 'wser' has no attribute {name!r}")
