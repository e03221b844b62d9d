"""Compressed files and archives. A tar member is read in place; the rest is decompressed once."""

import bz2
import gzip
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any

from wser.data.recordings.data_file import DataFile
from wser.data.recordings.signatures import HEAD_BYTES, identify_file_type
from wser.errors import WserError

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
}
_MAX_DEPTH = 4
_MAX_MEMBER_COUNT = 10_000
_CHUNK_BYTES = 2**20
_SIDECAR_SUFFIXES = (
    ".txt",
    ".hdr",
    ".md",
    ".json",
    ".xml",
    ".png",
    ".jpg",
    ".pdf",
    ".sigmf-collection",
)

Members = dict[str, Callable[[], DataFile]]  # by path in the archive; each extracts on demand


def unpack(file: DataFile) -> DataFile:
    """Return the one recording inside `file`, or `file` itself if it is no container."""
    for _ in range(_MAX_DEPTH):
        file_type = identify_file_type(file.read(0, HEAD_BYTES))
        if file_type and file_type in _DECOMPRESSORS:
            file = _decompress(file, file_type)
        elif file_type in ("tar", "zip") and not file.name.lower().endswith(".npz"):
            members = _list_tar(file) if file_type == "tar" else list_zip(file)
            file = _extract_member(members, _select_recording(members))
        else:
            return file
    raise WserError(f"it nests more than {_MAX_DEPTH - 1} archives: unpack it first")


@contextmanager
def _translate_errors(file_type: str) -> Iterator[None]:
    try:
        yield
    except WserError:
        raise
    except (
        *(OSError, EOFError, ValueError, OverflowError, RuntimeError, zlib.error),
        *(lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile),
    ) as error:
        raise WserError(f"its {file_type} data cannot be unpacked: {error}") from None


def _read_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK_BYTES), b"")


def _decompress(file: DataFile, file_type: str) -> DataFile:
    stem, suffix = posixpath.splitext(file.name)
    name = stem if suffix.lower() in COMPRESSION_SUFFIXES else file.name
    with _translate_errors(file_type), _DECOMPRESSORS[file_type](file.open()) as stream:
        return DataFile.from_chunks(name, _read_chunks(stream), file.find_sibling)


def _list_tar(file: DataFile) -> Members:
    with _translate_errors("tar"), tarfile.open(fileobj=file.open(), mode="r:") as archive:
        entries = list(islice(archive, _MAX_MEMBER_COUNT + 1))
    if len(entries) > _MAX_MEMBER_COUNT:
        raise WserError(f"it has over {_MAX_MEMBER_COUNT:,} members: unpack it first")
    if any(entry.issparse() for entry in entries):
        raise WserError("it is a sparse tar archive: unpack it first")
    return {
        entry.name: partial(replace, file, offset=file.offset + entry.offset_data, size=entry.size)
        for entry in entries
        if entry.isfile()
    }


def list_zip(file: DataFile) -> Members:
    def extract(entry: zipfile.ZipInfo) -> DataFile:
        with _translate_errors("zip"), archive.open(entry) as stream:
            return DataFile.from_chunks(entry.filename, _read_chunks(stream))

    with _translate_errors("zip"):
        archive = zipfile.ZipFile(file.open())
    return {
        entry.filename: partial(extract, entry)
        for entry in archive.infolist()
        if not entry.filename.endswith("/")
    }


def _select_recording(members: Members) -> str:
    """Return the path of the only SigMF metadata, or else of the only file that is no sidecar."""
    paths = [path for path in members if not posixpath.basename(path).startswith(".")]
    recordings = [path for path in paths if path.lower().endswith(".sigmf-meta")] or [
        path
        for path in paths
        if not path.lower().endswith(_SIDECAR_SUFFIXES)
        and posixpath.basename(path).upper() not in ("README", "LICENSE")
    ]
    if not recordings:
        raise WserError("the archive holds no recording")
    if len(recordings) > 1:
        raise WserError(f"the archive holds {len(recordings)} recordings: unpack it, and name one")
    return recordings[0]


def _extract_member(members: Members, path: str) -> DataFile:
    def find_sibling(name: str) -> DataFile | None:
        sibling_path = posixpath.join(posixpath.dirname(path), name)
        return _extract_member(members, sibling_path) if sibling_path in members else None

    return replace(members[path](), name=posixpath.basename(path), find_sibling=find_sibling)
