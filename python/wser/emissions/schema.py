"""The keys of an emission, the same in JSON and in a pmt dict."""

from typing import TypedDict


class Emission(TypedDict):
    id: int
    final: bool
    start_s: float  # from the first sample
    duration_s: float
    time_utc: str | None
    f_low_hz: float  # from the centre of the capture
    f_high_hz: float
    centre_hz: float | None  # the radio frequency
    label: str
    family: str
    confidence: float
    snr_db: float
    power_dbfs: float
    # Each of these is None where it does not apply or cannot be measured reliably.
    symbol_rate_hz: float | None  # chips for Manchester and spread signals
    deviation_hz: float | None  # FSK: half the distance between the outer tones; FM: the peak
    pulse_widths_s: list[float] | None  # OOK, in ascending order
    system: str | None
    system_confidence: float | None
    iq_path: str | None  # of the saved samples
