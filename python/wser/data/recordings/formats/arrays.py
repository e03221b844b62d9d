"""Samples saved as arrays: NumPy's `.npy` and `.npz`, and MATLAB's `.mat`. Nothing is unpickled."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from wser.data.recordings.containers import list_zip
from wser.data.recordings.data_file import DataFile
from wser.data.recordings.datatype import Datatype
from wser.data.recordings.formats.matlab import Variable, open_variables
from wser.data.recordings.recording import Header, Span
from wser.errors import WserError

MAX_ELEMENT_COUNT = 2**26  # of an array that must be loaded whole
_RATE_NAMES = r"fs|sr|rate|samp(le|ling)?(rate|freq|frequency)"
_CENTRE_NAMES = r"fc|freq|frequency|cent(er|re)(freq|frequency|hz)"


def read_array_file(file: DataFile, file_type: str, is_complex: bool | None) -> Header:
    """`is_complex` says whether a real vector is interleaved I and Q; None if unknown."""
    with _translate_errors(file_type):
        if file_type == "npy":
            header = _read_npy(file, is_complex)
        elif file_type == "npz":
            members = list_zip(file).items()
            variables = {name.removesuffix(".npy"): _describe_npy(get()) for name, get in members}
            header = _read_variables(file, variables, is_complex)
        else:
            with open_variables(file) as variables:
                header = _read_variables(file, variables, is_complex)
    return header._replace(file_type=file_type)


@contextmanager
def _translate_errors(file_type: str) -> Iterator[None]:
    try:
        yield
    except WserError:
        raise
    except Exception as error:  # numpy, zlib and h5py raise a dozen types for a damaged file
        raise WserError(f"it is a damaged {file_type} file: {error}") from None


def _parse_npy_header(file: DataFile) -> tuple[tuple[int, ...], bool, np.dtype, int]:
    """Return the shape, whether the order is Fortran's, the dtype and the data's offset."""
    stream = file.open()
    if npy_format.read_magic(stream) == (1, 0):
        shape, is_fortran, dtype = npy_format.read_array_header_1_0(stream)
    else:
        shape, is_fortran, dtype = npy_format.read_array_header_2_0(stream)
    return shape, is_fortran, dtype, stream.tell()


def _describe_npy(file: DataFile) -> Variable:
    shape, _, dtype, _ = _parse_npy_header(file)
    is_numeric = dtype.kind in "cfiu"
    return Variable(
        math.prod(shape) if is_numeric else 0, lambda: np.load(file.open(), allow_pickle=False)
    )


def _read_npy(file: DataFile, is_complex: bool | None) -> Header:
    shape, is_fortran, dtype, offset = _parse_npy_header(file)
    if dtype.kind not in "cfiu":
        raise WserError(f"its array has the dtype {dtype}: save complex or real numbers")
    pair_axis = _find_pair_axis(shape, dtype)
    datatype = _get_datatype(dtype, pair_axis, is_complex)
    if datatype and pair_axis in (None, 0 if is_fortran else 1):  # read in place, at any size
        size = min(math.prod(shape) * dtype.itemsize, file.size - offset)
        return Header(file, datatype, None, [Span(offset, size)])
    return _read_variables(file, {"array": _describe_npy(file)}, is_complex)


def _find_pair_axis(shape: tuple[int, ...], dtype: np.dtype) -> int | None:
    """Return the axis of I and Q, without axes of length 1, or None for a vector."""
    lengths = [length for length in shape if length != 1]
    if len(lengths) <= 1:
        return None
    if len(lengths) == 2 and 2 in lengths and dtype.kind != "c":
        return int(lengths[1] == 2)
    raise WserError(f"its array has the shape {shape}: save one vector, or columns of I and Q")


def _get_datatype(
    dtype: np.dtype, pair_axis: int | None, is_complex: bool | None
) -> Datatype | None:
    """Return None for a dtype that must be converted."""
    kind, size = ("f", dtype.itemsize // 2) if dtype.kind == "c" else (dtype.kind, dtype.itemsize)
    if dtype.kind == "c" or pair_axis is not None:
        is_complex = True
    elif is_complex is None:
        name = f"{kind}{8 * size}" if size in _get_component_sizes(kind) else "f64"
        raise WserError(
            f"its array is a vector of {dtype}: give --format c{name} if that is interleaved I "
            f"and Q, or --format r{name} if it is a real signal"
        )
    if size not in _get_component_sizes(kind):
        return None
    return Datatype(is_complex, kind, size, ">" if dtype.byteorder == ">" else "<")


def _get_component_sizes(kind: str) -> tuple[int, ...]:
    return (4, 8) if kind == "f" else (1, 2, 4)


def _normalise_name(name: str) -> str:
    return name.rpartition(".")[2].lower().replace("_", "")


def _find_scalar(variables: dict[str, Variable], name_pattern: str) -> float | None:
    values = {
        float(variable.load().item())
        for name, variable in variables.items()
        if variable.element_count == 1 and re.fullmatch(name_pattern, _normalise_name(name))
    }
    return values.pop() if len(values) == 1 else None


def _load_samples(variables: dict[str, Variable]) -> NDArray:
    """Return the longest array. Of several, return the complex one, or `I` and `Q` as columns."""
    element_count = max((variable.element_count for variable in variables.values()), default=0)
    if element_count < 2:
        raise WserError("it has no numeric array: save the samples as a variable of their own")
    names = [name for name in variables if variables[name].element_count == element_count]
    if element_count * len(names) > MAX_ELEMENT_COUNT:
        raise WserError(
            f"its arrays have over {MAX_ELEMENT_COUNT:,} elements: save the samples as a raw file"
        )
    arrays = {name: variables[name].load() for name in names}
    candidates = [array for array in arrays.values() if array.dtype.kind == "c"]
    by_name = {_normalise_name(name): array for name, array in arrays.items()}
    if not candidates and {"i", "q"} <= by_name.keys():
        return np.stack([by_name["i"].squeeze(), by_name["q"].squeeze()], -1)
    if len(candidates := candidates or list(arrays.values())) > 1:
        raise WserError(f"it has several arrays of samples, {names}: save one of them alone")
    return candidates[0]


def _read_variables(
    file: DataFile, variables: dict[str, Variable], is_complex: bool | None
) -> Header:
    array = _load_samples(variables)
    pair_axis = _find_pair_axis(array.shape, array.dtype)
    if not (datatype := _get_datatype(array.dtype, pair_axis, is_complex)):
        array = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
        datatype = _get_datatype(array.dtype, pair_axis, is_complex)
    values = (array.squeeze().T if pair_axis == 0 else array).ravel()
    chunks = (values[start : start + 2**18].tobytes() for start in range(0, len(values), 2**18))
    copy = DataFile.from_chunks(file.name, chunks, file.find_sibling)
    span = Span(0, copy.size, _find_scalar(variables, _CENTRE_NAMES))
    return Header(copy, datatype, _find_scalar(variables, _RATE_NAMES), [span])
