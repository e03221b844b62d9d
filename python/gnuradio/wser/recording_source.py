"""The Recording Source block."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pmt
from gnuradio.wser.block import Block, Items
from gnuradio.wser.stream_block import BATCH_SAMPLES
from gnuradio.wser.tags import RX_FREQ, RX_RATE, RX_TIME

from wser import data
from wser.data.recordings import open_recording
from wser.data.recordings.recording import Span
from wser.errors import WserError

SAMPLE_RECORDING = str(Path(data.__file__).with_name("sample.sigmf-meta"))


class recording_source(Block):
    """Play any recording that `wser classify` opens, as fast as it is read.

    `sample_rate` and `sample_format` override the file's own. The start and each repeat are
    tagged `rx_rate` and, if the file has them, `rx_freq` and `rx_time`. A retune is tagged
    `rx_freq`, and a gap `rx_time`, or `rx_rate` where the time is unknown.
    """

    def __init__(
        self,
        path: str | Path,
        sample_rate: float | None = None,
        sample_format: str | None = None,
        repeat: bool = False,
        channel: int | None = None,
    ) -> None:
        self.recording = open_recording(path, sample_rate, sample_format, channel=channel)
        super().__init__("recording_source", out_sig=[np.complex64])
        self.set_min_output_buffer(0, 2 * BATCH_SAMPLES)
        for warning in self.recording.warnings:
            self.log.warn(f"{self.recording.path}: {warning}")
        self._repeat = repeat
        self._chunks = self._read_chunks()

    def sample_rate(self) -> float:
        """Return the sample rate in Hz, for downstream blocks."""
        return self.recording.sample_rate

    def advance(self, inputs: Sequence[Items]) -> bool:
        if (chunk := next(self._chunks, None)) is None:
            self._chunks = self._read_chunks()
            if not self._repeat:
                return False
            if (chunk := next(self._chunks, None)) is None:
                raise WserError(f"{self.recording.path} has no samples any more")
        self.emit(chunk)
        return True

    def _read_chunks(self) -> Iterator[Items]:
        previous = None
        for span in self.recording.spans:
            for chunk in filter(len, self.recording.read_chunks(span)):
                if span is not previous:
                    self._emit_span_tags(span, previous)
                    previous = span
                yield chunk

    def _emit_span_tags(self, span: Span, previous: Span | None) -> None:
        if previous is None or (span.dropped_sample_count and not span.time):
            self.emit_tag(RX_RATE, float(self.recording.sample_rate))
        if span.centre_hz is not None and (not previous or span.centre_hz != previous.centre_hz):
            self.emit_tag(RX_FREQ, float(span.centre_hz))
        if span.time is not None and span.time.timestamp() >= 0:
            seconds = pmt.from_uint64(int(span.time.timestamp()))
            fraction = pmt.from_double(span.time.microsecond / 1e6)
            self.emit_tag(RX_TIME, pmt.make_tuple(seconds, fraction))
