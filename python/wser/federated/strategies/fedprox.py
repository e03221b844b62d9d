"""FedProx (Li et al., 2020): FedAvg, with (μ/2)·‖w - w_t‖² added to each client's loss."""

from dataclasses import replace

from wser.federated.protocol.config import LocalTrainingConfig
from wser.federated.strategies.fedavg import FedAvg


class FedProx(FedAvg):
    def get_training_config(self, client: str) -> LocalTrainingConfig:
        return replace(self.config.training, mu=self.config.mu)
