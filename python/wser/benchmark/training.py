"""A training step, and a federated round."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import torch

from wser.benchmark.baseline import convert_to_1d_layers
from wser.benchmark.timing import BenchmarkConfig, BenchmarkRow, Workload, time_interleaved
from wser.federated.client.local_trainer import LocalTrainer
from wser.nets.registry import build_network
from wser.recipes import load_recipe
from wser.signals.random_generator import RandomStreamId
from wser.signals.source import DataRecipe
from wser.simulation.runners import FROM_SCRATCH_CONFIG
from wser.simulation.scenario import Scenario
from wser.simulation.simulator import Simulation
from wser.training.loss import compute_joint_loss
from wser.training.recipe import TrainingRecipe
from wser.training.sampling.sampler import TrainingDataSampler
from wser.training.trainer import Batch, Trainer, split_into_batches

_CLIENT_COUNT, _FRAME_COUNT = 5, 2000


def _create_baseline_step(batch: Batch, device: torch.device) -> Workload:
    network = convert_to_1d_layers(build_network("wsernet", 10, 128)).to(device).train()
    optimiser, (noisy, clean, labels) = torch.optim.SGD(network.parameters(), 0.01, 0.9), batch

    def step() -> float:
        logits, enhanced = network(noisy)
        optimiser.zero_grad()
        (loss := compute_joint_loss(logits, labels, enhanced, clean)).backward()
        optimiser.step()
        return loss.item()

    return step


def _create_trainer_step(sampler: TrainingDataSampler, device: torch.device) -> Workload:
    recipe, steps = sampler.recipe, count()
    shape = len(sampler.classes), sampler.frame_length, recipe.kernel, recipe.folded
    trainer = Trainer(
        build_network(recipe.network, *shape),
        recipe.get_optimiser_config(),
        device,
        sampler.has_clean,
    )
    (batch,) = split_into_batches(
        sampler.sample_frames(RandomStreamId.TRAINING, 0, recipe.batch, device), recipe.batch
    )
    return lambda: trainer.step(batch, next(steps) % recipe.steps)


def benchmark_training(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    device = torch.device(config.device)
    samplers = {
        name: TrainingDataSampler(load_recipe(TrainingRecipe, name))
        for name in ("wsernet", "lite", "air")
    }
    (batch,) = split_into_batches(
        samplers["wsernet"].sample_frames(RandomStreamId.TRAINING, 0, 256, device), 256
    )
    workloads = {name: _create_trainer_step(sampler, device) for name, sampler in samplers.items()}
    durations_s = time_interleaved(
        workloads | {"paper": _create_baseline_step(batch, device)}, config.seconds
    )
    for name, sampler in samplers.items():
        baseline_rate = 256 * 128 / sampler.frame_length / durations_s["paper"]
        rate = sampler.recipe.batch / durations_s[name]
        yield BenchmarkRow(
            f"a step of {name}",
            rate,
            "frames/s",
            "WSERNet in eager torch, by samples",
            baseline_rate,
        )


def benchmark_federation(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    data = replace(load_recipe(DataRecipe, "rml22"), snr_db=(-6, 14))
    frames = max(200, round(_FRAME_COUNT * config.seconds))
    scenario = Scenario(data, "lite", _CLIENT_COUNT, frames, "iid", 0.5, 32, 0, config.device)
    model_runner, shards = scenario.model_runner, scenario.dataset.shards

    def train_without_federation() -> None:
        for shard in shards:
            trained_weights = (
                LocalTrainer(model_runner)
                .train(model_runner.initial_weights, shard, FROM_SCRATCH_CONFIG.training, [0])
                .weights
            )
        for evaluation_frames in (
            scenario.dataset.validation,
            scenario.dataset.validation,
            scenario.dataset.test,
        ):
            model_runner.evaluate(trained_weights, evaluation_frames)

    workloads: dict[str, Workload] = {
        transport: partial(
            Simulation(scenario, FROM_SCRATCH_CONFIG, 1).run, transport, lambda record: None
        )
        for transport in ("local", "zmq")
    }
    durations_s = time_interleaved(workloads | {"alone": train_without_federation}, 0)
    for transport in workloads:
        case = f"a round of lite, {_CLIENT_COUNT} clients, {transport}"
        yield BenchmarkRow(
            case,
            1e3 * durations_s[transport],
            "ms",
            "its training and scoring alone",
            1e3 * durations_s["alone"],
        )
