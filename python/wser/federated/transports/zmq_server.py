"""The coordinator's transport: an encrypted ZeroMQ ROUTER that admits only invited keys."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import zmq
from zmq.utils import z85

from wser.errors import WserError
from wser.federated.protocol.invitation import MAX_ADDRESSES
from wser.federated.protocol.message import MAX_HEADER_BYTES, Message, get_field
from wser.federated.transports import ClientStatus
from wser.federated.transports.tcp_relay import TcpRelay
from wser.federated.transports.wire import (
    DONE,
    HEARTBEAT_INTERVAL_S,
    PEER_TIMEOUT_S,
    WORKING,
    open_socket,
    pack_message,
    unpack_message,
)

# Each transfer is a copy in memory. A stalled one releases its slot, but continues.
_MAX_TRANSFERS, _TRANSFER_SLOT_TIMEOUT_S = 4, 5
_POLL_INTERVAL_S = 0.05
_WARNING_INTERVAL_S = 60  # between two identical warnings
_FRAME_OVERHEAD_BYTES = 42  # at most, of ZMTP's framing and CURVE's encryption
_BLOCKED_TIMEOUT_S = 5  # for libzmq to deliver a complete message from a full window


@dataclass
class _Peer:
    key: str
    route: bytes
    client_status: ClientStatus
    job: str
    phase: str
    last_received_time: float


class ZmqServer:
    """`find_name` returns the name of a currently invited public key, or None."""

    def __init__(
        self,
        listen: str,
        secret_key: str,
        find_name: Callable[[str], str | None],
        max_message_bytes: int,
        term: int = 0,
        warn: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.status_message = ""  # sent in each heartbeat: what the coordinator is waiting for
        self._find_name, self._term, self._warn = find_name, term, warn
        self._peers: dict[str, _Peer] = {}
        self._warning_times: dict[str, float] = {}
        self._last_heartbeat_time = 0.0
        self._context = zmq.Context()
        # Without this authenticator, CURVE would admit any key.
        self._authenticator = self._context.socket(zmq.REP)
        self._authenticator.bind("inproc://zeromq.zap.01")
        # Twice the limit, so that most messages over it get a reason and not a broken connection.
        self._socket = open_socket(self._context, zmq.ROUTER, "127.0.0.1", 2 * max_message_bytes)
        self._socket.curve_secretkey, self._socket.curve_server = secret_key.encode(), True
        self._socket.zap_domain, self._socket.router_mandatory = b"wser", True
        self._socket.backlog = 1024
        self._socket.bind("tcp://127.0.0.1:0")
        router_port = int(self._socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])
        self._window_bytes = 2 * max_message_bytes + 2 * MAX_HEADER_BYTES
        try:
            host, port = listen.rsplit(":", 1)
            self._relay = TcpRelay(host, int(port), router_port, self._window_bytes)
        except OSError as error:
            self._context.destroy(linger=0)
            cause = str(error.strerror).partition(" (")[0].lower()
            raise WserError(f"cannot listen on {listen} ({cause}): give another --listen") from None
        self.address = self._relay.address
        self._poller = zmq.Poller()
        for socket in (self._authenticator, self._socket):
            self._poller.register(socket, zmq.POLLIN)

    def close(self) -> None:
        self._relay.close()
        self._context.destroy(linger=0)

    def wait(self, seconds: float) -> None:
        """Accept connections and handle status messages for `seconds`."""
        deadline = time.monotonic() + seconds
        while (remaining_s := deadline - time.monotonic()) > 0:
            self._receive(min(remaining_s, _POLL_INTERVAL_S))

    def get_nodes(self) -> dict[str, ClientStatus]:
        deadline = time.monotonic() + HEARTBEAT_INTERVAL_S
        while self._poller.poll(0) and time.monotonic() < deadline:
            self._receive(0)
        return self._select_nodes(is_busy=False)

    def get_busy_nodes(self) -> dict[str, ClientStatus]:
        return self._select_nodes(is_busy=True)

    def _select_nodes(self, is_busy: bool) -> dict[str, ClientStatus]:
        return {
            name: peer.client_status
            for name, peer in self._peers.items()
            if (peer.phase == WORKING) == is_busy
            and time.monotonic() - peer.last_received_time < PEER_TIMEOUT_S
        }

    def exchange(
        self, requests: Mapping[str, Message], should_stop: Callable[[], bool]
    ) -> Iterator[tuple[str, Message]]:
        job = uuid.uuid4().hex
        pending = {name: self._peers.get(name) for name in requests}
        sent_times: dict[tuple[str, str], float] = {}
        while pending and not should_stop():
            transfers = []
            for name, peer in list(pending.items()):
                if peer is None or peer is not self._peers.get(name):
                    del pending[name]
                    yield name, Message({"error": "its connection ended"})
                elif peer.job != job or peer.phase == DONE:
                    transfers.append((name, "upload" if peer.job == job else "request"))
            cutoff_time = time.monotonic() - _TRANSFER_SLOT_TIMEOUT_S
            free_slot_count = _MAX_TRANSFERS - sum(
                sent_times.get(transfer, cutoff_time) > cutoff_time for transfer in transfers
            )
            unsent = sorted(
                set(transfers) - sent_times.keys(), key=lambda transfer: transfer[1] != "upload"
            )
            for name, op in unsent[: max(free_slot_count, 0)]:
                body = requests[name] if op == "request" else Message({})
                if self._send(name, op, body.payload, job=job, body=body.header):
                    sent_times[name, op] = time.monotonic()
            if pending and (received := self._receive(_POLL_INTERVAL_S)):
                name, reply = received
                if name in pending and self._peers[name].job == job:
                    del pending[name]
                    yield name, reply
                else:
                    self._warn_rate_limited(f"dropped a late or second reply from {name}")

    def _receive(self, timeout_s: float) -> tuple[str, Message] | None:
        """Receive at most one message. Return it, with its sender, if it is a reply."""
        if time.monotonic() - self._last_heartbeat_time > HEARTBEAT_INTERVAL_S:
            self._last_heartbeat_time = time.monotonic()
            self._disconnect_revoked()
            for peer_name in list(self._peers):
                self._send(peer_name, "beat", note=self.status_message)
        ready = dict(self._poller.poll(int(1000 * timeout_s)))
        if self._authenticator in ready:
            self._authenticate()
        if self._socket not in ready:
            self._disconnect_oversized()
            return None
        route, *frames = self._socket.recv_multipart(copy=False)
        source_address = str(frames[0].get("Peer-Address"))  # type: ignore[arg-type]
        if connection := self._relay.connections.get(source_address):
            connection.release(sum(frame.buffer.nbytes + _FRAME_OVERHEAD_BYTES for frame in frames))
        # The key is authenticated. The route is chosen by the sender.
        key = str(frames[0].get("User-Id"))  # type: ignore[arg-type]
        if (name := self._find_name(key)) is None:
            self._remove_peer(key)
            self._send_to(route.bytes, "refused")
            return None
        try:
            envelope, payload = unpack_message(frames)
            if self._update_peer(name, key, route.bytes, envelope) and envelope["op"] == "reply":
                return name, Message(get_field(envelope, "body", dict), payload)
        except WserError as error:
            self._warn_rate_limited(f"dropped a message from {name}: {error}")
        return None

    def _disconnect_revoked(self) -> None:
        for connection in self._relay.connections.copy().values():
            if connection.public_key and self._find_name(connection.public_key) is None:
                connection.close()
                self._remove_peer(connection.public_key)

    def _disconnect_oversized(self) -> None:
        """Call when no message is ready: a full window then holds part of one larger message."""
        for connection in self._relay.connections.copy().values():
            if time.monotonic() - connection.blocked_since > _BLOCKED_TIMEOUT_S:
                connection.close()
                sender = self._find_name(connection.public_key) or connection.remote_address
                self._warn_rate_limited(
                    f"disconnected {sender}: a message over {self._window_bytes:,} bytes"
                )

    def _remove_peer(self, public_key: str) -> None:
        self._peers = {name: peer for name, peer in self._peers.items() if peer.key != public_key}

    def _update_peer(self, name: str, key: str, route: bytes, status: dict[str, Any]) -> bool:
        if status["term"] > self._term:
            self._peers.pop(name, None)
            self._send_to(route, "beat")  # its term tells the client why it is not served
            raise WserError("its term is of a coordinator that has replaced this one")
        client_status = ClientStatus.from_fields(status)
        job, phase, now = (
            get_field(status, "job", str),
            get_field(status, "phase", str),
            time.monotonic(),
        )
        known_peer = self._peers.get(name)
        if known_peer and (known_peer.key, known_peer.route) == (key, route):
            (
                known_peer.client_status,
                known_peer.job,
                known_peer.phase,
                known_peer.last_received_time,
            ) = client_status, job, phase, now
            return True
        if (
            known_peer
            and now - known_peer.last_received_time < PEER_TIMEOUT_S
            and self._send(name, "beat", note=self.status_message)
        ):
            raise WserError("another process is connected with its invitation")
        self._peers[name] = _Peer(key, route, client_status, job, phase, now)
        return self._send(name, "beat", note=self.status_message)

    def _authenticate(self) -> None:
        version, request, _, address, _, mechanism, *credentials = (
            self._authenticator.recv_multipart()
        )
        key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
        # A connection that is not the relay's has no window, and is refused.
        connections = self._relay.connections.copy()
        connection = connections.get(address.decode())
        is_invited = self._find_name(key.decode()) is not None
        status_code = b"200" if connection and is_invited else b"400"
        self._authenticator.send_multipart([version, request, status_code, b"", key, b""])
        if connection and is_invited:
            connection.public_key = key.decode()
            same_key = [other for other in connections.values() if other.public_key == key.decode()]
            for oldest in same_key[:-MAX_ADDRESSES]:
                oldest.close()
        elif connection:
            self._warn_rate_limited(
                f"refused a key that is not invited, from {connection.remote_address}"
            )

    def _send(self, name: str, op: str, payload: bytes = b"", **fields: Any) -> bool:
        """Return whether the message was queued. A disconnected or revoked peer is removed."""
        peer = self._peers[name]
        is_invited = op != "request" or self._find_name(peer.key) == name
        error_number = (
            self._send_to(peer.route, op, payload, **fields) if is_invited else zmq.EHOSTUNREACH
        )
        if error_number == zmq.EHOSTUNREACH:
            del self._peers[name]
        return not error_number

    def _send_to(self, route: bytes, op: str, payload: bytes = b"", **fields: Any) -> int:
        frames = [route, *pack_message(op, payload, term=self._term, **fields)]
        try:
            self._socket.send_multipart(frames, zmq.NOBLOCK, copy=False)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EAGAIN, zmq.EHOSTUNREACH):
                raise
            return error.errno
        return 0

    def _warn_rate_limited(self, text: str) -> None:
        cutoff_time = time.monotonic() - _WARNING_INTERVAL_S
        self._warning_times = {
            warning: warning_time
            for warning, warning_time in self._warning_times.items()
            if warning_time > cutoff_time
        }
        if text not in self._warning_times and len(self._warning_times) < 100:
            self._warning_times[text] = time.monotonic()
            self._warn(text)
