"""Simulated clients behind real, encrypted ZeroMQ connections on 127.0.0.1."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import zmq

from wser.federated.protocol.invitation import Credentials, generate_key_pair
from wser.federated.transports import Client
from wser.federated.transports.zmq_client import ZmqClient
from wser.federated.transports.zmq_server import ZmqServer


@contextmanager
def serve_on_loopback(nodes: Sequence[Client], max_message_bytes: int) -> Iterator[ZmqServer]:
    """Yield the server once every node has connected. The nodes work one at a time."""
    public_key, secret_key = generate_key_pair()
    keys = {node.name: generate_key_pair() for node in nodes}
    names = {pair[0]: name for name, pair in keys.items()}
    stop_event = threading.Event()
    with (
        zmq.Context() as context,
        ThreadPoolExecutor(1, "wser-learner") as executor,
        ThreadPoolExecutor(len(nodes), "wser-client") as client_pool,
        closing(ZmqServer("127.0.0.1:0", secret_key, names.get, max_message_bytes)) as server,
    ):
        futures = [
            client_pool.submit(
                ZmqClient(
                    Credentials((server.address,), public_key, *keys[node.name]), node, executor
                ).run,
                stop_event,
                context=context,
            )
            for node in nodes
        ]
        try:
            while len(server.get_nodes()) < len(nodes) and not any(
                future.done() for future in futures
            ):
                server.wait(0.02)
            if not any(future.done() for future in futures):
                yield server
        finally:
            stop_event.set()
            server.close()  # interrupts the clients' polling
            for future in futures:
                future.result()
