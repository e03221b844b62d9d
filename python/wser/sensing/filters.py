"""Which emissions are reported."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wser.emissions.schema import Emission
from wser.errors import WserError, make_unknown_name_error
from wser.families import NAMES


def parse_labels(labels: str | Iterable[str] | None) -> frozenset[str]:
    """Return lower-case names from a list, or from text with commas between them."""
    names = labels.split(",") if isinstance(labels, str) else labels or ()
    return frozenset(name.strip().lower() for name in names if name.strip())


@dataclass(frozen=True)
class EmissionFilter:
    """With a `min_snr_db`, that limit also decides on weak carriers, which are else omitted."""

    labels: frozenset[str] = frozenset()  # labels and families, in lower case; empty for all
    min_snr_db: float | None = None
    min_confidence: float = 0

    def __post_init__(self) -> None:
        if self.min_snr_db is not None and not math.isfinite(self.min_snr_db):
            raise WserError(f"min_snr_db must be a number of dB, not {self.min_snr_db}")
        if not 0 <= self.min_confidence <= 1:
            raise WserError(f"min_confidence must be from 0 to 1, not {self.min_confidence}")

    def check_labels(self, model_classes: Sequence[str]) -> None:
        known = {name.lower(): name for name in (*NAMES, *model_classes)}
        for name in sorted(self.labels - known.keys()):
            raise make_unknown_name_error("label", name, known.values())

    def accepts(self, emission: Emission) -> bool:
        return (
            (
                not self.labels
                or not self.labels.isdisjoint({emission["label"].lower(), emission["family"]})
            )
            and (self.min_snr_db is None or emission["snr_db"] >= self.min_snr_db)
            and emission["confidence"] >= self.min_confidence
        )
