"""SigMF metadata.

The `sigmf` library loads a compressed archive whole and validates the metadata against a schema
that many recorders break, so the few fields that locate the samples are parsed here.
"""

import json
from datetime import datetime, timezone
from pathlib import Path, PurePath
from typing import Any

from wser.data.recordings.containers import COMPRESSION_SUFFIXES
from wser.data.recordings.data_file import DataFile
from wser.data.recordings.datatype import Datatype
from wser.data.recordings.recording import Header, SigmfMetadata, Span
from wser.errors import WserError

META_SUFFIX, DATA_SUFFIX = ".sigmf-meta", ".sigmf-data"
MAX_METADATA_BYTES = 2**28
GENERATOR = "gr-wser"
_SIGMF_VERSION = "1.2.0"


def create_metadata(
    datatype: str,
    sample_rate: float,
    captures: list[dict[str, Any]],
    global_fields: dict[str, Any] | None = None,
) -> dict[str, Any]:
    fields = {
        "core:datatype": datatype,
        "core:sample_rate": sample_rate,
        "core:version": _SIGMF_VERSION,
    }
    return {"global": fields | (global_fields or {}), "captures": captures, "annotations": []}


def get_pair_name(name: str, suffix: str) -> str:
    """Return the name of the other file of a pair, whose suffix has the same letter case."""
    stem, _, old_suffix = name.rpartition(".")
    return stem + (suffix.upper() if old_suffix.isupper() else suffix)


def read_metadata(path: Path) -> Any:
    return parse_metadata(DataFile.from_path(path))


def parse_metadata(file: DataFile) -> Any:
    if file.size > MAX_METADATA_BYTES:
        raise WserError("its metadata is over the limit of 256 MiB")
    try:
        metadata = json.loads(file.read(0, file.size))
    except (ValueError, RecursionError) as error:
        raise WserError(f"its metadata is not valid JSON: {error}") from None
    if not isinstance(metadata, dict) or not isinstance(metadata.get("global"), dict):
        raise WserError("its metadata has no `global` section")
    return metadata


def find_dataset(metadata_file: DataFile, metadata: Any) -> DataFile:
    """Return the file that `metadata` describes.

    `NAME.sigmf-meta` is the sidecar of `NAME` even if `core:dataset` has the name that the file
    had before both were renamed.
    """
    stem, pair_name = (get_pair_name(metadata_file.name, suffix) for suffix in ("", DATA_SUFFIX))
    if dataset_name := metadata["global"].get("core:dataset"):
        expected_name = PurePath(str(dataset_name)).name
        names = [stem, expected_name]
    else:
        expected_name = pair_name
        names = [pair_name, *(pair_name + suffix for suffix in COMPRESSION_SUFFIXES), stem]
    for name in names:
        if file := metadata_file.find_sibling(name):
            return file
    raise WserError(f"its samples are missing: there is only metadata, and no {expected_name}")


def _parse_time(text: str | None) -> datetime | None:
    if not text:
        return None
    from dateutil.parser import isoparse

    time = isoparse(text)
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


def _find_index_offset(metadata: Any, starts: list[int], sample_count: int) -> int:
    """Return `core:offset`, or 0 if the writer counted from the file's first sample anyway."""
    offset = int(metadata["global"].get("core:offset", 0))
    if not offset or starts[0] >= offset:
        return offset
    indices = starts + [
        int(annotation.get("core:sample_start", 0))
        for annotation in metadata.get("annotations") or ()
    ]
    is_relative = any(0 < index < offset for index in indices) and max(indices) <= sample_count
    return 0 if is_relative else offset


def _count_dropped_samples(captures: list[Any], starts: list[int]) -> list[int | None]:
    """Return the samples lost before each capture, by its `core:global_index`."""
    counts: list[int | None] = []
    total = 0
    for capture, start in zip(captures, starts, strict=True):
        previous_total = total
        if (global_index := capture.get("core:global_index")) is not None:
            total = int(global_index) - start
        counts.append(total - previous_total if counts else None)
    return counts


def build_header(metadata: Any, metadata_file: DataFile, file: DataFile) -> Header:
    """Return the header of the samples in `file`, from `metadata` of `metadata_file`."""
    fields = metadata["global"]
    datatype = Datatype.parse(fields.get("core:datatype"))
    try:
        channel_count = int(fields.get("core:num_channels", 1))
        stride = datatype.sample_bytes * max(1, channel_count)
        end = file.size - int(fields.get("core:trailing_bytes", 0))
        captures = metadata.get("captures") or [{}]
        starts = [int(captures[0].get("core:sample_start", 0))]
        starts += [int(capture["core:sample_start"]) for capture in captures[1:]]
        if starts != sorted(starts):
            raise ValueError("the captures are out of order")
        dropped_counts = _count_dropped_samples(captures, starts)
        index_offset = _find_index_offset(metadata, starts, file.size // stride)
        # A first capture at index 0 starts with the file, whatever `core:offset` is.
        untimed_count = starts[0] and starts[0] - index_offset
        # Samples before the first capture belong to it.
        starts = [0, *(max(0, start - index_offset) for start in starts[1:])]
        spans, offset = [], 0
        for capture, start, stop, dropped_count in zip(
            captures, starts, [*starts[1:], file.size], dropped_counts, strict=True
        ):
            offset += max(0, int(capture.get("core:header_bytes", 0)))
            size = max(0, min((stop - start) * stride, end - offset, file.size - offset))
            centre = capture.get("core:frequency")
            centre_hz = None if centre is None else float(centre)
            time = _parse_time(capture.get("core:datetime"))
            spans.append(Span(offset, size, centre_hz, time, dropped_count))
            offset += size
        rate = fields.get("core:sample_rate")
        sample_rate = None if rate is None else float(rate)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise WserError(f"its metadata has a missing or invalid field: {error}") from None
    sigmf = SigmfMetadata(
        metadata_file.path,
        metadata.get("annotations") or (),
        index_offset,
        tuple(starts),
    )
    return Header(
        file,
        datatype,
        sample_rate,
        spans,
        channel_count,
        sigmf,
        untimed_sample_count=untimed_count,
        file_type="SigMF",
    )
