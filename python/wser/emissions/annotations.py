"""Emissions as SigMF annotations, and a recording's annotations as labelled intervals."""

import json
import re
import shutil
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timezone
from pathlib import Path
from typing import Any, NamedTuple

from wser.data.recordings import Recording
from wser.data.recordings.datatype import Datatype
from wser.data.recordings.formats.sigmf import (
    GENERATOR,
    META_SUFFIX,
    create_metadata,
    read_metadata,
)
from wser.dsp.tuner import check_band
from wser.emissions.schema import Emission
from wser.errors import WserError
from wser.files import atomic_path, lock_output
from wser.units import format_symbol_rate

_USER_LABEL_COMMENT = "named by the user"
LOCK_TIMEOUT_S = 30
_MAX_WIDTH_RATIO = 4  # of two bands of one signal

Interval = tuple[float, float]
BandFinder = Callable[[Recording, int, int], Interval]  # from a start index and a sample count


def get_capture_centre_hz(emission: Emission) -> int:
    """Return the centre frequency of an emission's capture, or 0 where it is unknown."""
    offset = (emission["f_low_hz"] + emission["f_high_hz"]) / 2
    return 0 if emission["centre_hz"] is None else round(emission["centre_hz"] - offset)


def list_measurements(emission: Emission) -> list[str]:
    """Return the system and the symbol rate, where known. A message may lack their keys."""
    system, rate_hz = emission.get("system"), emission.get("symbol_rate_hz")
    return ([system] if system else []) + ([format_symbol_rate(rate_hz)] if rate_hz else [])


def format_emission_name(emission: Emission) -> str:
    """Return a caption, such as `4FSK 98%, DMR, 4.8 kBd`."""
    label = f"{emission['label']} {emission['confidence']:.0%}"
    return ", ".join([label, *list_measurements(emission)])


def create_annotation(
    emission: Emission, sample_rate: float, label: str | None = None
) -> dict[str, Any]:
    """Edges are radio frequencies where the tuning is known. `label` replaces the model's."""
    low, high = emission["f_low_hz"], emission["f_high_hz"]
    centre_hz = get_capture_centre_hz(emission)
    origin = f"model-labelled {emission['label']}, confidence {emission['confidence']:.2f}"
    origin = _USER_LABEL_COMMENT if label else origin
    return {
        "core:sample_start": round(emission["start_s"] * sample_rate),
        "core:sample_count": max(1, round(emission["duration_s"] * sample_rate)),
        "core:freq_lower_edge": centre_hz + low,
        "core:freq_upper_edge": centre_hz + high,
        "core:label": label or emission["label"],
        "core:comment": ", ".join(
            [origin, *list_measurements(emission), f"SNR {emission['snr_db']:.0f} dB"]
        ),
        "core:generator": GENERATOR,
    }


def _is_overlap_over_half(first: Interval, second: Interval) -> bool:
    """Return True if the overlap is over half of the shorter interval."""
    overlap = min(first[1], second[1]) - max(first[0], second[0])
    return 2 * overlap > min(first[1] - first[0], second[1] - second[0])


def is_same_band(first: Interval, second: Interval) -> bool:
    """Return True if two bands may be estimates of one signal's."""
    narrower, wider = sorted(high - low for low, high in (first, second))
    return _is_overlap_over_half(first, second) and wider <= _MAX_WIDTH_RATIO * narrower


class Annotation(NamedTuple):
    stored_index: int  # in the file's `annotations`
    label: str
    start: int  # from the file's first sample
    length: int
    f_low_hz: float  # from the centre of the capture
    f_high_hz: float


def read_annotations(recording: Recording, find_band: BandFinder) -> list[Annotation]:
    """Return the channel's user-labelled annotations.

    `find_band` supplies the band of an annotation that has no frequency edges.
    """
    stored = recording.sigmf.annotations if recording.sigmf else ()
    if not isinstance(stored, list | tuple):
        raise WserError(f"{recording.path}: its `annotations` must be a list")
    annotations, other_channel = [], None
    for index, fields in enumerate(stored):
        try:
            if not fields.get("core:label") or _is_model_labelled(fields):
                continue
            channel = _get_channel(fields)
            if channel is None or (channel == recording.channel and recording.channel_count > 1):
                annotations.append(_parse_annotation(index, fields, recording, find_band))
            else:
                other_channel = channel
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise WserError(f"{recording.path}: annotation {index + 1}: {cause}") from None
    if not annotations and other_channel is not None:
        raise WserError(
            f"{recording.path} has labels only for another channel: give --channel {other_channel}"
        )
    if not annotations:
        raise WserError(
            f"{recording.path} has no SigMF annotation with a core:label of yours: "
            "`wser classify --annotate --label NAME` makes them"
        )
    return annotations


def _is_model_labelled(fields: dict[str, Any]) -> bool:
    """A label that was changed after the model gave it is the user's."""
    comment = str(fields.get("core:comment"))
    return comment.startswith(f"model-labelled {fields['core:label']},")


def _get_channel(fields: dict[str, Any]) -> int | None:
    """SigMF has no field for an annotation's channel, so ours end their comment with it."""
    match = re.search(r", channel (\d{1,4})$", str(fields.get("core:comment")))
    return int(match[1]) if match and fields.get("core:generator") == GENERATOR else None


def _parse_annotation(
    index: int, fields: dict[str, Any], recording: Recording, find_band: BandFinder
) -> Annotation:
    assert recording.sigmf
    start = int(fields["core:sample_start"]) - recording.sigmf.index_offset
    if "core:sample_count" in fields:
        stop = start + int(fields["core:sample_count"])
    else:  # it ends with its capture
        capture_stops = [*recording.sigmf.capture_starts, recording.sample_count]
        stop = capture_stops[min(bisect_right(capture_stops, start), len(capture_stops) - 1)]
    start, stop = max(0, start), min(stop, recording.sample_count)
    if start >= stop:
        raise ValueError("it lies outside the recording")
    first_index = recording.find_span_index(start)
    centre_hz = recording.spans[first_index].centre_hz
    for span_index in range(first_index, recording.find_span_index(stop - 1) + 1):
        if recording.spans[span_index].centre_hz != centre_hz:  # its band ends at a retune
            stop = recording.span_starts[span_index]
            break
    rate = recording.sample_rate
    if "core:freq_lower_edge" in fields or "core:freq_upper_edge" in fields:
        low, high = float(fields["core:freq_lower_edge"]), float(fields["core:freq_upper_edge"])
        # SigMF asks for radio frequencies, but some programs write offsets.
        if centre_hz and abs((low + high) / 2 - centre_hz) <= rate / 2:
            low, high = low - centre_hz, high - centre_hz
    else:
        low, high = find_band(recording, start, stop - start)
    low, high = max(low, -rate / 2), min(high, rate / 2)
    if not low < high:
        raise ValueError("its frequency edges lie outside the capture")
    check_band(rate, (low, high))
    return Annotation(index, str(fields["core:label"]).strip(), start, stop - start, low, high)


def get_metadata_path(recording: Recording) -> Path:
    """Return where a recording's annotations are, or would go."""
    if not recording.sigmf:
        return Path(f"{recording.path}{META_SUFFIX}")  # so that a.wav and a.cu8 each get their own
    if not recording.sigmf.path:
        raise WserError(f"{recording.path} is an archive: unpack it, and use its .sigmf-meta")
    return recording.sigmf.path


def check_metadata_matches(path: Path, recording: Recording) -> None:
    """Refuse to annotate metadata that contradicts the format, rate or frequency in use."""
    if not path.exists():
        return
    metadata = read_metadata(path)
    fields, first_capture = metadata["global"], (metadata.get("captures") or [{}])[0]
    stored_datatype = Datatype.parse(fields.get("core:datatype"))
    stored_rate, stored_hz = fields.get("core:sample_rate"), first_capture.get("core:frequency")
    differences = {
        "sample format": _get_sigmf_datatype(stored_datatype)
        != _get_sigmf_datatype(recording.datatype),
        "sample rate": stored_rate is None or float(stored_rate) != recording.sample_rate,
        "frequency": stored_hz and float(stored_hz) != recording.centre_hz,
    }
    if names := [name for name, differs in differences.items() if differs]:
        raise WserError(
            f"{path} gives another {' and '.join(names)}: "
            "correct it, or delete it if it is only from --annotate"
        )


def _get_sigmf_datatype(datatype: Datatype) -> str:
    """SigMF has no 24-bit samples."""
    return str(replace(datatype, size=4) if datatype.size == 3 else datatype)


def create_sidecar_metadata(recording: Recording) -> dict[str, Any]:
    """Return SigMF metadata for a file of another format.

    It points at the samples in the file. Where SigMF cannot (compressed data, a converted array,
    24-bit samples), it is marked `core:metadata_only`, and only its name ties it to the file.
    """
    is_in_place = recording.file.path is not None and recording.datatype.size != 3
    captures, end, dropped_count = [], 0, 0
    for span, start in zip(recording.spans, recording.span_starts, strict=False):
        capture: dict[str, Any] = {"core:sample_start": start}
        if is_in_place and span.offset > end:
            capture["core:header_bytes"] = span.offset - end
        if span.centre_hz is not None:
            capture["core:frequency"] = span.centre_hz
        if span.time:
            utc_time = span.time.astimezone(timezone.utc)
            capture["core:datetime"] = f"{utc_time:%Y-%m-%dT%H:%M:%S.%fZ}"
        if dropped_count := dropped_count + max(0, span.dropped_sample_count or 0):
            capture["core:global_index"] = start + dropped_count
        captures.append(capture)
        end = span.offset + span.size // recording.stride_bytes * recording.stride_bytes
    fields: dict[str, Any] = (
        {"core:dataset": recording.path.name} if is_in_place else {"core:metadata_only": True}
    )
    if is_in_place and recording.file.size > end:
        fields["core:trailing_bytes"] = recording.file.size - end
    if recording.channel_count > 1:
        fields["core:num_channels"] = recording.channel_count
    datatype = _get_sigmf_datatype(recording.datatype)
    return create_metadata(datatype, recording.sample_rate, captures, fields)


def annotate_recording(
    recording: Recording, emissions: Iterable[Emission], label: str | None = None
) -> None:
    """Add `emissions` to the recording's metadata. Concurrent calls wait for each other."""
    path = get_metadata_path(recording)
    with lock_output(path, LOCK_TIMEOUT_S):
        check_metadata_matches(path, recording)  # another run may have written it
        metadata = read_metadata(path) if path.exists() else create_sidecar_metadata(recording)
        if metadata["global"].get("core:dataset"):  # both files may have been renamed
            metadata["global"]["core:dataset"] = recording.path.name
        is_tuned = any(capture.get("core:frequency") for capture in metadata.get("captures") or ())
        added = []
        for emission in emissions:
            # Without a frequency in the metadata, edges must be offsets.
            stored = emission if is_tuned else emission | {"centre_hz": None}
            fields = create_annotation(stored, recording.sample_rate, label)
            fields["core:sample_start"] += recording.sigmf.index_offset if recording.sigmf else 0
            if recording.channel_count > 1:
                fields["core:comment"] += f", channel {recording.channel}"
            added.append(fields)
        write_annotations(path, metadata, added)


def _is_superseded(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Return True if we wrote `old` for the signal that the user has now labelled in `new`."""
    if old.get("core:generator") != GENERATOR or _get_channel(old) != _get_channel(new):
        return False
    try:
        times = [
            (fields["core:sample_start"], fields["core:sample_start"] + fields["core:sample_count"])
            for fields in (old, new)
        ]
        bands = [
            (fields["core:freq_lower_edge"], fields["core:freq_upper_edge"])
            for fields in (old, new)
        ]
        return _is_overlap_over_half(*times) and is_same_band(*bands)
    except (KeyError, TypeError):  # a decision's annotation has no band
        return False


def write_annotations(path: Path, metadata: dict[str, Any], added: list[dict[str, Any]]) -> None:
    """Write `metadata` with the `added` annotations to `path`. The caller holds its lock."""
    existing = metadata.setdefault("annotations", [])
    if not isinstance(existing, list) or not all(
        isinstance(fields, dict) and isinstance(fields.get("core:sample_start"), int)
        for fields in existing
    ):
        raise WserError(f"{path} has annotations without a core:sample_start")
    user_labelled = [
        fields for fields in added if fields.get("core:comment", "").startswith(_USER_LABEL_COMMENT)
    ]
    existing[:] = [
        old for old in existing if not any(_is_superseded(old, new) for new in user_labelled)
    ]
    known = {json.dumps(fields, sort_keys=True) for fields in existing}
    existing += [fields for fields in added if json.dumps(fields, sort_keys=True) not in known]
    existing.sort(key=lambda fields: fields["core:sample_start"])
    with atomic_path(path) as temporary_path:
        text = json.dumps(metadata, indent=2, ensure_ascii=False) + "\n"
        temporary_path.write_text(text, "utf-8")
        if path.exists():
            shutil.copymode(path, temporary_path)
