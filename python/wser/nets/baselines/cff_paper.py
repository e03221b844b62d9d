"""The networks of the FedeAMR-CFF paper, with the layers of their authors' public versions.

Their input is a frame as an image of two rows.
"""

import torch
from torch import Tensor, nn

from wser.nets.network import Classifier, SequentialClassifier


def _make_convolution(
    in_channels: int, out_channels: int, kernel: tuple[int, int], *pad: int
) -> nn.Sequential:
    """`pad` is left and right, then perhaps top and bottom."""
    layer = nn.Conv2d(in_channels, out_channels, kernel)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return nn.Sequential(*[nn.ConstantPad2d(pad, 0.0)] * bool(pad), layer, nn.ReLU())  # type: ignore[arg-type]


def _make_lstm(in_channels: int, out_channels: int, layers: int = 1) -> nn.LSTM:
    """Use Keras's initialisation. With torch's, accuracy stays at chance for hundreds of steps."""
    lstm = nn.LSTM(in_channels, out_channels, layers, batch_first=True)
    for input_weights, recurrent, bias, second_bias in lstm.all_weights:  # type: ignore[misc]
        nn.init.xavier_uniform_(input_weights)
        nn.init.orthogonal_(recurrent)
        nn.init.zeros_(second_bias)
        nn.init.ones_(nn.init.zeros_(bias)[out_channels : 2 * out_channels])  # the forget gate
    return lstm


class MCLDNN(Classifier):
    """The attribute names are the keys of stored weights."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.both = _make_convolution(1, 50, (2, 8), 3, 4, 0, 1)
        self.each = nn.ModuleList(_make_convolution(1, 50, (1, 8), 7, 0) for _ in "IQ")
        self.stacked = _make_convolution(50, 50, (1, 8), 3, 4)
        self.merge = _make_convolution(100, 100, (2, 5))
        self.lstm = _make_lstm(100, 128, layers=2)
        hidden = [
            layer for _ in range(2) for layer in (nn.Linear(128, 128), nn.SELU(), nn.Dropout())
        ]
        self.head = nn.Sequential(*hidden, nn.Linear(128, class_count))

    def forward_features(self, frames: Tensor) -> Tensor:
        image = frames.unsqueeze(1)
        rows = [layer(row) for layer, row in zip(self.each, image.split(1, 2), strict=True)]
        merged = self.merge(torch.cat([self.both(image), self.stacked(torch.cat(rows, 2))], 1))
        return self.lstm(merged[:, :, 0].transpose(1, 2))[0][:, -1]


class CLDNN(Classifier):
    def __init__(self, class_count: int, frame_length: int) -> None:
        super().__init__()
        layers = [
            nn.Sequential(_make_convolution(channels, 50, (1, 8), 2, 2), nn.Dropout())
            for channels in (1, 50, 50)
        ]
        self.first, self.rest = layers[0], nn.Sequential(*layers[1:])
        self.lstm = _make_lstm(4 * frame_length - 24, 50)
        self.head = nn.Sequential(
            nn.Linear(50, 256), nn.ReLU(), nn.Dropout(), nn.Linear(256, class_count)
        )

    def forward_features(self, frames: Tensor) -> Tensor:
        first = self.first(frames.unsqueeze(1))
        # The LSTM steps through the channels, not through time, as the public version does.
        return self.lstm(torch.cat([first, self.rest(first)], 3).flatten(2))[0][:, -1]


def build_vt_cnn2(class_count: int, frame_length: int) -> SequentialClassifier:
    layers = [
        nn.Unflatten(1, (1, 2)),
        *(_make_convolution(1, 256, (1, 3), 2, 2), nn.Dropout()),
        *(_make_convolution(256, 80, (2, 3), 2, 2), nn.Dropout()),
        *(nn.Flatten(), nn.Linear(80 * (frame_length + 4), 256), nn.ReLU(), nn.Dropout()),
    ]
    return SequentialClassifier(layers, nn.Linear(256, class_count))
