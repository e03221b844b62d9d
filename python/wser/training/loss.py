"""The joint loss of enhancement and recognition."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from wser.nets.model_file import ModelInfo
from wser.recipes import require_range
from wser.signals.source import OUTLIER_LABEL

_TEACHER_WEIGHT = 0.85


@dataclass(frozen=True)
class LossConfig:
    """The field names are also keys of a training recipe."""

    enhancement_weight: float = 0.3  # λ
    error_scale: float = 1  # multiplies the MSE

    def __post_init__(self) -> None:
        require_range(self, "enhancement_weight", 0, 1)
        require_range(self, "error_scale", 0, 10_000)

    @classmethod
    def from_model(cls, info: ModelInfo) -> "LossConfig":
        """Return the settings that the model was trained with, or the defaults if it has none."""
        return cls(*(info.recipe.get(field.name, field.default) for field in fields(cls)))


DEFAULT_LOSS = LossConfig()


def compute_joint_loss(
    logits: Tensor,
    labels: Tensor,
    enhanced: Tensor | None,
    clean: Tensor,
    config: LossConfig = DEFAULT_LOSS,
    class_weights: Tensor | None = None,
    teacher_probabilities: Tensor | None = None,
) -> Tensor:
    """Return λ·MSE + (1 - λ)·cross-entropy, or the cross-entropy alone if `enhanced` is None.

    An outlier has a uniform target distribution, and is excluded from the MSE. The other frames'
    targets are mixed with `teacher_probabilities`, which have the weight `_TEACHER_WEIGHT`.
    """
    is_labelled = labels != OUTLIER_LABEL
    negative_logs = -logits.float().log_softmax(1)
    frame_loss = negative_logs.gather(1, labels.clamp(min=0)[:, None])[:, 0]
    if teacher_probabilities is not None:
        teacher_loss = (negative_logs * teacher_probabilities).sum(1)
        frame_loss = frame_loss.lerp(teacher_loss, _TEACHER_WEIGHT)
    if class_weights is not None:
        frame_loss = frame_loss * class_weights[labels]
    cross_entropy = torch.where(is_labelled, frame_loss, negative_logs.mean(1)).mean()
    if enhanced is None:
        return cross_entropy
    squared_error = (((enhanced - clean) ** 2).mean((1, 2)) * is_labelled).mean()
    weight = config.enhancement_weight
    return weight * config.error_scale * squared_error + (1 - weight) * cross_entropy
