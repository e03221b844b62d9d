"""Samples from standard input or another pipe."""

import os
import select
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wser.data.recordings.format_check import BLOCK_BYTES, check_sample_format
from wser.data.recordings.names import parse_file_name
from wser.data.recordings.parameters import ReadOptions, resolve_parameters
from wser.data.recordings.signatures import HEAD_BYTES, identify_file_type, refuse_text
from wser.errors import WserError

_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0")
_READ_BYTES = 2**20
_CHECKED_BYTES = 2**14


def is_stream(path: str | Path) -> bool:
    """Return True for `-`, which is standard input, and for the path of a pipe."""
    return str(path) in _STANDARD_INPUT or Path(path).expanduser().is_fifo()


def get_stream_name(path: str | Path) -> str:
    return "standard input" if str(path) in _STANDARD_INPUT else str(path)


class Pipe:
    """Reads with a timeout. Opening does not wait for a writer."""

    def __init__(self, path: str | Path) -> None:
        if str(path) not in _STANDARD_INPUT:
            self._descriptor = os.open(Path(path).expanduser(), os.O_RDONLY | os.O_NONBLOCK)
        elif sys.stdin is None or sys.stdin.isatty():
            raise WserError("it is not a pipe or a file: pipe samples into it")
        else:
            self._descriptor = os.dup(sys.stdin.fileno())

    def read(self, timeout_s: float | None) -> bytes | None:
        """Return the available bytes, None after `timeout_s` without any, or b"" at the end."""
        poller = select.poll()
        poller.register(self._descriptor, select.POLLIN)
        if not poller.poll(None if timeout_s is None else 1000 * timeout_s):
            return None
        return os.read(self._descriptor, _READ_BYTES)

    def read_chunks(self) -> Iterator[bytes]:
        while chunk := self.read(None):
            yield chunk

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1


class SampleStream:
    """Raw samples from a pipe, as they arrive and in bounded memory."""

    def __init__(self, path: str | Path, options: ReadOptions) -> None:
        self._name, self._is_checked = get_stream_name(path), options.is_forced
        try:
            parameters = resolve_parameters(options, name=parse_file_name(Path(path).name))
            self._pipe = Pipe(path)
        except WserError as error:
            raise WserError(f"{self._name}: {error}") from None
        self.datatype, self.sample_rate, self.centre_hz, self.warnings = parameters
        self._pending = b""

    def read(self, timeout_s: float) -> NDArray[np.complex64] | None:
        """Return the next samples, or None if there are none yet. Raise EOFError at the end.

        The first 16 KiB are held back until they have been checked against the format.
        """
        if (data := self._pipe.read(timeout_s)) is None:
            return None
        self._pending += data
        if not self._is_checked:
            if data and len(self._pending) < _CHECKED_BYTES:
                return None
            self._check_head(self._pending)
        size = len(self._pending) // self.datatype.sample_bytes * self.datatype.sample_bytes
        if not data and not size:
            raise EOFError
        complete_samples, self._pending = self._pending[:size], self._pending[size:]
        return self.datatype.decode(complete_samples) if size else None

    def close(self) -> None:
        self._pipe.close()

    def _check_head(self, head: bytes) -> None:
        try:
            if len(head) < self.datatype.sample_bytes:
                raise WserError("it holds no samples")
            if file_type := identify_file_type(head[:HEAD_BYTES]):
                raise WserError(f"it is {file_type} data: pipe raw samples, or name the file")
            refuse_text(head[:HEAD_BYTES])
            starts = range(0, min(len(head), _CHECKED_BYTES), BLOCK_BYTES)
            check_sample_format(
                [head[start : start + BLOCK_BYTES] for start in starts], self.datatype
            )
        except WserError as error:
            raise WserError(f"{self._name}: {error}") from None
        self._is_checked = True
