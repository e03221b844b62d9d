"""The coordinator's socket, against clients that are late, broken or not invited."""

import threading
from contextlib import closing

import pytest
import zmq
from support.federations import (
    TIMEOUT_S,
    create_federation,
    create_nodes,
    create_scenario,
    wait_until,
)

from wser import WserError
from wser.federated.protocol.invitation import MAX_ADDRESSES, generate_key_pair
from wser.federated.protocol.message import Message
from wser.federated.transports.loopback import serve_on_loopback
from wser.federated.transports.wire import pack_message, unpack_message
from wser.federated.transports.zmq_server import ZmqServer

STATUS = {
    "term": 0,
    "ready": True,
    "holds": "",
    "shares_features": False,
    "job": "",
    "phase": "idle",
}


class ServerHarness:
    def __init__(self):
        self.public_key, secret_key = generate_key_pair()
        self.keys, self.warnings = {name: generate_key_pair() for name in "abcdef"}, []
        self.names = {pair[0]: name for name, pair in self.keys.items()}
        self.server = ZmqServer(
            "127.0.0.1:0", secret_key, self.names.get, 10_000, 0, self.warnings.append
        )
        self.context = zmq.Context()

    def connect_dealer(self, keys, **options):
        socket = self.context.socket(zmq.DEALER)
        if keys:
            socket.curve_serverkey = self.public_key.encode()
            socket.curve_publickey, socket.curve_secretkey = (key.encode() for key in keys)
        for name, value in options.items():
            setattr(socket, name, value)
        socket.connect(f"tcp://{self.server.address}")
        return socket

    def join_client(self, name, **options):
        socket = self.connect_dealer(self.keys[name], **options)
        socket.send_multipart(pack_message("status", **STATUS))
        self.wait_until(lambda: name in self.server.get_nodes())
        return socket

    def wait_until(self, condition):
        wait_until(condition, self.server.wait)

    def wait_for_warning(self, text):
        self.wait_until(lambda: any(text in warning for warning in self.warnings))

    def close(self):
        self.context.destroy(0)
        self.server.close()


@pytest.fixture
def harness():
    with closing(ServerHarness()) as server_harness:
        yield server_harness


def test_only_invited_keys_are_admitted_regardless_of_routing_id(harness):
    uninvited_sockets = [
        harness.connect_dealer(None),
        harness.connect_dealer(generate_key_pair(), routing_id=b"a"),
    ]
    for socket in uninvited_sockets:
        socket.send_multipart(pack_message("status", **STATUS), zmq.NOBLOCK)
    harness.wait_for_warning("not invited")
    member = harness.join_client("b", routing_id=b"c")
    assert list(harness.server.get_nodes()) == ["b"]
    assert member.poll(1000 * TIMEOUT_S)
    assert not any(socket.poll(0) for socket in uninvited_sockets)


@pytest.mark.parametrize(
    ("frames", "reason"),
    [
        ([b""], "of 1 frames"),
        ([b"x"] * 50, "of 50 frames"),
        ([b"\xff{", b""], "not a JSON object"),
        ([b"[" * 8000, b""], "not a JSON object"),
        ([b" " * 9000, b""], "header is over"),
        ([b'{"protocol": 2}', b""], "another protocol"),
        (
            pack_message("status", **STATUS | {"ready": "yes"}),
            "ready is missing or of the wrong type",
        ),
        (pack_message("reply", **STATUS, body=[]), "body is missing"),
    ],
)
def test_a_malformed_message_is_dropped_with_its_reason(harness, frames, reason):
    socket = harness.join_client("a")
    socket.send_multipart(frames)
    harness.wait_for_warning(reason)
    assert list(harness.server.get_nodes()) == ["a"]


def test_an_invitation_counts_once_however_many_use_it(harness):
    sockets = harness.join_client("a"), harness.connect_dealer(harness.keys["a"])
    sockets[1].send_multipart(pack_message("status", **STATUS | {"holds": "other"}))
    harness.wait_for_warning("another process")
    assert harness.server.get_nodes()["a"].model_digest == ""


def test_a_message_far_over_the_limit_ends_its_connection_and_not_the_exchange(harness):
    socket = harness.join_client("a")
    socket.send_multipart(pack_message("reply", bytes(30_000), **STATUS, body={}))
    replies = dict(harness.server.exchange({"a": Message({})}, lambda: False))
    assert replies["a"].header == {"error": "its connection ended"}


def wait_until_disconnected(harness, monitor):
    harness.wait_until(lambda: monitor.poll(0))


def test_a_message_of_many_frames_is_not_buffered_and_ends_its_connection(harness):
    other, socket = harness.join_client("b"), harness.join_client("a")
    monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    socket.send_multipart([bytes(10_000)] * 1000)  # each frame is within the limit
    harness.wait_until(lambda: harness.warnings)
    assert harness.warnings == ["disconnected a: a message over 36,384 bytes"]
    wait_until_disconnected(harness, monitor)
    other.send_multipart(pack_message("status", **STATUS | {"holds": "new"}))
    harness.wait_until(
        lambda: [node.model_digest for node in harness.server.get_nodes().values()] == ["new"]
    )


def test_queued_messages_larger_than_the_window_all_arrive(harness):
    socket = harness.join_client("a")
    for index in range(200):
        socket.send_multipart(
            pack_message("status", bytes(10_000), **STATUS | {"holds": str(index)})
        )
    harness.wait_until(lambda: harness.server.get_nodes()["a"].model_digest == "199")
    assert harness.warnings == []


def test_revocation_disconnects_an_idle_client(harness):
    socket = harness.join_client("a")
    monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    del harness.names[harness.keys["a"][0]]
    wait_until_disconnected(harness, monitor)
    assert harness.server.get_nodes() == {}


def test_a_key_has_a_limited_number_of_connections(harness):
    first = harness.join_client("a")
    monitor = first.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    others = [harness.connect_dealer(harness.keys["a"]) for _ in range(MAX_ADDRESSES + 1)]
    wait_until_disconnected(harness, monitor)
    for socket in others:
        socket.close(0)


def test_only_four_transfers_are_in_flight(harness):
    sockets, requested_sockets, extra_polls = (
        [harness.join_client(name) for name in harness.keys],
        set(),
        iter(range(5)),
    )

    def should_stop():
        for socket in sockets:
            while socket.poll(0):
                if unpack_message(socket.recv_multipart(copy=False))[0]["op"] == "request":
                    requested_sockets.add(socket)
        return len(requested_sockets) >= 4 and next(extra_polls, None) is None

    assert not list(harness.server.exchange(dict.fromkeys(harness.keys, Message({})), should_stop))
    assert len(requested_sockets) == 4


def test_a_port_in_use_is_one_line(harness):
    with pytest.raises(WserError, match="address already in use"):
        ZmqServer(
            harness.server.address.replace("127.0.0.1", "localhost"),
            generate_key_pair()[1],
            {}.get,
            0,
        )


def test_a_round_closes_at_its_deadline_once_it_has_a_quorum():
    scenario, release = create_scenario(), threading.Event()
    federation, nodes = create_federation(scenario, quorum=2, deadline_s=1), create_nodes(scenario)
    requests = []
    for node in nodes:  # the third to start is the straggler

        def train(request, original_train=node.train):
            requests.append(request)
            return (
                original_train(request)
                if len(requests) < 3
                else release.wait(TIMEOUT_S) and Message({})
            )

        node.train = train
    with serve_on_loopback(nodes, federation.validator.max_message_bytes) as server:
        record = federation.run_round(server, server.get_nodes())
        release.set()
    assert (record.published, list(record.dropped.values())) == (
        True,
        ["no reply before the deadline"],
    )
