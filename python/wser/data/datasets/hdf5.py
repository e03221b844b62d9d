"""Reading HDF5: our layout, and RML2018.01a's."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from wser.data.datasets.dataset import MAX_FRAME_COUNT, Dataset, check_size, to_complex_frames
from wser.errors import WserError

FORMAT_VERSION = 1
# The order of the columns of `Y`. The classes.txt that comes with the file is wrong.
RML2018_CLASSES = (
    *("OOK", "4ASK", "8ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK"),
    *("16APSK", "32APSK", "64APSK", "128APSK", "16QAM", "32QAM", "64QAM", "128QAM", "256QAM"),
    *("AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC", "FM", "GMSK", "OQPSK"),
)
_ONE_HOT_ROWS = 2**17


def open_hdf5(path: Path) -> Dataset:
    # No chunk cache: it would read a whole chunk for each frame of a shuffled batch.
    file = h5py.File(path, "r", locking=False, rdcc_nbytes=0)
    try:
        if "format_version" in file.attrs:
            return _open_native(path, file)
        if {"X", "Y", "Z"} <= set(file):
            return _open_rml2018(path, file)
        raise WserError("this HDF5 has neither our layout nor RML2018.01a's X, Y and Z")
    except BaseException:
        file.close()
        raise


def _get_array(file: h5py.File, name: str, dimensions: int, kinds: str) -> h5py.Dataset:
    column = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
    if not isinstance(column, h5py.Dataset) or column.external or column.is_virtual:
        raise WserError(f"it holds no array {name!r}")
    if column.ndim != dimensions or column.dtype.kind not in kinds or len(column) > MAX_FRAME_COUNT:
        raise WserError(
            f"{name!r} is {column.dtype} {list(column.shape)}, which its layout forbids"
        )
    return column


def _open_native(path: Path, file: h5py.File) -> Dataset:
    attributes: dict[str, Any] = {
        key: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        for key, value in file.attrs.items()
    }
    if (version := attributes.pop("format_version")) != FORMAT_VERSION:
        raise WserError(f"format version {version} needs a newer gr-wser")
    classes = tuple(np.array(attributes.pop("classes")).astype(str).tolist())
    iq = _get_array(file, "iq", 2, "c")
    clean = _get_array(file, "clean", 2, "c") if "clean" in file else None
    # A killed recording may have rows beyond its `frames` attribute.
    count = attributes.pop("frames", len(iq))
    label, snr_db = _get_array(file, "label", 1, "iu"), _get_array(file, "snr_db", 1, "iuf")
    if any(len(array) < count for array in (iq, label, iq if clean is None else clean)):
        raise WserError("its arrays differ in length")
    if clean is not None and clean.shape[1] != iq.shape[1]:
        raise WserError("its clean and noisy frames differ in length")
    split, measured = (
        _get_array(file, name, 1, "iuf")[:count] if name in file else None
        for name in ("split", "measured_snr_db")
    )
    return Dataset(
        path,
        "wser HDF5",
        classes,
        iq.shape[1],
        label[:count],
        snr_db[:count],
        lambda rows: to_complex_frames(iq[rows]),
        None if clean is None else lambda rows: to_complex_frames(clean[rows]),
        split,
        measured,
        attributes,
        file.close,
    )


def _open_rml2018(path: Path, file: h5py.File) -> Dataset:
    x, y, z = (
        _get_array(file, "X", 3, "f"),
        _get_array(file, "Y", 2, "biuf"),
        _get_array(file, "Z", 2, "iuf"),
    )
    count, length, parts = x.shape
    if (parts, y.shape, z.shape) != (2, (count, len(RML2018_CLASSES)), (count, 1)):
        raise WserError("expected RML2018.01a's X [n, length, 2], Y [n, 24] and Z [n, 1]")
    check_size(count, length)
    label = np.empty(count, np.uint8)
    for start in range(0, count, _ONE_HOT_ROWS):
        one_hot = y[start : start + _ONE_HOT_ROWS] != 0
        if (one_hot.sum(1) != 1).any():
            raise WserError("a row of Y does not mark exactly one class")
        label[start : start + _ONE_HOT_ROWS] = one_hot.argmax(1)
    return Dataset(
        path,
        "RML2018.01a HDF5",
        RML2018_CLASSES,
        length,
        label,
        z[:][:, 0],
        lambda rows: to_complex_frames(x[rows], parts_axis=2),
        close=file.close,
    )
