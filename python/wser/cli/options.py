"""Options that several commands share, and where commands print."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

NETWORK_HELP = "A network, such as wsernet, mcldnn or wsenet+resnet; or your own, as FILE.py:Class."

Device = Annotated[str, typer.Option(help="auto (a GPU if there is one), cpu, cuda or cuda:N.")]
Precision = Annotated[str, typer.Option(help="auto, fp32, fp16 (GPU) or int8 (CPU).")]
Threads = Annotated[int, typer.Option(help="The maximum number of CPU threads; 0 for every core.")]
ModelName = Annotated[
    str, typer.Option("--model", help="A shipped model's name, a model file, or an ONNX file.")
]
Rate = Annotated[str | None, typer.Option(metavar="HZ", help="The sample rate, such as 2.4M.")]
Format = Annotated[
    str | None, typer.Option("--format", help="Of a raw file: cu8, cs8, cs16 or cf32.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


def create_console(stderr: bool = False) -> "Console":
    """Return a console that prints names from users' files as they are, not as markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def create_progress_bar() -> "Progress":
    from rich import progress

    errors = create_console(stderr=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
        redirect_stdout=False,
    )


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
