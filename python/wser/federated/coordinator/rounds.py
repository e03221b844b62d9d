"""The round loop, the same on every transport."""

import itertools
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from wser.errors import WserError
from wser.federated.coordinator.validation import UpdateValidator
from wser.federated.frames import AnyFrames, select_rows
from wser.federated.model_runner import ModelRunner
from wser.federated.protocol.compression import compress, decompress
from wser.federated.protocol.config import FederationConfig
from wser.federated.protocol.message import Message, serialise_arrays
from wser.federated.protocol.update import Update
from wser.federated.protocol.weights import Weights
from wser.federated.strategies import get_strategy_class
from wser.federated.transports import ClientStatus, Transport
from wser.training.score import Score

_QUORUM_TIMEOUT_DEADLINES = 10  # a round without a quorum is aborted after this many deadlines


@dataclass
class RoundRecord:
    """One round's outcome. The field names are the keys of the log."""

    round: int
    finished: bool = False  # it had a quorum
    published: bool = False
    reason: str = ""  # why it was not published
    clients: list[str] = field(default_factory=list)  # whose updates were aggregated
    dropped: dict[str, str] = field(default_factory=dict)  # the reason, by sampled client
    frames: int = 0
    accuracy: float | None = None  # of its model, on the validation frames
    bytes_up: int = 0
    bytes_down: int = 0
    seconds: float = 0


class Federation:
    """Holds the global model, and runs rounds over a transport."""

    def __init__(
        self,
        config: FederationConfig,
        model_runner: ModelRunner,
        weights: Weights,
        validation: AnyFrames,
    ) -> None:
        self.config, self.model_runner, self._validation = config, model_runner, validation
        self.strategy = get_strategy_class(config.strategy)(config)
        self.rounds_done = self._failure_count = 0
        self.best_score = model_runner.evaluate(weights, validation)  # of the models published
        feature_width = (
            model_runner.extract_features(select_rows(validation, [0])).shape[1]
            * self.strategy.requires_features
        )
        class_count = len(model_runner.info.classes)
        self.validator = UpdateValidator(
            config, weights, model_runner.layout.is_variance, class_count, feature_width
        )
        self.set_global_model(weights, {})

    def list_eligible_clients(self, nodes: Mapping[str, ClientStatus]) -> list[str]:
        needs_consent = self.strategy.requires_features
        return sorted(
            name
            for name, node in nodes.items()
            if node.is_ready and (node.shares_features or not needs_consent)
        )

    def publish(
        self, transport: Transport, nodes: Mapping[str, ClientStatus], is_last: bool = False
    ) -> int:
        """Send the global model to `nodes`, and return the number of bytes sent."""
        requests = {name: self._build_request(node, last=is_last) for name, node in nodes.items()}
        deadline = time.monotonic() + self.config.deadline_s
        for _ in transport.exchange(requests, lambda: time.monotonic() > deadline):
            pass
        return sum(request.size for request in requests.values())

    def run_round(self, transport: Transport, nodes: Mapping[str, ClientStatus]) -> RoundRecord:
        start_time, record = time.monotonic(), RoundRecord(self.rounds_done + 1)
        requests = {
            name: self._build_request(
                nodes[name],
                training=asdict(self.strategy.get_training_config(name)),
                seed=self.config.seed,
                compress=self.config.compress,
            )
            for name in self._sample_clients(self.list_eligible_clients(nodes))
        }
        record.bytes_down = sum(request.size for request in requests.values())
        updates = self._receive_valid_updates(transport, requests, record)
        first_updates = list(itertools.islice(updates, 1))
        aggregate = (
            self.strategy.aggregate(itertools.chain(first_updates, updates))
            if first_updates
            else None
        )
        if aggregate and len(record.clients) >= self.config.quorum:
            self._finish_round(aggregate, record)
            self._failure_count = 0
        else:
            self._failure_count += 1  # so that the next attempt samples other clients
            record.reason = f"no quorum: {len(record.clients)} of {self.config.quorum} updates"
        record.clients.sort()
        record.seconds = round(time.monotonic() - start_time, 3)
        return record

    def _sample_clients(self, names: list[str]) -> list[str]:
        count = self.config.clients_per_round
        if self.strategy.requires_all_clients or not 0 < count < len(names):
            return names
        rng = np.random.default_rng((self.config.seed, self.rounds_done, self._failure_count))
        return sorted(rng.choice(names, count, replace=False).tolist())

    def _build_request(self, node: ClientStatus, **fields: Any) -> Message:
        header = {"model": self.digest, "rounds_done": self.rounds_done, **fields}
        return Message(header, self._payload_by_digest.get(node.model_digest, self._full_payload))

    def _receive_valid_updates(
        self, transport: Transport, requests: Mapping[str, Message], record: RoundRecord
    ) -> Iterator[tuple[str, Update]]:
        start_time, pending = time.monotonic(), set(requests)

        def should_stop() -> bool:
            elapsed_deadlines = (time.monotonic() - start_time) / self.config.deadline_s
            has_quorum = len(record.clients) >= self.config.quorum
            return elapsed_deadlines > (1 if has_quorum else _QUORUM_TIMEOUT_DEADLINES)

        for name, reply in transport.exchange(requests, should_stop):
            if name not in pending:  # one client counts once
                continue
            pending.remove(name)
            record.bytes_up += reply.size
            try:
                update = self.validator.parse_update(reply, record.round, self.weights)
            except WserError as error:
                record.dropped[name] = str(error)
                continue
            record.clients.append(name)
            record.frames += update.frame_count
            yield name, update
        record.dropped |= dict.fromkeys(sorted(pending), "no reply before the deadline")

    def _finish_round(self, weights: Weights, record: RoundRecord) -> None:
        weights = self.strategy.refine(weights, self.model_runner, (self.config.seed, record.round))
        delta_by_digest = {}
        if self.config.compress:  # quantise the global model too, so that all copies are equal
            delta = compress(weights, self.weights)
            weights, delta_by_digest = (
                decompress(delta, self.weights),
                {self.digest: serialise_arrays(delta)},
            )
        score = self.model_runner.evaluate(weights, self._validation)
        self.strategy.observe_accuracy(score.accuracy)
        self.rounds_done, record.finished, record.accuracy = record.round, True, score.accuracy
        record.reason = describe_regression(score, self.best_score, self.config)
        if not record.reason:
            record.published = True
            self.best_score = max(self.best_score, score, key=lambda candidate: candidate.accuracy)
            self.set_global_model(weights, delta_by_digest)

    def set_global_model(self, weights: Weights, delta_by_digest: dict[str, bytes]) -> None:
        self.weights, self.digest = weights, weights.compute_digest()
        self._full_payload = serialise_arrays(weights._asdict())
        self._payload_by_digest = delta_by_digest | {self.digest: b""}  # by the client's model


def describe_regression(score: Score, best_score: Score, config: FederationConfig) -> str:
    """Return why `score` is below `best_score` by more than the tolerances, or ""."""
    if score.accuracy < best_score.accuracy - config.tolerance:
        return f"accuracy fell from {best_score.accuracy:.1%} to {score.accuracy:.1%}"
    for name, accuracy in score.by_class.items():
        if accuracy < best_score.by_class.get(name, 0) - config.class_tolerance:
            return f"accuracy on {name} fell from {best_score.by_class[name]:.1%} to {accuracy:.1%}"
    return ""
