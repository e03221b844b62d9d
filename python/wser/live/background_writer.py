"""Console output that never blocks the caller, whatever its reader does."""

import io
import select
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TextIO

MAX_QUEUED_BYTES = 2**24
DRAIN_TIMEOUT_S = 2


class BackgroundWriter(io.TextIOBase):
    """Queues text for `stream`, and drops a `write` that would exceed `MAX_QUEUED_BYTES`.

    An `OSError` of the stream, such as a broken pipe, is raised by the next `write`, `flush` or
    `close`.
    """

    def __init__(self, stream: TextIO) -> None:
        stream.flush()
        self._stream = stream
        # A thread blocked in the buffered layer would hold its lock, and abort Python's exit.
        self._raw_stream = getattr(stream.buffer, "raw", stream.buffer)
        self._changed = threading.Condition()
        self._lines: deque[bytes] = deque()
        self._queued_bytes = self.dropped_line_count = 0
        self._error: OSError | None = None
        threading.Thread(target=self._write_lines, name="wser-output", daemon=True).start()

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding

    @property
    def queued_line_count(self) -> int:
        return len(self._lines)

    def isatty(self) -> bool:
        return self._stream.isatty()

    def write(self, text: str) -> int:
        self.flush()
        data = text.encode(self.encoding, "backslashreplace")
        lines = data.splitlines(keepends=True)
        with self._changed:
            if self._queued_bytes + len(data) > MAX_QUEUED_BYTES:
                self.dropped_line_count += len(lines)
            else:
                self._lines.extend(lines)
                self._queued_bytes += len(data)
                self._changed.notify_all()
        return len(text)

    def flush(self) -> None:
        if error := self._error:
            self._error = None
            raise error

    def close(self) -> None:
        """Wait up to `DRAIN_TIMEOUT_S` for the queue to empty, and drop the rest."""
        with self._changed:
            self._changed.wait_for(lambda: not self._lines, DRAIN_TIMEOUT_S)
            self.dropped_line_count += len(self._lines)
            self._lines.clear()
            self._changed.notify_all()  # the thread wakes after `closed` is set
            super().close()

    def _write_lines(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._lines or self.closed)
                if self.closed:
                    return
                line = self._lines[0]
            try:
                self._write_line(line)
            except OSError as error:
                self._error = error
            with self._changed:
                if self._lines:
                    self._queued_bytes -= len(self._lines.popleft())
                self._changed.notify_all()

    def _write_line(self, line: bytes) -> None:
        """A pipe takes a line of up to 4096 bytes whole or not at all, so none is truncated."""
        while line:
            if (byte_count := self._raw_stream.write(line)) is None:  # a non-blocking descriptor
                select.select([], [self._raw_stream], [])
            line = line[byte_count or 0 :]


@contextmanager
def open_standard_writers() -> Iterator[tuple[BackgroundWriter, BackgroundWriter]]:
    """Yield writers of standard output and error. On exit, report the output lines dropped."""
    with closing(BackgroundWriter(sys.stderr)) as errors:
        if sys.stdout.isatty() and errors.isatty():  # one queue keeps a terminal's text in order
            yield errors, errors
            return
        with closing(BackgroundWriter(sys.stdout)) as output:
            yield output, errors
        if output.dropped_line_count:
            errors.write(
                f"wser: dropped {output.dropped_line_count} lines of standard output, "
                "which was not being read\n"
            )
