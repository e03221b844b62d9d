"""Rounds weights to the int8 levels, so that quantisation in the engine adds no weight error.

The weights not yet rounded compensate for each rounding error, as in GPTQ (Frantar et al., 2022).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wser.engine.int8 import WEIGHT_LIMIT
from wser.nets.layers import ACBlock

_DAMPING = 1e-3


def _round_kernels(kernels: Tensor, patches: Tensor) -> Tensor:
    """Round `kernels` [outputs, taps], minimising the output error on `patches` [count, taps]."""
    moments = (patches.T @ patches).double()
    moments.diagonal().add_(_DAMPING * moments.diagonal().mean() + 1e-12)
    cholesky_factor = torch.linalg.cholesky(torch.linalg.inv(moments), upper=True).float()
    max_weight = kernels.abs().amax(1, keepdim=True).clamp(min=1e-12)
    # A row's largest weight is unchanged, because the engine derives the scale from it.
    is_anchor, unrounded = kernels.abs() == max_weight, kernels * WEIGHT_LIMIT / max_weight
    levels = unrounded.clone()
    for tap, row in enumerate(cholesky_factor):
        value = unrounded[:, tap].where(is_anchor[:, tap], levels[:, tap])
        error = levels[:, tap] - value.round().clamp(-WEIGHT_LIMIT, WEIGHT_LIMIT)
        levels[:, tap:] -= error[:, None] * row[tap:] / row[tap]
    return levels * max_weight / WEIGHT_LIMIT


def _round_layer(layer: nn.Conv2d, arguments: tuple[Tensor, ...]) -> None:
    assert isinstance(layer.padding, tuple)
    patches = functional.unfold(
        arguments[0], layer.kernel_size, layer.dilation, layer.padding, layer.stride
    )
    layer.weight.copy_(
        _round_kernels(layer.weight.flatten(1), patches.mT.flatten(0, 1)).view(layer.weight.shape)
    )


@torch.no_grad()
def round_for_int8(network: nn.Module, frames: Tensor) -> None:
    """Round each dense convolution, calibrating on `frames`. ACBlock branches are skipped."""
    blocks = [layer for layer in network.modules() if isinstance(layer, ACBlock)]
    branches = {layer for block in blocks for layer in block.modules()}
    hooks = [
        layer.register_forward_pre_hook(_round_layer)
        for layer in set(network.modules()) - branches
        if isinstance(layer, nn.Conv2d) and layer.groups == 1 and isinstance(layer.padding, tuple)
    ]
    network.eval()(frames)
    for hook in hooks:
        hook.remove()
