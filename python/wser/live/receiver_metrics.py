"""Metrics for each heartbeat: seconds received and skipped, overflows, emissions and power."""

import math


class ReceiverMetrics:
    """Counts from one heartbeat to the next."""

    def __init__(self) -> None:
        self.overflow_count = self.emission_count = 0
        self.can_count_overflows = True
        self._received_duration_s = self._energy = self._skipped_s = 0.0

    def add_samples(self, duration_s: float, power: float) -> None:
        self._received_duration_s += duration_s
        self._energy += duration_s * power

    def collect(self, total_skipped_s: float) -> dict[str, object]:
        """Return the metrics under the log's keys, and reset them."""
        power = self._energy and self._energy / self._received_duration_s
        counts: dict[str, object] = {
            "heard_s": round(self._received_duration_s, 3),
            "skipped_s": round(total_skipped_s - self._skipped_s, 3),
            "overflows": self.overflow_count if self.can_count_overflows else None,
            "emissions": self.emission_count,
            "power_dbfs": round(10 * math.log10(power), 1) if power else None,
        }
        self.overflow_count = self.emission_count = 0
        self._received_duration_s, self._energy, self._skipped_s = 0, 0, total_skipped_s
        return counts
