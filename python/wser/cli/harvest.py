"""`wser harvest`."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from wser.cli.interrupts import handle_interrupts
from wser.cli.options import AsJson, ModelName, Overwrite, print_json
from wser.cli.recording_input import Channel, open_input
from wser.errors import WserError
from wser.families import NOISE
from wser.text import escape_control_characters


def harvest(
    recordings: Annotated[list[Path], typer.Argument(help="Recordings with SigMF annotations.")],
    out: Annotated[Path, typer.Argument(help="The dataset to write.")],
    channel: Channel = None,
    model: ModelName = "air",
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Turn annotated recordings into a dataset, to fine-tune on."""
    import numpy as np

    from wser import load
    from wser.data.datasets import DatasetWriter
    from wser.data.recordings import Recording
    from wser.emissions.annotations import read_annotations
    from wser.nets.model_file import read_model
    from wser.sensing.files import find_dominant_band
    from wser.sensing.frame_extraction import extract_labelled_frames as cut

    if out.suffix.lower() not in (".h5", ".hdf5"):  # or --overwrite could replace a recording
        raise WserError(f"the last argument is the dataset to write, such as mine.h5, not {out}")
    info, rng = read_model(model).info, np.random.default_rng(0)
    if NOISE not in info.classes:
        raise WserError(f"model {model} does not know real signals or noise: use air")
    load_once = cache(lambda: load(model, threads=1))  # only annotations without edges need it

    def find_band(recording: Recording, start: int, count: int) -> tuple[float, float]:
        return find_dominant_band(load_once(), recording, start, count)

    opened_recordings = [open_input(path, channel=channel) for path in recordings]
    annotated = [
        (recording, read_annotations(recording, find_band)) for recording in opened_recordings
    ]
    counts: Counter[str] = Counter()
    with (
        handle_interrupts(),
        DatasetWriter(out, attributes={"occupancy": info.occupancy}, overwrite=overwrite) as writer,
    ):
        for recording, annotations in annotated:
            for annotation in annotations:
                for frames, split in cut(recording, annotation, info, rng):
                    writer.append(frames, split)
                    counts[annotation.label] += len(frames.iq)
    if as_json:
        print_json({"dataset": str(out), "frames": counts.total(), "by_class": counts})
    else:
        totals = ", ".join(f"{count:,} frames of {name}" for name, count in counts.items())
        print(escape_control_characters(f"Wrote {out}: {totals}"))
