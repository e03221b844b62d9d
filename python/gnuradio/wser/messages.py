"""Python values as pmts, and back."""

from collections.abc import Mapping
from typing import Any

import pmt

from wser.errors import WserError

Pmt = Any

_SCALARS = {float: pmt.from_double, int: pmt.from_long, str: pmt.intern}


def to_pmt(value: object) -> Pmt:
    """Convert like `pmt.to_pmt`, but several times faster for a dict, and keeping its order."""
    if convert := _SCALARS.get(type(value)):
        return convert(value)
    if not isinstance(value, Mapping):
        return value if isinstance(value, pmt.pmt_base) else pmt.to_pmt(value)
    result = pmt.make_dict()
    for key, item in reversed(list(value.items())):
        result = pmt.dict_add(result, pmt.intern(key), to_pmt(item))
    return result


def to_dict(message: Pmt, **required: type | tuple[type, ...]) -> dict[str, Any]:
    """Convert a pmt dict that must have the given keys, with values of the given types."""
    fields = pmt.to_python(message)
    if not isinstance(fields, dict):
        raise WserError(f"expected a dict with the keys {', '.join(required)}")
    for key, expected_type in required.items():
        if not isinstance(fields.get(key), expected_type):
            raise WserError(f"the key {key} is missing, or its value has the wrong type")
    return fields
