"""The input options of the commands that read a recording."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wser.cli.options import create_console
from wser.text import escape_control_characters
from wser.units import format_hertz, format_sample_rate, parse_hertz

if TYPE_CHECKING:
    from wser.data.recordings import Recording

RecordingFile = Annotated[
    Path, typer.Argument(help="A SigMF, WAV, array or raw recording; - for standard input.")
]
Frequency = Annotated[str | None, typer.Option(metavar="HZ", help="The centre frequency.")]
Channel = Annotated[
    int | None, typer.Option(min=0, help="Of a multi-channel recording, from 0. [default: 0]")
]


def open_input(
    path: Path,
    rate: str | None = None,
    sample_format: str | None = None,
    freq: str | None = None,
    channel: int | None = None,
) -> "Recording":
    """Open a file or a pipe with the options as typed, and print its warnings."""
    from wser.data.recordings import ReadOptions, is_stream, open_recording, read_piped_recording

    sample_rate, centre_hz = (parse_hertz(text) if text else None for text in (rate, freq))
    options = (sample_rate, sample_format, centre_hz, channel)
    if is_stream(path):
        recording = read_piped_recording(path, ReadOptions(*options))
    else:
        recording = open_recording(path, *options)
    print_warnings(str(recording.path), recording.warnings)
    return recording


def print_warnings(source_name: str, warnings: tuple[str, ...]) -> None:
    for warning in warnings:
        line = escape_control_characters(f"Warning: {source_name}: {warning}")
        create_console(stderr=True).print(line, soft_wrap=True)


def format_input_summary(recording: "Recording") -> str:
    """Return one line with the format, rate, tuning and length that the samples are read with."""
    from wser.data.recordings.datatype import get_format_name

    centres_hz = sorted({span.centre_hz for span in recording.spans if span.centre_hz is not None})
    names = [format_hertz(centre_hz, 10) for centre_hz in centres_hz]
    if len(names) > 3:
        tuning = f"tuned to {len(names)} frequencies from {names[0]} to {names[-1]}"
    else:
        tuning = f"tuned to {' and '.join(names)}" if names else "tuning unknown"
    name = get_format_name(recording.datatype) + (
        "" if recording.datatype.is_complex else " (real)"
    )
    parts = [
        f"{name} at {format_sample_rate(recording.sample_rate)}",
        tuning,
        f"{recording.sample_count / recording.sample_rate:.6g} s",
    ]
    if start_time := recording.spans[0].time:
        parts[-1] += f" from {start_time:%Y-%m-%d %H:%M:%S} UTC"
    return ", ".join(parts)
