"""`wser invite`."""

from pathlib import Path
from typing import Annotated

import typer

from wser.cli.federation_options import StateDirectory
from wser.cli.options import Overwrite
from wser.errors import WserError
from wser.files import reserve_outputs

_ADDRESS_HELP = "Where a coordinator is, or may be later. Repeat it. [default: where DIR listens]"


def invite(
    context: typer.Context,
    state_directory: StateDirectory,
    name: Annotated[str | None, typer.Argument(help="The sensor. Without it, list them.")] = None,
    out: Annotated[Path | None, typer.Option(help="The file. [default: NAME.invitation]")] = None,
    address: Annotated[
        list[str] | None, typer.Option(metavar="HOST:PORT", help=_ADDRESS_HELP)
    ] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Revoke the sensor's key.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write the one file that a sensor needs to join a federation, or revoke it."""
    from wser.federated.coordinator.state_store import CoordinatorStateStore

    state_store = CoordinatorStateStore(state_directory)
    if name is None:
        if revoke or out or address:
            raise WserError(f"name the sensor: `wser invite {state_directory} NAME`")
        print("\n".join(state_store.members.list_names()) or "No sensor is invited.")
    elif revoke:
        state_store.members.revoke(name)
        print(f"Revoked {name}.")
    else:
        state_store.members.check_new_name(name)
        out = out or Path(f"{name}.invitation")
        context.with_resource(reserve_outputs(out, overwrite=overwrite))
        addresses = state_store.invite(name, out, address or []).credentials.addresses
        print(f"Wrote {out}, for {' or '.join(addresses)}. It is a secret key: copy it privately.")
