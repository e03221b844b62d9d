"""Generating frames, and reading each kind of file."""

import json
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import soundfile

from wser.benchmark.engine import generate_noise
from wser.benchmark.timing import BenchmarkConfig, BenchmarkRow, Workload, time_interleaved
from wser.data.datasets import open_dataset
from wser.data.datasets.export import export_pickle
from wser.data.generation import count_frames, generate_frames, write_dataset
from wser.data.recordings import open_recording
from wser.recipes import list_shipped_recipes, load_recipe
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import DataRecipe

_GENERATED_SAMPLES = {"cpu": 2**21, "cuda": 2**25}
_READ_SAMPLES = 2**23


def _load_scaled_recipe(name: str, samples: float) -> DataRecipe:
    recipe = replace(load_recipe(DataRecipe, name), frames_per_cell=1)
    cells = count_frames(recipe) * recipe.frame_length
    return replace(recipe, frames_per_cell=max(1, round(samples / cells)))


def _generate(recipe: DataRecipe, device: str) -> None:
    deque(generate_frames(recipe, device), 0)


def _generate_noise_only(recipe: DataRecipe, device: str) -> None:
    for seed in range(len(recipe.classes)):
        RandomGenerator(seed, device).complex_normal(
            count_frames(recipe) // len(recipe.classes), recipe.frame_length
        ).cpu()


def benchmark_generation(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    device, path = config.device, config.temporary_directory / "generated.h5"
    for name in list_shipped_recipes(DataRecipe):
        recipe = _load_scaled_recipe(name, _GENERATED_SAMPLES[device[:4]] * config.seconds)
        workloads: dict[str, Workload] = {
            "noise": partial(_generate_noise_only, recipe, device),
            "frames": partial(_generate, recipe, device),
        }
        if name == "rml22":
            workloads["file"] = partial(write_dataset, recipe, path, device, overwrite=True)
        rates = {
            key: count_frames(recipe) / duration_s
            for key, duration_s in time_interleaved(workloads, 0).items()
        }
        yield BenchmarkRow(
            name, rates["frames"], "frames/s", "drawing the noise alone", rates["noise"]
        )
        if "file" in rates:
            yield BenchmarkRow(
                f"{name}, to a file", rates["file"], "frames/s", "in memory", rates["frames"]
            )


def _write_recordings(directory: Path, count: int) -> Iterator[tuple[Path, Path]]:
    """Yield each file to open, and the one that holds its samples."""
    parts = generate_noise(count // 128, 128).view(np.float32).ravel() / 8
    raw = {"cu8": 128 * parts + 128, "cs8": 128 * parts, "cs16": 2**15 * parts, "cf32": parts}
    for (suffix, values), dtype in zip(raw.items(), ("u1", "i1", "<i2", "<f4"), strict=True):
        values.astype(dtype).tofile(path := directory / f"raw.{suffix}")
        yield path, path
    soundfile.write(path := directory / "sound.wav", parts.reshape(-1, 2), 2_400_000)
    yield path, path
    raw["cs16"].astype(">i2").tofile(path := directory / "pair.sigmf-data")
    meta = {"global": {"core:datatype": "ci16_be", "core:version": "1.0.0"}, "captures": []}
    path.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    yield path.with_suffix(".sigmf-meta"), path


def _write_datasets(directory: Path, count: int) -> Iterator[tuple[Path, Path]]:
    write_dataset(
        _load_scaled_recipe("rml22", count),
        native_path := directory / "own.h5",
        overwrite=True,
    )
    yield native_path, native_path
    with open_dataset(native_path) as dataset:
        export_pickle(dataset, dataset.select_rows(), path := directory / "radioml.pkl")
    yield path, path
    with h5py.File(path := directory / "radioml2018.hdf5", "w") as file:
        file["X"] = frames = generate_noise(max(24, count // 1024), 1024)[..., None].view(
            np.float32
        )
        file["Y"] = np.eye(24, dtype=int)[np.arange(len(frames)) % 24]
        file["Z"] = np.zeros((len(frames), 1), int)
    yield path, path


def _read_bytes(path: Path) -> None:
    with path.open("rb") as file:
        deque(iter(partial(file.read, 2**21), b""), 0)


def _read_recording(path: Path) -> None:
    deque(open_recording(path, 2.4e6).read_chunks(), 0)


def _read_dataset(path: Path) -> None:
    with open_dataset(path) as dataset:
        deque(dataset.slices(), 0)


def benchmark_readers(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    count = max(2**14, round(_READ_SAMPLES * min(config.seconds, 10)))
    for write_files, read in (
        (_write_recordings, _read_recording),
        (_write_datasets, _read_dataset),
    ):
        for path, sample_path in write_files(config.temporary_directory, count):
            workloads: dict[str, Workload] = {
                "ours": partial(read, path),
                "plain": partial(_read_bytes, sample_path),
            }
            durations_s, size = (
                time_interleaved(workloads, config.seconds / 3),
                sample_path.stat().st_size / 1e6,
            )
            yield BenchmarkRow(
                path.name,
                size / durations_s["ours"],
                "MB/s",
                "its bytes alone",
                size / durations_s["plain"],
            )
