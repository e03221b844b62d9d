"""A training recipe. The field names are the keys of recipes, checkpoints and model metadata."""

from dataclasses import dataclass
from typing import ClassVar

from wser.errors import WserError, make_unknown_name_error
from wser.nets.model_file import DETECTOR
from wser.recipes import require_range
from wser.signals.scenes.source import SceneRecipe
from wser.signals.source import DataRecipe
from wser.training.loss import LossConfig
from wser.training.optimisers.config import OptimiserConfig, OptimiserName, ScheduleName


@dataclass(frozen=True)
class TrainingRecipe:
    kind: ClassVar[str] = "training"

    network: str
    frames: int
    data: DataRecipe | None = None
    dataset: str | None = None
    dataset_snr_db: tuple[int, int] | None = None
    dataset_share: float = 0.12  # the fraction of stored frames, if `data` is also set
    scenes: SceneRecipe | None = None
    scene_fraction: float = 0.7
    detector: str = DETECTOR
    start: str | None = None  # the initial model
    teacher: str | None = None
    emphasis: tuple[str, ...] = ()  # the oversampled classes
    kernel: int = 3
    folded: bool = False
    batch: int = 256
    optimiser: OptimiserName = "muon"
    learning_rate: float = 0.02
    weight_decay: float = 0.01
    schedule: ScheduleName = "linear"
    enhancement_weight: float = LossConfig.enhancement_weight
    error_scale: float = LossConfig.error_scale
    stranger_share: float = 0  # the fraction of outlier frames
    round_for_int8: bool = False
    validation_frames: int = 20_000
    measure_fp16: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "network", self.network.lower())
        require_range(self, "batch", 2, 65_536)
        require_range(self, "frames", self.batch, 10**12)
        require_range(self, "kernel", 3, 127)
        self.get_optimiser_config()
        self.get_loss_config()
        require_range(self, "dataset_share", 0, 1)
        require_range(self, "scene_fraction", 0, 1)
        require_range(self, "stranger_share", 0, 0.5)
        require_range(self, "validation_frames", 100, 200_000)
        require_range(self, "seed", 0, 2**32)
        if self.folded and self.kernel != 3:
            raise WserError("folded: only a network with a kernel of 3 can be trained folded")
        class_names = {name.lower(): name for name in (self.data.classes if self.data else ())}
        for name in self.emphasis:
            if name.lower() not in class_names:
                raise WserError(
                    f"emphasis: {make_unknown_name_error('class', name, class_names.values())}"
                )
        object.__setattr__(
            self, "emphasis", tuple(class_names[name.lower()] for name in self.emphasis)
        )

    @property
    def steps(self) -> int:
        return self.frames // self.batch

    def get_optimiser_config(self) -> OptimiserConfig:
        decay_steps = self.steps if self.schedule == "linear" else None
        return OptimiserConfig(self.optimiser, self.learning_rate, self.weight_decay, decay_steps)

    def get_loss_config(self) -> LossConfig:
        return LossConfig(self.enhancement_weight, self.error_scale)
