"""`wser analyze`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from wser.errors import WserError
from wser.families import CARRIER
from wser.files import reserve_outputs
from wser.text import escape_control_characters

if TYPE_CHECKING:
    from wser.emissions.schema import Emission


def analyze(
    file: RecordingFile,
    emission_id: Annotated[
        int | None,
        typer.Option("--id", help="Of `wser classify`. [default: the one with the most energy]"),
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Save a figure of the signal here.")] = None,
    audio: Annotated[
        Path | None, typer.Option(help="Save the audio of AM, SSB, FM or FSK here, as WAV.")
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
    """Show one emission's parameters, system and bits, and a command that decodes it."""
    from wser.analysis.catalogue import load_systems
    from wser.analysis.commands import suggest_command
    from wser.analysis.inspection import inspect_emission
    from wser.data.recordings import is_stream
    from wser.reports.inspection import describe_inspection, format_inspection

    if plot:
        from wser.reports.figure import check_image_path

        check_image_path(plot)
    if audio and audio.suffix.lower() != ".wav":
        raise WserError(f"{audio}: the name of --audio must end in .wav")
    if audio and audio.resolve() == file.resolve():
        raise WserError(f"--audio {audio} is the recording itself: choose another name")
    with reserve_outputs(plot, audio, overwrite=overwrite):
        recording = open_input(file, rate, sample_format, freq, channel)
        options = RecognizerOptions(
            band, label_filter, min_snr, min_confidence, model, detector, device, precision, threads
        )
        emissions, _ = find_emissions(recording, options, as_json)
        if not emissions:
            raise WserError(f"found no emission in {file}: give its --band, or lower --min-snr")
        emission = (
            max(emissions, key=_rank_emission)
            if emission_id is None
            else select_emission(emissions, emission_id)
        )
        systems = load_systems()
        inspection = inspect_emission(recording, emission, systems)
        # The suggested command must find the same emission under the same id.
        repeated = {
            "rate": rate,
            "format": sample_format,
            "freq": freq,
            "channel": channel,
            "band": band,
            "label-filter": label_filter,
            "min-snr": min_snr,
            "min-confidence": min_confidence or None,
            "model": None if model == "air" else model,
            "detector": None if detector == "detector" else detector,
            "precision": None if precision == "auto" else precision,
        }
        arguments = [f"./{file}" if str(file).startswith("-") else str(file)]
        arguments += [f"--{name}={value}" for name, value in repeated.items() if value is not None]
        command = None
        if not is_stream(file):
            command = suggest_command(recording, inspection, emissions, systems, arguments)
        if audio:
            from wser.analysis.audio import demodulate_audio, write_wav

            write_wav(audio, demodulate_audio(recording, inspection.emission))
        if plot:
            from wser.reports.inspection_plot import plot_inspection

            plot_inspection(inspection, plot)
    description = describe_inspection(inspection, systems, command)
    if as_json:
        print_json(description | {"audio_path": audio and str(audio)})
        return
    for line in format_inspection(description):
        create_console().print(escape_control_characters(line), soft_wrap=True)


def _rank_emission(emission: "Emission") -> tuple[bool, float]:
    return emission["family"] != CARRIER, emission["duration_s"] * 10 ** (
        emission["power_dbfs"] / 10
    )
