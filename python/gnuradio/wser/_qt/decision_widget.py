"""The Qt widget of the Decision Display."""

from collections.abc import Callable
from typing import Any

from PyQt5 import QtCore, QtWidgets

from wser.errors import WserError

_REFRESH_MS = 100
_MAX_BAR_COUNT = 24


def _create_plain_label(text: str = "", scale: float = 1) -> QtWidgets.QLabel:
    label = QtWidgets.QLabel()
    label.setTextFormat(QtCore.Qt.TextFormat.PlainText)  # names come from model files
    label.setText(text)
    font = label.font()
    font.setPointSizeF(scale * font.pointSizeF())
    label.setFont(font)
    return label


class DecisionWidget(QtWidgets.QGroupBox):
    """Polls `pop_decision` from Qt's own thread, so no other thread touches a widget."""

    def __init__(self, title: str, pop_decision: Callable[[], dict[str, Any] | None]) -> None:
        if not isinstance(QtWidgets.QApplication.instance(), QtWidgets.QApplication):
            raise WserError(
                "the Decision Display needs a QApplication: in GRC, set Generate Options to QT GUI"
            )
        super().__init__(title)
        self._pop_decision = pop_decision
        self.label, self.detail = (
            _create_plain_label("-", 2.4),
            _create_plain_label("no decision yet"),
        )
        self.bars: list[tuple[QtWidgets.QLabel, QtWidgets.QProgressBar]] = []
        self._rows = QtWidgets.QFormLayout()
        self._rows.setVerticalSpacing(2)
        layout = QtWidgets.QVBoxLayout(self)
        for label in (self.label, self.detail):
            layout.addWidget(label, alignment=QtCore.Qt.AlignmentFlag.AlignHCenter)
        layout.addLayout(self._rows)
        layout.addStretch()
        self.setMinimumWidth(260)
        timer = QtCore.QTimer(self)
        timer.timeout.connect(self.refresh)
        timer.start(_REFRESH_MS)

    def refresh(self) -> None:
        if not (decision := self._pop_decision()):
            return
        self.label.setText(decision["label"])
        skipped = f", {decision['skipped']} frames skipped" if decision.get("skipped") else ""
        self.detail.setText(f"confidence {decision['confidence']:.0%}{skipped}")
        self._show_bars(decision["probabilities"])

    def _show_bars(self, probabilities: dict[str, float]) -> None:
        top_names = set(sorted(probabilities, key=probabilities.__getitem__)[-_MAX_BAR_COUNT:])
        names = [name for name in probabilities if name in top_names]
        while len(self.bars) < len(names):
            self.bars.append((_create_plain_label(), QtWidgets.QProgressBar()))
            self._rows.addRow(*self.bars[-1])
        while len(self.bars) > len(names):
            self._rows.removeRow(self.bars.pop()[0])
        for name, (label, bar) in zip(names, self.bars, strict=True):
            label.setText(str(name))
            bar.setValue(round(100 * probabilities[name]))
