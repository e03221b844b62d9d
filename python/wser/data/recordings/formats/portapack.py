"""The `.TXT` file that a PortaPack writes beside each `.C8` or `.C16` recording."""

import re

from wser.data.recordings.data_file import DataFile
from wser.data.recordings.recording import Header, Span

_MAX_TEXT_BYTES = 4096


def read_portapack(file: DataFile) -> Header | None:
    """Return None unless `file` has a text sidecar with PortaPack's keys."""
    stem = file.name.rpartition(".")[0]
    sidecar = file.find_sibling(f"{stem}.TXT") or file.find_sibling(f"{stem}.txt")
    text = sidecar.read(0, _MAX_TEXT_BYTES) if sidecar else b""
    rate, centre_hz = (
        float(match[1]) if (match := re.search(rb"\b%b *= *(\d+)\s*$" % key, text, re.M)) else None
        for key in (b"sample_rate", b"center_frequency")
    )
    return Header(file, None, rate, [Span(0, file.size, centre_hz)]) if rate or centre_hz else None
