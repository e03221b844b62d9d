"""Small federations of the `tiny` network."""

import json
import socket
import sys
import time
from dataclasses import replace

import numpy as np

from support.tiny_network import build_tiny
from wser.cli import main
from wser.data.datasets import DatasetWriter, LabelledFrames
from wser.federated.coordinator.rounds import Federation
from wser.federated.coordinator.state_store import CoordinatorSettings, CoordinatorStateStore
from wser.federated.protocol.config import LocalTrainingConfig
from wser.federated.protocol.weights import Weights
from wser.nets.registry import CLASSIFIERS
from wser.recipes import load_recipe
from wser.signals.source import DataRecipe
from wser.simulation.runners import FROM_SCRATCH_CONFIG
from wser.simulation.scenario import Scenario

TIMEOUT_S = 120
DATA = replace(
    load_recipe(DataRecipe, "rml22"), classes=("BPSK", "GFSK", "AM-DSB"), snr_db=(10, 14)
)
TRAINING_CONFIG = LocalTrainingConfig(
    batch=16, optimiser="adam", learning_rate=0.02, rehearsal_share=0, fixed_statistics=False
)
FEDERATION_CONFIG = replace(FROM_SCRATCH_CONFIG, training=TRAINING_CONFIG)


def create_scenario(**changes):
    return Scenario(**{"data": DATA, "network": "tiny", "clients": 3, "frames": 400} | changes)


def create_federation(scenario, **changes):
    model_runner = scenario.model_runner
    return Federation(
        replace(FEDERATION_CONFIG, **changes),
        model_runner,
        model_runner.initial_weights,
        scenario.dataset.validation,
    )


def create_nodes(scenario):
    return [scenario.create_node(index) for index in range(scenario.clients)]


def create_weights(parameters, statistics=(), counters=()):
    dtypes = (np.float32, np.float32, np.int64)
    return Weights._make(map(np.array, (parameters, statistics, counters), dtypes))


def wait_until(condition, wait=time.sleep):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {TIMEOUT_S} s"
        wait(0.01)


def prepare_federation(directory, sensor_names, *other_addresses, **changes):
    """Make a coordinator's directory for an untrained tiny model, with invitations and datasets."""
    scenario = create_scenario(clients=len(sensor_names), **changes)
    model_runner, config = (
        scenario.model_runner,
        replace(FEDERATION_CONFIG, quorum=len(sensor_names), deadline_s=60),
    )
    settings = CoordinatorSettings(
        listen=find_free_address(), pause_s=0, validation_frames=100, plan=config
    )
    state_store = CoordinatorStateStore.create(
        directory / "hub", model_runner.to_model_file(model_runner.initial_weights), settings
    )
    for name, shard in zip(sensor_names, scenario.dataset.shards, strict=True):
        state_store.invite(
            name, directory / f"{name}.invitation", [settings.listen, *other_addresses]
        )
        iq, _, label, snr_db = (column.numpy() for column in shard.training)
        with DatasetWriter(directory / f"{name}.h5") as writer:
            writer.append(LabelledFrames(DATA.classes, iq, label, snr_db), "train")
    return state_store


def find_free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def read_events(state_store, event_type):
    log = state_store.path / "log.jsonl"
    lines = log.read_text().splitlines() if log.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == event_type]


def run_command(*arguments):
    CLASSIFIERS["tiny"] = build_tiny
    sys.argv = ["wser", *map(str, arguments), "--threads", "1", "--device", "cpu"]
    main()
