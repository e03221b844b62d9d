"""How far a network stream is behind real time, from its sample count and arrival times."""

import math

_MAX_CLOCK_ERROR = 3e-4  # of the radio's crystal, relative to this computer's clock
MAX_LAG_S = 0.3


class StreamLag:
    """Lag is time spent in queues, or lost by the sender: the receiver cannot tell which.

    All times are seconds of a monotonic clock.
    """

    def __init__(self, sample_rate: float) -> None:
        self._sample_rate = sample_rate
        self._expected_time = math.inf  # when the newest sample would have arrived without lag
        self._last_punctual_time = math.inf

    def add_samples(self, sample_count: int, arrival_time: float) -> None:
        duration_s = sample_count / self._sample_rate * (1 + _MAX_CLOCK_ERROR)
        self._expected_time = min(self._expected_time + duration_s, arrival_time)
        if self.get_lag_s(arrival_time) <= MAX_LAG_S:
            self._last_punctual_time = arrival_time

    def get_lag_s(self, now: float) -> float:
        """Return the duration of the samples that the radio has captured and not yet delivered."""
        return max(0, now - self._expected_time)

    def get_late_duration_s(self, now: float) -> float:
        """Return the time since samples last arrived with a lag of at most `MAX_LAG_S`."""
        return max(0, now - self._last_punctual_time)
