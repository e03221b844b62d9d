"""The strict score on real captures, and the families reported for whole sensor captures.

./run python benchmarks/field.py [DIRECTORY] [--verbose]
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from recognition import format_emission, format_signal, recognize_stream
from strict_score import Score, Signal, score_capture

from wser import load
from wser.data.recordings import open_recording
from wser.emissions.schema import Emission
from wser.engine.model import Model
from wser.families import CARRIER, NOISE

DEFAULT_DIRECTORY = Path(__file__).parents[2] / "shared" / "field"
HIGH_CONFIDENCE = 0.9


@dataclass(frozen=True)
class CaptureResult:
    name: str
    signals: list[Signal]
    emissions: list[Emission]
    score: Score


@dataclass(frozen=True)
class FieldSummary:
    capture_count: int
    right_fraction: float  # mean over captures
    clean_count: int
    false_count: int
    confident_false_count: int  # with a confidence of HIGH_CONFIDENCE or more

    @property
    def clean_fraction(self) -> float:
        return self.clean_count / self.capture_count


@dataclass(frozen=True)
class DeviceResult:
    name: str
    family: str
    emissions: list[Emission]

    @property
    def is_right(self) -> bool:
        """Whether `family` is reported, and no other family but `carrier`."""
        return {emission["family"] for emission in self.emissions} - {CARRIER} == {self.family}

    @property
    def carrier_count(self) -> int:
        return sum(emission["family"] == CARRIER for emission in self.emissions)


def read_manifest(directory: Path) -> list[dict[str, str]]:
    with (directory / "manifest.csv").open(encoding="utf-8", newline="") as manifest:
        return list(csv.DictReader(manifest))


def recognize_file(model: Model, path: Path) -> list[Emission]:
    recording = open_recording(path)
    return recognize_stream(
        model, recording.read_chunks(), recording.sample_rate, recording.centre_hz
    )


def evaluate_captures(model: Model, directory: Path = DEFAULT_DIRECTORY) -> list[CaptureResult]:
    """Score each capture of the manifest. Its noise rows and receiver spurs are not signals."""
    rows_by_name = defaultdict(list)
    for row in read_manifest(directory):
        rows_by_name[row["name"]].append(row)
    results = []
    for name, rows in rows_by_name.items():
        signals = [
            Signal(row["family"], float(row["f_low_hz"]), float(row["f_high_hz"]))
            for row in rows
            if row["family"] != NOISE and row.get("service") != "receiver spur"
        ]
        emissions = recognize_file(model, directory / f"{name}.sigmf-meta")
        score = score_capture(signals, emissions, rows[0]["complete"] == "yes")
        results.append(CaptureResult(name, signals, emissions, score))
    return results


def summarise_captures(results: Sequence[CaptureResult]) -> FieldSummary:
    false_emissions = [emission for result in results for emission in result.score.false_emissions]
    return FieldSummary(
        len(results),
        fmean(result.score.right_fraction for result in results),
        sum(result.score.is_clean for result in results),
        len(false_emissions),
        sum(emission["confidence"] >= HIGH_CONFIDENCE for emission in false_emissions),
    )


def evaluate_devices(
    model: Model, directory: Path = DEFAULT_DIRECTORY / "devices"
) -> list[DeviceResult]:
    return [
        DeviceResult(row["file"], row["family"], recognize_file(model, directory / row["file"]))
        for row in read_manifest(directory)
    ]


def print_captures(results: Sequence[CaptureResult], verbose: bool) -> None:
    for result in results:
        if verbose and not result.score.is_clean:
            print(result.name)
            for signal in result.signals:
                status = "MISSED" if signal in result.score.missed_signals else "right"
                print(f"  expected {status:7}{format_signal(signal)}")
            for emission in result.emissions:
                status = "FALSE" if emission in result.score.false_emissions else ""
                print(f"  emission {status:7}{format_emission(emission)}")
    summary = summarise_captures(results)
    print(f"signals right: {summary.right_fraction:.1%}")
    print(
        f"captures clean: {summary.clean_fraction:.1%}"
        f" ({summary.clean_count} of {summary.capture_count})"
    )
    print(
        f"false emissions: {summary.false_count},"
        f" {summary.confident_false_count} at confidence {HIGH_CONFIDENCE} or more"
    )


def print_devices(results: Sequence[DeviceResult], verbose: bool) -> None:
    for result in results:
        if verbose and not result.is_right:
            print(f"{result.name}\n  expected {result.family}")
            for emission in result.emissions:
                print(f"  emission {format_emission(emission)}")
    right_count = sum(result.is_right for result in results)
    carrier_count = sum(result.carrier_count for result in results)
    row_count = sum(len(result.emissions) for result in results)
    print(f"devices with the right family and no other: {right_count} of {len(results)}")
    print(f"devices' carrier rows: {carrier_count} of {row_count}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=DEFAULT_DIRECTORY)
    parser.add_argument("--verbose", action="store_true", help="list each failing capture")
    arguments = parser.parse_args()
    if not (arguments.directory / "manifest.csv").is_file():
        parser.error(f"directory {arguments.directory} has no manifest.csv")
    model = load("air", threads=1)
    print_captures(evaluate_captures(model, arguments.directory), arguments.verbose)
    if (device_directory := arguments.directory / "devices").is_dir():
        print_devices(evaluate_devices(model, device_directory), arguments.verbose)


if __name__ == "__main__":
    main()
