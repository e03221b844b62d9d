"""FedeAMC (after Wang et al., 2022): FedAvg, with each class counting equally in the loss."""

from dataclasses import replace

import torch
from torch import Tensor

from wser.federated.protocol.config import LocalTrainingConfig
from wser.federated.strategies.fedavg import FedAvg


def compute_class_weights(labels: Tensor, class_count: int) -> Tensor:
    """Return frames / (classes present · frames of the class), and 0 for an absent class."""
    counts = labels[labels >= 0].bincount(minlength=class_count)
    return torch.where(counts > 0, counts.sum() / (counts.count_nonzero() * counts), 0.0)


class FedeAMC(FedAvg):
    def get_training_config(self, client: str) -> LocalTrainingConfig:
        return replace(self.config.training, balance_classes=True)
