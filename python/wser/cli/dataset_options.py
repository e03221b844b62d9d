"""The options that select a subset of a dataset's frames."""

from typing import TYPE_CHECKING, Annotated

import typer

from wser.cli.options import create_console
from wser.errors import WserError
from wser.units import parse_range

if TYPE_CHECKING:
    from wser.data.datasets.dataset import Dataset, Rows

SnrRange = Annotated[
    str | None, typer.Option("--snr", metavar="LOW:HIGH", help="Only these SNRs, in dB.")
]
Split = Annotated[str | None, typer.Option(help="train, validation, test or all.")]
Classes = Annotated[
    str | None, typer.Option(metavar="A,B", help="Only these classes, with commas between.")
]


def parse_class_names(classes: str | None) -> list[str] | None:
    return [name.strip() for name in classes.split(",")] if classes else None


def select_dataset_rows(
    dataset: "Dataset", split: str | None, snr: str | None, classes: str | None
) -> "Rows":
    if not dataset.is_complete:
        create_console(stderr=True).print(
            f"{dataset.path} was cut short: using the {len(dataset):,} frames that it has",
            soft_wrap=True,
        )
    rows = dataset.select_rows(split, parse_range(snr) if snr else None, parse_class_names(classes))
    if not len(rows):
        raise WserError(
            f"{dataset.path} has no frames of that split, SNR and class: see `wser inspect`"
        )
    return rows
