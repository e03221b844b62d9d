"""The optimiser settings of `wser train`, federated clients and experiments. It imports no torch.

Their recipes store these settings as top-level keys, each with its own defaults.
"""

from dataclasses import dataclass
from typing import Literal

from wser.recipes import require_range

OptimiserName = Literal["muon", "adam", "sgd"]
ScheduleName = Literal["linear", "constant"]

_WARM_UP_STEPS = 30


@dataclass(frozen=True)
class OptimiserConfig:
    name: OptimiserName
    learning_rate: float
    weight_decay: float = 0
    decay_steps: int | None = None  # of a linear decay to 0, with warm-up; None for a constant rate

    def __post_init__(self) -> None:
        require_range(self, "learning_rate", 0, 10)
        require_range(self, "weight_decay", 0, 1)

    def compute_rate_factor(self, step_index: int) -> float:
        """Return the schedule's multiplier of `learning_rate`."""
        if self.decay_steps is None:
            return 1.0
        return min((step_index + 1) / _WARM_UP_STEPS, 1) * (1 - step_index / self.decay_steps)
