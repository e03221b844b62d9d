"""Rate limiting of repeated reports of one emission."""

from collections.abc import KeysView

from wser.emissions.schema import Emission


class ReportRateLimiter:
    """Reports an emission when it starts, changes its label or ends, and every `interval_s`."""

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._last_reported: dict[int, Emission] = {}
        self._suppressed_reports: dict[int, Emission] = {}

    @property
    def open_ids(self) -> KeysView[int]:
        """The ids of the emissions that have not ended."""
        return self._last_reported.keys()

    def end_open_emissions(self) -> list[Emission]:
        """Return the latest report of each open emission, with `final` set, and reset."""
        latest_reports = self._last_reported | self._suppressed_reports
        self._last_reported, self._suppressed_reports = {}, {}
        return [report | {"final": True} for report in latest_reports.values()]

    def should_report(self, emission: Emission) -> bool:
        emission_id = emission["id"]
        last_report = self._last_reported.get(emission_id)
        if (
            last_report
            and not emission["final"]
            and last_report["label"] == emission["label"]
            and emission["duration_s"] - last_report["duration_s"] < self._interval_s
        ):
            self._suppressed_reports[emission_id] = emission
            return False
        self._suppressed_reports.pop(emission_id, None)
        self._last_reported[emission_id] = emission
        if emission["final"]:
            del self._last_reported[emission_id]
        return True
