"""The base of blocks that follow a radio's tuning: by tags, a `freq` message and setters."""

import math
from collections import deque
from datetime import datetime, timezone
from typing import Any

import pmt
from gnuradio.wser._runtime.upstream import Upstream, inspect_upstream
from gnuradio.wser.block import Items
from gnuradio.wser.messages import Pmt
from gnuradio.wser.stream_block import StreamBlock
from gnuradio.wser.tags import RETUNE_KEYS, RX_FREQ, RX_RATE, RX_TIME, Tag, split_at_tags

from wser.dsp.tuner import check_rate
from wser.errors import WserError
from wser.sensing.tracks import CaptureSegment

_DISCONTINUITY_KEYS = (*RETUNE_KEYS, RX_TIME)
_MAX_UPTIME_S = 10 * 365 * 86_400  # a radio's clock counts from power-on unless it is set


def _validate_hz(key: str, hz: float) -> float:
    if key == RX_RATE:
        check_rate(hz)
    elif not math.isfinite(hz):
        raise WserError(f"centre_hz must be finite, not {hz}")
    return float(hz)


def _parse_utc_time(value: Pmt) -> datetime | None:
    seconds = sum(pmt.to_python(value))
    return datetime.fromtimestamp(seconds, timezone.utc) if seconds > _MAX_UPTIME_S else None


def _parse_frequency_message(message: Pmt) -> float:
    value = pmt.to_python(message)
    if isinstance(value, tuple) and len(value) == 2:
        value = {value[0]: value[1]}
    hz = value.get("freq") if isinstance(value, dict) else value
    if not isinstance(hz, int | float) or isinstance(hz, bool):
        raise WserError("send Hz as a number, a (freq . Hz) pair or a dict with the key freq")
    return hz


class RadioStreamBlock(StreamBlock):
    """Calls `handle_discontinuity` at each capture segment's start, then `process_samples`."""

    def __init__(
        self, name: str, sample_rate: float, centre_hz: float | None, out_sig: Any = None
    ) -> None:
        centre_hz = None if centre_hz is None else _validate_hz(RX_FREQ, centre_hz)
        segment = CaptureSegment(_validate_hz(RX_RATE, sample_rate), centre_hz)
        super().__init__(name, out_sig=out_sig)
        self.segment, self._segment_sample_count = segment, 0
        self.upstream = Upstream()
        self._last_tag_values: dict[str, float] = {}
        self._pending_settings: deque[tuple[str, float]] = deque()
        self.add_handler(
            "freq", lambda message: self.set_centre_hz(_parse_frequency_message(message))
        )

    def set_sample_rate(self, sample_rate: float) -> None:
        """Declare the radio's new sample rate. An invalid value is logged and ignored."""
        with self.log_errors("a new sample rate"):
            self._pending_settings.append((RX_RATE, _validate_hz(RX_RATE, sample_rate)))

    def set_centre_hz(self, centre_hz: float | None) -> None:
        """Declare the radio's new centre frequency. An invalid value is logged and ignored."""
        if centre_hz is not None:
            with self.log_errors("a new centre frequency"):
                self._pending_settings.append((RX_FREQ, _validate_hz(RX_FREQ, centre_hz)))

    def handle_discontinuity(self, is_retune: bool) -> None:
        """Apply `self.segment`. `is_retune` is false at the first sample and after an overflow.

        A radio's retune is not sample-exact: samples of the previous tuning follow it.
        """

    def is_tag_valid(self, key: str) -> bool:
        """Return whether the value of an `rx_rate` or `rx_freq` tag replaces the setting."""
        return self.upstream.is_tag_valid(key)

    def process_samples(self, samples: Items) -> None:
        """Process the next samples, which are valid only during the call."""
        raise NotImplementedError

    def start(self) -> bool:
        settings = self._apply_setters()
        self.segment, self._segment_sample_count = (
            CaptureSegment(settings[RX_RATE], settings[RX_FREQ]),
            0,
        )
        self.upstream, self._last_tag_values = inspect_upstream(self.gateway), {}
        return super().start()

    def process(self, items: Items, tags: list[Tag]) -> None:
        for run, run_tags in split_at_tags(len(items), tags, _DISCONTINUITY_KEYS):
            self._update_segment([tag for tag in run_tags if tag.key in _DISCONTINUITY_KEYS])
            self._segment_sample_count += run.stop - run.start
            self.process_samples(items[run])

    def _apply_setters(self) -> dict[str, Any]:
        """Return the rate and frequency, by their tags' keys, after the pending setter calls."""
        settings = {RX_RATE: self.segment.sample_rate, RX_FREQ: self.segment.centre_hz}
        return settings | dict(
            self._pending_settings.popleft() for _ in range(len(self._pending_settings))
        )

    def _update_segment(self, tags: list[Tag]) -> None:
        if self._segment_sample_count and not tags and not self._pending_settings:
            return
        previous, settings = self.segment, self._apply_setters()
        previous_tag_values = self._last_tag_values.copy()
        for key, value in ((tag.key, tag.value) for tag in tags):
            with self.log_errors(f"the value of an {key} tag"):
                if key == RX_TIME:
                    settings[key] = _parse_utc_time(value)
                    continue
                self._last_tag_values[key] = hz = _validate_hz(key, pmt.to_python(value))
                if self.is_tag_valid(key):
                    settings[key] = hz
        # A tag may repeat what a setter has announced, and is nearer to the actual retune.
        has_changed = self._last_tag_values != previous_tag_values or (
            (settings[RX_RATE], settings[RX_FREQ]) != (previous.sample_rate, previous.centre_hz)
        )
        if tags or has_changed or not self._segment_sample_count:
            start_s = previous.start_s + self._segment_sample_count / previous.sample_rate
            self.segment = CaptureSegment(
                settings[RX_RATE], settings[RX_FREQ], start_s, settings.get(RX_TIME)
            )
            is_retune, self._segment_sample_count = (
                has_changed and self._segment_sample_count > 0,
                0,
            )
            self.handle_discontinuity(is_retune)
