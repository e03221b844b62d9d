"""The Qt widget of the Spectrum Display."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PyQt5 import QtCore, QtGui, QtWidgets

from wser.emissions.annotations import format_emission_name
from wser.errors import WserError
from wser.families import get_family
from wser.live.waterfall import Box, Waterfall
from wser.units import format_hertz

_REFRESH_MS = 80
_MIN_RANGE_DB = 25
_COLOUR_MAP = ((6, 8, 24), (22, 40, 96), (30, 120, 150), (120, 205, 130), (255, 245, 170))
_FAMILY_COLOURS = {
    "psk": "#ff9d5c",
    "qam": "#ff7a8a",
    "fsk": "#ffd84d",
    "ook": "#c6f26b",
    "ofdm": "#d5a1ff",
    "am": "#7cf0d3",
    "fm": "#ff9fe0",
    "carrier": "#ffffff",
}
_OTHER_COLOUR = "#c0c0c0"
_ALIGN = QtCore.Qt.AlignmentFlag


def _compute_ticks(low: float, high: float, max_count: float) -> list[float]:
    """Return at most about `max_count` evenly spaced, round numbers from `low` to `high`."""
    min_step = (high - low) / max(1, max_count)
    decade = 10 ** math.floor(math.log10(min_step))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= min_step)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _scale_to_colour_indices(levels_db: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Scale levels so that the noise is dark and the strongest signal bright."""
    floor, peak = np.quantile(levels_db[:: 1 + len(levels_db) // 16], (0.2, 0.998)).tolist()
    scale = 255 / (max(peak - floor, _MIN_RANGE_DB) + 3)
    return ((levels_db - (floor - 3)) * scale).clip(0, 255).astype(np.uint8)


class SpectrumWidget(QtWidgets.QWidget):
    """Polls the waterfall from Qt's own thread, so no other thread touches a widget."""

    def __init__(self, title: str, get_waterfall: Callable[[], Waterfall]) -> None:
        if not isinstance(QtWidgets.QApplication.instance(), QtWidgets.QApplication):
            raise WserError(
                "the Spectrum Display needs a QApplication: in GRC, set Generate Options to QT GUI"
            )
        super().__init__()
        self._title, self._get_waterfall = title, get_waterfall
        self._drawn_state: object = None
        steps = np.linspace(0, len(_COLOUR_MAP) - 1, 256)
        channels = [
            np.interp(steps, range(len(_COLOUR_MAP)), values)
            for values in np.transpose(_COLOUR_MAP)
        ]
        self._colours = [QtGui.qRgb(*colour) for colour in np.array(channels, int).T.tolist()]
        expanding = QtWidgets.QSizePolicy.Policy.Expanding
        self.setSizePolicy(expanding, expanding)
        self.setMinimumSize(400, 240)
        timer = QtCore.QTimer(self)
        timer.timeout.connect(self._refresh)
        timer.start(_REFRESH_MS)

    def sizeHint(self) -> QtCore.QSize:
        return QtCore.QSize(960, 520)

    def paintEvent(self, event: QtGui.QPaintEvent | None) -> None:
        waterfall, line_height = self._get_waterfall(), self.fontMetrics().height()
        top = round(1.6 * line_height) if self._title else line_height // 2
        plot = self.rect().adjusted(3 * line_height, top, -line_height, -round(1.7 * line_height))
        with QtGui.QPainter(self) as painter:
            painter.drawText(QtCore.QRect(0, 0, self.width(), top), _ALIGN.AlignCenter, self._title)
            self._draw_axes(painter, plot, waterfall)
            painter.setClipRect(plot)
            self._draw_levels(painter, plot, waterfall)
            self._draw_boxes(painter, plot, waterfall.get_boxes())

    def _refresh(self) -> None:
        waterfall = self._get_waterfall()
        if (state := (waterfall, waterfall.row_count, waterfall.get_boxes())) != self._drawn_state:
            self._drawn_state = state
            self.update()

    def _draw_axes(self, painter: QtGui.QPainter, plot: QtCore.QRect, waterfall: Waterfall) -> None:
        line_height, rate = self.fontMetrics().height(), waterfall.segment.sample_rate
        low = (waterfall.segment.centre_hz or 0) - rate / 2
        for hz in _compute_ticks(low, low + rate, plot.width() / (6 * line_height)):
            x, text = plot.left() + round((hz - low) / rate * plot.width()), format_hertz(hz, 10)
            width = self.fontMetrics().horizontalAdvance(text)
            painter.drawLine(x, plot.bottom(), x, plot.bottom() + 4)
            left = min(x - width // 2, self.width() - width)
            painter.drawText(left, plot.bottom() + 3 + line_height, text)
        for age_s in _compute_ticks(0, waterfall.history_s, plot.height() / (3 * line_height)):
            y = plot.top() + round(age_s / waterfall.history_s * (plot.height() - 1))
            painter.drawLine(plot.left() - 4, y, plot.left(), y)
            rect = QtCore.QRect(0, y - line_height // 2, plot.left() - 7, line_height)
            painter.drawText(rect, _ALIGN.AlignRight, f"{-age_s:g} s" if age_s else "now")

    def _draw_levels(
        self, painter: QtGui.QPainter, plot: QtCore.QRect, waterfall: Waterfall
    ) -> None:
        painter.fillRect(plot, QtGui.QColor(*_COLOUR_MAP[0]))
        if not len(levels_db := waterfall.get_levels_db()):
            return
        pixels, (rows, bins) = _scale_to_colour_indices(levels_db).tobytes(), levels_db.shape
        image = QtGui.QImage(pixels, bins, rows, bins, QtGui.QImage.Format.Format_Indexed8)
        image.setColorTable(self._colours)
        target = QtCore.QRectF(plot)
        target.setHeight(plot.height() * waterfall.filled_fraction)
        painter.setRenderHint(QtGui.QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(target, image)

    def _draw_boxes(self, painter: QtGui.QPainter, plot: QtCore.QRect, boxes: list[Box]) -> None:
        captions: list[tuple[QtCore.QRectF, str, QtGui.QColor]] = []
        boxes = sorted(boxes, key=lambda box: (box.top, box.emission["id"]))
        box_rects = [
            QtCore.QRectF(
                plot.left() + box.left * plot.width(),
                plot.top() + box.top * plot.height(),
                (box.right - box.left) * plot.width(),
                (box.bottom - box.top) * plot.height(),
            ).adjusted(-3, 0, 2, 0)
            for box in boxes
        ]
        # No caption may cover a burst that it would hide.
        short_rects = [
            rect
            for box, rect in zip(boxes, box_rects, strict=True)
            if box.emission["final"] and rect.height() < 2 * self.fontMetrics().height()
        ]
        for box, box_rect in zip(boxes, box_rects, strict=True):
            family = get_family(box.emission["label"])
            colour = QtGui.QColor(_FAMILY_COLOURS.get(family, _OTHER_COLOUR))
            painter.setPen(colour)
            painter.drawRect(box_rect)
            text = format_emission_name(box.emission)
            occupied_rects = [caption[0] for caption in captions]
            if rect := self._find_caption_rect(text, box_rect, plot, occupied_rects + short_rects):
                captions.append((rect, text, colour))
        painter.setPen(QtGui.QColor("black"))
        for rect, text, colour in captions:
            painter.fillRect(rect, colour)
            painter.drawText(rect, _ALIGN.AlignCenter, text)

    def _find_caption_rect(
        self,
        text: str,
        box_rect: QtCore.QRectF,
        plot: QtCore.QRect,
        occupied_rects: list[QtCore.QRectF],
    ) -> QtCore.QRectF | None:
        """Return the highest position on `box_rect` where the caption overlaps no other."""
        width, height = self.fontMetrics().horizontalAdvance(text) + 8, self.fontMetrics().height()
        left = max(plot.left(), min(box_rect.center().x() - width / 2, plot.right() - width))
        # Above a box that has ended, so that a short burst is not hidden.
        top = max(plot.top(), box_rect.top() - height)
        while top <= min(box_rect.bottom(), plot.bottom()):
            rect = QtCore.QRectF(left, top, width, height)
            if not any(rect.intersects(other) for other in occupied_rects):
                return rect
            top += height + 2
        return None
