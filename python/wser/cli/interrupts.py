"""Delivers SIGINT and SIGTERM as KeyboardInterrupt, so that a command's cleanup runs."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_S = 0.01


@contextmanager
def handle_interrupts() -> Iterator[None]:
    """Treat `kill` as Ctrl-C, and repeat a Ctrl-C that Python drops.

    Python ignores an exception in a finaliser, and h5py spends much of its time in those.
    """
    previous_hook = sys.unraisablehook

    def retry_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(_RETRY_S, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            previous_hook(unraisable)

    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = retry_interrupt
    try:
        yield
    finally:
        sys.unraisablehook = previous_hook
        signal.signal(signal.SIGTERM, previous_handler)
