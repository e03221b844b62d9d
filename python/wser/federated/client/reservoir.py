"""Reservoir sampling of a sensor's labelled frames, with one capacity for every class."""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wser.errors import WserError
from wser.federated.protocol.weights import Arrays

MAX_RESERVOIR_BYTES = 2**30
_HISTORY_FACTOR = 100  # a reservoir samples about this many times its capacity of recent frames


class FrameReservoir:
    """Frames are [n, input_count, length]: noisy, then clean if there are two. Thread-safe."""

    def __init__(
        self, classes: Sequence[str], frames_per_class: int, input_count: int, frame_length: int
    ) -> None:
        max_capacity = MAX_RESERVOIR_BYTES // (8 * len(classes) * input_count * frame_length)
        if not 1 <= frames_per_class <= max_capacity:
            raise WserError(
                f"frames_per_class must be from 1 to {max_capacity:,}, not {frames_per_class}"
            )
        self._classes, self._capacity = tuple(classes), int(frames_per_class)
        self._frames = np.empty(
            (len(classes), self._capacity, input_count, frame_length), np.complex64
        )
        self._received_counts = [0] * len(classes)
        self._rng, self._lock = np.random.default_rng(0), threading.Lock()

    def find_class_index(self, label: str) -> int | None:
        names = [name.lower() for name in self._classes]
        return names.index(label.lower()) if label.lower() in names else None

    def add(self, class_index: int, frames: NDArray[np.complex64]) -> None:
        """Sample `frames` of one class into its reservoir, except all-zero and non-finite ones."""
        valid_rows = np.flatnonzero(np.isfinite(frames).all((1, 2)) & frames[:, 0].any(1))
        arrival_indices = self._received_counts[class_index] + np.arange(len(valid_rows))
        random_indices = self._rng.integers(
            np.minimum(arrival_indices + 1, _HISTORY_FACTOR * self._capacity)
        )
        indices = np.where(arrival_indices < self._capacity, arrival_indices, random_indices)
        is_kept = indices < self._capacity
        with self._lock:
            self._frames[class_index, indices[is_kept]] = frames[valid_rows[is_kept]]
            self._received_counts[class_index] += len(valid_rows)

    def get_counts(self) -> dict[str, int]:
        received = zip(self._classes, self._received_counts, strict=True)
        return {name: min(count, self._capacity) for name, count in received if count}

    def get_snapshot(self) -> Arrays:
        """Return `frames` as float32 pairs, and each one's `label`."""
        with self._lock:
            counts = np.minimum(self._received_counts, self._capacity)
            frames = np.concatenate([self._frames[row, :count] for row, count in enumerate(counts)])
        return {"frames": frames.view(np.float32), "label": np.repeat(range(len(counts)), counts)}
