"""Level-independent features of a pooled spectrogram, for the detector."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

PIXEL_CHANNELS, BIN_CHANNELS, ROW_CHANNELS = 5, 8, 3
_DYNAMIC_RANGE = 1e-9  # under the strongest bin of the medium spectrogram


class Reference(NamedTuple):
    """Each field is [n, 1, 1, 1]."""

    floor: Tensor  # a power
    level: Tensor  # the mean log power of what is above the floor


class Features(NamedTuple):
    pixels: Tensor  # [n, PIXEL_CHANNELS, rows, bins], and one more channel with a covariance
    bins: Tensor  # [n, BIN_CHANNELS, 1, bins]
    rows: Tensor  # [n, ROW_CHANNELS, rows, 1]


def compute_reference(medium: Tensor) -> Reference:
    power = medium[:, :1].mean(2, keepdim=True)
    floor = _DYNAMIC_RANGE * power.amax(3, keepdim=True) + 1e-15
    is_above_floor = (power > floor).float()
    total = ((power + floor).log() * is_above_floor).sum(3, keepdim=True)
    return Reference(floor, total / is_above_floor.sum(3, keepdim=True).clamp(min=1))


def _centre_zero_frequency(values: Tensor) -> Tensor:
    half = int(values.shape[3]) // 2
    return torch.cat([values[..., half:], values[..., :half]], 3)


def _smooth(values: Tensor, width: int) -> Tensor:
    return functional.avg_pool2d(values, (1, width), 1, (0, width // 2), count_include_pad=False)


def compute_features(spectrogram: Tensor, reference: Reference) -> Features:
    """Describe statistics [n, 3 or 4, rows, bins] from `compute_spectrograms`."""
    power, mean, peak, *covariance = _centre_zero_frequency(spectrogram).split(1, 1)
    power = power + reference.floor
    level, inverse_rms = power.log(), power.rsqrt()
    bin_level, row_level = level.mean(2, keepdim=True), level.mean(3, keepdim=True)
    bin_deviation = level - bin_level
    mean_to_rms = mean * inverse_rms
    pixels = [
        (level - reference.level) * 0.25,
        bin_deviation * 0.5,
        (level - row_level) * 0.3,
        peak * inverse_rms - 1.5,
        mean_to_rms * 5 - 4.4,
        *(values * inverse_rms * 3 for values in covariance),
    ]

    total = power.mean(3, keepdim=True).log()
    row_deviation = total - total.mean(2, keepdim=True)
    variances = [values.square().mean(2, keepdim=True) for values in (bin_deviation, row_deviation)]
    correlation = (bin_deviation * row_deviation).mean(2, keepdim=True)
    spectrum = power.mean(2, keepdim=True).log()
    mirrored = torch.cat([spectrum[..., :1], spectrum[..., 1:].flip(3)], 3)
    bin_count = int(spectrum.shape[3])
    offset = (torch.arange(bin_count, device=power.device) - bin_count // 2).abs().float()
    bins = [
        (spectrum - reference.level) * 0.25,
        (spectrum - _smooth(spectrum, 15)).tanh() * 2,
        (spectrum - spectrum.amax(3, keepdim=True)) * 0.2 + 1,
        (spectrum - mirrored) * 0.25,
        (spectrum - bin_level).clamp(min=0).sqrt(),
        2 * correlation * (variances[0] * variances[1] + 1e-6).rsqrt(),
        mean_to_rms.mean(2, keepdim=True) * 8 - 7,
        (3 / (1 + offset) + 2 * offset / bin_count).expand_as(spectrum),
    ]
    strongest = level.amax(3, keepdim=True)
    rows = [
        (total - total.amax(2, keepdim=True)) * 0.4 + 1,
        (row_level - reference.level) * 0.4,
        (strongest - reference.level) * 0.25 - 1,
    ]
    return Features(*(torch.cat(parts, 1) for parts in (pixels, bins, rows)))
