"""The detector's loss, and the assignment of emissions to the cells that should detect them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wser.dsp import boxes as layout
from wser.dsp.spectrograms import MIN_BOX_WIDTH
from wser.families import get_family
from wser.signals.air.transmitters import CLASSES
from wser.signals.scenes.emissions import STRONG_LINE_SNR_DB, Boxes

_CLASS_INDICES = [
    layout.DETECTOR_CLASSES.index(name) for name in (*map(get_family, CLASSES), layout.SPUR)
]
_FIRST_LINE_CLASS = layout.DETECTOR_CLASSES.index("carrier")
_CELL_RADIUS = 4  # cells to each side of an emission's centre
_LINE_WEIGHT = 0.2


class Assignment(NamedTuple):
    """Each field is [emissions, candidates]."""

    cell: Tensor
    is_positive: Tensor
    is_near: Tensor  # positive, or too near to be a negative


def assign_cells(boxes: Boxes) -> Assignment:
    """Choose the cells near each emission's centre, at the levels that match its width."""
    device = boxes.low.device
    counts = torch.tensor(layout.LEVEL_CELLS, device=device)[:, None]
    position = ((boxes.low + boxes.high) / 2 + 0.5)[:, None, None] * counts
    width = (boxes.high - boxes.low)[:, None, None] * counts
    index = position.long() + torch.arange(-_CELL_RADIUS, _CELL_RADIUS + 1, device=device)
    distance, exists = (index + 0.5 - position).abs(), (index >= 0) & (index < counts)
    is_finest, is_coarsest = counts == counts[0], counts == counts[-1]

    def select(min_width: float, max_width: float, radius: Tensor) -> Tensor:
        is_matching_level = ((width >= min_width) | is_finest) & ((width < max_width) | is_coarsest)
        return (exists & is_matching_level & (distance <= radius)).flatten(1)

    cell = index.clamp(min=0).minimum(counts - 1) + counts.cumsum(0) - counts
    is_positive = select(1.8, 9, (0.17 * width).clamp(min=0.55))
    return Assignment(cell.flatten(1), is_positive, select(1.2, 13, 0.22 * width + 0.6))


def compute_detection_loss(output: Tensor, boxes: Boxes) -> Tensor:
    """Return the loss of `output` [scenes, columns, cells]. Dense scenes are down-weighted."""
    scene_count, _, cell_count = output.shape
    cell, is_positive, is_near = assign_cells(boxes)
    scene, class_index = boxes.scene, boxes.label.new_tensor(_CLASS_INDICES)[boxes.label]
    is_weak_line = (class_index >= _FIRST_LINE_CLASS) & (boxes.snr_db < STRONG_LINE_SNR_DB)
    importance = torch.where(is_weak_line, _LINE_WEIGHT, 1.0)
    scene_weight = (
        output.new_zeros(scene_count).index_add_(0, scene, importance).clamp(min=1) ** -0.6
    )
    weight = importance * scene_weight[scene]

    near_count = output.new_zeros(scene_count * cell_count)
    near_count.index_add_(
        0, (scene[:, None] * cell_count + cell).flatten(), is_near.flatten().float()
    )
    negatives = functional.softplus(output[:, layout.SCORE]) * (
        near_count.view(scene_count, -1) == 0
    )
    negative_loss = 0.6 * (negatives.sum(1) * scene_weight).sum()

    chosen = output.transpose(1, 2)[scene[:, None], cell]
    positive_weight, near_weight = (
        weight[:, None] * mask / mask.sum(1, keepdim=True).clamp(min=1)
        for mask in (is_positive, is_near)
    )
    positive_loss = 1.5 * (functional.softplus(-chosen[..., layout.SCORE]) * positive_weight).sum()
    centre = ((boxes.low + boxes.high) / 2)[:, None]
    width = (boxes.high - boxes.low).clamp(min=MIN_BOX_WIDTH)[:, None]
    log_probabilities = chosen[..., layout.CLASS_LOGITS].log_softmax(2)
    activity = boxes.activity[:, None].float().expand(-1, cell.shape[1], -1)
    errors = (
        3 * (chosen[..., layout.CENTRE] - centre).abs() / width
        + 1.5 * (chosen[..., layout.WIDTH] / width).log().abs()
        + 0.4 * (chosen[..., layout.LOG_NOISE] - boxes.noise_density.log()[:, None]).abs()
        + 1.5
        * functional.binary_cross_entropy_with_logits(
            chosen[..., layout.ACTIVITY], activity, reduction="none"
        ).mean(2)
        - 0.5 * log_probabilities.take_along_dim(class_index[:, None, None], 2)[..., 0]
    )
    return (negative_loss + positive_loss + (errors * near_weight).sum()) / scene_count
