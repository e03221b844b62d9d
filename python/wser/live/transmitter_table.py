"""The rows of the live table: the transmitters of `wser report`, in bounded memory."""

from typing import Any

import numpy as np

from wser.emissions.columns import EmissionColumns
from wser.emissions.grouping import Cluster, group_emissions
from wser.emissions.schema import Emission
from wser.emissions.transmitters import describe_transmitter, is_established

_MAX_EMISSION_COUNT = 2000
_MIN_KEPT_COUNT, _MAX_KEPT_COUNT = 8, 50  # of one transmitter's transmissions


class TransmitterTable:
    """Keeps each transmitter's latest emissions, and a count of its earlier transmissions."""

    def __init__(self) -> None:
        self._emissions: dict[int, Emission] = {}  # the most recently reported last
        self._earlier_counts: dict[int, int] = {}  # by the id of an emission that was kept
        self.is_tuned, self.is_outdated = True, False

    def add(self, emission: Emission) -> None:
        self._emissions.pop(emission["id"], None)
        self.is_tuned, self.is_outdated = emission["centre_hz"] is not None, True
        if emission["confidence"]:
            self._emissions[emission["id"]] = emission
        if len(self._emissions) > _MAX_EMISSION_COUNT:
            del self._emissions[next(iter(self._emissions))]

    def group_transmitters(self) -> list[dict[str, Any]]:
        """Return the rows: those that are on first, and then the most recent."""
        emissions, columns = list(self._emissions.values()), EmissionColumns()
        for emission in emissions:
            columns.append(emission, emission["start_s"])
        clusters, rows = group_emissions(columns.get_rows(), columns.names), []
        kept_count = _MAX_EMISSION_COUNT // (4 * max(1, len(clusters)))
        kept_count = min(max(kept_count, _MIN_KEPT_COUNT), _MAX_KEPT_COUNT)
        earlier_counts, self._earlier_counts = self._earlier_counts, {}
        for cluster in clusters:
            members = [emissions[index] for index in cluster.indices]
            earlier_count = sum(earlier_counts.get(member["id"], 0) for member in members)
            is_on = not all(member["final"] for member in members)
            if is_on or is_established(cluster):
                row = describe_transmitter(cluster, columns.names)
                row["count"] += earlier_count
                rows.append(row | {"is_on": is_on, "last_seen_s": members[-1]["start_s"]})
            earlier_count += self._drop_oldest(cluster, members, kept_count)
            self._earlier_counts[members[-1]["id"]] = earlier_count
        self.is_outdated = False
        return sorted(rows, key=lambda row: (not row["is_on"], -row["last_seen_s"]))

    def _drop_oldest(self, cluster: Cluster, members: list[Emission], kept_count: int) -> int:
        """Return how many transmissions were dropped."""
        starts = cluster.transmissions.starts
        dropped_count = max(0, len(starts) - kept_count)
        for member in members[: np.searchsorted(cluster.starts, starts[dropped_count])]:
            del self._emissions[member["id"]]
        return dropped_count
