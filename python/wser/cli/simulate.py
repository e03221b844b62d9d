"""`wser simulate`."""

import importlib.util
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from wser.cli.federation_options import (
    ClientsPerRound,
    Epochs,
    LearningRate,
    Optimiser,
    apply_options,
)
from wser.cli.options import (
    NETWORK_HELP,
    AsJson,
    Device,
    Overwrite,
    Threads,
    create_console,
    print_json,
)
from wser.errors import WserError, make_unknown_name_error
from wser.files import reserve_outputs

_STRATEGY_HELP = (
    "fedavg, fedprox, fedprox+, fedeamr-cff, fedeamc, decentamc or trimmed-mean; "
    "or, without federating, local-only or centralised."
)
_LEARNING_RATES = {"adam": 0.002, "sgd": 0.02}


def simulate(
    context: typer.Context,
    net: Annotated[str, typer.Option(help=NETWORK_HELP)] = "wsernet",
    strategy: Annotated[str, typer.Option(help=_STRATEGY_HELP)] = "fedavg",
    clients: Annotated[int, typer.Option(help="Up to 100.")] = 5,
    rounds: int = 5,
    frames: Annotated[int, typer.Option(help="In all: 72% train, 8% validate, 20% test.")] = 10_000,
    seed: int = 0,
    transport: Annotated[str, typer.Option(help="local, zmq or flower.")] = "local",
    partition: Annotated[str, typer.Option(help="iid, dirichlet, channel or snr.")] = "iid",
    alpha: Annotated[float, typer.Option(help="Dirichlet's: smaller is more uneven.")] = 0.5,
    data: Annotated[
        str | None, typer.Option(help="A data recipe. [default: rml22 from -6 to 14 dB]")
    ] = None,
    clients_per_round: ClientsPerRound = None,
    epochs: Epochs = None,
    batch: Annotated[int | None, typer.Option(help="Frames in a step. [default: 32]")] = None,
    optimiser: Optimiser = None,
    learning_rate: LearningRate = None,
    compress: Annotated[bool, typer.Option("--compress", help="Send four-bit changes.")] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also run local-only and centralised.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(help="Save accuracy by round as a plot.")] = None,
    out: Annotated[Path | None, typer.Option(help="Save the last model.")] = None,
    device: Device = "auto",
    threads: Threads = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Federate on one machine, from random weights, on generated frames."""
    if transport.lower() == "flower":
        _restart_in_network_namespace()
    import torch

    from wser.engine.device import choose_device, choose_threads
    from wser.engine.export import embed_plugin_graphs
    from wser.federated.strategies import STRATEGIES
    from wser.nets.plugins import is_file_plugin, resolve_network_option
    from wser.recipes import load_recipe
    from wser.reports.federation import format_bytes, format_round_lines, plot_rounds
    from wser.reports.figure import check_image_path
    from wser.signals.source import DataRecipe
    from wser.simulation.runners import BASELINES, FROM_SCRATCH_CONFIG
    from wser.simulation.scenario import Scenario
    from wser.simulation.simulator import Simulation

    strategy, net = strategy.lower(), resolve_network_option(net)
    if strategy not in (names := [*STRATEGIES, *BASELINES]):
        raise make_unknown_name_error("strategy", strategy, names)
    if out and strategy == "local-only":
        raise WserError("local-only ends with a model for each client: leave out --out")
    if is_file_plugin(net) and transport.lower() == "flower":
        raise WserError(
            "Flower's workers do not load network files: install yours as an entry point"
        )
    if plot:
        check_image_path(plot)
    context.with_resource(reserve_outputs(plot, out, overwrite=overwrite))
    if learning_rate is None:
        learning_rate = _LEARNING_RATES.get(str(optimiser).lower())
    training = {"epochs": epochs, "batch": batch, "optimiser": optimiser}
    config = apply_options(
        FROM_SCRATCH_CONFIG,
        strategy=strategy,
        seed=seed,
        compress=compress,
        clients_per_round=clients_per_round,
        training=training | {"learning_rate": learning_rate},
    )
    recipe = load_recipe(DataRecipe, data or ("air" if net == "airnet" else "rml22"))
    if not data and recipe.signals == "rml22":
        recipe = replace(recipe, snr_db=(-6, 14))
    torch.set_num_threads(choose_threads(threads))
    selected_device, batch = choose_device(device), config.training.batch
    scenario = Scenario(
        recipe, net, clients, frames, partition.lower(), alpha, batch, seed, selected_device
    )
    simulation, log = Simulation(scenario, config, rounds), create_console(stderr=as_json)

    def run_strategy(name: str) -> dict[str, Any]:
        def print_round(record: dict[str, Any]) -> None:
            log.print(f"{name}  " + "\n".join(format_round_lines(record)), soft_wrap=True)

        if name in BASELINES:
            return simulation.run_baseline(name, print_round)
        return simulation.run(transport.lower(), print_round)

    reports = [run_strategy(strategy)]
    if out:
        embed_plugin_graphs(scenario.model_runner.to_model_file(simulation.weights)).save(out)
    reports += [run_strategy(name) for name in BASELINES if compare and name != strategy]
    if plot:
        plot_rounds(reports, f"{net}, {clients} clients, {partition}, {frames:,} frames", plot)
    if as_json:
        print_json(reports[0] | ({"compared": reports[1:]} if compare else {}))
        return
    for report in reports:
        print(
            f"{report['strategy']}: {report['accuracy']:.1%} of the test frames, "
            f"{format_bytes(report['bytes'])} sent "
            f"({format_bytes(report['formula_bytes'])} by DecentAMC's formula)"
        )


def _restart_in_network_namespace() -> None:
    """Re-execute this command in a loopback-only network namespace, unless it is in one."""
    from wser.simulation.isolation import is_isolated, wrap_in_network_namespace

    if not all(map(importlib.util.find_spec, ("flwr", "ray"))):
        raise WserError("Flower is not installed: `./run pip install 'flwr[simulation]~=1.42.0'`")
    if not is_isolated():
        arguments = [sys.executable, "-c", "from wser.cli import main; main()", *sys.argv[1:]]
        os.execvp((command := wrap_in_network_namespace(arguments))[0], command)
