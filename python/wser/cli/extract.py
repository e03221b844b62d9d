"""`wser extract`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from wser.cli.options import (
    AsJson,
    Device,
    Format,
    ModelName,
    Overwrite,
    Precision,
    Rate,
    Threads,
    create_console,
    print_json,
)
from wser.cli.recognition import BandOption, RecognizerOptions, find_emissions, select_emission
from wser.cli.recognizer_options import DetectorName, LabelFilter, MinConfidence, MinSnr
from wser.cli.recording_input import Channel, Frequency, RecordingFile, open_input
from wser.errors import WserError, make_unknown_name_error
from wser.files import refuse_existing, reserve_outputs
from wser.text import escape_control_characters
from wser.units import parse_hertz

_MIN_OUTPUT_RATE, _MAX_UPSAMPLING_RATIO = 2e-4, 100  # relative to the recording's rate


def extract(
    file: RecordingFile,
    directory: Annotated[Path, typer.Argument(help="Gets one recording for each emission.")],
    out_format: Annotated[str, typer.Option(help="sigmf, cu8, cs8, cs16 or cf32.")] = "sigmf",
    out_rate: Annotated[
        str | None,
        typer.Option(metavar="HZ", help="[default: about 2.5 times the emission's width]"),
    ] = None,
    emission_id: Annotated[
        int | None, typer.Option("--id", help="Only this emission of `wser classify`.")
    ] = None,
    rate: Rate = None,
    sample_format: Format = None,
    freq: Frequency = None,
    channel: Channel = None,
    band: BandOption = None,
    label_filter: LabelFilter = None,
    min_snr: MinSnr = None,
    min_confidence: MinConfidence = 0,
    model: ModelName = "air",
    detector: DetectorName = "detector",
    device: Device = "auto",
    precision: Precision = "auto",
    threads: Threads = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write each emission's samples, tuned and padded, for a decoder."""
    from wser.data.recordings.formats.sigmf import DATA_SUFFIX
    from wser.emissions import extraction
    from wser.emissions.raw_files import OUTPUT_FORMATS, SIGMF, get_file_name, write_raw

    if (out_format := out_format.lower()) not in OUTPUT_FORMATS:
        raise make_unknown_name_error("--out-format", out_format, OUTPUT_FORMATS)
    if directory.exists() and not directory.is_dir():
        raise WserError(f"{directory} is a file: give a directory for the emissions")
    recording = open_input(file, rate, sample_format, freq, channel)
    if (output_rate := parse_hertz(out_rate) if out_rate else None) is not None:
        low, high = (
            recording.sample_rate * ratio for ratio in (_MIN_OUTPUT_RATE, _MAX_UPSAMPLING_RATIO)
        )
        if not low <= output_rate <= high:
            raise WserError(f"--out-rate must be from {low:.10g} to {high:.10g} Hz, not {out_rate}")
    options = RecognizerOptions(
        band, label_filter, min_snr, min_confidence, model, detector, device, precision, threads
    )
    emissions, _ = find_emissions(recording, options, as_json)
    selected = emissions if emission_id is None else [select_emission(emissions, emission_id)]
    plans = {}
    for emission in selected:
        plan = extraction.plan_decoder_extraction(recording, emission, emissions, output_rate)
        path = directory / get_file_name(plan, out_format)
        plans[path] = plan, [path, path.with_suffix(DATA_SUFFIX)] if out_format == SIGMF else [path]
        for output_path in plans[path][1]:
            refuse_existing(output_path, overwrite)
    for path, (plan, output_paths) in plans.items():
        read_chunks = partial(extraction.read_tuned_chunks, recording, plan)
        with reserve_outputs(*output_paths, overwrite=overwrite):
            if out_format == SIGMF:
                extraction.write_sigmf(path, plan, read_chunks())
            else:
                write_raw(path, out_format, read_chunks)
        emission = plan.emission
        emission["iq_path"] = str(path)
        if emission["f_high_hz"] - emission["f_low_hz"] > plan.output_rate:
            warning = f"Warning: emission {emission['id']} is wider than --out-rate."
            create_console(stderr=True).print(warning)
        if not as_json:
            line = escape_control_characters(f"{path}  {emission['system'] or emission['label']}")
            create_console().print(line, soft_wrap=True)
    if as_json:
        print_json({"files": list(map(str, plans)), "emissions": selected})
    elif not plans:
        create_console().print("No emission found.")
