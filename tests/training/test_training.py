import json
import math
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from wser import WserError, load
from wser.data.datasets import DatasetWriter, LabelledFrames
from wser.nets.layers import make_convolution
from wser.nets.model_file import read_model
from wser.recipes import load_recipe
from wser.signals.random_generator import RandomGenerator, RandomStreamId
from wser.signals.source import OUTLIER_LABEL
from wser.training.int8_rounding import round_for_int8
from wser.training.loop import train
from wser.training.loss import compute_joint_loss
from wser.training.metrics import compute_wilson_interval
from wser.training.optimisers import muon
from wser.training.recipe import TrainingRecipe
from wser.training.sampling.sampler import TrainingDataSampler
from wser.training.trainer import split_into_batches

CPU = torch.device("cpu")
RECIPE_TEXT = """
base: wsrnet
data: {base: rml22, classes: [bpsk, AM-DSB], snr_db: [10, 14]}
frames: 960
batch: 32
validation_frames: 200
"""


def make_small_recipe(name="wsernet", **changes):
    return replace(load_recipe(TrainingRecipe, name), **({"frames": 24, "batch": 8} | changes))


def negate_head(model):
    head = "classifier.head.weight"
    return replace(model, weights=model.weights | {head: -model.weights[head]})


def write_dataset(path, classes, length=128):
    label = np.arange(200) % len(classes)
    iq = RandomGenerator(0).complex_normal(200, length).numpy()
    iq[:, 0] = np.arange(200)
    with DatasetWriter(path) as writer:
        writer.append(LabelledFrames(classes, iq, label, np.zeros(200, np.float32)), "train")
    return str(path)


def test_the_joint_loss_matches_the_paper():
    logits, labels = torch.tensor([[math.log(3), 0.0]]), torch.tensor([0])
    enhanced, clean = torch.full((1, 2, 4), 2.0), torch.zeros(1, 2, 4)
    assert compute_joint_loss(logits, labels, enhanced, clean).item() == pytest.approx(
        0.3 * 4 - 0.7 * math.log(0.75)
    )
    assert compute_joint_loss(logits, labels, None, clean).item() == pytest.approx(-math.log(0.75))
    outlier_loss = compute_joint_loss(logits, torch.tensor([OUTLIER_LABEL]), enhanced, clean).item()
    assert outlier_loss == pytest.approx(-0.7 * (math.log(0.75) + math.log(0.25)) / 2)


def test_a_teacher_supplies_most_of_the_target():
    logits, teacher_probabilities = torch.tensor([[math.log(3), 0.0]]), torch.tensor([[0.0, 1.0]])
    loss = compute_joint_loss(
        logits, torch.tensor([0]), None, logits, teacher_probabilities=teacher_probabilities
    )
    assert loss.item() == pytest.approx(-0.15 * math.log(0.75) - 0.85 * math.log(0.25))


def test_oversampling_applies_to_training_but_not_validation():
    sampler = TrainingDataSampler(make_small_recipe(emphasis=("qam16",), stranger_share=0))
    assert (
        sampler.sample_frames(RandomStreamId.TRAINING, 0, 130).label.bincount().tolist()
        == [10] * 4 + [40] + [10] * 5
    )
    assert (
        sampler.sample_frames(RandomStreamId.VALIDATION, 0, 130).label.bincount().tolist()
        == [13] * 10
    )


def test_distilling_starts_from_the_shipped_model(tmp_path):
    sampler = TrainingDataSampler(
        make_small_recipe("wsernet-distil", frames=128, batch=128, learning_rate=0)
    )
    ((frames, _, _),) = split_into_batches(
        sampler.sample_frames(RandomStreamId.VALIDATION, 0, 200), 200
    )
    with torch.no_grad():
        before = read_model("wsernet").build_network()(frames)[0]
    after = train(sampler, tmp_path / "checkpoint", CPU)(frames)[0]
    assert (before.argmax(1) == after.argmax(1)).float().mean() > 0.97


def test_wilson_interval_matches_the_textbook():
    # Newcombe, 1998.
    assert compute_wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


@pytest.mark.parametrize("optimiser", ["muon", "adam", "sgd"])
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, optimiser):
    sampler = TrainingDataSampler(make_small_recipe(optimiser=optimiser, stranger_share=0))
    uninterrupted = train(sampler, tmp_path / "a", CPU)
    assert train(sampler, tmp_path / "b", CPU, time_limit_s=0) is None
    torch.testing.assert_close(
        train(sampler, tmp_path / "b", CPU).state_dict(), uninterrupted.state_dict()
    )


def test_another_runs_checkpoint_is_refused_and_kept(tmp_path):
    train(
        TrainingDataSampler(make_small_recipe()),
        path := tmp_path / "checkpoint",
        CPU,
        time_limit_s=0,
    )
    before = path.read_bytes()
    with pytest.raises(WserError, match="another seed"):
        train(TrainingDataSampler(make_small_recipe(seed=5)), path, CPU)
    assert path.read_bytes() == before


def test_the_command_trains_a_model_that_loads_and_has_learnt(tmp_path, wser_command):
    (recipe := tmp_path / "small.yaml").write_text(RECIPE_TEXT)
    output_path = tmp_path / "small.safetensors"
    assert not json.loads(
        wser_command("train", recipe, "--out", output_path, "--minutes", 0, "--json")
    )["finished"]
    report = json.loads(wser_command("train", recipe, "--out", output_path, "--json"))
    assert min(report["accuracy"].values()) > 0.9
    assert load(output_path).classes == ["BPSK", "AM-DSB"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["small.safetensors", "small.yaml"]
    with pytest.raises(SystemExit, match="exists"):
        wser_command("train", recipe, "--out", output_path)


def test_an_epoch_holds_each_stored_frame_once(tmp_path):
    sampler = TrainingDataSampler(
        make_small_recipe("wsrnet", dataset=write_dataset(tmp_path / "d.h5", ("a", "b")))
    )
    row_ids = torch.cat(
        [
            sampler.sample_frames(RandomStreamId.TRAINING, chunk_index, 80).iq[:, 0].real
            for chunk_index in range(5)
        ]
    )
    assert sorted(row_ids[:200].tolist()) == sorted(row_ids[200:].tolist()) == list(range(200))
    assert row_ids[:200].tolist() != row_ids[200:].tolist()


def test_without_clean_frames_a_trained_enhancer_is_frozen_and_a_fresh_one_refused(tmp_path):
    recipe = make_small_recipe(
        data=None, dataset=write_dataset(tmp_path / "d.h5", ("qpsk", "mine"))
    )
    with pytest.raises(WserError, match="needs clean frames"):
        train(TrainingDataSampler(recipe), tmp_path / "a", CPU)
    sampler = TrainingDataSampler(replace(recipe, start="wsernet", folded=False))
    assert sampler.classes == (*load("wsernet").classes, "mine")
    assert set(sampler.sample_frames(RandomStreamId.TRAINING, 0, 50).label.tolist()) == {1, 10}
    tuned, start = train(sampler, tmp_path / "a", CPU), read_model("wsernet").build_network()
    torch.testing.assert_close(
        tuned.enhancer.state_dict(), start.enhancer.state_dict(), atol=0, rtol=0
    )
    assert not torch.equal(tuned.classifier.head.weight[:10], start.classifier.head.weight)


def test_data_of_another_frame_length_is_refused(tmp_path):
    with pytest.raises(WserError, match=r"frame length: \[128, 1024\]"):
        TrainingDataSampler(
            make_small_recipe("finetune", dataset=write_dataset(tmp_path / "d.h5", ("mine",)))
        )


@pytest.mark.parametrize("shape", [(24, 40), (40, 24)])
@pytest.mark.parametrize(("bfloat16", "tolerance"), [(True, 1e-7), (False, 5e-3)])
def test_muon_matches_torch(monkeypatch, shape, bfloat16, tolerance):
    monkeypatch.setattr(muon, "has_fast_bfloat16", lambda device: bfloat16)
    actual, expected = torch.ones(shape), torch.ones(shape)
    optimisers = (
        muon.Muon([actual], 0.1, 0.01),
        torch.optim.Muon([expected], 0.1, weight_decay=0.01),
    )
    for seed in range(3):
        actual.grad = expected.grad = RandomGenerator(seed).normal(*shape)
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


def test_a_checkpoint_is_refused_once_its_dataset_has_changed(tmp_path):
    recipe = make_small_recipe("wsrnet", dataset=write_dataset(tmp_path / "d.h5", ("a", "b")))
    train(TrainingDataSampler(recipe), tmp_path / "checkpoint", CPU, time_limit_s=0)
    (tmp_path / "d.h5").unlink()
    write_dataset(tmp_path / "d.h5", ("a", "c"))
    with pytest.raises(WserError, match="another dataset or start"):
        train(TrainingDataSampler(recipe), tmp_path / "checkpoint", CPU)


def test_a_checkpoint_is_refused_once_its_starting_file_has_changed(tmp_path):
    start = read_model("lite")
    start.save(path := tmp_path / "mine.safetensors")
    recipe = make_small_recipe("lite", start=str(path))
    train(TrainingDataSampler(recipe), tmp_path / "checkpoint", CPU, time_limit_s=0)
    negate_head(start).save(path)
    with pytest.raises(WserError, match="another dataset or start"):
        train(TrainingDataSampler(recipe), tmp_path / "checkpoint", CPU)


@pytest.mark.parametrize("stored", [None, "09b0b1917d399b73"], ids=["by name", "by hash"])
def test_a_run_resumes_after_its_shipped_starting_model_was_retrained(tmp_path, stored):
    sampler, path = (
        TrainingDataSampler(make_small_recipe("wsernet-finish", folded=False)),
        tmp_path / "checkpoint",
    )
    uninterrupted = train(sampler, tmp_path / "unbroken", CPU)
    train(sampler, path, CPU, time_limit_s=0)
    if stored:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
        description = json.loads(metadata["recipe"]) | {"dataset or start": stored}
        save_file(load_file(path), path, metadata | {"recipe": json.dumps(description)})
    sampler.initial_model = negate_head(sampler.initial_model)
    torch.testing.assert_close(train(sampler, path, CPU).state_dict(), uninterrupted.state_dict())


def test_int8_rounding_gives_integer_levels_with_less_error_than_nearest():
    torch.manual_seed(0)
    layer = make_convolution(8, 16, 3, stride=2)
    mixing = torch.randn(8, 8) * torch.logspace(0, -2, 8)  # correlated, as activations are
    calibration, held_out = (mixing @ torch.randn(2, 64, 8, 32)).unsqueeze(3)
    exact, nearest = layer(held_out), deepcopy(layer)
    step = layer.weight.detach().abs().amax((1, 2, 3), keepdim=True) / 63
    nearest.weight.data = (layer.weight / step).round() * step
    round_for_int8(layer, calibration)
    levels = layer.weight.detach() / step
    torch.testing.assert_close(levels, levels.round(), atol=1e-3, rtol=0)
    assert (levels.abs().amax((1, 2, 3)).round() == 63).all()
    assert (layer(held_out) - exact).norm() < 0.7 * (nearest(held_out) - exact).norm()


def test_unfolding_preserves_the_int8_levels(tmp_path):
    network = train(
        TrainingDataSampler(make_small_recipe("wsernet-refinish")), tmp_path / "checkpoint", CPU
    )
    for block in network.classifier.body:
        kernel = block.compute_kernel_and_bias()[0].detach().flatten(1)
        levels = 63 * kernel / kernel.abs().amax(1, keepdim=True)
        assert (levels - levels.round()).abs().max() < 0.05
