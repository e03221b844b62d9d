"""A stream of bursts that sweeps over classes and SNRs."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.errors import WserError, make_unknown_name_error
from wser.signals.audio import load_audio
from wser.signals.modulators.radioml import Transmission
from wser.signals.random_generator import RandomGenerator, RandomStreamId
from wser.signals.source import DataRecipe

_CHUNK_SAMPLES = 4096


class LabelledChunk(NamedTuple):
    samples: NDArray[np.complex64]
    label: str
    snr_db: float | None
    starts_burst: bool


class Sweep:
    """Sends `samples` of each class at each SNR; 0 sends the first class without end.

    A burst is one continuous transmission. With a `burst_length` of 0 there is one to each cell.
    """

    def __init__(
        self, recipe: DataRecipe, snrs_db: Sequence[float], samples: int, burst_length: int
    ) -> None:
        if recipe.signals == "air":
            raise WserError("the air signals exist only as frames: use `wser generate air`")
        for name, value in (("samples", samples), ("burst_length", burst_length)):
            if not 0 <= value < 2**62 or value != int(value):
                raise WserError(f"{name} must be a whole number, 0 or more, not {value}")
        if not samples and len(snrs_db) > 1:
            raise WserError("to sweep SNRs, give the number of samples to send at each")
        self._recipe, self._modulators = recipe, recipe.modulators
        self._audio = load_audio(recipe.audio)
        self._snrs_db: list[float | None] = [*map(float, snrs_db)] or [None]
        self._cell_length, self._burst_length = int(samples) or 2**62, int(burst_length) or 2**62
        self._is_endless = not samples
        self._rng = RandomGenerator((recipe.seed, RandomStreamId.SIGNAL_SOURCE))

    def resolve_classes(self, modulation: str | Sequence[str]) -> tuple[str, ...]:
        """Return the canonical names for a name, a list of names, or `all` of the recipe."""
        class_names = {name.lower(): name for name in self._modulators}
        if isinstance(modulation, str):
            is_all = modulation.strip().lower() == "all"
            modulation = self._recipe.classes if is_all else modulation.split(",")
        names = [str(name).strip() for name in modulation]
        for name in names or [""]:
            if name.lower() not in class_names:
                raise make_unknown_name_error("modulation", name, class_names.values())
        if self._is_endless and len(names) > 1:
            raise WserError("to sweep classes, give the number of samples to send of each")
        return tuple(class_names[name.lower()] for name in names)

    def iterate_chunks(self, classes: Sequence[str]) -> Iterator[LabelledChunk]:
        for label, snr_db in itertools.product(classes, self._snrs_db):
            modulator = self._modulators[label]
            chunk_length = _CHUNK_SAMPLES - _CHUNK_SAMPLES % modulator.samples_per_item
            for burst_length in _split_length(self._cell_length, self._burst_length):
                transmission = Transmission(modulator, self._rng, self._audio)
                for chunk_index, length in enumerate(_split_length(burst_length, chunk_length)):
                    yield LabelledChunk(
                        transmission.take(length)[0].numpy(), label, snr_db, not chunk_index
                    )


def _split_length(total: int, max_length: int) -> Iterator[int]:
    return (min(max_length, total - start) for start in range(0, total, max_length))
