"""How fast `rml22` is written, by the command and by the flowgraph, and in how much memory.

./run python benchmarks/generation.py
./run python benchmarks/generation.py --tenfold    # also ten times the size: 8.7 GB of disk
./run python benchmarks/generation.py --train      # also train on both files, and compare
./run python benchmarks/generation.py --reference FRAMES.npz    # also score wsernet on both
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

AUTHORS_FRAMES_PER_S = 138
CELLS, FRAMES_PER_CELL = 10 * 21, 2000
EXAMPLE = Path(__file__).parents[1] / "examples/make_dataset.grc"
PAPER_SNRS = "--snr=-6:14"
TRAINING = "base: wsrnet\nframes: 150_000\ndataset_snr_db: [-6, 14]\nvalidation_frames: 200\n"


def measure_process(name: str, frames_per_cell: int, *command: object) -> None:
    """Time a whole process, its start included."""
    start_time = time.perf_counter()
    process = subprocess.Popen(
        [*map(str, command), str(frames_per_cell)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    frames, seconds = CELLS * frames_per_cell, time.perf_counter() - start_time
    print(
        f"{name}: {frames:,} frames in {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of "
        f"CPU), {frames / seconds:,.0f} a second, {frames / seconds / AUTHORS_FRAMES_PER_S:.0f} "
        f"times the authors' rate, in {usage.ru_maxrss * 1024 / 1e6:.0f} MB",
        flush=True,
    )


def run_wser(*arguments: object) -> Any:
    return json.loads(subprocess.check_output(["wser", *map(str, arguments), "--json"]))


def compare_training(directory: Path, files: list[Path]) -> None:
    (directory / "brief.yaml").write_text(TRAINING)
    for file in files:
        model = file.with_suffix(".safetensors")
        run_wser("train", directory / "brief.yaml", "--dataset", file, "--out", model)
        report = run_wser("evaluate", "rml22", PAPER_SNRS, "--model", model, "--precision", "fp32")
        print(f"trained on the {file.stem}'s file: {report['accuracy']:.1%} on fresh frames")


def compare_scores(generated_path: Path, reference: Path) -> None:
    reports = [run_wser("evaluate", file, PAPER_SNRS) for file in (generated_path, reference)]
    generated_scores, reference_scores = (
        {"all": report["accuracy"]} | report["by_class"] for report in reports
    )
    for name, accuracy in generated_scores.items():
        reference_accuracy = reference_scores[name]
        print(f"wsernet, {name}: {accuracy:.1%} on ours, {reference_accuracy:.1%} on the reference")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tenfold", action="store_true")
    parser.add_argument("--train", action="store_true")
    parser.add_argument("--reference", type=Path, help="frames from the authors' generator")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        subprocess.run(["grcc", "-o", directory, EXAMPLE], check=True, capture_output=True)
        files = [directory / "command.h5", directory / "flowgraph.h5"]
        commands = [
            ("wser", "generate", "rml22", files[0], "--device", "cpu", "--frames-per-cell"),
            (sys.executable, directory / "make_dataset.py", "-o", files[1], "-n"),
        ]
        for file, command in zip(files, commands, strict=True):
            if options.tenfold:
                measure_process(file.stem, 10 * FRAMES_PER_CELL, *command)
                file.unlink()
            measure_process(file.stem, FRAMES_PER_CELL, *command)
        if options.reference:
            compare_scores(files[0], options.reference)
        if options.train:
            compare_training(directory, files)


if __name__ == "__main__":
    main()
