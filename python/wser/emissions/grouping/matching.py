"""Matches the transmitters of two runs, sensors or reports."""

import numpy as np

from wser.emissions.grouping.clusters import LEVEL, Cluster
from wser.emissions.grouping.frequency_index import FrequencyIndex

_MAX_GAP = 0.5  # between the frequency ranges, in widths
_MAX_CANDIDATE_COUNT = 16
_LEVEL_WEIGHT = 0.02


def _compute_match_cost(first: Cluster, second: Cluster, gain: float) -> float | None:
    """The level, in units of its resolution and less `gain`, only chooses among equals."""
    differences = first.find_differences(second)
    differences[LEVEL] = False
    if differences.any():
        return None
    distances = first.quartiles[1] - second.quartiles[1]
    distances[LEVEL] = _LEVEL_WEIGHT**0.5 * (distances[LEVEL] - gain)
    offset_hz = np.median(first.centres_hz) - np.median(second.centres_hz)
    cost = float(np.nansum(distances**2) + min((2 * offset_hz / first.width_hz) ** 2, 2))
    if first.period_s and second.period_s:
        cost += min(20 * abs(first.period_s / second.period_s - 1), 2)
    return cost


def match_clusters(
    first: list[Cluster], first_names: list[str], second: list[Cluster], second_names: list[str]
) -> dict[int, int]:
    """Return the index in `second` for each index in `first` that has a match. None is used twice.

    The names are those of each list's families.
    """
    frequency_index = FrequencyIndex(second, _MAX_GAP)
    families = np.array([second_names[cluster.family or 0] for cluster in second], object)
    pairs = []
    for index, cluster in enumerate(first):
        near = frequency_index.find_near(cluster)
        near = near[families[near] == first_names[cluster.family or 0]]
        pairs += [(index, other) for other in near[:_MAX_CANDIDATE_COUNT].tolist()]
    levels = [first[i].quartiles[1, LEVEL] - second[j].quartiles[1, LEVEL] for i, j in pairs]
    gain = float(np.median(levels or [0]))
    ranked = sorted(
        (-np.log(min(first[i].weight, second[j].weight)) / 4 + cost, i, j)
        for i, j in pairs
        if (cost := _compute_match_cost(first[i], second[j], gain)) is not None
    )
    matches: dict[int, int] = {}
    matched: set[int] = set()
    for _, index, other in ranked:
        if index not in matches and other not in matched:
            matches[index] = other
            matched.add(other)
    return matches
