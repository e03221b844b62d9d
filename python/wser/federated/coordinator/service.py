"""The coordinator: rounds over ZeroMQ, each committed before its model is sent to a client."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

from wser.errors import WserError
from wser.federated.coordinator.rounds import Federation, RoundRecord
from wser.federated.coordinator.state_store import CoordinatorSettings, CoordinatorStateStore
from wser.federated.frames import read_frames
from wser.federated.model_runner import ModelRunner
from wser.federated.transports import ClientStatus, Server
from wser.federated.transports.zmq_server import ZmqServer
from wser.nets.model_file import ModelInfo
from wser.signals.random_generator import RandomGenerator, RandomStreamId
from wser.signals.source import Frames
from wser.training.sampling.generated import GeneratedFrameSampler
from wser.training.score import Score

Event = dict[str, Any]

_STARTUP_DELAY_S = 2.0  # lets all clients reconnect before the first round
_RETRY_DELAY_S = 1.0
_RESEND_INTERVAL_S = 60  # for a model that a client did not load
_POLL_INTERVAL_S = 0.05


def load_validation_frames(settings: CoordinatorSettings, info: ModelInfo) -> Frames:
    if settings.validation:
        return read_frames(settings.validation, info, "validation")
    if not (sampler := GeneratedFrameSampler.from_model(info)):
        raise WserError("this model was not trained on generated frames: give --validation FILE")
    rng = RandomGenerator((settings.plan.seed, RandomStreamId.EVALUATION))
    return sampler.generate_balanced_frames(rng, settings.validation_frames)


class Coordinator:
    """Serves a directory that the caller has locked. `on_event` gets every logged event."""

    def __init__(
        self,
        state_store: CoordinatorStateStore,
        on_event: Callable[[Event], None],
        device: str = "cpu",
    ) -> None:
        self._state_store, self._on_event, self._settings = (
            state_store,
            on_event,
            state_store.read_settings(),
        )
        self._checkpoint = checkpoint = state_store.take_ownership()
        model = state_store.read_model(checkpoint.model_round)
        model.build_network()  # raises if the weights do not match the network
        model_runner, validation = (
            ModelRunner(model.info, device),
            load_validation_frames(self._settings, model.info),
        )
        self.federation = federation = Federation(
            self._settings.plan,
            model_runner,
            model_runner.layout.flatten(model.weights),
            validation,
        )
        federation.rounds_done, federation.strategy.state = (
            checkpoint.rounds_done,
            checkpoint.strategy_state,
        )
        self._initial_accuracy = federation.best_score.accuracy
        if checkpoint.best_score:
            federation.best_score = Score(*checkpoint.best_score)
        self._model_sent_times: dict[str, float] = {}
        self._published_bytes = 0

    def serve(self, last_round: int = 0) -> None:
        """Run over ZeroMQ until `last_round` is finished; 0 for no limit."""
        state_store, listen = self._state_store, self._settings.listen
        max_message_bytes, term = self.federation.validator.max_message_bytes, self._checkpoint.term
        server = ZmqServer(
            listen,
            state_store.secret_key,
            state_store.members.find_name,
            max_message_bytes,
            term,
            self.warn,
        )
        with closing(server):
            if listen.endswith(":0"):  # persist the port that the system assigned
                state_store.save_settings(replace(self._settings, listen=server.address))
            self.run(server, server.address, last_round)

    def run(self, server: Server, address: str, last_round: int) -> None:
        federation, next_round_time = self.federation, time.monotonic() + _STARTUP_DELAY_S
        start_fields = {
            "listen": address,
            "term": self._checkpoint.term,
            "strategy": federation.config.strategy,
        }
        self._report_event(
            {
                "event": "start",
                **start_fields,
                "round": federation.rounds_done,
                "accuracy": self._initial_accuracy,
            }
        )
        while True:
            is_done = 0 < last_round <= federation.rounds_done
            nodes = server.get_nodes() if is_done else self._update_stale_clients(server)
            ready_count = len(federation.list_eligible_clients(nodes))
            if time.monotonic() < next_round_time:
                server.wait(_POLL_INTERVAL_S)
            elif is_done:
                # A busy client's model may change before it reads this, so it gets full weights.
                busy = server.get_busy_nodes()
                nodes |= {name: node._replace(model_digest="") for name, node in busy.items()}
                federation.publish(server, nodes, is_last=True)
                return
            elif ready_count < federation.config.quorum:
                self._report_waiting(server, ready_count, len(nodes))
                server.wait(_POLL_INTERVAL_S)
            else:
                server.status_message = ""
                record = self._run_round(server, nodes)
                pause_s = self._settings.pause_s * (record.round != last_round)
                next_round_time = time.monotonic() + (
                    pause_s if record.finished else max(pause_s, _RETRY_DELAY_S)
                )

    def warn(self, text: str) -> None:
        self._report_event({"event": "warning", "text": text})

    def _update_stale_clients(self, server: Server) -> dict[str, ClientStatus]:
        nodes, now = server.get_nodes(), time.monotonic()
        self._model_sent_times = {
            name: sent_time
            for name, sent_time in self._model_sent_times.items()
            if now - sent_time < _RESEND_INTERVAL_S and name in nodes
        }
        stale_nodes = {
            name: node
            for name, node in nodes.items()
            if node.model_digest != self.federation.digest and name not in self._model_sent_times
        }
        if not stale_nodes:
            return nodes
        self._model_sent_times |= dict.fromkeys(stale_nodes, now)
        self._published_bytes += self.federation.publish(server, stale_nodes)
        return server.get_nodes()

    def _report_waiting(self, server: Server, ready_count: int, connected_count: int) -> None:
        requirement = (
            "labelled frames" + " and share features" * self.federation.strategy.requires_features
        )
        status_message = (
            f"for a quorum of {self.federation.config.quorum}: "
            f"{ready_count} of the {connected_count} clients connected have {requirement}"
        )
        if status_message != server.status_message:
            server.status_message = status_message
            self._report_event({"event": "waiting", "text": f"waiting {status_message}"})

    def _run_round(self, server: Server, nodes: dict[str, ClientStatus]) -> RoundRecord:
        federation = self.federation
        record = federation.run_round(server, nodes)
        record.bytes_down += self._published_bytes
        self._published_bytes, event = 0, {"event": "round", **asdict(record)}
        if not record.finished:
            self._report_event(event)
            return record
        self._checkpoint = replace(
            self._checkpoint,
            rounds_done=record.round,
            model_round=record.round if record.published else self._checkpoint.model_round,
            strategy_state=federation.strategy.state,
            best_score=list(federation.best_score),
        )
        model = (
            federation.model_runner.to_model_file(federation.weights) if record.published else None
        )
        self._state_store.save_round(self._checkpoint, model, event)
        self._model_sent_times.clear()
        self._on_event(event)
        return record

    def _report_event(self, event: Event) -> None:
        self._state_store.log_event(event)
        self._on_event(event)
