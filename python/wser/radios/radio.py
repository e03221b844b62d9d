"""The interface of a sample source, and its configuration."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from wser.dsp.tuner import Samples
from wser.errors import WserError
from wser.units import format_hertz

READ_TIMEOUT_S = 3  # without samples, after which a radio counts as disconnected
_TRANSFER_SAMPLES = 2**17  # in one librtlsdr transfer
_PLL_LOCK_TIME_S = 0.05


def get_settling_sample_count(sample_rate: float) -> int:
    """Return how many samples after a retune may still be of the old frequency."""
    return round(_PLL_LOCK_TIME_S * sample_rate + min(2 * _TRANSFER_SAMPLES, 1.2 * sample_rate))


class RadioError(WserError):
    """The radio is missing, busy or disconnected, or refuses a setting."""


class LagError(RadioError):
    """The stream stays behind real time. Reconnecting discards the sender's queue."""


@dataclass(frozen=True)
class RadioConfig:
    sample_rate: float
    centres_hz: tuple[float, ...]  # several for a scan, in rising order
    gain_db: float | None = None  # None for the middle of the radio's range
    agc: bool = False
    ppm: float | None = None  # None keeps the radio's correction
    is_rate_default: bool = False  # if so, a driver may use a rate that its radio supports

    def choose_gain_db(self, min_db: float, max_db: float, steps_db: Sequence[float] = ()) -> float:
        """Return `gain_db` or the middle of the range, rounded to the nearest of any `steps_db`."""
        gain_db = (min_db + max_db) / 2 if self.gain_db is None else self.gain_db
        if not min_db <= gain_db <= max_db:
            raise RadioError(f"its gain is from {min_db:g} to {max_db:g} dB: change --gain")
        return min(steps_db, key=lambda step_db: abs(step_db - gain_db), default=gain_db)


def check_frequency(centre_hz: float, ranges_hz: Sequence[tuple[float, float]]) -> None:
    """Refuse a `centre_hz` outside all (min, max) of `ranges_hz`, unless that is empty."""
    if ranges_hz and not any(min_hz <= centre_hz <= max_hz for min_hz, max_hz in ranges_hz):
        ranges = (" to ".join(format_hertz(hz, 7) for hz in edges) for edges in ranges_hz)
        raise RadioError(
            f"it cannot tune to {format_hertz(centre_hz, 7)}: its range is {', '.join(ranges)}"
        )


class StreamDiscontinuity(NamedTuple):
    """The stream starts, or continues after a retune or an overflow."""

    sample_rate: float
    centre_hz: float | None
    time: datetime | None = None  # if a recording specifies it
    is_retune: bool = False  # samples of the previous frequency may follow, even if it is equal
    reports_overflows: bool = True  # whether each overflow causes a discontinuity


class SampleChunk(NamedTuple):
    samples: Samples
    discontinuity: StreamDiscontinuity | None = None  # just before these samples
    lag_s: float = 0  # the age of the last sample on arrival, where that is known


class Radio(Protocol):
    open_timeout_s: float  # for the first samples

    def read(self, timeout_s: float) -> SampleChunk | None:
        """Return the next samples, or None if there are none yet. EOFError ends a recording."""

    def tune(self, centre_hz: float) -> None:
        """Request a retune. A later chunk's `discontinuity` marks it."""

    def close(self) -> None: ...
