"""The networks of the DecentAMC paper. MCNet has the layers of its authors' public version."""

import torch
from torch import Tensor, nn

from wser.errors import WserError
from wser.nets.layers import AddHeight, DenseBlock, GlobalAveragePool, ResidualBlock
from wser.nets.network import Classifier, SequentialClassifier

_CNN_STAGES = 7


def build_cnn(class_count: int, frame_length: int) -> SequentialClassifier:
    if frame_length % 2**_CNN_STAGES:
        raise WserError(f"decent-cnn takes a multiple of 128 samples, not {frame_length}")
    layers: list[nn.Module] = [AddHeight()]
    for in_channels in [2] + [64] * (_CNN_STAGES - 1):
        layers += [DenseBlock(in_channels, 64), nn.MaxPool2d((1, 2))]
    layers += [nn.Flatten(), nn.Linear(frame_length // 2, 128), nn.ReLU()]
    return SequentialClassifier(
        [*layers, nn.Linear(128, 128), nn.ReLU()], nn.Linear(128, class_count)
    )


def build_resnet(class_count: int, block_count: int) -> SequentialClassifier:
    stem = [AddHeight(), DenseBlock(2, 64, 7), nn.MaxPool2d((1, 2))]
    body = [ResidualBlock(64, 64, 5, 2 if index < 3 else 1) for index in range(block_count)]
    return SequentialClassifier(
        [*stem, *body, GlobalAveragePool(), nn.Linear(64, 128), nn.ReLU()],
        nn.Linear(128, class_count),
    )


def _make_convolution(
    in_channels: int, out_channels: int, rows: int, taps: int, stride: int = 1
) -> nn.Sequential:
    layer = nn.Conv2d(in_channels, out_channels, (rows, taps), (1, stride), (rows // 2, taps // 2))
    return nn.Sequential(layer, nn.ReLU())


def _make_strided_pool(pool: type[nn.MaxPool2d] | type[nn.AvgPool2d]) -> nn.Module:
    return pool((1, 3), (1, 2), (0, 1))


class _ConcatenatedBranches(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], 1)


class _SummedBranches(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return self[0](x) + self[1](x)


def _make_m_block(in_channels: int, pool: nn.Module | None = None, scale: int = 1) -> nn.Sequential:
    """MCNet's M-block. With a pool, it halves the length."""
    stride = 2 if pool else 1
    branches = [
        nn.Sequential(_make_convolution(32, 48 * scale, 3, 1), pool or nn.Identity()),
        _make_convolution(32, 48 * scale, 1, 3, stride),
        _make_convolution(32, 32 * scale, 1, 1, stride),
    ]
    return nn.Sequential(_make_convolution(in_channels, 32, 1, 1), _ConcatenatedBranches(branches))


def build_mcnet(class_count: int) -> Classifier:
    def make_shortcut() -> nn.Module:
        return nn.Sequential(nn.ConstantPad2d((0, 0, 1, 0), 0.0), nn.MaxPool2d(2, (1, 2)))

    max_pool, average_pool = _make_strided_pool(nn.MaxPool2d), _make_strided_pool(nn.AvgPool2d)
    layers = [
        *(nn.Unflatten(1, (1, 2)), _make_convolution(1, 64, 3, 7, 2), max_pool),
        _ConcatenatedBranches(
            [
                _make_convolution(64, 32, 1, 3, 2),
                nn.Sequential(_make_convolution(64, 32, 3, 1), average_pool),
            ]
        ),
        _SummedBranches(
            [
                nn.Sequential(max_pool, _make_m_block(64, average_pool)),
                nn.Sequential(_make_convolution(64, 128, 1, 1, 2), max_pool),
            ]
        ),
        _SummedBranches([nn.Identity(), _make_m_block(128)]),
        _SummedBranches([_make_m_block(128, average_pool), make_shortcut()]),
        _SummedBranches([nn.Identity(), _make_m_block(128)]),
        _SummedBranches([_make_m_block(128, max_pool), make_shortcut()]),
        _ConcatenatedBranches([nn.Identity(), _make_m_block(128, scale=2)]),
        GlobalAveragePool(),
    ]
    return SequentialClassifier(layers, nn.Linear(384, class_count))
