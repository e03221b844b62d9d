"""Synthesis of a layout's emissions into the scenes' spectra, and their ground truth.

Each emission is made at a few times its own bandwidth, so a crowd costs no more than one wide
signal.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wser.dsp.spectrograms import ACTIVITY_ROWS, MIN_BOX_WIDTH
from wser.signals.air.transmitters import CLASSES, GROUPS, transmit_group
from wser.signals.audio import Audio
from wser.signals.channels import propagation
from wser.signals.composition import add_to_spectra
from wser.signals.modulators.keying import Keying, draw_gate
from wser.signals.random_generator import RandomGenerator
from wser.signals.scenes.layout import Array, Layout
from wser.signals.waveforms import db_to_amplitude

SPUR_LABEL = len(CLASSES)  # a line of a receiver's comb
CARRIER_LABEL = CLASSES.index("carrier")
STRONG_LINE_SNR_DB = 32  # a stronger carrier is rarely a spur
_GRID_RATIOS = np.array([1 / 256, 1 / 64, 1 / 16, 1 / 4, 1, 2])  # synthesis over capture rate
_MIN_GRID_LENGTH = 256
_UNFILTERED = ("OOK", "2FSK", "GMSK", "4FSK", "BPSK", "QPSK", "OFDM", "CSS")
_MIN_SIDEBAND_DEFLECTION = 7


class Boxes(NamedTuple):
    """Ground truth. Each field is [emissions], and `activity` [emissions, ACTIVITY_ROWS]."""

    scene: Tensor
    label: Tensor  # an index of `CLASSES`, or `SPUR_LABEL`
    low: Tensor
    high: Tensor
    activity: Tensor  # whether it is on in each equal part of the scene's length
    snr_db: Tensor  # in its band, while it is on
    noise_density: Tensor  # power in the whole sampled band, at the emission's frequency

    def select(self, rows: Tensor) -> "Boxes":
        return Boxes(*(column[rows] for column in self))


def concatenate_boxes(parts: list[Boxes]) -> Boxes:
    return Boxes(*map(torch.cat, zip(*parts, strict=True)))


def _has_label(rng: RandomGenerator, label: Tensor, *names: str) -> Tensor:
    return rng.constant([name in names for name in CLASSES])[label]


def _choose_grid_lengths(layout: Layout, length: int) -> Array:
    """Strong unfiltered signals need a wide grid, for the sidelobes that rise above the noise."""
    is_unfiltered = np.array([name in _UNFILTERED for name in CLASSES])[layout.label]
    oversampling = np.where(is_unfiltered, 4 * 10 ** (np.maximum(layout.snr_db - 10, 0) / 22), 4)
    budget = np.minimum(1, 1.5 / np.bincount(layout.scene)[layout.scene])
    needed = np.maximum(2.6 * layout.band, np.minimum(oversampling * layout.band, budget))
    ratios = _GRID_RATIOS[np.searchsorted(_GRID_RATIOS[:-1], needed)]
    return np.maximum(ratios * length, _MIN_GRID_LENGTH).astype(int)


def _modulate(
    rng: RandomGenerator, audio: Audio, labels: Array, band: Tensor, length: int, keying: Keying
) -> Tensor:
    signal = torch.ones(len(band), length, dtype=torch.complex64, device=rng.device)
    for group in GROUPS:
        variants = np.array([group.index(name) if name in group else -1 for name in CLASSES])[
            labels
        ]
        if group != ("carrier",) and len(indices := np.flatnonzero(variants >= 0)):
            rows, variant = torch.as_tensor(np.stack([indices, variants[indices]])).to(rng.device)
            group_keying = Keying(*(column[rows] for column in keying))
            signal[rows] = transmit_group(
                group, variant[:, None], rng, audio, band[rows], length, group_keying
            )
    return signal


def _measure_sidebands(signal: Tensor, gate: Tensor, band: Tensor) -> tuple[Tensor, Tensor]:
    """Return the power beside the carrier, and the width that holds 97% of that power."""
    length = signal.shape[1]
    carrier = (signal * gate).sum(1, keepdim=True) / gate.sum(1, keepdim=True).clamp(min=1)
    power = torch.fft.fft((signal - carrier) * gate, norm="forward").abs().square()
    power = (power + power.flip(1).roll(1, 1))[:, : length // 2]
    offset = torch.arange(length // 2, device=signal.device) / length
    cumulative = (power * (offset > 0.01 * band)).cumsum(1)
    total = cumulative[:, -1:]
    return total, 2 * torch.searchsorted(cumulative, 0.97 * total) / length


def _add_grid(
    rng: RandomGenerator, audio: Audio, spectra: Tensor, layout: Layout, size: int
) -> Boxes:
    """Add emissions that are synthesised with `size` samples for the scene's length."""
    count, length = len(layout.scene), spectra.shape[1]
    columns = torch.as_tensor(np.stack(layout, 1), dtype=torch.float32).to(rng.device).split(1, 1)
    scene, label = (column.long() for column in columns[:2])
    centre, snr_db, band = columns[2], columns[4], columns[3] * length / size
    keying = Keying(*(column * size for column in columns[5:]))
    signal = _modulate(rng, audio, layout.label, band, size, keying)

    # The width of AM and FM depends on the audio. Without visible sidebands, they are carriers.
    gate, is_analog = (
        draw_gate(rng, keying, band, size),
        _has_label(rng, label, "AM", "NBFM", "WBFM"),
    )
    sideband_power, measured = _measure_sidebands(signal, gate, band)
    deflection = sideband_power * db_to_amplitude(2 * snr_db) * (band * size).sqrt()
    is_silent = is_analog & ((deflection < _MIN_SIDEBAND_DEFLECTION) | (sideband_power < 3e-4))
    label = label.where(~is_silent, CARRIER_LABEL)
    min_width = band * torch.where(_has_label(rng, label, "WBFM"), 0.4, 0.2)
    width = measured.clamp(min_width, 1.3 * band).where(is_analog, band) * (label != CARRIER_LABEL)

    is_unstable = _has_label(rng, label, "OOK") & rng.bernoulli(0.6, count)
    drift_scale = band * torch.where(_has_label(rng, label, "carrier", "AM", "OFDM"), 0.03, 1)
    drift = propagation.draw_drift(rng, drift_scale, keying, is_unstable, size)
    signal = signal * gate
    power = signal.abs().square()
    weights = power / power.sum(1, keepdim=True).clamp(min=1e-20)
    mean_drift = (weights * drift.frequency).sum(1, keepdim=True)
    drift_variance = (weights * (drift.frequency - mean_drift).square()).sum(1, keepdim=True)
    row_power = power.view(count, ACTIVITY_ROWS, -1).mean(2)
    activity = row_power > 0.01 * row_power.amax(1, keepdim=True)

    frequency = torch.fft.fftfreq(size, device=rng.device)
    bins = (frequency * size).round().long() + (centre * length).round().long()
    # The taper hides the grid's edge. A decimator lets part of what is past its own edge alias.
    taper = (1 - (2 * frequency) ** 8) ** (2 * (size != length))
    alias_width = rng.log_uniform(0.002, 0.15, count)
    gain = taper * torch.sigmoid(((0.5 - (bins / length).abs()) / alias_width + 1) * 5)
    gain = gain * db_to_amplitude(snr_db) * (band * size / length).sqrt()
    spectrum = torch.fft.fft(signal * drift.gain, norm="forward")
    spectrum *= propagation.draw_multipath_response(rng, frequency / band) * gain
    add_to_spectra(spectra, scene, bins, spectrum)

    width = ((width**2 + 12 * drift_variance).sqrt() * size / length).clamp(min=MIN_BOX_WIDTH)
    centre = centre + mean_drift * size / length
    snr_db = snr_db + 10 * (band * size / length / width).log10()
    low, high = (centre - width / 2)[:, 0], (centre + width / 2)[:, 0]
    return Boxes(scene[:, 0], label[:, 0], low, high, activity, snr_db[:, 0], torch.ones_like(low))


def add_emissions(
    rng: RandomGenerator, audio: Audio, spectra: Tensor, layout: Layout
) -> list[Boxes]:
    """Add to `spectra` [scenes, length], whose sum of squares is 1 for noise of unit power."""
    if not len(layout.scene):
        return []
    sizes = _choose_grid_lengths(layout, spectra.shape[1])
    return [
        _add_grid(rng, audio, spectra, Layout(*(column[sizes == size] for column in layout)), size)
        for size in np.unique(sizes).tolist()
    ]
