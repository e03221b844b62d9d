"""The numeric variables of a MATLAB file.

Versions 5 to 7 are parsed here, because `scipy.io.loadmat` crashes the interpreter on some
damaged files. Version 7.3 is HDF5.
"""

import math
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.data.recordings.data_file import DataFile
from wser.errors import WserError

MAX_LOADED_BYTES = 2**30
_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15  # element types
_STRUCT_CLASS, _COMPLEX_FLAG = 2, 0x800
_ELEMENT_DTYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_ELEMENT_DTYPES |= {12: "i8", 13: "u8"}
_CLASS_DTYPES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 6))


class Variable(NamedTuple):
    element_count: int
    load: Callable[[], NDArray]


@contextmanager
def open_variables(file: DataFile) -> Iterator[dict[str, Variable]]:
    """Yield the numeric variables by name. A field of a struct is named `struct.field`."""
    if file.read(0, 10) == b"MATLAB 7.3":
        import h5py

        with h5py.File(file.open()) as group:
            yield dict(_list_hdf5_variables(group))
    else:
        yield dict(_list_version_5_variables(file))


def _combine_parts(real: NDArray, imaginary: NDArray) -> NDArray:
    """Integers become columns of I and Q, so that they keep their full scale."""
    if real.dtype.kind == "f":
        return real + 1j * imaginary
    return np.stack([real.squeeze(), imaginary.squeeze()], -1)


def _list_hdf5_variables(group: Any, prefix: str = "") -> Iterator[tuple[str, Variable]]:
    import h5py

    def load(dataset: Any) -> NDArray:
        array = np.asarray(dataset)
        return _combine_parts(array["real"], array["imag"]) if array.dtype.names else array

    for name in group:
        # Links, external storage and virtual datasets would read other files.
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            continue
        node = group[name]
        matlab_class = bytes(node.attrs.get("MATLAB_class", b""))
        if isinstance(node, h5py.Group):
            if matlab_class == b"struct" and not prefix:
                yield from _list_hdf5_variables(node, f"{name}.")
        elif re.fullmatch(rb"double|single|u?int\d+", matlab_class) and not (
            node.external or node.is_virtual
        ):
            yield prefix + name, Variable(node.size, partial(load, node))


def _split_elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield the type and the body of each data element."""
    position = 0
    while position + 8 <= len(data):
        element_type, size = struct.unpack_from(f"{order}II", data, position)
        if short_size := element_type >> 16:  # up to 4 bytes share the tag's 8
            yield element_type & 0xFFFF, data[position + 4 : position + 4 + short_size]
            position += 8
        else:
            yield element_type, data[position + 8 : position + 8 + size]
            position += 8 + size + (0 if element_type == _COMPRESSED else -size % 8)


def _list_version_5_variables(file: DataFile) -> Iterator[tuple[str, Variable]]:
    size_error = WserError("its variables are over the limit of 1 GiB: save a raw file instead")
    if file.size > MAX_LOADED_BYTES:
        raise size_error
    order = "<" if file.read(_HEADER_BYTES - 2, 2) == b"IM" else ">"
    remaining_bytes = MAX_LOADED_BYTES
    for element in _split_elements(memoryview(file.read(_HEADER_BYTES, file.size)), order):
        element_type, body = element
        if element_type == _COMPRESSED:
            inflated = zlib.decompressobj().decompress(body, remaining_bytes)
            if not (remaining_bytes := remaining_bytes - len(inflated)):
                raise size_error
            [(element_type, body)] = _split_elements(memoryview(inflated), order)
        if element_type == _MATRIX:
            yield from _parse_matrix(body, order)


def _parse_matrix(
    body: memoryview, order: str, field_name: str = ""
) -> Iterator[tuple[str, Variable]]:
    if not body:  # an empty field
        return
    elements = _split_elements(body, order)
    (flags,) = struct.unpack_from(f"{order}I", next(elements)[1])
    if flags & 0xFF not in (_STRUCT_CLASS, *_CLASS_DTYPES):
        return
    shape = np.frombuffer(next(elements)[1], f"{order}i4").tolist()
    name = bytes(next(elements)[1]).decode() + field_name
    parts = list(elements)

    def load() -> NDArray:
        # Values may be stored in a smaller type than their class.
        arrays = [
            np.frombuffer(data, order + _ELEMENT_DTYPES[element_type])
            .astype(_CLASS_DTYPES[flags & 0xFF], copy=False)
            .reshape(shape, order="F")
            for element_type, data in parts
        ]
        return _combine_parts(*arrays) if flags & _COMPLEX_FLAG else arrays[0]

    if flags & 0xFF != _STRUCT_CLASS:
        yield name, Variable(math.prod(shape), load)
    elif math.prod(shape) == 1 and not field_name:
        (width,) = struct.unpack(f"{order}i", parts[0][1])
        for index, (_, field_body) in enumerate(parts[2:]):
            field = bytes(parts[1][1][index * width : (index + 1) * width]).partition(b"\0")[0]
            yield from _parse_matrix(field_body, order, f"{name}.{field.decode()}")
