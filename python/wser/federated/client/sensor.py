"""A deployed client: it joins by invitation, saves each global model, and reports its status."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from wser.federated.client.node import Node
from wser.federated.client.sensor_state import SensorState
from wser.federated.frames import Shard
from wser.federated.model_runner import ModelRunner
from wser.federated.protocol.invitation import Invitation
from wser.federated.protocol.message import Message, get_field
from wser.federated.protocol.weights import Weights, check_arrays
from wser.federated.transports.zmq_client import ZmqClient
from wser.files import lock_directory
from wser.nets.model_file import ModelFile, read_model

Status = dict[str, Any]


class Sensor(Node):
    def __init__(
        self,
        invitation: Invitation,
        state: SensorState,
        get_shard: Callable[[], Shard],
        shares_features: bool = False,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            invitation.name, ModelRunner(invitation.model, device), get_shard, shares_features
        )
        self.state, self._addresses = state, invitation.credentials.addresses
        self._executor = ThreadPoolExecutor(1, "wser-learner")
        self.connection = ZmqClient(
            invitation.credentials, self, self._executor, state.checkpoint.term
        )
        self._activity: tuple[str, str] | None = None
        self._last_error = ""
        self._save_lock = threading.Lock()

    @property
    def is_refused(self) -> bool:
        return self.connection.refused_by == set(self._addresses)

    def prepare_model(self, model: ModelFile) -> ModelFile:
        """Return the version of a new global model to save."""
        return model

    def on_model_saved(self) -> None:
        """Called when the state directory has a new model, and at the start if it has one."""

    def run(self, stop_event: threading.Event, on_status: Callable[[Status], None]) -> None:
        """Run until `stop_event` is set. `on_status` is called at least about once a second."""

        def report_status() -> None:
            if self.connection.term != self.state.checkpoint.term:
                self._save_checkpoint(term=self.connection.term)
            on_status(self.get_status())

        self.state.directory.mkdir(parents=True, exist_ok=True)
        with lock_directory(self.state.directory):
            self._save_checkpoint()
            if self.state.model_path.exists():
                self._restore_model()
            try:
                self.connection.run(stop_event, report_status)
            finally:
                self.local_trainer.is_cancelled = True
                self._executor.shutdown(cancel_futures=True)

    def get_status(self) -> Status:
        connection = self.connection
        if self._activity:
            state, detail = self._activity
        elif not connection.is_connected and connection.refused_by:
            state, detail = (
                "refused",
                "the coordinator does not know this invitation, or revoked it",
            )
        elif not connection.is_connected and connection.lower_terms:
            address, term = next(iter(connection.lower_terms.items()))
            state, detail = (
                "refused",
                f"the coordinator at {address} has term {term}, and this sensor has seen term "
                f"{connection.term}: start the newer coordinator, or remove {self.state.directory}",
            )
        elif not connection.is_connected:
            state, detail = "connecting", f"to the coordinator at {' or '.join(self._addresses)}"
        elif not self.is_ready():
            state, detail = "collecting", "waiting for labelled frames"
        else:
            state, detail = (
                "waiting",
                self._last_error or connection.status_message or "for the next round",
            )
        return {"state": state, "detail": detail, "round": self.state.checkpoint.round}

    def handle_request(self, request: Message) -> Message:
        reply = super().handle_request(request)
        self._activity, self._last_error = None, reply.header.get("error", "")
        return reply

    def train(self, request: Message) -> Message:
        self._activity = (
            "training",
            f"for round {get_field(request.header, 'rounds_done', int) + 1}",
        )
        return super().train(request)

    def on_model(self, weights: Weights, round_number: int) -> None:
        self._activity = "preparing", f"the model of round {round_number}"
        self.prepare_model(self.local_trainer.model_runner.to_model_file(weights)).save(
            self.state.model_path
        )
        self._save_checkpoint(round=round_number)
        self.on_model_saved()

    def _restore_model(self) -> None:
        saved_weights, layout = (
            read_model(self.state.model_path).weights,
            self.local_trainer.model_runner.layout,
        )
        check_arrays(saved_weights, layout.unflatten(self.weights))
        self.weights = layout.flatten(saved_weights)
        self.model_digest = self.weights.compute_digest()
        self.on_model_saved()

    def _save_checkpoint(self, **changes: int) -> None:
        with self._save_lock:
            vars(self.state.checkpoint).update(changes)
            self.state.save()
