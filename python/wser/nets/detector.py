"""The wideband detector: an anchor-free U-Net along frequency, over three spectrograms.

Each spectrogram passes through 2-D convolutions. Their maps, pooled over time, enter the U-Net at
the level of their resolution, and, unpooled, give the time rows in which an emission is on.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wser.dsp import boxes
from wser.dsp.spectrograms import ACTIVITY_ROWS, ROWS
from wser.errors import WserError
from wser.nets.detector_features import (
    BIN_CHANNELS,
    PIXEL_CHANNELS,
    ROW_CHANNELS,
    Features,
    compute_features,
    compute_reference,
)
from wser.nets.model_file import ModelFile

Pair = tuple[int, int]

_MAP_CHANNELS = (16, 32, 48, 64)  # of the time-frequency map at each level
_CHANNELS = (32, 64, 96, 128)
_ENCODER_DILATIONS = ((1,), (1, 2), (1, 2), (1,))
_DECODER_DILATIONS = ((3, 1), (4, 2, 1), (4, 2, 1), (2, 1))
_LEVEL_RATIO, _SUMMARY_CHANNELS, _QUERY_CHANNELS = 4, 3, 16


def _make_convolution(
    inputs: int, outputs: int, kernel: Pair = (1, 1), stride: Pair = (1, 1), dilation: int = 1
) -> nn.Sequential:
    """Return a convolution and its batch norm, which divide the size by `stride`."""
    padding = (kernel[0] - stride[0]) // 2, (kernel[1] - stride[1]) // 2 * dilation
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, (1, dilation), bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def _make_rectified(inputs: int, outputs: int, kernel: Pair, stride: Pair = (1, 1)) -> nn.Module:
    return _make_convolution(inputs, outputs, kernel, stride).append(nn.ReLU(inplace=True))


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.expand = _make_convolution(channels, channels, (1, 3), dilation=dilation)
        self.project = _make_convolution(channels, channels)

    def forward(self, values: Tensor) -> Tensor:
        return (self.project(self.expand(values).relu()) + values).relu()


class _AttentionBlock(nn.Module):
    """Relates cells that are far apart, such as a signal and its harmonics. Takes [n, cells, c]."""

    def __init__(self, channels: int, cell_count: int) -> None:
        super().__init__()
        self.head_shape = cell_count, 4, channels // 4
        self.attention_norm, self.mix_norm = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.inputs, self.output = nn.Linear(channels, 3 * channels), nn.Linear(channels, channels)
        self.mix = nn.Sequential(
            nn.Linear(channels, 2 * channels), nn.ReLU(), nn.Linear(2 * channels, channels)
        )

    def forward(self, cells: Tensor) -> Tensor:
        parts = self.inputs(self.attention_norm(cells)).chunk(3, 2)
        heads = (part.reshape(-1, *self.head_shape).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(*heads)
        cells = cells + self.output(attended.transpose(1, 2).flatten(2))
        return cells + self.mix(self.mix_norm(cells))


class _Stem(nn.Module):
    """Maps a spectrogram's features to a time-frequency map of half as many rows."""

    def __init__(self, pixel_channels: int, channels: int, bins_per_cell: int) -> None:
        super().__init__()
        hidden = min(channels, 24) if bins_per_cell == 1 else channels
        kernel, stride = (1, bins_per_cell + 2), (1, bins_per_cell)
        self.pixels = _make_convolution(pixel_channels, hidden, kernel, stride)
        self.rows = nn.Conv2d(ROW_CHANNELS + 1, hidden, 1)
        self.pairs = _make_rectified(hidden, channels, (2, 3), (2, 1))

    def forward(self, features: Features, clipping: Tensor) -> Tensor:
        rows = self.rows(torch.cat([features.rows, clipping], 1))
        return self.pairs((self.pixels(features.pixels) + rows).relu())


class _Level(nn.Module):
    def __init__(self, index: int, bins_per_cell: int) -> None:
        super().__init__()
        channels, map_channels = _CHANNELS[index], _MAP_CHANNELS[index]
        self.from_map = _make_convolution(2 * map_channels, channels)
        kernel, stride = (1, bins_per_cell + 2), (1, bins_per_cell)
        self.from_bins = _make_convolution(BIN_CHANNELS, channels, kernel, stride)
        self.from_summary = nn.Conv2d(_SUMMARY_CHANNELS, channels, 1)
        if index:
            self.from_finer = _make_convolution(
                _CHANNELS[index - 1], channels, (1, _LEVEL_RATIO), (1, _LEVEL_RATIO)
            )
        if index + 1 < len(_CHANNELS):
            self.from_coarser = nn.Conv2d(_CHANNELS[index + 1], _LEVEL_RATIO * channels, 1)
        self.encoder, self.decoder = (
            nn.Sequential(*(_ResidualBlock(channels, dilation) for dilation in dilations[index]))
            for dilations in (_ENCODER_DILATIONS, _DECODER_DILATIONS)
        )
        self.head = nn.Conv2d(channels, boxes.ACTIVITY.start + len(boxes.DETECTOR_CLASSES), 1)
        self.query = nn.Conv2d(channels, _QUERY_CHANNELS, 1)
        self.key = nn.Conv2d(map_channels, _QUERY_CHANNELS, 1)
        self.activity = nn.Conv2d(_QUERY_CHANNELS, 1, 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias[boxes.SCORE] = -5  # type: ignore[index]

    def encode(self, maps: Tensor, bins: Tensor, summary: Tensor, finer: Tensor | None) -> Tensor:
        rows = int(maps.shape[2]), 1
        pooled = torch.cat(
            [functional.avg_pool2d(maps, rows), functional.max_pool2d(maps, rows)], 1
        )
        values = self.from_map(pooled) + self.from_bins(bins) + self.from_summary(summary)
        if finer is not None:
            values = values + self.from_finer(finer)
        return self.encoder(values.relu())

    def upsample(self, coarser: Tensor) -> Tensor:
        values = self.from_coarser(coarser).permute(0, 2, 3, 1)
        cell_count, channels = int(values.shape[2]), int(values.shape[3])
        shape = -1, 1, cell_count * _LEVEL_RATIO, channels // _LEVEL_RATIO
        return values.reshape(shape).permute(0, 3, 1, 2)

    def predict(self, decoded: Tensor, maps: Tensor) -> Tensor:
        """Return [n, columns, cells], before the box is converted to cycles a sample."""
        activity = self.activity((self.key(maps) + self.query(decoded)).relu())[:, 0].float()
        if (repeats := ACTIVITY_ROWS // int(maps.shape[2])) > 1:
            activity = torch.stack([activity] * repeats, 2).flatten(1, 2)
        with torch.autocast(decoded.device.type, enabled=False):
            values = self.head(decoded.float())[:, :, 0]
        split = boxes.ACTIVITY.start
        return torch.cat([values[:, :split], activity, values[:, split:]], 1)


class DetectorNetwork(nn.Module):
    """Maps the fields of `Spectrograms` to [n, columns, cells], laid out as in `dsp.boxes`."""

    cell_centres: Tensor
    cell_widths: Tensor

    def __init__(self) -> None:
        super().__init__()
        fine, medium, third, coarse = _MAP_CHANNELS
        self.fine_stem = _Stem(PIXEL_CHANNELS, fine, 4)
        self.medium_stem = _Stem(PIXEL_CHANNELS + 1, medium, 1)
        self.coarse_stem = _Stem(PIXEL_CHANNELS + 1, 32, 2)
        self.third_map = nn.Sequential(
            _make_rectified(medium, third, (1, 6), (1, 4)), _make_rectified(third, third, (3, 1))
        )
        self.reduce_third_map = _make_rectified(third, 32, (1, 8), (1, 4))
        self.coarse_map = _make_rectified(64, coarse, (3, 3))
        self.levels = nn.ModuleList(map(_Level, range(4), (4, 1, 4, 2)))
        self.from_mirror = nn.Conv2d(_CHANNELS[1], _CHANNELS[1], 1)
        self.position = nn.Parameter(0.3 * torch.randn(boxes.LEVEL_CELLS[-1] * _CHANNELS[-1]))
        self.attention = nn.Sequential(
            *(_AttentionBlock(_CHANNELS[-1], boxes.LEVEL_CELLS[-1]) for _ in range(3)),
            nn.LayerNorm(_CHANNELS[-1]),
        )
        centres, widths = map(torch.tensor, boxes.get_cell_geometry())
        self.register_buffer("cell_centres", centres, persistent=False)
        self.register_buffer("cell_widths", widths, persistent=False)

    def forward(self, fine: Tensor, medium: Tensor, coarse: Tensor, summary: Tensor) -> Tensor:
        reference = compute_reference(medium)
        features = [compute_features(values, reference) for values in (fine, medium, coarse)]
        clipping = 3 * summary[:, None, :ROWS, None].sqrt()
        fine_clipping = functional.avg_pool2d(clipping, (ROWS // int(fine.shape[2]), 1))
        log_length, periodicity = summary[:, ROWS:, None, None].split(1, 1)
        scalars = [
            (log_length - 16) / 2.5,
            4 * (periodicity - 1.35),
            clipping.amax(2, keepdim=True),
        ]
        summary = torch.cat(scalars, 1)

        maps = [self.fine_stem(features[0], fine_clipping), self.medium_stem(features[1], clipping)]
        maps.append(self.third_map(maps[1]))
        coarse_parts = [self.reduce_third_map(maps[2]), self.coarse_stem(features[2], clipping)]
        maps.append(self.coarse_map(torch.cat(coarse_parts, 1)))
        levels: list[_Level] = list(self.levels)  # type: ignore[arg-type]
        encoded: list[Tensor] = []
        for level, level_map, source in zip(levels, maps, (0, 1, 1, 2), strict=True):
            finer = encoded[-1] if encoded else None
            encoded.append(level.encode(level_map, features[source].bins, summary, finer))
        encoded[1] = encoded[1] + self.from_mirror(encoded[1].flip(3))  # for I/Q images

        cells = encoded[-1][:, :, 0].transpose(1, 2) + self.position.view(-1, _CHANNELS[-1])
        context = self.attention(cells).transpose(1, 2).unsqueeze(2)
        outputs: list[Tensor] = []
        for index in reversed(range(len(levels))):
            decoded = levels[index].decoder(encoded[index] + context)
            outputs.insert(0, levels[index].predict(decoded, maps[index]))
            if index:
                context = levels[index - 1].upsample(decoded)
        output = torch.cat(outputs, 2)
        score, centre, width, noise = output[:, : boxes.ACTIVITY.start].split(1, 1)
        box = [
            self.cell_centres + 2 * centre * self.cell_widths,
            4 * width.clamp(-5, 3).exp() * self.cell_widths,
            reference.level[..., 0] + 2 * noise,
        ]
        return torch.cat([score, *box, output[:, boxes.ACTIVITY.start :]], 1)


def build_detector(file: ModelFile | None, seed: int = 0) -> DetectorNetwork:
    """Return the network of `file`, or a randomly initialised one, in eval mode."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = DetectorNetwork()
    if file:
        try:
            network.load_state_dict(
                {key: torch.tensor(value) for key, value in file.weights.items()}
            )
        except RuntimeError:
            raise WserError(f"model {file.name}: its weights do not fit the detector") from None
    return network.eval()
