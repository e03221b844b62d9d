"""Measures federation. Each part prints its figures as JSON.

./run python benchmarks/federation.py sensors [--reference FRAMES.npz]
./run python benchmarks/federation.py overhead
./run python benchmarks/federation.py flower     (needs the `flower` extra)
./run python benchmarks/federation.py faults
"""

import argparse
import json
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from wser import load
from wser.data.datasets import DatasetWriter, LabelledFrames
from wser.federated.client.local_trainer import LocalTrainer
from wser.federated.client.node import Node
from wser.federated.coordinator.rounds import Federation
from wser.federated.coordinator.service import Coordinator
from wser.federated.coordinator.state_store import CoordinatorSettings, CoordinatorStateStore
from wser.federated.frames import Shard, read_frames, select_rows
from wser.federated.model_runner import ModelRunner
from wser.federated.protocol.config import FederationConfig
from wser.federated.protocol.message import Message
from wser.federated.protocol.update import Update
from wser.federated.transports.local import LocalTransport
from wser.federated.transports.loopback import serve_on_loopback
from wser.federated.transports.zmq_client import ZmqClient
from wser.nets.model_file import read_model
from wser.recipes import load_recipe
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import DataRecipe, FrameSource, concatenate_frames
from wser.simulation.isolation import is_isolated, wrap_in_network_namespace
from wser.simulation.runners import FROM_SCRATCH_CONFIG
from wser.simulation.scenario import Scenario

RML22 = replace(load_recipe(DataRecipe, "rml22"), snr_db=(-6, 14))
# What each sensor's channel adds to RML22's, and the classes that it receives.
SENSORS = {
    "drifting": ({"carrier_offset_hz": 1500}, (0, 2, 4, 6, 8)),
    "echoing": ({"path_delays_us": (0, 66), "path_gains_db": (0, -6)}, (1, 3, 5, 7, 9)),
    "both": (
        {"carrier_offset_hz": 1100, "path_delays_us": (0, 33), "path_gains_db": (0, -3)},
        (0, 1, 4, 7, 9),
    ),
}
FRAMES_PER_CLASS, TEST_FRAMES, ROUNDS = 300, 2000, 4
STREAM_FRAMES_PER_S = 50
MANY_CLIENTS = 100


def run_flowgraph(directory: Path, name: str, results: "multiprocessing.Queue") -> None:
    """Classify a sensor's frames in a loop, while the sync block receives each of them once."""
    from gnuradio import blocks, gr, wser

    top, path, size = gr.top_block(), directory / f"{name}.h5", 8 * 128
    sync = wser.federated_sync(
        directory / f"{name}.invitation",
        clean=True,
        frames_per_class=FRAMES_PER_CLASS,
        min_frames=5 * FRAMES_PER_CLASS,
    )
    single_pass = wser.dataset_source(path, clean=True)
    for port in range(2):
        then_silence = blocks.stream_mux(size, [5 * FRAMES_PER_CLASS, 2**30])
        top.connect((single_pass, port), then_silence, blocks.throttle(size, 500), (sync, port))
        top.connect(blocks.null_source(size), (then_silence, 1))
    stream, sink = blocks.throttle(size, STREAM_FRAMES_PER_S), blocks.vector_sink_f(10)
    head, enhancer = blocks.head(size, 2**40), wser.enhancer(threads=1)
    classifier = wser.classifier(threads=1)
    top.connect(wser.dataset_source(path, repeat=True), stream, head, enhancer, classifier, sink)
    for block in (enhancer, classifier):
        top.msg_connect(sync, "model", block, "model")
    top.start(64)
    while not (last := directory / "finished").exists() or (
        classifier.model.weights_hash != last.read_text()
    ):
        time.sleep(0.2)
    head.set_length(sent := head.nitems_written(0) + 200)
    deadline = time.monotonic() + 60
    while len(sink.data()) < 10 * sent and time.monotonic() < deadline:
        time.sleep(0.2)
    stopping = time.monotonic()
    top.stop()
    top.wait()
    swaps = sum(str(tag.key) == "enhanced_by" for tag in sink.tags()) - 1
    figures = {"frames_in": sent, "frames_out": len(sink.data()) // 10, "swaps": swaps}
    results.put((name, figures | {"stop_s": round(time.monotonic() - stopping, 2)}))


def federate_flowgraphs(directory: Path, sensor_frames: dict) -> tuple:
    settings = CoordinatorSettings(
        listen="127.0.0.1:25570", pause_s=0, plan=FederationConfig(quorum=3, deadline_s=900)
    )
    state_store = CoordinatorStateStore.create(directory / "hub", read_model("wsernet"), settings)
    context = multiprocessing.get_context("spawn")
    results = context.Queue()
    for name, frames in sensor_frames.items():
        iq, clean, label, snr_db = (column.numpy() for column in frames)
        with DatasetWriter(directory / f"{name}.h5") as writer:
            writer.append(LabelledFrames(RML22.classes, iq, label, snr_db, clean), "train")
        state_store.invite(name, directory / f"{name}.invitation", [])
        context.Process(target=run_flowgraph, args=(directory, name, results), daemon=True).start()
    Coordinator(state_store, lambda event: print(event, flush=True)).serve(ROUNDS)
    model = read_model(state_store.path / "model.safetensors")
    (directory / "finished").write_text(model.weights_hash)
    return model, dict(results.get() for _ in sensor_frames)


def measure_sensors(reference: str | None) -> dict:
    initial_model, sensor_frames, tests = read_model("wsernet"), {}, {}
    for index, (name, (channel, classes)) in enumerate(SENSORS.items()):
        source = FrameSource(replace(RML22, channel=replace(RML22.channel, **channel)))
        frames = source.generate_mixed_frames(RandomGenerator((10, index)), 10 * FRAMES_PER_CLASS)
        sensor_frames[name] = select_rows(frames, np.flatnonzero(np.isin(frames.label, classes)))
        tests[name] = source.generate_mixed_frames(RandomGenerator((11, index)), TEST_FRAMES)
    tests["rml22"] = FrameSource(RML22).generate_mixed_frames(RandomGenerator(12), 3 * TEST_FRAMES)
    if reference:
        frames = read_frames(reference, initial_model.info, "all")
        tests["reference"] = select_rows(frames, np.flatnonzero(abs(frames.snr_db - 4) <= 10))

    def evaluate_model(file, names=tuple(tests)):
        model = load(file, "cpu", "fp32", 1)
        predictions = {
            name: model(tests[name].iq.numpy()).probabilities.argmax(1) for name in names
        }
        result = {name: np.mean(predictions[name] == tests[name].label.numpy()) for name in names}
        result["channels"] = np.mean([result[name] for name in SENSORS])
        print(result, flush=True)
        return {name: round(100 * float(accuracy), 2) for name, accuracy in result.items()}

    def train_locally(frames):
        model_runner = ModelRunner(initial_model.info)
        config = replace(FederationConfig().training, epochs=ROUNDS)
        update = LocalTrainer(model_runner).train(
            model_runner.layout.flatten(initial_model.weights), Shard(frames, True), config, (0,)
        )
        return evaluate_model(model_runner.to_model_file(update.weights), SENSORS)

    with tempfile.TemporaryDirectory() as directory:
        model, streams = federate_flowgraphs(Path(directory), sensor_frames)
    print(streams, flush=True)
    report = {
        "start": evaluate_model(initial_model),
        "federated": evaluate_model(model),
        "streams": streams,
    }
    report["central"] = train_locally(concatenate_frames(sensor_frames.values()))
    report["alone"] = {name: train_locally(frames) for name, frames in sensor_frames.items()}
    first, federated, central = (
        report[key]["channels"] for key in ("start", "federated", "central")
    )
    return report | {"share_of_central_gain": round((federated - first) / (central - first), 2)}


class NoOpNode(Node):
    """Sends back a change without training, so that a round is all overhead."""

    def train(self, request: Message) -> Message:
        scaled_weights = self.weights._replace(
            parameters=self.weights.parameters * np.float32(1.001)
        )
        return Update(scaled_weights, 100).to_message(request.header["rounds_done"] + 1)


def measure_overhead() -> dict:
    """Every client is in this process, so its CPU time counts too."""
    scenario, report = Scenario(RML22, frames=50, clients=1), {}
    for clients in (10, MANY_CLIENTS):
        model_runner = scenario.model_runner
        federation = Federation(
            FROM_SCRATCH_CONFIG,
            model_runner,
            model_runner.initial_weights,
            scenario.dataset.validation,
        )
        nodes = [NoOpNode(str(index), model_runner, lambda: None) for index in range(clients)]
        with serve_on_loopback(nodes, federation.validator.max_message_bytes) as server:
            rounds = []
            for _ in range(5):
                start_time = time.process_time()
                record = federation.run_round(server, server.get_nodes())
                assert len(record.clients) == clients
                rounds.append((record.seconds, time.process_time() - start_time))
        wall_s, cpu_s = (round(statistics.median(times), 2) for times in zip(*rounds, strict=True))
        report[clients] = {
            "round_s": wall_s,
            "cpu_s": cpu_s,
            "coordinator_mb": measure_peak_mb(clients),
        }
    return report


def measure_peak_mb(clients: int) -> float:
    """Return the resident peak of a coordinator whose clients are in another process."""
    with tempfile.TemporaryDirectory() as name:
        config = replace(FROM_SCRATCH_CONFIG, quorum=clients)
        settings = CoordinatorSettings(
            listen="127.0.0.1:25571", pause_s=0, validation_frames=100, plan=config
        )
        state_store = CoordinatorStateStore.create(
            Path(name) / "hub", read_model("wsernet"), settings
        )
        keys = [
            state_store.invite(str(index), Path(name) / "invitation", []).credentials
            for index in range(clients)
        ]
        model_runner, stop = ModelRunner(state_store.read_model(0).info), threading.Event()
        with (
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other,
            ThreadPoolExecutor(clients + 1) as threads,
        ):
            for credentials in keys:
                threads.submit(
                    ZmqClient(credentials, NoOpNode("", model_runner, lambda: None), threads).run,
                    stop,
                )
            try:
                return other.submit(serve_and_measure_peak_mb, state_store.path).result()
            finally:
                stop.set()


def serve_and_measure_peak_mb(directory: Path) -> float:
    torch.set_num_threads(1)
    Coordinator(CoordinatorStateStore(directory), lambda event: None).serve(3)
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return round(int(peak_kb) / 1024)


def measure_flower() -> dict:
    """Flower's own FedAvg on its Ray simulation, for the work that `overhead` does."""
    from wser.simulation.ray_backend import run_on_ray  # noqa: I001 (it sets the opt-outs)
    from flwr.app import ArrayRecord, MetricRecord, RecordDict
    from flwr.app import Message as FlowerMessage
    from flwr.clientapp import ClientApp
    from flwr.serverapp.strategy import FedAvg

    client, round_times = ClientApp(), []

    @client.train()
    def echo_weights(message, context):
        content = {"arrays": message.content["arrays"], "m": MetricRecord({"num-examples": 100})}
        return FlowerMessage(RecordDict(content), reply_to=message)

    def check_reply_count(replies, _):
        assert len(replies) == MANY_CLIENTS
        return MetricRecord()

    def serve(grid):
        strategy = FedAvg(
            fraction_evaluate=0,
            min_available_nodes=MANY_CLIENTS,
            min_train_nodes=MANY_CLIENTS,
            train_metrics_aggr_fn=check_reply_count,
        )
        arrays = ArrayRecord(read_model("wsernet").build_network().state_dict())
        strategy.start(grid, arrays, 3, evaluate_fn=lambda *_: round_times.append(time.monotonic()))

    run_on_ray(serve, client, MANY_CLIENTS)
    return {"round_s": round(float(np.diff(round_times)[1:].min()), 2)}


class NoisyNode(Node):
    """Sends noise that is small enough to pass update validation."""

    def train(self, request: Message) -> Message:
        rng, parameters = np.random.default_rng(int(self.name)), self.weights.parameters
        noise = rng.standard_normal(len(parameters), np.float32) * parameters.std() * 0.4
        noisy_weights = self.weights._replace(parameters=parameters + noise)
        return Update(noisy_weights, 1000).to_message(request.header["rounds_done"] + 1)


def measure_faults() -> dict:
    """Fine-tune `wsernet` on ten clients of one channel: valid, compressed, and noisy updates."""
    initial_model = read_model("wsernet")
    data = replace(RML22, channel=replace(RML22.channel, **SENSORS["drifting"][0]))
    shards, validation, _ = Scenario(data, clients=10, frames=4500).dataset
    model_runner, test = (
        ModelRunner(initial_model.info),
        FrameSource(data).generate_mixed_frames(RandomGenerator(13), 3 * TEST_FRAMES),
    )
    first, training = (
        model_runner.layout.flatten(initial_model.weights),
        replace(FederationConfig().training, rehearsal_share=0),
    )
    report = {"start": {"accuracy": round(100 * model_runner.evaluate(first, test).accuracy, 2)}}
    for name, faulty_count, changes in (
        ("fedavg", 0, {}),
        ("compressed", 0, {"compress": True}),
        ("fedavg, 2 send garbage", 2, {}),
        ("trimmed-mean, 2 send garbage", 2, {"strategy": "trimmed-mean"}),
    ):
        config = FederationConfig(training=training, tolerance=1, class_tolerance=1, **changes)
        federation = Federation(config, model_runner, first, validation)
        transport = LocalTransport(
            (NoisyNode if index < faulty_count else Node)(
                str(index), model_runner, lambda shard=shard: shard
            )
            for index, shard in enumerate(shards)
        )
        rounds = [federation.run_round(transport, transport.get_nodes()) for _ in range(6)]
        assert not any(record.dropped for record in rounds)
        sent = sum(record.bytes_up + record.bytes_down for record in rounds)
        report[name] = {
            "accuracy": round(100 * model_runner.evaluate(federation.weights, test).accuracy, 2),
            "bytes": sent + federation.publish(transport, transport.get_nodes()),
        }
        print(name, report[name], flush=True)
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["sensors", "overhead", "flower", "faults"])
    parser.add_argument("--reference", help="RML22 frames from its authors' generator")
    arguments = parser.parse_args()
    if arguments.part == "flower" and not is_isolated():
        os.execvp("unshare", wrap_in_network_namespace([sys.executable, *sys.argv]))
    torch.set_num_threads(1)
    parts = {"overhead": measure_overhead, "flower": measure_flower, "faults": measure_faults}
    print(
        json.dumps(
            parts.get(arguments.part, lambda: measure_sensors(arguments.reference))(), indent=1
        )
    )
