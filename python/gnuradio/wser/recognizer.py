"""The Recognizer block."""

import math
from collections.abc import Sequence
from concurrent import futures
from datetime import datetime, timezone
from pathlib import Path

import gnuradio.gr as gr
import numpy as np
from gnuradio.wser._runtime.model_swap import ModelSwap
from gnuradio.wser._runtime.radio_block import RadioStreamBlock
from gnuradio.wser._runtime.ticker import Ticker
from gnuradio.wser.block import Items
from gnuradio.wser.stream_block import BATCH_SAMPLES
from gnuradio.wser.tags import RX_FREQ, SKIPPED

from wser.emissions.schema import Emission
from wser.engine.detector import load_detector
from wser.engine.model import load
from wser.families import NOISE
from wser.sensing.filters import EmissionFilter, parse_labels
from wser.sensing.recognizer import CLIPPING_ADVICE, Recognizer
from wser.sensing.stream_supervisor import StreamSupervisor

_BATCH_FRAMES = 512
_STATUS_INTERVAL_S = 1
STOP_TIMEOUT_S = 10


class recognizer(RadioStreamBlock):
    """Detect and classify the signals in a complex stream, and publish `emissions` messages.

    The optional output has the frames that were classified. With `realtime`, analysis windows are
    skipped under overload, so the input never blocks. A `model` message replaces the model. Only
    emissions with a label or family in `label_filter` (empty for all), and at least `min_snr_db`
    and `min_confidence`, are reported. The other arguments are those of `wser.load`.
    """

    def __init__(
        self,
        sample_rate: float,
        centre_hz: float | None = None,
        model: str | Path = "air",
        realtime: bool = True,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        label_filter: str | Sequence[str] = "",
        min_snr_db: float | None = None,
        min_confidence: float = 0,
        detector: str | Path = "detector",
    ) -> None:
        self.model = load(model, device, precision, 1)  # each of the core's threads takes a window
        self._realtime, self._threads = realtime, threads
        self._filter = EmissionFilter(parse_labels(label_filter), min_snr_db, min_confidence)
        self._detector = load_detector(detector, self.model.device)
        self._core = self._create_core(sample_rate)  # checks the arguments now
        frames = gr.py_io_signature(0, 1, [(np.complex64, self.model.frame_length)])
        super().__init__("recognizer", sample_rate, centre_hz, frames)
        self._request_buffer_sizes()
        self._publish_emission, self._publish_status_message = map(
            self.add_publisher, ("emissions", "status")
        )
        self._swap = ModelSwap(self, self.model, precision, 1, NOISE)
        self._ticker = Ticker(self, self._poll_supervisor)
        self.model(np.ones((1, self.model.frame_length), np.complex64))  # the first call is slow
        self.log.info(f"running {self.model!r}")

    def skipped_s(self) -> float:
        """Return the seconds of the stream that were skipped under overload."""
        return self._core.skipped_s

    def set_filter(
        self, label_filter: str | Sequence[str], min_snr_db: float | None, min_confidence: float
    ) -> None:
        emission_filter = EmissionFilter(parse_labels(label_filter), min_snr_db, min_confidence)
        self._core.set_filter(emission_filter)
        self._filter = emission_filter

    def _create_core(self, sample_rate: float) -> Recognizer:
        return Recognizer(
            self.model,
            sample_rate,
            realtime=self._realtime,
            threads=self._threads,
            emission_filter=self._filter,
            detector=self._detector,
        )

    def begin(self) -> None:
        self._core = self._create_core(self.segment.sample_rate)
        if self.detail().noutputs():
            self._core.on_frames = self._emit_frames
        self._logged_warnings: set[str] = set()
        self._supervisor = StreamSupervisor(self._core, self._realtime)
        self._free_frame_count = self._dropped_frame_count = 0
        self._last_status_s, self._has_utc = 0.0, False
        self._ticker.start()

    def handle_discontinuity(self, is_retune: bool) -> None:
        rate, start_time, expected = self.segment.sample_rate, self.segment.time, self._core.tuning
        if not self.segment.start_s and not math.isclose(rate, expected.sample_rate, rel_tol=1e-3):
            self._warn_once(
                f"using the input's rx_rate tag of {rate:g} Hz, not sample_rate "
                f"{expected.sample_rate:g}. If the tag is wrong, put a Tag Gate before this block"
            )
        self._has_utc |= start_time is not None
        self._publish(
            self._core.retune(rate, self.segment.centre_hz, start_time or self._get_host_time())
        )
        is_radio = self.upstream.is_radio
        if is_retune and (self._realtime if is_radio is None else is_radio):
            self._supervisor.start_settling(self.upstream.resampling_ratio)

    def process_samples(self, samples: Items) -> None:
        self.model = self._swap.get_latest_model(self.model)
        self._core.set_model(self.model)
        if self._supervisor.is_timed_out:
            self.log.info("samples are arriving again")
            self._publish(self._core.retune(time=self._get_host_time()))
        self._publish(self._core.push(self._supervisor.accept_samples(samples)))
        if self._core.elapsed_s >= self._last_status_s + _STATUS_INTERVAL_S:
            self._publish_status()

    def finish(self) -> None:
        self._publish(self._core.flush())
        self._publish_status()

    def close(self) -> None:
        self._ticker.stop()
        try:
            if not self._has_ended and not self.error:
                self._flush_at_stop()
        finally:
            self._core.close()
        if skipped_s := self._core.skipped_s:
            self.log.warn(f"skipped {skipped_s:.1f} s of {self._core.elapsed_s:.1f} s")

    def _flush_at_stop(self) -> None:
        """Publish the final reports, unless the analysis takes more than `STOP_TIMEOUT_S`."""
        self._core.on_frames = None  # the output is closed
        executor = futures.ThreadPoolExecutor(1)
        try:
            self._publish(executor.submit(self._core.flush).result(STOP_TIMEOUT_S))
        except futures.TimeoutError:
            self.log.warn(f"stopping without final reports: no result in {STOP_TIMEOUT_S:g} s")
        finally:
            executor.shutdown(wait=False)

    def _get_host_time(self) -> datetime | None:
        return datetime.now(timezone.utc) if self._realtime and not self._has_utc else None

    def _poll_supervisor(self) -> None:
        was_timed_out, reports = self._supervisor.is_timed_out, self._supervisor.poll()
        if self._supervisor.is_timed_out and not was_timed_out:
            timeout_s = self._supervisor.timeout_s
            self.log.warn(f"no samples for {timeout_s:g} s: is the radio still connected?")
        self._publish(reports)

    def _publish(self, reports: list[Emission]) -> None:
        for report in reports:
            self._publish_emission(report)
        if self._core.clipped:
            self._warn_once(CLIPPING_ADVICE)
        if self._core.skipped_s:
            self._warn_once(
                "behind the stream, so skipping parts of it: lower the sample rate or, for a file, "
                "turn realtime off"
            )

    def _publish_status(self) -> None:
        core = self._core
        self._last_status_s = core.elapsed_s
        self._publish_status_message(
            {"elapsed_s": core.elapsed_s, "skipped_s": core.skipped_s, "clipped": core.clipped}
        )

    def _warn_once(self, text: str) -> None:
        if text not in self._logged_warnings:
            self._logged_warnings.add(text)
            self.log.warn(text)

    def _emit_frames(self, emission: Emission, frames: Items) -> None:
        if self._realtime and len(frames) > self._free_frame_count:
            self._dropped_frame_count += len(frames)
        elif len(frames):
            offset_hz = (emission["f_low_hz"] + emission["f_high_hz"]) / 2
            self.emit_tag("emission", emission)
            self.emit_tag(RX_FREQ, emission["centre_hz"] or offset_hz)
            if self._dropped_frame_count:
                self.emit_tag(SKIPPED, self._dropped_frame_count)
            self._free_frame_count, self._dropped_frame_count = (
                self._free_frame_count - len(frames),
                0,
            )
            self.emit(frames)

    def _request_buffer_sizes(self) -> None:
        """Request `BATCH_SAMPLES` of input buffer, but only `_BATCH_FRAMES` of output buffer."""
        self.set_output_multiple(_BATCH_FRAMES)
        self.gateway.set_relative_rate(_BATCH_FRAMES / BATCH_SAMPLES)

    # The scheduler calls the following methods.

    def start(self) -> bool:
        self.gateway.set_relative_rate(1.0)
        return super().start()

    def stop(self) -> bool:
        stopped = super().stop()
        self._request_buffer_sizes()
        return stopped

    def general_work(self, inputs: Sequence[Items], outputs: Sequence[Items]) -> int:
        if outputs and not self._output_queue:
            self._free_frame_count = (
                len(outputs[0]) - 1
            )  # the scheduler would not call a block with none
        return super().general_work(inputs, outputs)
