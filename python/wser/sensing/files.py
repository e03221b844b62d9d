"""Emissions in a recording, read in pieces."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from wser.data.recordings import Recording
from wser.data.recordings.recording import CHUNK_SAMPLES
from wser.emissions.annotations import Interval, is_same_band
from wser.emissions.schema import Emission
from wser.engine.model import Model
from wser.errors import WserError
from wser.sensing.recognizer import Recognizer

_MAX_SEARCHED_SAMPLES = 2**24  # of an annotation, for its band
_DOMINANT_POWER_DB = 10


def play(recording: Recording, recognizer: Recognizer) -> Iterator[list[Emission]]:
    """Feed a whole recording to a recognizer, and yield its reports after each piece."""
    for span, is_discontinuity in recording.iterate_spans():
        if is_discontinuity:
            yield recognizer.retune(recording.sample_rate, span.centre_hz, span.time)
        for piece in recording.read_chunks(span):
            yield recognizer.push(piece)
    yield recognizer.flush()


def select_final_emissions(reports: Iterable[Emission]) -> list[Emission]:
    """Drop the interim reports, and those that withdraw an emission with a confidence of 0."""
    return [report for report in reports if report["final"] and report["confidence"]]


def select_strongest_per_band(emissions: Iterable[Emission]) -> list[Emission]:
    """Return the strongest emission of each distinct band, strongest first."""
    strongest: dict[Interval, Emission] = {}
    for emission in sorted(emissions, key=lambda emission: -emission["power_dbfs"]):
        half_width = (emission["f_high_hz"] - emission["f_low_hz"]) / 2
        centre_hz = emission["centre_hz"] or emission["f_low_hz"] + half_width
        band = (centre_hz - half_width, centre_hz + half_width)
        if not any(is_same_band(band, other) for other in strongest):
            strongest[band] = emission
    return list(strongest.values())


def find_dominant_band(model: Model, recording: Recording, start: int, count: int) -> Interval:
    """Return the band of the only signal in these samples, or of one 10 dB above all others."""
    stop, reports = start + min(count, _MAX_SEARCHED_SAMPLES), []
    with closing(Recognizer(model, recording.sample_rate)) as recognizer:
        for first in range(start, stop, CHUNK_SAMPLES):
            reports += recognizer.push(recording.read(first, min(CHUNK_SAMPLES, stop - first)))
        reports += recognizer.flush()
    emissions = select_strongest_per_band(select_final_emissions(reports))
    rivals = [
        emission
        for emission in emissions
        if emission["power_dbfs"] > emissions[0]["power_dbfs"] - _DOMINANT_POWER_DB
    ]
    if len(rivals) != 1:
        raise WserError(
            f"it has no frequency edges, and its samples hold {len(rivals) or 'no'} signals: "
            "add core:freq_lower_edge and core:freq_upper_edge"
        )
    return rivals[0]["f_low_hz"], rivals[0]["f_high_hz"]
