"""The interfaces between the round loop, a transport and its clients."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from wser.federated.protocol.message import Message, get_field
from wser.federated.protocol.weights import Weights

_STATUS_WIRE_TYPES = {"ready": bool, "holds": str, "shares_features": bool}  # in field order


class ClientStatus(NamedTuple):
    is_ready: bool  # it has frames to train on
    model_digest: str  # the digest of its copy of the global model
    shares_features: bool

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "ClientStatus":
        return cls._make(get_field(fields, key, kind) for key, kind in _STATUS_WIRE_TYPES.items())

    def to_fields(self) -> dict[str, Any]:
        return dict(zip(_STATUS_WIRE_TYPES, self, strict=True))


class Client(Protocol):
    """What a transport requires of the client that it serves."""

    name: str
    weights: Weights

    def get_client_status(self) -> ClientStatus: ...

    def handle_request(self, request: Message) -> Message: ...

    def set_training_cancelled(self, is_cancelled: bool) -> None: ...


class Transport(Protocol):
    def get_nodes(self) -> dict[str, ClientStatus]:
        """Return the clients that are free for a request, by name."""

    def exchange(
        self, requests: Mapping[str, Message], should_stop: Callable[[], bool]
    ) -> Iterator[tuple[str, Message]]:
        """Send `requests`, and yield replies until none is pending or `should_stop` is true."""


class Server(Transport, Protocol):
    """A transport whose clients connect and disconnect."""

    status_message: str  # what the coordinator is waiting for

    def wait(self, seconds: float) -> None: ...

    def get_busy_nodes(self) -> dict[str, ClientStatus]:
        """Return the clients that the last `get_nodes` omitted because they are busy."""
