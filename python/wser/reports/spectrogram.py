"""A recording's spectrogram, with a labelled box around each emission."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox
from numpy.typing import NDArray
from scipy import fft

from wser.data.recordings import Recording
from wser.dsp.tuner import replace_non_finite
from wser.emissions.annotations import format_emission_name
from wser.emissions.schema import Emission
from wser.reports.figure import create_figure_file

_MAX_COLUMNS, _MAX_BINS = 1000, 1024
_MAX_BOXES = 200  # the largest
_SMALL_BOX_PIXELS = 40


def compute_levels_db(recording: Recording) -> NDArray[np.float64]:
    """Return mean power [bins, columns], lowest frequency first, in bounded memory."""
    count = recording.sample_count
    bins = min(_MAX_BINS, 2 ** max(1, int(np.log2(count) / 2)), count)
    rows = count // bins
    sums = np.zeros((min(rows, _MAX_COLUMNS), bins))
    counts, remainder, spectrum_count = np.zeros(len(sums)), np.empty(0, np.complex64), 0
    for chunk in recording.read_chunks():
        joined = np.concatenate([remainder, replace_non_finite(chunk)])
        complete, remainder = np.split(joined, [len(joined) // bins * bins])
        power = (
            np.abs(fft.fft(complete.reshape(-1, bins) * np.hanning(bins).astype(np.float32))) ** 2
        )
        columns, start_indices, sizes = np.unique(
            (spectrum_count + np.arange(len(power))) * len(sums) // rows,
            return_index=True,
            return_counts=True,
        )
        if len(power):
            sums[columns] += np.add.reduceat(power, start_indices)
            counts[columns] += sizes
        spectrum_count += len(power)
    return 10 * np.log10(fft.fftshift(sums, 1).T / counts.clip(1) + 1e-30)


def plot_spectrogram(recording: Recording, emissions: Sequence[Emission], path: Path) -> None:
    levels, rate = compute_levels_db(recording), recording.sample_rate
    unit, size = ("MHz", 1e6) if rate >= 2e6 else ("kHz", 1e3)
    with create_figure_file(path, 11, 6) as figure:
        axes = figure.subplots()
        extent = (0, recording.sample_count / rate, -rate / 2 / size, rate / 2 / size)
        min_level_db = max(float(np.quantile(levels, 0.1)), levels.max() - 80)
        axes.imshow(levels, origin="lower", aspect="auto", extent=extent, vmin=min_level_db)
        largest = sorted(
            emissions,
            key=lambda emission: (
                -emission["duration_s"] * (emission["f_high_hz"] - emission["f_low_hz"])
            ),
        )
        boxes = [
            Bbox.from_bounds(
                emission["start_s"],
                emission["f_low_hz"] / size,
                emission["duration_s"],
                (emission["f_high_hz"] - emission["f_low_hz"]) / size,
            )
            for emission in largest[:_MAX_BOXES]
        ]
        for box in boxes:
            axes.add_patch(Rectangle(box.p0, box.width, box.height, fill=False, color="white"))
        centre = f" from {recording.centre_hz / 1e6:.9g} MHz" if recording.centre_hz else ""
        axes.set(title=recording.path.name, xlabel="Time (s)", ylabel=f"Frequency ({unit}){centre}")
        axes.set(
            xlim=extent[:2], ylim=(extent[2] if recording.datatype.is_complex else 0, extent[3])
        )
        figure.draw_without_rendering()
        _draw_captions(axes, boxes, list(map(format_emission_name, largest)))


def _draw_captions(axes: Axes, boxes: list[Bbox], captions: list[str]) -> None:
    """Put each caption beside its box, where it covers no other and no small box, or omit it."""
    outline = [patheffects.withStroke(linewidth=2.5, foreground="black")]
    pixel_boxes, frame = [box.transformed(axes.transData) for box in boxes], axes.bbox
    occupied = [box for box in pixel_boxes if min(box.width, box.height) < _SMALL_BOX_PIXELS]
    for box, caption in zip(pixel_boxes, captions, strict=False):
        text = axes.text(0, 0, caption, color="white", size=9, path_effects=outline, va="bottom")
        text.set_in_layout(False)
        width, height = text.get_window_extent().size
        left = max(frame.x0 + 3, min(box.x0 + 3, frame.x1 - width - 3))
        corners = [
            (left, box.y1 + 3),
            (left, box.y0 - height - 3),
            (left, box.y1 - height - 3),
            (box.x1 + 4, box.y0),
            (box.x0 - width - 4, box.y0),
        ]
        for corner in corners:
            rectangle = Bbox.from_bounds(*corner, width, height)
            is_inside = frame.contains(*rectangle.p0) and frame.contains(*rectangle.p1)
            if is_inside and not rectangle.count_overlaps(occupied):
                text.set_position(tuple(axes.transData.inverted().transform(corner)))
                occupied.append(rectangle)
                break
        else:
            text.remove()
