"""The network of `air`: a waveform branch, and a branch for the spectra of its powers."""

import torch
from torch import Tensor, nn

from wser.nets.features import IQ, SquareDFT
from wser.nets.layers import AddHeight, make_dense_blocks
from wser.nets.network import Classifier

FRAME_LENGTH = 1024


class AirFeatures(nn.Module):
    """Features of a frame that are invariant to the carrier's phase."""

    def __init__(self) -> None:
        super().__init__()
        self.spectra = SquareDFT(32)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        signal = IQ(frames[:, :1], frames[:, 1:])
        envelope = signal.magnitude()
        # The square root of the envelope keeps short bursts and impulses within int8's range.
        compressed = signal / envelope.sqrt()
        difference, *longer_differences = (
            compressed.multiply_conjugate(compressed.delayed(lag)) for lag in (1, 2, 5)
        )
        waveform = [
            envelope,
            *(part for values in (difference, *longer_differences) for part in values.parts),
        ]
        waveform.append(difference.q / (difference.power() + 1e-3).sqrt())

        # Powers of the phase show PSK's carrier. The envelope and the frequency show the clock.
        second_power = (signal / envelope).squared()
        fourth_power = second_power.squared()
        spectral_inputs = [
            signal,
            *(values * envelope for values in (second_power, fourth_power, fourth_power.squared())),
        ]
        frequency_change = difference.q - difference.q.roll(1, -1)
        spectral_inputs += [
            IQ(envelope, torch.zeros_like(envelope)),
            IQ(difference.q, 2 * frequency_change.abs()),
        ]
        spectra = self.spectra(
            torch.cat([values.i for values in spectral_inputs], 1),
            torch.cat([values.q for values in spectral_inputs], 1),
        )
        # A line's height matters more than its exact bin.
        levels = (spectra + 0.02).sqrt().sqrt()
        return torch.cat(waveform, 1).clamp(-4, 4), levels


class AirNet(Classifier):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.features = AirFeatures()
        self.add_height = AddHeight()
        self.waveform = make_dense_blocks(
            [8, 32, 48, 64, 64, 96, 128, 128], [5, 3, 3, 3, 3, 3, 3], [2, 2, 2, 1, 2, 2, 2]
        )
        self.spectrum = make_dense_blocks(
            [6, 32, 48, 64, 64, 96, 96], [7, 3, 3, 3, 3, 3], [4, 2, 2, 2, 2, 2]
        )
        self.mix = nn.Sequential(nn.Linear(448, 256, bias=False), nn.BatchNorm1d(256), nn.ReLU())
        self.head = nn.Linear(256, class_count)

    def forward_features(self, frames: Tensor) -> Tensor:
        with torch.autocast(frames.device.type, enabled=False):
            features = self.features(frames.float())
        pooled = []
        for branch, branch_input in zip((self.waveform, self.spectrum), features, strict=True):
            maps = branch(self.add_height(branch_input)).flatten(2)
            pooled += [maps.mean(2), maps.amax(2)]
        return self.mix(torch.cat(pooled, 1))
