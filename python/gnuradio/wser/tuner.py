"""The Tuner block."""

import math
from pathlib import Path

import numpy as np
import pmt
from gnuradio.wser.block import Items
from gnuradio.wser.stream_block import MAX_BATCH_DURATION_S, MIN_BATCH_SAMPLES, StreamBlock
from gnuradio.wser.tags import RETUNE_KEYS, RX_FREQ, RX_RATE, Tag, split_at_tags

from wser.dsp.tuner import Tuner
from wser.nets.model_file import read_model

_MAX_BATCH_SAMPLES = 2**18


class tuner(StreamBlock):
    """A digital down-converter: shift a band to 0 Hz, filter it, and resample it for a model.

    `band` is (low, high) in Hz from the centre of the input. At a retune, and at the end of the
    stream, the output is zero-padded to a whole number of the model's frames.
    """

    def __init__(
        self, sample_rate: float, band: tuple[float, float], model: str | Path = "air"
    ) -> None:
        self._model_info = read_model(model).info
        self._tuner = Tuner(sample_rate, band, self._model_info.occupancy)
        # A Throttle before this block sleeps through a whole batch at once, so keep that short.
        batch = min(
            _MAX_BATCH_SAMPLES, max(MIN_BATCH_SAMPLES, round(MAX_BATCH_DURATION_S * sample_rate))
        )
        super().__init__("tuner", out_sig=[np.complex64], batch_samples=batch)
        self._sample_rate, self._band = self._applied_settings = sample_rate, (band[0], band[1])
        self._input_centre_hz: float | None = None
        self._segment_offsets: tuple[int, int] | None = (
            None  # this tuning's first input and output offsets
        )
        self._has_warned_of_rate = False

    def set_band(self, band: tuple[float, float]) -> None:
        """Retune. While the band does not fit the sample rate, the last tuning stays."""
        self._band = band[0], band[1]

    def set_sample_rate(self, sample_rate: float) -> None:
        """Retune. While the band does not fit the sample rate, the last tuning stays."""
        self._sample_rate = sample_rate

    def output_rate(self) -> float:
        """Return the current output sample rate in Hz."""
        return self._tuner.output_rate

    def begin(self) -> None:
        if self._segment_offsets:
            self._tuner.flush()  # the rest of a stream that was stopped
        self._segment_offsets = None

    def process(self, items: Items, tags: list[Tag]) -> None:
        self._apply_setters()
        for run, run_tags in split_at_tags(len(items), tags, RETUNE_KEYS):
            for tag in run_tags:
                if tag.key in RETUNE_KEYS:
                    self._apply_retune_tag(tag)
            first_input, first_output = self._segment_offsets or self._start_segment(
                self.received + run.start
            )
            for tag in run_tags:
                if tag.key not in RETUNE_KEYS:
                    delay = (self.received + tag.position - first_input) * self._tuner.ratio
                    self.pass_tag(tag, first_output + math.floor(round(delay, 6)))
            self.emit(self._tuner.push(items[run]))

    def finish(self) -> None:
        if self._segment_offsets:
            self.emit(self._tuner.flush(self._model_info.frame_length))
        self._segment_offsets = None

    def _apply_setters(self) -> None:
        # Checked here, not in the setters: a new rate and a new band may fit only together.
        if (settings := (self._sample_rate, self._band)) == self._applied_settings:
            return
        self._applied_settings = settings
        with self.log_errors("a new tuning"):
            retuned = Tuner(*settings, self._model_info.occupancy)
            self.finish()
            self._tuner = retuned

    def _apply_retune_tag(self, tag: Tag) -> None:
        self.finish()
        with self.log_errors(f"the value of an {tag.key} tag"):
            hz = pmt.to_double(tag.value)
            if tag.key == RX_FREQ:
                self._input_centre_hz = hz
            # Stock resamplers pass rx_rate on unchanged, so it cannot overrule the setting.
            elif not self._has_warned_of_rate and not math.isclose(
                hz, self._sample_rate, rel_tol=1e-3
            ):
                self._has_warned_of_rate = True
                self.log.warn(
                    f"the input is tagged {hz:g} samples a second, but sample_rate is "
                    f"{self._sample_rate:g}: using sample_rate"
                )

    def _start_segment(self, first_input: int) -> tuple[int, int]:
        self.emit_tag(RX_RATE, float(self._tuner.output_rate))
        if self._input_centre_hz is not None:
            self.emit_tag(RX_FREQ, self._input_centre_hz + self._tuner.centre_hz)
        self._segment_offsets = first_input, self.emitted
        return self._segment_offsets
