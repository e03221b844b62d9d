"""A client's frames, labelled with a model's class indices, in memory or read on demand."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from wser.data.datasets import Dataset, LabelledFrames, open_dataset
from wser.data.datasets.dataset import Rows
from wser.errors import WserError
from wser.nets.model_file import ModelInfo
from wser.signals.source import OUTLIER_LABEL, Frames
from wser.training.sampling.generated import map_class_indices
from wser.training.trainer import Batch, split_into_batches

MAX_SAMPLES = 2**27  # that a client or a validation file holds in memory
_CHUNK_FRAMES = 4096


class LazyFrames:
    """Dataset rows that are read on demand, for datasets that exceed memory."""

    def __init__(self, dataset: Dataset, rows: Rows, classes: Sequence[str]) -> None:
        self._dataset, self._rows = dataset, rows
        self.label = torch.tensor(map_class_indices(dataset.classes, classes)[dataset.label[rows]])
        self.snr_db = torch.tensor(dataset.snr_db[rows])

    def read(self, indices: Tensor) -> Frames:
        labelled = self._dataset.read(self._rows[indices.numpy()])
        iq = torch.from_numpy(labelled.iq)
        clean = iq if labelled.clean is None else torch.from_numpy(labelled.clean)
        return Frames(iq, clean, self.label[indices], self.snr_db[indices])


AnyFrames = Frames | LazyFrames


class Shard(NamedTuple):
    """One client's data."""

    training: AnyFrames
    has_clean: bool
    validation: AnyFrames | None = None


def select_rows(frames: AnyFrames, rows: ArrayLike) -> Frames:
    indices = torch.as_tensor(np.asarray(rows, np.int64))
    if isinstance(frames, LazyFrames):
        return frames.read(indices)
    return Frames._make(column[indices] for column in frames)


def load_frames(frames: AnyFrames) -> Frames:
    return frames if isinstance(frames, Frames) else select_rows(frames, range(len(frames.label)))


def iterate_batches(
    frames: AnyFrames, order: Rows, batch_size: int, device: torch.device
) -> Iterator[Batch]:
    """Yield the frames at `order` in batches, loading about `_CHUNK_FRAMES` at a time."""
    chunk_size = batch_size * max(1, _CHUNK_FRAMES // batch_size)
    for start in range(0, len(order), chunk_size):
        chunk = select_rows(frames, order[start : start + chunk_size])
        yield from split_into_batches(
            Frames._make(column.to(device) for column in chunk), batch_size
        )


def convert_to_frames(labelled: LabelledFrames, classes: Sequence[str]) -> Frames:
    """Relabel to `classes`, and drop frames that are not finite or are of another class."""
    clean = labelled.iq if labelled.clean is None else labelled.clean
    label = map_class_indices(labelled.classes, classes)[labelled.label]
    frames = Frames._make(map(torch.tensor, (labelled.iq, clean, label, labelled.snr_db)))
    is_finite = np.isfinite(labelled.iq).all(1) & np.isfinite(clean).all(1)
    return select_rows(frames, np.flatnonzero(is_finite & (label != OUTLIER_LABEL)))


def read_shard(path: str | Path, info: ModelInfo) -> Shard:
    """Read a dataset file's training and validation frames."""
    validation = read_frames(path, info, "validation", allow_empty=True)
    with open_dataset(path) as dataset:
        has_clean = dataset.has_clean
    return Shard(
        read_frames(path, info, "train"), has_clean, validation if len(validation.label) else None
    )


def read_frames(path: str | Path, info: ModelInfo, split: str, allow_empty: bool = False) -> Frames:
    with open_dataset(path) as dataset:
        if dataset.frame_length != info.frame_length:
            raise WserError(
                f"{path} has frames of {dataset.frame_length} samples, but the federation's "
                f"{info.network} takes {info.frame_length}"
            )
        rows = dataset.select_rows(split)
        if len(rows) * info.frame_length > MAX_SAMPLES:
            max_frame_count = MAX_SAMPLES // info.frame_length
            raise WserError(
                f"{path} has {len(rows):,} frames, over the limit of {max_frame_count:,}"
            )
        frames = convert_to_frames(dataset.read(rows), info.classes)
    if not len(frames.label) and not allow_empty:
        raise WserError(f"{path} has no {split} frames of the classes {', '.join(info.classes)}")
    return frames
