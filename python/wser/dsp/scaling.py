"""Unit-power scaling, which every network's input has."""

import torch
from torch import Tensor

MIN_LEVEL = 1e-30


def to_iq_channels(frames: Tensor) -> Tensor:
    """View complex [n, length] as float [n, 2, length], I then Q."""
    return torch.view_as_real(frames).transpose(1, 2)


def compute_rms(channels: Tensor) -> Tensor:
    """Return sqrt(mean(I² + Q²)) of each frame in [n, 2, length], as [n, 1, 1]."""
    return (2 * (channels * channels).mean((1, 2), keepdim=True)).sqrt().clamp(min=1e-12)


def scale_to_unit_power(channels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Scale frames [n, 2, length] to unit power. Return them, their RMS, and which are valid.

    A frame that is all zero or contains a NaN or an infinity is invalid, and becomes zeros.
    """
    # Dividing by the mean magnitude first keeps the squares inside float32.
    level = channels.abs().mean((1, 2), keepdim=True)
    is_valid = (level > MIN_LEVEL) & (level < torch.inf)
    level = torch.where(is_valid, level, 1.0)
    channels = torch.where(is_valid, channels, 0.0) / level
    gain = compute_rms(channels)
    return channels / gain, gain * level, is_valid
