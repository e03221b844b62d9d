"""FedProx+ (the WSERNet paper's Algorithm 1): FedProx with a μ for each client.

A client whose local accuracy exceeds the global model's accuracy gets a larger μ.
"""

from collections.abc import Iterator
from dataclasses import replace

from wser.federated.protocol.config import LocalTrainingConfig
from wser.federated.protocol.update import Update
from wser.federated.protocol.weights import Weights
from wser.federated.strategies.fedavg import FedAvg, Updates


def compute_adaptive_mu(mu: float, local_accuracy: float | None, global_accuracy: float) -> float:
    if local_accuracy is None or not global_accuracy:
        return mu
    return mu * min(max(local_accuracy / global_accuracy, 0.1), 10)


class FedProxPlus(FedAvg):
    def get_training_config(self, client: str) -> LocalTrainingConfig:
        mu = self.state.get(client, self.config.mu)
        return replace(self.config.training, mu=mu, report_accuracy=True)

    def aggregate(self, updates: Updates) -> Weights:
        self._accuracies: dict[str, float | None] = {}

        def collect_accuracies() -> Iterator[tuple[str, Update]]:
            for client, update in updates:
                self._accuracies[client] = update.accuracy
                yield client, update

        return super().aggregate(collect_accuracies())

    def observe_accuracy(self, accuracy: float) -> None:
        for client, local_accuracy in self._accuracies.items():
            self.state[client] = compute_adaptive_mu(self.config.mu, local_accuracy, accuracy)
