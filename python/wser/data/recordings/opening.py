"""From a path or a pipe to a checked recording."""

from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from pathlib import Path

from wser.data.recordings import probing
from wser.data.recordings.data_file import DataFile
from wser.data.recordings.formats import sigmf
from wser.data.recordings.headers import read_header
from wser.data.recordings.names import FileNameFields, parse_file_name
from wser.data.recordings.parameters import ReadOptions, check_frequency, resolve_parameters
from wser.data.recordings.recording import Header, Recording, Span
from wser.data.recordings.signatures import HEAD_BYTES, identify_file_type
from wser.data.recordings.stream import Pipe, get_stream_name
from wser.data.recordings.timeline import mark_discontinuities
from wser.errors import WserError

_MAX_CHANNEL_COUNT = 4096
_ARRAY_FILE_TYPES = ("npy", "npz", "MAT")


def open_recording(
    path: str | Path,
    sample_rate: float | None = None,
    sample_format: str | None = None,
    centre_hz: float | None = None,
    channel: int | None = None,
) -> Recording:
    """Open a recording. An argument overrides the header, and the header overrides the name."""
    options = ReadOptions(sample_rate, sample_format, centre_hz, channel)
    path = Path(path).expanduser()
    if not path.exists() and (metadata_path := Path(f"{path}{sigmf.META_SUFFIX}")).exists():
        path = metadata_path
    if not path.is_file():
        raise WserError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}")
    try:
        return _open_file(DataFile.from_path(path), path, options)
    except WserError as error:
        raise WserError(f"{path}: {error}") from None


def read_piped_recording(path: str | Path, options: ReadOptions) -> Recording:
    """Copy a pipe, or standard input if `path` is `-`, to a temporary file, and open that."""
    name = get_stream_name(path)
    try:
        with closing(Pipe(path)) as pipe:
            head, chunks = b"", pipe.read_chunks()
            while len(head) < HEAD_BYTES and (chunk := next(chunks, b"")):
                head += chunk
            if not identify_file_type(head):  # refuse missing options before the pipe has ended
                resolve_parameters(options, name=parse_file_name(Path(name).name))
            file = DataFile.from_chunks(Path(name).name, chain([head], chunks))
        return _open_file(file, Path(name), options)
    except WserError as error:
        raise WserError(f"{name}: {error}") from None


def _open_file(file: DataFile, path: Path, options: ReadOptions) -> Recording:
    is_complex = options.datatype.is_complex if options.datatype else None
    sample_path, header = read_header(file, is_complex)
    # A member of an archive may have a plain name inside a descriptive one.
    names = zip(parse_file_name(header.file.name), parse_file_name(file.name), strict=True)
    name = FileNameFields._make(inner or outer for inner, outer in names)
    warnings = list(header.warnings)
    if header.file_type in _ARRAY_FILE_TYPES and options.datatype not in (None, header.datatype):
        warnings.append(f"the array's own format is {header.datatype}: ignoring --format")
        options = replace(options, sample_format=None)
    recording = _build_recording(sample_path or path, header, name, options)

    channel, mono_channel = options.channel, None
    if header.file_type == "WAV" and recording.datatype.is_complex and not options.datatype:
        if channel is None and (mono_channel := probing.find_mono_channel(recording)) is not None:
            warnings.append("the two channels hold one real signal, not I and Q")
        if channel is not None or mono_channel is not None:
            real_datatype = replace(recording.datatype, is_complex=False)
            header = header._replace(datatype=real_datatype, channel_count=2)
            recording = _build_recording(recording.path, header, name, options)
            channel = mono_channel if channel is None else channel
    if channel is None and recording.channel_count > 1:
        warnings.append(
            f"reading channel 0 of {recording.channel_count}: --channel selects another"
        )
    if not 0 <= (channel or 0) < recording.channel_count:
        raise WserError(f"--channel must be from 0 to {recording.channel_count - 1}, not {channel}")
    recording = replace(recording, channel=channel or 0, warnings=(*recording.warnings, *warnings))
    if not options.is_forced:
        probing.check_samples(recording)
    return recording


def _build_recording(
    path: Path, header: Header, name: FileNameFields, options: ReadOptions
) -> Recording:
    if not 1 <= header.channel_count <= _MAX_CHANNEL_COUNT:
        raise WserError(
            f"it must have 1 to {_MAX_CHANNEL_COUNT} channels, not {header.channel_count}"
        )
    first_span = next((span for span in header.spans if span.size), header.spans[0])
    datatype, rate, centre_hz, warnings = resolve_parameters(
        options, header.datatype, header.sample_rate, first_span.centre_hz, name
    )
    spans = [
        span._replace(centre_hz=centre_hz)
        if options.centre_hz is not None or span is first_span
        else span._replace(centre_hz=span.centre_hz or None)
        for span in header.spans
    ]
    for span in spans:
        check_frequency(span.centre_hz)
    try:
        spans = _set_times(spans, header, name, rate, datatype.sample_bytes * header.channel_count)
    except OverflowError:
        raise WserError("its timestamps or sample indices are out of range") from None
    if not spans:
        raise WserError("it holds no samples")
    return Recording(
        path,
        header.file,
        datatype,
        rate,
        tuple(spans),
        channel_count=header.channel_count,
        sigmf=header.sigmf,
        warnings=tuple(warnings),
    )


def _set_times(
    spans: list[Span], header: Header, name: FileNameFields, rate: float, stride_bytes: int
) -> list[Span]:
    if start_time := spans[0].time:
        start_time -= timedelta(seconds=header.untimed_sample_count / rate)
    spans = [spans[0]._replace(time=start_time), *spans[1:]]
    spans = mark_discontinuities(spans, rate, stride_bytes, header.has_utc_times)
    if name.time and spans and not spans[0].time:
        spans[0] = spans[0]._replace(time=name.time)
        if not any(span.time for span in spans[1:]):  # give each gap its time
            spans = mark_discontinuities(spans, rate, stride_bytes, has_utc_times=True)
    return spans
