"""The engine from Python: each model and precision, by cores and by the input's size."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from wser.benchmark.baseline import (
    BATCHES,
    convert_to_1d_layers,
    create_peak_workload,
    create_stock_runners,
)
from wser.benchmark.timing import (
    BenchmarkConfig,
    BenchmarkRow,
    Workload,
    measure_duration_s,
    time_interleaved,
)
from wser.engine.device import PRECISIONS
from wser.engine.model import Model, load
from wser.engine.stages import fold_network
from wser.experiments.costs import measure_complexity
from wser.nets.model_file import ONNX, ModelFile, read_model

_SAMPLES = {"cpu": 2**15, "cuda": 2**24}


def generate_noise(count: int, length: int) -> NDArray[np.complex64]:
    """Return [count, length] noise frames: inference time does not depend on the values."""
    parts = np.random.default_rng(0).standard_normal((min(count, 4096), 2 * length), np.float32)
    return np.resize(parts.view(np.complex64), (count, length))


def generate_timed_frames(model: Model, seconds: float) -> NDArray[np.complex64]:
    """Return as many noise frames as `model` processes in about `seconds`."""
    probe_frames = generate_noise(
        max(128, _SAMPLES[model.device[:4]] // model.frame_length), model.frame_length
    )
    model(probe_frames)
    return generate_noise(
        max(
            len(probe_frames),
            round(len(probe_frames) * seconds / measure_duration_s(partial(model, probe_frames))),
        ),
        probe_frames.shape[1],
    )


def list_precisions(file: ModelFile, device: str) -> list[str]:
    supported = PRECISIONS[device[:4]][::-1]
    return [name for name in supported if name != "int8" or file.info.int8_ranges]


def _compare_with_baseline(file: ModelFile, config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    """For frames of 128 samples it is the paper's WSERNet; for others, the model's own network."""
    device, length, device_type = config.device, file.info.frame_length, config.device[:4]
    is_rml = length == 128 or bool(file.graphs)
    network = (
        convert_to_1d_layers(read_model("wsernet").build_network())
        if is_rml
        else file.build_network()
    )
    workloads: dict[str, Workload] = {}
    counts: dict[str, float] = {}
    for runtime_name, run in create_stock_runners(
        network, baseline_length := 128 if is_rml else length, device
    ).items():
        for batch in BATCHES[device_type]:
            name = f"{'WSERNet' if is_rml else 'itself'} in {runtime_name}, batch {batch}"
            rows = generate_noise(batch, baseline_length).view(np.float32).reshape(batch, 2, -1)
            workloads[name], counts[name] = partial(run, rows), batch * baseline_length / length
    stock = list(workloads)
    frames = generate_noise(max(64, _SAMPLES[device_type] // length), length)
    for precision in list_precisions(file, device):
        workloads[precision] = partial(load(file, device, precision, 1), frames)
        counts[precision] = len(frames)
    if has_peak_estimate := device == "cpu" and file.info.network != ONNX and not file.graphs:
        workloads["peak"], multiply_accumulates = create_peak_workload()
        counts["peak"] = (
            multiply_accumulates
            / measure_complexity(fold_network(file.build_network()), length).multiply_accumulates
        )
    for workload in workloads.values():
        workload()  # compiles and captures
    rates = {
        name: counts[name] / duration_s
        for name, duration_s in time_interleaved(workloads, config.seconds).items()
    }
    best = max(stock, key=rates.__getitem__)
    for precision in list_precisions(file, device):
        yield BenchmarkRow(
            f"{file.name} {precision}", rates[precision], "frames/s", best, rates[best]
        )
    if has_peak_estimate:
        limit = "its layers at the core's peak"
        yield BenchmarkRow(f"{file.name} fp32", rates["fp32"], "frames/s", limit, rates["peak"])


def _compare_input_sizes(file: ModelFile, config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    single_core_model, multi_core_model = (
        load(file, config.device, threads=count) for count in (1, config.cores)
    )
    large, name = (
        generate_timed_frames(single_core_model, config.seconds),
        f"{file.name} {single_core_model.precision}",
    )
    tenth = large[: len(large) // 10]
    workloads: dict[str, Workload] = {
        "single": partial(multi_core_model, large[:1]),
        "tenth": partial(single_core_model, tenth),
    }
    workloads |= {
        "large": partial(single_core_model, large),
        "cores": partial(multi_core_model, large),
    }
    durations_s = time_interleaved(workloads, config.seconds)
    yield BenchmarkRow(f"{name}, one frame", 1e3 * durations_s["single"], "ms")
    rate, tenth_rate = len(large) / durations_s["large"], len(tenth) / durations_s["tenth"]
    yield BenchmarkRow(
        f"{name}, {len(large):,} frames", rate, "frames/s", "a tenth as many", tenth_rate
    )
    if config.device == "cpu" and config.cores > 1:
        multi_core_rate = len(large) / durations_s["cores"]
        yield BenchmarkRow(
            f"{name}, {config.cores} cores", multi_core_rate, "frames/s", "one core", rate
        )


def benchmark_engine(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    for file in map(read_model, config.models):
        yield from _compare_with_baseline(file, config)
        yield from _compare_input_sizes(file, config)
