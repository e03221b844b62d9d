"""Atomic writes, and locks on outputs and state directories."""

import fcntl
import glob
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from wser.errors import WserError

_LOCK_POLL_INTERVAL_S = 0.02
_PARTIAL_ID_LENGTH = 8


def get_cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wser"


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that could not or should not be written."""
    directory = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not directory.is_dir() or not os.access(directory, os.W_OK):
        raise WserError(f"cannot write {path}: it is a directory, or its directory is read-only")
    if path.exists() and not path.is_file():
        raise WserError(f"cannot write {path}: it is not a regular file")
    if path.exists() and not overwrite:
        raise WserError(f"{path} exists: choose another name, or pass --overwrite")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block ends without an error."""
    path = path.resolve()  # a symbolic link is kept, and its target replaced
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex[:_PARTIAL_ID_LENGTH]}.partial")
    try:
        yield temporary_path
        with temporary_path.open("rb") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def lock_output(path: Path, timeout_s: float = 0) -> Iterator[None]:
    """Hold an exclusive lock on the output `path`, and delete a killed writer's partial files.

    The lock is `flock` on a hidden sibling file, so it ends with its process. It is not reentrant.
    Raise WserError if another writer still holds it after `timeout_s`.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock_path = target.with_name(f".{target.name}.lock")
    deadline = time.monotonic() + timeout_s
    while not (lock_file := _try_lock(lock_path)):
        if time.monotonic() >= deadline:
            raise WserError(
                f"{path} is being written by another run: wait for it, or choose another output"
            )
        time.sleep(_LOCK_POLL_INTERVAL_S)
    with lock_file:
        try:
            for partial_path in target.parent.glob(_get_partial_pattern(glob.escape(target.name))):
                partial_path.unlink(missing_ok=True)
            yield
        finally:
            lock_path.unlink(missing_ok=True)


@contextmanager
def reserve_outputs(*paths: Path | None, overwrite: bool) -> Iterator[None]:
    """Lock each path that is not None, and refuse one that exists unless `overwrite` is set."""
    with ExitStack() as stack:
        for path in filter(None, paths):
            refuse_existing(path, overwrite)
            stack.enter_context(lock_output(path))
            refuse_existing(path, overwrite)  # another run may have finished since the first check
        yield


@contextmanager
def lock_directory(directory: Path, subdirectory_pattern: str = "models") -> Iterator[None]:
    """Hold an exclusive lock on a state `directory`, and delete a killed run's partial files.

    They are searched for in `directory` and its subdirectories that match `subdirectory_pattern`.
    """
    if not (lock_file := _try_lock(directory / "lock")):
        raise WserError(f"{directory} is in use by another process: stop that one first")
    with lock_file:
        for prefix in ("", f"{subdirectory_pattern}/"):
            for partial_path in directory.glob(prefix + _get_partial_pattern("*")):
                partial_path.unlink(missing_ok=True)
        yield


def _get_partial_pattern(name_pattern: str) -> str:
    """Return the glob for `atomic_path`'s temporary files of outputs that match `name_pattern`."""
    return f".{name_pattern}.{'[0-9a-f]' * _PARTIAL_ID_LENGTH}.partial"


def _try_lock(lock_path: Path) -> BinaryIO | None:
    """Return the open, locked file, or None if another writer holds the lock."""
    while True:
        with ExitStack() as stack:
            lock_file = stack.enter_context(lock_path.open("ab"))
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            # The previous holder may have unlinked this inode between `open` and `flock`.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(lock_file.fileno()), lock_path.stat()):
                    stack.pop_all()
                    return lock_file
