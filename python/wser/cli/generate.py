"""`wser generate`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from wser.cli.interrupts import handle_interrupts
from wser.cli.options import AsJson, Device, Overwrite, Threads, create_progress_bar, print_json
from wser.errors import WserError
from wser.files import refuse_existing

_EXPORTED_SUFFIXES = (".pkl", ".pickle", ".npz", ".sigmf", ".sigmf-meta", ".sigmf-data")


def generate(
    recipe: Annotated[
        str, typer.Argument(help="rml22, rml2016-like, rml2018-like, air, or a YAML file.")
    ],
    out: Annotated[Path, typer.Argument(help="The HDF5 file to write, such as rml22.h5.")],
    frames_per_cell: Annotated[
        int | None, typer.Option(help="Frames of each class at each SNR, instead of the recipe's.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Instead of the recipe's seed.")] = None,
    audio: Annotated[Path | None, typer.Option(help="A sound file for AM and FM to send.")] = None,
    device: Device = "auto",
    threads: Threads = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Generate a dataset from a recipe."""
    if out.suffix.lower() in _EXPORTED_SUFFIXES:
        raise WserError(
            f"{out}: generate writes HDF5: name it .h5, then convert with `wser export`"
        )
    refuse_existing(out, overwrite)

    from wser.data.generation import count_frames, write_dataset
    from wser.engine.device import choose_device, choose_threads
    from wser.recipes import load_recipe
    from wser.signals.source import DataRecipe

    overrides: dict[str, Any] = {
        "frames_per_cell": frames_per_cell,
        "seed": seed,
        "audio": audio and str(audio),
    }
    data_recipe = load_recipe(DataRecipe, recipe)
    data_recipe = replace(
        data_recipe, **{field: value for field, value in overrides.items() if value is not None}
    )
    selected_device, thread_count, frame_count = (
        choose_device(device),
        choose_threads(threads),
        count_frames(data_recipe),
    )
    start_time = time.perf_counter()
    with handle_interrupts(), create_progress_bar() as progress:
        task = progress.add_task(f"{frame_count:,} frames", total=frame_count)
        write_dataset(
            data_recipe,
            out,
            selected_device,
            thread_count,
            overwrite,
            lambda written_count: progress.update(task, completed=written_count),
        )
    seconds = time.perf_counter() - start_time
    if as_json:
        print_json(
            {"path": str(out), "frames": frame_count, "device": selected_device, "seconds": seconds}
        )
    else:
        print(f"Wrote {frame_count:,} frames to {out} in {seconds:.1f} s on {selected_device}.")
