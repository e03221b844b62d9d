"""Random access to a file's bytes, whether it is on disk, in an archive or decompressed."""

import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wser.errors import WserError

MAX_TEMPORARY_BYTES = 2**34


class TemporaryCopy:
    """An unlinked temporary file: it disappears with this object, or with a killed process."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        directory = tempfile.gettempdir()
        limit = min(MAX_TEMPORARY_BYTES, shutil.disk_usage(directory).free // 2)
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.size = 0
        for chunk in chunks:
            self.size += len(chunk)
            if self.size > limit:
                raise WserError(
                    f"its temporary copy exceeds {limit / 2**30:.3g} GiB (the limit is "
                    f"{MAX_TEMPORARY_BYTES // 2**30} GiB, and half the free space in "
                    f"{directory}): save it as an uncompressed file first"
                )
            self.file.write(chunk)
        self.file.flush()


def _find_nothing(name: str) -> None:
    """The sibling lookup of a file that is in no directory."""


@dataclass(frozen=True)
class DataFile:
    """The bytes from `offset` to `offset + size` of `storage`."""

    name: str
    storage: Path | TemporaryCopy
    offset: int
    size: int
    find_sibling: "Callable[[str], DataFile | None]" = _find_nothing  # by name, in its directory

    @classmethod
    def from_path(cls, path: Path) -> "DataFile":
        def find_sibling(name: str) -> DataFile | None:
            # Unlike `Path.is_file`, this accepts a name that is too long.
            return cls.from_path(path.parent / name) if os.path.isfile(path.parent / name) else None  # noqa: PTH113

        return cls(path.name, path, 0, path.stat().st_size, find_sibling)

    @classmethod
    def from_chunks(
        cls,
        name: str,
        chunks: Iterable[bytes],
        find_sibling: "Callable[[str], DataFile | None]" = _find_nothing,
    ) -> "DataFile":
        copy = TemporaryCopy(chunks)
        return cls(name, copy, 0, copy.size, find_sibling)

    @property
    def path(self) -> Path | None:
        """The path of a file on disk; None for an archive's member or a temporary copy."""
        return self.storage if isinstance(self.storage, Path) and not self.offset else None

    def read(self, position: int, count: int) -> bytes:
        """Return `count` bytes from `position`, or fewer at the end."""
        count = min(count, self.size - position)
        if count <= 0:
            return b""
        if isinstance(self.storage, TemporaryCopy):
            return os.pread(self.storage.file.fileno(), count, self.offset + position)
        with self.storage.open("rb", buffering=0) as file:
            return os.pread(file.fileno(), count, self.offset + position)

    def open(self) -> io.BufferedReader:
        """Return a seekable file object, for libraries that parse one."""
        return io.BufferedReader(_RawReader(self), 2**16)


class _RawReader(io.RawIOBase):
    def __init__(self, file: DataFile) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._file.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
