"""The Spectrum Display block."""

import math
from typing import TYPE_CHECKING

from gnuradio.wser._runtime.emission_block import EmissionBlock
from gnuradio.wser.block import Items

from wser.emissions.schema import Emission
from wser.errors import WserError
from wser.live.waterfall import Waterfall

if TYPE_CHECKING:
    from gnuradio.wser._qt.spectrum_widget import SpectrumWidget


class spectrum_display(EmissionBlock):
    """Show the last `history_s` of a complex stream, with a labelled box for each emission."""

    def __init__(
        self,
        sample_rate: float,
        centre_hz: float | None = None,
        history_s: float = 10,
        title: str = "",
    ) -> None:
        from gnuradio.wser._qt.spectrum_widget import SpectrumWidget

        if not 0 < history_s < math.inf:
            raise WserError(f"history_s must be above 0 s, not {history_s}")
        super().__init__("spectrum_display", sample_rate, centre_hz)
        self._history_s = history_s
        self.waterfall = Waterfall(self.segment, history_s)
        self._widget = SpectrumWidget(title, lambda: self.waterfall)

    def widget(self) -> "SpectrumWidget":
        """Return the QWidget, for a layout."""
        return self._widget

    def begin(self) -> None:
        self.waterfall = Waterfall(self.segment, self._history_s)

    def handle_discontinuity(self, is_retune: bool) -> None:
        old, new = self.waterfall.segment, self.segment
        if (new.sample_rate, new.centre_hz) != (old.sample_rate, old.centre_hz):
            self.waterfall = Waterfall(new, self._history_s)

    def process_samples(self, samples: Items) -> None:
        self.waterfall.push(samples)

    def handle_emission(self, emission: Emission) -> None:
        self.waterfall.add_report(emission)
