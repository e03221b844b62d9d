"""`wser coordinator`."""

from pathlib import Path
from typing import Annotated

import typer

from wser.cli.federation_options import (
    ClientsPerRound,
    Epochs,
    LearningRate,
    Optimiser,
    StateDirectory,
    apply_options,
)
from wser.cli.options import Device, Threads
from wser.errors import WserError

_STRATEGY_HELP = "fedavg, fedprox, fedprox+, fedeamr-cff, fedeamc, decentamc or trimmed-mean."
_LISTEN_HELP = "0.0.0.0:5570 lets other machines in. [default: 127.0.0.1:5570]"


def coordinator(
    state_directory: StateDirectory,
    model: Annotated[str | None, typer.Option(help="The model that a new DIR starts from.")] = None,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help=_LISTEN_HELP)] = None,
    rounds: Annotated[int, typer.Option(min=0, help="End after this round; 0 for never.")] = 0,
    strategy: Annotated[str | None, typer.Option(help=_STRATEGY_HELP)] = None,
    quorum: Annotated[
        int | None, typer.Option(help="The minimum number of updates in a round. [default: 2]")
    ] = None,
    deadline: Annotated[
        float | None, typer.Option(help="Seconds after which a quorum ends a round. [default: 300]")
    ] = None,
    pause: Annotated[
        float | None, typer.Option(help="Seconds between rounds. [default: 10]")
    ] = None,
    clients_per_round: ClientsPerRound = None,
    epochs: Epochs = None,
    optimiser: Optimiser = None,
    learning_rate: LearningRate = None,
    compress: Annotated[bool | None, typer.Option(help="Send four-bit changes.")] = None,
    validation: Annotated[
        Path | None, typer.Option(help="A dataset to validate on, instead of generated frames.")
    ] = None,
    seed: int | None = None,
    prepare: Annotated[bool, typer.Option("--prepare", help="Set DIR up, and end.")] = False,
    roll_back: Annotated[
        int | None, typer.Option(metavar="ROUND", help="Go back to that round's model, and end.")
    ] = None,
    device: Device = "auto",
    threads: Threads = 0,
) -> None:
    """Coordinate a federation. DIR keeps the settings and every round, so a rerun resumes."""
    import torch

    from wser.engine.device import choose_device, choose_threads
    from wser.federated.coordinator.service import Coordinator, load_validation_frames
    from wser.federated.coordinator.state_store import CoordinatorSettings, CoordinatorStateStore
    from wser.federated.strategies import get_strategy_class
    from wser.files import lock_directory
    from wser.nets.model_file import read_model
    from wser.reports.federation import format_event

    torch.set_num_threads(choose_threads(threads))
    existing_store = (
        CoordinatorStateStore(state_directory)
        if CoordinatorStateStore.exists(state_directory) or not model
        else None
    )
    initial_model = existing_store.read_model(0) if existing_store else read_model(model or "")
    if existing_store and model and read_model(model).weights_hash != initial_model.weights_hash:
        raise WserError(
            f"{state_directory} began from another model: leave out --model, or use a new DIR"
        )
    federation_options = {
        "strategy": strategy,
        "quorum": quorum,
        "deadline_s": deadline,
        "clients_per_round": clients_per_round,
        "compress": compress,
        "seed": seed,
        "training": {"epochs": epochs, "optimiser": optimiser, "learning_rate": learning_rate},
    }
    settings = apply_options(
        existing_store.read_settings() if existing_store else CoordinatorSettings(),
        listen=listen,
        pause_s=pause,
        validation=validation and str(validation.absolute()),
        plan=federation_options,
    )
    selected_device = choose_device(device)
    get_strategy_class(settings.plan.strategy)
    if validation or not existing_store:
        load_validation_frames(settings, initial_model.info)  # fails before anything is stored
    state_store = existing_store or CoordinatorStateStore.create(
        state_directory, initial_model, settings
    )
    with lock_directory(state_store.path):
        state_store.save_settings(settings)
        if roll_back is not None:
            state_store.roll_back(roll_back)
            print(f"The global model is that of round {roll_back} again. Start the coordinator.")
            return
        if not state_store.members.list_names():
            print(f"Invite each sensor with `wser invite {state_directory} NAME`.", flush=True)
        if not prepare:
            Coordinator(
                state_store, lambda event: print(format_event(event), flush=True), selected_device
            ).serve(rounds)
            print(f"Finished. The model is {state_directory / 'model.safetensors'}")
