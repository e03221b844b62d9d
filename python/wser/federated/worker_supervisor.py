"""Starts a flowgraph's worker process, and restarts it when it fails. This imports no torch."""

import contextlib
import json
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from wser.federated.protocol.message import Message
from wser.federated.worker_pipe import MessagePipe

_RESTART_DELAY_S = 5


class WorkerSupervisor:
    """Keeps `wser.federated.worker` running in `role`. `handle_message` returns the replies."""

    def __init__(
        self,
        role: str,
        options: dict[str, Any],
        handle_message: Callable[[Message], Message | None],
    ) -> None:
        self._arguments, self._handle_message = [role, json.dumps(options)], handle_message
        self._stopped, self._start_lock = threading.Event(), threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._supervise, name=f"wser-{role}", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        with self._start_lock:
            self._stopped.set()
            if self.process:
                self.process.kill()  # safe, because it replaces its files atomically
        self._thread.join()

    def _supervise(self) -> None:
        while not self._stopped.is_set():
            parent_end, child_end = Pipe()
            with parent_end:
                with child_end, self._start_lock:
                    if self._stopped.is_set():
                        return
                    self.process = process = self._launch(child_end.fileno())
                cause = self._serve(MessagePipe(parent_end))
            cause = (
                cause or f"the {self._arguments[0]}'s process ended with status {process.wait()}"
            )
            process.wait()
            if not self._stopped.is_set():
                self._handle_message(Message({"failed": cause}))
            self._stopped.wait(_RESTART_DELAY_S)

    def _launch(self, descriptor: int) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-m", "wser.federated.worker", str(descriptor), *self._arguments],
            stdin=subprocess.DEVNULL,
            pass_fds=[descriptor],
            cwd=Path(__file__).parents[2],  # so that it imports this copy of the package
        )

    def _serve(self, pipe: MessagePipe) -> str:
        """Handle messages until the worker exits. Return its error message, or ""."""
        with contextlib.suppress(EOFError, OSError):
            while "failed" not in (message := pipe.receive()).header:
                if reply := self._handle_message(message):
                    pipe.send(reply)
            return message.header["failed"]
        return ""
