"""Options that the federation's commands share."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from wser.recipes import R

StateDirectory = Annotated[
    Path, typer.Argument(metavar="DIR", help="The coordinator's state directory.")
]
ClientsPerRound = Annotated[
    int | None, typer.Option(help="Clients to sample in each round. [default: 0, for all]")
]
Epochs = Annotated[int | None, typer.Option(help="Of each client in a round. [default: 1]")]
Optimiser = Annotated[str | None, typer.Option(help="muon, adam or sgd. [default: muon]")]
LearningRate = Annotated[float | None, typer.Option(help="Of the clients' optimiser.")]


def apply_options(recipe: "R", **options: Any) -> "R":
    """Return the recipe with the options that were given, checked as a file's fields are."""
    from wser.recipes import parse_recipe

    def merge_fields(fields: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        return fields | {
            key: merge_fields(fields[key], value) if isinstance(value, dict) else value
            for key, value in changes.items()
            if value is not None
        }

    return parse_recipe(type(recipe), merge_fields(asdict(recipe), options))
