"""Merges the clusters of one run that are one transmitter: drift, outliers and fragments."""

import numpy as np

from wser.emissions.grouping.clusters import DURATION, LEVEL, SYMBOL_RATE, WIDTH, Cluster
from wser.emissions.grouping.frequency_index import FrequencyIndex

# Frequency differences, in widths.
_SAME_FREQUENCY, _IN_BAND, _MAX_DRIFT_STEP = 0.3, 0.6, 0.8
_MAX_CANDIDATE_COUNT, _MAX_PASS_COUNT = 6, 12
_MAX_OUTLIER_FRACTION, _MAX_MISLABELLED_FRACTION = 0.1, 0.5  # of the larger cluster
_MAX_FRAGMENT_GAP_S = 0.25
_MAX_TONE_SPACING_HZ = 200e3


def _is_drift(small: Cluster, large: Cluster) -> bool:
    """Return whether the frequency is continuous where one cluster takes over from the other."""
    positions = np.searchsorted(large.starts, small.starts)
    is_first = (np.diff(positions, prepend=-1) > 0) & (positions > 0)
    is_last = (np.diff(positions, append=len(large) + 1) > 0) & (positions < len(large))
    steps_hz = np.concatenate(
        [
            small.centres_hz[is_first] - large.centres_hz[positions[is_first] - 1],
            small.centres_hz[is_last] - large.centres_hz[positions[is_last]],
        ]
    )
    are_interleaved = len(steps_hz) > max(2, len(small) / 4)
    max_step = _SAME_FREQUENCY if are_interleaved else _MAX_DRIFT_STEP
    return bool(np.median(np.abs(steps_hz)) <= max_step * max(small.width_hz, large.width_hz))


def _is_fragment(small: Cluster, large: Cluster) -> bool:
    """Return whether `small` is on only at or beside the bursts of `large`, which are rare."""
    bursts, margin_s = large.bursts, _MAX_FRAGMENT_GAP_S
    span_s = max(bursts.stops[-1], small.stops.max()) - min(bursts.starts[0], small.starts[0])
    if len(large) > 2 and bursts.total_s + 2 * margin_s * len(bursts.starts) > 0.5 * span_s:
        return False
    nearest = large.find_nearest(small.starts)
    gaps_s = np.maximum(small.starts - large.stops[nearest], large.starts[nearest] - small.stops)
    is_long = (large.stops - large.starts)[nearest] + small.stops - small.starts > 8 * margin_s
    return bool(np.mean((gaps_s < margin_s) & ~is_long) > 0.7)


def _fills_schedule(small: Cluster, large: Cluster) -> bool:
    """Return whether `small` is on only when the periodic `large` is due and missing."""
    if not large.period_s:
        return False
    cycles = np.abs(small.starts - large.starts[large.find_nearest(small.starts)]) / large.period_s
    is_due = (np.abs(cycles - np.round(cycles)) < 0.03) & (cycles > 0.5) & (cycles < 5.5)
    return bool(is_due.mean() > 0.7)


def _is_other_tone(small: Cluster, large: Cluster) -> bool:
    """Return whether the clusters start and end together at one level, as wide FSK's tones do.

    Tones alternate, so they never start at the same sample.
    """
    if len(small) < 3 or small.family != large.family:
        return False
    nearest = large.find_nearest(small.starts)
    start_errors_s = np.abs(small.starts - large.starts[nearest])
    errors_s = np.maximum(start_errors_s, np.abs(small.stops - large.stops[nearest]))
    is_together = (start_errors_s > 0) & (
        errors_s < np.minimum(0.05 * (small.stops - small.starts), 0.01)
    )
    return bool(is_together.mean() > 0.8) and not small.find_differences(large)[LEVEL]


def _compute_merge_cost(small: Cluster, large: Cluster, unknown: int | None) -> float | None:
    """Return how unlike two clusters of one transmitter are, or None for two transmitters."""
    offsets_hz = small.centres_hz - large.centres_hz[large.find_nearest(small.starts)]
    offset = float(np.median(np.abs(offsets_hz))) / max(small.width_hz, large.width_hz)
    differences = small.find_differences(large)
    has_other_family = small.family not in (large.family, unknown)
    difference_count = int(differences.sum()) + has_other_family
    cost = difference_count + min(offset, 1)
    cost += 0.1 * float(np.nansum(np.abs(small.quartiles[1] - large.quartiles[1])))
    if not difference_count and _is_drift(small, large):
        return cost
    if offset > _IN_BAND:
        return None
    if _is_fragment(small, large) or _fills_schedule(small, large):
        return cost
    fraction = small.weight / large.weight
    if small.weight < 4 and fraction <= _MAX_MISLABELLED_FRACTION:
        is_outlier = difference_count <= (1 if has_other_family else 2)
    elif small.weight < 3:  # too few to show that their lengths or widths do not vary
        is_outlier = difference_count == differences[[WIDTH, DURATION]].sum() == 1
    elif difference_count > 1 or small.period_s or differences[LEVEL]:
        is_outlier = False
    elif has_other_family:
        is_outlier = fraction <= _MAX_MISLABELLED_FRACTION and not large.period_s
    else:
        is_outlier = fraction <= _MAX_OUTLIER_FRACTION and not differences[SYMBOL_RATE:].any()
    return cost if is_outlier else None


def _find_targets(clusters: list[Cluster], unknown: int | None) -> dict[int, int]:
    """Return the index of the heavier cluster that each joins. `clusters` is heaviest first."""
    frequency_index = FrequencyIndex(clusters, _MAX_DRIFT_STEP)
    targets = {}
    for index, small in enumerate(clusters):
        near = frequency_index.find_near(small)
        costs = {
            candidate: cost
            for candidate in near[near < index][:_MAX_CANDIDATE_COUNT].tolist()
            if (cost := _compute_merge_cost(small, clusters[candidate], unknown)) is not None
        }
        if costs:
            targets[index] = min(costs, key=costs.__getitem__)
    return targets


def _find_tone_targets(clusters: list[Cluster], ook: int | None) -> dict[int, int]:
    """Each tone of FSK with a very wide deviation may be detected as OOK."""
    tones = [
        index
        for index, cluster in enumerate(clusters)
        if len(cluster) > 2 and cluster.family == ook
    ]
    centres_hz = np.array([clusters[index].low_hz for index in tones])
    targets = {}
    for position, index in enumerate(tones):
        distances_hz = np.abs(centres_hz[:position] - centres_hz[position])
        near = np.flatnonzero(distances_hz < _MAX_TONE_SPACING_HZ)
        for candidate in near[np.argsort(distances_hz[near])][: 2 * _MAX_CANDIDATE_COUNT]:
            if _is_other_tone(clusters[index], clusters[tones[candidate]]):
                targets[index] = tones[candidate]
    return targets


def _join_targets(clusters: list[Cluster], targets: dict[int, int]) -> list[Cluster]:
    roots: list[int] = []
    members: dict[int, list[Cluster]] = {}
    for index, cluster in enumerate(clusters):
        roots.append(roots[targets[index]] if index in targets else index)
        members.setdefault(roots[index], []).append(cluster)
    return _sort_by_weight([first.join(others) for first, *others in members.values()])


def _sort_by_weight(clusters: list[Cluster]) -> list[Cluster]:
    return sorted(clusters, key=lambda cluster: -cluster.weight)


def merge_clusters(clusters: list[Cluster], names: list[str]) -> list[Cluster]:
    """`names` are those of the rows' families."""
    unknown, ook = (names.index(name) if name in names else None for name in ("unknown", "ook"))
    clusters = _sort_by_weight(clusters)
    for _ in range(_MAX_PASS_COUNT):
        if not (targets := _find_targets(clusters, unknown)):
            break
        clusters = _join_targets(clusters, targets)
    return _join_targets(clusters, _find_tone_targets(clusters, ook))
