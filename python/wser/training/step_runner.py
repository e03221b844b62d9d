"""Runs a recipe's steps, with checkpoints and a time limit, for any kind of network."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from torch import nn

from wser.training.checkpoint import TrainingData, restore_checkpoint, save_checkpoint
from wser.training.optimisers.optimiser import Optimiser

ProgressCallback = Callable[[int, float], None]  # completed steps, and the last loss

_CHECKPOINT_INTERVAL_S = 30


def run_steps(
    data: TrainingData,
    network: nn.Module,
    optimiser: Optimiser,
    train_from: Callable[[int], Iterator[float]],
    checkpoint: Path,
    on_progress: ProgressCallback,
    time_limit_s: float,
) -> bool:
    """Return whether the last step ran. `train_from(step)` yields the loss of each later step."""
    step_count = data.recipe.steps
    first_step = (
        restore_checkpoint(checkpoint, data, network, optimiser) if checkpoint.exists() else 0
    )
    start_time = save_time = time.monotonic()
    for completed, loss in zip(
        range(first_step + 1, step_count + 1), train_from(first_step), strict=False
    ):
        on_progress(completed, loss)
        now, is_last = time.monotonic(), completed == step_count
        is_timed_out = now - start_time > time_limit_s and not is_last
        if is_last or is_timed_out or now - save_time > _CHECKPOINT_INTERVAL_S:
            save_checkpoint(checkpoint, data, network, optimiser, completed)
            save_time = now
        if is_timed_out:
            return False
    return True
