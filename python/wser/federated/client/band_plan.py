"""An operator's table of which modulation is in which band."""

import csv
import itertools
import re
from pathlib import Path
from typing import NamedTuple

from wser.errors import WserError
from wser.text import escape_control_characters
from wser.units import parse_hertz

MAX_BAND_PLAN_BYTES = 100_000
_MIN_UNITLESS_HZ = 10_000  # a band below this, written without a unit, is probably in MHz
_DELIMITERS = "\t;|,"  # the comma last: in the other dialects it may be a decimal separator
_EXAMPLE = "`88M, 108M, WBFM`"
_COMMENT_START = r"#(?!N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0)!)"  # not a spreadsheet's error
_BEFORE_COMMENT = re.compile(rf'(?:"[^"]*"|(?!{_COMMENT_START}).)*')
_NUMBER_START = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d")
_UNIT = re.compile(r"(?<![a-z])[kmg]?hz(?![a-z])", re.IGNORECASE)
_COLUMN_NAMES = ("low|start|from|min", "high|upper|stop|end|max|to", "label|class|mod")


class Allocation(NamedTuple):
    low_hz: float
    high_hz: float
    label: str


class _Layout(NamedTuple):
    indices: tuple[int, ...] = (0, 1, 2)  # of the columns of the low edge, high edge and label
    units: tuple[str, ...] = ("", "")  # of the edges, where the header row gives them
    column_count: int = 3


def read_band_plan(path: str | Path) -> list[Allocation]:
    """Read CSV rows of `low, high, label`, with an optional header row. `#` starts a comment."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise WserError(f"band plan {path} does not exist: write lines like {_EXAMPLE}")
    if file.stat().st_size > MAX_BAND_PLAN_BYTES:
        raise WserError(f"{path} is over {MAX_BAND_PLAN_BYTES:,} bytes: it is not a band plan")
    text = file.read_text("utf-8-sig", "replace")  # a comment may be in any encoding
    if "\0" in text:
        raise WserError(f"{path} is not UTF-8 text: save it as CSV UTF-8")
    lines = [_BEFORE_COMMENT.findall(line)[0] + "\n" for line in text.split("\n")]
    rows = max((_read_rows(lines, delimiter) for delimiter in _DELIMITERS), key=_count_table_rows)
    header_line_number = _find_header(rows)
    plan, layout = [], _Layout()
    for line_number, cells in rows.items():
        try:
            if line_number == header_line_number:
                layout = _parse_header(cells)
            elif line_number > header_line_number:
                plan.append(_parse_allocation(cells, layout))
        except WserError as error:
            raise WserError(f"{path}, line {line_number}: {error}") from None
    if not plan:
        raise WserError(f"{path} lists no bands: write lines like {_EXAMPLE}")
    for lower, upper in itertools.pairwise(sorted(plan)):
        if upper.low_hz < lower.high_hz:
            raise WserError(f"{path}: the bands of {lower.label} and {upper.label} overlap")
    return plan


def find_label(plan: list[Allocation], frequency_hz: float) -> str | None:
    return next((band.label for band in plan if band.low_hz <= frequency_hz < band.high_hz), None)


def _read_rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """Return the cells by line number, without comments, empty rows and empty outer columns."""
    reader, rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), {}
    for raw_cells in reader:
        cells = [cell.strip() for cell in raw_cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not re.match(_COMMENT_START, cells[0]):  # a spreadsheet quotes comments
            rows[reader.line_num] = cells
    margin = min((row.index(next(filter(None, row))) for row in rows.values()), default=0)
    return {line_number: cells[margin:] for line_number, cells in rows.items()}


def _count_table_rows(rows: dict[int, list[str]]) -> int:
    return sum(len(cells) >= 3 for cells in rows.values())


def _find_header(rows: dict[int, list[str]]) -> int:
    """Return the header row's line number, or 0. Rows above it are titles."""
    header_line_number = 0
    for line_number, cells in rows.items():
        if any(_NUMBER_START.match(cell) for cell in cells):
            break
        if len(cells) >= 3:
            header_line_number = line_number
    return header_line_number


def _parse_header(cells: list[str]) -> _Layout:
    """Find the columns by name. Three columns with other names are in the default order."""
    matches = [
        [
            index
            for index, cell in enumerate(cells)
            if re.search(rf"(?<![a-z])({names})", cell.lower())
        ]
        for names in _COLUMN_NAMES
    ]
    indices = tuple(found[0] for found in matches if len(found) == 1)
    if len(set(indices)) != 3:
        is_default_order = all(found in ([], [index]) for index, found in enumerate(matches))
        has_bandwidth = re.search(r"width|\bbw|span|cent", " ".join(cells), re.IGNORECASE)
        if len(cells) != 3 or not is_default_order or has_bandwidth:
            raise WserError("the header must name one column each `low`, `high` and `label`")
        indices = (0, 1, 2)
    units = tuple(match[0] if (match := _UNIT.search(cells[i])) else "" for i in indices[:2])
    return _Layout(indices, units, len(cells))


def _parse_allocation(cells: list[str], layout: _Layout) -> Allocation:
    values = [cells[index] for index in layout.indices if index < len(cells) and cells[index]]
    if len(values) != 3 or len(cells) > layout.column_count:
        raise WserError(
            f"expected `low, high, label`, like {_EXAMPLE}, not the cells {cells!r:.80}"
        )
    if "\N{REPLACEMENT CHARACTER}" in "".join(values):
        raise WserError("it is not UTF-8 text: save the file as CSV UTF-8")
    *edges, label = values
    if "\n" in label:
        raise WserError("the label spans several lines: close its quotation mark")
    edges = [
        _normalise_number(edge) + ("" if edge[-1].isalpha() else unit)
        for edge, unit in zip(edges, layout.units, strict=True)
    ]
    low_hz, high_hz = map(parse_hertz, edges)
    unitless = {edge: parse_hertz(edge) for edge in edges if not edge[-1].isalpha()}
    if low_hz >= 0 and 0 < max(unitless.values(), default=0) < _MIN_UNITLESS_HZ:
        edge = next(edge for edge, value in unitless.items() if value)
        raise WserError(f"{edge} has no unit: write {edge}M for megahertz, or {edge} Hz")
    if low_hz >= high_hz:
        raise WserError("the band's low edge must be below its high edge")
    return Allocation(low_hz, high_hz, escape_control_characters(label))


def _normalise_number(text: str) -> str:
    """Remove digit grouping, and replace a decimal comma by a point."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}(?![\d.,]).*", text):
        raise WserError(f"{text!r} is ambiguous: write a decimal point, and no thousands separator")
    if grouping := re.match(r"[-+]?\d{1,3}(?:([.,])\d{3}(?:\1\d{3})+|([\s'])\d{3})(?!\d)", text):
        text = text.replace(grouping[1] or grouping[2], "")
    elif re.match(r"[-+]?\d{1,3}(,\d{3}\.|\.\d{3},)", text):
        text = re.sub("[.,]", "", text, count=1)
    return text.replace(",", ".")
