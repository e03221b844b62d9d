"""Parses the format, rate, frequency and time that recording programs put in file names."""

import re
from datetime import datetime, timezone
from typing import NamedTuple

from wser.data.recordings.datatype import RAW_FORMATS, Datatype
from wser.units import parse_hertz

# Matched against the name in lower case.
_PROGRAM_PATTERNS = (
    r"gqrx_\d{8}_\d{6}_(?P<centre>\d+)_(?P<rate>\d+)_(?P<format>fc)",
    r"sigdigger_(\d{8}_\d{6}z_)?(?P<rate>\d+)_(?P<centre>\d+)_(?P<format>float32)_iq",
    # SatDump. Other programs use these extensions for real signals.
    r"_(?P<rate>\d+)sps_(?P<centre>\d+)hz.*\.(?P<format>[siu]8|[si]16|f32)$",
    # osmocom_fft
    r"-f(?P<centre>\d\.\d+e[-+]\d+)-s(?P<rate>\d\.\d+e[-+]\d+)",
    # URH writes `_` for the decimal point, and may add the bandwidth.
    r"(^|-)(?P<centre>\d+([_.]\d+)?[kmg]?)hz-(?P<rate>\d+([_.]\d+)?[kmg]?)sps",
)
_FORMATS = {"fc": "cf32", "float32": "cf32", "f32": "cf32", "u8": "cu8"}
_FORMATS |= {"s8": "cs8", "i8": "cs8", "s16": "cs16", "i16": "cs16"}
# SDR++, URH and osmocom_fft write local time, without its zone.
_UTC_PATTERNS = (
    r"gqrx_(\d{8}_\d{6})_",
    r"(\d{8}[_t]\d{6})z",
    r"(\d{4}-\d\d-\d\d[_t]\d\d[-_:]\d\d[-_:]\d\d(\.\d{1,6})?)z",
    r"(\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(-\d{3})?)_\d+sps_",  # SatDump
    r"\.(\d{4}-\d\d-\d\dt\d\d_\d\d_\d\d_\d{3})\.",  # SDRangel
)
_NUMBER = r"(?<![a-z\d])(?<!\d[.,])(\d+(?:\.\d+)?{})(?![a-z\d])"
# rtl_433 writes rates so. Small or fractional ones, as in `9k6` or `12.5k`, are something else.
_WHOLE_KILO = r"(?<![a-z\d])(?<!\d[.,])(\d{3,5}k)(?![a-z\d])"
# `2_4Msps` may be 2.4 MS/s, or take 2 at 4 MS/s. A time such as `12-00-15_` is neither.
_AMBIGUOUS_DECIMAL = r"(?<![a-z\d])(?<!\d[-:.]\d\d[-:.])[1-9]\d{0,2}_\d{1,3}[kmg](hz|sps)"


class FileNameFields(NamedTuple):
    datatype: Datatype | None = None
    sample_rate: float | None = None
    centre_hz: float | None = None
    time: datetime | None = None


def _find_unique_value(name: str, *patterns: str) -> float | None:
    """Return what the first matching pattern finds, unless it finds two different values."""
    for pattern in patterns:
        if values := {parse_hertz(found) for found in re.findall(pattern, name)}:
            return values.pop() if len(values) == 1 else None
    return None


def _find_utc_time(name: str) -> datetime | None:
    for pattern in _UTC_PATTERNS:
        if match := re.search(pattern, name):
            digits = re.sub(r"\D", "", match[1]).ljust(20, "0")
            try:
                return datetime.strptime(digits, "%Y%m%d%H%M%S%f").replace(tzinfo=timezone.utc)
            except ValueError:
                return None
    return None


def parse_file_name(name: str) -> FileNameFields:
    """Return the fields that `name` gives unambiguously."""
    name = name.lower()
    datatype, time = RAW_FORMATS.get(name.rpartition(".")[2]), _find_utc_time(name)
    for pattern in _PROGRAM_PATTERNS:
        if match := re.search(pattern, name):
            if not datatype and (format_name := match.groupdict().get("format")):
                datatype = RAW_FORMATS[_FORMATS[format_name]]
            values = [parse_hertz(match[key].replace("_", ".")) for key in ("rate", "centre")]
            return FileNameFields(datatype, values[0], values[1], time)
    name = re.sub(_AMBIGUOUS_DECIMAL, "", name)
    rate = _find_unique_value(
        name,
        _NUMBER.format("[kmg]?sps"),
        r"(?<![a-z\d])sr(\d+(?:\.\d+)?[km]?)(?![a-z\d])",
        _WHOLE_KILO,
    )
    centre_hz = _find_unique_value(
        name, _NUMBER.format("[kmg]?hz"), r"^\d{8}t\d{6}z_(\d+)_", _NUMBER.format("[mg]")
    )
    # A lone `2.4M` is more likely a sample rate than a frequency: claim neither.
    if centre_hz and "hz" not in name and not rate and not time and centre_hz < 62e6:
        centre_hz = None
    return FileNameFields(datatype, rate, centre_hz, time)
