"""The `wser` command. Commands import their heavy libraries when run, so `--help` is quick."""

import importlib
import sys

import typer

from wser.cli import (
    analyze,
    bench,
    classify,
    client,
    coordinator,
    demo,
    doctor,
    evaluate,
    export,
    extract,
    generate,
    grc,
    harvest,
    inspect,
    invite,
    live,
    report,
    reproduce,
    simulate,
    train,
)
from wser.errors import WserError
from wser.text import escape_control_characters

app = typer.Typer(
    help="Tell what is on the air.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(classify.classify)
app.command()(analyze.analyze)
app.command()(extract.extract)
app.command()(live.live)
app.command()(report.report)
app.command()(harvest.harvest)
app.command()(generate.generate)
app.command()(inspect.inspect)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(export.export)
app.command()(coordinator.coordinator)
app.command()(invite.invite)
app.command()(client.client)
app.command()(simulate.simulate)
app.command()(reproduce.reproduce)
app.command()(bench.bench)
app.command()(doctor.doctor)
app.command()(grc.grc)


@app.callback()
def _before_any_command() -> None:
    # Under conda, torch first would load the system's C++ library, too old for conda's packages.
    importlib.import_module("numpy")


def main() -> None:
    try:
        app()
    except (WserError, OSError) as error:
        sys.exit(f"wser: {escape_control_characters(str(error))}")
