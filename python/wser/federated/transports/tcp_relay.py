"""A TCP relay that bounds the bytes buffered for each connection to a ZeroMQ socket.

libzmq buffers a multipart message until its last frame, with no limit on the number of frames,
and has no call that closes one connection. The relay forwards the encrypted stream within a
window, which the server reopens as it receives messages.
"""

import asyncio
import itertools
import math
import resource
import socket
import threading
import time
from contextlib import closing, suppress
from ipaddress import IPv4Address

from wser.federated.transports.wire import UNACKNOWLEDGED_TIMEOUT_MS

_READ_BYTES = 2**18
_BACKLOG = 1024
_DESCRIPTOR_LIMIT = 2**14
_FIRST_SOURCE_ADDRESS, _SOURCE_ADDRESS_COUNT = IPv4Address("127.1.0.1"), 2**23


class Connection:
    """One client's connection. Its methods may be called from the server's thread."""

    def __init__(self, client: asyncio.StreamWriter, window_bytes: int) -> None:
        self.remote_address: str = (client.get_extra_info("peername") or ["unknown"])[0]
        self.public_key = ""  # set by the server once it is authenticated
        self.blocked_since = math.inf  # the monotonic time at which the window filled
        self._window_bytes, self._buffered_bytes = window_bytes, 0
        self._loop = asyncio.get_running_loop()
        self._released, self.closed = asyncio.Event(), asyncio.Event()

    def release(self, byte_count: int) -> None:
        """Reopen the window by `byte_count`, the size of a message that the server received."""
        self.blocked_since = math.inf
        self._loop.call_soon_threadsafe(self._reduce_buffered_bytes, byte_count)

    def close(self) -> None:
        self.blocked_since = math.inf
        self._loop.call_soon_threadsafe(self.closed.set)

    async def forward_inbound(
        self, client: asyncio.StreamReader, server: asyncio.StreamWriter
    ) -> None:
        while True:
            while (free_bytes := self._window_bytes - self._buffered_bytes) <= 0:
                self.blocked_since = time.monotonic()
                self._released.clear()
                await self._released.wait()
            self.blocked_since = math.inf
            if not (data := await client.read(min(free_bytes, _READ_BYTES))):
                return
            self._buffered_bytes += len(data)
            server.write(data)
            await server.drain()

    async def forward_outbound(
        self, server: asyncio.StreamReader, client: asyncio.StreamWriter
    ) -> None:
        while data := await server.read(_READ_BYTES):
            client.write(data)
            await client.drain()

    def _reduce_buffered_bytes(self, byte_count: int) -> None:
        self._buffered_bytes = max(0, self._buffered_bytes - byte_count)
        self._released.set()


class TcpRelay:
    """Listens on `host` and `port`, and forwards to `server_port` on 127.0.0.1, in a thread.

    Each connection reaches the server from its own loopback address, its key in `connections`.
    """

    def __init__(self, host: str, port: int, server_port: int, window_bytes: int) -> None:
        self.connections: dict[str, Connection] = {}
        self._server_port, self._window_bytes = server_port, window_bytes
        self._connection_indices = itertools.count()
        # A connection takes three descriptors, and the usual soft limit is 1,024.
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        soft_limit = min(max(soft_limit, _DESCRIPTOR_LIMIT), hard_limit)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
        is_ipv6 = host.startswith("[")
        listener = socket.create_server(
            (host.strip("[]") if is_ipv6 else socket.gethostbyname(host), port),
            family=socket.AF_INET6 if is_ipv6 else socket.AF_INET,
            backlog=_BACKLOG,
            dualstack_ipv6=is_ipv6,
        )
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNACKNOWLEDGED_TIMEOUT_MS)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        bound_host, bound_port = listener.getsockname()[:2]
        self.address = f"[{bound_host}]:{bound_port}" if is_ipv6 else f"{bound_host}:{bound_port}"
        self._started = threading.Event()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._serve(listener)], name="wser-relay", daemon=True
        )
        self._thread.start()
        self._started.wait()

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopped.set)
            self._thread.join()

    async def _serve(self, listener: socket.socket) -> None:
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        self._started.set()
        with closing(await asyncio.start_server(self._relay, sock=listener, backlog=_BACKLOG)):
            await self._stopped.wait()

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        source = str(_FIRST_SOURCE_ADDRESS + next(self._connection_indices) % _SOURCE_ADDRESS_COUNT)
        self.connections[source] = connection = Connection(writer, self._window_bytes)
        transports, tasks = [writer.transport], []
        # `asyncio.run` cancels this task when the relay closes.
        with suppress(OSError, asyncio.CancelledError):
            try:
                server_reader, server_writer = await asyncio.open_connection(
                    "127.0.0.1", self._server_port, local_addr=(source, 0)
                )
                transports.append(server_writer.transport)
                tasks = [
                    asyncio.ensure_future(connection.forward_inbound(reader, server_writer)),
                    asyncio.ensure_future(connection.forward_outbound(server_reader, writer)),
                    asyncio.ensure_future(connection.closed.wait()),
                ]
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                del self.connections[source]
                for transport in transports:
                    transport.abort()
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
