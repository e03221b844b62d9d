"""The commands' startup time, and their overhead over the core's time."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

from wser.benchmark.engine import generate_timed_frames, list_precisions
from wser.benchmark.recognizer import DEFAULT_RATE, count_emissions, generate_default_band
from wser.benchmark.timing import (
    BenchmarkConfig,
    BenchmarkRow,
    Workload,
    measure_duration_s,
    time_interleaved,
)
from wser.data.datasets import DatasetWriter, LabelledFrames
from wser.engine.model import load
from wser.nets.model_file import read_model

_DURATION_FACTOR = 2  # relative to other timings, to reduce the effect of startup jitter


def create_python_workload(*arguments: object) -> Workload:
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def benchmark_startup(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    generate_default_band()[: int(DEFAULT_RATE / 2)].tofile(
        short := config.temporary_directory / "short_2400k.cf32"
    )
    workloads = {
        "wser --help": create_python_workload("-m", "wser", "--help"),
        "wser classify, half a second": create_python_workload("-m", "wser", "classify", short),
    }
    durations_s = time_interleaved(
        workloads | {"bare": create_python_workload("-c", "pass")}, config.seconds
    )
    for name in workloads:
        yield BenchmarkRow(
            name, 1e3 * durations_s[name], "ms", "Python alone", 1e3 * durations_s["bare"]
        )


def _measure_without_startup(
    short: Workload, long: Workload, core: Workload
) -> tuple[float, float]:
    """Return the time that the longer input adds to a command, and the core's time over it."""
    durations_s = time_interleaved({"short": short, "long": long, "core": core}, 0)
    return max(durations_s["long"] - durations_s["short"], 1e-9), durations_s["core"]


def _benchmark_evaluate(name: str, precision: str, config: BenchmarkConfig) -> BenchmarkRow:
    model = load(name, config.device, precision, 1)
    frames = generate_timed_frames(model, _DURATION_FACTOR * config.seconds)
    runs: list[Workload] = []
    options = "--model", name, "--precision", precision, "--device", model.device, "--threads", 1
    for part in (frames[:1], frames):
        zeros, path = np.zeros(len(part), np.int64), config.temporary_directory / f"{len(runs)}.h5"
        with DatasetWriter(path, overwrite=True) as writer:
            writer.append(
                LabelledFrames(model.info.classes, part, zeros, zeros.astype("f4")), "test"
            )
        runs.append(create_python_workload("-m", "wser", "evaluate", path, *options))
    command_s, core = _measure_without_startup(runs[0], runs[1], partial(model, frames))
    rates = len(frames) / command_s, len(frames) / core
    return BenchmarkRow(
        f"wser evaluate, {name} {precision}", rates[0], "frames/s", "the engine", rates[1]
    )


def _benchmark_classify(config: BenchmarkConfig) -> BenchmarkRow:
    samples, model = generate_default_band(), load("air", config.device, threads=1)
    core = partial(count_emissions, model, DEFAULT_RATE, samples, cores=config.cores)
    repeats, runs = (
        max(1, round(_DURATION_FACTOR * config.seconds / measure_duration_s(partial(core, 1)))),
        [],
    )
    for count in (1, 1 + repeats):
        np.tile(samples, count).tofile(
            path := config.temporary_directory / f"band{count}_2400k.cf32"
        )
        options = "--device", model.device, "--threads", config.cores
        runs.append(create_python_workload("-m", "wser", "classify", path, *options))
    command_s, core_s = _measure_without_startup(runs[0], runs[1], partial(core, repeats))
    megasamples = repeats * len(samples) / 1e6
    return BenchmarkRow(
        "wser classify", megasamples / command_s, "MS/s", "the recognizer", megasamples / core_s
    )


def benchmark_commands(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    for name in config.models:
        for precision in list_precisions(read_model(name), config.device):
            yield _benchmark_evaluate(name, precision, config)
    yield _benchmark_classify(config)
