"""Stores generated scenes on disk, keyed by name, seed and a digest of this package's source."""

import dataclasses
import hashlib
import json
import os
from pathlib import Path

import numpy as np
from strict_score import Signal

from independent_scenes.catalogue import generate_scene
from independent_scenes.receiver import Scene


def _compute_source_digest() -> str:
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def load_scene(name: str, seed: int, cache_directory: Path | None = None) -> Scene:
    """Return the scene from `cache_directory`; generate and store it if it is not there."""
    if cache_directory is None:
        return generate_scene(name, seed)
    path = cache_directory / f"{name}_{seed}_{_compute_source_digest()}.npz"
    if path.exists():
        with np.load(path) as arrays:
            signals = [Signal(*fields) for fields in json.loads(str(arrays["signals"]))]
            return Scene(float(arrays["sample_rate"]), arrays["samples"], signals)
    scene = generate_scene(name, seed)
    cache_directory.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(f".{os.getpid()}.npz")
    signals_json = json.dumps([dataclasses.astuple(signal) for signal in scene.signals])
    np.savez(
        temporary_path, sample_rate=scene.sample_rate, samples=scene.samples, signals=signals_json
    )
    temporary_path.replace(path)
    return scene
