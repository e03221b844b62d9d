"""The base of blocks that take a Recognizer's input stream and its `emissions`."""

import math
import time
from collections.abc import Sequence
from typing import Any

import pmt
from gnuradio.wser._runtime.emission_message import to_emission
from gnuradio.wser._runtime.publishers import has_running_publisher
from gnuradio.wser._runtime.radio_block import RadioStreamBlock
from gnuradio.wser.block import Items
from gnuradio.wser.messages import Pmt
from gnuradio.wser.wser_python import items_before_end

from wser.emissions.schema import Emission

_EMISSIONS = "emissions"
_FINAL_REPORT_TIMEOUT_S = 5  # for a publisher that is not a `Block`


class EmissionBlock(RadioStreamBlock):
    """Keeps running after a finite stream ends, until the Recognizer's final reports arrive."""

    def __init__(
        self, name: str, sample_rate: float, centre_hz: float | None, out_sig: Any = None
    ) -> None:
        super().__init__(name, sample_rate, centre_hz, out_sig)
        self._deadline = math.inf
        self.add_handler(_EMISSIONS, lambda message: self.handle_emission(to_emission(message)))
        self.add_handler("system", self._handle_publisher_done)

    def handle_emission(self, emission: Emission) -> None:
        raise NotImplementedError

    def close(self) -> None:
        self.drain_messages(_EMISSIONS)  # queued reports would be misplaced in the next stream

    def start(self) -> bool:
        self._deadline = math.inf
        return super().start()

    def advance(self, inputs: Sequence[Items]) -> bool:
        if self._held_count and items_before_end(self.gateway) == self._held_count:
            self._deadline = min(self._deadline, time.monotonic() + _FINAL_REPORT_TIMEOUT_S)
            if (
                time.monotonic() < self._deadline
                or has_running_publisher(self.gateway)
                or not self.empty_p(pmt.intern(_EMISSIONS))
            ):
                time.sleep(0.005)
                return True
        return super().advance(inputs)

    def _handle_publisher_done(self, _: Pmt) -> None:
        self._deadline = 0
