"""A sensor's persistent state: the latest global model, and the coordinator's term."""

from dataclasses import asdict, dataclass
from pathlib import Path

from wser.errors import WserError
from wser.federated.protocol.documents import read_document, write_document
from wser.federated.protocol.invitation import Invitation


@dataclass
class ClientCheckpoint:
    coordinator_key: str
    term: int = 0
    round: int = 0


class SensorState:
    """The default `directory` is beside the invitation: `roof.state` for `roof.invitation`."""

    def __init__(
        self,
        invitation: Invitation,
        invitation_path: str | Path,
        directory: str | Path | None = None,
    ) -> None:
        self.directory = (
            Path(directory or Path(invitation_path).with_suffix(".state")).expanduser().absolute()
        )
        self.model_path, self._path = (
            self.directory / "model.safetensors",
            self.directory / "sensor.json",
        )
        key = invitation.credentials.coordinator_key
        if self._path.exists():
            self.checkpoint = read_document(self._path, "sensor", ClientCheckpoint)
        elif self.model_path.exists():
            raise WserError(f"{self.model_path} would be replaced: choose another state directory")
        else:
            self.checkpoint = ClientCheckpoint(key)
        if self.checkpoint.coordinator_key != key:
            raise WserError(
                f"{self.directory} belongs to another federation: move it, or choose another"
            )

    def save(self) -> None:
        write_document(self._path, "sensor", asdict(self.checkpoint))
