"""The training step, shared by `wser train` and federated clients."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wser.dsp.scaling import scale_to_unit_power, to_iq_channels
from wser.engine.stages import fold_network
from wser.errors import WserError
from wser.nets.layers import ACBlock
from wser.nets.network import Network
from wser.signals.source import Frames
from wser.training.gradients import enable_matmul_weight_gradients
from wser.training.loss import DEFAULT_LOSS, LossConfig, compute_joint_loss
from wser.training.optimisers.config import OptimiserConfig
from wser.training.optimisers.muon import has_fast_bfloat16
from wser.training.optimisers.optimiser import Optimiser

Batch = tuple[Tensor, Tensor, Tensor]  # scaled frames, clean targets and labels


def split_into_batches(frames: Frames, batch_size: int) -> list[Batch]:
    """Scale each frame to unit power, and its clean target by the same gain."""
    noisy, gain, is_valid = scale_to_unit_power(to_iq_channels(frames.iq))
    clean = torch.where(is_valid, to_iq_channels(frames.clean) / gain, 0.0)
    return list(
        zip(*(column.split(batch_size) for column in (noisy, clean, frames.label)), strict=True)
    )


@contextmanager
def fork_seeded_rng(seed: Sequence[int], device: torch.device) -> Iterator[None]:
    """Seed torch's global generators, which dropout uses, and restore them on exit."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch_seed = int(np.random.default_rng(seed).integers(2**63))
        torch.default_generator.manual_seed(torch_seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index or 0].manual_seed(torch_seed)
        yield


class Trainer:
    """Updates `network` in place. Unless `has_clean`, its enhancer is frozen."""

    def __init__(
        self,
        network: Network,
        optimiser_config: OptimiserConfig,
        device: torch.device,
        has_clean: bool,
        loss_config: LossConfig = DEFAULT_LOSS,
        teacher: Network | None = None,
    ) -> None:
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        network.train().requires_grad_(True)
        if network.enhancer is not None and not has_clean:
            network.enhancer.eval().requires_grad_(False)
        if device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX2":
            enable_matmul_weight_gradients(network)
        self.network, self.optimiser = network, Optimiser(network, optimiser_config)
        self._loss_config, self._has_clean = loss_config, has_clean
        self._teacher = teacher and fold_network(teacher).to(device)
        self._norms = [
            layer
            for layer in network.modules()
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)
        ]
        self._autocast = torch.autocast(device.type, torch.bfloat16, has_fast_bfloat16(device))

    def freeze_batch_norm(self) -> None:
        """Normalise by the running statistics, and stop updating them."""
        for norm in self._norms:
            norm.eval()

    def set_batch_norm_momentum(self, step_index: int) -> None:
        """Average the statistics cumulatively for 10 steps, then use a momentum of 0.1."""
        for norm in self._norms:
            norm.momentum = 1 / min(step_index + 1, 10)

    def step(
        self,
        batch: Batch,
        step_index: int,
        class_weights: Tensor | None = None,
        add_gradients: Callable[[], None] = lambda: None,
    ) -> float:
        """Train on `batch`, and return its loss. `add_gradients` adds a regulariser's gradients."""
        noisy, clean, labels = batch
        with self._autocast:
            logits, enhanced = self.network(noisy)
            teacher_probabilities = (
                self._teacher(noisy)[0].float().softmax(1) if self._teacher else None
            )
        loss = compute_joint_loss(
            logits,
            labels,
            enhanced if self._has_clean else None,
            clean,
            self._loss_config,
            class_weights,
            teacher_probabilities,
        )
        if not math.isfinite(loss_value := loss.item()):
            raise WserError(f"training diverged at step {step_index}: lower learning_rate")
        self.network.zero_grad()
        loss.backward()
        add_gradients()
        self.optimiser.step(step_index)
        return loss_value


def enable_folding_when_frozen(network: Network) -> None:
    """Run each three-tap ACBlock as one convolution while its batch norms are in eval mode.

    The output and the gradients equal those of the three branches.
    """

    def patch_forward(block: ACBlock) -> None:
        unfolded_forward = block.forward

        def forward(x: Tensor) -> Tensor:
            if block.bn1.training:
                return unfolded_forward(x)
            with torch.autocast(x.device.type, enabled=False):
                kernel, bias = block.compute_kernel_and_bias()
            kernel = kernel[:, :, None].contiguous(memory_format=torch.channels_last)
            return functional.conv2d(x, kernel, bias, (1, block.stride), (0, 1)).relu_()

        block.forward = forward  # type: ignore[method-assign]

    for layer in network.modules():
        if isinstance(layer, ACBlock) and layer.pad == 1:
            patch_forward(layer)
