"""The WSERNet paper's baselines. VGG and ResNet have its parameter counts exactly."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from wser.nets.layers import (
    AddHeight,
    DenseBlock,
    GlobalAveragePool,
    ResidualBlock,
    make_convolution,
)
from wser.nets.network import SequentialClassifier

_VGG_GROUPS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
_VGG_POOLED_LENGTH = 7


class _Resample(nn.Module):
    """Adaptive average pooling as a matrix, because ONNX has it only for whole ratios."""

    matrix: Tensor

    def __init__(self, length: int, output_length: int) -> None:
        super().__init__()
        matrix = functional.adaptive_avg_pool1d(torch.eye(length), output_length)
        self.register_buffer("matrix", matrix, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.matrix.to(x.dtype)


def build_vgg16(class_count: int, frame_length: int) -> SequentialClassifier:
    layers: list[nn.Module] = [AddHeight()]
    in_channels = 2
    for width, count in _VGG_GROUPS:
        layers += [
            DenseBlock(fan_in, width, bias=True) for fan_in in [in_channels] + [width] * (count - 1)
        ]
        layers.append(nn.MaxPool2d((1, 2)))
        in_channels = width
    layers += [_Resample(frame_length // 2 ** len(_VGG_GROUPS), _VGG_POOLED_LENGTH), nn.Flatten()]
    for fan_in in (in_channels * _VGG_POOLED_LENGTH, 4096):
        layers += [nn.Linear(fan_in, 4096), nn.ReLU(), nn.Dropout()]
    return SequentialClassifier(layers, nn.Linear(4096, class_count))


def build_resnet18(class_count: int) -> SequentialClassifier:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = [ResidualBlock(a, b, stride=b // a) for a, b in pairwise(widths)]
    return SequentialClassifier(
        [AddHeight(), DenseBlock(2, 64, 7, 2), *blocks, GlobalAveragePool()],
        nn.Linear(512, class_count),
    )


class _MultiScale(nn.Module):
    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.reduce = DenseBlock(in_channels, 32, 3, 2)
        self.scales = nn.ModuleList(DenseBlock(32, 32, kernel) for kernel in (1, 3, 5, 7))

    def forward(self, x: Tensor) -> Tensor:
        x = self.reduce(x)
        return torch.cat([scale(x) for scale in self.scales], 1)


def build_msnet(class_count: int) -> SequentialClassifier:
    layers = [
        AddHeight(),
        _MultiScale(2),
        _MultiScale(128),
        GlobalAveragePool(),
        nn.Linear(128, 208),
        nn.ReLU(),
    ]
    return SequentialClassifier(layers, nn.Linear(208, class_count))


class _Shrinkage(nn.Module):
    """Soft thresholding, at a learned fraction of each channel's mean magnitude."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # The attribute name is a key of stored weights.
        self.share = nn.Sequential(
            nn.Linear(width, width // 4), nn.ReLU(), nn.Linear(width // 4, width), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        magnitude = x.abs()
        mean = magnitude.mean((2, 3))
        return x.sign() * (magnitude - (mean * self.share(mean))[:, :, None, None]).relu()


def build_sswsrnet(class_count: int) -> SequentialClassifier:
    blocks = [
        ResidualBlock(in_channels, out_channels, 3, stride, _Shrinkage(out_channels))
        for in_channels, out_channels, stride in (
            (32, 32, 1),
            (32, 64, 2),
            (64, 64, 1),
            (64, 64, 2),
        )
    ]
    return SequentialClassifier(
        [AddHeight(), DenseBlock(2, 32), *blocks, GlobalAveragePool()], nn.Linear(64, class_count)
    )


class DnCNN(nn.Module):
    """Estimates a frame's noise and subtracts it, at WSENet's width."""

    def __init__(self) -> None:
        super().__init__()
        blocks = [DenseBlock(32, 32) for _ in range(15)]
        self.body = nn.Sequential(
            AddHeight(), make_convolution(2, 32, 3), nn.ReLU(), *blocks, make_convolution(32, 2, 3)
        )

    def forward(self, frames: Tensor) -> Tensor:
        return frames - self.body(frames).flatten(2)
