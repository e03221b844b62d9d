"""WAV and RF64: two channels are I and Q, one is a real signal.

Sound libraries stop at a KiwiSDR file's first data chunk and skip the `auxi` chunk that holds
the frequency, so the chunks are parsed here.
"""

import re
import struct
from contextlib import suppress
from datetime import datetime, timezone

from wser.data.recordings.data_file import DataFile
from wser.data.recordings.datatype import Datatype
from wser.data.recordings.recording import Header, Span
from wser.errors import WserError

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_UNSET_SIZES = (0, 0xFFFFFFFF)
_MAX_AUXI_BYTES = 2**16
_ID3V1_BYTES = 128
# Any other identifier after the samples may be four printable bytes of further samples.
_KNOWN_CHUNKS = b"data|fmt |ds64|auxi|kiwi|LIST|id3 |ID3 |fact|PEAK|cue |bext|iXML|JUNK|smpl"


def _parse_format(chunk: bytes) -> tuple[Datatype, int, float]:
    """Return the datatype, the number of channels of that datatype, and the sample rate."""
    code, channel_count, rate, _, _, bits = struct.unpack_from("<HHIIHH", chunk)
    if code == _EXTENSIBLE:
        (code,) = struct.unpack_from("<H", chunk, 24)
    if bits not in {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}.get(code, ()):
        raise WserError("it is a compressed WAV: save it as PCM or float")
    kind = "f" if code == _FLOAT else "u" if bits == 8 else "i"
    is_complex = channel_count == 2
    return Datatype(is_complex, kind, bits // 8), 1 if is_complex else channel_count, rate


def _parse_auxi(chunk: bytes) -> tuple[float | None, datetime | None]:
    """Return the centre frequency and the start time: binary, or SDR Console's XML."""
    centre_hz = time = None
    with suppress(ValueError, OverflowError, OSError, struct.error):
        if b"<" in chunk[:4]:
            text = chunk.replace(b"\0", b"")
            if match := re.search(rb'RadioCenterFreq="(\d+)', text):
                centre_hz = float(match[1])
            if match := re.search(rb'UTCSeconds="(\d+)', text):
                time = datetime.fromtimestamp(int(match[1]), timezone.utc)
        else:
            year, month, _, day, hour, minute, second, millisecond, centre_hz = struct.unpack_from(
                "<8H16xI", chunk
            )
            time = datetime(
                year, month, day, hour, minute, second, millisecond * 1000, timezone.utc
            )
    return centre_hz or None, time


def read_wav(file: DataFile) -> Header:
    stream, end, position = file.open(), file.size, 12
    datatype = rate = centre_hz = time = large_size = None
    channel_count, runs, warnings = 1, list[tuple[int, int]](), list[str]()
    ends_with_samples = False  # no known chunk has followed the last data chunk
    try:
        while position + 8 <= end:
            stream.seek(position)
            name, size = struct.unpack("<4sI", stream.read(8))
            if name.startswith(b"TAG") and end - position == _ID3V1_BYTES:
                break
            position += 8
            if re.fullmatch(_KNOWN_CHUNKS, name):
                ends_with_samples = name == b"data"
            elif not re.fullmatch(rb"[ -~]{4}", name) or position + size > end:
                if ends_with_samples:  # the size was last updated before the recorder stopped
                    runs[-1] = (runs[-1][0], end - runs[-1][0])
                    warnings.append("the WAV header's length is too short: reading to the end")
                break
            if name == b"fmt ":
                datatype, channel_count, rate = _parse_format(stream.read(min(size, 40)))
            elif name == b"ds64":
                (large_size,) = struct.unpack("<8xQ", stream.read(16))
            elif name == b"auxi":
                centre_hz, time = _parse_auxi(stream.read(min(size, _MAX_AUXI_BYTES)))
            elif name == b"data":
                # A recorder that was killed left no size; one past 4 GiB, a wrapped one.
                if size in _UNSET_SIZES or end - position - size >= 2**32:
                    size = large_size or end
                runs.append((position, min(size, end - position)))
            position += size + size % 2
    except struct.error:
        raise WserError("its WAV header is truncated") from None
    if datatype is None or not runs:
        raise WserError("its WAV header is truncated, or it has no samples")
    spans = [Span(*run, centre_hz) for run in runs]
    spans[0] = spans[0]._replace(time=time)
    return Header(
        file, datatype, rate, spans, channel_count, file_type="WAV", warnings=tuple(warnings)
    )
