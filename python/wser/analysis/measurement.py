"""The measured keys of an emission, computed once and repeated in its later reports."""

from collections.abc import Sequence
from typing import NamedTuple

from wser.analysis.catalogue import System
from wser.analysis.excerpt import MAX_EXCERPT_LENGTH, OVERSAMPLING, Excerpt, ExcerptCollector
from wser.analysis.parameters import MIN_EXCERPT_LENGTH, Parameters, measure_parameters
from wser.analysis.systems import Candidate, choose_system, find_candidates
from wser.dsp.band import Band
from wser.emissions.schema import Emission
from wser.families import CARRIER

# An open emission is measured once it has lasted for either.
_READY_CYCLES, _READY_S = 4096, 14  # periods of its bandwidth; longer than an FT8 transmission


class Measurement(NamedTuple):
    parameters: Parameters
    candidates: list[Candidate]

    @property
    def is_conclusive(self) -> bool:
        """False if more samples may give a rate, or the sync word of a candidate."""
        if self.candidates:
            return choose_system(self.candidates) is not None
        return self.parameters.symbol_rate_hz is not None

    def apply(self, emission: Emission) -> None:
        """Set the emission's measured keys."""
        rate_hz, emission["deviation_hz"], emission["pulse_widths_s"] = self.parameters
        if chosen := choose_system(self.candidates):
            emission["system"] = chosen.system.name
            emission["system_confidence"] = round(chosen.confidence, 2)
            is_direct = not chosen.system.subcarrier_hz
            rate_hz = (rate_hz if is_direct else None) or chosen.sync_rate_hz
        emission["symbol_rate_hz"] = rate_hz


def get_excerpt_length(emission: Emission) -> int:
    """Return the samples that measuring uses. An OFDM symbol may take 30,000."""
    return MAX_EXCERPT_LENGTH if emission["family"] == "ofdm" else MAX_EXCERPT_LENGTH // 2


def measure_excerpt(excerpt: Excerpt, emission: Emission, systems: Sequence[System]) -> Measurement:
    if len(excerpt.samples) < MIN_EXCERPT_LENGTH or not excerpt.is_on.any():
        return Measurement(Parameters(), [])
    parameters = measure_parameters(excerpt, emission["label"], emission["snr_db"])
    return Measurement(parameters, find_candidates(systems, emission, parameters, excerpt))


class EmissionMeter(ExcerptCollector):
    """Measures again only if the family changes, or at the end if the result was inconclusive."""

    def __init__(self, sample_rate: float, systems: Sequence[System]) -> None:
        super().__init__()
        self._sample_rate, self._systems = sample_rate, systems
        self._measurements: dict[str, tuple[Measurement, float]] = {}  # with the cycles used

    def is_ready(self, family: str, band: Band, sample_count: int) -> bool:
        """Return whether an open emission has yet to be measured, and has lasted long enough."""
        return family not in (CARRIER, *self._measurements) and (
            sample_count * band.width >= _READY_CYCLES
            or sample_count >= _READY_S * self._sample_rate
        )

    def measure(self, emission: Emission, band: Band) -> None:
        length, family = get_excerpt_length(emission), emission["family"]
        cycles = min(emission["duration_s"] * self._sample_rate * band.width, length / OVERSAMPLING)
        if family in self._measurements:
            measurement, used_cycles = self._measurements[family]
            if cycles < 1.2 * used_cycles or measurement.is_conclusive:
                return
        if family != CARRIER and emission["confidence"]:
            excerpt = self.build_excerpt(band, self._sample_rate, length)
            self._measurements[family] = measure_excerpt(excerpt, emission, self._systems), cycles

    def apply(self, emission: Emission) -> None:
        """Set the measured keys of a report, if it has been measured and is not withdrawn."""
        if emission["family"] in self._measurements and emission["confidence"]:
            self._measurements[emission["family"]][0].apply(emission)
