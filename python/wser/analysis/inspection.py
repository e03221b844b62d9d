"""One emission of a recording in depth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from wser.analysis import packets
from wser.analysis.catalogue import System
from wser.analysis.excerpt import OVERSAMPLING, Excerpt, create_excerpt, smooth
from wser.analysis.measurement import get_excerpt_length, measure_excerpt
from wser.analysis.systems import Candidate
from wser.data.recordings import Recording
from wser.dsp.channeliser import compute_power
from wser.dsp.tuner import replace_non_finite
from wser.emissions.extraction import (
    MAX_TONE_SPACING_HZ,
    plan_recording_extraction,
    read_tuned_chunks,
)
from wser.emissions.schema import Emission

MAX_INSPECTED_LENGTH = 2**21  # samples, from the emission's start


@dataclass(frozen=True)
class Inspection:
    emission: Emission
    excerpt: Excerpt  # with the padding
    body: slice  # the emission's part of the excerpt
    is_truncated: bool
    candidates: list[Candidate]
    demodulation: packets.Demodulation | None


def _read_excerpt(recording: Recording, emission: Emission) -> tuple[Excerpt, slice, bool]:
    rate = OVERSAMPLING * (emission["f_high_hz"] - emission["f_low_hz"])
    limited = emission.copy()
    limited["duration_s"] = min(emission["duration_s"], MAX_INSPECTED_LENGTH / rate)
    extraction = plan_recording_extraction(recording, limited, rate)
    excerpt = create_excerpt(np.concatenate(list(read_tuned_chunks(recording, extraction))), rate)
    start = max(0, round(extraction.lead_s * rate))
    body = slice(start, min(start + round(limited["duration_s"] * rate), len(excerpt.samples)))
    return excerpt, body, limited != emission


def _demodulate(excerpt: Excerpt, emission: Emission) -> packets.Demodulation | None:
    rate_hz, demodulation = emission["symbol_rate_hz"], None
    if emission["family"] == "ook":
        demodulation = packets.demodulate_ook(excerpt)
    elif emission["label"] == "4FSK" and rate_hz:
        demodulation = packets.demodulate_4fsk(excerpt, rate_hz)
    elif emission["family"] == "fsk" and emission["label"] != "MFSK" and rate_hz:
        demodulation = packets.demodulate_fsk(excerpt, rate_hz)
    return demodulation if demodulation and demodulation.packets else None


def _inspect_band(
    recording: Recording, emission: Emission, systems: Sequence[System]
) -> Inspection:
    excerpt, body, is_truncated = _read_excerpt(recording, emission)
    samples = excerpt.samples[body][: get_excerpt_length(emission)]
    measurement = measure_excerpt(Excerpt(samples, excerpt.sample_rate), emission, systems)
    if not emission["symbol_rate_hz"] and not emission["system"]:  # else it is as in `classify`
        measurement.apply(emission := emission.copy())
    demodulation = _demodulate(excerpt, emission) if samples.any() else None
    return Inspection(emission, excerpt, body, is_truncated, measurement.candidates, demodulation)


def _find_second_tone(recording: Recording, emission: Emission) -> float | None:
    """Return the offset of a tone near an OOK emission that has comparable energy meanwhile."""
    rate, low, high = recording.sample_rate, emission["f_low_hz"], emission["f_high_hz"]
    count = min(round(emission["duration_s"] * rate), MAX_INSPECTED_LENGTH)
    if emission["family"] != "ook" or not recording.datatype.is_complex or count < 256:
        return None
    samples = replace_non_finite(recording.read(round(emission["start_s"] * rate), count))
    power = compute_power(fft.fftshift(fft.fft(create_excerpt(samples, rate).samples)))
    levels = smooth(power.astype(float), len(power) * (high - low) / rate / 4)
    frequencies_hz = fft.fftshift(fft.fftfreq(len(power), 1 / rate))
    distances_hz = np.abs(frequencies_hz - (low + high) / 2)
    others = levels * ((distances_hz > high - low) & (distances_hz < MAX_TONE_SPACING_HZ))
    own_level = levels[distances_hz <= (high - low) / 2].max(initial=0)
    return float(frequencies_hz[others.argmax()]) if others.max() > 0.1 * own_level else None


def _are_tones_alternating(inspection: Inspection) -> bool:
    spectrum = fft.fft(inspection.excerpt.samples[inspection.body][: 2**16])
    is_upper = fft.fftfreq(len(spectrum)) > 0
    envelopes = [np.abs(fft.ifft(spectrum * half)) for half in (is_upper, ~is_upper)]
    return bool(np.corrcoef(envelopes)[0, 1] < -0.5)


def inspect_emission(
    recording: Recording,
    emission: Emission,
    systems: Sequence[System],
) -> Inspection:
    """One tone of wide FSK looks like OOK. It is FSK if a second tone is on whenever it is off."""
    if (tone_hz := _find_second_tone(recording, emission)) is not None:
        joined, half_width_hz = emission.copy(), (emission["f_high_hz"] - emission["f_low_hz"]) / 2
        joined["f_low_hz"] = min(emission["f_low_hz"], round(tone_hz - half_width_hz, 1))
        joined["f_high_hz"] = max(emission["f_high_hz"], round(tone_hz + half_width_hz, 1))
        if emission["centre_hz"] is not None:
            edges = joined["f_low_hz"] + joined["f_high_hz"]
            shift_hz = (edges - emission["f_low_hz"] - emission["f_high_hz"]) / 2
            joined["centre_hz"] = round(emission["centre_hz"] + shift_hz, 1)
        joined.update({"label": "2FSK", "family": "fsk", "symbol_rate_hz": None, "system": None})
        joined["system_confidence"] = None
        inspection = _inspect_band(recording, joined, systems)
        if inspection.demodulation and _are_tones_alternating(inspection):
            return inspection
    return _inspect_band(recording, emission, systems)
