"""The Emission Selector block."""

import gnuradio.gr as gr
import numpy as np
import pmt
from gnuradio.wser._runtime.emission_block import EmissionBlock
from gnuradio.wser._runtime.pdu_assembler import PduAssembler
from gnuradio.wser.block import Items
from gnuradio.wser.stream_block import BATCH_SAMPLES
from gnuradio.wser.tags import RX_FREQ, RX_RATE

from wser.emissions.schema import Emission
from wser.engine.device import choose_threads
from wser.errors import WserError, make_unknown_name_error
from wser.families import NAMES
from wser.live.selection import EmissionEnd, EmissionSelection, EmissionStart
from wser.sensing.recognizer import get_window_length

_PDUS = "pdus"
_OUTPUT_BUFFER_S, _MAX_OUTPUT_BUFFER_SAMPLES = 4, 2**23
_MAX_UPSAMPLING_RATIO, _MAX_DELAY_S = 100, 60


class emission_selector(EmissionBlock):
    """Output the I/Q of each emission whose label or family is `label`, one at a time.

    The output is centred, filtered, and at exactly `output_rate`. It is empty between emissions.
    It is delayed by `delay_s`: by default, by the latency of the Recognizer's final report.
    With `pad`, about 30 ms before and after each emission are included, as in `wser extract`.
    The port `pdus` sends the same samples, as one PDU for each emission.
    """

    def __init__(
        self,
        sample_rate: float,
        label: str = "WBFM",
        output_rate: float = 240_000,
        centre_hz: float | None = None,
        delay_s: float | None = None,
        pad: bool = True,
    ) -> None:
        output = gr.py_io_signature(0, 1, [np.complex64])
        super().__init__("emission_selector", sample_rate, centre_hz, output)
        if not 0 < output_rate <= _MAX_UPSAMPLING_RATIO * sample_rate:
            raise WserError(
                f"output_rate must be above 0 Hz and at most {_MAX_UPSAMPLING_RATIO} times "
                f"sample_rate, not {output_rate}"
            )
        if delay_s is not None and not 0 <= delay_s <= _MAX_DELAY_S:
            raise WserError(f"delay_s must be from 0 to {_MAX_DELAY_S} s, not {delay_s}")
        self._output_rate, self._requested_delay_s = float(output_rate), delay_s
        self._selection = EmissionSelection(self._validate_label(label), output_rate, pad)
        self._pad, self._publish_pdu = pad, self.add_publisher(_PDUS)
        # An emission's buffered samples are emitted in one burst, which must not block the radio.
        self.set_min_output_buffer(
            0, int(min(_OUTPUT_BUFFER_S * output_rate, _MAX_OUTPUT_BUFFER_SAMPLES))
        )

    def set_label(self, label: str) -> None:
        """Change the label or family to select. An invalid value is logged and ignored."""
        with self.log_errors("a new label"):
            self._selection.label = self._validate_label(label)

    def begin(self) -> None:
        self._selection = EmissionSelection(self._selection.label, self._output_rate, self._pad)
        has_subscriber = not pmt.is_null(self.gateway.message_subscribers(pmt.intern(_PDUS)))
        self._pdus = PduAssembler(self._output_rate, self._publish_pdu) if has_subscriber else None
        self._delay_s = 0.0

    def handle_discontinuity(self, is_retune: bool) -> None:
        rate = self.segment.sample_rate
        # A Recognizer holds one window per thread plus two, and ends an emission two windows late.
        lag_samples = (choose_threads(None) + 4) * get_window_length(rate) + 2 * BATCH_SAMPLES
        self._delay_s = (
            lag_samples / rate if self._requested_delay_s is None else self._requested_delay_s
        )
        self._buffer_length = max(lag_samples, round(self._delay_s * rate)) + 4 * get_window_length(
            rate
        )

    def process_samples(self, samples: Items) -> None:
        self._selection.sample_buffer.append(self.segment, samples, self._buffer_length)
        self._emit_output()

    def finish(self) -> None:
        self._emit_output(has_ended=True)

    def handle_emission(self, emission: Emission) -> None:
        self._selection.add_report(emission)

    def _emit_output(self, has_ended: bool = False) -> None:
        for part in self._selection.read_output(self._delay_s, has_ended):
            if self._pdus:
                self._pdus.add_part(part)
            if isinstance(part, EmissionStart):
                self.emit_tag("emission", part.emission)
                self.emit_tag(RX_RATE, self._output_rate)
                if part.centre_hz is not None:
                    self.emit_tag(RX_FREQ, float(part.centre_hz))
            elif not isinstance(part, EmissionEnd):
                self.emit(part)

    def _validate_label(self, label: str) -> str:
        if not isinstance(label, str) or not label.strip():
            raise WserError(
                f"label must name a class or a family, such as WBFM or fm, not {label!r}"
            )
        if label.strip().lower() not in {name.lower() for name in NAMES}:
            self.log.warn(
                f"{make_unknown_name_error('label', label, NAMES)} "
                "Only a fine-tuned model's class can match."
            )
        return label.strip()
