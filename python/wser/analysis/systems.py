"""Which of the catalogue's systems fit an emission."""

from collections.abc import Sequence
from typing import NamedTuple

from wser.analysis.catalogue import Range, System
from wser.analysis.excerpt import Excerpt
from wser.analysis.parameters import Parameters
from wser.analysis.signatures import SignatureSearch
from wser.emissions.schema import Emission

_RATE_TOLERANCE = 0.025
_SYNC_CONFIDENCE, _SIGNATURE_CONFIDENCE = 0.98, 0.9
_IN_BAND_BONUS, _OUT_OF_BAND_FACTOR = 0.25, 0.6
_MIN_CONFIDENCE, _MIN_MARGIN = 0.5, 0.15  # to be named, and over any other system


class Candidate(NamedTuple):
    system: System
    confidence: float
    evidence: str
    sync_rate_hz: float | None = None  # at which its sync word was found


def _is_within(value: float, limits: Range | None) -> bool:
    return limits is None or limits[0] <= value <= limits[1]


def _fits_shape(system: System, emission: Emission) -> bool:
    names = {emission["label"].lower(), emission["family"]}
    return _is_within(emission["f_high_hz"] - emission["f_low_hz"], system.bandwidth_hz) and any(
        name.lower() in names for name in system.modulations
    )


def _get_matching_rates(system: System, rate_hz: float) -> list[float]:
    return [rate for rate in system.symbol_rates_hz if abs(rate_hz / rate - 1) < _RATE_TOLERANCE]


def _fits_parameters(system: System, parameters: Parameters) -> bool:
    rate_hz, widths_s = parameters.symbol_rate_hz, parameters.pulse_widths_s or ()
    if system.symbol_rates_hz and not (rate_hz and _get_matching_rates(system, rate_hz)):
        return False
    return not (system.short_pulse_s or system.pulse_ratio) or any(
        _is_within(short_s, system.short_pulse_s)
        and _is_within(long_s / short_s, system.pulse_ratio)
        for short_s in widths_s
        for long_s in widths_s
    )


def _match_system(
    system: System, emission: Emission, parameters: Parameters, search: SignatureSearch
) -> Candidate | None:
    deviation_hz = parameters.deviation_hz if emission["family"] == "fsk" else None
    if deviation_hz and not _is_within(deviation_hz, system.deviation_hz):
        return None
    rates = list(system.symbol_rates_hz)
    if parameters.symbol_rate_hz and not system.subcarrier_hz:
        # A system with several rates may send its sync word at only one of them.
        rates = rates if _get_matching_rates(system, parameters.symbol_rate_hz) else []
    if sync_rate_hz := search.find_sync_rate(system, rates):
        return Candidate(system, _SYNC_CONFIDENCE, "sync word", sync_rate_hz)
    if not _fits_parameters(system, parameters):
        return None
    if system.pilot_hz and search.has_pilot(system.pilot_hz):
        return Candidate(system, _SIGNATURE_CONFIDENCE, "pilot tone")
    if system.burst_durations_s and search.has_bursts(system.burst_durations_s):
        return Candidate(system, _SIGNATURE_CONFIDENCE, "burst duration")
    if system.ofdm_symbols_s:
        return None
    if not (system.bands_hz and emission["centre_hz"]):
        return Candidate(system, system.confidence, "parameters")
    if any(_is_within(emission["centre_hz"], band) for band in system.bands_hz):
        confidence = min(system.confidence + _IN_BAND_BONUS, _SIGNATURE_CONFIDENCE)
        return Candidate(system, confidence, "parameters and frequency")
    return Candidate(system, system.confidence * _OUT_OF_BAND_FACTOR, "parameters, out of band")


def _match_ofdm_systems(systems: Sequence[System], search: SignatureSearch) -> list[Candidate]:
    peaks = [
        (height, duration_s, system)
        for system in systems
        for duration_s in system.ofdm_symbols_s
        if (height := search.measure_repetition(duration_s))
    ]
    # Pilots on every n-th carrier repeat at fractions of the symbol, and frames at many symbols.
    max_duration_s = 4.5 * min((duration_s for _, duration_s, _ in peaks), default=0)
    peaks = [peak for peak in peaks if peak[1] <= max_duration_s]
    longest_s = max((duration_s for _, duration_s, _ in peaks), default=0)
    return [
        Candidate(system, _SIGNATURE_CONFIDENCE, "OFDM symbol length")
        for _, duration_s, system in peaks
        if duration_s == longest_s
    ]


def find_candidates(
    systems: Sequence[System], emission: Emission, parameters: Parameters, excerpt: Excerpt
) -> list[Candidate]:
    """Return the best match of each system name that fits, most likely first."""
    search = SignatureSearch(excerpt)
    systems = [system for system in systems if _fits_shape(system, emission)]
    matches = [_match_system(system, emission, parameters, search) for system in systems]
    best: dict[str, Candidate] = {}
    for candidate in sorted(
        [*filter(None, matches), *_match_ofdm_systems(systems, search)],
        key=lambda candidate: -candidate.confidence,
    ):
        if candidate.confidence:
            best.setdefault(candidate.system.name, candidate)
    return list(best.values())


def choose_system(candidates: Sequence[Candidate]) -> Candidate | None:
    """Return the first of the sorted `candidates`, unless it is unlikely or has a close rival."""
    if not candidates or candidates[0].confidence < _MIN_CONFIDENCE:
        return None
    if len(candidates) == 1 or (candidates[0].sync_rate_hz and not candidates[1].sync_rate_hz):
        return candidates[0]
    is_clear = candidates[0].confidence - candidates[1].confidence >= _MIN_MARGIN - 1e-9
    return candidates[0] if is_clear else None
