"""A network's state as three flat vectors, the form in which it is sent and averaged."""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.errors import WserError

if TYPE_CHECKING:
    from wser.nets.network import Network

Arrays = dict[str, NDArray[Any]]


class Weights(NamedTuple):
    parameters: NDArray[np.float32]
    statistics: NDArray[np.float32]  # the batch norms' running means and variances
    counters: NDArray[np.int64]

    @property
    def model_bytes(self) -> int:
        """Ms, in DecentAMC's formulas."""
        return self.parameters.nbytes + self.statistics.nbytes

    def compute_digest(self) -> str:
        digest = hashlib.sha256()
        for vector in self:
            digest.update(vector.data)
        return digest.hexdigest()[:16]


def check_arrays(arrays: Arrays, template: Arrays) -> None:
    """Raise unless `arrays` are finite, with the names, shapes and dtypes of `template`."""
    if arrays.keys() != template.keys():
        raise WserError(f"wrong names: expected {', '.join(template)}")
    for name, array in arrays.items():
        if (array.shape, array.dtype) != (template[name].shape, template[name].dtype):
            raise WserError(f"wrong shape or type of {name}")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise WserError(f"NaN or infinity in {name}")


class Layout:
    """Maps a network's state dict to and from the flat vectors."""

    def __init__(self, network: "Network") -> None:
        parameters = dict(network.named_parameters())
        self._shapes: tuple[dict[str, tuple[int, ...]], ...] = ({}, {}, {})
        for name, value in network.state_dict().items():
            vector_index = 0 if name in parameters else 1 if value.is_floating_point() else 2
            self._shapes[vector_index][name] = tuple(value.shape)
        is_variance = [
            np.full(shape, name.endswith("running_var")).ravel()
            for name, shape in self._shapes[1].items()
        ]
        self.is_variance = np.concatenate([np.empty(0, bool), *is_variance])

    def flatten(self, state: Mapping[str, NDArray[Any]]) -> Weights:
        return Weights._make(
            np.concatenate([np.empty(0, dtype), *(state[name].ravel() for name in shapes)])
            for shapes, dtype in zip(self._shapes, (np.float32, np.float32, np.int64), strict=True)
        )

    def unflatten(self, weights: Weights) -> Arrays:
        state = {}
        for shapes, vector in zip(self._shapes, weights._asdict().values(), strict=True):
            ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()], dtype=int)
            for (name, shape), part in zip(shapes.items(), np.split(vector, ends), strict=False):
                state[name] = part.reshape(shape)
        return state
