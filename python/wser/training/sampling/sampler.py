"""The training data of a run: generated frames, a dataset file, or both."""

import hashlib
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from wser.data.datasets import Dataset, open_dataset
from wser.data.datasets.occupancy import describe_occupancy_mismatch, get_occupancy
from wser.errors import WserError
from wser.nets.detector import build_detector
from wser.nets.model_file import ModelFile, ModelInfo, read_detector, read_model
from wser.signals.air.transmitters import CLASSES as AIR_CLASSES
from wser.signals.random_generator import RandomGenerator, RandomStreamId
from wser.signals.rml22.modulators import OCCUPANCY
from wser.signals.source import Frames, concatenate_frames, shuffle_frames
from wser.training.recipe import TrainingRecipe
from wser.training.sampling.box_frames import BoxFrameSource
from wser.training.sampling.generated import GeneratedFrameSampler, relabel_frames
from wser.training.sampling.provenance import merge_fingerprints, sample_fingerprints


class TrainingDataSampler:
    """Classes are matched by name: the initial model's come first, then any new ones."""

    def __init__(
        self, recipe: TrainingRecipe, model_reader: Callable[[str], ModelFile] = read_model
    ) -> None:
        if not recipe.data and not recipe.dataset:
            raise WserError("no training data: give --dataset, or `data` in the recipe")
        self.recipe = recipe
        self.initial_model: ModelFile | None = model_reader(recipe.start) if recipe.start else None
        self._dataset: Dataset | None = open_dataset(recipe.dataset) if recipe.dataset else None
        sources = [
            source
            for source in (
                self.initial_model.info if self.initial_model else None,
                recipe.data,
                self._dataset,
            )
            if source is not None
        ]
        names: dict[str, str] = {}
        for source in sources:
            names |= {name.lower(): name for name in source.classes if name.lower() not in names}
        self.classes = tuple(names.values())
        if len(lengths := {source.frame_length for source in sources}) > 1:
            raise WserError(f"the model and the data differ in frame length: {sorted(lengths)}")
        if len(self.classes) < 2:
            raise WserError(
                f"{recipe.dataset} has one class: train `finetune` to add it to a model"
            )
        self.frame_length = lengths.pop()
        self.teacher: ModelFile | None = model_reader(recipe.teacher) if recipe.teacher else None
        if self.teacher:
            teacher_info = self.teacher.info
            if (teacher_info.classes, teacher_info.frame_length) != (
                self.classes,
                self.frame_length,
            ):
                raise WserError(
                    f"teacher: {recipe.teacher} must have frames of {self.frame_length} samples "
                    f"and the classes {', '.join(self.classes)}, in that order"
                )
        occupancies = [
            get_occupancy(source) if isinstance(source, Dataset) else source.occupancy
            for source in sources
        ]
        self.occupancy = float(occupancies[0] or OCCUPANCY)
        self.occupancy_warning = describe_occupancy_mismatch(occupancies[-1], self.occupancy)
        self._generator = recipe.data and GeneratedFrameSampler(
            recipe.data, self.classes, recipe.stranger_share, recipe.emphasis
        )
        is_air = recipe.data is not None and recipe.data.signals == "air"
        self._box_source: BoxFrameSource | None = None
        if recipe.scenes:
            if not recipe.data or set(recipe.data.classes) != set(AIR_CLASSES):
                raise WserError("scenes: `data` must be the air recipe, with all its classes")
            detector = build_detector(read_detector(recipe.detector))
            self._box_source = BoxFrameSource(recipe.scenes, detector, self.frame_length)
        self.has_clean = not is_air and (self._dataset is None or self._dataset.has_clean)
        if self._dataset is not None:
            self._training_rows = self._dataset.select_rows("train", recipe.dataset_snr_db)
            if not len(self._training_rows):
                raise WserError(f"{recipe.dataset} has no training frames at these SNRs")
            self._validation_rows = self._dataset.select_rows("validation", recipe.dataset_snr_db)
        self.has_validation = self._dataset is None or len(self._validation_rows) > 0

    @property
    def info(self) -> ModelInfo:
        recipe = self.recipe
        return ModelInfo(
            recipe.network, self.classes, self.frame_length, self.occupancy, recipe.kernel
        )

    def get_training_fingerprints(self) -> list[str]:
        """Return fingerprints of the stored frames that this run or its models train on."""
        dataset = self._dataset
        dataset_fingerprints = (
            [] if dataset is None else sample_fingerprints(dataset, self._training_rows)
        )
        return merge_fingerprints(
            dataset_fingerprints,
            [model.info for model in (self.initial_model, self.teacher) if model],
        )

    def compute_fingerprint(self, initial_model_id: str | None) -> str:
        """Return a hash of the classes, `initial_model_id` and the dataset's content."""
        digest = hashlib.sha256(f"{self.classes} {initial_model_id}".encode())
        if self._dataset is not None:
            digest.update(self._dataset.label.tobytes())
            digest.update(self._dataset.read(self._training_rows[[0, -1]]).iq.tobytes())
        return digest.hexdigest()[:16]

    def sample_frames(
        self, stream: int, chunk_index: int, count: int, device: torch.device | str = "cpu"
    ) -> Frames:
        """Return chunk `chunk_index` of a random stream, of `count` frames. It is deterministic."""
        rng, parts = RandomGenerator((self.recipe.seed, stream, chunk_index), device), []
        generator, is_training = self._generator, stream == RandomStreamId.TRAINING
        stored_count = box_count = 0
        if self._dataset is not None:
            stored_count = round(count * self.recipe.dataset_share) if generator else count
        if self._box_source and is_training:
            box_count = round((count - stored_count) * self.recipe.scene_fraction)
            box_frames = self._box_source.generate_frames(rng, box_count)
            parts.append(relabel_frames(box_frames, AIR_CLASSES, self.classes))
        if generator and (generated_count := count - stored_count - box_count):
            parts.append(
                generator.generate_training_frames(rng, generated_count)
                if is_training
                else generator.generate_balanced_frames(rng, generated_count)
            )
        if self._dataset is not None and stored_count:
            rows = self._sample_rows(self._dataset, rng, stream, chunk_index * count, stored_count)
            stored = self._read_frames(self._dataset, rows, rng.device)
            if generator and is_training:
                stored = generator.augment_stored_frames(rng, stored)
            parts.append(stored)
        if len(parts) == 1:
            return parts[0]
        return shuffle_frames(rng, concatenate_frames(parts), count)

    def _sample_rows(
        self, dataset: Dataset, rng: RandomGenerator, stream: int, offset: int, count: int
    ) -> NDArray[np.int64]:
        """Return class-balanced rows with generated data, or else rows of shuffled epochs."""
        rows = self._validation_rows if stream == RandomStreamId.VALIDATION else self._training_rows
        if self._generator:
            labels = dataset.label[rows]
            weights = 1 / np.bincount(labels)[labels]
            return rng.host.choice(rows, count, p=weights / weights.sum())
        epochs, positions = np.divmod(offset + np.arange(count), len(rows))
        indices = [
            _get_epoch_order(self.recipe.seed, int(epoch), len(rows))[positions[epochs == epoch]]
            for epoch in np.unique(epochs)
        ]
        return rows[np.concatenate(indices)]

    def _read_frames(
        self, dataset: Dataset, rows: NDArray[np.int64], device: torch.device
    ) -> Frames:
        """Read `rows`, with zeros for the frames that are not finite."""
        stored = dataset.read(rows)
        iq, label, snr_db = (
            torch.as_tensor(column, device=device)
            for column in (stored.iq, stored.label, stored.snr_db)
        )
        iq = clean = iq.where(iq.isfinite().all(1, keepdim=True), 0)
        if stored.clean is not None:
            clean = torch.as_tensor(stored.clean, device=device).nan_to_num(0, 0, 0)
        return relabel_frames(Frames(iq, clean, label, snr_db), stored.classes, self.classes)


@lru_cache(2)
def _get_epoch_order(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return np.random.default_rng((seed, epoch)).permutation(count)
