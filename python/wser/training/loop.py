"""The training loop of classifiers and enhancers."""

import math
from collections.abc import Iterator
from pathlib import Path

import torch

from wser.engine.export import embed_plugin_graphs
from wser.errors import WserError
from wser.nets.baselines.cumulants import CumulantSVM
from wser.nets.model_file import ModelFile
from wser.nets.network import Network
from wser.nets.plugins import is_file_plugin
from wser.nets.registry import build_network, convert_network
from wser.signals.random_generator import RandomStreamId
from wser.training.int8_rounding import round_for_int8
from wser.training.sampling.sampler import TrainingDataSampler
from wser.training.sampling.scenes import count_set_scenes
from wser.training.step_runner import ProgressCallback, run_steps
from wser.training.svm import MAX_FIT_FRAMES, fit_svm
from wser.training.trainer import Batch, Trainer, fork_seeded_rng, split_into_batches

_SAMPLES_PER_CHUNK = 2**22
_MAX_STEPS_PER_CHUNK = 16
_CALIBRATION_SAMPLES = 2**17
_FRAMES_PER_SCENE = 24  # including the generated frames that are mixed in


def _iterate_batches(
    sampler: TrainingDataSampler, device: torch.device, first_step: int
) -> Iterator[Batch]:
    """Yield the batches from `first_step` on. Each is determined by the seed and its step."""
    batch_size = sampler.recipe.batch
    chunk_steps = min(
        max(1, _SAMPLES_PER_CHUNK // sampler.frame_length // batch_size), _MAX_STEPS_PER_CHUNK
    )
    if sampler.recipe.scenes:
        chunk_steps = max(
            1, _FRAMES_PER_SCENE * count_set_scenes(sampler.recipe.scenes, device) // batch_size
        )
    chunk_index, skipped_steps = divmod(first_step, chunk_steps)
    while True:
        frames = sampler.sample_frames(
            RandomStreamId.TRAINING, chunk_index, chunk_steps * batch_size, device
        )
        yield from split_into_batches(frames, batch_size)[skipped_steps:]
        chunk_index, skipped_steps = chunk_index + 1, 0


def _initialise_network(sampler: TrainingDataSampler, dense: bool) -> Network:
    recipe = sampler.recipe
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        return build_network(
            recipe.network, len(sampler.classes), sampler.frame_length, recipe.kernel, dense
        )


def _sample_calibration_frames(sampler: TrainingDataSampler, stream: int) -> torch.Tensor:
    count = _CALIBRATION_SAMPLES // sampler.frame_length
    ((frames, _, _),) = split_into_batches(sampler.sample_frames(stream, 0, count), count)
    return frames


def _convert_blocks(network: Network, sampler: TrainingDataSampler, dense: bool) -> Network:
    return convert_network(
        network.cpu(),
        _initialise_network(sampler, dense),
        _sample_calibration_frames(sampler, RandomStreamId.TRAINING),
    )


def _build_initial_network(sampler: TrainingDataSampler) -> Network:
    """Return a random network, or the initial model with its head extended to any new classes."""
    recipe, initial_model = sampler.recipe, sampler.initial_model
    if not initial_model:
        return _initialise_network(sampler, recipe.folded)
    initial_state = initial_model.build_network().state_dict()
    info = initial_model.info
    if (info.network, info.kernel) != (recipe.network, recipe.kernel):
        raise WserError(
            f"start: {initial_model.name} is a {info.network} with kernel {info.kernel}, "
            f"but the recipe has a {recipe.network} with kernel {recipe.kernel}"
        )
    network = _initialise_network(sampler, dense=False)
    state = network.state_dict()
    for name, values in initial_state.items():
        (state[name][: len(values)] if values.ndim else state[name]).copy_(values)
    return _convert_blocks(network, sampler, dense=True) if recipe.folded else network


def train(
    sampler: TrainingDataSampler,
    checkpoint: Path,
    device: torch.device,
    on_progress: ProgressCallback = lambda chunk_steps, loss: None,
    time_limit_s: float = math.inf,
) -> Network | None:
    """Train, resuming from `checkpoint` if it exists. Return None if `time_limit_s` expires."""
    recipe = sampler.recipe
    network = _build_initial_network(sampler)
    if network.enhancer is not None and not sampler.has_clean and not sampler.initial_model:
        raise WserError(
            f"{recipe.network} needs clean frames, which this data lacks: "
            "use wsrnet, or `start` from a trained model"
        )
    if isinstance(network.classifier, CumulantSVM):
        frames = sampler.sample_frames(
            RandomStreamId.TRAINING, 0, min(recipe.frames, MAX_FIT_FRAMES)
        )
        return fit_svm(frames, len(sampler.classes))
    if is_file_plugin(recipe.network):  # fail before training if it cannot be exported
        embed_plugin_graphs(
            ModelFile.from_network(
                recipe.network, sampler.info, _initialise_network(sampler, dense=False)
            )
        )
    teacher = sampler.teacher.build_network() if sampler.teacher else None
    trainer = Trainer(
        network,
        recipe.get_optimiser_config(),
        device,
        sampler.has_clean,
        recipe.get_loss_config(),
        teacher,
    )

    def train_from(first_step: int) -> Iterator[float]:
        for step, batch in enumerate(_iterate_batches(sampler, device, first_step), first_step):
            with fork_seeded_rng((recipe.seed, step), device):
                loss = trainer.step(batch, step)
            yield loss

    if not run_steps(
        sampler, network, trainer.optimiser, train_from, checkpoint, on_progress, time_limit_s
    ):
        return None
    if recipe.round_for_int8:
        round_for_int8(
            network.cpu(), _sample_calibration_frames(sampler, RandomStreamId.CALIBRATION)
        )
    return _convert_blocks(network, sampler, dense=False) if recipe.folded else network.cpu().eval()
