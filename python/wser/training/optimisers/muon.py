"""Muon (Jordan et al., 2024), as in torch, but in float32 where bfloat16 is emulated.

Emulated bfloat16 matrix products take several times as long as the rest of a step.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95
_A, _B, _C = 3.4445, -4.7750, 2.0315  # of the Newton-Schulz iteration
_ITERATIONS = 5


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


def _orthogonalise(matrix: Tensor) -> Tensor:
    is_tall = len(matrix) > matrix.shape[1]
    wide = matrix.T if is_tall else matrix
    wide = wide / wide.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=_B, alpha=_C), wide, beta=_A)
    return wide.T if is_tall else wide


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__([{"params": list(matrices)}], {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in (parameter for parameter in group["params"] if parameter.grad is not None):
            if not (state := self.state[matrix]):
                state["momentum_buffer"] = torch.zeros_like(matrix.grad)
            momentum = state["momentum_buffer"].lerp_(matrix.grad, 1 - _MOMENTUM)
            update = matrix.grad.lerp(momentum, _MOMENTUM)
            if has_fast_bfloat16(matrix.device):
                update = update.bfloat16()
            rate = group["lr"] * math.sqrt(max(1, len(matrix) / matrix.shape[1]))
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(_orthogonalise(update), alpha=-rate)
