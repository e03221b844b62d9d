"""Flower's `Grid` as a transport."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping

from wser.errors import WserError
from wser.federated.protocol.invitation import check_name
from wser.federated.protocol.message import (
    Message,
    get_field,
    parse_header,
    sanitise_text,
)
from wser.federated.transports import ClientStatus

# Flower and Ray read these as they are imported.
os.environ |= {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # or it warns at every start
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this binds Ray to 127.0.0.1
}

from flwr import app, clientapp, serverapp

__all__ = ["GridTransport", "app", "clientapp", "decode_content", "encode_content", "serverapp"]

_POLL_INTERVAL_S = 0.05
_HANDSHAKE_TIMEOUT_S = 5  # that `get_nodes` waits for a new node's name, which may arrive later


def encode_content(message: Message, **extra_fields: str) -> app.RecordDict:
    fields = {"header": json.dumps(message.header), "payload": message.payload, **extra_fields}
    return app.RecordDict({"wser": app.ConfigRecord(fields)})


def decode_content(message: app.Message) -> tuple[Message, dict[str, object]]:
    fields = dict(message.content.get("wser", {}))
    return Message(
        parse_header(get_field(fields, "header", str)), get_field(fields, "payload", bytes)
    ), fields


class GridTransport:
    def __init__(self, grid: serverapp.Grid, warn: Callable[[str], None]) -> None:
        self.status_message = ""  # not sent: Flower's clients run only on a request
        self._grid, self._warn = grid, warn
        self._node_ids: dict[str, int] = {}
        self._statuses: dict[str, ClientStatus] = {}
        self._contacted_node_ids: set[int] = set()
        self._pending_handshakes: dict[str, int] = {}

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def get_nodes(self) -> dict[str, ClientStatus]:
        online = set(self._grid.get_node_ids())
        self._node_ids = {
            name: node_id for name, node_id in self._node_ids.items() if node_id in online
        }
        handshakes = self._push_requests(
            dict.fromkeys(online - self._contacted_node_ids, Message({}))
        )
        self._contacted_node_ids = (self._contacted_node_ids & online) | set(handshakes.values())
        self._pending_handshakes |= handshakes
        self._pending_handshakes = {
            message_id: node_id
            for message_id, node_id in self._pending_handshakes.items()
            if node_id in online
        }
        deadline = time.monotonic() + _HANDSHAKE_TIMEOUT_S
        for _, reply in self._pull_replies(
            self._pending_handshakes, lambda: time.monotonic() > deadline
        ):
            if "error" in reply.header:
                self._warn(f"a node cannot take part: {sanitise_text(reply.header['error'])}")
        return {name: self._statuses[name] for name in self._node_ids}

    def exchange(
        self, requests: Mapping[str, Message], should_stop: Callable[[], bool]
    ) -> Iterator[tuple[str, Message]]:
        names = {self._node_ids[name]: name for name in requests}
        pending = self._push_requests({node_id: requests[name] for node_id, name in names.items()})
        for node_id in names.keys() - pending.values():
            yield names[node_id], Message({"error": "Flower did not accept the request"})
        yield from (
            (names[node_id], reply) for node_id, reply in self._pull_replies(pending, should_stop)
        )

    def get_busy_nodes(self) -> dict[str, ClientStatus]:
        return {}  # Flower queues requests, so `get_nodes` omits none

    def _push_requests(self, requests: Mapping[int, Message]) -> dict[str, int]:
        """Return the nodes by their messages' ids. A message that Flower rejects has no id."""
        return {
            message_id: node_id
            for node_id, request in requests.items()
            for message_id in self._grid.push_messages(
                [app.Message(encode_content(request), node_id, "train")]
            )
            if message_id
        }

    def _pull_replies(
        self, pending: dict[str, int], should_stop: Callable[[], bool]
    ) -> Iterator[tuple[int, Message]]:
        while pending and not should_stop():
            for reply in self._grid.pull_messages(list(pending)):
                node_id = pending.pop(reply.metadata.reply_to_message_id)
                try:
                    message = self._parse_reply(node_id, reply)
                except WserError as error:
                    message = Message({"error": str(error)})
                yield node_id, message
            time.sleep(_POLL_INTERVAL_S * bool(pending))

    def _parse_reply(self, node_id: int, reply: app.Message) -> Message:
        if reply.has_error():
            raise WserError(reply.error.reason)
        message, fields = decode_content(reply)
        check_name(name := get_field(fields, "name", str))
        known_name = {value: node_name for node_name, value in self._node_ids.items()}.get(
            node_id, name
        )
        if known_name != name or self._node_ids.setdefault(name, node_id) != node_id:
            raise WserError(f"the name {name} is not this node's")
        self._statuses[name] = ClientStatus.from_fields(
            parse_header(get_field(fields, "presence", str))
        )
        return message
