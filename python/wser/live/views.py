"""The output of `wser live`: an updating table, appended rows, or JSON Lines."""

import math
import time

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from wser.emissions.log import format_json_line
from wser.emissions.rate_limiter import ReportRateLimiter
from wser.emissions.schema import Emission
from wser.live.transmitter_table import TransmitterTable
from wser.reports.emissions import build_emission_table
from wser.reports.survey_table import Summary, build_transmitter_table

_REFRESH_INTERVAL_S = 0.25
_IDLE_TIME_FACTOR = 30  # the interval between groupings, relative to one's CPU time
_TABLE_KEYS = "centre_hz width_hz label system symbol_rate_hz count period_s snr_db last_seen_s"
_COLUMN_WIDTHS = (11, 8, 12, 8, 7, 4, 5, 8)


class View:
    def __init__(self, output: Console, errors: Console) -> None:
        self._output, self._errors = output, errors

    def show(self, reports: list[Emission]) -> None:
        raise NotImplementedError

    def print_message(self, line: str) -> None:
        self._errors.print(f"wser: {line}", soft_wrap=True)

    def set_status(self, status: str) -> None:
        """Set the radio's status line, in a view that shows one."""

    def flush(self) -> None:
        """Raise the output's `OSError`, such as a broken pipe."""
        self._output.file.flush()

    def close(self) -> None:
        """Draw the final output, and restore the terminal."""


class JsonView(View):
    def show(self, reports: list[Emission]) -> None:
        if reports:
            self._output.file.write("".join(map(format_json_line, reports)))


class RowView(View):
    """For a pipe or a file: a row when an emission is found, changes its label or ends."""

    def __init__(self, output: Console, errors: Console) -> None:
        super().__init__(output, errors)
        self._rate_limiter, self._has_header = ReportRateLimiter(math.inf), False

    def show(self, reports: list[Emission]) -> None:
        if rows := list(filter(self._rate_limiter.should_report, reports)):
            table = build_emission_table(rows)
            table.show_header, self._has_header = not self._has_header, True
            for column, width in zip(table.columns, _COLUMN_WIDTHS, strict=False):
                column.min_width = width
            self._output.print(table)


class TableView(View):
    """For a terminal. Transmitters that are off are dim."""

    def __init__(self, output: Console, errors: Console) -> None:
        super().__init__(output, errors)
        self._table, self._status, self._next_refresh_time = TransmitterTable(), "", 0.0
        self._rows: list[Summary] = []
        self._next_grouping_time = 0.0
        self._live = Live(console=output, auto_refresh=False, redirect_stderr=False)

    def show(self, reports: list[Emission]) -> None:
        for emission in reports:
            self._table.add(emission)

    def print_message(self, line: str) -> None:
        self._live.update("", refresh=True)  # or the line would be drawn over
        super().print_message(line)

    def set_status(self, status: str) -> None:
        self._status = status
        if time.monotonic() >= self._next_refresh_time:
            self._next_refresh_time = time.monotonic() + _REFRESH_INTERVAL_S
            self._live.start()
            self._draw()

    def close(self) -> None:
        self._group_transmitters()
        self._draw()
        self._live.stop()

    def _group_transmitters(self) -> None:
        start_time, start_cpu_s = time.monotonic(), time.thread_time()
        self._rows = self._table.group_transmitters()
        idle_s = _IDLE_TIME_FACTOR * (time.thread_time() - start_cpu_s)
        self._next_grouping_time = start_time + idle_s

    def _draw(self) -> None:
        if self._table.is_outdated and time.monotonic() >= self._next_grouping_time:
            self._group_transmitters()
        rows = self._rows[: max(1, self._output.height - 3)]
        rows.sort(key=lambda row: row["centre_hz"])
        table = build_transmitter_table(rows, _TABLE_KEYS, self._table.is_tuned)
        for table_row, row in zip(table.rows, rows, strict=True):
            table_row.style = None if row["is_on"] else "dim"
        hidden_count = len(self._rows) - len(rows)
        status = Text(
            self._status + (f", {hidden_count} more not shown" if hidden_count else ""),
            no_wrap=True,
        )
        self._live.update(Group(status, table) if rows else status, refresh=True)
