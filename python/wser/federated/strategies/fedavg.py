"""FedAvg (McMahan et al., 2017): the mean of the clients' weights, weighted by frame count."""

from collections.abc import Iterable

import numpy as np

from wser.federated.model_runner import ModelRunner
from wser.federated.protocol.config import FederationConfig, LocalTrainingConfig
from wser.federated.protocol.update import Update
from wser.federated.protocol.weights import Weights

Updates = Iterable[tuple[str, Update]]  # by client, as they arrive


def compute_weighted_mean(weighted_models: Iterable[tuple[Weights, int]]) -> Weights:
    """Average one or more models, with one in memory at a time. Counters take their maximum."""
    total = 0
    for weights, factor in weighted_models:
        if not total:
            sums, counters = [np.zeros(len(vector)) for vector in weights[:2]], weights.counters
        for running_sum, vector in zip(sums, weights[:2], strict=True):
            np.add(running_sum, np.multiply(vector, factor, dtype=np.float64), out=running_sum)
        counters, total = np.maximum(counters, weights.counters), total + factor
    parameters, statistics = ((vector / total).astype(np.float32) for vector in sums)
    return Weights(parameters, statistics, counters)


class FedAvg:
    requires_all_clients = False
    requires_features = False

    def __init__(self, config: FederationConfig) -> None:
        self.config = config
        self.state: dict[str, float] = {}  # saved with each checkpoint

    def get_training_config(self, client: str) -> LocalTrainingConfig:
        return self.config.training

    def aggregate(self, updates: Updates) -> Weights:
        return compute_weighted_mean((update.weights, update.frame_count) for _, update in updates)

    def refine(self, weights: Weights, model_runner: ModelRunner, seed: tuple[int, ...]) -> Weights:
        """Return the aggregate `weights` after any server-side training."""
        return weights

    def observe_accuracy(self, accuracy: float) -> None:
        """Called with the new global model's validation accuracy."""
