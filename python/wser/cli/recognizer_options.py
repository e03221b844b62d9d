"""The options of the commands that run a Recognizer."""

from typing import Annotated

import typer

DetectorName = Annotated[
    str, typer.Option("--detector", help="A file from `wser train detector`, or the shipped one.")
]
LabelFilter = Annotated[
    str | None, typer.Option(metavar="A,B", help="Report only these labels or families.")
]
MinSnr = Annotated[
    float | None,
    typer.Option(metavar="DB", help="Report only from this SNR up, weak carriers included."),
]
MinConfidence = Annotated[float, typer.Option(help="Report only from this confidence up, 0 to 1.")]
