"""Files of GNU Radio's File Meta Sink: segments of samples, each with a serialised dictionary."""

import struct
from datetime import datetime, timezone
from typing import Any

from wser.data.recordings.data_file import DataFile
from wser.data.recordings.datatype import Datatype
from wser.data.recordings.recording import Header, Span
from wser.data.recordings.signatures import META_SINK_MAGIC as MAGIC
from wser.errors import WserError

_FIXED_HEADER_BYTES = 149
_MAX_HEADER_BYTES = 2**20
_MIN_UTC_YEAR = 2000  # an earlier `rx_time` counts from the start of a radio or a flowgraph
_TRUE, _TUPLE = 0x00, 0x0C  # type bytes of a serialised pmt
_NUMBER_LAYOUTS = {0x03: ">i", 0x04: ">d", 0x0B: ">Q", 0x0D: ">q"}
_DATATYPES = {0: "i8", 1: "i16", 2: "i32", 5: "f32", 6: "f64"}


def _find_value(header: bytes, key: str) -> Any:
    """Return a number, a bool, a time in seconds, or None if `key` is absent."""
    _, found, rest = header.partition(struct.pack(">BH", 2, len(key)) + key.encode())
    if not found or not rest:
        return None
    if rest[0] in _NUMBER_LAYOUTS:
        return struct.unpack_from(_NUMBER_LAYOUTS[rest[0]], rest, 1)[0]
    if rest[0] == _TUPLE:
        return sum(struct.unpack_from(">6xQxd", rest))
    return rest[0] == _TRUE


def read_meta_sink(file: DataFile, detached_headers: DataFile | None = None) -> Header:
    headers = detached_headers or file
    stream = headers.open()
    header_position = data_position = 0
    segments = []
    while header_position + _FIXED_HEADER_BYTES <= headers.size:
        stream.seek(header_position)
        header = stream.read(_FIXED_HEADER_BYTES)
        try:
            length = int(_find_value(header, "strt") or 0)
            if not header.startswith(MAGIC) or not (
                _FIXED_HEADER_BYTES <= length <= _MAX_HEADER_BYTES
            ):
                raise ValueError
            header += stream.read(length - _FIXED_HEADER_BYTES)
            start = data_position if detached_headers else header_position + length
            size = int(_find_value(header, "bytes") or 0)
            if not size and stream.read(len(MAGIC)) != MAGIC:  # the flowgraph was killed
                size = file.size
            size = max(0, min(size, file.size - start))
            prefix = "c" if _find_value(header, "cplx") else "r"
            datatype = prefix + _DATATYPES[int(_find_value(header, "type") or 0)]
            time = datetime.fromtimestamp(_find_value(header, "rx_time") or 0, timezone.utc)
            span = Span(start, size, _find_value(header, "rx_freq"), time)
            rate = _find_value(header, "rx_rate")
        except (ValueError, KeyError, OverflowError, OSError, struct.error):
            raise WserError(f"its header at byte {header_position:,} is damaged") from None
        if size:  # the first header has the sink's defaults, and a tag at once replaces it
            segments.append((span, (datatype, rate)))
        data_position = start + size
        header_position = header_position + length if detached_headers else data_position
    if not segments:
        raise WserError("its header is truncated, or it holds no samples")
    spans, formats = map(list, zip(*segments, strict=True))
    if len(set(formats)) > 1:
        raise WserError("its sample rate changes along the file")
    if detached_headers:  # they are buffered apart from the samples, and may end earlier
        spans[-1] = spans[-1]._replace(size=file.size - spans[-1].offset)
    return Header(
        file,
        Datatype.parse(formats[0][0]),
        formats[0][1],
        _drop_relative_times(spans),
        has_utc_times=spans[-1].time.year >= _MIN_UTC_YEAR,
        file_type="File Meta Sink",
    )


def _drop_relative_times(spans: list[Span]) -> list[Span]:
    """Remove the times from before the radio's clock was set to UTC, if it ever was."""
    is_utc = [bool(span.time and span.time.year >= _MIN_UTC_YEAR) for span in spans]
    return [
        span if is_set == is_utc[-1] else span._replace(time=None)
        for span, is_set in zip(spans, is_utc, strict=True)
    ]
