"""Reading an .npz of `iq`, `label`, `classes` and `snr_db`."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from wser.data.datasets.dataset import MAX_IN_MEMORY_BYTES, Dataset, to_complex_frames
from wser.errors import WserError

_ARRAYS = ("iq", "label", "classes", "snr_db")


def open_npz(path: Path) -> Dataset:
    """`iq` is complex [n, length] or real [n, 2, length]."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_IN_MEMORY_BYTES:
            raise WserError("it unpacks to over 4 GiB: use HDF5, which is read in slices")
    with np.load(path, allow_pickle=False) as file:
        if missing := [name for name in _ARRAYS if name not in file]:
            raise WserError(f"an .npz needs {', '.join(_ARRAYS)}, and this lacks {missing[0]}")
        try:
            iq, label, classes, snr_db = (file[name] for name in _ARRAYS)
        except (ValueError, MemoryError, zlib.error) as error:
            raise WserError(f"it is damaged, or holds more than plain arrays ({error})") from None
    is_real = iq.dtype.kind in "if" and iq.ndim == 3 and iq.shape[1] == 2
    if not (is_real or (iq.dtype.kind == "c" and iq.ndim == 2)) or label.shape != iq.shape[:1]:
        raise WserError("expected iq as complex [n, length] or real [n, 2, length], and n labels")
    names = tuple(classes.astype(str).ravel().tolist())
    return Dataset(
        path, "npz", names, iq.shape[-1], label, snr_db, lambda rows: to_complex_frames(iq[rows])
    )
