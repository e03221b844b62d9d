"""Training the detector on generated scenes."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch

from wser.dsp import boxes as layout
from wser.dsp.spectrograms import FINE_BINS
from wser.errors import WserError
from wser.nets.detector import DetectorNetwork, build_detector
from wser.nets.model_file import DETECTOR, ModelFile, ModelInfo, read_detector
from wser.signals.random_generator import RandomGenerator, RandomStreamId
from wser.signals.scenes.emissions import CARRIER_LABEL, SPUR_LABEL
from wser.signals.scenes.source import SceneSource
from wser.training.detector_loss import assign_cells, compute_detection_loss
from wser.training.optimisers.muon import has_fast_bfloat16
from wser.training.optimisers.optimiser import Optimiser
from wser.training.package import describe_recipe
from wser.training.recipe import TrainingRecipe
from wser.training.sampling import scenes
from wser.training.step_runner import ProgressCallback, run_steps

_EPOCHS_PER_POOL = 4  # each with another combination of mirroring and time reversal
_MAX_GRADIENT_NORM = 5
_BATCH_NORM_SCENES = 640


class SceneSampler:
    """The detector's training data. A step's scenes are deterministic for each device type."""

    def __init__(self, recipe: TrainingRecipe) -> None:
        if not recipe.scenes or recipe.data or recipe.dataset or recipe.teacher:
            raise WserError("the detector trains on `scenes` alone: no data, dataset or teacher")
        self.recipe, self._source = recipe, SceneSource(recipe.scenes)
        self.initial_model = read_detector(recipe.start) if recipe.start else None

    def compute_fingerprint(self, initial_model_id: str | None) -> str:
        return str(initial_model_id)

    def _count_scene_sets(self, device: torch.device) -> tuple[int, int]:
        """Return how many scene sets fill a batch, and how many whole batches they contain."""
        scene_count = scenes.count_set_scenes(self._source.recipe, device)
        set_count = math.ceil(self.recipe.batch / scene_count)
        return set_count, set_count * scene_count // self.recipe.batch

    def iterate_batches(
        self, stream: RandomStreamId, first_step: int, device: torch.device, epoch_count: int
    ) -> Iterator[scenes.SceneBatch]:
        size, (set_count, batch_count) = self.recipe.batch, self._count_scene_sets(device)
        first_pool, skipped_count = divmod(first_step, epoch_count * batch_count)
        for pool_index in itertools.count(first_pool):
            rng = RandomGenerator((self.recipe.seed, stream, pool_index), device)
            scene_sets = (scenes.generate_scene_set(self._source, rng) for _ in range(set_count))
            pool = scenes.concatenate_batches([batch for _, batch in itertools.chain(*scene_sets)])
            scene_count = len(pool.spectrograms.summary)
            orders = [rng.host.permutation(scene_count) for _ in range(epoch_count)]
            for step in range(skipped_count, epoch_count * batch_count):
                epoch, index = divmod(step, batch_count)
                rows = torch.as_tensor(orders[epoch][index * size :][:size]).to(device)
                batch = scenes.select_scenes(pool, rows)
                batch = scenes.mirror_scenes(batch) if epoch % 2 else batch
                yield scenes.reverse_scenes(batch) if epoch // 2 % 2 else batch
            skipped_count = 0
            del pool


def train_detector(
    sampler: SceneSampler,
    checkpoint: Path,
    device: torch.device,
    on_progress: ProgressCallback = lambda steps, loss: None,
    time_limit_s: float = math.inf,
) -> DetectorNetwork | None:
    """Train, resuming from `checkpoint` if it exists. Return None if `time_limit_s` expires."""
    network = build_detector(sampler.initial_model, sampler.recipe.seed).train()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Optimiser(network, sampler.recipe.get_optimiser_config())

    def train_from(first_step: int) -> Iterator[float]:
        batches = sampler.iterate_batches(
            RandomStreamId.TRAINING, first_step, device, _EPOCHS_PER_POOL
        )
        for step, batch in enumerate(batches, first_step):
            with torch.autocast(device.type, torch.bfloat16, has_fast_bfloat16(device)):
                output = network(*batch.spectrograms)
            loss = compute_detection_loss(output, batch.boxes)
            network.zero_grad()
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
            if not norm.isfinite():
                raise WserError(f"training diverged at step {step}: lower learning_rate")
            optimiser.step(step)
            yield loss.item()

    is_finished = run_steps(
        sampler, network, optimiser, train_from, checkpoint, on_progress, time_limit_s
    )
    if not is_finished:
        return None
    # Running averages over a few small batches would shift every score.
    batches = sampler.iterate_batches(RandomStreamId.CALIBRATION, 0, device, 1)
    batch_count = min(sampler.recipe.steps, math.ceil(_BATCH_NORM_SCENES / sampler.recipe.batch))
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            layer.reset_running_stats()
    with torch.no_grad():
        for batch in itertools.islice(batches, batch_count):
            network(*batch.spectrograms)
    return network.eval()


@torch.no_grad()
def package_detector(
    network: DetectorNetwork, sampler: SceneSampler, device: torch.device
) -> ModelFile:
    """Return the model file. Its accuracy is the recall of modulated emissions in new scenes."""
    recipe, is_found = sampler.recipe, []
    batches = sampler.iterate_batches(RandomStreamId.VALIDATION, 0, device, 1)
    for batch in itertools.islice(batches, max(1, recipe.validation_frames // recipe.batch)):
        boxes = batch.boxes
        boxes = boxes.select((boxes.label != CARRIER_LABEL) & (boxes.label != SPUR_LABEL))
        cell, _, is_near = assign_cells(boxes)
        scores = network(*batch.spectrograms)[boxes.scene[:, None], layout.SCORE, cell]
        is_found.append(((scores > 0) & is_near).any(1))
    accuracy = {"fp32": round(torch.cat(is_found).float().mean().nan_to_num().item(), 5)}
    info = ModelInfo(
        DETECTOR,
        layout.DETECTOR_CLASSES,
        FINE_BINS,
        1,
        recipe=describe_recipe(recipe),
        accuracy=accuracy,
    )
    file = ModelFile.from_network(DETECTOR, info, network)
    # Storing the kernels in fp16 halves the file. They are loaded and run in fp32.
    kernels = {
        name: values.astype("f2") for name, values in file.weights.items() if values.ndim > 1
    }
    return replace(file, weights=file.weights | kernels)
