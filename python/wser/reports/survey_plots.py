"""The images of a survey's page, as data URIs. No text from a log is drawn."""

import base64
import io
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.image import imsave
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from wser.data.recordings import open_recording
from wser.emissions.timing import Intervals, merge_intervals
from wser.errors import WserError
from wser.reports.spectrogram import compute_levels_db
from wser.reports.survey import Survey, Transmitter

_COLUMN_COUNT, _ROW_COUNT, _TIMELINE_COLUMN_COUNT = 480, 240, 320
_MIN_OCCUPANCY_PERCENT = 0.01
_MAX_LABEL_COUNT = 40
_ACTIVE_COLOUR, _IDLE_COLOUR, _OUTAGE_COLOUR = (20, 80, 160), (240, 244, 250), (240, 170, 160)
_MAX_THUMBNAIL_SAMPLES, _THUMBNAIL_RANGE_DB = 2**24, 50
_MAX_THUMBNAIL_ATTEMPTS = 5
_SECONDS_PER_DAY = 86_400


def _encode_image(data: bytes, media_type: str) -> str:
    return f"data:image/{media_type};base64,{base64.b64encode(data).decode()}"


def _encode_pixels(pixels: NDArray[np.uint8]) -> str:
    imsave(file := io.BytesIO(), pixels, format="png")
    return _encode_image(file.getvalue(), "png")


def _get_time_edges(survey: Survey, column_count: int) -> NDArray[np.float64]:
    start_s = survey.reception.start_s
    return np.linspace(start_s, max(survey.reception.stop_s, start_s + 0.01), column_count + 1)


def _compute_fractions(intervals: Intervals, edges: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.diff(intervals.measure_before(edges)) / np.diff(edges)


def find_outage_columns(
    survey: Survey, column_count: int = _TIMELINE_COLUMN_COUNT
) -> NDArray[np.bool_]:
    times = np.array([outage[:2] for _, outage in survey.reception.list_outages()]).reshape(-1, 2)
    return _compute_fractions(merge_intervals(*times.T), _get_time_edges(survey, column_count)) > 0


def compute_occupancy(survey: Survey, low_hz: float, high_hz: float) -> NDArray[np.float64]:
    """Return the fraction of the time that each cell is occupied: [frequencies, times]."""
    rows, edges = survey.log.emissions, _get_time_edges(survey, _COLUMN_COUNT)
    first_rows, last_rows = (
        ((rows["centre_hz"] + side * rows["width_hz"] - low_hz) / (high_hz - low_hz) * _ROW_COUNT)
        .clip(0, _ROW_COUNT - 1)
        .astype(np.int16)
        for side in (-0.5, 0.5)
    )
    order = np.argsort(rows["time_s"], kind="stable")
    starts, stops = rows["time_s"][order], (rows["time_s"] + rows["duration_s"])[order]
    first_rows, last_rows = first_rows[order], last_rows[order]
    masks = ((first_rows <= row) & (row <= last_rows) for row in range(_ROW_COUNT))
    return np.array(
        [_compute_fractions(merge_intervals(starts[mask], stops[mask]), edges) for mask in masks]
    )


def plot_occupancy(survey: Survey, is_tuned: bool) -> str:
    """Plot the band that has the transmitters, and mark each with its number."""
    summaries = [transmitter.summary for transmitter in survey.transmitters]
    low_hz = min(item.cluster.low_hz - item.cluster.width_hz for item in survey.transmitters)
    high_hz = max(item.cluster.high_hz + item.cluster.width_hz for item in survey.transmitters)
    percent = 100 * compute_occupancy(survey, low_hz, high_hz)
    percent = np.where(percent > 0, percent.clip(_MIN_OCCUPANCY_PERCENT, 100), 0)
    percent = np.ma.masked_equal(maximum_filter(percent, (2, 1)), 0)  # so that no line is lost
    unit, unit_hz = ("MHz", 1e6) if max(-low_hz, high_hz) >= 1e6 else ("kHz", 1e3)
    figure = Figure((12, 5), layout="constrained")
    axes, edges = figure.subplots(), _get_time_edges(survey, _COLUMN_COUNT)
    if survey.log.has_utc:
        edges = edges / _SECONDS_PER_DAY
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        edges = edges - edges[0]
    extent = edges[0], edges[-1], low_hz / unit_hz, high_hz / unit_hz
    is_outage = find_outage_columns(survey, _COLUMN_COUNT)[None, :, None]
    background = np.where(is_outage, _OUTAGE_COLOUR, 255).astype(np.uint8)
    for pixels, norm in ((background, None), (percent, LogNorm(_MIN_OCCUPANCY_PERCENT, 100))):
        image = axes.imshow(
            pixels,
            "viridis_r",
            norm,
            aspect="auto",
            interpolation="none",
            origin="lower",
            extent=extent,
        )
    figure.colorbar(image, label="Occupancy (%)", format="%g", pad=0.02)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_xlabel("Time (UTC)" if survey.log.has_utc else "Time (s)")
    axes.set_ylabel(f"{'Frequency' if is_tuned else 'Offset'} ({unit})")
    groups = [summaries[:1]]  # that share a line of text
    for summary in summaries[1:]:
        if (
            summary["centre_hz"] - groups[-1][0]["centre_hz"]
            > (high_hz - low_hz) / _MAX_LABEL_COUNT
        ):
            groups.append([])
        groups[-1].append(summary)
    axes.secondary_yaxis("right").set_yticks(
        [group[0]["centre_hz"] / unit_hz for group in groups],
        [f"#{g[0]['id']}" + f"\N{EN DASH}{g[-1]['id']}" * (len(g) > 1) for g in groups],
        fontsize=7,
    )
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return _encode_image(file.getvalue(), "svg+xml")


def plot_timeline(survey: Survey, transmitter: Transmitter, is_outage: NDArray[np.bool_]) -> str:
    """Return one row of pixels, which the page stretches."""
    edges = _get_time_edges(survey, len(is_outage))
    is_active = _compute_fractions(transmitter.cluster.bursts, edges) > 0
    colours = np.array([_IDLE_COLOUR, _OUTAGE_COLOUR, _ACTIVE_COLOUR], np.uint8)
    return _encode_pixels(colours[None, np.where(is_active, 2, is_outage)])


def _plot_recording(path: Path) -> str | None:
    try:
        if path.suffix != ".sigmf-meta" or not path.is_file():
            return None
        recording = open_recording(path)
        if not 4 <= recording.sample_count <= _MAX_THUMBNAIL_SAMPLES:
            return None
        levels_db = compute_levels_db(recording)
    except (WserError, OSError, ValueError):
        return None
    steps = np.maximum(1, np.array(levels_db.shape) // (32, 64))
    levels_db = maximum_filter(levels_db, steps)[:: -steps[0], :: steps[1]]
    brightness = 1 + (levels_db - levels_db.max()) / _THUMBNAIL_RANGE_DB
    return _encode_pixels(colormaps["viridis"](brightness, bytes=True))


def plot_saved_bursts(survey: Survey, transmitter: Transmitter, count: int) -> dict[Path, str]:
    """Return spectrograms of the last `count` saved bursts. Unreadable files are left out."""
    log = survey.log
    thumbnails: dict[Path, str] = {}
    saved = [index for index in transmitter.indices.tolist() if index in log.iq_paths]
    for index in saved[: -count - _MAX_THUMBNAIL_ATTEMPTS : -1]:
        path = Path(log.iq_paths[index])
        log_directory = log.runs[int(log.emissions["run"][index])].path.parent
        # The log and the directory may have been copied together from another computer.
        for candidate in (log_directory / path, log_directory / path.parent.name / path.name):
            if len(thumbnails) < count and (image := _plot_recording(candidate)):
                thumbnails[candidate] = image
                break
    return thumbnails
