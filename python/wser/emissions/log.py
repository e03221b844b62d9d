"""An append-only JSON Lines file."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from wser.errors import WserError

_HEAD_BYTES = 2**16
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_RECORD_KEYS = (  # of an event, an emission and a decision
    {"event", "time_utc"},
    {"id", "final", "label"},
    {"label", "confidence", "first_frame"},
)


def check_log_path(path: Path) -> None:
    """Refuse a path that cannot be a log, or whose file is something else."""
    if not path.parent.is_dir():
        raise WserError(f"cannot write {path}: its directory does not exist")
    if path.is_dir():
        raise WserError(f"{path} is a directory: name a file in it")
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if not _is_log(head, path.suffix.lower()):
            raise WserError(f"{path} exists and is not a JSON Lines log: choose another name")


def _is_log(head: bytes, suffix: str) -> bool:
    """Return whether a file that starts with `head` is empty, our log, or named as JSON Lines."""
    if suffix == ".sigmf-meta" or not b'{"'.startswith(head[:2]):
        return False
    first_line, newline, rest = head.partition(b"\n")
    record = _parse_object(first_line)
    if record is None:  # a full disk may have truncated the first line
        if not newline:
            return len(head) < _HEAD_BYTES
        record = _parse_object(rest.partition(b"\n")[0]) or {}
    elif newline and suffix in _JSON_LINES_SUFFIXES:
        return True
    return any(keys <= record.keys() for keys in _RECORD_KEYS)


def _parse_object(line: bytes) -> dict[str, object] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def format_json_line(record: Mapping[str, object]) -> str:
    return json.dumps(record, allow_nan=False) + "\n"


class JsonLinesWriter:
    """Each line goes to the operating system at once, so killing the process loses none."""

    def __init__(self, path: Path) -> None:
        check_log_path(path)
        self._file = path.open("ab", buffering=0)
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                if file.read() != b"\n":  # a power cut or a full disk truncated the last line
                    self._file.write(b"\n")

    def write(self, record: Mapping[str, object]) -> None:
        """On a full disk, remove the part of the line that was written, and raise OSError."""
        line, written_count = format_json_line(record).encode(), 0
        try:
            while written_count < len(line):
                written_count += self._file.write(line[written_count:])
        except OSError as error:
            if written_count and self._file.seekable():
                self._file.truncate(self._file.tell() - written_count)
            error.filename = str(self._file.name)
            raise

    def close(self) -> None:
        self._file.close()
