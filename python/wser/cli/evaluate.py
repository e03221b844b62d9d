"""`wser evaluate`."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from wser.cli.dataset_options import Classes, SnrRange, parse_class_names, select_dataset_rows
from wser.cli.interrupts import handle_interrupts
from wser.cli.options import (
    AsJson,
    Device,
    Overwrite,
    Precision,
    Threads,
    create_console,
    print_json,
)
from wser.errors import WserError
from wser.files import reserve_outputs
from wser.units import parse_range

if TYPE_CHECKING:
    from wser.data.datasets import Dataset, LabelledFrames
    from wser.engine.model import Model


class _TestSet(NamedTuple):
    slices: Iterator["LabelledFrames"]
    split: str | None  # None for generated frames
    occupancy: float | None
    trained_models: list["Model"]  # those that were trained on frames of `split`


def evaluate(
    context: typer.Context,
    data: Annotated[str, typer.Argument(help="A dataset file, or a recipe for fresh frames.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A name or a file; repeat to compare. [default: wsernet]"),
    ] = None,
    snr: SnrRange = None,
    split: Annotated[
        str | None,
        typer.Option(help="train, validation, test or all. [default: held-out frames]"),
    ] = None,
    classes: Classes = None,
    plot: Annotated[
        Path | None, typer.Option(help="Save accuracy by SNR and confusion here.")
    ] = None,
    frames_per_cell: Annotated[
        int, typer.Option(min=1, max=10_000, help="For a recipe: frames of each class at each SNR.")
    ] = 200,
    device: Device = "auto",
    precision: Precision = "auto",
    threads: Threads = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Measure models' accuracy on labelled frames."""

    from wser import load
    from wser.reports.evaluation import build_evaluation_table, plot_evaluation
    from wser.training.metrics import ModelEvaluator

    if plot:
        from wser.reports.figure import check_image_path

        check_image_path(plot)
        context.with_resource(reserve_outputs(plot, overwrite=overwrite))
    scores = [
        ModelEvaluator(load(name, device, precision, threads)) for name in model or ["wsernet"]
    ]
    suffix = Path(data).suffix.lower()
    if suffix in (".yaml", ".yml") or not (suffix or Path(data).is_file()):
        test_set = _generate_test_set(data, frames_per_cell, snr, classes)
    else:
        from wser.data.datasets import open_dataset

        context.with_resource(handle_interrupts())
        dataset = context.with_resource(open_dataset(data))
        models = [score.model for score in scores]
        test_set = _select_test_set(dataset, models, split, snr, classes)
    data_hash = hashlib.sha256()
    for frames in test_set.slices:
        _update_hash(data_hash, frames)
        for score in scores:
            _check_frame_length(data, frames, score.model)
            score.add(frames)
    source: dict[str, Any] = {"split": test_set.split, "data_hash": data_hash.hexdigest()[:16]}
    reports = [
        score.build_report() | source | _check_validity(score.model, test_set) for score in scores
    ]
    for report in reports:
        for warning in report["warnings"]:
            create_console(stderr=True).print(
                f"Warning: {report['model']}: {warning}", soft_wrap=True
            )
    if as_json:
        print_json(reports[0] | ({"models": reports} if len(reports) > 1 else {}))
    else:
        create_console().print(build_evaluation_table(reports))
    if plot:
        plot_evaluation(reports, plot)


def _check_frame_length(data: str, frames: "LabelledFrames", model: "Model") -> None:
    if (length := frames.iq.shape[1]) != model.frame_length:
        raise WserError(
            f"{data} has frames of {length} samples, and model {model.name} takes "
            f"{model.frame_length}: choose another --model"
        )


def _update_hash(data_hash: "hashlib._Hash", frames: "LabelledFrames") -> None:
    """Add each frame's class name and samples, so that the slicing does not affect the hash."""
    names = [name.lower().encode() for name in frames.classes]
    for label, samples in zip(frames.label, frames.iq, strict=True):
        data_hash.update(names[label] + samples.tobytes())


def _check_validity(model: "Model", test_set: _TestSet) -> dict[str, Any]:
    """Return the report's keys that say why its accuracy may mislead."""
    from wser.data.datasets.occupancy import describe_occupancy_mismatch

    mismatch = describe_occupancy_mismatch(test_set.occupancy, model.info.occupancy)
    includes_training_frames = model in test_set.trained_models
    overlap = includes_training_frames and "this is not held-out accuracy: it has training frames"
    return {
        "includes_training_frames": includes_training_frames,
        "occupancy_mismatch": bool(mismatch),
        "warnings": [warning for warning in (overlap, mismatch) if warning],
    }


def _select_test_set(
    dataset: "Dataset",
    models: list["Model"],
    split: str | None,
    snr: str | None,
    classes: str | None,
) -> _TestSet:
    """Without `split`, take the first candidate split that no model was trained on."""
    from wser.data.datasets.occupancy import get_occupancy
    from wser.training.sampling.provenance import contains_training_frames

    candidates = ["all", "test", "validation"]
    if dataset.has_split and len(dataset.select_rows("test")):
        candidates = ["test"]
    for candidate in [split.lower()] if split else candidates:
        # The whole split: fingerprints are a sample, which a narrow selection could miss.
        split_rows = dataset.select_rows(candidate)
        trained_models = [
            model for model in models if contains_training_frames(dataset, split_rows, model.info)
        ]
        if split or (len(split_rows) and not trained_models) or not len(dataset):
            slices = dataset.read_slices(select_dataset_rows(dataset, candidate, snr, classes))
            return _TestSet(slices, candidate, get_occupancy(dataset), trained_models)
    raise WserError(
        f"{dataset.path} has no held-out split, and a model was trained on its frames: "
        "evaluate on other data, or pass --split all to score training frames"
    )


def _generate_test_set(name: str, count: int, snr: str | None, classes: str | None) -> _TestSet:
    from wser.data.generation import generate_frames
    from wser.recipes import load_recipe
    from wser.signals.random_generator import RandomStreamId
    from wser.signals.source import DataRecipe

    recipe = load_recipe(DataRecipe, name)
    low, high = parse_range(snr) if snr else recipe.snr_db
    if not (snrs_db := [snr_db for snr_db in recipe.snrs_db if low <= snr_db <= high]):
        raise WserError(f"{name} has SNRs from {recipe.snr_db[0]} to {recipe.snr_db[1]} dB only")
    recipe = replace(
        recipe,
        classes=tuple(parse_class_names(classes) or recipe.classes),
        snr_db=(snrs_db[0], snrs_db[-1]),
        frames_per_cell=count,
    )
    return _TestSet(
        generate_frames(recipe, use=RandomStreamId.EVALUATION), None, recipe.occupancy, []
    )
