"""A client's local training."""

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from wser.errors import WserError
from wser.federated.frames import (
    AnyFrames,
    Shard,
    iterate_batches,
    load_frames,
    select_rows,
)
from wser.federated.model_runner import ModelRunner
from wser.federated.protocol.config import LocalTrainingConfig
from wser.federated.protocol.update import Update
from wser.federated.protocol.weights import Weights
from wser.federated.strategies.fedeamc import compute_class_weights
from wser.federated.strategies.fedeamr_cff import select_central_features
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import concatenate_frames
from wser.training.loss import LossConfig
from wser.training.sampling.generated import GeneratedFrameSampler
from wser.training.trainer import Trainer, fork_seeded_rng

_HOLD_OUT_STRIDE = 10


class LocalTrainer:
    def __init__(self, model_runner: ModelRunner) -> None:
        self.model_runner = model_runner
        self.is_cancelled = False  # set from another thread, to end training early
        self.optimiser_state: dict[str, dict[str, Tensor]] = {}  # by the optimiser's name

    def train(
        self,
        initial_weights: Weights,
        shard: Shard,
        config: LocalTrainingConfig,
        seed: Sequence[int],
    ) -> Update:
        """Train from `initial_weights`. The same seed gives the same update."""
        model_runner, rng = self.model_runner, RandomGenerator(seed)
        local_frames, held_out = shard.training, shard.validation
        if (
            config.report_accuracy
            and held_out is None
            and len(local_frames.label) >= _HOLD_OUT_STRIDE
        ):
            is_held_out = np.arange(len(local_frames.label)) % _HOLD_OUT_STRIDE == 0
            local_frames, held_out = (
                select_rows(local_frames, np.flatnonzero(rows))
                for rows in (~is_held_out, is_held_out)
            )
        if len(local_frames.label) < 2:
            raise WserError(
                f"local training requires at least 2 frames, got {len(local_frames.label)}"
            )
        model_runner.load(initial_weights)
        with fork_seeded_rng(seed, model_runner.device):
            self._fit(local_frames, shard.has_clean, config, rng)
        update = Update(model_runner.get_weights(), len(local_frames.label))
        if config.features_per_class:
            features, labels = (
                model_runner.extract_features(local_frames).numpy(),
                local_frames.label.numpy(),
            )
            selected_rows = select_central_features(features, labels, config.features_per_class)
            update = update._replace(features=features[selected_rows], labels=labels[selected_rows])
        if config.report_accuracy and held_out is not None and len(held_out.label):
            update = update._replace(
                accuracy=model_runner.evaluate(update.weights, held_out).accuracy
            )
        return update

    def _fit(
        self,
        local_frames: AnyFrames,
        has_clean: bool,
        config: LocalTrainingConfig,
        rng: RandomGenerator,
    ) -> None:
        model_runner = self.model_runner
        trainer = Trainer(
            model_runner.network,
            config.get_optimiser_config(),
            model_runner.device,
            has_clean,
            LossConfig.from_model(model_runner.info),
        )
        if config.fixed_statistics:
            trainer.freeze_batch_norm()
        if config.keep_optimiser:
            trainer.optimiser.load_state(self.optimiser_state.get(config.optimiser, {}))
        add_proximal_gradients = create_proximal_hook(model_runner.network, config.mu)
        steps = itertools.count()
        for _ in range(config.epochs):
            frames = self._add_rehearsal_frames(local_frames, config.rehearsal_share, rng)
            class_weights = None
            if config.balance_classes:
                class_weights = compute_class_weights(
                    frames.label, len(model_runner.info.classes)
                ).to(model_runner.device)
            order = rng.host.permutation(len(frames.label))
            for batch in iterate_batches(frames, order, config.batch, model_runner.device):
                if self.is_cancelled:
                    raise WserError("the client is stopping")
                if len(batch[0]) > 1:  # batch norm requires at least 2 frames
                    trainer.set_batch_norm_momentum(step_index := next(steps))
                    trainer.step(batch, step_index, class_weights, add_proximal_gradients)
        self.optimiser_state = (
            {config.optimiser: trainer.optimiser.get_state()} if config.keep_optimiser else {}
        )

    def _add_rehearsal_frames(
        self, local_frames: AnyFrames, rehearsal_fraction: float, rng: RandomGenerator
    ) -> AnyFrames:
        generated_count = round(
            len(local_frames.label) * rehearsal_fraction / (1 - rehearsal_fraction)
        )
        if not generated_count or not (sampler := self._rehearsal_sampler):
            return local_frames
        augmented = sampler.augment_stored_frames(rng, load_frames(local_frames))
        generated = sampler.generate_training_frames(rng, generated_count)
        return concatenate_frames([augmented, generated])

    @cached_property
    def _rehearsal_sampler(self) -> GeneratedFrameSampler | None:
        return GeneratedFrameSampler.from_model(self.model_runner.info)


def create_proximal_hook(network: nn.Module, mu: float) -> Callable[[], None]:
    """Return a function that adds the gradient of (μ/2)·‖w - w_t‖², for the current weights w_t."""
    anchors = [(parameter, parameter.detach().clone()) for parameter in network.parameters() if mu]

    @torch.no_grad()
    def add_gradients() -> None:
        for weight, anchor in anchors:
            if weight.grad is not None:
                weight.grad.add_(weight - anchor, alpha=mu)

    return add_gradients
