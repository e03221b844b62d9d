"""`wser live`."""

import math
import signal
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, TextIO, cast

import typer

from wser.cli.options import Device, Format, ModelName, Precision, Rate, Threads, create_console
from wser.cli.recognizer_options import DetectorName, LabelFilter, MinConfidence, MinSnr
from wser.cli.recording_input import Channel, print_warnings
from wser.errors import WserError
from wser.units import parse_hertz, parse_range


def live(
    source: Annotated[
        str,
        typer.Option(
            help="rtlsdr[:ARGS], usrp[:ARGS], soapy:DRIVER[,ARGS], rtl_tcp[:HOST[:PORT]], "
            "a recording, - for standard input, or example."
        ),
    ],
    freq: Annotated[str | None, typer.Option(metavar="HZ", help="Tune here, such as 100M.")] = None,
    scan: Annotated[
        str | None, typer.Option(metavar="LOW:HIGH", help="Sweep this range, such as 88M:108M.")
    ] = None,
    dwell: Annotated[float, typer.Option(min=0.05, help="Seconds at each step of a sweep.")] = 1,
    rate: Rate = None,
    gain: Annotated[
        str | None, typer.Option(metavar="DB", help="Or auto. [default: half the radio's range]")
    ] = None,
    ppm: Annotated[
        float | None, typer.Option(min=-1000, max=1000, help="The crystal's error.")
    ] = None,
    sample_format: Format = None,
    channel: Channel = None,
    loop: Annotated[bool, typer.Option("--loop", help="Repeat a recording.")] = False,
    log: Annotated[Path | None, typer.Option(help="Append JSON Lines to this file.")] = None,
    save_iq: Annotated[
        Path | None,
        typer.Option(metavar="DIRECTORY", help="Save each emission's samples here, as SigMF."),
    ] = None,
    iq_max_duration: Annotated[
        float, typer.Option(metavar="S", help="Save at most these seconds of an emission.")
    ] = 2,
    iq_quota: Annotated[
        float, typer.Option(metavar="MB", help="Delete the oldest saved samples beyond this size.")
    ] = 1000,
    heartbeat: Annotated[
        float, typer.Option(min=0.1, help="Seconds between logged heartbeats.")
    ] = 60,
    duration: Annotated[float | None, typer.Option(min=0, help="Stop after these seconds.")] = None,
    reconnect: Annotated[bool, typer.Option(help="Reconnect to a radio that disconnects.")] = True,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show the driver's output.")] = False,
    label_filter: LabelFilter = None,
    min_snr: MinSnr = None,
    min_confidence: MinConfidence = 0,
    model: ModelName = "air",
    detector: DetectorName = "detector",
    device: Device = "auto",
    precision: Precision = "auto",
    threads: Threads = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print an emission a line.")] = False,
) -> None:
    """Find and name the signals that a radio receives, until Ctrl-C."""
    from wser import load
    from wser.emissions.log import JsonLinesWriter
    from wser.engine.detector import load_detector
    from wser.live import views
    from wser.live.background_writer import open_standard_writers
    from wser.live.iq_saver import IqSaver, check_max_duration
    from wser.live.iq_store import IqStore, check_store_options
    from wser.live.session import Session, SessionConfig
    from wser.live.source_config import SourceOptions, configure_source
    from wser.sensing.filters import EmissionFilter, parse_labels
    from wser.sensing.recognizer import Recognizer

    if math.isnan(dwell + (ppm or 0) + heartbeat + (duration or 0)):
        raise WserError("--dwell, --ppm, --heartbeat and --duration take numbers")
    if save_iq:
        check_max_duration(iq_max_duration)
        check_store_options(save_iq, iq_quota)
    emission_filter = EmissionFilter(parse_labels(label_filter), min_snr, min_confidence)
    rate_hz, centre_hz = (parse_hertz(text) if text else None for text in (rate, freq))
    scan_hz = parse_range(scan) if scan else None
    source_config = configure_source(
        SourceOptions(
            source,
            centre_hz,
            scan_hz,
            dwell,
            rate_hz,
            gain,
            ppm,
            sample_format,
            verbose,
            channel,
            loop,
        )
    )
    print_warnings(source_config.name, source_config.warnings)
    session_config = SessionConfig(math.inf if duration is None else duration, heartbeat, reconnect)
    output, errors = create_console(), create_console(stderr=True)
    view_class = (
        views.JsonView if as_json else views.TableView if output.is_terminal else views.RowView
    )
    with ExitStack() as stack:
        log_writer = stack.enter_context(closing(JsonLinesWriter(log))) if log else None
        # The recognizer's own threads each take a window, so the model needs only one.
        loaded_model = load(model, device, precision, 1)
        recognizer = Recognizer(
            loaded_model,
            source_config.sample_rate,
            realtime=source_config.is_live,
            threads=threads,
            emission_filter=emission_filter,
            detector=load_detector(detector, loaded_model.device),
        )
        output_writer, error_writer = stack.enter_context(open_standard_writers())
        output.file, errors.file = cast(TextIO, output_writer), cast(TextIO, error_writer)
        view = stack.enter_context(closing(view_class(output, errors)))
        iq_saver = None
        if save_iq:
            store = IqStore(save_iq, iq_quota)
            iq_saver = IqSaver(store, view.print_message, iq_max_duration, threads)
        session = Session(source_config, session_config, recognizer, view, log_writer, iq_saver)
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            previous_handler = signal.signal(signal_number, lambda *_: session.interrupt())
            stack.callback(signal.signal, signal_number, previous_handler)
        session.run()
        session.wait_for_reader(output_writer)
