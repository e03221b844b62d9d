"""Detects bytes that contradict their declared datatype, from their statistics alone.

Floats are recognised by their exponents. Integer datatypes are compared by code length: the
bits that a linear predictor needs for the samples, which a wrong width, signedness or byte order
raises. Clipped, coarsely quantised and real-valued signals also fit a Gaussian model badly, so
each kind of mistake needs evidence of its own as well. The check only refuses: it never selects
another datatype.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wser.data.recordings.datatype import Datatype, get_format_name
from wser.errors import WserError

FORCE_PREFIX = "force:"  # of a format that is exempt from the check
BLOCK_BYTES = 2048

_MIN_BYTES = 1024  # fewer give no reliable statistics
_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-12, 1e12  # of plausible float samples
_MIN_DISTINCT_VALUES = 12  # a noiseless constellation has fewer, and fits several datatypes
_FFT_SIZE = 16
_MARGIN_BITS = 0.25  # per byte, by which another datatype must be shorter

Blocks = NDArray[np.uint8]  # [block, byte]; each block starts at a sample
Integers = NDArray[np.signedinteger]  # [block, sample, I or Q]


def check_sample_format(blocks: list[bytes], datatype: Datatype) -> None:
    """Raise WserError if `blocks`, excerpts of a recording, are not samples of `datatype`."""
    block_size = max(map(len, blocks), default=0) // 128 * 128
    if block_size < _MIN_BYTES or datatype.size == 3:
        return
    data = np.stack(
        [np.frombuffer(block, "u1", block_size) for block in blocks if len(block) >= block_size]
    )
    with np.errstate(all="ignore"):
        if datatype.kind != "f":
            suggestion = _find_float_datatype(data) or _find_integer_datatype(data, datatype)
        elif _is_valid_float(data, datatype):
            suggestion = None
        else:
            start = Datatype.parse("ci16_le")
            suggestion = _find_float_datatype(data) or _find_integer_datatype(data, start) or start
    if suggestion:
        declared = get_format_name(datatype)
        suggested = get_format_name(replace(suggestion, is_complex=datatype.is_complex))
        raise WserError(
            f"its bytes are not {declared} samples, and look like {suggested}: give --format "
            f"{suggested}, or --format {FORCE_PREFIX}{declared} to skip this check"
        )


def _count_distinct(values: NDArray) -> int:
    return len(np.unique(values))


def _is_valid_float(data: Blocks, datatype: Datatype) -> bool:
    """Return False if exponents are random or all denormal, or fit the other float width."""
    values = data.view(datatype.component_dtype)
    # Arithmetic gives infinities and NaNs without a payload; other NaNs are integers' bits.
    payloads = data.view(f"{datatype.order}u{datatype.size}") & 0x3FFFFF
    magnitudes = np.abs(values[(values != 0) & (np.isfinite(values) | (payloads != 0))])
    if len(magnitudes) < 32:
        return True
    if np.mean(~(magnitudes < _MAX_MAGNITUDE)) > 0.02 or np.mean(magnitudes < 1e-30) > 0.99:
        return False
    words = data.view(f"{datatype.order}f4")
    low_words, high_words = words[:, ::2], words[:, 1::2]
    if datatype.size == 8:
        is_float32 = _has_float_exponents(low_words) and _has_float_exponents(high_words)
        return not is_float32 or _count_distinct(low_words) < _MIN_DISTINCT_VALUES
    # The high word of any plausible float64, read as a float32, is near 1.
    is_float64 = _has_float_exponents(high_words, 0.1, 32) and not _has_float_exponents(low_words)
    return not is_float64 or _count_distinct(high_words) < _MIN_DISTINCT_VALUES


def _has_float_exponents(
    values: NDArray, low: float = _MIN_MAGNITUDE, high: float = _MAX_MAGNITUDE
) -> bool:
    """Return True if nearly all non-zero magnitudes are between `low` and `high`."""
    magnitudes = np.abs(values[values != 0])
    return len(magnitudes) >= 32 and np.mean((magnitudes > low) & (magnitudes < high)) > 0.95


def _find_float_datatype(data: Blocks) -> Datatype | None:
    """Return the float datatype whose exponents `data` has, if any."""
    for datatype in map(Datatype.parse, ("cf32_le", "cf64_le")):
        values = data.view(datatype.component_dtype)
        if not _has_float_exponents(values) or not _is_valid_float(data, datatype):
            continue
        # An integer Q near half of full scale looks like an exponent too. Then the high byte of
        # I is in the same range, or the signal is an offset and has one sign.
        values = values[values != 0]
        i_bytes = values.view("u1")[datatype.size - 3 :: datatype.size] & 0x7F
        is_symmetric = np.mean((i_bytes >= 0x2B) & (i_bytes <= 0x53)) > 0.9
        is_offset = abs(np.sign(values).mean()) > 0.96 and _count_distinct(i_bytes) < 64
        if not is_symmetric and not is_offset:
            return datatype
    return None


def _find_integer_datatype(data: Blocks, declared: Datatype) -> Datatype | None:
    """Return an integer datatype that describes `data` clearly better than `declared`, if any."""
    values = _to_integers(data, declared)
    if _is_clipped(values[..., 0]) or _is_clipped(values[..., 1]):
        return None
    declared_length = _get_code_length(values)
    max_length, code_lengths = declared_length - _MARGIN_BITS, {}
    for name in ("ci8", "cu8", "ci16_le", "cu16_le", "ci16_be", "ci32_le"):
        other = Datatype.parse(name)
        if (other.kind, other.size, other.order) == (declared.kind, declared.size, declared.order):
            continue
        if other.size > declared.size and other.order == ">":
            continue
        other_values = _to_integers(data, other)
        length = _get_code_length(other_values)
        if other.size > declared.size:
            is_better = _has_uniform_low_byte(values) or (
                length < max_length and _is_split_integer(values, length)
            )
        elif length >= max_length:
            is_better = False
        elif other.size < declared.size:
            is_better = _is_iq_pair(other_values, values)
        elif other.order == declared.order:
            is_better = _count_distinct(values) > 4
        else:  # with the wrong byte order, the most significant byte is random
            is_better = declared_length > 7.6 and _count_distinct(values) > 256
        if is_better:
            code_lengths[other] = length
    return min(
        code_lengths, key=lambda other: code_lengths[other] + 0.01 * other.size, default=None
    )


def _to_integers(data: Blocks, datatype: Datatype) -> Integers:
    values = data.view(datatype.component_dtype).astype(f"i{datatype.size}")
    if datatype.kind == "u":
        values ^= np.iinfo(values.dtype).min
    return values.reshape(len(data), -1, 2)


def _is_clipped(component: NDArray[np.signedinteger]) -> bool:
    """Return True if values pile up at both extremes, and are spread evenly between them.

    With the wrong signedness, values near zero land at the extremes too, but so do their
    neighbours, and the middle of the range stays empty.
    """
    magnitudes = np.abs(component + 0.5) / -float(np.iinfo(component.dtype).min)
    is_extreme = (component == component.min()) | (component == component.max())
    is_extreme &= magnitudes > 0.98
    edge_count = np.count_nonzero(~is_extreme & (magnitudes > 15 / 16))
    centre_count = np.count_nonzero(magnitudes < 1 / 16)
    return bool(
        0.1 < is_extreme.mean() < 1 and edge_count <= min(4 * centre_count, is_extreme.sum() / 2)
    )


def _has_uniform_low_byte(values: Integers) -> bool:
    """Return True if I is uniformly distributed and Q is not: the halves of one wider integer."""
    bins = (values.reshape(-1, 2) >> (8 * values.itemsize - 4)) + 8
    i_distance, q_distance = (
        np.abs(np.bincount(column, minlength=16) / len(column) - 1 / 16).sum() for column in bins.T
    )
    return i_distance < 0.1 and q_distance > 0.3 and _count_distinct(values[..., 1]) > 2


def _is_split_integer(values: Integers, wider_length: float) -> bool:
    """Return False if I and Q only differ in power, as those of a real signal or of BPSK do."""
    separate_length = (_get_code_length(values[..., :1]) + _get_code_length(values[..., 1:])) / 2
    q_count = _count_distinct(values[..., 1])
    # In 8-bit samples that were scaled to 16 bits, the low byte is a function of the high one.
    is_dependent = _count_distinct(values.view(f"i{2 * values.itemsize}")) <= 2 * q_count
    return (
        (wider_length < separate_length + 0.1 or is_dependent)
        and q_count > 1
        and _count_distinct(values) >= _MIN_DISTINCT_VALUES
    )


def _is_iq_pair(halves: Integers, wide_values: Integers) -> bool:
    """Return True if `halves` have equal power and vary independently, as I and Q do.

    In 8-bit samples that were scaled to 16 bits, one half is a function of the other.
    """
    i_power, q_power = halves.var(1).mean(0)
    half_count = max(_count_distinct(halves[..., 0]), _count_distinct(halves[..., 1]))
    return 0.25 < i_power / q_power < 4 and _count_distinct(wide_values) >= 3 * half_count


def _get_code_length(values: Integers) -> float:
    """Return the bits per byte for `values` [block, sample, component] as one Gaussian process.

    The prediction error is the geometric mean of each block's power spectrum.
    """
    differences = values.astype(np.int64) - values[:, :1]
    step = max(1, int(np.gcd.reduce(differences.ravel())))
    centred = (differences - differences.mean(1, keepdims=True)) / step
    samples = centred[..., 0] + 1j * centred[..., -1]
    window = np.hanning(_FFT_SIZE + 2)[1:-1]
    spectra = np.fft.fft(samples.reshape(len(values), -1, _FFT_SIZE) * window)
    variances = (spectra.real**2 + spectra.imag**2).mean(1) / (2 * np.sum(window**2))
    bits = 0.5 * np.log2(2 * np.pi * np.e * variances + 1).mean(1)
    return float(np.minimum(bits, 8 * values.itemsize - np.log2(step)).mean() / values.itemsize)
