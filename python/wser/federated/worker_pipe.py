"""The pipe between a flowgraph and its worker process. This imports no torch."""

import contextlib
import json
import os
import queue
import threading
from multiprocessing.connection import Connection
from typing import Any

from wser.federated.protocol.message import Message


class MessagePipe:
    """Either end of the pipe. `send` is thread-safe."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._send_lock = connection, threading.Lock()

    def send(self, message: Message) -> None:
        with self._send_lock:
            self._connection.send_bytes(json.dumps(message.header).encode())
            self._connection.send_bytes(message.payload)

    def receive(self) -> Message:
        return Message(json.loads(self._connection.recv_bytes()), self._connection.recv_bytes())


class FlowgraphConnection:
    """The worker's end. It terminates the worker when the flowgraph closes the pipe."""

    def __init__(self, descriptor: int) -> None:
        self._pipe = MessagePipe(Connection(descriptor))
        self.is_ready = False  # the flowgraph's reservoir has `min_frames`
        self._frame_messages: queue.Queue[Message] = queue.Queue()
        threading.Thread(target=self._receive_messages, daemon=True).start()

    def send_fields(self, **fields: Any) -> None:
        with contextlib.suppress(OSError):  # `_receive_messages` handles a closed pipe
            self._pipe.send(Message(fields))

    def request_frames(self) -> Message:
        self.send_fields(request_frames=True)
        return self._frame_messages.get()

    def _receive_messages(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                message = self._pipe.receive()
                if message.payload:
                    self._frame_messages.put(message)
                else:
                    self.is_ready = message.header["ready"]
        os._exit(0)
