"""ONNX graphs of a model's stages, cached because exporting takes seconds and needs torch."""

import contextlib
import hashlib
import io
import json
import os
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from wser.errors import WserError
from wser.files import atomic_path, get_cache_directory
from wser.nets.model_file import ModelFile

if TYPE_CHECKING:
    from torch import Tensor, nn

MAX_CACHED_GRAPHS = 64

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_STALE_PARTIAL_AGE_S = 3600
_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_EXPORT_LOCK = threading.Lock()  # torch's exporter keeps global state


def export_onnx(module: "nn.Module", inputs: dict[str, "Tensor"], has_dynamic_batch: bool) -> bytes:
    import torch

    buffer = io.BytesIO()
    with _EXPORT_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes={name: {0: "count"} for name in inputs if has_dynamic_batch},
            opset_version=17,
            dynamo=False,  # the other exporter needs onnxscript, and is several times slower
        )
    return buffer.getvalue()


def export_frame_module(module: "nn.Module", frame_shape: tuple[int, ...]) -> bytes:
    """Export a module whose input, `frames`, has a dynamic batch size."""
    import torch

    return export_onnx(module, {"frames": torch.ones(2, *frame_shape)}, has_dynamic_batch=True)


def export_stage_graph(model: ModelFile, stage: str, precision: str) -> bytes:
    if precision == "int8":
        from wser.engine.int8 import quantise_graph

        return quantise_graph(get_cached_stage_graph(model, stage, "fp32"), model.info.int8_ranges)
    if model.graphs:
        return model.graphs[stage]
    from wser.engine.stages import build_stages, fold_network

    module = build_stages(fold_network(model.build_network()))[stage]
    try:
        return export_frame_module(module, (model.info.frame_length, 2))
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise WserError(f"{model.info.network} does not export to ONNX: {cause}") from None


def embed_plugin_graphs(model: ModelFile) -> ModelFile:
    """Store a file plugin's ONNX graphs in the model, so that it runs without the Python file."""
    from wser.nets.plugins import is_file_plugin

    if not is_file_plugin(model.info.network):
        return model
    return replace(
        model, graphs={name: export_stage_graph(model, name, "fp32") for name in model.stages}
    )


def get_cached_stage_graph(model: ModelFile, stage: str, precision: str) -> bytes:
    info = model.info if precision == "int8" else replace(model.info, accuracy={}, int8_ranges={})
    description = json.dumps(asdict(info))
    if model.graphs and precision == "fp32":
        return model.graphs[stage]
    identity = f"{model.weights_hash} {description} {stage} {precision}"
    return get_cached_graph(identity, lambda: export_stage_graph(model, stage, precision))


def get_cached_graph(identity: str, export: Callable[[], bytes]) -> bytes:
    key = hashlib.sha256(identity.encode())
    for package in ("dsp", "nets", "engine"):  # the code that a graph is made from
        for source in sorted((_PACKAGE_DIRECTORY / package).rglob("*.py")):
            key.update(source.read_bytes())
    cache_directory = get_cache_directory()
    path = cache_directory / f"{key.hexdigest()[:32]}.onnx"
    with contextlib.suppress(OSError):  # the cache may be read-only
        os.utime(path)
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        graph = content[:-_CHECKSUM_BYTES]
        if content == _append_checksum(graph):  # otherwise it is damaged, and is exported again
            return graph
    graph = export()
    with contextlib.suppress(OSError):
        with atomic_path(path) as temporary_path:
            temporary_path.write_bytes(_append_checksum(graph))
        _evict_old_graphs(cache_directory)
    return graph


def _append_checksum(graph: bytes) -> bytes:
    return graph + hashlib.sha256(graph).digest()


def _evict_old_graphs(cache_directory: Path) -> None:
    """Delete the least recently used graphs. Each round of a federation adds new ones."""
    graphs = sorted(cache_directory.glob("*.onnx"), key=lambda path: path.stat().st_mtime)
    for path in graphs[:-MAX_CACHED_GRAPHS]:
        path.unlink(missing_ok=True)
    for path in cache_directory.glob(".*.onnx.*.partial"):  # left by a killed process
        if time.time() - path.stat().st_mtime > _STALE_PARTIAL_AGE_S:
            path.unlink(missing_ok=True)
