"""Sweeping a range that is wider than a radio's sample rate."""

import math

from wser.emissions.schema import Emission
from wser.errors import WserError

_USABLE_FRACTION = 0.75  # of the rate: inside the filter's edges, with room for half an FM station
_OVERLAP_FRACTION = 0.01  # of the rate, so that no emission is lost between two steps
_MAX_STEP_COUNT = 100_000


class Scan:
    def __init__(self, low_hz: float, high_hz: float, sample_rate: float, dwell_s: float) -> None:
        step_count = math.ceil((high_hz - low_hz) / (_USABLE_FRACTION * sample_rate))
        if low_hz < 0 or not 0 < step_count <= _MAX_STEP_COUNT:
            raise WserError("--scan takes a range of radio frequencies, such as 88M:108M")
        step_hz = (high_hz - low_hz) / step_count
        self.centres_hz = tuple(low_hz + (step + 0.5) * step_hz // 1 for step in range(step_count))
        self.range_hz, self._dwell_s = (low_hz, high_hz), dwell_s
        self._step_index, self._step_elapsed_s = 0, 0.0  # kept across reconnections
        self._max_offset_hz = step_hz / 2 + _OVERLAP_FRACTION * sample_rate
        self._open_ids: set[int] = set()

    @property
    def centre_hz(self) -> float:
        """The frequency of the current step."""
        return self.centres_hz[self._step_index]

    def advance_time(self, duration_s: float) -> bool:
        """Count `duration_s` of received samples, and return whether `centre_hz` has changed."""
        self._step_elapsed_s += duration_s
        if self._step_elapsed_s < self._dwell_s or len(self.centres_hz) == 1:
            return False
        self._step_index, self._step_elapsed_s = (self._step_index + 1) % len(self.centres_hz), 0
        return True

    def should_accept(self, emission: Emission) -> bool:
        """Return whether an emission lies in its step's own part of the range, or once did."""
        offset_hz = (emission["f_low_hz"] + emission["f_high_hz"]) / 2
        if abs(offset_hz) > self._max_offset_hz and emission["id"] not in self._open_ids:
            return False
        self._open_ids.add(emission["id"])
        if emission["final"]:
            self._open_ids.remove(emission["id"])
        return True
