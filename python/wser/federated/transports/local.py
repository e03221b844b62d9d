"""Clients in this process, one after another."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from wser.federated.protocol.message import Message
from wser.federated.transports import Client, ClientStatus


class LocalTransport:
    def __init__(self, nodes: Iterable[Client]) -> None:
        self._nodes = {node.name: node for node in nodes}

    def get_nodes(self) -> dict[str, ClientStatus]:
        return {name: node.get_client_status() for name, node in self._nodes.items()}

    def exchange(
        self, requests: Mapping[str, Message], should_stop: Callable[[], bool]
    ) -> Iterator[tuple[str, Message]]:
        for name, request in requests.items():
            if should_stop():
                return
            yield name, self._nodes[name].handle_request(request)
