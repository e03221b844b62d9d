"""Emissions as a table."""

from collections.abc import Sequence

from rich.table import Column, Table

from wser.emissions.schema import Emission
from wser.units import format_duration, format_hertz, format_symbol_rate

_OPTIONAL_COLUMNS = ("Power", "Sure", "SNR")  # left out in this order, until the table fits


def build_emission_table(emissions: Sequence[Emission], max_width: int = 80) -> Table:
    """Frequencies are radio frequencies where the tuning is known, else offsets."""
    has_centre_hz = all(emission["centre_hz"] is not None for emission in emissions)
    names = (
        "Id",
        "Start",
        "Lasts",
        "Frequency" if has_centre_hz else "Offset",
        "Width",
        "Label",
        "Sure",
        "SNR",
        "Power",
        "Rate",
        "System",
    )
    rows = []
    for emission in emissions:
        rate_hz = emission["symbol_rate_hz"]
        low, high = emission["f_low_hz"], emission["f_high_hz"]
        row = (
            str(emission["id"]),
            f"{emission['start_s']:.3f} s",
            format_duration(emission["duration_s"]),
            format_hertz(emission["centre_hz"] or 0, 7)
            if has_centre_hz
            else format_hertz((low + high) / 2),
            format_hertz(high - low, 3),
            emission["label"],
            f"{emission['confidence']:.0%}",
            f"{emission['snr_db']:.0f} dB",
            f"{emission['power_dbfs']:.0f} dBFS",
            format_symbol_rate(rate_hz) if rate_hz else "",
            emission["system"] or "",
        )
        rows.append(row)
    columns = {name: cells for name, *cells in zip(names, *rows, strict=True) if any(cells)}
    widths = {name: max(map(len, [name, *cells])) + 1 for name, cells in columns.items()}
    for name in _OPTIONAL_COLUMNS:
        if sum(widths.values()) + 1 > max_width:
            del columns[name], widths[name]
    table = Table(
        *(
            Column(name, justify="left" if name in ("Label", "System") else "right", no_wrap=True)
            for name in columns
        ),
        box=None,
        collapse_padding=True,
    )
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    return table
