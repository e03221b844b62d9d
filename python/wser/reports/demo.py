"""The table and the plot of `wser demo`."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.table import Column, Table

from wser.reports.figure import create_figure_file

Frames = NDArray[np.complex64]  # [..., frames, length]

_SHOWN_SAMPLES = 64


def build_demo_table(rows: list[dict[str, Any]]) -> Table:
    numeric_columns = (Column(name, justify="right") for name in ("Confidence", "Denoising gain"))
    table = Table("Sent", "Decided", *numeric_columns, box=None)
    for row in rows:
        gain = f"{row['denoising_gain_db']:.1f} dB"
        table.add_row(row["sent"], row["decided"], f"{row['confidence']:.0%}", gain)
    return table


def plot_demo(
    rows: list[dict[str, Any]], clean: Frames, noisy: Frames, enhanced: Frames, path: Path
) -> None:
    """Save the start of each signal's frame of median power, before and after the Enhancer."""
    with create_figure_file(path, 12, 1.9 * ((len(rows) + 1) // 2)) as figure:
        grid = figure.subplots((len(rows) + 1) // 2, 2, sharex=True, squeeze=False)
        for index, (row, axes) in enumerate(zip(rows, grid.flat, strict=False)):
            powers = (np.abs(clean[index]) ** 2).mean(1)
            selection = index, np.argsort(powers)[len(powers) // 2], slice(_SHOWN_SAMPLES)
            axes.plot(clean[selection].real, color="0.8", linewidth=4, label="Sent")
            axes.plot(noisy[selection].real, ".", color="tab:red", markersize=4, label="Received")
            axes.plot(enhanced[selection].real, color="tab:blue", linewidth=1.2, label="Denoised")
            title = f"{row['sent']}: decided {row['decided']} ({row['confidence']:.0%})"
            axes.set_title(f"{title}, gain {row['denoising_gain_db']:.1f} dB", fontsize=10)
            axes.set_yticks([])
        figure.supxlabel("Sample (in-phase part)", fontsize=10)
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
