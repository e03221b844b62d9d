"""The flowgraph of `wser demo`: Framer, Enhancer and Classifier."""

from typing import Any, NamedTuple

import gnuradio.blocks as blocks
import gnuradio.gr as gr
import numpy as np
from gnuradio.wser.block import Items
from gnuradio.wser.classifier import classifier
from gnuradio.wser.enhancer import enhancer
from gnuradio.wser.messages import to_dict
from gnuradio.wser.wser_python import framer

from wser.engine.model import Model


class DemoResult(NamedTuple):
    model: Model
    enhanced: Items  # like the signals
    decisions: list[dict[str, Any]]  # one for each signal


def denoise_and_classify(signals: Items, device: str, precision: str, threads: int) -> DemoResult:
    """Stream complex64 [signals, frames, frame length] through the blocks."""
    _, window, length = signals.shape
    enhancer_block = enhancer("wsernet", device, precision, threads, length)
    classifier_block = classifier("wsernet", device, precision, threads, window, length)
    top, enhanced, store = gr.top_block(), blocks.vector_sink_c(length), blocks.message_debug()
    top.connect(
        blocks.vector_source_c(signals.ravel()), framer(length), enhancer_block, classifier_block
    )
    top.connect(enhancer_block, enhanced)
    top.msg_connect(classifier_block, "decisions", store, "store")
    top.handle_sigint = False  # otherwise Ctrl-C would end run() without an exception
    try:
        top.run()
    finally:
        top.stop()
        top.wait()
    if error := enhancer_block.error or classifier_block.error:
        raise error
    return DemoResult(
        classifier_block.model,
        np.array(enhanced.data(), np.complex64).reshape(signals.shape),
        [to_dict(store.get_message(index)) for index in range(store.num_messages())],
    )
