"""`wser client`."""

import threading
from pathlib import Path
from typing import Annotated, Any

import typer

from wser.cli.options import Device, Threads
from wser.errors import WserError

_STATE_HELP = "Where to keep the latest model. [default: NAME.state, beside the invitation]"


def client(
    invitation: Annotated[Path, typer.Argument(help="The file from `wser invite`.")],
    dataset: Annotated[Path, typer.Argument(help="The labelled frames to train on.")],
    state: Annotated[Path | None, typer.Option(metavar="DIR", help=_STATE_HELP)] = None,
    share_features: Annotated[
        bool, typer.Option("--share-features", help="Agree to send FedeAMR-CFF's feature vectors.")
    ] = False,
    device: Device = "auto",
    threads: Threads = 0,
) -> None:
    """Join a federation with a dataset file, until its coordinator has finished."""
    import torch

    from wser.data.datasets import open_dataset
    from wser.engine.device import choose_device, choose_threads
    from wser.federated.client.sensor import Sensor
    from wser.federated.client.sensor_state import SensorState
    from wser.federated.frames import read_shard
    from wser.federated.protocol.invitation import read_invitation

    parsed_invitation = read_invitation(invitation)
    sensor_state, shard = (
        SensorState(parsed_invitation, invitation, state),
        read_shard(dataset, parsed_invitation.model),
    )
    torch.set_num_threads(choose_threads(threads))
    sensor = Sensor(
        parsed_invitation, sensor_state, lambda: shard, share_features, choose_device(device)
    )
    print(f"{parsed_invitation.name} has {len(shard.training.label):,} training frames", flush=True)
    known_classes = {name.lower() for name in parsed_invitation.model.classes}
    with open_dataset(dataset) as file:
        if unknown_classes := [name for name in file.classes if name.lower() not in known_classes]:
            print(f"Leaving out classes that the federation lacks: {', '.join(unknown_classes)}")
    stop_event, last_line = threading.Event(), ""

    def print_status(status: dict[str, Any]) -> None:
        nonlocal last_line
        if sensor.is_refused:
            raise WserError(f"{status['detail']}: ask for a new one")
        if sensor.connection.is_finished:
            stop_event.set()
        elif (line := f"{status['state']}: {status['detail']}") != last_line:
            print(last_line := line, flush=True)

    sensor.run(stop_event, print_status)
    print(f"Finished. The model is {sensor_state.model_path}")
