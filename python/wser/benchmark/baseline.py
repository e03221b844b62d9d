"""The baseline: the paper's unmodified WSERNet in a stock runtime."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from wser.engine.cpu import Array, create_session
from wser.engine.export import export_frame_module
from wser.nets.layers import AddHeight
from wser.nets.network import Network

Runner = Callable[[Array], object]

BATCHES = {"cpu": (4, 16, 64), "cuda": (1024, 8192)}


def convert_to_1d_layers(network: Network) -> Network:
    """Return the network as its paper has it. Ours are 2-D, which is already a speed-up."""
    converted = copy.deepcopy(network)
    for name, layer in list(converted.named_modules()):
        replacement: nn.Module
        if isinstance(layer, nn.Conv2d):
            sizes = layer.kernel_size[1], layer.stride[1], layer.padding[1]
            replacement = nn.Conv1d(
                layer.in_channels, layer.out_channels, *sizes, groups=layer.groups, bias=False
            )
            replacement.load_state_dict({"weight": layer.weight[:, :, 0]})
        elif isinstance(layer, nn.BatchNorm2d):
            replacement = nn.BatchNorm1d(layer.num_features)
            replacement.load_state_dict(layer.state_dict())
        elif isinstance(layer, nn.AvgPool2d):
            replacement = nn.AvgPool1d(2)
        elif isinstance(layer, nn.AdaptiveAvgPool2d):
            replacement = nn.AdaptiveAvgPool1d(1)
        elif isinstance(layer, AddHeight):
            replacement = nn.Identity()
        else:
            continue
        converted.set_submodule(name, replacement)
    return converted.eval()


def create_stock_runners(network: nn.Module, length: int, device: str) -> dict[str, Runner]:
    """Return the usual ways to run a network on [n, 2, length], from host memory and back."""
    if device == "cpu":
        runtime = create_session(export_frame_module(network, (2, length)))
        return {"ONNX Runtime": lambda rows: runtime.run(None, {"frames": rows})}
    network.to(device)
    variants: dict[str, Any] = {
        "eager torch": network,
        "torch.compile": torch.compile(network, dynamic=False),
    }
    return {name: partial(_run_in_torch, variant, device) for name, variant in variants.items()}


@torch.inference_mode()
def _run_in_torch(network: Callable[..., tuple[torch.Tensor]], device: str, rows: Array) -> object:
    return [part.cpu() for part in network(torch.from_numpy(rows).to(device)) if part is not None]


def create_peak_workload() -> tuple[Callable[[], object], int]:
    """Return a convolution large enough to fill one core, and its multiply-accumulates."""
    layer, inputs = nn.Conv2d(256, 256, 3, padding=1), np.ones((4, 256, 32, 32), np.float32)
    runtime = create_session(export_frame_module(layer, inputs.shape[1:]))
    return partial(runtime.run, None, {"frames": inputs}), inputs.size * layer.weight[0].numel()
