"""From a recipe to labelled frames, and to a dataset file."""

import json
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import torch

from wser.data.datasets import DatasetWriter, LabelledFrames
from wser.data.datasets.dataset import check_size
from wser.errors import WserError
from wser.signals.random_generator import RandomGenerator, RandomStreamId
from wser.signals.source import DataRecipe, FrameSource

# Fixed, as a batch's seed is its index. Sized for the CPU's cache and the GPU's launch latency.
_BATCH_SAMPLES = {"cpu": 2**17, "cuda": 2**21}


def count_frames(recipe: DataRecipe) -> int:
    return len(recipe.classes) * len(recipe.snrs_db) * recipe.frames_per_cell


def generate_frames(
    recipe: DataRecipe,
    device: str = "cpu",
    threads: int = 1,
    use: RandomStreamId = RandomStreamId.DATASET,
) -> Iterator[LabelledFrames]:
    """Yield a recipe's frames by class, then by SNR. `threads` batches are made at a time."""
    source, frames_per_cell = FrameSource(recipe), recipe.frames_per_cell
    snrs_db = torch.tensor(recipe.snrs_db, dtype=torch.float32, device=device)
    frames_per_class = len(snrs_db) * frames_per_cell
    batch_size = _BATCH_SAMPLES[snrs_db.device.type] // recipe.frame_length

    def generate_batch(label: int, first_row: int) -> LabelledFrames:
        rows = torch.arange(first_row, min(first_row + batch_size, frames_per_class), device=device)
        rng = RandomGenerator((recipe.seed, use, label, first_row), device)
        frames = source.generate_class_frames(label, rng, snrs_db[rows // frames_per_cell, None])
        clean = frames.clean.cpu().numpy() if recipe.has_clean else None
        iq, labels, snr_db = (
            column.cpu().numpy() for column in (frames.iq, frames.label, frames.snr_db)
        )
        return LabelledFrames(recipe.classes, iq, labels, snr_db, clean)

    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[LabelledFrames]] = deque()
        for label in range(len(recipe.classes)):
            for first_row in range(0, frames_per_class, batch_size):
                pending.append(pool.submit(generate_batch, label, first_row))
                if len(pending) > threads:
                    yield pending.popleft().result()
        yield from (future.result() for future in pending)


@contextmanager
def _use_one_torch_thread() -> Iterator[None]:
    """The partition of a tensor among torch's threads changes the rounding."""
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous_thread_count)


def write_dataset(
    recipe: DataRecipe,
    path: Path,
    device: str = "cpu",
    threads: int = 1,
    overwrite: bool = False,
    on_progress: Callable[[int], None] = lambda frames: None,
) -> None:
    """Write a recipe's frames. The file is bit-identical for any number of `threads`."""
    stored_recipe = asdict(
        replace(recipe, audio=recipe.audio and Path(recipe.audio).name)
    )  # no local path
    attributes: dict[str, str | float] = {
        "recipe": json.dumps(stored_recipe),
        "seed": recipe.seed,
        "occupancy": recipe.occupancy,
    }
    if recipe.has_clean:
        attributes["sample_rate"] = float(recipe.sample_rate)
    writer = DatasetWriter(path, recipe.classes, attributes, recipe.split, overwrite)
    check_size(count_frames(recipe), recipe.frame_length)
    with _use_one_torch_thread(), writer:
        required_bytes = count_frames(recipe) * recipe.frame_length * 8 * (1 + recipe.has_clean)
        if required_bytes > (free_bytes := shutil.disk_usage(writer.path.parent).free):
            raise WserError(
                f"{path} needs {required_bytes / 1e9:.2f} GB, and its disk has "
                f"{free_bytes / 1e9:.2f} GB free: lower --frames-per-cell"
            )
        for frames in generate_frames(recipe, device, threads):
            writer.append(frames)
            on_progress(writer.count)
