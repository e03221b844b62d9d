"""The federation's configuration, and a client's training configuration for one round.

The field names are the keys of `settings.yaml` and of the wire protocol.
"""

from dataclasses import dataclass
from typing import ClassVar

from wser.errors import WserError
from wser.recipes import require_range
from wser.training.optimisers.config import OptimiserConfig, OptimiserName

MAX_CLIENTS = 1000


@dataclass(frozen=True)
class LocalTrainingConfig:
    """A client's training in one round. The defaults are for fine-tuning a trained model."""

    kind: ClassVar[str] = "local training"

    epochs: int = 1
    batch: int = 64
    optimiser: OptimiserName = "muon"
    learning_rate: float = 0.001
    weight_decay: float = 0
    rehearsal_share: float = 0.6  # the fraction of generated frames, against forgetting
    fixed_statistics: bool = True  # freezes the batch-norm statistics
    # The strategy sets the remaining fields.
    mu: float = 0
    balance_classes: bool = False
    keep_optimiser: bool = False
    report_accuracy: bool = False
    features_per_class: int = 0

    def __post_init__(self) -> None:
        require_range(self, "epochs", 1, 100)
        require_range(self, "batch", 2, 4096)
        self.get_optimiser_config()
        require_range(self, "rehearsal_share", 0, 0.9)
        require_range(self, "mu", 0, 1000)
        require_range(self, "features_per_class", 0, 1000)

    def get_optimiser_config(self) -> OptimiserConfig:
        return OptimiserConfig(self.optimiser, self.learning_rate, self.weight_decay)


@dataclass(frozen=True)
class FederationConfig:
    kind: ClassVar[str] = "federation"

    strategy: str = "fedavg"
    training: LocalTrainingConfig = LocalTrainingConfig()
    clients_per_round: int = 0  # 0 for all that are ready
    quorum: int = 2
    deadline_s: float = 300
    compress: bool = False
    seed: int = 0
    mu: float = 0.01  # FedProx and FedProx+
    features_per_class: int = 100  # FedeAMR-CFF
    head_epochs: int = 1  # FedeAMR-CFF
    trimmed_share: float = 0.2  # the fraction trimmed at each end
    largest_change: float = 0.5  # the maximum update norm, relative to the parameters' norm
    most_frames: int = 1_000_000  # the maximum frame count that a client may report
    tolerance: float = 0.03  # of validation accuracy, below the best published model's
    class_tolerance: float = 0.25

    def __post_init__(self) -> None:
        object.__setattr__(self, "strategy", self.strategy.lower())
        require_range(self, "clients_per_round", 0, MAX_CLIENTS)
        require_range(self, "quorum", 1, MAX_CLIENTS)
        require_range(self, "deadline_s", 0.1, 10**6)
        require_range(self, "seed", 0, 2**32 - 1)
        require_range(self, "mu", 0, 100)
        require_range(self, "features_per_class", 1, 1000)
        require_range(self, "head_epochs", 1, 100)
        require_range(self, "trimmed_share", 0, 0.49)
        require_range(self, "largest_change", 0, 1000)
        require_range(self, "most_frames", 1, 10**8)
        require_range(self, "tolerance", 0, 1)
        require_range(self, "class_tolerance", 0, 1)
        if 0 < self.clients_per_round < self.quorum:
            raise WserError("clients_per_round: must be at least the quorum, or 0 for all")
