"""A survey as text: its cells, the terminal's tables, and CSV."""

import csv
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import RenderableType
from rich.table import Column, Table

from wser.files import atomic_path
from wser.text import escape_control_characters
from wser.units import format_duration, format_hertz

Summary = dict[str, Any]

BASELINE_HEADINGS = {
    "new": "New since the baseline",
    "gone": "Gone since the baseline",
    "unobserved": "In the baseline, but its frequency was not received long enough to tell",
}
_MAX_OUTAGE_COUNT = 20  # in the terminal
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_CSV_KEYS = (
    "id centre_hz label family system count emission_count period_s duty_cycle first_seen_utc "
    "last_seen_utc first_seen_s last_seen_s snr_db power_dbfs confidence width_hz duration_s "
    "symbol_rate_hz deviation_hz pulse_width_s drift_hz observed_s logs"
)


class Field(NamedTuple):
    heading: str
    key: str
    format_value: Callable[[Any], str] = str
    is_text: bool = False

    def format_cell(self, summary: Summary) -> str:
        if (value := summary.get(self.key)) is None:
            return ""
        if self.key.endswith("_seen_s"):
            return format_time(summary, self.key.removesuffix("_s"))
        return escape_control_characters(self.format_value(value))


FIELDS = {
    field.key: field
    for field in (
        Field("#", "id"),
        Field("Frequency", "centre_hz", lambda hz: format_hertz(hz, 7)),
        Field("Width", "width_hz", lambda hz: format_hertz(hz, 3)),
        Field("Label", "label", is_text=True),
        Field("System", "system", is_text=True),
        Field("Rate", "symbol_rate_hz", lambda hz: format_hertz(hz, 3).replace("Hz", "Bd")),
        Field("Count", "count"),
        Field("Period", "period_s", format_duration),
        Field("Lasts", "duration_s", format_duration),
        Field("Duty", "duty_cycle", lambda fraction: f"{100 * fraction:.3g}%"),
        Field("SNR", "snr_db", "{:.0f} dB".format),
        Field("Power", "power_dbfs", "{:.0f} dBFS".format),
        Field("First seen", "first_seen_s"),
        Field("Last seen", "last_seen_s"),
    )
}
_TERMINAL_KEYS = (
    "id centre_hz label system count period_s duty_cycle snr_db first_seen_s last_seen_s"
)


def format_time(summary: Summary, name: str) -> str:
    """Format the time that `summary` has as NAME_utc, or else as NAME_s."""
    if time_utc := summary.get(f"{name}_utc"):
        return str(time_utc[:19].replace("T", " "))
    return f"{summary[f'{name}_s']:.3f} s"


def format_overview(summary: Summary) -> str:
    if not summary["run_count"]:
        return "The log has no run."
    zone = " UTC" if summary["start_utc"] else ""
    text = (
        f"{len(summary['transmitters'])} transmitters in {summary['emission_count']} emissions, "
        f"from {format_time(summary, 'start')} to {format_time(summary, 'stop')}{zone}."
    )
    if summary["unassigned_count"]:
        text += f" Isolated, uncertain emissions without a row: {summary['unassigned_count']}."
    return text


def format_outage(outage: Summary) -> str:
    length = timedelta(seconds=round(outage["stop_s"] - outage["start_s"]))
    extent = f" for {length}" if outage["stop_s"] > outage["start_s"] else ""
    fraction = outage["received_fraction"]
    state = f"Received only {fraction:.0%}" if fraction else "Deaf"
    text = f"{state} from {format_time(outage, 'start')}{extent} ({outage['log']}): "
    return escape_control_characters(text + outage["reason"])


def get_heading(field: Field, is_tuned: bool) -> str:
    return "Offset" if field.key == "centre_hz" and not is_tuned else field.heading


def build_transmitter_table(transmitters: list[Summary], keys: str, is_tuned: bool) -> Table:
    """`keys` are those of `FIELDS`, with spaces between them. An empty column is left out."""
    fields = [FIELDS[key] for key in keys.split() if any(t[key] is not None for t in transmitters)]
    columns = [
        Column(
            get_heading(field, is_tuned),
            justify="left" if field.is_text else "right",
            no_wrap=not field.key.endswith("_seen_s"),
            overflow="fold",
        )
        for field in fields
    ]
    table = Table(*columns, box=None, collapse_padding=True, pad_edge=False)
    for transmitter in transmitters:
        table.add_row(*(field.format_cell(transmitter) for field in fields))
    return table


def format_survey(summary: Summary) -> Iterator[RenderableType]:
    yield format_overview(summary)
    if summary["transmitters"]:
        yield build_transmitter_table(summary["transmitters"], _TERMINAL_KEYS, summary["is_tuned"])
    yield from map(format_outage, summary["outages"][:_MAX_OUTAGE_COUNT])
    if (hidden_count := len(summary["outages"]) - _MAX_OUTAGE_COUNT) > 0:
        yield f"--json lists {hidden_count} more outages."
    for key, heading in BASELINE_HEADINGS.items():
        if summary.get(key):
            yield f"\n{heading}:"
            yield build_transmitter_table(summary[key], _TERMINAL_KEYS, summary["is_tuned"])
        elif key in summary and key != "unobserved":
            yield f"\n{heading}: none."


def _format_csv_cell(value: object) -> object:
    """Text that a spreadsheet may evaluate gets an apostrophe before it. Numbers are unchanged."""
    if isinstance(value, list):
        value = " ".join(value)
    if not isinstance(value, str):
        return value
    # Some locales split cells at semicolons, whatever the quotes.
    parts = escape_control_characters(value).split(";")
    return ";".join("'" * p.lstrip(' "').startswith(_FORMULA_PREFIXES) + p for p in parts)


def write_csv(summary: Summary, path: Path) -> None:
    """With a baseline, a last column has `new`, `gone` or `unobserved`."""
    new_ids = {row["id"] for row in summary.get("new", ())}
    rows = [row | {"change": "new" * (row["id"] in new_ids)} for row in summary["transmitters"]]
    for key in ("gone", "unobserved"):
        rows += [row | {"id": None, "change": key} for row in summary.get(key, ())]
    keys = _CSV_KEYS.split() + ["change"] * ("new" in summary)
    with atomic_path(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([keys, *([_format_csv_cell(r[k]) for k in keys] for r in rows)])
