"""SGD, AdamW, and Muon with AdamW, behind one interface."""

import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW

from wser.training.optimisers.config import OptimiserConfig
from wser.training.optimisers.muon import Muon

_ADAM_RATE_RATIO = 0.15  # AdamW's learning rate over Muon's, for the non-matrix parameters
_MATRIX_SIDES = range(20, 1025)  # orthogonalising VGG's widest layers would take seconds a step


def _view_as_matrix(weights: Tensor) -> Tensor:
    """View channels-last kernels as [outputs, fan-in], because Muon requires matrices."""
    return (weights.permute(0, 2, 3, 1) if weights.ndim == 4 else weights).flatten(1)


class Optimiser:
    def __init__(self, network: nn.Module, config: OptimiserConfig) -> None:
        self._config = config
        self._matrices: list[tuple[Tensor, Tensor]] = []
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        rate, decay = config.learning_rate, config.weight_decay
        self._parts: list[torch.optim.Optimizer]
        if config.name == "sgd":
            self._parts = [SGD(weights, rate, 0.9, weight_decay=decay, fused=True)]
        elif config.name == "adam":
            self._parts = [AdamW(weights, rate, weight_decay=decay, fused=True)]
        else:
            other_weights = []
            for weight in weights:
                if 1 < weight.ndim < 5 and min(_view_as_matrix(weight).shape) in _MATRIX_SIDES:
                    self._matrices.append((weight, _view_as_matrix(weight.detach())))
                else:
                    other_weights.append(weight)
            self._parts = [
                Muon([view for _, view in self._matrices], rate, decay),
                AdamW(
                    [{"params": other_weights}],
                    rate * _ADAM_RATE_RATIO,
                    weight_decay=decay,
                    fused=True,
                ),
            ]

    def step(self, step_index: int) -> None:
        rate_factor = self._config.compute_rate_factor(step_index)
        for weight, view in self._matrices:
            view.grad = None if weight.grad is None else _view_as_matrix(weight.grad)
        for part in self._parts:
            part.param_groups[0]["lr"] = part.defaults["lr"] * rate_factor
            part.step()

    def get_state(self) -> dict[str, Tensor]:
        return {
            f"{part_index}.{index}.{name}": value
            for part_index, part in enumerate(self._parts)
            for index, entries in part.state_dict()["state"].items()
            for name, value in entries.items()
        }

    def load_state(self, state: dict[str, Tensor]) -> None:
        state_dicts = [part.state_dict() for part in self._parts]
        for key, value in state.items():
            part_index, index, name = key.split(".")
            weight = self._parts[int(part_index)].param_groups[0]["params"][int(index)]
            # Fused kernels require the state to have the memory layout of its parameter.
            aligned = torch.empty_like(weight).copy_(value) if value.ndim > 1 else value
            state_dicts[int(part_index)]["state"].setdefault(int(index), {})[name] = aligned
        for part, entries in zip(self._parts, state_dicts, strict=True):
            part.load_state_dict(entries)
