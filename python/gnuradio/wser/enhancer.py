"""The Enhancer block."""

from pathlib import Path

import numpy as np
from gnuradio.wser._runtime.model_block import ModelBlock
from gnuradio.wser._runtime.model_swap import ModelSwap
from gnuradio.wser.block import Items
from gnuradio.wser.tags import ENHANCED_BY, Tag

from wser.engine.model import load


class enhancer(ModelBlock):
    """Denoise complex frames, keeping their scale.

    The first frame, and the first after each `model` message is applied, is tagged `enhanced_by`
    with the hash of the weights. `frame_length`, if given, must be the model's. The other
    arguments are those of `wser.load`.
    """

    def __init__(
        self,
        model: str | Path = "wsernet",
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        frame_length: int | None = None,
    ) -> None:
        loaded = load(model, device, precision, threads)
        loaded.enhance(
            np.empty((0, loaded.frame_length), np.complex64)
        )  # raises without an enhancer
        super().__init__("enhancer", loaded, frame_length, [(np.complex64, loaded.frame_length)])
        self._swap = ModelSwap(self, loaded, precision, threads)

    def begin(self) -> None:
        self._tagged_hash = ""

    def process(self, items: Items, tags: list[Tag]) -> None:
        self.model = self._swap.get_latest_enhancer_model(self.model)
        if self.model.weights_hash != self._tagged_hash:
            self._tagged_hash = self.model.weights_hash
            self.emit_tag(ENHANCED_BY, self._tagged_hash)
        self.pass_tags(tags)
        self.emit(self.model.enhance(items))
