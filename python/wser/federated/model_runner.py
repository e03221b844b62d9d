"""One network instance that loads any weights to train or evaluate. Simulated clients share it."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from wser.errors import WserError
from wser.federated.frames import AnyFrames, iterate_batches, select_rows
from wser.federated.protocol.weights import Layout, Weights
from wser.nets.model_file import ModelFile, ModelInfo
from wser.nets.network import Network
from wser.nets.registry import build_network
from wser.training.score import Score, count_confusions
from wser.training.trainer import enable_folding_when_frozen

_EVALUATION_BATCH_SAMPLES = {"cpu": 2**14, "cuda": 2**19}


class ModelRunner:
    """The initial weights are random, from `seed`. It is not thread-safe."""

    def __init__(self, info: ModelInfo, device: str = "cpu", seed: int = 0) -> None:
        self.info = replace(info, accuracy={}, int8_ranges={})  # both depend on the weights
        self.device = torch.device(device)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = build_network(info.network, len(info.classes), info.frame_length, info.kernel)
        if not list(network.parameters()):
            raise WserError(f"{info.network} has no weights to average: fit it with `wser train`")
        self.network = network.to(self.device)
        enable_folding_when_frozen(self.network)
        self.layout = Layout(self.network)
        self.initial_weights = self.get_weights()

    def load(self, weights: Weights) -> None:
        values = self.layout.unflatten(weights)
        for name, tensor in self.network.state_dict().items():
            tensor.copy_(torch.tensor(values[name]))

    def get_weights(self) -> Weights:
        state = self.network.state_dict()
        return self.layout.flatten({name: value.cpu().numpy() for name, value in state.items()})

    def to_model_file(self, weights: Weights) -> ModelFile:
        return ModelFile(self.info.network, self.info, self.layout.unflatten(weights))

    def evaluate(self, weights: Weights, frames: AnyFrames) -> Score:
        self.load(weights)
        predictions, classes = predict_labels(self.network, frames, self.device), self.info.classes
        confusion = count_confusions(frames.label.numpy(), predictions.numpy(), len(classes) + 1)
        return Score.from_confusion(confusion, classes)

    def extract_features(self, frames: AnyFrames) -> Tensor:
        """Return the input of the classifier's head for each frame, with the loaded weights."""
        head_inputs: list[Tensor] = []
        head = self.network.classifier.head
        with head.register_forward_pre_hook(lambda _, inputs: head_inputs.append(inputs[0].cpu())):
            predict_labels(self.network, frames, self.device)
        return torch.cat(head_inputs)


@torch.no_grad()
def predict_labels(network: Network, frames: AnyFrames, device: torch.device) -> Tensor:
    """Return each frame's class index, or the class count where the logits are not finite."""
    network.eval()
    batch_size = max(
        1, _EVALUATION_BATCH_SAMPLES[device.type] // select_rows(frames, [0]).iq.shape[1]
    )
    batches = iterate_batches(frames, np.arange(len(frames.label)), batch_size, device)
    logits = torch.cat([network(rows)[0].cpu() for rows, _, _ in batches])
    return logits.argmax(1).where(logits.isfinite().all(1), logits.shape[1])
