"""An experiment's frames, generated or from a public file: split, then partitioned."""

import hashlib
import json
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np

from wser.data.datasets import Dataset, open_dataset
from wser.data.datasets.dataset import Rows
from wser.data.generation import write_dataset
from wser.errors import WserError
from wser.experiments.recipe import TrainingBudget
from wser.federated.frames import AnyFrames, LazyFrames, Shard, load_frames
from wser.signals.source import DataRecipe
from wser.simulation.partition import assign_by_dirichlet, assign_evenly

_IN_MEMORY_SAMPLES = 2**25
_DIRICHLET_ALPHA = 0.5
_MIN_CLIENT_FRAMES = 2


def hash_settings(*settings: object) -> str:
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]


class ExperimentDataset:
    """The split is the same for every method and seed. Nothing is generated until it is used."""

    def __init__(
        self,
        recipe: DataRecipe,
        budget: TrainingBudget,
        directory: Path,
        public_path: Path | None,
        device: str,
    ) -> None:
        self.recipe, self._budget, self._public_path, self._device = (
            recipe,
            budget,
            public_path,
            device,
        )
        self._path = (
            public_path
            or directory / "data" / f"{recipe.signals}-{hash_settings(asdict(recipe))}.h5"
        )
        self.has_clean = self._dataset.has_clean if public_path else recipe.has_clean
        self.source = public_path.name if public_path else f"generated {recipe.signals} frames"
        self.identity = self._path.name
        if public_path:  # another file of the same name must not get this one's results
            end_frames = self._dataset.read(self.splits[0][[0, -1]]).iq
            self.identity = hash_settings(
                asdict(recipe), len(self._dataset), end_frames.tobytes().hex()
            )

    @cached_property
    def _dataset(self) -> Dataset:
        if not self._public_path and not self._path.exists():
            write_dataset(self.recipe, self._path, self._device, overwrite=True)
        dataset = open_dataset(self._path)
        if dataset.frame_length != self.recipe.frame_length:
            raise WserError(
                f"{self._path} has frames of {dataset.frame_length} samples, and this experiment "
                f"takes {self.recipe.frame_length}: it is another paper's dataset"
            )
        return dataset

    @cached_property
    def splits(self) -> tuple[Rows, ...]:
        """Rows to train, validate and test on, at random within each class and SNR."""
        dataset, rng, cells = self._dataset, np.random.default_rng(0), []
        edges = np.cumsum(self._budget.split[:2]) / 100
        for name in self.recipe.classes:
            class_rows = dataset.select_rows(classes=[name])
            for snr_db in self.recipe.snrs_db:
                rows = rng.permutation(class_rows[dataset.snr_db[class_rows] == snr_db])
                if len(rows := rows[: self.recipe.frames_per_cell]) < 3:
                    raise WserError(f"{self._path} has under 3 frames of {name} at {snr_db} dB")
                cuts = (edges * len(rows)).round().astype(int).clip([1, 2], len(rows) - 1)
                cells.append(np.split(rows, [min(cuts[0], cuts[1] - 1), cuts[1]]))
        return tuple(np.sort(np.concatenate(part)) for part in zip(*cells, strict=True))

    def select_frames(self, rows: Rows) -> AnyFrames:
        lazy_frames = LazyFrames(self._dataset, rows, self.recipe.classes)
        fits_in_memory = sum(map(len, self.splits)) * self.recipe.frame_length <= _IN_MEMORY_SAMPLES
        return load_frames(lazy_frames) if fits_in_memory else lazy_frames

    def create_shards(self, client_count: int, partition: str, seed: int) -> list[Shard]:
        rng, label, splits = np.random.default_rng(seed), self._dataset.label, self.splits[:2]
        training, validation = splits
        if partition == "dirichlet" and client_count > 1:
            min_frame_count = max(
                _MIN_CLIENT_FRAMES, min(self._budget.batch, len(training) // client_count // 4)
            )
            client_indices = assign_by_dirichlet(
                label, (training, validation), client_count, _DIRICHLET_ALPHA, min_frame_count, rng
            )
        else:
            client_indices = assign_evenly(
                np.zeros(len(label)), (training, validation), client_count, rng
            )
        return [
            Shard(
                self.select_frames(training[client_indices[training] == client]),
                self.has_clean,
                self.select_frames(validation[client_indices[validation] == client]),
            )
            for client in range(client_count)
        ]
