"""`wser doctor`: checks the installation, and prints a remediation for each fault."""

import json
from dataclasses import astuple
from typing import Annotated

import typer

from wser.cli.checks import run_checks

COLOURS = {"ok": "green", "absent": "yellow", "broken": "red"}
_JSON_KEYS = ("name", "status", "detail", "cure")  # of a CheckResult's fields


def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Check GNU Radio, the blocks, radio drivers and the GPU."""
    results = run_checks()
    if as_json:
        ok = all(result.status != "broken" for result in results)
        checks = [dict(zip(_JSON_KEYS, astuple(result), strict=True)) for result in results]
        print(json.dumps({"ok": ok, "checks": checks}))
        return
    for result in results:
        status = typer.style(f"{result.status:8}", fg=COLOURS[result.status])
        typer.echo(f"{status}{result.name:13}{result.detail}")
        if result.remediation:
            typer.echo(f"{'':21}cure: {result.remediation}")
