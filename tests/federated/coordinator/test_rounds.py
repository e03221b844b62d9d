"""The round loop: bad updates, the quorum, the validation gate, and compression."""

import tracemalloc

import numpy as np
import pytest
from support.federations import create_federation, create_nodes, create_scenario, create_weights

from wser.federated.coordinator.rounds import describe_regression
from wser.federated.protocol.config import FederationConfig
from wser.federated.protocol.message import Message, serialise_arrays
from wser.federated.protocol.update import Update
from wser.federated.strategies import STRATEGIES
from wser.federated.transports.local import LocalTransport
from wser.federated.transports.loopback import serve_on_loopback
from wser.training.score import Score


def replace_header(**fields):
    return lambda reply: Message(reply.header | fields, reply.payload)


def replace_array(name, transform):
    def corrupt(reply):
        arrays = reply.load_arrays()
        return Message(reply.header, serialise_arrays(arrays | {name: transform(arrays.get(name))}))

    return corrupt


BAD_UPDATES = [
    ("NaN", replace_array("parameters", lambda values: values * np.float32("nan"))),
    (
        "NaN or infinity in statistics",
        replace_array("statistics", lambda values: values + np.float32("inf")),
    ),
    ("wrong names", replace_array("extra", lambda _: np.zeros(1))),
    ("wrong shape", replace_array("parameters", lambda values: values[1:])),
    ("wrong shape or type", replace_array("parameters", lambda values: values.astype(np.float16))),
    (
        "relative norm must be at most 100",
        replace_array("parameters", lambda values: values * 1000),
    ),
    (
        "relative norm must be at most 100",
        replace_array("parameters", lambda values: values * 0 + np.float32(3e38)),
    ),
    ("negative variance", replace_array("statistics", lambda values: -values)),
    ("batch-norm statistic's magnitude", replace_array("counters", lambda values: values + 2**60)),
    ("payload must be at most", lambda reply: Message(reply.header, reply.payload + bytes(30_000))),
    ("not safetensors", lambda reply: Message(reply.header, b"\x80\x04cos\nsystem\n.")),
    ("`frames` must be in [1, 100,000,000]", replace_header(frames=-5)),
    ("`frames` must be in [1, 100,000,000]", replace_header(frames=10**30)),
    ("frames is missing or of the wrong type", replace_header(frames="many")),
    ("`round` must be 1, got 0", replace_header(round=0)),
    ("accuracy", replace_header(accuracy=float("nan"))),
    ("client error: out of  [2Jmemory", replace_header(error="out of \x1b[2Jmemory")),
    ("wrong shape or type of features", replace_array("features", lambda values: values[1:])),
    ("labels must be in [0, 2]", replace_array("labels", lambda values: values + 3)),
    ("feature's magnitude", replace_array("features", lambda values: values + np.float32(1e30))),
]


def corrupt_replies(node, corrupt):
    train = node.train
    node.train = lambda request: corrupt(train(request))
    return node


def run_rounds(federation, nodes, rounds=1):
    transport = LocalTransport(nodes)
    return [federation.run_round(transport, transport.get_nodes()) for _ in range(rounds)][-1]


def test_each_bad_update_is_dropped_with_its_reason_and_the_round_finishes():
    scenario = create_scenario(clients=len(BAD_UPDATES) + 2)
    expected, federation = (
        create_federation(scenario, strategy="fedeamr-cff", features_per_class=5) for _ in range(2)
    )
    run_rounds(expected, create_nodes(scenario)[-2:])
    nodes = create_nodes(scenario)
    for node, (_, corrupt) in zip(nodes, BAD_UPDATES, strict=False):
        corrupt_replies(node, corrupt)
    with serve_on_loopback(nodes, federation.validator.max_message_bytes) as server:
        record = federation.run_round(server, server.get_nodes())
    for node, (reason, _) in zip(nodes, BAD_UPDATES, strict=False):
        assert reason in record.dropped[node.name]
    assert (record.published, len(record.clients)) == (True, 2)
    assert federation.digest == expected.digest


def test_a_client_counts_once():
    class DuplicatingTransport(LocalTransport):
        def exchange(self, requests, should_stop):
            replies = list(super().exchange(requests, should_stop))
            yield from [*replies, replies[0], ("unrequested", replies[0][1])]

    scenario = create_scenario()
    expected, federation, transport = (
        create_federation(scenario),
        create_federation(scenario),
        DuplicatingTransport(create_nodes(scenario)),
    )
    run_rounds(expected, create_nodes(scenario))
    assert len(federation.run_round(transport, transport.get_nodes()).clients) == 3
    assert federation.digest == expected.digest


def test_a_round_without_a_quorum_changes_nothing():
    scenario = create_scenario()
    federation, nodes = create_federation(scenario, quorum=3), create_nodes(scenario)
    corrupt_replies(nodes[0], replace_header(frames=0))
    assert run_rounds(federation, nodes).reason == "no quorum: 2 of 3 updates"
    assert (federation.rounds_done, federation.digest) == (
        0,
        scenario.model_runner.initial_weights.compute_digest(),
    )


def test_clients_are_resampled_at_each_round():
    scenario = create_scenario(clients=8)
    federation, nodes = create_federation(scenario, clients_per_round=3), create_nodes(scenario)
    samples = [tuple(run_rounds(federation, nodes).clients) for _ in range(3)]
    assert {len(sample) for sample in samples} == {3}
    assert len(set(samples)) == 3


def test_a_broken_client_in_the_sample_does_not_block_later_rounds():
    scenario = create_scenario(clients=4)
    federation, nodes = create_federation(scenario, clients_per_round=1), create_nodes(scenario)
    (first,) = run_rounds(create_federation(scenario, clients_per_round=1), nodes).clients
    corrupt_replies(next(node for node in nodes if node.name == first), replace_header(frames=0))
    assert not run_rounds(federation, nodes).finished
    assert any(run_rounds(federation, nodes).finished for _ in range(5))


def test_only_a_consenting_client_sends_features():
    scenario = create_scenario()
    federation, nodes = create_federation(scenario, strategy="fedeamr-cff"), create_nodes(scenario)
    nodes[0]._shares_features = False
    assert run_rounds(federation, nodes).clients == ["client-001", "client-002"]
    transport = LocalTransport(nodes)
    false_statuses = {
        name: values._replace(shares_features=True)
        for name, values in transport.get_nodes().items()
    }
    assert (
        "does not share features"
        in federation.run_round(transport, false_statuses).dropped["client-000"]
    )


def test_a_clearly_worse_model_is_not_published():
    scenario = create_scenario()
    federation, nodes = create_federation(scenario, tolerance=0.1), create_nodes(scenario)
    run_rounds(federation, nodes, 4)
    published_digest = federation.digest
    record = run_rounds(
        federation,
        [corrupt_replies(node, replace_array("parameters", np.negative)) for node in nodes],
    )
    assert (record.finished, record.published, federation.digest) == (True, False, published_digest)
    assert record.reason.startswith("accuracy fell")


def test_losing_one_class_is_clearly_worse():
    best = Score(0.8, {"a": 0.9, "b": 0.7})
    assert not describe_regression(Score(0.79, {"a": 0.98, "b": 0.6}), best, FederationConfig())
    assert "on b fell from 70.0% to 40.0%" in describe_regression(
        Score(0.8, {"a": 1, "b": 0.4}), best, FederationConfig()
    )


def test_the_trimmed_mean_tolerates_two_of_ten_random_updates(rng):
    scenario = create_scenario(clients=10, frames=2500)
    randomise_parameters = replace_array(
        "parameters", lambda values: rng.normal(0, 3, values.shape).astype(np.float32)
    )

    def measure_accuracy(strategy, faulty_count):
        federation, nodes = create_federation(scenario, strategy=strategy), create_nodes(scenario)
        for node in nodes[:faulty_count]:
            corrupt_replies(node, randomise_parameters)
        assert (
            len(run_rounds(federation, nodes, 4).clients) == 10
        )  # the random updates pass validation
        return scenario.model_runner.evaluate(federation.weights, scenario.dataset.test).accuracy

    baseline_accuracy = measure_accuracy("fedavg", 0)
    assert baseline_accuracy > 0.9
    assert measure_accuracy("trimmed-mean", 2) > baseline_accuracy - 0.02


@pytest.mark.parametrize("name", ["fedavg", "fedprox", "fedprox+", "fedeamc", "decentamc"])
def test_averaging_memory_does_not_grow_with_the_clients(name):
    def measure_peak_bytes(clients):
        tracemalloc.start()
        updates = (
            (str(index), Update(create_weights(np.ones(50_000)), 1)) for index in range(clients)
        )
        STRATEGIES[name](FederationConfig()).aggregate(updates)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(100) < 1.05 * measure_peak_bytes(5)


def test_under_compression_every_client_has_an_identical_model():
    scenario = create_scenario(clients=4)
    federation, nodes = (
        create_federation(scenario, compress=True, clients_per_round=3),
        create_nodes(scenario),
    )
    assert not run_rounds(federation, nodes, 3).dropped
    federation.publish(transport := LocalTransport(nodes), transport.get_nodes())
    assert {node.weights.compute_digest() for node in nodes} == {federation.digest}
