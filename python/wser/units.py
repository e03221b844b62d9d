"""Parsing, validation and formatting of frequencies and sample rates."""

import math
import re

from wser.errors import WserError

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 1e-3, 1e11
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}


def parse_hertz(text: str) -> float:
    """Parse `2.4M`, `2400k`, `2.4e6` or `2.4 MHz`. The prefix `m` is mega, not milli."""
    match = re.fullmatch(
        r"\s*([-+\d._e]+)\s*([kmg]?)(?:hz|sps|s/s)?\s*", text.lower().replace("\N{MINUS SIGN}", "-")
    )
    try:
        value = float(match[1]) * _PREFIXES[match[2]] if match else math.nan
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise WserError(f"{text!r} is not a number: write it like 2.4M, 2400k or 2.4e6")
    return value


def parse_range(text: str) -> tuple[float, float]:
    edges = text.split(":")
    if len(edges) != 2:
        raise WserError(f"{text!r} is not a range: write LOW:HIGH")
    low, high = map(parse_hertz, edges)
    if low > high:
        raise WserError(f"the range {text!r} is backwards: write LOW:HIGH")
    return low, high


def check_rate(sample_rate: float) -> None:
    """Raise WserError unless `sample_rate` is in [MIN_SAMPLE_RATE, MAX_SAMPLE_RATE]."""
    if isinstance(sample_rate, str) or not sample_rate > 0:
        raise WserError(f"sample_rate must be above 0 Hz, not {sample_rate!r}")
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise WserError(
            f"sample_rate must be from {format_hertz(MIN_SAMPLE_RATE)} to "
            f"{format_hertz(MAX_SAMPLE_RATE)}, not {sample_rate:g} Hz"
        )


def format_hertz(value: float, digits: int = 4) -> str:
    for prefix, multiplier in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(value) >= multiplier:
            return f"{value / multiplier:.{digits}g} {prefix}Hz"
    return f"{value:.{digits}g} Hz"


def format_sample_rate(sample_rate: float) -> str:
    return format_hertz(sample_rate, 10).replace("Hz", "S/s")


def format_symbol_rate(symbol_rate_hz: float) -> str:
    return format_hertz(symbol_rate_hz).replace("Hz", "Bd")


def format_duration(duration_s: float) -> str:
    return f"{duration_s:.1f} s" if duration_s >= 1 else f"{duration_s * 1e3:.3g} ms"
