"""A client's result for one round."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.federated.protocol.compression import compress
from wser.federated.protocol.message import Message, serialise_arrays
from wser.federated.protocol.weights import Weights


class Update(NamedTuple):
    weights: Weights
    frame_count: int
    accuracy: float | None = None  # on the client's validation frames
    features: NDArray[np.float32] | None = None
    labels: NDArray[np.int64] | None = None

    def to_message(self, round_number: int, compression_base: Weights | None = None) -> Message:
        arrays = self.weights._asdict()
        if compression_base:
            arrays = compress(self.weights, compression_base)
        if self.features is not None and self.labels is not None:
            arrays |= {"features": self.features, "labels": self.labels}
        header = {"round": round_number, "frames": self.frame_count, "accuracy": self.accuracy}
        return Message(header, serialise_arrays(arrays))
