"""Validation of the source options of `wser live`, before any radio is opened."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from wser.data.recordings import ReadOptions, SampleStream, is_stream, open_recording
from wser.dsp.tuner import check_rate
from wser.errors import WserError
from wser.live.sources import Source, parse_source
from wser.radios.pipe_source import PipeSource
from wser.radios.radio import Radio, RadioConfig
from wser.radios.replay import Replay
from wser.radios.scan import Scan


class SourceOptions(NamedTuple):
    """The options of `wser live` that concern the source."""

    source: str
    centre_hz: float | None
    scan_hz: tuple[float, float] | None
    dwell_s: float
    sample_rate: float | None
    gain: str | None
    ppm: float | None
    sample_format: str | None
    verbose: bool
    channel: int | None = None
    loop: bool = False


class SourceConfig(NamedTuple):
    name: str  # of the source, as the user wrote it
    connect: Callable[[], Radio]
    sample_rate: float
    is_live: bool = True  # not a recording
    scan: Scan | None = None
    warnings: tuple[str, ...] = ()  # from opening a recording


def configure_source(source_options: SourceOptions) -> SourceConfig:
    source = parse_source(source_options.source)
    if source.kind != "file" or is_stream(source.address):
        if source_options.channel is not None:
            raise WserError("--channel is for a recording, not a radio or a pipe")
        if source_options.loop:
            raise WserError("--loop is for a recording, not a radio or a pipe")
    return (
        _configure_replay(source, source_options)
        if source.kind == "file"
        else _configure_radio(source, source_options)
    )


def _configure_replay(source: Source, source_options: SourceOptions) -> SourceConfig:
    if source_options.scan_hz or source_options.gain or source_options.ppm:
        raise WserError("--scan, --gain and --ppm are for a radio, not a recording")
    read_options = (
        source_options.sample_rate,
        source_options.sample_format,
        source_options.centre_hz,
        source_options.channel,
    )
    connect: Callable[[], Radio]
    if is_stream(source.address):
        stream = SampleStream(source.address, ReadOptions(*read_options))
        connect, rate, warnings = partial(PipeSource, stream), stream.sample_rate, stream.warnings
    else:
        recording = open_recording(source.address, *read_options)
        connect, rate = partial(Replay, recording, source_options.loop), recording.sample_rate
        warnings = list(recording.warnings)
    return SourceConfig(
        source_options.source, connect, rate, is_live=False, warnings=tuple(warnings)
    )


def _configure_radio(source: Source, source_options: SourceOptions) -> SourceConfig:
    rate = source.default_rate if source_options.sample_rate is None else source_options.sample_rate
    check_rate(rate)
    scan = (
        Scan(*source_options.scan_hz, rate, source_options.dwell_s)
        if source_options.scan_hz
        else None
    )
    if scan and source_options.centre_hz is None:
        centres_hz = scan.centres_hz
    elif not scan and source_options.centre_hz is not None and source_options.centre_hz >= 0:
        centres_hz = (source_options.centre_hz,)
    else:
        raise WserError("give either --freq, such as --freq 100M, or --scan, such as 88M:108M")
    agc = source_options.gain is not None and source_options.gain.lower() == "auto"
    gain_db = None if agc or source_options.gain is None else _parse_decibels(source_options.gain)
    radio_config = RadioConfig(
        rate, centres_hz, gain_db, agc, source_options.ppm, source_options.sample_rate is None
    )
    return SourceConfig(
        source_options.source,
        source.create_connector(radio_config, source_options.verbose),
        rate,
        scan=scan,
    )


def _parse_decibels(text: str) -> float:
    try:
        return float(text.lower().removesuffix("db"))
    except ValueError:
        raise WserError(f"--gain takes decibels or auto, not {text!r}") from None
