"""Partitioning of generated frames among simulated clients."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.data.datasets.splits import StratifiedSplitter
from wser.errors import WserError, make_unknown_name_error
from wser.federated.frames import Shard, select_rows
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import DataRecipe, Frames, FrameSource, concatenate_frames

PARTITIONS = ("iid", "dirichlet", "snr", "channel")
_MAX_DIRICHLET_DRAWS = 100
_FRAMES_PER_DRAW = 4096
# Each client's carrier offset and Doppler shift are the recipe's, times a factor in this range.
_MIN_FACTOR, _MAX_FACTOR = 0.25, 6

Rows = NDArray[np.int64]


class PartitionedDataset(NamedTuple):
    shards: list[Shard]
    validation: Frames
    test: Frames


def partition_frames(
    recipe: DataRecipe,
    frame_count: int,
    client_count: int,
    partition: str = "iid",
    seed: int = 0,
    alpha: float = 0.5,
    min_frame_count: int = 2,
) -> PartitionedDataset:
    """Generate `frame_count` frames, split them 72/8/20, and partition them among the clients.

    The Dirichlet partition gives each client at least `min_frame_count` training frames.
    """
    if partition not in PARTITIONS:
        raise make_unknown_name_error("partition", partition, PARTITIONS)
    rng, client_indices = (
        np.random.default_rng(seed),
        _assign_contiguously(frame_count, client_count),
    )
    recipes = [recipe]
    if partition == "channel":
        recipes = [_randomise_channel(recipe, rng) for _ in range(client_count)]
    counts = np.bincount(_assign_contiguously(frame_count, len(recipes)))
    generated = concatenate_frames(
        _generate_frames(client_recipe, count, (seed, index))
        for index, (client_recipe, count) in enumerate(zip(recipes, counts.tolist(), strict=False))
    )
    label, snr_db = generated.label.numpy(), generated.snr_db.numpy()
    # All cells form one stratum, so that a small simulation also has every split.
    split, zeros = np.empty(frame_count, np.uint8), np.zeros(frame_count, np.float32)
    split[np.lexsort((snr_db, label))] = StratifiedSplitter().assign_splits(
        zeros.astype(int), zeros
    )
    training, validation, test = (np.flatnonzero(split == part) for part in range(3))
    if partition == "dirichlet":
        client_indices = assign_by_dirichlet(
            label, (training, validation), client_count, alpha, min_frame_count, rng
        )
    elif partition != "channel":
        rank = snr_db if partition == "snr" else np.zeros(frame_count)
        client_indices = assign_evenly(rank, (training, validation), client_count, rng)
    if np.bincount(client_indices[training], minlength=client_count).min() < 2 or not len(
        validation
    ):
        raise WserError(
            f"{frame_count:,} frames are too few for {client_count} clients: raise --frames"
        )
    shards = [
        Shard(
            select_rows(generated, training[client_indices[training] == client]),
            recipe.has_clean,
            select_rows(generated, validation[client_indices[validation] == client]),
        )
        for client in range(client_count)
    ]
    return PartitionedDataset(
        shards, select_rows(generated, validation), select_rows(generated, test)
    )


def _assign_contiguously(count: int, group_count: int) -> Rows:
    """Return a group index for each of `count` rows. Group sizes differ by at most 1."""
    return np.arange(count) * group_count // max(count, 1)


def _generate_frames(recipe: DataRecipe, count: int, seed: tuple[int, int]) -> Frames:
    source, rng = FrameSource(recipe), RandomGenerator(seed)
    starts = range(0, count, _FRAMES_PER_DRAW)
    return concatenate_frames(
        source.generate_mixed_frames(rng, min(_FRAMES_PER_DRAW, count - start)) for start in starts
    )


def _randomise_channel(recipe: DataRecipe, rng: np.random.Generator) -> DataRecipe:
    offset, doppler = np.exp(rng.uniform(np.log(_MIN_FACTOR), np.log(_MAX_FACTOR), 2)).tolist()
    channel = replace(
        recipe.channel,
        carrier_offset_hz=offset * recipe.channel.carrier_offset_hz,
        doppler_hz=doppler * recipe.channel.doppler_hz,
    )
    return replace(recipe, channel=channel)


def assign_evenly(
    rank: NDArray[np.floating],
    splits: tuple[Rows, Rows],
    client_count: int,
    rng: np.random.Generator,
) -> Rows:
    """Return each row's client: equal parts of each split, sorted by `rank` with random ties."""
    client_indices = np.zeros(len(rank), np.int64)
    for rows in map(rng.permutation, splits):
        client_indices[rows[np.argsort(rank[rows], kind="stable")]] = _assign_contiguously(
            len(rows), client_count
        )
    return client_indices


def assign_by_dirichlet(
    label: Rows,
    splits: tuple[Rows, Rows],
    client_count: int,
    alpha: float,
    min_frame_count: int,
    rng: np.random.Generator,
) -> Rows:
    client_indices = np.zeros(len(label), np.int64)
    for _ in range(_MAX_DIRICHLET_DRAWS):
        for class_index in np.unique(label):
            edges = rng.dirichlet(np.full(client_count, alpha)).cumsum()[:-1]
            for split in splits:
                rows = split[label[split] == class_index]
                client_indices[rows] = np.searchsorted(
                    edges, (np.arange(len(rows)) + 0.5) / len(rows)
                )
        if np.bincount(client_indices[splits[0]], minlength=client_count).min() >= min_frame_count:
            return client_indices
    raise WserError(
        f"no Dirichlet draw gives every client a batch of {min_frame_count}: "
        "raise --frames or --alpha, or lower --batch"
    )
