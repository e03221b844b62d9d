"""`GridTransport` against a mock Grid that rejects messages."""

import json
import runpy
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from wser.federated.protocol.message import Message

CLIENT_STATUS = json.dumps({"ready": True, "holds": "", "shares_features": False})


class MockGrid:
    """Flower's `push_messages` returns None for the id of a message that it did not store."""

    def __init__(self):
        self.rejected_nodes = set()

    def get_node_ids(self):
        return [1, 2, 3]

    def push_messages(self, nodes):
        return [None if node in self.rejected_nodes else str(node) for node in nodes]

    def pull_messages(self, message_ids):
        assert None not in message_ids
        fields = {"header": "{}", "payload": b"", "presence": CLIENT_STATUS}
        return [
            SimpleNamespace(
                metadata=SimpleNamespace(reply_to_message_id=message_id),
                has_error=lambda: False,
                content={"wser": fields | {"name": f"node{message_id}"}},
            )
            for message_id in message_ids
        ]


@pytest.fixture
def create_transport(monkeypatch):
    flwr = MagicMock()
    flwr.app.Message = lambda content, node, message_type: node
    monkeypatch.setitem(sys.modules, "flwr", flwr)
    transport_class = runpy.run_module("wser.federated.transports.flower")["GridTransport"]
    return lambda grid: transport_class(grid, pytest.fail)


def test_a_rejected_handshake_is_sent_again(create_transport):
    transport = create_transport(grid := MockGrid())
    grid.rejected_nodes = {1, 2}
    assert set(transport.get_nodes()) == {"node3"}
    grid.rejected_nodes = set()
    assert set(transport.get_nodes()) == {"node1", "node2", "node3"}


def test_a_rejected_request_fails_without_waiting_for_the_deadline(create_transport):
    transport = create_transport(grid := MockGrid())
    requests = dict.fromkeys(transport.get_nodes(), Message({}))
    grid.rejected_nodes = {1, 2}
    replies = dict(transport.exchange(requests, lambda: False))
    failures = {name: "error" in reply.header for name, reply in replies.items()}
    assert failures == {"node1": True, "node2": True, "node3": False}
