"""FedeAMR-CFF (its paper's Algorithm 1): FedAvg, then the server tunes the head on features.

The features derive from the clients' frames, so they carry no guarantee of privacy.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from wser.federated.model_runner import ModelRunner
from wser.federated.protocol.config import LocalTrainingConfig
from wser.federated.protocol.update import Update
from wser.federated.protocol.weights import Weights
from wser.federated.strategies.fedavg import FedAvg, Updates
from wser.training.trainer import fork_seeded_rng

_HEAD_LEARNING_RATE, _HEAD_BATCH = 3e-4, 100


def select_central_features(
    features: NDArray[np.float32], labels: NDArray[np.int64], max_per_class: int
) -> NDArray[np.int64]:
    """Return each class's rows within half of its radius from its centroid, the nearest first."""
    selected_rows = []
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        distances = np.linalg.norm(features[rows] - features[rows].mean(0), axis=1)
        candidate_count = int((distances < distances.max() / 2).sum())
        selected_rows.append(
            rows[
                np.argsort(distances, kind="stable")[: min(max(candidate_count, 1), max_per_class)]
            ]
        )
    return np.concatenate(selected_rows)


class FedeAMRCFF(FedAvg):
    requires_features = True

    def get_training_config(self, client: str) -> LocalTrainingConfig:
        return replace(self.config.training, features_per_class=self.config.features_per_class)

    def aggregate(self, updates: Updates) -> Weights:
        self._features_by_client: dict[str, tuple[NDArray[np.float32], NDArray[np.int64]]] = {}

        def collect_features() -> Iterator[tuple[str, Update]]:
            for client, update in updates:
                if update.features is not None and update.labels is not None:
                    self._features_by_client[client] = update.features, update.labels
                yield client, update

        return super().aggregate(collect_features())

    def refine(self, weights: Weights, model_runner: ModelRunner, seed: tuple[int, ...]) -> Weights:
        pool, self._features_by_client = (
            [self._features_by_client[client] for client in sorted(self._features_by_client)],
            {},
        )
        if not any(len(labels) for _, labels in pool):
            return weights
        features, labels = (
            torch.tensor(np.concatenate(column), device=model_runner.device)
            for column in zip(*pool, strict=True)
        )
        model_runner.load(weights)
        head = model_runner.network.classifier.head.train().requires_grad_(True)
        optimiser = torch.optim.Adam(head.parameters(), _HEAD_LEARNING_RATE)
        with fork_seeded_rng(seed, model_runner.device):
            for _ in range(self.config.head_epochs):
                for rows in torch.randperm(len(labels)).split(_HEAD_BATCH):
                    optimiser.zero_grad()
                    functional.cross_entropy(head(features[rows]), labels[rows]).backward()
                    optimiser.step()
        return model_runner.get_weights()
