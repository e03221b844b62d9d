"""A transport-independent client: it loads global models, and trains on request."""

import zlib
from collections.abc import Callable

from wser.errors import WserError
from wser.federated.client.local_trainer import LocalTrainer
from wser.federated.frames import Shard
from wser.federated.model_runner import ModelRunner
from wser.federated.protocol.compression import decode_weights
from wser.federated.protocol.config import LocalTrainingConfig
from wser.federated.protocol.message import Message, get_field
from wser.federated.protocol.weights import Weights
from wser.federated.transports import ClientStatus
from wser.recipes import parse_recipe


class Node:
    def __init__(
        self,
        name: str,
        model_runner: ModelRunner,
        get_shard: Callable[[], Shard],
        shares_features: bool = False,
    ) -> None:
        self.name, self.local_trainer, self._get_shard = name, LocalTrainer(model_runner), get_shard
        self._shares_features = shares_features
        self.weights, self.model_digest = model_runner.initial_weights, ""

    def is_ready(self) -> bool:
        return True

    def on_model(self, weights: Weights, round_number: int) -> None:
        """Called with each new global model, the result of round `round_number`."""

    def set_training_cancelled(self, is_cancelled: bool) -> None:
        self.local_trainer.is_cancelled = is_cancelled

    def get_client_status(self) -> ClientStatus:
        return ClientStatus(self.is_ready(), self.model_digest, self._shares_features)

    def handle_request(self, request: Message) -> Message:
        try:
            self._load_model(request)
            return self.train(request) if "training" in request.header else Message({})
        except WserError as error:
            return Message({"error": str(error)})

    def _load_model(self, request: Message) -> None:
        digest = get_field(request.header, "model", str)
        if digest == self.model_digest:
            return
        arrays = request.load_arrays()
        weights = decode_weights(arrays, self.weights)
        if "codes" in arrays and weights.compute_digest() != digest:
            raise WserError("the compressed delta's base model is not this client's model")
        self.on_model(weights, get_field(request.header, "rounds_done", int))
        self.weights, self.model_digest = weights, digest

    def train(self, request: Message) -> Message:
        header = request.header
        config = parse_recipe(LocalTrainingConfig, get_field(header, "training", dict))
        if config.features_per_class and not self._shares_features:
            raise WserError("this client does not share features")
        round_number = get_field(header, "rounds_done", int) + 1
        seed = (
            abs(get_field(header, "seed", int)),
            abs(round_number),
            zlib.crc32(self.name.encode()),
        )
        update = self.local_trainer.train(self.weights, self._get_shard(), config, seed)
        return update.to_message(
            round_number, self.weights if get_field(header, "compress", bool) else None
        )
