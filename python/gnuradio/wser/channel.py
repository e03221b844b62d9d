"""The RML22 Channel block."""

import math
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gnuradio.gr as gr
import numpy as np
import pmt
from gnuradio.wser.block import Items
from gnuradio.wser.stream_block import StreamBlock
from gnuradio.wser.tags import LABEL, SET_SNR_DB, SNR_DB, Tag

from wser.errors import make_unknown_name_error
from wser.signals.channels.recipe import ChannelRecipe

if TYPE_CHECKING:
    from wser.signals.channels.stream import StreamSettings

_CONVENTIONS = {
    "true": {"true_snr": True, "phase_walk": False},
    "rml22": {"true_snr": False, "phase_walk": True},
}


class channel(StreamBlock):
    """ETU fading, then clock, carrier and phase errors, then noise: noisy and clean outputs.

    snr_db:       the input's mean power over the noise's in the whole band.
    convention:   `true`, or `rml22` for that dataset's SNR labels and phase walk.
    draw_offsets: draw each offset within ± its value, instead of applying exactly that.
    signal_power: what the SNR refers to; None measures the input.

    A `label` tag starts a new channel, and a `set_snr_db` tag sets the SNR. Every argument but
    `seed` has a setter, which logs and ignores a bad value.
    """

    def __init__(
        self,
        snr_db: float = 10,
        sample_rate: float = 30_000,
        noise: bool = True,
        fading: bool = True,
        doppler_hz: float = 70,
        carrier_offset_hz: float = 0,
        clock_offset_ppm: float = 0,
        phase_noise_hz: float = 0,
        random_phase: bool = True,
        convention: str = "true",
        draw_offsets: bool = False,
        signal_power: float | None = None,
        seed: int = 0,
    ) -> None:
        from wser.signals.channels import stream  # torch, which most flowgraphs never need

        recipe = ChannelRecipe(
            fading=fading,
            doppler_hz=doppler_hz,
            carrier_offset_hz=carrier_offset_hz,
            clock_offset_ppm=clock_offset_ppm,
            phase_noise_hz=phase_noise_hz,
            random_phase=random_phase,
            **_get_convention_fields(convention),
        )
        self.settings = stream.StreamSettings(
            recipe, sample_rate, snr_db, noise, signal_power, draw_offsets, seed
        )
        self._stream = stream.ChannelStream(self.settings)
        self._pending_changes: deque[dict[str, Any]] = (
            deque()
        )  # from other threads, for the block's own
        self._pending_tags: deque[tuple[int, Tag]] = deque()  # by their index in the input
        self._tagged_snr_db = math.nan
        super().__init__("channel", out_sig=gr.py_io_signature(1, 2, [np.complex64] * 2))

    def set_snr_db(self, snr_db: float) -> None:
        self._queue_change(snr_db=snr_db)

    def set_sample_rate(self, sample_rate: float) -> None:
        self._queue_change(sample_rate=sample_rate)

    def set_noise(self, noise: bool) -> None:
        self._queue_change(noise=bool(noise))

    def set_fading(self, fading: bool) -> None:
        self._queue_change(fading=bool(fading))

    def set_doppler_hz(self, doppler_hz: float) -> None:
        self._queue_change(doppler_hz=doppler_hz)

    def set_carrier_offset_hz(self, carrier_offset_hz: float) -> None:
        self._queue_change(carrier_offset_hz=carrier_offset_hz)

    def set_clock_offset_ppm(self, clock_offset_ppm: float) -> None:
        self._queue_change(clock_offset_ppm=clock_offset_ppm)

    def set_phase_noise_hz(self, phase_noise_hz: float) -> None:
        self._queue_change(phase_noise_hz=phase_noise_hz)

    def set_random_phase(self, random_phase: bool) -> None:
        self._queue_change(random_phase=bool(random_phase))

    def set_convention(self, convention: str) -> None:
        with self.log_errors("a new convention"):
            self._queue_change(**_get_convention_fields(convention))

    def set_draw_offsets(self, draw_offsets: bool) -> None:
        self._queue_change(draw_offsets=bool(draw_offsets))

    def set_signal_power(self, signal_power: float | None) -> None:
        self._queue_change(signal_power=signal_power)

    def begin(self) -> None:
        self._tagged_snr_db = math.nan

    def process(self, items: Items, tags: list[Tag]) -> None:
        stream = self._stream
        while self._pending_changes:
            stream.settings = _replace_fields(stream.settings, self._pending_changes.popleft())
        for tag in tags:
            index = stream.received + tag.position
            if tag.key == LABEL:
                stream.schedule_change(index, label=str(tag.value))
            if tag.key == SET_SNR_DB:
                with self.log_errors(f"a {SET_SNR_DB} tag"):
                    stream.schedule_change(index, snr_db=float(pmt.to_python(tag.value)))
            elif tag.key != SNR_DB:
                self._pending_tags.append((index, tag))
        self._emit_output(items, is_last=False)

    def finish(self) -> None:
        self._emit_output(np.empty(0, np.complex64), is_last=True)

    def _emit_output(self, items: Items, is_last: bool) -> None:
        for chunk in self._stream.push(items, is_last):
            if chunk.snr_db != self._tagged_snr_db:
                self.emit_tag(SNR_DB, float(chunk.snr_db))
                self._tagged_snr_db = chunk.snr_db
            while self._pending_tags and self._pending_tags[0][0] < chunk.stop:
                index, tag = self._pending_tags.popleft()
                self.pass_tag(tag, self.emitted + chunk.find_output_index(index))
            self.emit(chunk.noisy, chunk.clean)

    def _queue_change(self, **fields: Any) -> None:
        with self.log_errors(f"a new {next(iter(fields))}"):
            self.settings = _replace_fields(self.settings, fields)
            self._pending_changes.append(fields)


def _get_convention_fields(name: str) -> dict[str, Any]:
    if str(name).lower() not in _CONVENTIONS:
        raise make_unknown_name_error("convention", name, _CONVENTIONS)
    return _CONVENTIONS[str(name).lower()]


def _replace_fields(settings: "StreamSettings", fields: dict[str, Any]) -> "StreamSettings":
    if fields.keys() <= vars(settings).keys():
        return replace(settings, **fields)
    return replace(settings, channel=replace(settings.channel, **fields))
