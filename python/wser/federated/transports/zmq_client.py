"""The client's transport: a ZeroMQ DEALER to each of its invitation's addresses."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

import zmq

from wser.errors import WserError
from wser.federated.protocol.invitation import Credentials
from wser.federated.protocol.message import Message, get_field, sanitise_text
from wser.federated.transports import Client
from wser.federated.transports.wire import (
    DONE,
    HEARTBEAT_INTERVAL_S,
    IDLE,
    PEER_TIMEOUT_S,
    WORKING,
    open_socket,
    pack_message,
    unpack_message,
)

_HANDSHAKE_FAILURES = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)
_OVERHEAD_BYTES = 2**14
_FINAL_LINGER_MS = 500


class _Endpoint:
    """A connection to one address."""

    def __init__(
        self, context: zmq.Context, address: str, credentials: Credentials, max_message_bytes: int
    ) -> None:
        self.socket = open_socket(context, zmq.DEALER, address, max_message_bytes)
        self.socket.curve_serverkey = credentials.coordinator_key.encode()
        self.socket.curve_publickey = credentials.public_key.encode()
        self.socket.curve_secretkey = credentials.secret_key.encode()
        self.socket.immediate = True  # queue no messages while disconnected
        self.socket.reconnect_ivl_max = 2000
        events = _HANDSHAKE_FAILURES | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        self.monitor = self.socket.get_monitor_socket(
            events, f"inproc://monitor-{time.time_ns()}-{id(self)}"
        )
        self.socket.connect(f"tcp://{address}")
        self.has_failed = False  # after which ZeroMQ may never reconnect
        self.last_received_time = -PEER_TIMEOUT_S

    def close(self, linger_ms: int = 0) -> None:
        self.socket.disable_monitor()
        self.monitor.close(0)
        self.socket.close(linger_ms)


class ZmqClient:
    """Connects `node` to the coordinator. Requests run on `executor`, so heartbeats continue."""

    def __init__(
        self, credentials: Credentials, node: Client, executor: Executor, term: int = 0
    ) -> None:
        self.term = term  # the highest seen: a coordinator with a lower one has been replaced
        self.status_message = ""  # from the coordinator's last heartbeat
        self.refused_by: set[str] = set()
        self.lower_terms: dict[str, int] = {}  # of the replaced coordinators, by address
        self.is_finished = False  # the coordinator has sent its last model
        self._credentials, self._node, self._executor = credentials, node, executor
        self._max_message_bytes = sum(vector.nbytes for vector in node.weights) + _OVERHEAD_BYTES
        self._endpoints: dict[str, _Endpoint] = {}
        self._job_id, self._job_address, self._is_last = "", "", False
        self._reply_future: Future[Message] | None = None

    @property
    def is_connected(self) -> bool:
        return any(
            time.monotonic() - endpoint.last_received_time < PEER_TIMEOUT_S
            for endpoint in self._endpoints.values()
        )

    def run(
        self,
        stop_event: threading.Event,
        on_tick: Callable[[], None] = lambda: None,
        context: zmq.Context | None = None,
    ) -> None:
        """Serve until `stop_event` is set. `on_tick` is called at each change and second."""
        self._context = context or zmq.Context.instance()
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()
        self._next_heartbeat_time = 0.0
        try:
            while not stop_event.is_set():
                self._poll_once()
                on_tick()
        finally:
            for endpoint in self._endpoints.values():
                endpoint.close(_FINAL_LINGER_MS * self.is_finished)
            self._wakeup_reader.close()
            self._wakeup_writer.close()

    def _poll_once(self) -> None:
        if time.monotonic() >= self._next_heartbeat_time:
            self._next_heartbeat_time = time.monotonic() + HEARTBEAT_INTERVAL_S
            for address in self._credentials.addresses:
                self._ensure_connected(address)
                self._send(address)
        poller = zmq.Poller()
        poller.register(self._wakeup_reader.fileno(), zmq.POLLIN)
        for endpoint in self._endpoints.values():
            poller.register(endpoint.socket, zmq.POLLIN)
            poller.register(endpoint.monitor, zmq.POLLIN)
        ready = dict(
            poller.poll(max(1, int(1000 * (self._next_heartbeat_time - time.monotonic()))))
        )
        if self._wakeup_reader.fileno() in ready:
            self._wakeup_reader.recv(64)
            self._announce_reply()
        for address, endpoint in self._endpoints.items():
            if endpoint.monitor in ready:
                self._handle_monitor_event(address)
            if endpoint.socket in ready:
                try:
                    self._handle_message(
                        address, *unpack_message(endpoint.socket.recv_multipart(copy=False))
                    )
                except WserError as error:
                    self.status_message = f"dropped a message from {address}: {error}"

    def _ensure_connected(self, address: str) -> None:
        endpoint = self._endpoints.get(address)
        if endpoint and endpoint.has_failed:
            endpoint.close()
        if not endpoint or endpoint.has_failed:
            self._endpoints[address] = _Endpoint(
                self._context, address, self._credentials, self._max_message_bytes
            )

    def _handle_monitor_event(self, address: str) -> None:
        endpoint = self._endpoints[address]
        event = memoryview(endpoint.monitor.recv_multipart()[0])[:2].cast("H")[0]
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._send(address)
            return
        endpoint.has_failed, endpoint.last_received_time = True, -PEER_TIMEOUT_S
        self.lower_terms.pop(address, None)
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            self.refused_by.add(address)

    def _handle_message(self, address: str, envelope: dict[str, Any], payload: bytes) -> None:
        op, endpoint = envelope["op"], self._endpoints[address]
        if envelope["term"] < self.term:
            self.lower_terms[address] = envelope["term"]
            endpoint.last_received_time = -PEER_TIMEOUT_S
            return
        if op == "refused":
            self.refused_by.add(address)
            endpoint.last_received_time = -PEER_TIMEOUT_S
            return
        self.term, endpoint.last_received_time = envelope["term"], time.monotonic()
        self.refused_by.discard(address)
        self.lower_terms.pop(address, None)
        if op == "beat":
            self.status_message = sanitise_text(envelope.get("note", ""))
        elif op == "request":
            self._start_job(
                address, get_field(envelope, "job", str), get_field(envelope, "body", dict), payload
            )
        elif op == "upload" and (address, envelope.get("job")) == (self._job_address, self._job_id):
            self._send_reply()

    def _start_job(self, address: str, job_id: str, header: dict[str, Any], payload: bytes) -> None:
        if self._reply_future:
            self._reply_future.cancel()
        self._job_id, self._job_address, self._is_last = job_id, address, header.get("last") is True
        if self._is_last:  # no round will use the training in progress
            self._node.set_training_cancelled(True)
            self._executor.submit(self._node.set_training_cancelled, False)
        self._reply_future = self._executor.submit(
            self._node.handle_request, Message(header, payload)
        )
        self._send(address)
        self._reply_future.add_done_callback(self._wake_poller)

    def _wake_poller(self, _: object) -> None:
        with contextlib.suppress(OSError):  # `run` has already closed the socket
            self._wakeup_writer.send(b"!")

    def _announce_reply(self) -> None:
        if self._phase == DONE and self._reply_future:
            if self._reply_future.result().payload:  # the coordinator requests the upload
                self._send(self._job_address)
            else:
                self._send_reply()

    def _send_reply(self) -> None:
        if self._phase == DONE and self._reply_future:
            reply, self._reply_future = self._reply_future.result(), None
            self._send(self._job_address, "reply", reply.payload, body=reply.header)
            self.is_finished = self._is_last

    @property
    def _phase(self) -> str:
        return IDLE if not self._reply_future else DONE if self._reply_future.done() else WORKING

    def _send(
        self, address: str, op: str = "status", payload: bytes = b"", **extra_fields: Any
    ) -> None:
        status = {"term": self.term, "job": self._job_id, "phase": self._phase}
        frames = pack_message(
            op, payload, **status, **self._node.get_client_status().to_fields(), **extra_fields
        )
        endpoint = self._endpoints[address]
        try:
            endpoint.socket.send_multipart(frames, zmq.NOBLOCK, copy=False)
        except zmq.Again:
            endpoint.has_failed |= op == "reply"  # so that the coordinator does not wait for it
