"""Reading RadioML pickles, `{(class, SNR): real [n, 2, length]}`, without running their code.

Nothing that a file names is imported. The few names that arrays need resolve to stubs here,
because numpy's own constructors can be made to treat a file's bytes as pointers.
"""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wser.data.datasets.dataset import MAX_IN_MEMORY_BYTES, Dataset, to_complex_frames
from wser.errors import WserError

_EXPECTED_LAYOUT = "expected a dict of {(class, SNR): real [n, 2, length]}"


class _DtypeStub:
    """Replaces `numpy.dtype`: numbers and text only."""

    def __init__(self, code: str, *flags: object) -> None:
        if not re.fullmatch(r"[fiuSU]\d{1,3}", code):
            raise WserError(f"it holds an array of type {code!r}: {_EXPECTED_LAYOUT}")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _ArrayStub:
    """Replaces `numpy.ndarray`."""

    def __init__(self, *placeholders: object) -> None:
        self.values = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, is_fortran, data = state[-4:]
        self.values = _decode_values(data, kind).reshape(shape, order="F" if is_fortran else "C")


def _decode_values(data: bytes | str, kind: _DtypeStub) -> NDArray[Any]:
    return np.frombuffer(_encode_latin1(data) if isinstance(data, str) else data, kind.dtype)


def _encode_latin1(text: str, encoding: str = "latin1") -> bytes:
    return text.encode("latin1")  # how old protocols and Python 2 carry raw bytes


def _create_array_from_buffer(
    data: bytes, kind: _DtypeStub, shape: tuple[int, ...], order: str
) -> _ArrayStub:
    array = _ArrayStub()
    array.__setstate__((shape, kind, order == "F", data))
    return array


_STUBS = {
    "numpy.dtype": _DtypeStub,
    "numpy.ndarray": _ArrayStub,
    "numpy.core.multiarray._reconstruct": _ArrayStub,
    "numpy.core.multiarray.scalar": lambda kind, data: _decode_values(data, kind).item(),
    "numpy.core.numeric._frombuffer": _create_array_from_buffer,
    "_codecs.encode": _encode_latin1,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stub = _STUBS.get(f"{module}.{name}".replace("numpy._core", "numpy.core"))
        if stub is None:
            raise WserError(
                f"refused: loading it would run {f'{module}.{name}'!r}; {_EXPECTED_LAYOUT}"
            )
        return stub


def open_pickle(path: Path) -> Dataset:
    if path.stat().st_size > MAX_IN_MEMORY_BYTES:
        raise WserError("a pickle is read whole, and this one is over the limit of 4 GiB")
    cells = _read_cells(path)
    keys = sorted(cells)
    classes = tuple(sorted({name for name, _ in keys}))
    counts = [len(cells[key]) for key in keys]
    label = np.repeat([classes.index(name) for name, _ in keys], counts)
    snr_db = np.repeat([snr for _, snr in keys], counts)
    iq = np.empty((len(label), cells[keys[0]].shape[2]), np.complex64)
    for key, rows in zip(keys, np.split(iq, np.cumsum(counts)), strict=False):
        rows[:] = to_complex_frames(cells.pop(key))
    return Dataset(path, "RadioML pickle", classes, iq.shape[1], label, snr_db, iq.__getitem__)


def _read_cells(path: Path) -> dict[tuple[str, float], NDArray[Any]]:
    try:
        with path.open("rb") as file:
            document = _Unpickler(file, encoding="latin1").load()
    except (pickle.PickleError, AttributeError, LookupError, MemoryError, OverflowError) as error:
        raise WserError(f"it is truncated, or not a pickle ({error})") from None
    cells = {}
    for key, array in document.items() if isinstance(document, dict) else ():
        match key, array:
            case (str() | bytes() as name, int() | float() as snr_db), _ArrayStub(values=values):
                cells[name if isinstance(name, str) else name.decode(), float(snr_db)] = values
            case _:
                raise WserError(_EXPECTED_LAYOUT)
    shapes = {(cell.ndim, *cell.shape[1:]) for cell in cells.values()}
    is_numeric = all(cell.dtype.kind in "fi" for cell in cells.values())
    if len(shapes) != 1 or shapes.pop()[:2] != (3, 2) or not is_numeric:
        raise WserError(_EXPECTED_LAYOUT)
    if sum(cell.nbytes for cell in cells.values()) > path.stat().st_size:
        raise WserError("it lists the same frames under several keys")
    return cells
