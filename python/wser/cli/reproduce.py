"""`wser reproduce`."""

import math
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wser.cli.interrupts import handle_interrupts
from wser.cli.options import AsJson, Device, Threads, create_console, print_json
from wser.errors import WserError
from wser.files import lock_directory

if TYPE_CHECKING:
    from wser.experiments.runner import ExperimentRunner

_MARKER = ".wser-results"
_SCALE_HELP = "reduced, which two cores finish; paper, as published; or check, a few steps."


def reproduce(
    context: typer.Context,
    recipes: Annotated[
        list[str] | None, typer.Argument(help="Names, YAML files, or all. None lists them.")
    ] = None,
    scale: Annotated[str, typer.Option(help=_SCALE_HELP)] = "reduced",
    data: Annotated[
        Path | None, typer.Option(help="The paper's public dataset, instead of generated frames.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The directory for runs and reports.")] = Path(
        "results"
    ),
    seeds: Annotated[int | None, typer.Option(min=1, max=100, help="Runs of each method.")] = None,
    minutes: Annotated[
        float | None, typer.Option(help="Save and stop at the first round's end after this long.")
    ] = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only estimate the duration.")
    ] = False,
    device: Device = "auto",
    threads: Threads = 0,
    as_json: AsJson = False,
) -> None:
    """Rerun the papers' experiments, and write reports. Run it again to resume."""
    import torch

    from wser.engine.device import choose_device, choose_threads
    from wser.experiments.recipe import Experiment
    from wser.experiments.report import write_reports
    from wser.experiments.runner import ExperimentRunner
    from wser.recipes import list_shipped_recipes, load_recipe

    shipped, log = list(list_shipped_recipes(Experiment)), create_console(stderr=True)
    if not recipes:
        for name in shipped:
            print(f"{name:<17}{load_recipe(Experiment, name).title}")
        return
    deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes
    torch.set_num_threads(choose_threads(threads))
    names = [
        recipe_name
        for name in recipes
        for recipe_name in (shipped if name.lower() == "all" else [name])
    ]
    runner_arguments = scale.lower(), out, data, (selected_device := choose_device(device)), seeds
    runners = [
        ExperimentRunner(Path(name).stem.lower(), load_recipe(Experiment, name), *runner_arguments)
        for name in dict.fromkeys(names)
    ]
    if len({runner.name for runner in runners}) < len(runners):
        raise WserError("two recipes have the same name, and so would their reports: rename one")
    if not estimate:
        _claim_output_directory(out)
        context.with_resource(lock_directory(out, "**"))
    remaining_s: dict[Path, float] = {}
    for runner in runners:
        remaining_s |= (runner_remaining_s := runner.estimate_remaining_seconds())
        log.print(
            f"{runner.name}: {len(runner_remaining_s)} runs to do, "
            f"{_format_duration(sum(runner_remaining_s.values()))} on {selected_device}"
        )
    if len(runners) > 1:
        log.print(
            f"In all, with shared runs done once: {_format_duration(sum(remaining_s.values()))}"
        )
    outcome: dict[str, object] = {
        "runs_left": len(remaining_s),
        "seconds_left": sum(remaining_s.values()),
    }
    if not estimate:
        with handle_interrupts():
            is_finished = _run_experiments(runners, deadline)
        outcome = {"finished": is_finished}
        if is_finished:
            report_directory = out / (f"{scale}-{data.stem}" if data else scale).lower()
            outcome["reports"] = write_reports(runners, report_directory)
            log.print(f"Wrote {report_directory}")
        else:
            log.print("Saved. Run the same command to resume.")
    if as_json:
        print_json(outcome)


def _claim_output_directory(directory: Path) -> None:
    """Refuse a `directory` that has other files, because every run overwrites the reports."""
    if directory.exists() and not (directory / _MARKER).exists() and any(directory.iterdir()):
        raise WserError(f"{directory} holds other files: choose another --out")
    directory.mkdir(parents=True, exist_ok=True)
    (directory / _MARKER).touch()


def _format_duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"about {seconds / size:,.0f} {unit}"
    return f"about {seconds:.0f} s"


def _run_experiments(runners: "list[ExperimentRunner]", deadline: float) -> bool:
    """Run seed by seed, so that `--seeds 1` can report early. Return whether all finished."""
    log, has_started = create_console(stderr=True), False
    for seed in range(max(len(runner.seeds) for runner in runners)):
        for runner in runners:
            for method in runner.methods if seed in runner.seeds else ():
                run = runner.get_run(method, seed)
                if not run.get_remaining_fraction():
                    continue
                if has_started and time.monotonic() > deadline:
                    return False
                has_started = True
                with closing(run.run_rounds()) as rounds:
                    for round_number, accuracy in rounds:
                        log.print(
                            f"{runner.name}  {method.name}  seed {seed}  round {round_number} of "
                            f"{runner.budget.rounds}  validation {accuracy:.1%}",
                            soft_wrap=True,
                        )
                        if time.monotonic() > deadline and round_number < runner.budget.rounds:
                            return False
    return True
