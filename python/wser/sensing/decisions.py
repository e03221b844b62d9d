"""Decisions: one label for each window of a stream of frames."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from wser.dsp.band import get_passband_gains
from wser.dsp.tuner import Samples
from wser.errors import WserError
from wser.families import NOISE, UNKNOWN
from wser.nets.model_file import ModelInfo
from wser.sensing.fuse import ProbabilityAccumulator

DEFAULT_WINDOW, MAX_WINDOW = 32, 65_536
_STOPBAND_LEVEL = 0.1  # the maximum for a tuned frame, relative to its passband's amplitude


class Decision(TypedDict):
    label: str
    confidence: float
    probabilities: dict[str, float]
    first_frame: int
    frames: int
    skipped: int


class DecisionAggregator:
    """Fuses classified frames in windows, independently of the sizes of the input chunks."""

    def __init__(self, model: ModelInfo, window: int = DEFAULT_WINDOW) -> None:
        self._model = model
        self._is_stopband = get_passband_gains(model.frame_length, model.occupancy) == 0
        self._taper = np.hanning(model.frame_length).astype(np.float32)
        self.set_window(window)
        self._pending: list[tuple[Samples, NDArray[np.float32]]] = []
        self._first_frame = self._pending_count = self._skipped = 0
        self.saw_out_of_distribution_input = False  # noise or untuned input, for a warning

    def set_window(self, window: int) -> None:
        if not 1 <= window <= MAX_WINDOW or window != int(window):
            raise WserError(f"window must be from 1 to {MAX_WINDOW} frames, not {window}")
        self._window = int(window)

    def skip(self, frame_count: int) -> None:
        """Count frames that were dropped before the next ones."""
        self._skipped += frame_count

    def push(self, frames: Samples, probabilities: NDArray[np.float32]) -> list[Decision]:
        """Take the next frames, and return a decision for each window that they complete."""
        decisions, start = [], 0
        while start < len(frames):
            rows = slice(start, start + max(1, self._window - self._pending_count))
            self._pending.append((frames[rows], probabilities[rows]))
            self._pending_count += len(frames[rows])
            if self._pending_count >= self._window:
                decisions += self.flush()
            start = rows.stop
        if self._pending:  # the caller may reuse its arrays
            self._pending[-1] = (self._pending[-1][0].copy(), self._pending[-1][1].copy())
        return decisions

    def flush(self) -> list[Decision]:
        """End the window now, at a retune or at the end of the stream."""
        if not self._pending:
            return []
        frames, probabilities = (
            np.concatenate(parts) if len(parts) > 1 else parts[0]
            for parts in zip(*self._pending, strict=True)
        )
        accumulator = ProbabilityAccumulator(self._model.classes)
        accumulator.add(probabilities, frames)
        label, confidence, fused, is_out_of_distribution = accumulator.classify()
        if NOISE in fused and not self._is_tuned(frames, probabilities):
            label, confidence, is_out_of_distribution = UNKNOWN, 0.0, True
        self.saw_out_of_distribution_input |= is_out_of_distribution
        decision = Decision(
            label=UNKNOWN if label == NOISE else label,
            confidence=confidence,
            probabilities=fused,
            first_frame=self._first_frame,
            frames=len(frames),
            skipped=self._skipped,
        )
        self._first_frame += len(frames)
        self._pending, self._pending_count, self._skipped = [], 0, 0
        return [decision]

    def _is_tuned(self, frames: Samples, probabilities: NDArray[np.float32]) -> bool:
        """Return whether the frames have no power in the tuning filter's stopband."""
        # The last frame of a recording ends abruptly in zeros, which spreads its spectrum.
        complete_rows = np.flatnonzero(
            (frames[:, -1] != 0) & (probabilities[:, 0] != probabilities[:, -1])
        )
        if not len(complete_rows) or not self._is_stopband.any():
            return True
        magnitude = np.abs(fft.fft(frames[complete_rows[:2]] * self._taper)).sum(0)
        stopband, passband = (
            np.sort(magnitude[self._is_stopband]),
            np.sort(magnitude[~self._is_stopband]),
        )
        return bool(stopband[len(stopband) // 2] < _STOPBAND_LEVEL * passband[len(passband) // 2])
