"""The Decision Display block."""

from typing import TYPE_CHECKING, Any

from gnuradio.wser.block import Block
from gnuradio.wser.messages import Pmt, to_dict

from wser.errors import WserError

if TYPE_CHECKING:
    from gnuradio.wser._qt.decision_widget import DecisionWidget


class decision_display(Block):
    """Show the newest `decisions` message: its label, and a bar for each class's probability."""

    def __init__(self, title: str = "") -> None:
        from gnuradio.wser._qt.decision_widget import DecisionWidget

        super().__init__("decision_display")
        self._latest_message: Pmt = None
        self._shown_message: Pmt = None
        self._widget = DecisionWidget(title, self._pop_decision)
        self.add_handler("decisions", self._store_message)

    def widget(self) -> "DecisionWidget":
        """Return the QWidget, for a layout."""
        return self._widget

    def _store_message(self, message: Pmt) -> None:
        self._latest_message = (
            message  # most are replaced before they are shown, so decode none here
        )

    def _pop_decision(self) -> dict[str, Any] | None:
        message = self._latest_message
        if message is not self._shown_message:
            self._shown_message = message
            with self.log_errors("a message to its decisions port"):
                return _parse_decision(message)
        return None


def _parse_decision(message: Pmt) -> dict[str, Any]:
    decision = to_dict(message, label=str, confidence=(int, float), probabilities=dict)
    probabilities = [decision["confidence"], *decision["probabilities"].values()]
    if not all(
        isinstance(probability, int | float) and 0 <= probability <= 1.001
        for probability in probabilities
    ):
        raise WserError("confidence and probabilities must be numbers from 0 to 1")
    return decision
