"""The Classifier block."""

from pathlib import Path

import gnuradio.gr as gr
import numpy as np
import pmt
from gnuradio.wser._runtime.model_block import ModelBlock
from gnuradio.wser._runtime.model_swap import ModelSwap
from gnuradio.wser.block import Items
from gnuradio.wser.tags import ENHANCED_BY, RETUNE_KEYS, SKIPPED, Tag, split_at_tags

from wser.engine.model import load
from wser.errors import WserError
from wser.sensing.decisions import DEFAULT_WINDOW, Decision, DecisionAggregator

_OUTPUT_BUFFER = 2**14  # vectors; whole pages for any number of classes, or GNU Radio warns


class classifier(ModelBlock):
    """Label complex frames: a `decisions` message for each `window` of them.

    The optional output has each frame's probabilities, in the order of `model.classes`.
    A `model` message replaces the model; after an Enhancer, at the same frame as there.
    `frame_length`, if given, must be the model's. The other arguments are those of `wser.load`.
    """

    def __init__(
        self,
        model: str | Path = "wsernet",
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        window: int = DEFAULT_WINDOW,
        frame_length: int | None = None,
    ) -> None:
        loaded_model = load(model, device, precision, threads)
        self._decider, self._window = DecisionAggregator(loaded_model.info, window), window
        probabilities = gr.py_io_signature(0, 1, [(np.float32, len(loaded_model.classes))])
        super().__init__("classifier", loaded_model, frame_length, probabilities)
        self.set_min_output_buffer(0, _OUTPUT_BUFFER)
        self._publish_decision = self.add_publisher("decisions")
        self._swap = ModelSwap(self, loaded_model, precision, threads)
        self._has_upstream_enhancer = self._has_warned = False

    def set_window(self, window: int) -> None:
        """Change the number of frames in a decision. A bad number is logged and ignored."""
        with self.log_errors("a new window"):
            self._decider.set_window(window)
            self._window = window

    def begin(self) -> None:
        self._decider, self._has_upstream_enhancer = (
            DecisionAggregator(self.model.info, self._window),
            False,
        )

    def process(self, items: Items, tags: list[Tag]) -> None:
        probabilities = self._classify(items, tags)
        for run, run_tags in split_at_tags(len(items), tags, (*RETUNE_KEYS, SKIPPED)):
            if any(tag.key in RETUNE_KEYS for tag in run_tags):
                self._publish(self._decider.flush())
            self._decider.skip(
                sum(pmt.to_long(tag.value) for tag in run_tags if tag.key == SKIPPED)
            )
            self._publish(self._decider.push(items[run], probabilities[run]))
        self.pass_tags(tags)
        self.emit(probabilities)

    def finish(self) -> None:
        self._publish(self._decider.flush())

    def close(self) -> None:
        if not self.error:
            self.finish()

    def _classify(self, frames: Items, tags: list[Tag]) -> Items:
        parts = []
        for run, run_tags in split_at_tags(len(frames), tags, (ENHANCED_BY,)):
            for weights_hash in (str(tag.value) for tag in run_tags if tag.key == ENHANCED_BY):
                self._use_enhancer_model(weights_hash)
            if self._has_upstream_enhancer:
                parts.append(self.model.classify(frames[run]))
            else:
                self.model = self._swap.get_latest_model(self.model)
                parts.append(self.model(frames[run]).probabilities)
        return np.concatenate(parts)

    def _use_enhancer_model(self, weights_hash: str) -> None:
        if not (model := self._swap.find_enhancer_model(self.model, weights_hash)):
            raise WserError(
                f"the Enhancer before this Classifier runs another model than {self.model.name}"
                f" (weights {weights_hash}, not {self.model.weights_hash}): give both the same"
            )
        self.model, self._has_upstream_enhancer = model, True

    def _publish(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            self._publish_decision(decision)
        if self._decider.saw_out_of_distribution_input and not self._has_warned:
            self._has_warned = True
            self.log.warn(
                f"this input is noise, or is not tuned as model {self.model.name} expects, so its "
                "label is unknown. For a radio or a recording, use the Recognizer, or put a Tuner "
                "before the Framer and use model air"
            )
