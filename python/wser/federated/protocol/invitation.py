"""A sensor's invitation file: the coordinator's addresses, the keys, and the model's metadata."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import zmq

from wser.errors import WserError
from wser.federated.protocol.documents import read_document, write_document
from wser.nets.model_file import ModelInfo

MAX_ADDRESSES = 16
_KEY_PATTERN = re.compile(r"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")  # Z85


def generate_key_pair() -> tuple[str, str]:
    """Return a public key and its secret key."""
    public, secret = zmq.curve_keypair()
    return public.decode(), secret.decode()


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        raise WserError(f"{name!r} cannot be a sensor's name: use letters, digits, _ . and -")


def split_address(address: str, min_port: int = 1) -> tuple[str, int]:
    match = re.fullmatch(r"([A-Za-z0-9][\w.-]*|\[[0-9a-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
    if not match or not min_port <= int(match[2]) < 2**16:
        raise WserError(f"{address!r} is not an address: write HOST:PORT, like 192.168.1.5:5570")
    return match[1], int(match[2])


@dataclass(frozen=True)
class Credentials:
    addresses: tuple[str, ...]
    coordinator_key: str
    public_key: str
    secret_key: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "addresses", tuple(dict.fromkeys(self.addresses)))
        if not 1 <= len(self.addresses) <= MAX_ADDRESSES:
            raise WserError(f"an invitation lists 1 to {MAX_ADDRESSES} addresses")
        for address in self.addresses:
            split_address(address)
        if not all(
            map(_KEY_PATTERN.fullmatch, (self.coordinator_key, self.public_key, self.secret_key))
        ):
            raise WserError("a key is not valid")


@dataclass(frozen=True)
class Invitation:
    name: str
    credentials: Credentials
    model: ModelInfo  # the coordinator sends only weights, which must match this

    def save(self, path: Path) -> None:
        write_document(path, "invitation", asdict(self))


def read_invitation(path: str | Path) -> Invitation:
    def build(name: str, credentials: dict[str, Any], model: dict[str, Any]) -> Invitation:
        check_name(name)
        return Invitation(name, Credentials(**credentials), ModelInfo(**model))

    if not str(path):
        raise WserError("an invitation is needed: make one with `wser invite`")
    return read_document(Path(path).expanduser(), "invitation", build)
