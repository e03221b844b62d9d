"""The benchmarks' configuration, result rows and timing functions."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

_ROUND_COUNT = 3

Workload = Callable[[], object]


class BenchmarkConfig(NamedTuple):
    models: list[str]
    device: str
    cores: int  # for the rows that use more than one
    seconds: float  # of each timing; large inputs are as large as that allows
    temporary_directory: Path


class BenchmarkRow(NamedTuple):
    case: str
    value: float
    unit: str  # a rate, or `ms`
    baseline: str = ""  # the baseline, the underlying code, or the hardware's limit
    baseline_value: float | None = None

    @property
    def ratio(self) -> float | None:
        """Above 1 is faster."""
        if self.baseline_value is None:
            return None
        return (
            self.baseline_value / self.value
            if self.unit == "ms"
            else self.value / self.baseline_value
        )


def measure_duration_s(workload: Workload, seconds: float = 0) -> float:
    """Return the mean time of `workload`, repeated for `seconds`."""
    start_time, count = time.perf_counter(), 0
    while not count or time.perf_counter() - start_time < seconds:
        workload()
        count += 1
    return (time.perf_counter() - start_time) / count


def time_interleaved(named_workloads: Mapping[str, Workload], seconds: float) -> dict[str, float]:
    """Return each workload's minimum duration. Interleaving spreads other load evenly."""
    rounds = [
        {
            name: measure_duration_s(workload, seconds / _ROUND_COUNT)
            for name, workload in named_workloads.items()
        }
        for _ in range(_ROUND_COUNT)
    ]
    return {name: min(durations_s[name] for durations_s in rounds) for name in named_workloads}
