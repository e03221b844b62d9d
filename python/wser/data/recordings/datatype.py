"""Sample formats, and their decoding to complex64."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wser.errors import WserError, make_unknown_name_error


@dataclass(frozen=True)
class Datatype:
    is_complex: bool
    kind: str  # f, i or u
    size: int  # bytes in each of I and Q
    order: str = "<"
    significant_bits: int | None = None  # of integers that do not fill `size` bytes

    @classmethod
    def parse(cls, name: object) -> "Datatype":
        """Parse a SigMF datatype, such as `ci16_le`."""
        match = re.fullmatch(r"([cr])(f32|f64|[iu](?:8|16|24|32))(_le|_be)?", str(name).lower())
        if not match or (match[2][1:], match[3]) == ("24", "_be"):
            raise WserError(f"{name!r} is not a SigMF datatype, such as cf32_le or ci16_le")
        size = int(match[2][1:]) // 8
        order = ">" if match[3] == "_be" and size > 1 else "<"
        return cls(match[1] == "c", match[2][0], size, order)

    def __str__(self) -> str:
        order = "" if self.size == 1 else "_le" if self.order == "<" else "_be"
        return f"{'c' if self.is_complex else 'r'}{self.kind}{8 * self.size}{order}"

    @property
    def sample_bytes(self) -> int:
        return self.size * (1 + self.is_complex)

    @property
    def component_dtype(self) -> np.dtype:
        """The numpy dtype of I or Q. There is none for 24-bit integers."""
        return np.dtype(f"{self.order}{self.kind}{self.size}")

    def decode(self, data: bytes) -> NDArray[np.complex64]:
        """Return samples with the integer types' full scale at ±1."""
        size = self.size
        if size == 3:
            data, size = (
                np.pad(np.frombuffer(data, "u1").reshape(-1, 3), ((0, 0), (1, 0))).tobytes(),
                4,
            )
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.frombuffer(data, f"{self.order}{self.kind}{size}").astype(np.float32)
        half = 2.0 ** ((self.significant_bits or 8 * size) - 1)
        if self.kind == "u":
            half -= 0.5
            values -= np.float32(half)
        if self.kind != "f":
            values *= np.float32(1 / half)
        return values.view(np.complex64) if self.is_complex else values.astype(np.complex64)


# URH counts the bits of I and Q together.
_EXTENSIONS = {
    "cu8": ("cu8", "complex16u"),
    "ci8": ("cs8", "sc8", "ci8", "c8", "complex16s"),
    "ci16": ("cs16", "sc16", "ci16", "c16", "complex32s"),
    "cu16": ("cu16", "complex32u"),
    "ci32": ("cs32", "sc32", "ci32"),
    "cf32": ("cf32", "fc32", "cfile", "complex"),
    "cf64": ("cf64", "fc64"),
}
RAW_FORMATS = {
    extension: Datatype.parse(name)
    for name, extensions in _EXTENSIONS.items()
    for extension in extensions
}


def parse_format(name: str) -> Datatype:
    """Parse the value of `--format`: a raw file's extension, or a SigMF datatype."""
    try:
        return RAW_FORMATS.get(name.lower().lstrip(".")) or Datatype.parse(name)
    except WserError:
        raise make_unknown_name_error("format", name, RAW_FORMATS) from None


def get_format_name(datatype: Datatype) -> str:
    """Return the usual value of `--format` for `datatype`, such as `cs16` for `ci16_le`."""
    return next((name for name, known in RAW_FORMATS.items() if known == datatype), str(datatype))
