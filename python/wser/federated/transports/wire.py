"""The ZeroMQ wire format and socket options, for both the client and the server.

A message is two frames: a JSON envelope, and a payload. A client sends `status` every second and
at every change, and a `reply`. The coordinator sends `beat`, `request`, `upload` and `refused`.
"""

import json
from collections.abc import Sequence
from typing import Any

import zmq

from wser.errors import WserError
from wser.federated.protocol.message import MAX_HEADER_BYTES, get_field, parse_header

PROTOCOL_VERSION = 1
HEARTBEAT_INTERVAL_S = 1.0
PEER_TIMEOUT_S = 15.0  # without a message, after which the peer counts as disconnected
IDLE, WORKING, DONE = "idle", "working", "done"  # a client's phases in a job
UNACKNOWLEDGED_TIMEOUT_MS = 60_000  # after which TCP closes a connection


def open_socket(
    context: zmq.Context, socket_type: int, address: str, max_message_bytes: int
) -> zmq.Socket:
    socket = context.socket(socket_type)
    socket.linger, socket.sndhwm, socket.rcvhwm = 0, 16, 2
    socket.maxmsgsize = max(max_message_bytes, MAX_HEADER_BYTES)
    socket.tcp_maxrt, socket.ipv6 = UNACKNOWLEDGED_TIMEOUT_MS, "[" in address
    return socket


def pack_message(op: str, payload: bytes = b"", **fields: Any) -> list[bytes]:
    return [json.dumps({"protocol": PROTOCOL_VERSION, "op": op, **fields}).encode(), payload]


def unpack_message(frames: Sequence[zmq.Frame]) -> tuple[dict[str, Any], bytes]:
    if len(frames) != 2:
        raise WserError(f"a message of {len(frames)} frames, not 2")
    envelope = parse_header(frames[0].bytes)
    if get_field(envelope, "protocol", int) != PROTOCOL_VERSION:
        raise WserError(
            f"another protocol than {PROTOCOL_VERSION}: run one gr-wser version on every node"
        )
    get_field(envelope, "op", str)
    get_field(envelope, "term", int)
    return envelope, frames[1].bytes
