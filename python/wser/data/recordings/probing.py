"""Checks of a recording's samples, on excerpts from along the file."""

import numpy as np

from wser.data.recordings.format_check import BLOCK_BYTES, check_sample_format
from wser.data.recordings.recording import Recording
from wser.data.recordings.signatures import HEAD_BYTES, refuse_text

_EXCERPT_COUNT = 16
_SEARCH_BYTES = 2**16  # in which an excerpt skips zeros
_MAX_MINOR_POWER = 1e-4  # relative; between I and Q of two channels that hold one signal


def _read_excerpts(recording: Recording) -> list[bytes]:
    sample_bytes = recording.datatype.sample_bytes
    block_count = BLOCK_BYTES // sample_bytes
    last_start = max(0, recording.sample_count - block_count)
    excerpt_count = min(_EXCERPT_COUNT, last_start // block_count + 1)
    excerpts = []
    for index in range(excerpt_count):
        # Aligned to 16 bytes, where a sample of any other datatype starts too.
        start = last_start * index // max(1, excerpt_count - 1) // 16 * 16
        data = recording.read_bytes(
            start, max(block_count, _SEARCH_BYTES // recording.stride_bytes)
        )
        zero_count = min(len(data) - len(data.lstrip(b"\0")), max(0, len(data) - BLOCK_BYTES))
        skipped = zero_count // (16 * sample_bytes) * 16 * sample_bytes
        excerpts.append(data[skipped : skipped + block_count * sample_bytes])
    return [excerpt for excerpt in excerpts if any(excerpt)]


def check_samples(recording: Recording) -> None:
    """Raise WserError if the bytes are text, or samples of another datatype."""
    refuse_text(recording.read_bytes(0, HEAD_BYTES // recording.datatype.sample_bytes))
    check_sample_format(_read_excerpts(recording), recording.datatype)


def find_mono_channel(recording: Recording) -> int | None:
    """Return the stronger channel if the other is silent or a multiple of it; None for I and Q."""
    excerpts = [recording.datatype.decode(data) for data in _read_excerpts(recording)]
    if sum(map(len, excerpts)) < 256:
        return None
    samples = np.concatenate(excerpts).astype(np.complex128)
    if not np.isfinite(samples).all():
        return None
    covariance = np.cov(samples.real, samples.imag)
    minor_power, major_power = np.linalg.eigvalsh(covariance)
    # Each channel has rounding errors and dither of its own.
    step = 0 if recording.datatype.kind == "f" else 2.0 ** (1 - 8 * recording.datatype.size)
    if minor_power >= max(_MAX_MINOR_POWER * major_power, min(step**2, major_power / 100)):
        return None
    return int(covariance[1, 1] > 2 * covariance[0, 0])
