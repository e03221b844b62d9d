"""Finding a recording's emissions, for `classify`, `extract` and `analyze`."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from wser.cli.options import create_console, create_progress_bar
from wser.cli.recording_input import format_input_summary
from wser.errors import WserError
from wser.text import escape_control_characters
from wser.units import parse_range

if TYPE_CHECKING:
    from wser.data.recordings import Recording
    from wser.emissions.schema import Emission
    from wser.sensing.recognizer import Recognizer

BandOption = Annotated[
    str | None,
    typer.Option(metavar="LOW:HIGH", help="Analyse only this band, in Hz from the centre."),
]


class RecognizerOptions(NamedTuple):
    """As typed. Each has the name of its option."""

    band: str | None
    label_filter: str | None
    min_snr: float | None
    min_confidence: float
    model: str
    detector: str
    device: str
    precision: str
    threads: int


def find_emissions(
    recording: "Recording", options: RecognizerOptions, as_json: bool
) -> tuple[list["Emission"], "Recognizer"]:
    """Return the final emissions in order of time, and the closed recognizer."""
    band_hz = parse_range(options.band) if options.band else None
    nyquist_hz = recording.sample_rate / 2
    if (
        band_hz
        and not recording.datatype.is_complex
        and (band_hz[0] < 0 or band_hz[1] > nyquist_hz)
    ):
        raise WserError(f"{recording.path} is real-valued: give --band within 0:{nyquist_hz:g} Hz")

    from wser import load
    from wser.engine.detector import load_detector
    from wser.sensing.files import play, select_final_emissions
    from wser.sensing.filters import EmissionFilter, parse_labels
    from wser.sensing.recognizer import CLIPPING_ADVICE, Recognizer

    # The recognizer's own threads each take a window, so the model needs only one.
    model = load(options.model, options.device, options.precision, 1)
    labels = parse_labels(options.label_filter)
    recognizer = Recognizer(
        model,
        recording.sample_rate,
        band=band_hz,
        threads=options.threads,
        emission_filter=EmissionFilter(labels, options.min_snr, options.min_confidence),
        detector=load_detector(options.detector, model.device),
    )
    create_console(stderr=as_json).print(format_input_summary(recording), soft_wrap=True)
    emissions = []
    with closing(recognizer), create_progress_bar() as progress:
        name = escape_control_characters(recording.path.name)
        task = progress.add_task(name, total=recording.sample_count / recording.sample_rate)
        for reports in play(recording, recognizer):
            emissions += select_final_emissions(reports)
            progress.update(task, completed=recognizer.elapsed_s)
    if recognizer.clipped:
        create_console(stderr=True).print(CLIPPING_ADVICE)
    emissions.sort(key=lambda emission: (emission["start_s"], emission["f_low_hz"]))
    return emissions, recognizer


def select_emission(emissions: Sequence["Emission"], emission_id: int) -> "Emission":
    for emission in emissions:
        if emission["id"] == emission_id:
            return emission
    raise WserError(
        f"no emission has --id {emission_id}: `wser classify` with the same options lists the ids"
    )
