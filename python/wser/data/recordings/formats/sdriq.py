"""SDRangel's `.sdriq`: a 32-byte header with a CRC, then 16-bit or 24-bit I and Q."""

import struct
from datetime import datetime, timezone

from wser.data.recordings.data_file import DataFile
from wser.data.recordings.datatype import Datatype
from wser.data.recordings.recording import Header, Span
from wser.data.recordings.signatures import SDRIQ_HEADER_BYTES
from wser.errors import WserError

_DATATYPES = {16: Datatype(True, "i", 2), 24: Datatype(True, "i", 4, significant_bits=24)}
_MAX_SECONDS = 10**10  # older versions write seconds, newer ones milliseconds


def read_sdriq(file: DataFile) -> Header:
    rate, centre_hz, timestamp, bits = struct.unpack("<IQQI", file.read(0, 24))
    if bits not in _DATATYPES:
        raise WserError(f"its sdriq sample size must be 16 or 24 bits, not {bits}")
    seconds = timestamp if timestamp < _MAX_SECONDS else timestamp / 1000
    time = datetime.fromtimestamp(seconds, timezone.utc) if 0 < seconds < _MAX_SECONDS else None
    span = Span(SDRIQ_HEADER_BYTES, file.size - SDRIQ_HEADER_BYTES, centre_hz or None, time)
    return Header(file, _DATATYPES[bits], rate, [span], file_type="sdriq")
