"""Classifier frames cut from scenes at the detector's boxes, so that they have its errors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wser.dsp import boxes as layout
from wser.dsp.band import OCCUPANCY, compute_band_bins, round_fft_size
from wser.nets.detector import DetectorNetwork
from wser.signals.air.transmitters import CLASSES
from wser.signals.random_generator import RandomGenerator
from wser.signals.scenes.emissions import (
    CARRIER_LABEL,
    SPUR_LABEL,
    STRONG_LINE_SNR_DB,
    Boxes,
    concatenate_boxes,
)
from wser.signals.scenes.source import SceneRecipe, SceneSource
from wser.signals.source import Frames
from wser.training.detector_loss import assign_cells
from wser.training.sampling.scenes import generate_scene_set

_NOISE_LABEL = CLASSES.index("noise")
_MIN_SCORE_LOGIT, _MIN_OVERLAP = -2, 0.3
_LINE_FRACTION = 0.06  # of the weak spurs and carriers, which outnumber the emissions
_TARGET_EMISSIONS_PER_SCENE = 6  # of a scene with more emissions, about this many are used
_MAX_FRAMES_PER_BOX, _POWER_BLOCK_LENGTH = 8, 32
_DETECTOR_BATCH = 256


def _predict_boxes(rng: RandomGenerator, output: Tensor, truth: Boxes) -> Boxes:
    """Return a sample of the detected emissions, with the edges that the detector gave them."""
    cell, _, is_near = assign_cells(truth)
    candidates = output.transpose(1, 2)[truth.scene[:, None], cell]
    score, best = candidates[..., layout.SCORE].where(is_near, -torch.inf).max(1)
    chosen = candidates.take_along_dim(best[:, None, None], 1)[:, 0]
    centre, width = chosen[:, layout.CENTRE], chosen[:, layout.WIDTH]
    low, high = centre - width / 2, centre + width / 2
    overlap = (high.minimum(truth.high) - low.maximum(truth.low)) / width.maximum(
        truth.high - truth.low
    )
    label = truth.label.where(truth.label != SPUR_LABEL, CARRIER_LABEL)
    is_line = (label == CARRIER_LABEL) & (truth.snr_db < STRONG_LINE_SNR_DB)
    emission_counts = torch.zeros(len(output), device=rng.device).index_add_(
        0, truth.scene, (~is_line).float()
    )
    probability = (_TARGET_EMISSIONS_PER_SCENE / emission_counts[truth.scene]).where(
        ~is_line, _LINE_FRACTION
    )
    is_used = rng.uniform(0, 1, len(label))[:, 0] < probability
    is_used &= (score > _MIN_SCORE_LOGIT) & (overlap > _MIN_OVERLAP)
    return truth._replace(label=label, low=low, high=high).select(is_used)


def _predict_false_boxes(output: Tensor, truth: Boxes) -> Boxes:
    """Return the best wide box in each scene that has no modulated emission, labelled as noise."""
    is_empty = torch.ones(len(output), dtype=torch.bool, device=output.device)
    is_empty[truth.scene[(truth.label != CARRIER_LABEL) & (truth.label != SPUR_LABEL)]] = False
    scene, wide = is_empty.nonzero()[:, 0], output[is_empty, :, layout.LEVEL_CELLS[0] :]
    chosen = wide.take_along_dim(wide[:, layout.SCORE].argmax(1)[:, None, None], 2)[..., 0]
    centre, width = chosen[:, layout.CENTRE], chosen[:, layout.WIDTH].clamp(max=1)
    activity = chosen[:, layout.ACTIVITY]
    activity = activity >= activity.amax(1, keepdim=True).clamp(max=0)
    label, zeros = torch.full_like(scene, _NOISE_LABEL), torch.zeros_like(centre)
    return Boxes(scene, label, centre - width / 2, centre + width / 2, activity, zeros, zeros)


def _cut_frames(
    rng: RandomGenerator, spectra: Tensor, boxes: Boxes, size: int, frame_length: int
) -> Frames:
    """Tune each box to `size` samples, and cut frames around random instants of its power."""
    length = spectra.shape[1]
    centre_bin = ((boxes.low + boxes.high) / 2 * length).round().long()[:, None]
    bins, gains = compute_band_bins(centre_bin, size, length)
    tuned = torch.fft.ifft(spectra[boxes.scene[:, None], bins] * gains)
    power = tuned.abs().square().view(len(tuned), -1, _POWER_BLOCK_LENGTH).mean(2)
    power *= functional.interpolate(boxes.activity[None].float(), power.shape[1])[0] + 1e-6
    cumulative = power.square().cumsum(1, dtype=torch.float64)
    frame_count = min(_MAX_FRAMES_PER_BOX, 1 + size // (2 * frame_length))
    targets = rng.uniform(0, 1, len(tuned), frame_count) * cumulative[:, -1:]
    offsets = (rng.uniform(-0.8, -0.2, len(tuned), frame_count) * frame_length).long()
    starts = (torch.searchsorted(cumulative, targets) * _POWER_BLOCK_LENGTH + offsets).clamp(min=0)
    padding = max(0, frame_length - size) // 2
    windows = functional.pad(tuned, (padding, padding)).unfold(1, frame_length, 1)
    rows = torch.arange(len(tuned), device=rng.device)[:, None]
    frames = windows[rows, starts.clamp(max=windows.shape[1] - 1)].flatten(0, 1)
    columns = (column.repeat_interleave(frame_count) for column in (boxes.label, boxes.snr_db))
    return Frames(frames, frames, *columns)


class BoxFrameSource:
    """Generates frames whose labels index `air.transmitters.CLASSES`."""

    def __init__(self, recipe: SceneRecipe, detector: DetectorNetwork, frame_length: int) -> None:
        self._source, self._detector = SceneSource(recipe), detector.eval()
        self._frame_length = frame_length

    @torch.no_grad()
    def generate_frames(self, rng: RandomGenerator, count: int) -> Frames:
        """Return `count` shuffled frames from one scene set, repeated if it has too few."""
        detector, parts = self._detector.to(rng.device), []
        for scenes, batch in generate_scene_set(self._source, rng):
            inputs = (values.split(_DETECTOR_BATCH) for values in batch.spectrograms)
            output = torch.cat(list(map(detector, *inputs)))
            boxes = concatenate_boxes(
                [
                    _predict_boxes(rng, output, batch.boxes),
                    _predict_false_boxes(output, batch.boxes),
                ]
            )
            spectra = torch.fft.fft(scenes.samples)
            lengths = (boxes.high - boxes.low).clamp(max=1) * spectra.shape[1] / OCCUPANCY
            sizes = [
                round_fft_size(value)
                for value in lengths.clamp(min=layout.MIN_TUNED_LENGTH).tolist()
            ]
            order = np.argsort(sizes)
            boxes, first = boxes.select(torch.as_tensor(order).to(rng.device)), 0
            for size, box_count in zip(*np.unique(sizes, return_counts=True), strict=True):
                group = Boxes(*(column[first : first + box_count] for column in boxes))
                parts.append(_cut_frames(rng, spectra, group, int(size), self._frame_length))
                first += box_count
        iq, _, label, snr_db = map(torch.cat, zip(*parts, strict=True))
        rows = torch.as_tensor(np.resize(rng.host.permutation(len(iq)), count)).to(rng.device)
        iq = iq[rows].conj_physical().where(rng.bernoulli(0.5, count), iq[rows])
        return Frames(iq, iq, label[rows], snr_db[rows])
