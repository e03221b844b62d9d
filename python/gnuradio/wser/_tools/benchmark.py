"""The parts of `wser bench` that run flowgraphs."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import gnuradio.blocks as blocks
import gnuradio.gr as gr
import gnuradio.wser as wser
import numpy as np
from gnuradio.wser.stream_block import BATCH_SAMPLES

from wser.benchmark.band import generate_band
from wser.benchmark.commands import create_python_workload
from wser.benchmark.engine import list_precisions
from wser.benchmark.recognizer import DEFAULT_RATE, count_emissions, generate_default_band
from wser.benchmark.timing import (
    BenchmarkConfig,
    BenchmarkRow,
    Workload,
    measure_duration_s,
    time_interleaved,
)
from wser.data.generation import generate_frames
from wser.dsp.tuner import Samples, Tuner
from wser.engine.model import load
from wser.nets.model_file import read_model
from wser.recipes import parse_recipe
from wser.sensing.decisions import DecisionAggregator
from wser.sensing.recognizer import get_window_length
from wser.signals.source import DataRecipe

_ROUND_COUNT = 3
_FIRST_LABEL_SCRIPT = """
import os, sys, time
from gnuradio import blocks, gr, wser
top, labels = gr.top_block(), blocks.message_debug()
source = blocks.file_source(8, sys.argv[1], True), blocks.throttle(8, 2.4e6)
is_air = sys.argv[2] == "air"
chain = [wser.recognizer(2.4e6)] if is_air else [wser.framer(128), wser.classifier(sys.argv[2])]
top.connect(*source, *chain)
top.msg_connect(chain[-1], "emissions" if is_air else "decisions", labels, "store")
top.start()
end = time.monotonic() + 120
while not labels.num_messages() and time.monotonic() < end:
    time.sleep(0.01)
os._exit(not labels.num_messages())
"""


def _create_source(samples: Samples, config: BenchmarkConfig) -> Any:
    samples.tofile(path := config.temporary_directory / "stream.cf32")
    return blocks.file_source(gr.sizeof_gr_complex, str(path), True)


def _measure_throughput(chain: list[Any], measured_block: Any, seconds: float) -> float:
    """Return the input rate of `measured_block` in an endless flowgraph, in samples per second."""
    top, size = gr.top_block(), measured_block.input_signature().sizeof_stream_item(0)
    top.connect(*chain)

    def wait_for_batch() -> tuple[int, float]:
        before = measured_block.received
        while measured_block.received == before and measured_block.error is None:
            time.sleep(0.002)
        return measured_block.received, time.perf_counter()

    top.start()
    time.sleep(0.3 + seconds / 4)  # the buffers fill
    start_count, start = wait_for_batch()
    time.sleep(seconds)
    end_count, end = wait_for_batch()
    top.stop()
    top.wait()
    top.disconnect_all()
    return (end_count - start_count) * size / gr.sizeof_gr_complex / (end - start)


def _compare_with_core(
    case: str, chain: list[Any], measured_block: Any, core: Workload, samples: int, seconds: float
) -> BenchmarkRow:
    pairs = [
        (
            _measure_throughput(chain, measured_block, seconds / 2),
            samples / measure_duration_s(core, seconds / 2),
        )
        for _ in range(_ROUND_COUNT)
    ]
    block_rate, core_rate = np.max(pairs, 0) / 1e6
    return BenchmarkRow(case, block_rate, "MS/s", "its core", core_rate)


def _benchmark_classifier(
    name: str, precision: str, cores: int, config: BenchmarkConfig, has_enhancer: bool
) -> BenchmarkRow:
    options = name, config.device, precision, cores
    block = wser.classifier(*options)
    model, length = block.model, block.model.frame_length
    cells = {"frame_length": length, "snr_db": [10, 10], "frames_per_cell": 64}
    recipe = parse_recipe(
        DataRecipe, {"base": "air" if "noise" in model.classes else "rml22", **cells}
    )
    frames = np.concatenate([batch.iq for batch in generate_frames(recipe)])
    before = [wser.enhancer(*options)] if has_enhancer else []
    chain = [_create_source(frames, config), wser.framer(length), *before, block]
    if has_enhancer:  # each block has a thread, so the core gets two
        model = load(name, config.device, precision, 2)
    case = f"{'Enhancer, ' * has_enhancer}Classifier, {name} {model.precision}"
    case += f", {cores} cores" * (cores > 1)

    def core() -> None:
        DecisionAggregator(model.info).push(frames, model(frames).probabilities)

    return _compare_with_core(case, chain, block, core, frames.size, config.seconds)


def _benchmark_framer(config: BenchmarkConfig) -> BenchmarkRow:
    count, size = round(2e8 * config.seconds), gr.sizeof_gr_complex

    def run(block: Any) -> None:
        top = gr.top_block()
        top.connect(blocks.null_source(size), blocks.head(size, count), block)
        top.connect(block, blocks.null_sink(128 * size))
        top.run()

    workloads = {
        "ours": lambda: run(wser.framer(128)),
        "stock": lambda: run(blocks.stream_to_vector(size, 128)),
    }
    rates = {
        name: count / duration_s / 1e6
        for name, duration_s in time_interleaved(workloads, 0).items()
    }
    return BenchmarkRow("Framer", rates["ours"], "MS/s", "stream_to_vector", rates["stock"])


def _benchmark_tuner(config: BenchmarkConfig) -> BenchmarkRow:
    tuning, size = (DEFAULT_RATE, (200e3, 400e3)), gr.sizeof_gr_complex
    chain = [blocks.null_source(size), block := wser.tuner(*tuning), blocks.null_sink(size)]
    core = partial(Tuner(*tuning).push, np.ones(BATCH_SAMPLES, np.complex64))
    return _compare_with_core("Tuner", chain, block, core, BATCH_SAMPLES, config.seconds)


def _benchmark_recognizer(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    samples, cores, device = generate_default_band(), config.cores, config.device
    block = wser.recognizer(DEFAULT_RATE, realtime=False, device=device, threads=cores)
    core = partial(count_emissions, block.model, DEFAULT_RATE, samples, 4, cores)
    chain = [_create_source(samples, config), block]
    yield _compare_with_core("Recognizer", chain, block, core, 4 * len(samples), 4 * config.seconds)

    rate = 10e6
    block = wser.recognizer(rate, device=device, threads=cores)
    source = _create_source(generate_band(rate, 10, 2 * get_window_length(rate)), config)
    _measure_throughput(
        [source, blocks.throttle(gr.sizeof_gr_complex, rate), block], block, 10 * config.seconds
    )
    processed_rate = rate / 1e6 * (1 - block.skipped_s() * rate / block.received)
    yield BenchmarkRow(
        "Recognizer, live, 10 emissions", processed_rate, "MS/s", "the radio", rate / 1e6
    )


def benchmark_flowgraphs(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    gr.logging().set_default_level(gr.log_levels.err)
    yield _benchmark_framer(config)
    yield _benchmark_tuner(config)
    for name in config.models:
        file = read_model(name)
        for precision in list_precisions(file, config.device):
            yield _benchmark_classifier(name, precision, 1, config, has_enhancer=False)
        if file.has_enhancer:
            yield _benchmark_classifier(name, "auto", 1, config, has_enhancer=True)
        elif config.device == "cpu" and config.cores > 1:
            yield _benchmark_classifier(name, "auto", config.cores, config, has_enhancer=False)
    yield from _benchmark_recognizer(config)
    generate_default_band().tofile(path := config.temporary_directory / "stream.cf32")
    startup_workloads = {
        name: create_python_workload("-c", _FIRST_LABEL_SCRIPT, path, name)
        for name in ("air", "wsernet")
    }
    for name, duration_s in time_interleaved(startup_workloads, 0).items():
        yield BenchmarkRow(f"From Python's start to {name}'s first label", 1e3 * duration_s, "ms")
