"""The small JSON files of a federation, each with the name and version of its format."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from wser.errors import WserError
from wser.files import atomic_path

_VERSION = 1
_MAX_FILE_BYTES = 2**20

T = TypeVar("T")


def write_document(path: Path, kind: str, fields: dict[str, Any]) -> None:
    """Write `fields` atomically, with mode 0600."""
    with atomic_path(path) as temporary_path:
        temporary_path.touch(0o600)
        text = json.dumps({"format": f"wser-{kind}-{_VERSION}", **fields}, indent=1)
        temporary_path.write_text(text + "\n")


def read_document(path: Path, kind: str, build: Callable[..., T]) -> T:
    """Check the file's format and version, and return `build(**fields)`."""
    if not path.is_file():
        raise WserError(f"{kind} file {path} does not exist")
    try:
        fields = json.loads(path.read_bytes()) if path.stat().st_size < _MAX_FILE_BYTES else {}
        name, _, version = fields.pop("format").rpartition("-")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        name = version = ""
    if name != f"wser-{kind}":
        raise WserError(f"{path} is not a wser {kind} file, or is damaged")
    if version != str(_VERSION):
        raise WserError(f"{path} needs a newer gr-wser")
    try:
        return build(**fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise WserError(f"{path} is damaged: {error}") from None
