"""Validation of a client's update, before a strategy aggregates it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.errors import WserError
from wser.federated.protocol.compression import decode_weights
from wser.federated.protocol.config import FederationConfig
from wser.federated.protocol.message import Message, get_field, sanitise_text
from wser.federated.protocol.update import Update
from wser.federated.protocol.weights import Arrays, Weights, check_arrays

_MAX_MAGNITUDE = 1e12  # of a statistic, a counter or a feature
_OVERHEAD_BYTES = 2**14


class UpdateValidator(NamedTuple):
    config: FederationConfig
    template: Weights
    is_variance: NDArray[np.bool_]
    class_count: int
    feature_width: int  # 0 unless the strategy takes features

    @property
    def max_message_bytes(self) -> int:
        features = self.class_count * self.config.features_per_class * (4 * self.feature_width + 8)
        return sum(vector.nbytes for vector in self.template) + features + _OVERHEAD_BYTES

    def parse_update(self, reply: Message, round_number: int, base: Weights) -> Update:
        """Return the update of `base` in `reply`, or raise `WserError` if it is invalid."""
        header = reply.header
        if "error" in header:
            raise WserError(f"client error: {sanitise_text(header['error'])}")
        if len(reply.payload) > self.max_message_bytes:
            raise WserError(
                f"the payload must be at most {self.max_message_bytes:,} bytes, "
                f"got {len(reply.payload):,}"
            )
        if get_field(header, "round", int) != round_number:
            raise WserError(
                f"header `round` must be {round_number}, got {sanitise_text(header['round'])}"
            )
        if not 1 <= get_field(header, "frames", int) <= self.config.most_frames:
            raise WserError(
                f"header `frames` must be in [1, {self.config.most_frames:,}] "
                f"(`plan.most_frames`), got {sanitise_text(header['frames'])}"
            )
        accuracy = header.get("accuracy")
        if accuracy is not None and not 0 <= get_field(header, "accuracy", float) <= 1:
            raise WserError(f"header `accuracy` must be in [0, 1], got {accuracy}")
        arrays = reply.load_arrays()
        features = (
            self._extract_features(arrays) if self.feature_width and "labels" in arrays else ()
        )
        weights = decode_weights(arrays, base)
        self._check_values(weights, base)
        return Update(weights, header["frames"], accuracy, *features)

    def _check_values(self, weights: Weights, base: Weights) -> None:
        with np.errstate(over="ignore"):
            relative_norm = _compute_norm(weights.parameters - base.parameters) / _compute_norm(
                base.parameters
            )
        if not relative_norm <= self.config.largest_change:
            raise WserError(
                f"the update's relative norm must be at most {self.config.largest_change:g} "
                f"(`plan.largest_change`), got {relative_norm:.3g}"
            )
        if (weights.statistics[self.is_variance] < 0).any():
            raise WserError("the batch-norm statistics have a negative variance")
        if _is_out_of_range(weights.statistics) or _is_out_of_range(weights.counters):
            raise WserError(f"a batch-norm statistic's magnitude exceeds {_MAX_MAGNITUDE:g}")

    def _extract_features(self, arrays: Arrays) -> tuple[NDArray[Any], NDArray[Any]]:
        extracted: Arrays = {
            name: arrays.pop(name) for name in ("features", "labels") if name in arrays
        }
        count = extracted["labels"].size
        template: Arrays = {
            "features": np.empty((count, self.feature_width), np.float32),
            "labels": np.empty(count, np.int64),
        }
        check_arrays(extracted, template)
        features, labels = extracted.values()
        if not ((labels >= 0) & (labels < self.class_count)).all():
            raise WserError(f"feature labels must be in [0, {self.class_count - 1}]")
        if np.bincount(labels).max(initial=0) > self.config.features_per_class:
            raise WserError(f"over {self.config.features_per_class} features of one class")
        if _is_out_of_range(features):
            raise WserError(f"a feature's magnitude exceeds {_MAX_MAGNITUDE:g}")
        return features, labels


def _compute_norm(vector: NDArray[np.float32]) -> float:
    return float(np.sqrt(np.square(vector).sum()))  # avoids starting BLAS's thread pool


def _is_out_of_range(values: NDArray[Any]) -> bool:
    return bool((np.abs(values.astype(float)) > _MAX_MAGNITUDE).any())
