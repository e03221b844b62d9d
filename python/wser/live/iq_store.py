"""A directory of saved emissions, kept within a quota."""

import json
import os
import re
import shutil
import uuid
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, closing
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from wser.data.recordings.formats.sigmf import DATA_SUFFIX, META_SUFFIX
from wser.dsp.tuner import Samples
from wser.emissions.extraction import Extraction, write_sigmf
from wser.emissions.log import JsonLinesWriter, format_json_line
from wser.emissions.schema import Emission
from wser.errors import WserError
from wser.files import atomic_path, lock_output

DEFAULT_QUOTA_MB = 1000
_INDEX_NAME, _STAGING_NAME = ".wser-index.jsonl", ".wser-staging"
_SUFFIXES = (DATA_SUFFIX, META_SUFFIX)
_BLOCK_BYTES, _SAMPLE_BYTES = 4096, 8
_MAX_RESERVE_BYTES, _RESERVE_FRACTION = 256e6, 0.05  # of the disk, left free for the log
_MIN_INDEX_LINE_COUNT = 100  # before the index is compacted


class _Entry(NamedTuple):
    stem: str
    stamps: list[list[int] | None]  # of each of _SUFFIXES, when it was written

    @property
    def size_bytes(self) -> int:
        return sum(_round_to_blocks(stamp[0]) for stamp in self.stamps if stamp)


def _round_to_blocks(size_bytes: int) -> int:
    return -(-size_bytes // _BLOCK_BYTES) * _BLOCK_BYTES


def _read_stamps(directory: Path, stem: str) -> list[list[int] | None]:
    """Return the size and modification time of a recording's files, or None for a missing one."""
    stamps: list[list[int] | None] = []
    for suffix in _SUFFIXES:
        try:
            status = (directory / f"{stem}{suffix}").lstat()
            stamps.append([status.st_size, status.st_mtime_ns])
        except FileNotFoundError:
            stamps.append(None)
    return stamps


def check_store_options(directory: Path, quota_mb: float) -> None:
    if not quota_mb > 0:
        raise WserError(f"the quota of saved samples must be above 0 MB, not {quota_mb}")
    existing = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise WserError(f"cannot save samples in {directory}: {existing} is no writable directory")


class IqStore:
    """Deletes its oldest recordings to make room, but none that was changed since it was written.

    A hidden index lists the recordings, so that the quota includes those of earlier runs.
    """

    def __init__(self, directory: Path, quota_mb: float = DEFAULT_QUOTA_MB) -> None:
        check_store_options(directory, quota_mb)
        self.directory, self._quota_bytes = directory.resolve(), quota_mb * 1e6
        self._index_path, self._staging = (
            self.directory / _INDEX_NAME,
            self.directory / _STAGING_NAME,
        )
        self._prefix = f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
        self.deleted_count = self._index_line_count = 0
        with ExitStack() as stack:
            try:
                stack.enter_context(lock_output(self._index_path))
            except WserError:
                raise WserError(f"another run is saving in {directory}: choose another") from None
            self._staging.mkdir(exist_ok=True)
            stack.callback(shutil.rmtree, self._staging, ignore_errors=True)
            self._entries = deque(self._read_index())
            self._used_bytes = sum(entry.size_bytes for entry in self._entries)
            self._cleanup = stack.pop_all()

    def get_path(self, emission: Emission) -> Path:
        label = re.sub(r"[^A-Za-z0-9]+", "-", emission["label"])[:40]
        return self.directory / f"{self._prefix}_{emission['id']:06d}_{label}{META_SUFFIX}"

    def save(self, path: Path, extraction: Extraction, chunks: Iterable[Samples]) -> None:
        """Write both files of `path` from the tuned `chunks`, or raise and leave neither."""
        self._make_room(
            _round_to_blocks(_SAMPLE_BYTES * (extraction.output_count + 64)) + _BLOCK_BYTES
        )
        try:
            write_sigmf(self._staging / path.name, extraction, chunks)
            self._add_entry(_Entry(path.stem, _read_stamps(self._staging, path.stem)))
            for name in (path.stem + suffix for suffix in _SUFFIXES):
                (self._staging / name).replace(self.directory / name)
        finally:
            for suffix in _SUFFIXES:
                (self._staging / (path.stem + suffix)).unlink(missing_ok=True)

    def close(self) -> None:
        self._cleanup.close()

    def _read_index(self) -> Iterable[_Entry]:
        for line in self._index_path.read_bytes().splitlines() if self._index_path.exists() else ():
            self._index_line_count += 1
            try:
                entry = _Entry(**json.loads(line))
                if re.fullmatch(r"[\w-]{1,100}", entry.stem) and self._is_unchanged(entry):
                    yield entry._replace(stamps=_read_stamps(self.directory, entry.stem))
            except (ValueError, TypeError):  # a truncated line
                continue

    def _is_unchanged(self, entry: _Entry) -> bool:
        stamps = _read_stamps(self.directory, entry.stem)
        pairs = zip(stamps, entry.stamps, strict=True)
        return any(stamps) and all(stamp in (None, written) for stamp, written in pairs)

    def _add_entry(self, entry: _Entry) -> None:
        if self._index_line_count > max(_MIN_INDEX_LINE_COUNT, 2 * len(self._entries)):
            with atomic_path(self._index_path) as path:
                path.write_text("".join(format_json_line(e._asdict()) for e in self._entries))
            self._index_line_count = len(self._entries)
        with closing(JsonLinesWriter(self._index_path)) as writer:
            writer.write(entry._asdict())
        self._entries.append(entry)
        self._index_line_count += 1
        self._used_bytes += entry.size_bytes

    def _make_room(self, size_bytes: int) -> None:
        if size_bytes > self._quota_bytes:
            raise WserError(f"one of {size_bytes / 1e6:.3g} MB is larger than the quota")
        while self._used_bytes + size_bytes > self._quota_bytes:
            entry = self._entries.popleft()
            self._used_bytes -= entry.size_bytes
            if self._is_unchanged(entry):
                for suffix in reversed(_SUFFIXES):
                    (self.directory / (entry.stem + suffix)).unlink(missing_ok=True)
                self.deleted_count += 1
        usage = shutil.disk_usage(self.directory)
        if usage.free - size_bytes < min(_MAX_RESERVE_BYTES, _RESERVE_FRACTION * usage.total):
            raise WserError("the disk is nearly full")
