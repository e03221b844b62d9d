"""Datasets in third-party formats: the RadioML pickle, and SigMF."""

import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from wser.data.datasets.dataset import MAX_IN_MEMORY_BYTES, Dataset, Rows
from wser.data.datasets.splits import SPLITS
from wser.data.recordings.formats.sigmf import GENERATOR, create_metadata
from wser.errors import WserError
from wser.files import atomic_path

MAX_ANNOTATION_COUNT = 1_000_000


class _PortableArray:
    """Pickles as a plain call of `numpy.ndarray`, which numpy 1 and 2 both load."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values

    def __reduce__(self) -> tuple[Any, ...]:
        return (np.ndarray, ((0,),), self._values.__reduce__()[2])


def export_pickle(dataset: Dataset, rows: Rows, path: Path) -> None:
    """Write `{(class, SNR): float32 [n, 2, length]}`, each frame over its summed magnitude."""
    if len(rows) * dataset.frame_length * 8 > MAX_IN_MEMORY_BYTES:
        raise WserError("a pickle is loaded whole, and this would be over 4 GiB: narrow --snr")
    label, snr_db = dataset.label[rows], dataset.snr_db[rows].round()
    if not np.isfinite(snr_db).all():
        raise WserError(f"{dataset.path} has frames without an SNR, which a pickle's keys need")
    cells = {}
    for label_index in np.unique(label):
        for snr in np.unique(snr_db[label == label_index]):
            iq = dataset.read(rows[(label == label_index) & (snr_db == snr)]).iq
            iq /= np.abs(iq).sum(1, keepdims=True).clip(np.finfo(np.float32).tiny)
            parts = np.stack([iq.real, iq.imag], 1)
            cells[dataset.classes[label_index], int(snr)] = _PortableArray(parts)
    with atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        pickler = pickle.Pickler(file, protocol=4)
        pickler.fast = True  # its memo would hold a second copy of every frame
        pickler.dump(cells)


def get_sigmf_paths(path: Path) -> tuple[Path, Path]:
    return path.with_suffix(".sigmf-data"), path.with_suffix(".sigmf-meta")


def export_sigmf(dataset: Dataset, rows: Rows, path: Path) -> None:
    """Write the frames end to end, with an annotation for each."""
    if len(rows) > MAX_ANNOTATION_COUNT:
        raise WserError(f"SigMF export is limited to {MAX_ANNOTATION_COUNT:,} frames: narrow --snr")
    length = dataset.frame_length
    global_fields = {
        "core:description": f"Separate frames of {length} samples, end to end",
        "core:recorder": GENERATOR,
        "core:extensions": [{"name": "wser", "version": "1.0.0", "optional": True}],
    }
    rate = dataset.attributes.get("sample_rate")
    metadata = create_metadata("cf32_le", rate or 1, [{"core:sample_start": 0}], global_fields)
    if not rate:
        del metadata["global"]["core:sample_rate"]
    for index, row in enumerate(rows):
        annotation = {
            "core:sample_start": index * length,
            "core:sample_count": length,
            "core:label": dataset.classes[dataset.label[row]],
            "wser:split": SPLITS[dataset.split[row]],
        }
        if np.isfinite(snr_db := dataset.snr_db[row]):
            annotation["wser:snr_db"] = float(snr_db)
        metadata["annotations"].append(annotation)
    data_path, meta_path = get_sigmf_paths(path)
    with (
        atomic_path(meta_path) as temporary_meta_path,
        atomic_path(data_path) as temporary_data_path,
    ):
        temporary_meta_path.write_text(json.dumps(metadata), "utf-8")
        with temporary_data_path.open("wb") as file:
            for frames in dataset.read_slices(rows):
                file.write(frames.iq.astype("<c8").data)
