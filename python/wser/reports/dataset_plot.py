"""The plot of `wser inspect`: a waveform, a spectrum and a constellation for each class."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from wser.data.datasets import Dataset, LabelledFrames
from wser.data.datasets.dataset import Rows
from wser.errors import WserError
from wser.reports.figure import create_figure_file

MAX_CLASS_COUNT = 48
_FRAME_COUNT, _SHOWN_SAMPLES, _MAX_POINTS = 64, 128, 1024
_MAX_GRID_ROWS = 12


def plot_dataset(dataset: Dataset, rows: Rows, path: Path) -> None:
    labels = np.unique(dataset.label[rows])
    if len(labels) > MAX_CLASS_COUNT:
        raise WserError(
            f"a plot shows at most {MAX_CLASS_COUNT} classes: choose some with --classes"
        )
    column_count = max(min(2, len(labels) // 3), math.ceil(len(labels) / _MAX_GRID_ROWS))
    grid_row_count = math.ceil(len(labels) / column_count)
    with create_figure_file(path, 7.5 * column_count, 0.6 + 1.6 * grid_row_count) as figure:
        figure.suptitle(f"{dataset.path.name}, at unit power")
        grid = figure.subplots(
            grid_row_count, 3 * column_count, squeeze=False, width_ratios=[3, 2, 1.2] * column_count
        )
        panels = grid.reshape(-1, 3)
        for label, axes in zip(labels, panels, strict=False):
            class_rows = rows[dataset.label[rows] == label]
            highest_snr_indices = np.argsort(-dataset.snr_db[class_rows], kind="stable")[
                :_FRAME_COUNT
            ]
            _draw_class(dataset.read(class_rows[highest_snr_indices]), *axes)
        for unused in panels[len(labels) :].flat:
            unused.set_axis_off()


def _draw_class(frames: LabelledFrames, waveform: Any, spectrum: Any, constellation: Any) -> None:
    iq = np.nan_to_num(frames.iq, posinf=0, neginf=0).astype(np.complex128)
    iq /= np.sqrt((np.abs(iq) ** 2).mean(1, keepdims=True)).clip(1e-100)
    name, snr_db = frames.classes[frames.label[0]], frames.snr_db[0]
    waveform.plot(iq[0, :_SHOWN_SAMPLES].real, lw=0.8)
    waveform.plot(iq[0, :_SHOWN_SAMPLES].imag, lw=0.8)
    title = name if np.isnan(snr_db) else f"{name} at {snr_db:.0f} dB"
    waveform.set_title(f"{title}: I and Q", loc="left", size=9, weight="bold")

    window = np.hanning(iq.shape[1] + 2)[1:-1]
    density = (np.abs(np.fft.fft(iq * window)) ** 2).mean(0) / (window @ window)
    frequency = np.fft.fftshift(np.fft.fftfreq(iq.shape[1]))
    spectrum.plot(frequency, 10 * np.log10(np.fft.fftshift(density).clip(1e-9)), lw=0.8)
    spectrum.set(xlim=(-0.5, 0.5), ylim=(-45, 30))
    spectrum.set_title("Mean spectrum (dB, cycles a sample)", size=8)

    points = iq[0, :_MAX_POINTS]
    constellation.plot(points.real, points.imag, ".", ms=2)
    constellation.set(xlim=(-2.5, 2.5), ylim=(-2.5, 2.5), xticks=[], yticks=[], aspect="equal")
    constellation.set_title("Q against I", size=8)
    for axes in (waveform, spectrum):
        axes.tick_params(labelsize=7)
