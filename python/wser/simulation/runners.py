"""Resumable training, one round at a time: federated, and the two baselines."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from wser.errors import WserError
from wser.federated.client.local_trainer import LocalTrainer
from wser.federated.client.node import Node
from wser.federated.coordinator.rounds import Federation, RoundRecord
from wser.federated.frames import AnyFrames, Shard
from wser.federated.model_runner import ModelRunner
from wser.federated.protocol.config import FederationConfig, LocalTrainingConfig
from wser.federated.protocol.weights import Arrays, Weights
from wser.federated.strategies.decentamc import compute_central_bytes, compute_federated_bytes
from wser.federated.transports import Transport
from wser.federated.transports.local import LocalTransport

MAX_SIMULATED_CLIENTS = 100
BASELINES = ("local-only", "centralised")
# The papers' algorithms publish every model, and updates of random weights have large norms.
FROM_SCRATCH_CONFIG = FederationConfig(
    training=LocalTrainingConfig(
        batch=32, learning_rate=0.01, rehearsal_share=0, fixed_statistics=False
    ),
    quorum=1,
    deadline_s=10**6,
    largest_change=100,
    most_frames=10**8,
    tolerance=1,
    class_tolerance=1,
)
_SAMPLE_BYTES = 8  # complex64


class RoundRunner:
    """Trains from the initial weights of `model_runner`."""

    weights: list[Weights]  # one for each model that it trains
    _local_trainers: list[LocalTrainer]
    _strategy_state: dict[str, float]

    def __init__(self, model_runner: ModelRunner, validation: AnyFrames) -> None:
        self._model_runner, self._validation = model_runner, validation

    def run_round(self, round_number: int, training: LocalTrainingConfig) -> RoundRecord:
        """Run one round. `round_number` starts at 1."""
        raise NotImplementedError

    def finish(self) -> int:
        """End the run after its last round. Return the bytes that no round has counted."""
        return 0

    def compute_formula_bytes(self, round_count: int) -> int:
        """Return the whole run's traffic by DecentAMC's formulas."""
        return 0

    def release_client_models(self) -> None:
        """Free the clients' outdated global models. The next round sends full weights."""

    def evaluate(self, frames: AnyFrames) -> list[float]:
        """Return each model's accuracy on `frames`."""
        return [self._model_runner.evaluate(weights, frames).accuracy for weights in self.weights]

    def get_validation_accuracy(self) -> float:
        """Return the models' mean validation accuracy after the last round."""
        return float(np.mean(self.evaluate(self._validation)))

    def get_state(self) -> Arrays:
        """Return the arrays that `restore_state` needs. Run files store their names."""
        arrays: dict[str, Any] = {
            f"weights/{index}/{name}": vector
            for index, weights in enumerate(self.weights)
            for name, vector in weights._asdict().items()
        }
        for index, local_trainer in enumerate(self._local_trainers):
            for optimiser, state in local_trainer.optimiser_state.items():
                for name, value in state.items():
                    arrays[f"{optimiser}/{index}/{name}"] = value.cpu().contiguous().numpy()
        for name, mu in self._strategy_state.items():
            arrays[f"memory/0/{name}"] = np.array([mu])
        return arrays

    def restore_state(self, arrays: Arrays) -> None:
        for index in range(len(self.weights)):
            self.weights[index] = Weights._make(
                arrays[f"weights/{index}/{name}"] for name in Weights._fields
            )
        for key, value in arrays.items():
            prefix, index_text, name = key.split("/")
            if prefix == "memory":
                self._strategy_state[name] = float(value[0])
            elif prefix != "weights":
                state = self._local_trainers[int(index_text)].optimiser_state.setdefault(prefix, {})
                state[name] = torch.tensor(value)


class LocalOnlyRunner(RoundRunner):
    """Trains one model on each shard, without aggregation."""

    def __init__(
        self, model_runner: ModelRunner, shards: Sequence[Shard], validation: AnyFrames, seed: int
    ) -> None:
        super().__init__(model_runner, validation)
        self._shards, self._seed, self._strategy_state = shards, seed, {}
        self._local_trainers = [LocalTrainer(model_runner) for _ in shards]
        self.weights = [model_runner.initial_weights] * len(shards)

    def run_round(self, round_number: int, training: LocalTrainingConfig) -> RoundRecord:
        training = replace(training, keep_optimiser=True)
        for index, shard in enumerate(self._shards):
            seed = (self._seed, round_number, index)
            update = self._local_trainers[index].train(self.weights[index], shard, training, seed)
            self.weights[index] = update.weights
        return RoundRecord(round_number, finished=True)


class CentralisedRunner(LocalOnlyRunner):
    """Trains one model on `shard`, the frames that `client_count` clients have uploaded."""

    def __init__(
        self,
        model_runner: ModelRunner,
        shard: Shard,
        validation: AnyFrames,
        seed: int,
        client_count: int,
    ) -> None:
        super().__init__(model_runner, [shard], validation, seed)
        dataset_bytes = _SAMPLE_BYTES * len(shard.training.label) * model_runner.info.frame_length
        model_bytes = model_runner.initial_weights.model_bytes
        self._total_bytes = compute_central_bytes(model_bytes, client_count, dataset_bytes)

    def finish(self) -> int:
        return self._total_bytes

    def compute_formula_bytes(self, round_count: int) -> int:
        return self._total_bytes


class FederatedRunner(RoundRunner):
    """Trains one global model. Set `transport` before the first round to use another one."""

    def __init__(
        self,
        config: FederationConfig,
        model_runner: ModelRunner,
        shards: Sequence[Shard],
        validation: AnyFrames,
    ) -> None:
        super().__init__(model_runner, validation)
        self.federation = Federation(config, model_runner, model_runner.initial_weights, validation)
        self.nodes = [
            create_node(index, model_runner, partial(shards.__getitem__, index))
            for index in range(len(shards))
        ]
        self.transport: Transport = LocalTransport(self.nodes)
        self.weights = [self.federation.weights]
        self._local_trainers = [node.local_trainer for node in self.nodes]
        self._strategy_state = self.federation.strategy.state
        self._validation_accuracy = self.federation.best_score.accuracy

    def run_round(self, round_number: int, training: LocalTrainingConfig) -> RoundRecord:
        federation = self.federation
        federation.rounds_done = round_number - 1
        federation.strategy.config = replace(federation.config, training=training)
        record = federation.run_round(self.transport, self.transport.get_nodes())
        if record.accuracy is None:
            cause = next(iter(record.dropped.values()), record.reason)
            raise WserError(f"round {round_number} failed: {cause}")
        self.weights[0], self._validation_accuracy = federation.weights, record.accuracy
        return record

    def finish(self) -> int:
        return self.federation.publish(self.transport, self.transport.get_nodes())

    def compute_formula_bytes(self, round_count: int) -> int:
        federation, client_count = self.federation, len(self.nodes)
        clients_per_round = federation.config.clients_per_round
        if federation.strategy.requires_all_clients or not clients_per_round:
            clients_per_round = client_count
        model_bytes = federation.weights.model_bytes
        return compute_federated_bytes(model_bytes, client_count, clients_per_round, round_count)

    def release_client_models(self) -> None:
        for node in self.nodes:
            node.weights, node.model_digest = self.federation.weights, ""

    def get_validation_accuracy(self) -> float:
        return self._validation_accuracy  # the round has already evaluated the model

    def restore_state(self, arrays: Arrays) -> None:
        super().restore_state(arrays)
        self.federation.set_global_model(self.weights[0], {})


def create_node(index: int, model_runner: ModelRunner, get_shard: Callable[[], Shard]) -> Node:
    return Node(f"client-{index:03}", model_runner, get_shard, shares_features=True)


def create_runner(
    config: FederationConfig,
    model_runner: ModelRunner,
    shards: Sequence[Shard],
    validation: AnyFrames,
    client_count: int,
) -> RoundRunner:
    """Return the runner of `config.strategy`. `centralised` takes one shard of all the frames."""
    if config.strategy == "centralised":
        (shard,) = shards
        return CentralisedRunner(model_runner, shard, validation, config.seed, client_count)
    if config.strategy == "local-only":
        return LocalOnlyRunner(model_runner, shards, validation, config.seed)
    return FederatedRunner(config, model_runner, shards, validation)
