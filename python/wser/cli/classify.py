"""`wser classify`."""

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
from wser.cli.recognition import BandOption, RecognizerOptions, find_emissions
from wser.cli.recognizer_options import DetectorName, LabelFilter, MinConfidence, MinSnr
from wser.cli.recording_input import (
    Channel,
    Frequency,
    RecordingFile,
    open_input,
)
from wser.errors import WserError
from wser.files import refuse_existing, reserve_outputs
from wser.text import escape_control_characters

if TYPE_CHECKING:
    from wser.data.recordings import Recording
    from wser.emissions.schema import Emission
    from wser.sensing.recognizer import Recognizer

_MAX_LISTED_BANDS = 5


def classify(
    file: RecordingFile,
    rate: Rate = None,
    sample_format: Format = None,
    freq: Frequency = None,
    channel: Channel = None,
    band: BandOption = None,
    plot: Annotated[Path | None, typer.Option(help="Save the labelled spectrogram here.")] = None,
    annotate: Annotated[bool, typer.Option("--annotate", help="Add SigMF annotations.")] = False,
    label: Annotated[
        str | None, typer.Option(help="Annotate with this name instead of the model's.")
    ] = None,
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
    """Find and name the signals in a recording."""
    from wser.data.recordings import is_stream
    from wser.emissions import annotations

    if label is not None and not label.strip():
        raise WserError("--label is empty: give a name")
    annotate = annotate or bool(label)
    if annotate and is_stream(file):
        raise WserError("--annotate and --label need a file, not a pipe: save the samples first")
    if plot:
        from wser.reports.figure import check_image_path

        check_image_path(plot)
    with reserve_outputs(plot, overwrite=overwrite):
        recording = open_input(file, rate, sample_format, freq, channel)
        if annotate:
            metadata_path = annotations.get_metadata_path(recording)
            annotations.check_metadata_matches(metadata_path, recording)
            refuse_existing(metadata_path, overwrite=True)
        options = RecognizerOptions(
            band, label_filter, min_snr, min_confidence, model, detector, device, precision, threads
        )
        emissions, recognizer = find_emissions(recording, options, as_json)
        _print_result(recording, recognizer, emissions, as_json)
        if label and not band:
            _refuse_several_bands(emissions)
        if annotate and emissions:
            annotations.annotate_recording(recording, emissions, label)
            create_console(stderr=True).print(
                escape_control_characters(f"Annotated {metadata_path}")
            )
        if plot:
            from wser.reports.spectrogram import plot_spectrogram

            plot_spectrogram(recording, emissions, plot)


def _print_result(
    recording: "Recording", recognizer: "Recognizer", emissions: list["Emission"], as_json: bool
) -> None:
    from wser.data.recordings.datatype import get_format_name
    from wser.reports.emissions import build_emission_table

    if not as_json:
        console = create_console()
        console.print(
            build_emission_table(emissions, console.width) if emissions else "No emission found."
        )
        return
    print_json(
        {
            "sample_rate": recording.sample_rate,
            "sample_format": get_format_name(recording.datatype),
            "tuned_hz": recording.centre_hz,
            "duration_s": recognizer.elapsed_s,
            "clipped": recognizer.clipped,
            "warnings": recording.warnings,
            "emissions": emissions,
        }
    )


def _refuse_several_bands(emissions: list["Emission"]) -> None:
    """One label must not go to unrelated signals."""
    from wser.sensing.files import select_strongest_per_band

    if len(strongest := select_strongest_per_band(emissions)) > 1:
        choices = ", ".join(
            f"--band={emission['f_low_hz']:.0f}:{emission['f_high_hz']:.0f}"
            for emission in strongest[:_MAX_LISTED_BANDS]
        )
        raise WserError(
            f"--label would name signals in {len(strongest)} bands, so nothing was annotated: "
            f"select one, such as {choices}"
        )
