"""A dataset file as a torch `Dataset`, for your own training loop."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wser.data.datasets import Dataset, open_dataset
from wser.dsp.scaling import scale_to_unit_power, to_iq_channels

Item = dict[str, Tensor]


class TorchDataset(torch.utils.data.Dataset[Item]):
    """Items have `iq` (float32 [2, length]), `label`, `snr_db` and, where known, `clean`.

    classes: keep only these, and number the labels in this order.
    scaled:  bring each noisy frame to unit power, and its clean one by the same gain.
    """

    def __init__(
        self,
        path: str | Path,
        split: str | None = None,
        snr_db: tuple[float, float] | None = None,
        classes: Sequence[str] | None = None,
        scaled: bool = True,
    ) -> None:
        dataset = open_dataset(path)
        self._path, self._scaled = dataset.path.absolute(), scaled
        self._datasets_by_pid = {os.getpid(): dataset}
        self._rows = dataset.select_rows(split, snr_db, classes)
        selected_labels = [dataset.get_label_index(name) for name in classes or dataset.classes]
        self.classes = tuple(dataset.classes[label] for label in selected_labels)
        self.frame_length = dataset.frame_length
        self._labels = np.zeros(len(dataset.classes), np.int64)
        self._labels[selected_labels] = np.arange(len(selected_labels))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Item:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Item]:
        """A `DataLoader` reads a whole batch through this."""
        frames = self._get_dataset().read(self._rows[list(indices)])
        batch = {
            "iq": to_iq_channels(torch.from_numpy(frames.iq)),
            "label": torch.from_numpy(self._labels[frames.label]),
            "snr_db": torch.from_numpy(frames.snr_db),
        }
        if frames.clean is not None:
            batch["clean"] = to_iq_channels(torch.from_numpy(frames.clean))
        if self._scaled:
            batch["iq"], gain, is_valid = scale_to_unit_power(batch["iq"])
            if "clean" in batch:
                batch["clean"] = torch.where(is_valid, batch["clean"] / gain, 0.0)
        return [dict(zip(batch, item, strict=True)) for item in zip(*batch.values(), strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_datasets_by_pid": {}}

    def _get_dataset(self) -> Dataset:
        """An open HDF5 file cannot be shared with a loader's worker process."""
        inherited = next(iter(self._datasets_by_pid.values()), None)
        if inherited is not None and "HDF5" not in inherited.format:
            return inherited
        if os.getpid() not in self._datasets_by_pid:
            self._datasets_by_pid[os.getpid()] = open_dataset(self._path)
        return self._datasets_by_pid[os.getpid()]
