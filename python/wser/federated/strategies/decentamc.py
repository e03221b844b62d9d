"""DecentAMC (its paper's Algorithm 1): every client, one epoch, and a plain mean."""

from dataclasses import replace

from wser.federated.protocol.config import LocalTrainingConfig
from wser.federated.protocol.weights import Weights
from wser.federated.strategies.fedavg import FedAvg, Updates, compute_weighted_mean


class DecentAMC(FedAvg):
    requires_all_clients = True

    def get_training_config(self, client: str) -> LocalTrainingConfig:
        return replace(self.config.training, epochs=1, keep_optimiser=True)

    def aggregate(self, updates: Updates) -> Weights:
        return compute_weighted_mean((update.weights, 1) for _, update in updates)


def compute_federated_bytes(
    model_bytes: int, client_count: int, clients_per_round: int, round_count: int
) -> int:
    """Equation 11: a download and an upload in each round, then the final model to every client."""
    return (2 * clients_per_round * round_count + client_count) * model_bytes


def compute_central_bytes(model_bytes: int, client_count: int, dataset_bytes: int) -> int:
    """Equation 10: every client uploads its frames, and downloads the model."""
    return dataset_bytes + client_count * model_bytes
