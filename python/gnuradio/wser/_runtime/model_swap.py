"""A block's `model` port: new models are loaded in a thread, and applied between two batches."""

import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from gnuradio.wser.block import Block
from gnuradio.wser.messages import Pmt, to_dict

from wser.engine.model import Model, load
from wser.errors import WserError
from wser.nets.model_file import ModelFile, read_model

# An Enhancer's recent models. Their files may be replaced before a Classifier reaches their frames.
_enhancer_files: deque[tuple[str, ModelFile]] = deque(maxlen=16)
_lock = threading.Lock()


class ModelSwap:
    """`precision` and `threads` are the block's arguments.

    A new model must have the classes of `initial_model`, or any that include `required_class`.
    """

    def __init__(
        self,
        block: Block,
        initial_model: Model,
        precision: str,
        threads: int | None,
        required_class: str | None = None,
    ) -> None:
        self._block, self._initial_model, self._precision, self._threads = (
            block,
            initial_model,
            precision,
            threads,
        )
        self._required_class = required_class
        self._loader = ThreadPoolExecutor(1, "wser-swap")
        self._load_future: Future[None] | None = None
        self._latest: tuple[Model, ModelFile | None] = initial_model, None
        block.add_handler("model", self._handle_model_message)

    def get_latest_model(self, current_model: Model) -> Model:
        """Return the model for the next batch."""
        return self._switch_model(current_model, self._latest[0])

    def get_latest_enhancer_model(self, current_model: Model) -> Model:
        """Like `get_latest_model`, and register the model's file for a downstream Classifier."""
        model, file = self._latest
        if file and model.weights_hash != current_model.weights_hash:
            with _lock:
                _enhancer_files.append((model.weights_hash, file))
        return self._switch_model(current_model, model)

    def find_enhancer_model(self, current_model: Model, weights_hash: str) -> Model | None:
        """Return the model with an Enhancer's `weights_hash`, or None if it is unknown."""
        for model in (current_model, self._latest[0], self._initial_model):
            if model.weights_hash == weights_hash:
                return self._switch_model(current_model, model)
        with _lock:
            file = dict(_enhancer_files).get(weights_hash)
        return (
            self._switch_model(current_model, self._load_compatible_model(file)) if file else None
        )

    def _switch_model(self, current_model: Model, model: Model) -> Model:
        if model.weights_hash == current_model.weights_hash:
            return current_model
        self._block.log.info(f"swapped in weights {model.weights_hash}, in {model.precision}")
        return model

    def _handle_model_message(self, message: Pmt) -> None:
        path = to_dict(message, path=str)["path"]
        if self._load_future:
            self._load_future.cancel()  # only the latest matters
        self._load_future = self._loader.submit(self._load_latest, path)

    def _load_latest(self, path: str) -> None:
        with self._block.log_errors("a new model"):
            file = read_model(path)
            if file.weights_hash != self._latest[0].weights_hash:
                self._latest = self._load_compatible_model(file), file

    def _load_compatible_model(self, file: ModelFile) -> Model:
        initial_model, info = self._initial_model, file.info
        for field in ("classes", "frame_length", "occupancy"):
            is_exempt = field == "classes" and self._required_class in info.classes
            if not is_exempt and getattr(info, field) != getattr(initial_model.info, field):
                raise WserError(
                    f"{file.name} differs from model {initial_model.name} in its {field}"
                )
        if initial_model.has_enhancer and not file.has_enhancer:
            raise WserError(f"{file.name} has no enhancer, unlike model {initial_model.name}")
        # A federation's models are calibrated but not measured, and must not slow the stream.
        is_unmeasured = info.int8_ranges and not info.accuracy
        precision = initial_model.precision if is_unmeasured else self._precision
        model = load(file, initial_model.device, precision, self._threads)
        model(np.ones((1, model.frame_length), np.complex64))  # the first call is slow
        return model
