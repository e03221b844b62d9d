import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.federations import DATA, FEDERATION_CONFIG, create_scenario

from wser import WserError, load
from wser.federated.strategies import STRATEGIES
from wser.nets.registry import CLASSIFIERS
from wser.recipes import load_recipe
from wser.signals.source import DataRecipe
from wser.simulation.partition import PARTITIONS, partition_frames
from wser.simulation.scenario import Scenario
from wser.simulation.simulator import Simulation


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_learns_and_gives_the_same_model_over_zeromq(strategy):
    simulation = Simulation(
        create_scenario(frames=600), replace(FEDERATION_CONFIG, strategy=strategy), 4
    )
    local, remote = simulation.run("local"), simulation.run("zmq")
    assert local["accuracy"] > 0.7
    assert (local["model"], local["bytes"]) == (remote["model"], remote["bytes"])


@pytest.mark.parametrize(
    "network", ["wsernet", *(name for name in CLASSIFIERS if name not in ("svm", "vgg"))]
)
def test_every_network_federates(network):
    data = (
        replace(load_recipe(DataRecipe, "air"), classes=("BPSK", "noise"))
        if network == "airnet"
        else DATA
    )
    scenario, config = (
        Scenario(data, network, 2, 50),
        replace(FEDERATION_CONFIG, strategy="fedeamr-cff"),
    )
    report = Simulation(scenario, config, 1).run()
    assert len(report["rounds"][0]["clients"]) == 2
    assert report["model"] != scenario.model_runner.initial_weights.compute_digest()


def test_a_hundred_clients_take_part_over_zeromq():
    report = Simulation(create_scenario(clients=100), FEDERATION_CONFIG, 1).run("zmq")
    assert len(report["rounds"][0]["clients"]) == 100


@pytest.mark.parametrize("partition", PARTITIONS)
def test_a_partition_assigns_every_frame_once(partition):
    shards, validation, test = partition_frames(
        replace(DATA, snr_db=(-6, 14)), 1000, 4, partition, alpha=0.2
    )
    sizes = [len(shard.training.label) for shard in shards]
    assert (sum(sizes), len(validation.label), len(test.label)) == (720, 80, 200)
    all_frames = torch.cat(
        [test.iq, *(part.iq for shard in shards for part in (shard.training, shard.validation))]
    )
    assert len(np.unique(all_frames[:, 0].numpy())) == 1000
    max_class_fraction = max(
        shard.training.label.bincount().max() / len(shard.training.label) for shard in shards
    )
    assert (max_class_fraction > 0.6) == (partition == "dirichlet")
    is_by_snr = shards[0].training.snr_db.max() < shards[-1].training.snr_db.min()
    assert is_by_snr == (partition == "snr")
    assert partition not in ("iid", "snr") or set(sizes) == {180}


def test_the_channel_partition_gives_each_client_its_own_offsets():
    def measure_offset(frames):
        carriers = frames.clean[frames.label == 2]
        return (carriers[:, 1:] * carriers[:, :-1].conj()).sum(1).angle().abs().mean()

    offsets = [
        measure_offset(shard.training)
        for shard in partition_frames(DATA, 1000, 4, "channel").shards
    ]
    assert max(offsets) > 2 * min(offsets)


def test_an_impossible_dirichlet_split_is_refused():
    with pytest.raises(WserError, match="no Dirichlet draw"):
        partition_frames(DATA, 200, 10, "dirichlet", min_frame_count=32)


def test_the_command_compares_and_plots(wser_command, tmp_path):
    plot, out = tmp_path / "rounds.png", tmp_path / "last.safetensors"
    options = "--net tiny --clients 2 --rounds 2 --frames 200 --compare --json --threads 1"
    report = json.loads(wser_command("simulate", *options.split(), "--plot", plot, "--out", out))
    assert {"accuracy", "bytes_up", "bytes_down"} <= report["rounds"][1].keys()
    local_only, central = report["compared"]
    assert (local_only["bytes"], len(local_only["rounds"][1]["by_client"])) == (0, 2)
    assert central["bytes"] == 144 * 128 * 8 + 2 * report["model_bytes"]
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert len(load(out).classes) == 10


def test_the_bytes_match_decentamcs_formula_and_compression_takes_under_a_quarter():
    scenario = create_scenario(network="wsrnet", frames=50, clients=2)
    uncompressed = Simulation(scenario, replace(FEDERATION_CONFIG, clients_per_round=1), 2).run()
    assert uncompressed["formula_bytes"] == (2 * 1 * 2 + 2) * uncompressed["model_bytes"]
    assert 1 < uncompressed["bytes"] / uncompressed["formula_bytes"] < 1.001  # the headers
    compressed = Simulation(scenario, replace(FEDERATION_CONFIG, compress=True), 2).run()["rounds"][
        1
    ]
    assert (
        max(compressed["bytes_up"], compressed["bytes_down"]) < 2 * uncompressed["model_bytes"] / 4
    )


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ("--strategy fedprx", "did you mean 'fedprox'"),
        ("--net tiny --transport tcp", "unknown transport"),
        ("--net tiny --partition odd", "unknown partition"),
        ("--net wsnet", "unknown network"),
        ("--clients 101", "clients: must be from 1 to 100"),
        ("--rounds 0", "rounds: must be"),
        ("--frames 99999999999", "frames: must be"),
        ("--net tiny --clients 100 --frames 100", "too few for 100 clients"),
        ("--optimiser lion", "optimiser: unknown value"),
        ("--clients-per-round 9", "only 5 clients"),
    ],
)
def test_a_user_error_gets_one_line(wser_command, options, line):
    with pytest.raises(SystemExit, match=line):
        wser_command("simulate", *options.split())
