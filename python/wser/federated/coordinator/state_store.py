"""The coordinator's state directory. The process that locks it is the coordinator."""

import json
import shutil
import socket
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, ClassVar

import yaml

from wser.errors import WserError
from wser.federated.coordinator.members import Members
from wser.federated.protocol.config import FederationConfig
from wser.federated.protocol.documents import read_document, write_document
from wser.federated.protocol.invitation import (
    Credentials,
    Invitation,
    generate_key_pair,
    split_address,
)
from wser.files import atomic_path, reserve_outputs
from wser.nets.model_file import ModelFile, read_model
from wser.recipes import load_recipe, require_range

RETAINED_MODEL_COUNT = 100  # besides the first
_LOG_TAIL_BYTES = 2**20
_STORED_KEYS = {  # in `progress.json`, by field name
    "coordinator_location": "home",
    "strategy_state": "memory",
    "best_score": "best",
    "last_log_line": "last_line",
}


@dataclass(frozen=True)
class CoordinatorSettings:
    """The contents of `settings.yaml`. The field names are its keys."""

    kind: ClassVar[str] = "coordinator"

    format_version: int = 1
    listen: str = "127.0.0.1:5570"
    pause_s: float = 10  # between rounds
    validation: str | None = None  # a dataset file, instead of generated frames
    validation_frames: int = 2000  # to generate
    plan: FederationConfig = FederationConfig()  # noqa: RUF009 (it is frozen)

    def __post_init__(self) -> None:
        if self.format_version != 1:
            raise WserError("format_version: these settings need a newer gr-wser")
        split_address(self.listen, min_port=0)
        require_range(self, "pause_s", 0, 10**7)
        require_range(self, "validation_frames", 100, 100_000)


@dataclass(frozen=True)
class CoordinatorCheckpoint:
    """The contents of `progress.json`. Replacing that file commits a round."""

    term: int = 0  # incremented when `coordinator_location` changes
    coordinator_location: str = ""  # HOST:PATH
    rounds_done: int = 0
    model_round: int = 0  # the round that produced the global model
    strategy_state: dict[str, float] = field(default_factory=dict)
    best_score: list[Any] | None = None  # the reference for the validation gate
    last_log_line: str = ""

    @classmethod
    def read(cls, path: Path) -> "CoordinatorCheckpoint":
        names = {key: name for name, key in _STORED_KEYS.items()}

        def build(**fields: Any) -> CoordinatorCheckpoint:
            return cls(**{names.get(key, key): value for key, value in fields.items()})

        return read_document(path, "progress", build)

    def write(self, path: Path) -> None:
        fields = {_STORED_KEYS.get(name, name): value for name, value in asdict(self).items()}
        write_document(path, "progress", fields)


class CoordinatorStateStore:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if not self.exists(self.path):
            raise WserError(
                f"{path} is not a coordinator's directory: "
                f"make one with `wser coordinator {path} --model wsernet`"
            )
        self.public_key, self.secret_key = read_document(
            self.path / "keys.json", "keys", lambda public_key, secret_key: (public_key, secret_key)
        )
        self.members = Members(self.path / "members")

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / "keys.json").is_file()

    @classmethod
    def create(
        cls, path: Path, model: ModelFile, settings: CoordinatorSettings
    ) -> "CoordinatorStateStore":
        marker_path = path / ".creating"
        path.mkdir(0o700, parents=True, exist_ok=True)
        if any(path.iterdir()) and not marker_path.exists():
            raise WserError(f"{path} holds other files: choose a new or empty directory")
        marker_path.touch()
        with reserve_outputs(path / "keys.json", overwrite=False):
            model.save(_get_model_path(path, 0))
            _write_settings(path, settings)
            CoordinatorCheckpoint().write(path / "progress.json")
            keys = dict(zip(("public_key", "secret_key"), generate_key_pair(), strict=True))
            write_document(path / "keys.json", "keys", keys)
            marker_path.unlink()
        return cls(path)

    def read_settings(self) -> CoordinatorSettings:
        return load_recipe(CoordinatorSettings, self.path / "settings.yaml")

    def save_settings(self, settings: CoordinatorSettings) -> None:
        if settings != (old_settings := self.read_settings()):
            if (
                replace(
                    old_settings,
                    listen=settings.listen,
                    pause_s=settings.pause_s,
                    plan=settings.plan,
                )
                != settings
            ):
                # The validation frames changed, so the best score is not comparable.
                self._commit(replace(self.read_checkpoint(), best_score=None))
            _write_settings(self.path, settings)

    def read_checkpoint(self) -> CoordinatorCheckpoint:
        return CoordinatorCheckpoint.read(self.path / "progress.json")

    def read_model(self, round_number: int) -> ModelFile:
        if not (path := _get_model_path(self.path, round_number)).is_file():
            available_rounds = ", ".join(
                str(int(model_path.stem)) for model_path in self._list_model_paths()
            )
            raise WserError(
                f"{self.path} has no model of round {round_number}, only of {available_rounds}"
            )
        return read_model(path)

    def take_ownership(self) -> CoordinatorCheckpoint:
        """Record this location, raising the term if it is new, and complete a partial commit."""
        checkpoint, coordinator_location = (
            self.read_checkpoint(),
            f"{socket.gethostname()}:{self.path.resolve()}",
        )
        if coordinator_location != checkpoint.coordinator_location:
            checkpoint = replace(
                checkpoint, coordinator_location=coordinator_location, term=checkpoint.term + 1
            )
        self._commit(checkpoint)
        with (self.path / "log.jsonl").open("ab+") as log:
            log.seek(max(0, log.tell() - _LOG_TAIL_BYTES))
            if checkpoint.last_log_line.encode() not in log.read():
                log.write(checkpoint.last_log_line.encode())
        return checkpoint

    def save_round(
        self, checkpoint: CoordinatorCheckpoint, model: ModelFile | None, event: dict[str, Any]
    ) -> None:
        """Store a finished round, with its model if that is published."""
        if model:
            model.save(_get_model_path(self.path, checkpoint.model_round))
        self._commit(replace(checkpoint, last_log_line=(line := _format_log_line(event))))
        self._append_log_line(line)
        for old_path in self._list_model_paths()[1:-RETAINED_MODEL_COUNT]:
            if int(old_path.stem) != checkpoint.model_round:
                old_path.unlink()

    def roll_back(self, round_number: int) -> None:
        """Make an earlier model the global one. Round numbers keep increasing."""
        self.read_model(round_number)
        self._commit(
            replace(
                self.read_checkpoint(), model_round=round_number, best_score=None, last_log_line=""
            )
        )
        self.log_event({"event": "roll back", "round": round_number})

    def log_event(self, event: dict[str, Any]) -> None:
        self._append_log_line(_format_log_line(event))

    def invite(self, name: str, path: Path, addresses: list[str]) -> Invitation:
        public_key, secret_key = generate_key_pair()
        keys = Credentials(
            tuple(addresses or [self._get_advertised_address()]),
            self.public_key,
            public_key,
            secret_key,
        )
        invitation = Invitation(
            name, keys, replace(self.read_model(0).info, accuracy={}, int8_ranges={})
        )
        with self.members.reserve_name(name):
            invitation.save(path)
            self.members.add(name, public_key)
        return invitation

    def _get_advertised_address(self) -> str:
        host, port = split_address(self.read_settings().listen, min_port=0)
        if not port:
            raise WserError("the port is not chosen yet: start the coordinator, or give --address")
        return f"{socket.gethostname() if host in ('0.0.0.0', '[::]') else host}:{port}"

    def _commit(self, checkpoint: CoordinatorCheckpoint) -> None:
        checkpoint.write(self.path / "progress.json")
        with atomic_path(self.path / "model.safetensors") as temporary_path:
            shutil.copyfile(_get_model_path(self.path, checkpoint.model_round), temporary_path)

    def _append_log_line(self, line: str) -> None:
        with (self.path / "log.jsonl").open("ab", buffering=0) as log:
            log.write(line.encode())

    def _list_model_paths(self) -> list[Path]:
        return sorted((self.path / "models").glob("[0-9]" * 9 + ".safetensors"))


def _get_model_path(directory: Path, round_number: int) -> Path:
    return directory / "models" / f"{round_number:09}.safetensors"


def _write_settings(directory: Path, settings: CoordinatorSettings) -> None:
    with atomic_path(directory / "settings.yaml") as temporary_path:
        temporary_path.write_text(yaml.safe_dump(asdict(settings), sort_keys=False))


def _format_log_line(event: dict[str, Any]) -> str:
    now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
    return json.dumps({"time": now, **event}) + "\n"
