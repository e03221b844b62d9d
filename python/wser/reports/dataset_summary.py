"""The counts of `wser inspect`."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
from rich.console import Group
from rich.table import Table

from wser.data.datasets import SPLITS, Dataset
from wser.data.datasets.dataset import Rows

Summary = dict[str, Any]


def summarise_dataset(dataset: Dataset, rows: Rows) -> Summary:
    """SNRs are rounded to whole decibels, and `unknown` where a frame has none."""
    label, snr_db = dataset.label[rows], dataset.snr_db[rows].round() + 0
    counts, measured = {}, {}
    for snr in np.unique(snr_db):
        is_at_snr = np.isnan(snr_db) if np.isnan(snr) else snr_db == snr
        key = "unknown" if np.isnan(snr) else f"{snr:g}"
        counts[key] = np.bincount(label[is_at_snr], minlength=len(dataset.classes))
        if dataset.measured_snr_db is not None:
            median = float(np.median(dataset.measured_snr_db[rows[is_at_snr]]))
            measured[key] = round(median, 2) if np.isfinite(median) else None
    by_split = np.bincount(dataset.split[rows], minlength=len(SPLITS)).tolist()
    summary = {
        "path": str(dataset.path),
        "format": dataset.format,
        "complete": dataset.is_complete,
        "frames": len(rows),
        "frame_length": dataset.frame_length,
        "classes": dataset.classes,
        "has_clean": dataset.has_clean,
        "splits": dict(zip(SPLITS, by_split, strict=True)) if dataset.has_split else None,
        "counts": {
            dataset.classes[label_index]: {
                key: int(snr_counts[label_index]) for key, snr_counts in counts.items()
            }
            for label_index in np.unique(label)
        },
        "median_measured_snr_db": measured or None,
        "recipe": None,
    }
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        summary["recipe"] = json.loads(dataset.attributes["recipe"], parse_constant=str)
    return summary


def format_summary(summary: Summary) -> Group:
    lines = [
        f"{summary['path']}: {summary['format']}, {summary['frames']:,} frames of "
        f"{summary['frame_length']} samples" + ", with clean copies" * summary["has_clean"]
    ]
    if summary["splits"]:
        lines.append(", ".join(f"{name} {count:,}" for name, count in summary["splits"].items()))
    by_class, by_snr = Table(box=None), Table(box=None)
    counts, measured = summary["counts"], summary["median_measured_snr_db"]
    by_class.add_column("Class")
    for heading in ("Frames", "At each SNR"):
        by_class.add_column(heading, justify="right")
    for name, cells in counts.items():
        by_class.add_row(
            name, f"{sum(cells.values()):,}", _format_count_range(list(cells.values()))
        )
    for heading in ("SNR (dB)", "Frames", "Of each class", *["Median measured"] * bool(measured)):
        by_snr.add_column(heading, justify="right")
    for key in next(iter(counts.values())):
        cells = [snr_counts[key] for snr_counts in counts.values()]
        median = [f"{measured[key]:.1f}"] if measured and measured[key] is not None else []
        by_snr.add_row(key, f"{sum(cells):,}", _format_count_range(cells), *median)
    return Group(*lines, "", by_class, "", by_snr)


def _format_count_range(counts: list[int]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
