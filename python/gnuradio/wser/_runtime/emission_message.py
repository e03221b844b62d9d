"""Reading an `emissions` message."""

import math
from typing import cast

from gnuradio.wser.messages import Pmt, to_dict

from wser.emissions.schema import Emission
from wser.errors import WserError

_NUMERIC_KEYS = ("start_s", "duration_s", "f_low_hz", "f_high_hz", "confidence")


def to_emission(message: Pmt) -> Emission:
    numeric_types = dict.fromkeys(_NUMERIC_KEYS, (int, float))
    fields = to_dict(message, id=int, final=bool, label=str, **numeric_types)
    if not all(math.isfinite(fields[key]) for key in _NUMERIC_KEYS):
        raise WserError(f"{', '.join(_NUMERIC_KEYS)} must be finite")
    if min(fields["start_s"], fields["duration_s"], fields["f_high_hz"] - fields["f_low_hz"]) < 0:
        raise WserError("start_s, duration_s and f_high_hz - f_low_hz must not be negative")
    return cast(Emission, fields)
