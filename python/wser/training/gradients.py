"""A three-tap convolution's weight gradient as matrix products.

On CPUs without AVX-512, oneDNN takes twice as long, which is a third of a training step.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class _ThreeTapConvolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.stride = stride
        return functional.conv2d(x, weight, None, (1, stride), (0, 1))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:  # type: ignore[override]
        (x, weight), stride = context.saved_tensors, context.stride
        geometry = None, (1, stride), (0, 1), (1, 1), False, (0, 0), 1
        input_gradient = torch.ops.aten.convolution_backward(
            gradient, x, weight, *geometry, (True, False, False)
        )[0]
        # The frames are concatenated, so the outer taps' products across frames are subtracted.
        gradient_rows, input_rows = (
            values.permute(0, 2, 3, 1).flatten(0, 2) for values in (gradient, x)
        )
        output_length, input_length = gradient.shape[-1], x.shape[-1]
        first = gradient_rows[1:].T @ input_rows[stride - 1 : -1 : stride]
        first -= (
            gradient_rows[output_length::output_length].T
            @ input_rows[input_length - 1 : -1 : input_length]
        )
        middle = gradient_rows.T @ input_rows[::stride]
        if stride == 2:
            last = gradient_rows.T @ input_rows[1::2]
        else:
            last = (
                gradient_rows[:-1].T @ input_rows[1:]
                - gradient_rows[output_length - 1 : -1 : output_length].T
                @ input_rows[input_length::input_length]
            )
        return input_gradient, torch.stack([first, middle, last], 1).mT.unsqueeze(2), None


def _forward(layer: nn.Conv2d, x: Tensor) -> Tensor:
    if layer.training and x.requires_grad and x.shape[-1] % layer.stride[1] == 0:
        return _ThreeTapConvolution.apply(x, layer.weight, layer.stride[1])
    return nn.Conv2d.forward(layer, x)


def enable_matmul_weight_gradients(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.stride in ((1, 1), (1, 2)) and layer.bias is None:
            geometry = layer.kernel_size, layer.padding, layer.dilation, layer.groups
            if geometry == ((1, 3), (0, 1), (1, 1), 1) and layer.padding_mode == "zeros":
                layer.forward = partial(_forward, layer)  # type: ignore[method-assign]
