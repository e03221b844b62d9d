"""The message format: a JSON header and a safetensors payload. Parsing executes no code."""

import json
from typing import Any, NamedTuple, TypeVar

import safetensors.numpy

from wser.errors import WserError
from wser.federated.protocol.weights import Arrays

MAX_HEADER_BYTES = 8192

T = TypeVar("T")


class Message(NamedTuple):
    header: dict[str, Any]
    payload: bytes = b""

    @property
    def size(self) -> int:
        return len(json.dumps(self.header)) + len(self.payload)

    def load_arrays(self) -> Arrays:
        try:
            return safetensors.numpy.load(self.payload)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            raise WserError("the payload is not safetensors") from None


def serialise_arrays(arrays: Arrays) -> bytes:
    return safetensors.numpy.save(arrays)


def parse_header(text: bytes | str) -> dict[str, Any]:
    if len(text) > MAX_HEADER_BYTES:
        raise WserError(f"the header is over {MAX_HEADER_BYTES:,} bytes")
    try:
        header = json.loads(text)
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict):
        raise WserError("the header is not a JSON object")
    return header


def get_field(header: dict[str, Any], name: str, expected_type: type[T]) -> T:
    value = header.get(name)
    if type(value) is not expected_type:
        raise WserError(f"{name} is missing or of the wrong type")
    return value


def sanitise_text(text: object) -> str:
    """Truncate a peer's `text` to 200 characters, and replace unprintable ones by spaces."""
    return "".join(character if character.isprintable() else " " for character in str(text)[:200])
