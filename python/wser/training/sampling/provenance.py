"""Fingerprints of a model's training frames, so that evaluation can exclude them."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wser.data.datasets.dataset import Dataset, Frames, Rows
from wser.nets.model_file import ModelInfo

FINGERPRINTS_KEY = "training_fingerprints"  # in `ModelInfo.recipe`
_FINGERPRINTS_PER_DATASET = 256
_MAX_FINGERPRINT_COUNT = 4096
_FINGERPRINT_SAMPLES = 128
_FINGERPRINT_BYTES = 6


def fingerprint_frames(frames: Frames) -> set[str]:
    """Hash the signs of each frame's first differences, which an export's rescaling preserves."""
    prefix = frames[:, :_FINGERPRINT_SAMPLES]
    later, earlier = prefix[:, 1:], prefix[:, :-1]
    signs = np.packbits(np.hstack([later.real > earlier.real, later.imag > earlier.imag]), axis=1)
    return {
        hashlib.blake2s(row.tobytes(), digest_size=_FINGERPRINT_BYTES).hexdigest()
        for row in signs[signs.any(1)]  # constant frames would all match
    }


def sample_fingerprints(dataset: Dataset, rows: Rows) -> list[str]:
    """Return the fingerprints of a fixed random sample of `rows`."""
    count = min(len(rows), _FINGERPRINTS_PER_DATASET)
    sampled_rows = np.random.default_rng(0).choice(rows, count, replace=False)
    return sorted(fingerprint_frames(dataset.read(sampled_rows).iq))


def merge_fingerprints(fingerprints: list[str], ancestors: Iterable[ModelInfo]) -> list[str]:
    """Return `fingerprints`, then those of `ancestors`, up to the size limit."""
    inherited = [value for info in ancestors for value in info.recipe.get(FINGERPRINTS_KEY, ())]
    return list(dict.fromkeys(fingerprints + inherited))[:_MAX_FINGERPRINT_COUNT]


def contains_training_frames(dataset: Dataset, rows: Rows, info: ModelInfo) -> bool:
    """Return True if the model of `info` was trained on frames among `rows`."""
    if fingerprints := set(info.recipe.get(FINGERPRINTS_KEY, ())):
        return any(
            fingerprints & fingerprint_frames(frames.iq) for frames in dataset.read_slices(rows)
        )
    # A model file without fingerprints has only its dataset's file name.
    if not (name := info.recipe.get("dataset")):
        return False
    may_be_same_file = Path(name).name == dataset.path.name or not dataset.has_split
    return may_be_same_file and bool(np.isin(rows, dataset.select_rows("train")).any())
