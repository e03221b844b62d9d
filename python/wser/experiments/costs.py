"""What a network costs: parameters, operations, bytes, and time to train."""

import time
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from wser.data.generation import count_frames
from wser.experiments.recipe import Method, TrainingBudget
from wser.federated.protocol.weights import Layout
from wser.nets.network import Network
from wser.nets.registry import build_network
from wser.signals.source import DataRecipe
from wser.training.optimisers.config import OptimiserConfig
from wser.training.trainer import Trainer

_OPERATIONS_PER_NORM_OUTPUT = 4  # what the WSERNet paper's "FLOPs" add to multiply-accumulates
_TIMED_STEPS = 3


class Complexity(NamedTuple):
    parameters: int
    multiply_accumulates: int
    operations: int
    model_bytes: int


def build_method_network(method: Method, data: DataRecipe) -> Network:
    return build_network(method.network, len(data.classes), data.frame_length, method.kernel)


@torch.no_grad()
def measure_complexity(network: Network, frame_length: int) -> Complexity:
    """Count for one frame. Fixed feature extraction layers are not counted."""
    multiply_accumulates = norm_output_count = 0

    def count_operations(layer: nn.Module, _: Any, output: Any) -> None:
        nonlocal multiply_accumulates, norm_output_count
        if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear):
            multiply_accumulates += output.numel() * layer.weight[0].numel()
        elif isinstance(layer, nn.LSTM):
            steps = output[0].numel() // output[0].shape[-1]
            multiply_accumulates += steps * sum(
                parameter.numel() for parameter in layer.parameters() if parameter.ndim > 1
            )
        elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            norm_output_count += output.numel()

    hooks = [layer.register_forward_hook(count_operations) for layer in network.modules()]
    network.eval()(torch.ones(1, 2, frame_length))
    for hook in hooks:
        hook.remove()
    state = {name: value.numpy() for name, value in network.state_dict().items()}
    return Complexity(
        sum(parameter.numel() for parameter in network.parameters()),
        multiply_accumulates,
        multiply_accumulates + _OPERATIONS_PER_NORM_OUTPUT * norm_output_count,
        Layout(network).flatten(state).model_bytes,
    )


def count_training_frames(data: DataRecipe, budget: TrainingBudget) -> int:
    return round(count_frames(data) * budget.split[0] / 100)


def count_processed_frames(data: DataRecipe, budget: TrainingBudget) -> int:
    """Return the frames that one run trains on, over all its rounds and clients."""
    epochs = budget.rounds * budget.epochs * budget.per_round / budget.clients
    return round(count_training_frames(data, budget) * epochs)


def estimate_training_seconds(
    method: Method, data: DataRecipe, budget: TrainingBudget, device: str
) -> float:
    """Time a few steps, and scale them up to one run. Evaluation is not counted."""
    if method.network == "svm":
        return 0
    config = OptimiserConfig(budget.optimiser, learning_rate=0)
    trainer = Trainer(build_method_network(method, data), config, torch.device(device), True)
    frames: Tensor = torch.randn(budget.batch, 2, data.frame_length, device=device)
    batch, times = (frames, frames, torch.zeros(budget.batch, device=device).long()), []
    for _ in range(_TIMED_STEPS):
        start_time = time.perf_counter()
        trainer.step(batch, 0)
        times.append(time.perf_counter() - start_time)
    return min(times[1:]) * count_processed_frames(data, budget) / budget.batch
