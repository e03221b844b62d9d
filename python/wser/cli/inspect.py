"""`wser inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from wser.cli.dataset_options import Classes, SnrRange, Split, select_dataset_rows
from wser.cli.options import AsJson, Overwrite, create_console, print_json
from wser.files import reserve_outputs


def inspect(
    context: typer.Context,
    data: Annotated[Path, typer.Argument(help="A dataset file, in any of the formats.")],
    plot: Annotated[
        Path | None,
        typer.Option(help="Save waveforms, spectra and constellations, at the highest SNR."),
    ] = None,
    snr: SnrRange = None,
    split: Split = None,
    classes: Classes = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Count a dataset's frames by class and SNR, and draw some."""
    from wser.data.datasets import open_dataset
    from wser.reports.dataset_summary import format_summary, summarise_dataset

    context.with_resource(reserve_outputs(plot, overwrite=overwrite))
    with open_dataset(data) as dataset:
        rows = select_dataset_rows(dataset, split, snr, classes)
        summary = summarise_dataset(dataset, rows)
        if plot:
            from wser.reports.dataset_plot import plot_dataset

            plot_dataset(dataset, rows, plot)
    if as_json:
        print_json(summary)
    else:
        create_console().print(format_summary(summary))
