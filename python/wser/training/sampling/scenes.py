"""Generated scenes as the detector's input, in batches that mix the window lengths."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from wser.dsp.spectrograms import ROWS, Spectrograms, compute_spectrograms, make_torch_ops
from wser.signals.random_generator import RandomGenerator
from wser.signals.scenes.emissions import Boxes, concatenate_boxes
from wser.signals.scenes.source import SceneRecipe, Scenes, SceneSource

_TYPICAL_LENGTH = 2**16
_CPU_SAMPLES_PER_LENGTH, _GPU_BYTES_PER_SAMPLE = 2**20, 1200


class SceneBatch(NamedTuple):
    spectrograms: Spectrograms
    boxes: Boxes  # with noise densities at the spectrograms' level


def _count_scenes(length: int, device: torch.device) -> int:
    """Return how many scenes of one length to make at a time, within the device's memory."""
    sample_count = _CPU_SAMPLES_PER_LENGTH
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
        sample_count = 2 ** int(math.log2(memory / _GPU_BYTES_PER_SAMPLE))
    return max(1, sample_count // (length if length >= _TYPICAL_LENGTH else 2 * _TYPICAL_LENGTH))


def count_set_scenes(recipe: SceneRecipe, device: torch.device) -> int:
    return sum(_count_scenes(length, device) for length in recipe.lengths)


def generate_scene_set(
    source: SceneSource, rng: RandomGenerator
) -> Iterator[tuple[Scenes, SceneBatch]]:
    """Yield a batch of scenes, with their spectrograms, for each length of the recipe."""
    ops = make_torch_ops(rng.device)
    for length in source.recipe.lengths:
        scenes = source.generate_scenes(rng, _count_scenes(length, rng.device), length)
        peak = torch.view_as_real(scenes.samples).abs().amax((1, 2))[:, None].clamp(min=1e-12)
        density = scenes.boxes.noise_density / peak[scenes.boxes.scene, 0] ** 2
        spectrograms = compute_spectrograms(scenes.samples, peak, ops)
        yield scenes, SceneBatch(spectrograms, scenes.boxes._replace(noise_density=density))


def concatenate_batches(batches: list[SceneBatch]) -> SceneBatch:
    boxes, first_scene = [], 0
    for batch in batches:
        boxes.append(batch.boxes._replace(scene=batch.boxes.scene + first_scene))
        first_scene += len(batch.spectrograms.summary)
    columns = zip(*(batch.spectrograms for batch in batches), strict=True)
    return SceneBatch(Spectrograms(*map(torch.cat, columns)), concatenate_boxes(boxes))


def select_scenes(pool: SceneBatch, scenes: Tensor) -> SceneBatch:
    """Return the scenes with these distinct indices."""
    new_index = torch.full((len(pool.spectrograms.summary),), -1, device=scenes.device)
    new_index[scenes] = torch.arange(len(scenes), device=scenes.device)
    boxes = pool.boxes._replace(scene=new_index[pool.boxes.scene])
    spectrograms = Spectrograms(*(values[scenes] for values in pool.spectrograms))
    return SceneBatch(spectrograms, boxes.select((boxes.scene >= 0).nonzero()[:, 0]))


def mirror_scenes(batch: SceneBatch) -> SceneBatch:
    """Negate every frequency."""
    (*pooled, summary), boxes = batch
    spectrograms = Spectrograms._make([*(values.flip(3).roll(1, 3) for values in pooled), summary])
    return SceneBatch(spectrograms, boxes._replace(low=-boxes.high, high=-boxes.low))


def reverse_scenes(batch: SceneBatch) -> SceneBatch:
    """Reverse the order of the time rows."""
    (*pooled, summary), boxes = batch
    summary = torch.cat([summary[:, :ROWS].flip(1), summary[:, ROWS:]], 1)
    spectrograms = Spectrograms._make([*(values.flip(2) for values in pooled), summary])
    return SceneBatch(spectrograms, boxes._replace(activity=boxes.activity.flip(1)))
