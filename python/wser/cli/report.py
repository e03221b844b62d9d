"""`wser report`."""

from pathlib import Path
from typing import Annotated

import typer

from wser.cli.options import AsJson, Overwrite, create_console, print_json
from wser.errors import WserError
from wser.files import reserve_outputs
from wser.text import escape_control_characters


def report(
    context: typer.Context,
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="From wser live or an Emission Sink.")
    ],
    baseline: Annotated[
        list[Path] | None,
        typer.Option(metavar="LOG", help="List what is new or gone since this log. Repeatable."),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a self-contained page.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each transmitter.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Say who transmitted, when and how often, from logs."""
    from wser.emissions.log_reader import read_logs
    from wser.reports.survey import create_survey, summarise_survey
    from wser.reports.survey_table import format_survey, write_csv

    used_paths = {path.resolve() for path in (*logs, *(baseline or ()))}
    for output in filter(None, (html, csv)):
        if output.resolve() in used_paths:
            raise WserError(f"{output} is a log or another output: choose another name")
        used_paths.add(output.resolve())
    context.with_resource(reserve_outputs(html, csv, overwrite=overwrite))
    survey = create_survey(read_logs(logs))
    summary = summarise_survey(survey, create_survey(read_logs(baseline)) if baseline else None)
    for warning in summary["warnings"]:
        typer.echo(f"wser: {escape_control_characters(warning)}", err=True)
    if csv:
        write_csv(summary, csv)
    if html:
        from wser.reports.survey_page import write_page

        write_page(survey, summary, html)
    if as_json:
        print_json(summary)
    else:
        console = create_console()
        if not console.is_terminal:
            console.width = 200  # a file or a pipe gets each row on one line
        for part in format_survey(summary):
            console.print(part)
