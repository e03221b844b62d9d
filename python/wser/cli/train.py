"""`wser train`."""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from wser.cli.interrupts import handle_interrupts
from wser.cli.options import (
    NETWORK_HELP,
    AsJson,
    Device,
    Overwrite,
    Threads,
    create_console,
    create_progress_bar,
    print_json,
)
from wser.errors import WserError
from wser.files import lock_output, reserve_outputs

_LOG_INTERVAL_S = 60


def train(
    context: typer.Context,
    recipe: Annotated[
        str,
        typer.Argument(help="lite, wsernet, air, detector, another recipe, or a YAML file."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The model file [default: RECIPE.safetensors]")
    ] = None,
    net: Annotated[str | None, typer.Option(help=f"{NETWORK_HELP} [default: the recipe's]")] = None,
    dataset: Annotated[Path | None, typer.Option(help="A dataset file to train on.")] = None,
    start: Annotated[str | None, typer.Option(help="The model to fine-tune.")] = None,
    frames: Annotated[int | None, typer.Option(help="Frames to train on, in all.")] = None,
    seed: Annotated[int | None, typer.Option(help="Instead of the recipe's seed.")] = None,
    audio: Annotated[Path | None, typer.Option(help="A sound file for AM and FM to send.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Save and stop after this long.")] = None,
    device: Device = "auto",
    threads: Threads = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Train a model. Run it again to resume."""
    import torch

    from wser.engine.device import choose_device, choose_threads
    from wser.nets.model_file import DETECTOR
    from wser.nets.plugins import resolve_network_option
    from wser.recipes import load_recipe
    from wser.training import loop
    from wser.training.detector import SceneSampler, package_detector, train_detector
    from wser.training.migration import migrate_sampler
    from wser.training.package import package_model
    from wser.training.recipe import TrainingRecipe
    from wser.training.sampling.sampler import TrainingDataSampler

    config = load_recipe(TrainingRecipe, recipe)
    if net:
        config = replace(config, network=resolve_network_option(net))
    if start:
        config = replace(config, start=start, folded=config.folded and not dataset)
    if dataset:  # it replaces generated frames, unless they are for rehearsal
        config = replace(config, dataset=str(dataset))
        config = config if config.start else replace(config, data=None, scenes=None, emphasis=())
    config = replace(
        config,
        frames=config.frames if frames is None else frames,
        seed=config.seed if seed is None else seed,
    )
    if audio:
        if not config.data and not config.scenes:
            raise WserError("--audio is for generated frames, and this run has none")
        config = replace(
            config,
            data=config.data and replace(config.data, audio=str(audio)),
            scenes=config.scenes and replace(config.scenes, audio=str(audio)),
        )
    if recipe.lower() == "finetune" and not dataset:
        raise WserError("finetune needs frames to learn: give --dataset, from `wser harvest`")
    out = out or Path(f"{Path(recipe).stem}.safetensors")
    context.with_resource(reserve_outputs(out, overwrite=overwrite))
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    context.with_resource(lock_output(checkpoint))
    selected_device, log = torch.device(choose_device(device)), create_console(stderr=True)
    torch.set_num_threads(choose_threads(threads))
    data = SceneSampler(config) if config.network == DETECTOR else TrainingDataSampler(config)
    if isinstance(data, TrainingDataSampler):
        data = migrate_sampler(data, checkpoint)
        if data.initial_model and data.initial_model.has_enhancer and not data.has_clean:
            log.print("The data has no clean frames, so the enhancer stays as it is")
        if data.occupancy_warning:
            log.print(f"Warning: {data.occupancy_warning}", soft_wrap=True)
    log.print(
        f"{'Resuming' if checkpoint.exists() else 'Training'} {config.network} on {selected_device}"
    )

    with handle_interrupts(), create_progress_bar() as progress:
        task, last_log_time = progress.add_task("", total=config.steps), time.monotonic()

        def report_progress(steps: int, loss: float) -> None:
            nonlocal last_log_time
            progress.update(task, completed=steps, description=f"loss {loss:.3f}")
            if progress.disable and time.monotonic() - last_log_time > _LOG_INTERVAL_S:
                last_log_time = time.monotonic()
                log.print(f"step {steps} of {config.steps}, loss {loss:.3f}")

        limit_s, model = math.inf if minutes is None else 60 * minutes, None
        if isinstance(data, SceneSampler):
            if detector := train_detector(
                data, checkpoint, selected_device, report_progress, limit_s
            ):
                log.print("Measuring recall")
                model = package_detector(detector, data, selected_device)
        elif network := loop.train(data, checkpoint, selected_device, report_progress, limit_s):
            log.print("Calibrating int8 and measuring accuracy")
            model = package_model(network, data, selected_device)

    if model is None:
        report: dict[str, object] = {"finished": False, "checkpoint": str(checkpoint)}
        summary = f"Saved {checkpoint}. Run the same command to resume."
    else:
        model.save(out)
        checkpoint.unlink()
        report = {"finished": True, "model": str(out), "accuracy": model.info.accuracy}
        metric_name = "recall" if config.network == DETECTOR else "accuracy"
        summary = f"Wrote {out}. Validation {metric_name}: " + ", ".join(
            f"{value:.1%} in {precision}" for precision, value in model.info.accuracy.items()
        )
        if not model.info.accuracy:
            summary = (
                f"Wrote {out}. Accuracy not measured: {config.dataset} has no validation frames"
            )
    if as_json:
        print_json(report)
    else:
        print(summary)
