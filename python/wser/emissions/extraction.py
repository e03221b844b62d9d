"""One emission's samples: tuned, padded, and written as SigMF.

With samples from anywhere, such as a buffer of a live stream:

    extraction = plan_extraction(emission, sample_rate, segment_start_s, available_range)
    write_sigmf(path, extraction, extraction.tune(read_chunks(extraction.input_range)))
"""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from wser.data.recordings import Recording
from wser.data.recordings.formats.sigmf import DATA_SUFFIX, GENERATOR, create_metadata
from wser.data.recordings.recording import CHUNK_SAMPLES
from wser.dsp.band import STOP_EDGE
from wser.dsp.tuner import Samples
from wser.emissions.annotations import Interval, create_annotation, get_capture_centre_hz
from wser.emissions.downconverter import DigitalDownconverter, get_passband_width_hz
from wser.emissions.schema import Emission
from wser.families import CARRIER
from wser.files import atomic_path

# Decoders measure the noise before a packet, and end it at a silence. The padding is under the
# gap that separates two emissions, so it holds no other packet of the same transmitter.
_PADDING_S = 0.03
_MIN_PADDING_CYCLES, _MAX_PADDING_CYCLES = 16, 8192  # periods of the bandwidth
_MIN_OVERSAMPLING = 2  # of the passband, at the default output rate
_RATE_MANTISSAS = (1, 1.25, 1.6, 2, 2.5, 3.2, 4, 4.8, 6.4, 8, 10)
_MAX_TONE_IMBALANCE_DB, MAX_TONE_SPACING_HZ, _MIN_TONE_WIDTH_HZ = 10, 300e3, 1e3
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"


def get_padding_s(emission: Emission) -> float:
    """Return the time that is kept before an emission, and again after it."""
    width_hz = max(emission["f_high_hz"] - emission["f_low_hz"], 1)
    return min(max(_PADDING_S, _MIN_PADDING_CYCLES / width_hz), _MAX_PADDING_CYCLES / width_hz)


def choose_output_rate(emission: Emission, sample_rate: float) -> float:
    """Return a round rate in Hz that oversamples the emission's passband."""
    min_rate = max(_MIN_OVERSAMPLING * min(get_passband_width_hz(emission), sample_rate), 100)
    decade = 10 ** math.floor(math.log10(min_rate))
    return float(next(round(m * decade) for m in _RATE_MANTISSAS if m * decade >= min_rate))


@dataclass(frozen=True)
class Extraction:
    emission: Emission
    sample_rate: float  # of the input
    output_rate: float
    input_range: range  # the indices of the input samples, with the padding
    lead_s: float  # from the first sample to the emission's start; negative if that is missing
    offset_hz: float  # of the output's 0 Hz, from the centre of the capture
    passband: Interval | None = None  # replaces the emission's own

    @property
    def centre_hz(self) -> float | None:
        """The radio frequency of the output's 0 Hz."""
        if self.emission["centre_hz"] is None:
            return None
        return round(get_capture_centre_hz(self.emission) + self.offset_hz, 3)

    @property
    def output_count(self) -> int:
        return math.ceil(len(self.input_range) * self.output_rate / self.sample_rate)

    def tune(self, chunks: Iterable[Samples]) -> Iterator[Samples]:
        """Down-convert the samples of `input_range`, in chunks of any size, at their own level."""
        downconverter = DigitalDownconverter(
            self.emission, self.sample_rate, self.output_rate, self.passband
        )
        yield from map(downconverter.push, chunks)
        yield downconverter.flush()


def plan_extraction(
    emission: Emission,
    sample_rate: float,
    origin_s: float,
    available: range,
    output_rate: float | None = None,
) -> Extraction:
    """Select the emission's padded samples among the `available` indices.

    `origin_s` is the time of index 0 on the scale of the emission's `start_s`. `available` must
    not cross a retune. `input_range` is empty if none of the samples is available.
    """
    padding_s, start_s = get_padding_s(emission), emission["start_s"] - origin_s
    start = max(available.start, round((start_s - padding_s) * sample_rate))
    stop = min(available.stop, round((start_s + emission["duration_s"] + padding_s) * sample_rate))
    output_rate = output_rate or choose_output_rate(emission, sample_rate)
    offset_hz = DigitalDownconverter(emission, sample_rate, output_rate).offset_hz
    lead_s = start_s - start / sample_rate
    return Extraction(emission, sample_rate, output_rate, range(start, stop), lead_s, offset_hz)


def plan_recording_extraction(
    recording: Recording, emission: Emission, output_rate: float | None = None
) -> Extraction:
    """The padding ends at a retune or a gap in the recording."""
    middle = (emission["start_s"] + emission["duration_s"] / 2) * recording.sample_rate
    spans = zip(recording.span_starts, recording.iterate_spans(), strict=False)
    edges = [start for start, (_, is_discontinuity) in spans if is_discontinuity]
    available = range(
        max(edge for edge in edges if edge <= middle),
        min((edge for edge in edges if edge > middle), default=recording.sample_count),
    )
    return plan_extraction(emission, recording.sample_rate, 0, available, output_rate)


def _get_shared_time_s(first: Emission, second: Emission) -> float:
    stop_s = min(emission["start_s"] + emission["duration_s"] for emission in (first, second))
    return stop_s - max(first["start_s"], second["start_s"])


def find_other_tone(emission: Emission, emissions: Sequence[Emission]) -> Emission | None:
    """Return the emission that may be the other tone of wide FSK: each alone looks like OOK."""
    tones = [
        other
        for other in emissions
        if {emission["family"], other["family"]} in ({"ook"}, {"ook", "fsk"})
        and _get_shared_time_s(emission, other)
        > 0.8 * max(emission["duration_s"], other["duration_s"])
        and abs(emission["power_dbfs"] - other["power_dbfs"]) < _MAX_TONE_IMBALANCE_DB
        and 0 < abs(emission["f_low_hz"] - other["f_low_hz"]) < MAX_TONE_SPACING_HZ
        and min(tone["f_high_hz"] - tone["f_low_hz"] for tone in (emission, other))
        > _MIN_TONE_WIDTH_HZ
    ]
    return tones[0] if len(tones) == 1 else None


def plan_decoder_extraction(
    recording: Recording,
    emission: Emission,
    emissions: Sequence[Emission],
    output_rate: float | None,
) -> Extraction:
    """At a given `output_rate`, pass all that fits, up to the nearest concurrent emission.

    A decoder has its own filter, and gets sharper pulses and any tone that the detector missed.
    """
    extraction = plan_recording_extraction(recording, emission, output_rate)
    if not output_rate:
        return extraction
    parts = [emission, *filter(None, [find_other_tone(emission, emissions)])]
    low, high = min(part["f_low_hz"] for part in parts), max(part["f_high_hz"] for part in parts)
    if high - low > output_rate:
        parts, low, high = parts[:1], emission["f_low_hz"], emission["f_high_hz"]
    centre_hz = (low + high) / 2
    distances_hz = [
        max(other["f_low_hz"] - centre_hz, centre_hz - other["f_high_hz"])
        for other in emissions
        if other not in parts
        and _get_shared_time_s(emission, other) > 0
        and (other["family"] != CARRIER or other["power_dbfs"] > emission["power_dbfs"] - 20)
    ]
    width_hz = min(distances_hz, default=math.inf) / STOP_EDGE
    if not recording.datatype.is_complex:  # the negative frequencies mirror the positive ones
        width_hz = min(width_hz, low / STOP_EDGE)
    width_hz = max(min(width_hz, output_rate), get_passband_width_hz(emission), high - low)
    passband = centre_hz - width_hz / 2, centre_hz + width_hz / 2
    downconverter = DigitalDownconverter(emission, recording.sample_rate, output_rate, passband)
    return replace(extraction, passband=passband, offset_hz=downconverter.offset_hz)


def read_tuned_chunks(recording: Recording, extraction: Extraction) -> Iterator[Samples]:
    indices = extraction.input_range
    return extraction.tune(
        recording.read(start, min(CHUNK_SAMPLES, indices.stop - start))
        for start in indices[::CHUNK_SAMPLES]
    )


def write_sigmf(
    metadata_path: Path,
    extraction: Extraction,
    chunks: Iterable[Samples],
) -> int:
    """Write the tuned `chunks` and their annotation as a SigMF pair, and return its size in bytes.

    The metadata is written last, so a pair that has it is complete.
    """
    sample_count = 0
    with atomic_path(metadata_path.with_suffix(DATA_SUFFIX)) as path, path.open("wb") as file:
        for chunk in chunks:
            file.write(chunk.astype("<c8").tobytes())
            sample_count += len(chunk)
        data_size = file.tell()
    text = json.dumps(_create_extraction_metadata(extraction, sample_count), indent=2) + "\n"
    with atomic_path(metadata_path) as path:
        return data_size + path.write_bytes(text.encode())


def _create_extraction_metadata(extraction: Extraction, sample_count: int) -> dict[str, Any]:
    emission, rate = extraction.emission, extraction.output_rate
    capture: dict[str, Any] = {"core:sample_start": 0}
    if extraction.centre_hz is not None:
        capture["core:frequency"] = extraction.centre_hz
    if emission["time_utc"]:
        time = datetime.strptime(emission["time_utc"], _TIME_FORMAT)
        capture["core:datetime"] = f"{time - timedelta(seconds=extraction.lead_s):{_TIME_FORMAT}}"
    start_s = max(0, extraction.lead_s)
    stop_s = min(extraction.lead_s + emission["duration_s"], sample_count / rate)
    tuned = emission.copy()
    tuned["start_s"], tuned["duration_s"] = start_s, stop_s - start_s
    tuned["f_low_hz"] = max(round(emission["f_low_hz"] - extraction.offset_hz, 1), -rate / 2)
    tuned["f_high_hz"] = min(round(emission["f_high_hz"] - extraction.offset_hz, 1), rate / 2)
    metadata = create_metadata("cf32_le", rate, [capture], {"core:recorder": GENERATOR})
    return metadata | {"annotations": [create_annotation(tuned, rate)]}
