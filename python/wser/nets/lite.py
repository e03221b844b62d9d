"""The network of `lite`: a few small layers after a blind receiver."""

import torch
from torch import Tensor, nn

from wser.nets.layers import AddHeight, GlobalAveragePool, make_dense_blocks
from wser.nets.network import Classifier
from wser.nets.receiver import Receiver


class Lite(Classifier):
    """The attribute names are the keys of stored weights."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.receiver, self.add_height, self.pool = Receiver(), AddHeight(), GlobalAveragePool()
        self.near = make_dense_blocks([Receiver.SYMBOL_FEATURES, 64, 64], [1, 3], [1, 1])
        self.far = make_dense_blocks([64, 64, 96, 128], [3, 3, 3], [2, 2, 2])
        self.figures = nn.Sequential(
            nn.BatchNorm1d(Receiver.FRAME_FEATURES),
            nn.Linear(Receiver.FRAME_FEATURES, 64),
            nn.ReLU(),
        )
        self.mix = nn.Sequential(*_make_linear_block(256, 192), *_make_linear_block(192, 96))
        self.head = nn.Linear(96, class_count)

    def forward_features(self, frames: Tensor) -> Tensor:
        with torch.autocast(frames.device.type, enabled=False):
            symbol_features, frame_features = self.receiver(frames.float())
        shallow = self.near(self.add_height(symbol_features))
        return self.mix(
            torch.cat(
                [self.pool(shallow), self.pool(self.far(shallow)), self.figures(frame_features)], 1
            )
        )


def _make_linear_block(in_features: int, out_features: int) -> list[nn.Module]:
    return [
        nn.Linear(in_features, out_features, bias=False),
        nn.BatchNorm1d(out_features),
        nn.ReLU(),
    ]
