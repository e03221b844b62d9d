"""The user's options for reading a recording, and their precedence over header and name."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from wser.data.recordings.datatype import Datatype, get_format_name, parse_format
from wser.data.recordings.format_check import FORCE_PREFIX
from wser.data.recordings.names import FileNameFields
from wser.errors import WserError
from wser.units import check_rate, format_hertz, format_sample_rate

_MAX_FREQUENCY_HZ = 1e12  # as in SigMF's schema
_NAME_ROUNDING = 1e-3  # relative; names give rounded values


@dataclass(frozen=True)
class ReadOptions:
    sample_rate: float | None = None
    sample_format: str | None = None
    centre_hz: float | None = None
    channel: int | None = None

    def __post_init__(self) -> None:
        if self.sample_rate is not None:
            check_rate(self.sample_rate)
        check_frequency(self.centre_hz)

    @property
    def is_forced(self) -> bool:
        """Whether the format is exempt from the check against the bytes."""
        return (self.sample_format or "").lower().startswith(FORCE_PREFIX)

    @property
    def datatype(self) -> Datatype | None:
        name = (self.sample_format or "").lower().removeprefix(FORCE_PREFIX)
        return parse_format(name) if self.sample_format else None


class Parameters(NamedTuple):
    datatype: Datatype
    sample_rate: float
    centre_hz: float | None
    warnings: list[str]


def check_frequency(centre_hz: float | None) -> None:
    if not abs(centre_hz or 0) <= _MAX_FREQUENCY_HZ:
        raise WserError(f"the centre frequency must be a number up to 1 THz, not {centre_hz:g} Hz")


def resolve_parameters(
    options: ReadOptions,
    header_datatype: Datatype | None = None,
    header_rate: float | None = None,
    header_centre_hz: float | None = None,
    name: FileNameFields = FileNameFields(),  # noqa: B008
) -> Parameters:
    """Take each parameter from the option, else the header, else the name. Warn if they differ."""
    warnings = []

    def select_value(
        parameter: str, option: str, to_text: Callable[[Any], str], *values: Any
    ) -> Any:
        sources = zip((option, "the header", "the file name"), values, strict=True)
        provided = [(source, value) for source, value in sources if value is not None]
        for source, value in provided[1:]:
            used_source, used = provided[0]
            tolerance = _NAME_ROUNDING if source == "the file name" else 1e-9
            if to_text(value) != to_text(used) and (
                isinstance(value, Datatype) or not math.isclose(value, used, rel_tol=tolerance)
            ):
                warnings.append(
                    f"{used_source} gives the {parameter} {to_text(used)}, but {source} gives "
                    f"{to_text(value)}: using {to_text(used)}"
                )
        return provided[0][1] if provided else None

    datatype = select_value(
        "sample format",
        "--format",
        get_format_name,
        options.datatype,
        header_datatype,
        name.datatype,
    )
    if datatype is None:
        raise WserError("its sample format is unknown: give --format cu8, cs8, cs16 or cf32")
    rates = (options.sample_rate, header_rate or None, name.sample_rate)
    rate = select_value("sample rate", "--rate", format_sample_rate, *rates)
    if rate is None:
        raise WserError("its sample rate is unknown: give --rate, such as --rate 2.4M")
    check_rate(rate)
    # A real signal's name gives a dial frequency at best, not that of its 0 Hz.
    name_centre_hz = name.centre_hz if datatype.is_complex else None
    # Recorders write 0 for an unknown frequency.
    centres = (options.centre_hz, header_centre_hz or None, name_centre_hz)
    centre_hz = select_value(
        "centre frequency", "--freq", lambda hz: format_hertz(hz, 10), *centres
    )
    return Parameters(datatype, float(rate), centre_hz, warnings)
