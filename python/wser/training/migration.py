"""Resuming the checkpoints that were written before `air` had the classes CSS and MFSK."""

from dataclasses import replace
from pathlib import Path

from wser.nets.model_file import ModelFile, list_shipped_models, read_model
from wser.training.checkpoint import has_same_sources
from wser.training.sampling.sampler import TrainingDataSampler

_ADDED_CLASSES = ("CSS", "MFSK")  # the last of the shipped model's


def _read_without_added_classes(name: str) -> ModelFile:
    model = read_model(name)
    if name.lower() not in list_shipped_models() or model.info.classes[-2:] != _ADDED_CLASSES:
        return model
    weights = {
        key: value[:-2] if ".head." in key else value for key, value in model.weights.items()
    }
    return replace(
        model, info=replace(model.info, classes=model.info.classes[:-2]), weights=weights
    )


def migrate_sampler(sampler: TrainingDataSampler, checkpoint: Path) -> TrainingDataSampler:
    """Return the run's data without the added classes, if `checkpoint` was written for that."""
    if not checkpoint.exists() or has_same_sources(checkpoint, sampler):
        return sampler
    recipe = sampler.recipe
    if recipe.scenes or not set(_ADDED_CLASSES) & set(sampler.classes):
        return sampler
    if recipe.data:
        classes = tuple(name for name in recipe.data.classes if name not in _ADDED_CLASSES)
        recipe = replace(recipe, data=replace(recipe.data, classes=classes))
    migrated = TrainingDataSampler(recipe, _read_without_added_classes)
    return migrated if has_same_sources(checkpoint, migrated) else sampler
