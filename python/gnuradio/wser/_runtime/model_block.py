"""The base of blocks that run a model on frames."""

from typing import Any

import numpy as np
from gnuradio.wser.stream_block import BATCH_SAMPLES, StreamBlock

from wser.engine.model import Model
from wser.errors import WserError

_GPU_BATCH_SAMPLES = 2**20


class ModelBlock(StreamBlock):
    def __init__(self, name: str, model: Model, frame_length: int | None, out_sig: Any) -> None:
        if frame_length not in (None, model.frame_length):
            raise WserError(
                f"frame_length is {frame_length}, but model {model.name} takes frames of "
                f"{model.frame_length} samples: set it, and the Framer's, to {model.frame_length}"
            )
        batch_samples = BATCH_SAMPLES if model.device == "cpu" else _GPU_BATCH_SAMPLES
        super().__init__(name, model.frame_length, out_sig, batch_samples)
        self.model = model
        model(np.ones((1, model.frame_length), np.complex64))  # the first call is slow
        self.log.info(f"running {model!r}")
