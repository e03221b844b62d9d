"""Splitting, merging and matching, in order."""

import numpy as np

from wser.emissions.columns import Rows
from wser.emissions.grouping.clusters import Cluster, compute_features
from wser.emissions.grouping.matching import match_clusters
from wser.emissions.grouping.merging import merge_clusters
from wser.emissions.grouping.splitting import split_emissions


def _join_runs(first: list[Cluster], second: list[Cluster], names: list[str]) -> list[Cluster]:
    matches = match_clusters(first, names, second, names)
    joined = [
        cluster.join([second[matches[index]]]) if index in matches else cluster
        for index, cluster in enumerate(first)
    ]
    matched = set(matches.values())
    joined += [cluster for index, cluster in enumerate(second) if index not in matched]
    return sorted(joined, key=lambda cluster: -cluster.weight)


def group_emissions(rows: Rows, names: list[str]) -> list[Cluster]:
    """Return a cluster for each transmitter, heaviest first. A run's `rows` must be consecutive."""
    if not len(rows):
        return []
    features = compute_features(rows)
    runs = [
        merge_clusters(
            [Cluster(rows, features, part) for part in split_emissions(rows, features, indices)],
            names,
        )
        for indices in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows["run"])) + 1)
    ]
    while len(runs) > 1:  # in pairs, so that each emission is copied log(runs) times
        pairs = zip(runs[::2], [*runs[1::2], []], strict=False)
        runs = [_join_runs(first, second, names) for first, second in pairs]
    return runs[0]
