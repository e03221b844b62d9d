"""Generated frames, and the augmentation of stored frames, for `wser train` and federation."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from wser.nets.model_file import ModelInfo
from wser.recipes import parse_recipe
from wser.signals.air.frames import augment_frames
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import OUTLIER_LABEL, DataRecipe, Frames, FrameSource


def map_class_indices(names: Sequence[str], classes: Sequence[str]) -> NDArray[np.int64]:
    """Return the index in `classes` of each name, ignoring case, or else `OUTLIER_LABEL`.

    A final entry maps `OUTLIER_LABEL`, which is the index -1, to itself.
    """
    index_by_name = {name.lower(): index for index, name in enumerate(classes)}
    indices = [index_by_name.get(name.lower(), OUTLIER_LABEL) for name in names]
    return np.array([*indices, OUTLIER_LABEL])


def relabel_frames(frames: Frames, names: Sequence[str], classes: Sequence[str]) -> Frames:
    """Convert labels that index `names` into labels that index `classes`."""
    indices = torch.as_tensor(map_class_indices(names, classes), device=frames.label.device)
    return frames._replace(label=indices[frames.label])


class GeneratedFrameSampler:
    """Generates the frames of a data recipe, with labels that index `classes`."""

    def __init__(
        self,
        data: DataRecipe,
        classes: Sequence[str],
        outlier_fraction: float = 0,
        oversampled_classes: Collection[str] = (),
    ) -> None:
        self._source, self._classes = FrameSource(data), classes
        self._outlier_fraction, self._oversampled_classes = outlier_fraction, oversampled_classes

    @classmethod
    def from_model(cls, info: ModelInfo) -> "GeneratedFrameSampler | None":
        """Return a sampler of the model's training data, or None if that was not generated."""
        if not info.recipe.get("data"):
            return None
        # The audio file that the recipe names is on another machine.
        data = parse_recipe(DataRecipe, info.recipe["data"] | {"audio": None})
        return cls(data, info.classes, info.recipe.get("stranger_share", 0))

    def generate_training_frames(self, rng: RandomGenerator, count: int) -> Frames:
        frames = self._source.generate_mixed_frames(
            rng, count, self._outlier_fraction, self._oversampled_classes
        )
        return relabel_frames(frames, self._source.recipe.classes, self._classes)

    def generate_balanced_frames(self, rng: RandomGenerator, count: int) -> Frames:
        """Return frames for validation or int8 calibration, whose ranges outliers would widen."""
        frames = self._source.generate_mixed_frames(rng, count)
        return relabel_frames(frames, self._source.recipe.classes, self._classes)

    def augment_stored_frames(self, rng: RandomGenerator, frames: Frames) -> Frames:
        """Augment stored frames if the recipe has the `air` signals, or else return them."""
        if self._source.recipe.signals != "air":
            return frames
        return frames._replace(iq=augment_frames(rng, frames.iq))
