"""The CPU back end: ONNX Runtime, with each thread taking whole batches."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from wser.errors import WserError

Array = NDArray[np.float32]
Stage = Callable[[Array], Array]

_BATCH_SAMPLES = 4096  # keeps a batch's activations in the core's cache

# For a program that imported onnxruntime before `wser` could set ORT_DISABLE_TELEMETRY.
onnxruntime.disable_telemetry_events()


def create_session(graph: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Stops a graph from reading other files as external weights.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise WserError(f"ONNX Runtime cannot load this model: {error}") from None


def create_stage(graph: bytes) -> Stage:
    session = create_session(graph)
    return lambda frames: session.run(None, {"frames": frames})[0]


class CpuBackend:
    def __init__(self, stages: dict[str, Stage], threads: int) -> None:
        self._stages = stages
        self._pool = ThreadPoolExecutor(threads, "wser") if threads > 1 else None

    @classmethod
    def from_graphs(cls, graphs: dict[str, bytes], threads: int) -> "CpuBackend":
        return cls({name: create_stage(graph) for name, graph in graphs.items()}, threads)

    def run(self, frames: Array, results: dict[str, Array]) -> None:
        """Pass frames through the stages named in `results`, in turn, and fill in each one's."""
        batch_size = max(32, _BATCH_SAMPLES // frames.shape[1])

        def run_batch(start: int) -> None:
            values = frames[start : start + batch_size]
            for stage, result in results.items():
                result[start : start + batch_size] = values = self._stages[stage](values)

        starts = range(0, len(frames), batch_size)
        list((self._pool.map if self._pool and len(starts) > 1 else map)(run_batch, starts))
