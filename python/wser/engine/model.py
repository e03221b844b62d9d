"""`wser.load`, and the model that it returns."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wser.engine.cpu import Array, CpuBackend, Stage
from wser.engine.device import choose_device, choose_precision, choose_threads
from wser.engine.export import get_cached_stage_graph
from wser.errors import WserError
from wser.nets.model_file import ONNX, ModelFile, read_model


class Result(NamedTuple):
    probabilities: Array  # [n, classes]
    enhanced: NDArray[np.complex64] | None  # like the frames, at their scale


class Backend(Protocol):
    def run(self, frames: Array, results: dict[str, Array]) -> None: ...


class Model:
    """Takes complex frames [n, frame_length] at any scale. Several threads may share it.

    A frame that is all zero, or holds a NaN or an infinity, gets equal probabilities and is
    enhanced to zeros.
    """

    def __init__(self, file: ModelFile, backend: Backend, device: str, precision: str) -> None:
        self.name, self.info, self.weights_hash = file.name, file.info, file.weights_hash
        self.classes, self.frame_length = list(file.info.classes), file.info.frame_length
        self.has_enhancer = file.has_enhancer
        self.device, self.precision = device, precision
        self._backend = backend

    def __call__(self, frames: ArrayLike) -> Result:
        if not self.has_enhancer:
            return Result(self.classify(frames), None)
        results = self._run(frames, "enhance", "classify")
        return Result(results["classify"], results["enhance"].view(np.complex64)[..., 0])

    def enhance(self, frames: ArrayLike) -> NDArray[np.complex64]:
        """Run the enhancer alone."""
        if not self.has_enhancer:
            raise WserError(f"model {self.name} has no enhancer: use wsernet, or one like it")
        return self._run(frames, "enhance")["enhance"].view(np.complex64)[..., 0]

    def classify(self, enhanced: ArrayLike) -> Array:
        """Run the classifier alone, on frames that have been through the enhancer, if any."""
        return self._run(enhanced, "classify")["classify"]

    def _run(self, frames: ArrayLike, *stages: str) -> dict[str, Array]:
        frames = np.asarray(frames)
        if frames.ndim != 2 or frames.shape[1] != self.frame_length or frames.dtype.kind != "c":
            raise WserError(
                f"model {self.name} takes complex frames [n, {self.frame_length}], "
                f"not {frames.dtype} {list(frames.shape)}"
            )
        float_frames = np.ascontiguousarray(frames, np.complex64)[..., None].view(np.float32)
        shapes = {"enhance": float_frames.shape, "classify": (len(float_frames), len(self.classes))}
        results = {stage: np.empty(shapes[stage], np.float32) for stage in stages}
        self._backend.run(float_frames, results)
        return results

    def __repr__(self) -> str:
        return f"{self.name} on {self.device} in {self.precision}"


def load(
    model: str | Path | ModelFile = "wsernet",
    device: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
) -> Model:
    """Load a shipped model by its name, a model file, or an ONNX file.

    device:    `auto` (a GPU if there is one), `cpu`, `cuda` or `cuda:N`.
    precision: `fp32`, `fp16` (GPU), `int8` (CPU), or `auto`: the fastest that the file records
               as within 0.3 points of fp32.
    threads:   the maximum number of CPU threads; by default every core, up to 8.
    """
    file = model if isinstance(model, ModelFile) else read_model(model)
    precision = str(precision).lower()
    needs_cpu = precision == "int8" or bool(file.graphs)
    device = choose_device("cpu" if device == "auto" and needs_cpu else device)
    if file.graphs and device != "cpu":
        raise WserError(f"model {file.name} is an ONNX graph, which runs on device cpu only")
    precision, threads = choose_precision(precision, device, file), choose_threads(threads)
    if precision == "int8" and not file.info.int8_ranges:
        raise WserError(f"model {file.name} has no int8 ranges: use precision fp32")
    if file.info.network == ONNX:
        from wser.engine.external_onnx import ExternalOnnxClassifier

        stages: dict[str, Stage] = {"classify": ExternalOnnxClassifier(file)}
        return Model(file, CpuBackend(stages, threads), device, precision)
    if device == "cpu":
        graphs = {stage: get_cached_stage_graph(file, stage, precision) for stage in file.stages}
        return Model(file, CpuBackend.from_graphs(graphs, threads), device, precision)
    import torch

    from wser.engine.cuda import CudaBackend

    backend = CudaBackend(file.build_network(), torch.device(device), precision)
    return Model(file, backend, device, precision)
