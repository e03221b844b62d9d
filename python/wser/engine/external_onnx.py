"""Adapts a third-party ONNX classifier to the `classify` stage."""

import numpy as np
from scipy.special import softmax

from wser.engine.cpu import Array, create_session
from wser.errors import WserError
from wser.nets.model_file import ModelFile

_INPUT_DTYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
}
_MAX_FIXED_BATCH_SIZE = 65_536


class ExternalOnnxClassifier:
    """Maps frames [n, length, 2] to probabilities, whatever the graph's layout and batch size."""

    def __init__(self, file: ModelFile) -> None:
        self._info, self._session = file.info, create_session(file.graphs["classify"])
        (graph_input,) = self._session.get_inputs()
        batch_size, *sizes = graph_input.shape
        self._input_name, self._dtype = (
            graph_input.name,
            _INPUT_DTYPES.get(graph_input.type, np.float32),
        )
        self._batch_size = (
            min(batch_size, _MAX_FIXED_BATCH_SIZE) if isinstance(batch_size, int) else 0
        )
        self._shape = [norm if norm in (1, 2) else file.info.frame_length for norm in sizes]
        self._is_channels_first = self._shape.index(2) < self._shape.index(file.info.frame_length)
        probe = np.random.default_rng(0).standard_normal((3, file.info.frame_length, 2), np.float32)
        try:
            scores = self._compute_scores(self._scale_frames(probe))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise WserError(f"model {file.name} does not run on frames: {error}") from None
        if scores.shape != (len(probe), class_count := len(file.info.classes)):
            raise WserError(
                f"model {file.name} gives {scores.size // len(probe)} numbers for a frame, "
                f"but has {class_count} class names"
            )
        self._outputs_logits = scores.min() < 0 or not np.allclose(scores.sum(1), 1, atol=0.01)

    def __call__(self, frames: Array) -> Array:
        is_valid = np.isfinite(frames).all((1, 2)) & frames.any((1, 2))
        probabilities = np.full((len(frames), len(self._info.classes)), np.nan, np.float32)
        if is_valid.any():
            scores = self._compute_scores(self._scale_frames(frames[is_valid]))
            probabilities[is_valid] = softmax(scores, 1) if self._outputs_logits else scores
        probabilities[~np.isfinite(probabilities).all(1)] = 1 / len(self._info.classes)
        return probabilities

    def _scale_frames(self, frames: Array) -> Array:
        if self._info.scaling == "none":
            return frames
        power = np.einsum("ijk,ijk->ij", frames, frames, dtype=np.float64)
        is_unit_sum = self._info.scaling == "unit_sum"
        norm = np.sqrt(power).sum(1) if is_unit_sum else np.sqrt(power.mean(1))
        return frames / norm[:, None, None]

    def _compute_scores(self, frames: Array) -> Array:
        count, batch_size = len(frames), self._batch_size or len(frames)
        inputs = (frames.swapaxes(1, 2) if self._is_channels_first else frames).astype(self._dtype)
        padded = np.resize(inputs, (count + -count % batch_size, *self._shape))
        parts = [
            self._session.run(None, {self._input_name: padded[start : start + batch_size]})[0]
            for start in range(0, count, batch_size)
        ]
        return np.concatenate(parts).reshape(len(padded), -1)[:count].astype(np.float32)
