"""A survey as one HTML page that loads nothing else."""

import base64
import hashlib
from collections.abc import Callable
from html import escape
from pathlib import Path

from wser.files import atomic_path
from wser.reports import survey_plots, survey_table
from wser.reports.survey import Summary, Survey
from wser.text import escape_control_characters

_MAX_ROW_COUNT, _MAX_OUTAGE_COUNT = 500, 200
_THUMBNAIL_COUNT, _MAX_THUMBNAIL_ROW_COUNT = 2, 100
_STYLE = """
body { font: 13px system-ui, sans-serif; margin: 1.5em; color: #1a1a1a; background: #fff }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 3px 6px; text-align: right; white-space: nowrap; border-bottom: 1px solid #ddd }
th { position: sticky; top: 0; background: #fff }
th button { font: inherit; border: 0; padding: 0; background: none; cursor: pointer }
th[aria-sort=ascending]::after { content: " \\25b2" }
th[aria-sort=descending]::after { content: " \\25bc" }
.text { text-align: left }
.occupancy { width: 100%; max-width: 1400px }
.timeline { width: 320px; height: 16px; image-rendering: pixelated; vertical-align: middle }
.burst { width: 64px; height: 32px; margin-right: 3px; vertical-align: middle }
.burst:hover { transform: scale(4); transform-origin: right }
"""
_SCRIPT = """
for (const button of document.querySelectorAll("th button")) button.onclick = () => {
  const heading = button.parentNode, body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (first, second) => !first.textContent - !second.textContent || sign * (
    first.dataset.value - second.dataset.value ||
    first.textContent.localeCompare(second.textContent));
  const index = heading.cellIndex;
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[index], b.cells[index])));
};
"""


def _escape_text(text: object) -> str:
    return escape(escape_control_characters(str(text)))


def _format_image(uri: str, style: str, description: object) -> str:
    text = _escape_text(description)
    return f'<img class="{style}" src="{uri}" alt="{text}" title="{text}">'


def _select_rows(rows: list[Summary], count: int) -> list[Summary]:
    """Return the `count` transmitters that were on most often or longest, in order of frequency."""
    ranked = sorted(rows, key=lambda row: -row["count"] - row["duty_cycle"] * row["observed_s"])
    return sorted(ranked[:count], key=lambda row: row["id"])


def _format_table(
    rows: list[Summary], is_tuned: bool, image_columns: dict[str, Callable[[Summary], str]]
) -> str:
    shown = _select_rows(rows, _MAX_ROW_COUNT)
    fields = [f for f in survey_table.FIELDS.values() if any(r[f.key] is not None for r in shown)]
    images = {name: list(map(draw, shown)) for name, draw in image_columns.items()}
    images = {name: cells for name, cells in images.items() if any(cells)}
    parts = ["<table><thead><tr>"]
    for field in fields:
        heading = survey_table.get_heading(field, is_tuned)
        parts.append(f'<th class="{"text" * field.is_text}"><button>{heading}</button></th>')
    parts += [f'<th class="text">{name}</th>' for name in images]
    parts.append("</tr></thead><tbody>")
    for index, row in enumerate(shown):
        parts.append("\n<tr>")
        for field in fields:
            value = _escape_text(row[field.key])
            attribute = 'class="text"' if field.is_text else f'data-value="{value}"'
            parts.append(f"<td {attribute}>{_escape_text(field.format_cell(row))}</td>")
        parts += [f'<td class="text">{cells[index]}</td>' for cells in images.values()]
        parts.append("</tr>")
    parts.append("</tbody></table>")
    if len(shown) < len(rows):
        parts.append(f"<p>--csv and --json list {len(rows) - len(shown)} more, on less often.</p>")
    return "".join(parts)


def _format_transmitters(survey: Survey, summary: Summary) -> list[str]:
    is_outage = survey_plots.find_outage_columns(survey)
    illustrated = {
        row["id"] for row in _select_rows(summary["transmitters"], _MAX_THUMBNAIL_ROW_COUNT)
    }

    def format_timeline(row: Summary) -> str:
        uri = survey_plots.plot_timeline(survey, survey.transmitters[row["id"] - 1], is_outage)
        return _format_image(uri, "timeline", f"When transmitter {row['id']} was on")

    def format_thumbnails(row: Summary) -> str:
        if row["id"] not in illustrated:
            return ""
        transmitter = survey.transmitters[row["id"] - 1]
        images = survey_plots.plot_saved_bursts(survey, transmitter, _THUMBNAIL_COUNT)
        return "".join(_format_image(uri, "burst", path) for path, uri in images.items())

    occupancy = survey_plots.plot_occupancy(survey, summary["is_tuned"])
    columns = {"Timeline": format_timeline, "Saved bursts": format_thumbnails}
    return [
        _format_image(occupancy, "occupancy", "Occupancy over time and frequency"),
        "<h2>Transmitters</h2><p>Click a heading to sort. Red marks a receiver's outages.</p>",
        _format_table(summary["transmitters"], summary["is_tuned"], dict(columns)),
    ]


def write_page(survey: Survey, summary: Summary, path: Path) -> None:
    """`summary` is that of `summarise_survey`."""
    title = _escape_text(", ".join(dict.fromkeys(run.path.name for run in survey.log.runs)))
    script_hash = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{script_hash}'"
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>wser report: {title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
        *(
            f"<p>{_escape_text(line)}</p>"
            for line in (survey_table.format_overview(summary), *summary["warnings"])
        ),
    ]
    if survey.transmitters:
        parts += _format_transmitters(survey, summary)
    for key, heading in survey_table.BASELINE_HEADINGS.items():
        if key in summary:
            table = summary[key] and _format_table(summary[key], summary["is_tuned"], {})
            parts += f"<h2>{heading}</h2>", table or "<p>None.</p>"
    outages = list(map(survey_table.format_outage, summary["outages"])) or ["None in the log."]
    if len(outages) > _MAX_OUTAGE_COUNT:
        outages[_MAX_OUTAGE_COUNT:] = [f"--json lists {len(outages) - _MAX_OUTAGE_COUNT} more."]
    parts += "<h2>Outages</h2><ul>", *(f"<li>{_escape_text(line)}</li>" for line in outages)
    parts.append(f"</ul><script>{_SCRIPT}</script></body></html>\n")
    with atomic_path(path) as temporary_path:
        temporary_path.write_text("\n".join(parts), "utf-8")
