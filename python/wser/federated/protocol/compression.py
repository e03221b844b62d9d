"""Weight compression: each parameter's delta is quantised to four bits."""

import numpy as np

from wser.federated.protocol.weights import Arrays, Weights, check_arrays

_GROUP_SIZE = 64  # parameters that share a step size
_LEVEL_COUNT = 7  # on each side of zero


def compress(weights: Weights, base: Weights) -> Arrays:
    delta = weights.parameters - base.parameters
    groups = np.pad(delta, (0, -len(delta) % _GROUP_SIZE)).reshape(-1, _GROUP_SIZE)
    steps = np.abs(groups).max(1, keepdims=True) / np.float32(_LEVEL_COUNT)
    codes = (np.rint(groups / steps.clip(1e-30)) + _LEVEL_COUNT).astype(np.uint8)
    return _pack_arrays(codes[:, ::2] << 4 | codes[:, 1::2], steps, weights)


def decompress(arrays: Arrays, base: Weights) -> Weights:
    group_count = -(-len(base.parameters) // _GROUP_SIZE)
    template = (
        np.empty((group_count, _GROUP_SIZE // 2), np.uint8),
        np.empty((group_count, 1), np.float32),
    )
    check_arrays(arrays, _pack_arrays(*template, base))
    codes = np.stack([arrays["codes"] >> 4, arrays["codes"] & 15], 2).reshape(-1, _GROUP_SIZE)
    with np.errstate(over="ignore"):  # the caller refuses an infinity
        delta = (codes.astype(np.float32) - _LEVEL_COUNT) * arrays["steps"]
    parameters = base.parameters + delta.ravel()[: len(base.parameters)]
    return Weights(parameters, arrays["statistics"], arrays["counters"])


def decode_weights(arrays: Arrays, base: Weights) -> Weights:
    """Return the validated weights in `arrays`, which are full weights or a delta from `base`."""
    if "codes" in arrays:
        arrays = decompress(arrays, base)._asdict()
    check_arrays(arrays, base._asdict())
    return Weights(**arrays)


def _pack_arrays(codes: np.ndarray, steps: np.ndarray, weights: Weights) -> Arrays:
    return {
        "codes": codes,
        "steps": steps,
        "statistics": weights.statistics,  # exact, so that no variance turns negative
        "counters": weights.counters,
    }
