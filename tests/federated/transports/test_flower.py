"""Flower's two runtimes, for real, in a network namespace that has only loopback."""

import importlib.machinery
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.federations import prepare_federation, read_events

from wser import WserError
from wser.federated.client.node import Node
from wser.federated.coordinator.rounds import Federation
from wser.federated.frames import read_shard
from wser.federated.model_runner import ModelRunner
from wser.federated.transports.local import LocalTransport
from wser.simulation.isolation import wrap_in_network_namespace

REPOSITORY = Path(__file__).parents[3]
FLOWER_DIRECTORY = (
    REPOSITORY / "build/flower"
)  # where .ci/run puts Flower, which pins older libraries
TIMEOUT_S = 400
DEPLOYMENT = """
flower-superlink --insecure --host 127.0.0.1 --port 8000 &
for node in a:9101 b:9102; do
    name=${node%:*}
    flower-supernode --insecure --superlink 127.0.0.1:8000 --host 127.0.0.1 --port ${node#*:} \\
        --node-config "invitation='$PWD/$name.invitation' dataset='$PWD/$name.h5' threads=1" &
done
until (: </dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.2; done
flwr run "$0" --stream --run-config "directory='$PWD/hub' rounds=1"
"""


@pytest.fixture
def run_isolated(tmp_path):
    if not importlib.machinery.PathFinder.find_spec("flwr", [str(FLOWER_DIRECTORY), *sys.path]):
        pytest.skip("the `flower` extra is not installed")
    try:
        wrap_in_network_namespace([])
    except WserError as error:
        pytest.skip(str(error))
    environment = os.environ | {
        "PYTHONPATH": str(FLOWER_DIRECTORY),
        "PATH": f"{FLOWER_DIRECTORY / 'bin'}:{os.environ['PATH']}",
        "FLWR_HOME": str(tmp_path),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    }

    def run(*command):
        # In a namespace of processes too, so that none outlives the command.
        pid_namespace = [
            "unshare",
            "--map-root-user",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
        ]
        command_line = wrap_in_network_namespace([*pid_namespace, *map(str, command)])
        return subprocess.check_output(
            command_line, cwd=tmp_path, env=environment, timeout=TIMEOUT_S
        )

    return run


def test_the_same_seed_gives_the_same_model_on_ray(run_isolated, wser_command):
    options = "--net wsrnet --strategy decentamc --clients 2 --rounds 2 --frames 100 --threads 1"
    command = ["simulate", *options.split(), "--device", "cpu", "--json"]
    on_ray = json.loads(run_isolated("wser", *command, "--transport", "flower"))
    local_run = json.loads(wser_command(*command))
    assert (on_ray["model"], on_ray["bytes"]) == (local_run["model"], local_run["bytes"])


def test_the_deployment_runtime_gives_that_model_too(run_isolated, tmp_path):
    state_store = prepare_federation(tmp_path, ["a", "b"], network="wsrnet", frames=100)
    settings = state_store.read_settings()
    state_store.save_settings(replace(settings, plan=replace(settings.plan, deadline_s=TIMEOUT_S)))
    (tmp_path / "config.toml").write_text(
        '[superlink]\ndefault = "here"\n'
        '[superlink.here]\naddress = "127.0.0.1:8000"\ninsecure = true\n'
    )
    run_isolated("bash", "-c", DEPLOYMENT, REPOSITORY / "examples/flower")
    assert [event["clients"] for event in read_events(state_store, "round")] == [["a", "b"]]

    model_runner = ModelRunner(state_store.read_model(0).info)
    shards = {name: read_shard(tmp_path / f"{name}.h5", model_runner.info) for name in "ab"}
    local_run = LocalTransport(
        Node(name, model_runner, lambda n=name: shards[n]) for name in shards
    )
    initial_weights, final_weights = (
        model_runner.layout.flatten(state_store.read_model(round_number).weights)
        for round_number in (0, 1)
    )
    federation = Federation(settings.plan, model_runner, initial_weights, shards["a"].training)
    federation.run_round(local_run, local_run.get_nodes())
    assert federation.digest == final_weights.compute_digest()
