"""The system catalogue: the shipped YAML file, and the user's files in `WSER_SYSTEMS`."""

import os
import re
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal

from wser.errors import WserError
from wser.recipes import load_recipe, require_range

CATALOGUE_VARIABLE = "WSER_SYSTEMS"
MIN_SYNC_SYMBOLS = 20

Range = tuple[float, float]


@dataclass(frozen=True)
class System:
    """docs/analysis.md describes the fields."""

    kind: ClassVar[str] = "system"

    name: str
    specification: str
    decoder: str
    modulations: tuple[str, ...]  # labels or families
    bandwidth_hz: Range
    confidence: float = 0.3  # that a match of the parameters alone gives
    symbol_rates_hz: tuple[float, ...] = ()
    deviation_hz: Range | None = None
    short_pulse_s: Range | None = None
    pulse_ratio: Range | None = None  # of another pulse width to that one
    bands_hz: tuple[Range, ...] = ()
    # Signatures.
    sync_words: tuple[str, ...] = ()  # hexadecimal
    bits_per_symbol: int = 1
    sync_tones: tuple[float, ...] = ()
    frame_symbols: int | None = None  # from one sync word to the next
    subcarrier_hz: float | None = None  # of audio FSK, which has the sync words
    pilot_hz: float | None = None
    ofdm_symbols_s: tuple[float, ...] = ()  # without the cyclic prefix
    burst_durations_s: tuple[float, ...] = ()
    # The decoder's command line, with {input} for its file.
    command: str | None = None
    command_input: Literal["audio", "cu8", "cs16", "cf32"] = "audio"
    command_rate_hz: float | None = None

    def __post_init__(self) -> None:
        try:
            self._check_fields()
        except WserError as error:
            raise WserError(f"{self.name}: {error}") from None

    def _check_fields(self) -> None:
        require_range(self, "confidence", 0, 1)
        require_range(self, "bits_per_symbol", 1, 2)
        if not self.name.strip() or not self.name.isprintable() or not self.modulations:
            raise WserError("name must be printable text, and modulations must not be empty")
        ranges = self.bandwidth_hz, self.deviation_hz, self.short_pulse_s, self.pulse_ratio
        for low, high in filter(None, (*ranges, *self.bands_hz)):
            if not 0 <= low < high:
                raise WserError(f"a range must be [low, high] from 0 up, not [{low:g}, {high:g}]")
        scalars = self.frame_symbols, self.subcarrier_hz, self.pilot_hz, self.command_rate_hz
        values = *self.symbol_rates_hz, *self.ofdm_symbols_s, *self.burst_durations_s, *scalars
        if any(value is not None and value <= 0 for value in values):
            raise WserError("rates, frequencies, durations and frame_symbols must be above 0")
        if (self.sync_words or self.sync_tones) and not self.symbol_rates_hz:
            raise WserError("sync_words and sync_tones require symbol_rates_hz")
        if self.sync_tones and len(set(self.sync_tones)) < 3:
            raise WserError("sync_tones needs 3 different tones: use sync_words for 2")
        for word in self.sync_words:
            if not re.fullmatch("[0-9A-Fa-f]+", word):
                raise WserError(f"sync_words: {word!r} must be hexadecimal digits, without 0x")
            if 4 * len(word) < MIN_SYNC_SYMBOLS * self.bits_per_symbol and not self.frame_symbols:
                raise WserError(
                    f"sync_words: {word} is under {MIN_SYNC_SYMBOLS} symbols: "
                    "add the end of the preamble, or give frame_symbols"
                )
        if self.command is not None and "{input}" not in self.command:
            raise WserError("command must contain {input}")


@dataclass(frozen=True)
class Catalogue:
    kind: ClassVar[str] = "systems"

    systems: tuple[System, ...]


@cache
def _load_shipped_systems() -> tuple[System, ...]:
    return load_recipe(Catalogue, "common").systems


def load_systems() -> tuple[System, ...]:
    """A user's entries replace the earlier ones of the same name."""
    systems = _load_shipped_systems()
    for path in filter(None, os.environ.get(CATALOGUE_VARIABLE, "").split(os.pathsep)):
        try:
            added = load_recipe(Catalogue, path).systems
        except WserError as error:
            raise WserError(f"{CATALOGUE_VARIABLE}: {error}") from None
        names = {system.name for system in added}
        systems = (*(system for system in systems if system.name not in names), *added)
    return systems
