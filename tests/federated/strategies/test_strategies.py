"""Each strategy's arithmetic, against values derived from the formulas."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.federations import TRAINING_CONFIG, create_scenario, create_weights

from wser.federated.client.local_trainer import LocalTrainer, create_proximal_hook
from wser.federated.protocol.config import FederationConfig
from wser.federated.protocol.update import Update
from wser.federated.strategies import STRATEGIES
from wser.federated.strategies.decentamc import compute_central_bytes, compute_federated_bytes
from wser.federated.strategies.fedeamc import compute_class_weights
from wser.federated.strategies.fedeamr_cff import select_central_features
from wser.federated.strategies.trimmed_mean import compute_trimmed_mean
from wser.nets.layers import ACBlock
from wser.nets.network import Network
from wser.training.loss import compute_joint_loss
from wser.training.trainer import enable_folding_when_frozen

UPDATES = {
    "a": Update(create_weights([1, 10], [2], [7]), 10, accuracy=0.9),
    "b": Update(create_weights([5, -2], [6], [3]), 30, accuracy=0.01),
}


def convert_to_lists(result):
    assert [vector.dtype for vector in result] == [np.float32, np.float32, np.int64]
    return [vector.tolist() for vector in result]


@pytest.mark.parametrize("name", ["fedavg", "fedprox", "fedprox+", "fedeamc", "fedeamr-cff"])
def test_weights_and_statistics_are_averaged_by_frames_and_counters_take_their_maximum(name):
    assert convert_to_lists(STRATEGIES[name](FederationConfig()).aggregate(UPDATES.items())) == [
        [4, 1],
        [5],
        [7],
    ]


def test_decentamc_takes_a_plain_mean_after_one_epoch():
    strategy = STRATEGIES["decentamc"](
        FederationConfig(training=replace(TRAINING_CONFIG, epochs=5))
    )
    assert convert_to_lists(strategy.aggregate(UPDATES.items())) == [[3, 4], [4], [7]]
    assert (
        strategy.get_training_config("a").epochs,
        strategy.get_training_config("a").keep_optimiser,
    ) == (1, True)


def test_the_overhead_formulas_give_decentamcs_table_7():
    assert [compute_federated_bytes(ms, 12, 12, 100) for ms in (678, 637, 649)] == [
        1_635_336,
        1_536_444,
        1_565_388,
    ]
    assert compute_central_bytes(678, 12, 12 * 1_431_738) == 17_188_992


def test_the_trimmed_mean_drops_each_entrys_extremes():
    vectors = [np.float32(values) for values in ([1, 9], [2, -99], [3, 5], [10, 4], [99, 0])]
    assert compute_trimmed_mean(vectors, 0.2).tolist() == [5, 3]
    assert compute_trimmed_mean(vectors[:3], 0.2).tolist() == [2, 5]
    assert compute_trimmed_mean(vectors[:2], 0.2).tolist() == [1.5, -45]


def test_the_proximal_term_has_a_gradient_of_mu_times_the_distance():
    layer = torch.nn.Linear(2, 1, bias=False)
    add_gradients = create_proximal_hook(layer, 0.5)
    layer.weight.data += torch.tensor([2.0, -4.0])
    layer.weight.grad = torch.ones(1, 2)
    add_gradients()
    assert layer.weight.grad[0].tolist() == pytest.approx([2, -1])
    assert STRATEGIES["fedprox"](FederationConfig()).get_training_config("a").mu == 0.01


def test_fedprox_plus_scales_each_clients_mu_by_its_accuracy():
    strategy = STRATEGIES["fedprox+"](FederationConfig())
    strategy.state |= {"absent": 0.07, "unreported": 0.05}
    strategy.aggregate([*UPDATES.items(), ("unreported", UPDATES["a"]._replace(accuracy=None))])
    strategy.observe_accuracy(0.6)
    mus = [
        strategy.get_training_config(name).mu for name in ("a", "b", "unreported", "absent", "new")
    ]
    assert mus == pytest.approx([0.015, 0.001, 0.01, 0.07, 0.01])
    for accuracy, mu in ((0.05, 0.1), (0, 0.01)):
        strategy.observe_accuracy(accuracy)
        assert strategy.get_training_config("a").mu == pytest.approx(mu)


def test_fedeamc_weighs_each_present_class_equally():
    labels = torch.tensor([0, 0, 0, 2])
    balance = compute_class_weights(labels, 3)
    assert balance.tolist() == pytest.approx([2 / 3, 0, 2])
    logits = torch.tensor([[2.0, 1, 1]] * 4).log()
    loss = compute_joint_loss(logits, labels, None, logits, class_weights=balance)
    assert loss.item() == pytest.approx((math.log(2) + math.log(4)) / 2)


def test_cff_sends_the_features_near_each_centroid():
    # Class 0 is centred on 0 and reaches to 10. Class 1 has none within half of its radius.
    features = np.float32([[-10], [3], [1], [-1], [5], [2], [20], [22]])
    labels = np.array([0, 0, 0, 0, 0, 0, 1, 1])
    assert select_central_features(features, labels, 100).tolist() == [2, 3, 5, 1, 6]
    assert select_central_features(features, labels, 2).tolist() == [2, 3, 6]


def test_cff_takes_one_adam_step_on_the_head_alone():
    model_runner, strategy = (
        create_scenario().model_runner,
        STRATEGIES["fedeamr-cff"](FederationConfig()),
    )
    update = Update(
        model_runner.initial_weights, 1, None, np.eye(1, 32, dtype=np.float32), np.array([1])
    )
    tuned = strategy.refine(strategy.aggregate([("a", update)]), model_runner, (0,))
    before, after = map(model_runner.layout.unflatten, (model_runner.initial_weights, tuned))
    expected = {name: np.zeros(value.shape) for name, value in before.items()}
    step = [-3e-4, 3e-4, -3e-4]  # Adam's first is the learning rate, against the gradient
    expected["classifier.head.weight"][:, 0] = expected["classifier.head.bias"][:] = step
    for name, change in expected.items():
        np.testing.assert_allclose(after[name] - before[name], change, atol=1e-7)


def test_local_training_follows_its_config():
    scenario = create_scenario()
    initial_weights, shard, local_trainer = (
        scenario.model_runner.initial_weights,
        scenario.dataset.shards[0],
        LocalTrainer(scenario.model_runner),
    )

    def train_with(**changes):
        return local_trainer.train(
            initial_weights, shard, replace(TRAINING_CONFIG, **changes), (0,)
        ).weights

    def measure_distance(result):
        return np.linalg.norm(result.parameters - initial_weights.parameters)

    plain = train_with()
    assert plain.counters.tolist() == [6, 6]  # 96 frames, in batches of 16
    assert train_with(rehearsal_share=0.5).counters.tolist() == [12, 12]
    assert measure_distance(train_with(mu=100)) < measure_distance(plain) / 2
    assert np.array_equal(train_with(fixed_statistics=True).statistics, initial_weights.statistics)
    assert train_with(balance_classes=True).compute_digest() != plain.compute_digest()
    assert train_with(keep_optimiser=True).compute_digest() == plain.compute_digest()
    assert train_with(keep_optimiser=True).compute_digest() != plain.compute_digest()
    assert train_with().compute_digest() == plain.compute_digest()


@pytest.mark.parametrize("stride", [1, 2])
def test_folded_training_has_the_gradients_of_the_three_branches(stride):
    block, frames = ACBlock(3, 4, stride=stride).double(), torch.randn(5, 3, 1, 16).double()
    block(frames)
    block.eval()

    def compute_gradients():
        return torch.autograd.grad(block(frames).square().sum(), list(block.parameters()))

    expected = compute_gradients()
    enable_folding_when_frozen(Network(block))
    torch.testing.assert_close(compute_gradients(), expected)
