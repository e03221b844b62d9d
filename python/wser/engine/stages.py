"""The two stages that every back end runs, from raw frames to results.

Frames are complex64 viewed as float [n, length, 2], at any level. Scaling is inside the stages,
so it is exported with them and runs on the GPU.
"""

import copy

import torch
from torch import Tensor, nn

from wser.dsp.scaling import scale_to_unit_power
from wser.nets.layers import ACBlock, Foldable
from wser.nets.network import Network


def fold_network(network: Network) -> Network:
    """Return a copy for inference, with batch norms and branches merged into convolutions."""
    folded = copy.deepcopy(network).eval()
    for name, layer in list(folded.named_modules()):
        # With more than three taps, the dense kernel costs more arithmetic than the branches.
        if isinstance(layer, Foldable) and not (isinstance(layer, ACBlock) and layer.pad > 1):
            folded.set_submodule(name, layer.fold())
    return folded.eval().requires_grad_(False)


class EnhanceStage(nn.Module):
    """Returns frames at their input level, and zeros for an invalid frame."""

    def __init__(self, enhancer: nn.Module) -> None:
        super().__init__()
        self.enhancer = enhancer

    def forward(self, frames: Tensor) -> Tensor:
        channels, gain, is_valid = scale_to_unit_power(frames.transpose(1, 2))
        return (self.enhancer(channels) * torch.where(is_valid, gain, 0.0)).transpose(1, 2)


class ClassifyStage(nn.Module):
    """Returns probabilities, which are uniform for an invalid frame."""

    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, frames: Tensor) -> Tensor:
        channels, _, is_valid = scale_to_unit_power(frames.transpose(1, 2))
        return torch.where(is_valid.flatten(1), self.classifier(channels).float(), 0.0).softmax(1)


def build_stages(network: Network) -> dict[str, nn.Module]:
    stages: dict[str, nn.Module] = {"classify": ClassifyStage(network.classifier)}
    if network.enhancer is not None:
        stages["enhance"] = EnhanceStage(network.enhancer)
    return stages
