"""Datasets of labelled frames: every format read, and ours written. This imports no torch."""

import zipfile
from pathlib import Path

import h5py

from wser.data.datasets.dataset import Dataset, LabelledFrames
from wser.data.datasets.hdf5 import open_hdf5
from wser.data.datasets.npz import open_npz
from wser.data.datasets.pickles import open_pickle
from wser.data.datasets.splits import SPLITS
from wser.data.datasets.writer import DatasetWriter
from wser.errors import WserError

__all__ = ["SPLITS", "Dataset", "DatasetWriter", "LabelledFrames", "open_dataset"]

_PICKLE_SIGNATURES = (b"\x80", b"(", b"}")


def open_dataset(path: str | Path) -> Dataset:
    """Open our HDF5, RML2018.01a's HDF5, a RadioML pickle or an .npz, whatever its name."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise WserError(f"dataset file {path} does not exist")
    with path.open("rb") as file:
        signature = file.read(2)
    try:
        if h5py.is_hdf5(path):
            return open_hdf5(path)
        if signature.startswith(_PICKLE_SIGNATURES):
            return open_pickle(path)
        if signature == b"PK":
            return open_npz(path)
    except WserError as error:
        raise WserError(f"{path}: {error}") from None
    except (OSError, ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise WserError(f"{path} is truncated or damaged ({error})") from None
    raise WserError(
        f"{path} is not a dataset: expected HDF5, a RadioML pickle or an .npz. Unpack any archive"
    )
