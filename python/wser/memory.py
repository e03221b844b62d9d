"""Tuning of glibc's allocator."""

import ctypes
from functools import cache

import numpy as np


@cache
def keep_large_arrays_mapped() -> None:
    """Raise glibc's mmap threshold, so that large arrays are reused without page faults.

    glibc raises its dynamic threshold to the size of each mapped block that is freed.
    """
    np.empty(30 * 2**20, np.uint8)


def release_free_memory() -> None:
    """Return free heap pages to the OS. glibc retains those of a stopped flowgraph's threads."""
    ctypes.CDLL(None).malloc_trim(0)
