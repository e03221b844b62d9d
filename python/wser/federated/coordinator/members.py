"""The invited sensors, one file each, so that a running coordinator sees changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wser.errors import WserError, make_unknown_name_error
from wser.federated.protocol.config import MAX_CLIENTS
from wser.federated.protocol.documents import read_document, write_document
from wser.federated.protocol.invitation import check_name
from wser.files import lock_output


class Members:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._name_by_key: dict[str, str] = {}

    def list_names(self) -> list[str]:
        return sorted(path.stem for path in self._directory.glob("*.json"))

    def check_new_name(self, name: str) -> None:
        check_name(name)
        if name in self.list_names():
            raise WserError(f"{name} is already invited: choose another name, or --revoke it first")
        if len(self.list_names()) >= MAX_CLIENTS:
            raise WserError(f"a federation has at most {MAX_CLIENTS:,} sensors")

    @contextmanager
    def reserve_name(self, name: str) -> Iterator[None]:
        """Refuse a `name` that is invalid or in use, and lock it against concurrent invitations."""
        check_name(name)
        with lock_output(self._get_path(name)):
            self.check_new_name(name)
            yield

    def add(self, name: str, public_key: str) -> None:
        write_document(self._get_path(name), "member", {"public_key": public_key})

    def revoke(self, name: str) -> None:
        if not (names := self.list_names()):
            raise WserError("no sensor is invited")
        if name not in names:
            raise make_unknown_name_error("sensor", name, names)
        self._get_path(name).unlink()

    def find_name(self, public_key: str) -> str | None:
        name = self._name_by_key.get(public_key)
        if name is None or self._read_public_key(name) != public_key:
            self._name_by_key = {
                key: member
                for member in self.list_names()
                if (key := self._read_public_key(member))
            }
        return self._name_by_key.get(public_key)

    def _read_public_key(self, name: str) -> str | None:
        try:
            return read_document(
                self._get_path(name), "member", lambda **fields: str(fields["public_key"])
            )
        except (WserError, FileNotFoundError):  # revoked, or damaged: either way, not admitted
            return None

    def _get_path(self, name: str) -> Path:
        return self._directory / f"{name}.json"
