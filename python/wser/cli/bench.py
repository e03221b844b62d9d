"""`wser bench`."""

import importlib
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from wser.cli.options import AsJson, Device, Threads, create_console, print_json
from wser.errors import WserError, make_unknown_name_error

_PARTS = {
    "engine": "wser.benchmark.engine",
    "recognizer": "wser.benchmark.recognizer",
    "commands": "wser.benchmark.commands",
    "flowgraphs": "gnuradio.wser._tools.benchmark",
    "generation": "wser.benchmark.data",
    "readers": "wser.benchmark.data",
    "training": "wser.benchmark.training",
    "federation": "wser.benchmark.training",
    "startup": "wser.benchmark.commands",
}
_JSON_KEYS = ("case", "value", "unit", "beside", "its_value")  # of a BenchmarkRow's fields


def bench(
    parts: Annotated[
        list[str] | None, typer.Argument(help=f"{', '.join(_PARTS)}. [default: all]")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(help="A name or a file; may be repeated. [default: wsernet, lite, air]"),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.01, max=100, help="Of each timing, which sets the inputs' sizes.")
    ] = 1,
    device: Device = "auto",
    threads: Threads = 0,
    as_json: AsJson = False,
) -> None:
    """Time each feature beside its baseline. The recognizer uses every core, and the rest one."""
    import torch

    from wser.benchmark.timing import BenchmarkConfig
    from wser.engine.device import choose_device, choose_threads

    selected_parts, log = [name.lower() for name in parts or _PARTS], create_console(stderr=as_json)
    if unknown := [name for name in selected_parts if name not in _PARTS]:
        raise make_unknown_name_error("part", unknown[0], _PARTS)
    if "flowgraphs" in selected_parts and not _has_blocks():
        if parts:
            raise WserError("flowgraphs needs GNU Radio and the blocks: see `wser doctor`")
        selected_parts.remove("flowgraphs")
        log.print("Leaving out flowgraphs: the blocks are not installed")
    device, cores, rows = choose_device(device), choose_threads(threads), []
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory(prefix="wser-bench-") as temporary_directory:
        config = BenchmarkConfig(
            model or ["wsernet", "lite", "air"], device, cores, seconds, Path(temporary_directory)
        )
        for part in selected_parts:
            log.print(part, style="bold")
            for row in getattr(importlib.import_module(_PARTS[part]), f"benchmark_{part}")(config):
                fields = dict(zip(_JSON_KEYS, row, strict=True))
                rows.append({"part": part, **fields, "ratio": row.ratio})
                line = f"  {row.case:<46}{_format_value(row.value):>9} {row.unit:<8}"
                if row.baseline_value is not None:
                    baseline_text = _format_value(row.baseline_value)
                    line += f"{row.ratio:7.2f} times {row.baseline} ({baseline_text})"
                log.print(line.rstrip(), soft_wrap=True)
    if as_json:
        print_json({"device": device, "cores": cores, "rows": rows})


def _has_blocks() -> bool:
    try:
        importlib.import_module("gnuradio.wser")
    except ImportError:
        return False
    return True


def _format_value(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
