"""The exception for invalid user input."""

import difflib
from collections.abc import Iterable


class WserError(ValueError):
    """Invalid user input. The message names the cause and, where possible, the remedy."""


def make_unknown_name_error(kind: str, given: object, known: Iterable[str]) -> WserError:
    """Return the error for a misspelt name, suggesting the nearest valid one."""
    by_lower = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(str(given).lower(), by_lower, n=1)
    if nearest:
        return WserError(f"unknown {kind} {given!r}: did you mean {by_lower[nearest[0]]!r}?")
    return WserError(f"unknown {kind} {given!r}: choose from {', '.join(by_lower.values())}")
