"""The trimmed mean (Yin et al., 2018), which tolerates faulty sensors.

It keeps every update of a round in memory, and ignores the clients' frame counts.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wser.federated.protocol.weights import Weights
from wser.federated.strategies.fedavg import FedAvg, Updates


def compute_trimmed_mean(vectors: list[NDArray[Any]], trim_fraction: float) -> NDArray[Any]:
    """Average each entry without its highest and lowest `trim_fraction`, keeping at least one."""
    count = len(vectors)
    trim_count = min(math.ceil(round(trim_fraction * count, 9)), (count - 1) // 2)
    stacked = np.stack(vectors, 1)
    stacked.sort()
    return stacked[:, trim_count : count - trim_count].mean(1, np.float64).astype(stacked.dtype)


class TrimmedMean(FedAvg):
    def aggregate(self, updates: Updates) -> Weights:
        columns = zip(*(update.weights for _, update in updates), strict=True)
        return Weights._make(
            compute_trimmed_mean(list(column), self.config.trimmed_share) for column in columns
        )
