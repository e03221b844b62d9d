"""When, and at which frequencies, the receivers of a set of runs were receiving."""

from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from wser.emissions.log_reader import Outage, Run
from wser.emissions.timing import merge_intervals

_MIN_PAUSE_S = 0.5  # between runs
_NO_STOP_REASON = "the log has no stop: killed, or still running"


def _measure_received_s(run: Run) -> float:
    lost_s = sum((o.stop_s - o.start_s) * (1 - o.received_fraction) for o in run.outages)
    return max(0, run.stop_s - run.start_s - lost_s) / run.scan_step_count


def _join_outages(outages: list[Outage]) -> Iterator[Outage]:
    """Join the consecutive heartbeats of one overload."""
    joined = None
    for outage in sorted(outages):
        if joined and joined.reason == outage.reason and joined.stop_s == outage.start_s:
            share = (outage.stop_s - outage.start_s) / (outage.stop_s - joined.start_s or 1)
            fraction = share * outage.received_fraction + (1 - share) * joined.received_fraction
            joined = joined._replace(stop_s=outage.stop_s, received_fraction=fraction)
        else:
            if joined:
                yield joined
            joined = outage
    if joined:
        yield joined


class Reception:
    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs
        self._received_s = np.array([_measure_received_s(run) for run in runs])
        self._starts, self._stops = np.array([(r.start_s, r.stop_s) for r in runs]).reshape(-1, 2).T
        bands = [run.band_hz or (-np.inf, np.inf) for run in runs]
        self._lows_hz, self._highs_hz = np.array(bands).reshape(-1, 2).T
        self.start_s = min((run.start_s for run in runs), default=0.0)
        self.stop_s = max((run.stop_s for run in runs), default=0.0)

    def measure_observed_s(self, centre_hz: float, run_indices: Collection[int] = ()) -> float:
        """Return how long `centre_hz` was received, by runs tuned to it and by `run_indices`."""
        is_used = (self._lows_hz <= centre_hz) & (centre_hz <= self._highs_hz)
        is_used[list(run_indices)] = True
        starts, stops = self._starts[is_used], self._stops[is_used]
        if not (total_s := (stops - starts).sum()):
            return 0
        received_s = self._received_s[is_used]
        # Sensors that run at once observe the same time.
        shared_s = merge_intervals(starts, stops).total_s * received_s.sum() / total_s
        return float(max(shared_s, received_s.max()))

    def list_outages(self) -> list[tuple[Path, Outage]]:
        """Return each log's outages, and the times between its runs, in order of time.

        A pause between logs is listed under the earlier one.
        """
        outages = []
        for path, runs in groupby(self._runs, lambda run: run.path):
            runs_by_time = sorted(runs, key=lambda run: run.start_s)
            outages += [(path, o) for run in runs_by_time for o in _join_outages(run.outages)]
            outages += _list_pauses(runs_by_time)
        pauses = _list_pauses(sorted(self._runs, key=lambda run: run.start_s))
        pause_starts = {pause.start_s for _, pause in pauses}
        for run in {run.path: run for run in self._runs}.values():  # the last of each log
            if run.source is not None and not run.stop_reason and run.stop_s not in pause_starts:
                outages.append((run.path, Outage(run.stop_s, self.stop_s, _NO_STOP_REASON)))
        return sorted({*outages, *pauses}, key=lambda item: item[::-1])


def _list_pauses(runs: list[Run]) -> list[tuple[Path, Outage]]:
    """Return the times between `runs`, which are in order of their starts."""
    pauses, latest = [], None
    for run in runs:
        if latest and run.start_s - latest.stop_s > _MIN_PAUSE_S:
            is_killed = latest.source is not None and not latest.stop_reason
            reason = _NO_STOP_REASON if is_killed else "not running"
            pauses.append((latest.path, Outage(latest.stop_s, run.start_s, reason)))
        latest = run if not latest or run.stop_s > latest.stop_s else latest
    return pauses
