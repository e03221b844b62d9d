"""Confusion matrices, and the accuracies that are derived from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]


def count_confusions(labels: Counts, predictions: Counts, class_count: int) -> Counts:
    """Return the confusion matrix [true, predicted]."""
    confusion = np.zeros((class_count, class_count), np.int64)
    np.add.at(confusion, (labels, predictions), 1)
    return confusion


class Score(NamedTuple):
    accuracy: float
    by_class: dict[str, float]  # the recall of each class that has frames

    @classmethod
    def from_confusion(cls, confusion: Counts, classes: Sequence[str]) -> "Score":
        """Any columns after those of `classes` count invalid predictions."""
        by_class = {
            name: float(confusion[index, index] / confusion[index].sum())
            for index, name in enumerate(classes)
            if confusion[index].any()
        }
        return cls(float(confusion.trace() / confusion.sum()), by_class)
