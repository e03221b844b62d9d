"""WSENet and WSRNet: WSERNet's enhancer and classifier."""

import torch
from torch import Tensor, nn

from wser.nets.layers import ACBlock, AddHeight, DenseBlock, make_convolution
from wser.nets.network import Classifier

Block = type[ACBlock] | type[DenseBlock]


class WSENet(nn.Module):
    """Estimates a frame's noise and subtracts it."""

    def __init__(self, kernel: int = 3, block: Block = ACBlock) -> None:
        super().__init__()
        blocks = [block(32, 32, kernel) for _ in range(15)]
        self.add_height = AddHeight()
        self.body = nn.Sequential(DenseBlock(2, 32), *blocks, make_convolution(32, 2, 3))
        with torch.no_grad():
            for layer in blocks:
                if isinstance(layer, DenseBlock):  # 15 plain layers need a near-identity start
                    layer.conv.weight.mul_(0.3)[:, :, 0, kernel // 2] += torch.eye(32)

    def forward(self, frames: Tensor) -> Tensor:
        return frames - self.body(self.add_height(frames)).flatten(2)


class WSRNet(Classifier):
    def __init__(self, class_count: int, kernel: int = 3, block: Block = ACBlock) -> None:
        super().__init__()
        self.add_height = AddHeight()
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.body = nn.Sequential(
            block(2, 64, kernel, 1),
            block(64, 128, kernel, 2),
            block(128, 256, kernel, 2),
            block(256, 512, kernel, 2),
        )
        self.head = nn.Linear(512, class_count, bias=False)

    def forward_features(self, frames: Tensor) -> Tensor:
        return self.pool(self.body(self.add_height(frames))).flatten(1)
