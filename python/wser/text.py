"""Text from users' files, made safe to print and to put in an SVG."""

import re

# C0 and C1 controls, line separators, bidirectional overrides, and code points that XML forbids.
_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def escape_control_characters(text: str) -> str:
    r"""Replace each control character by its Python escape, such as `\x1b`. This is idempotent."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)
