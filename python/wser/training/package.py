"""Builds a model file from a trained network, with its int8 ranges and validation accuracy."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from wser.engine.cpu import CpuBackend
from wser.engine.cuda import CudaBackend
from wser.engine.export import embed_plugin_graphs, get_cached_stage_graph
from wser.engine.int8 import calibrate_ranges, quantise_graph
from wser.engine.model import Backend, Model
from wser.nets.model_file import Int8Ranges, ModelFile
from wser.nets.network import Network
from wser.signals.random_generator import RandomStreamId
from wser.training.recipe import TrainingRecipe
from wser.training.sampling.provenance import FINGERPRINTS_KEY
from wser.training.sampling.sampler import TrainingDataSampler

_CALIBRATION_SAMPLES = 2**18
_FRAMES_PER_CHUNK = 2000


def _strip_directories(fields: dict[str, Any]) -> dict[str, Any]:
    """Reduce paths to file names: models are distributed, and directories are private."""
    paths = {
        key: Path(fields[key]).name
        for key in ("start", "teacher", "detector", "dataset", "audio")
        if fields.get(key)
    }
    nested = {
        key: _strip_directories(value) for key, value in fields.items() if isinstance(value, dict)
    }
    return fields | paths | nested


def describe_recipe(recipe: TrainingRecipe) -> dict[str, Any]:
    return _strip_directories(asdict(recipe))


def _get_stage_graphs(file: ModelFile) -> dict[str, bytes]:
    return {stage: get_cached_stage_graph(file, stage, "fp32") for stage in file.stages}


def measure_int8_ranges(file: ModelFile, frames: NDArray[np.complex64]) -> Int8Ranges:
    """Measure each convolution's range on calibration frames [n, frame_length]."""
    graphs = _get_stage_graphs(file)
    ranges: Int8Ranges = {}
    for stage, graph in graphs.items():
        ranges |= calibrate_ranges(graph, frames[..., None].view(np.float32))
        if stage == "enhance":
            frames = Model(file, CpuBackend.from_graphs(graphs, 1), "cpu", "fp32").enhance(frames)
    return ranges


def package_model(
    network: Network, sampler: TrainingDataSampler, device: torch.device
) -> ModelFile:
    recipe = sampler.recipe
    info = replace(sampler.info, recipe=describe_recipe(recipe))
    if fingerprints := sampler.get_training_fingerprints():
        info = replace(info, recipe=info.recipe | {FINGERPRINTS_KEY: fingerprints})
    file = embed_plugin_graphs(ModelFile.from_network(recipe.network, info, network))
    count = min(recipe.validation_frames, _CALIBRATION_SAMPLES // sampler.frame_length)
    ranges = measure_int8_ranges(
        file, sampler.sample_frames(RandomStreamId.CALIBRATION, 0, count).iq.numpy()
    )
    if not sampler.has_validation:
        return replace(file, info=replace(info, int8_ranges=ranges))
    graphs, threads = _get_stage_graphs(file), torch.get_num_threads()
    backends: dict[str, Backend] = {"fp32": CpuBackend.from_graphs(graphs, threads)}
    if ranges:
        int8_graphs = {name: quantise_graph(graph, ranges) for name, graph in graphs.items()}
        backends["int8"] = CpuBackend.from_graphs(int8_graphs, threads)
    # fp16 is for GPUs. A CPU can measure it too, but slowly.
    if not file.graphs and (device.type == "cuda" or recipe.measure_fp16):
        backends["fp16"] = CudaBackend(network, device, "fp16", batch_samples=(2**15,))
    count = min(recipe.validation_frames, _FRAMES_PER_CHUNK)
    scores: dict[str, list[float]] = {precision: [] for precision in backends}
    for chunk_index in range(recipe.validation_frames // count):
        frames = sampler.sample_frames(RandomStreamId.VALIDATION, chunk_index, count)
        for precision, backend in backends.items():
            result = Model(file, backend, "", precision)(frames.iq.numpy())
            scores[precision].append(
                np.mean(result.probabilities.argmax(1) == frames.label.numpy())
            )
    accuracy = {precision: round(float(np.mean(values)), 5) for precision, values in scores.items()}
    return replace(file, info=replace(info, int8_ranges=ranges, accuracy=accuracy))
