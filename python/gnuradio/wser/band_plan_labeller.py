"""The Band Plan Labeller block."""

from pathlib import Path

import numpy as np
import pmt
from gnuradio.wser.block import Items
from gnuradio.wser.stream_block import StreamBlock
from gnuradio.wser.tags import LABEL, RX_FREQ, Tag, split_at_tags

from wser.data.datasets.dataset import check_size
from wser.federated.client.band_plan import find_label, read_band_plan


class band_plan_labeller(StreamBlock):
    """Pass the Recognizer's frames of emissions centred in a listed band, tagged with its `label`.

    The file has lines of `low, high, label`, such as `88M, 108M, WBFM`.
    """

    def __init__(self, path: str | Path, frame_length: int = 1024) -> None:
        check_size(0, frame_length)
        self.band_plan = read_band_plan(path)
        super().__init__("band_plan_labeller", frame_length, [(np.complex64, frame_length)])

    def begin(self) -> None:
        self._label: str | None = None

    def process(self, items: Items, tags: list[Tag]) -> None:
        for run, run_tags in split_at_tags(len(items), tags, (RX_FREQ,)):
            centres_hz = [pmt.to_double(tag.value) for tag in run_tags if tag.key == RX_FREQ]
            if centres_hz:
                self._label = find_label(self.band_plan, centres_hz[-1])
            if self._label is None:
                continue
            if centres_hz:
                self.emit_tag(LABEL, self._label)
            for tag in run_tags:
                if tag.key != LABEL:
                    self.pass_tag(tag, self.emitted + tag.position - run.start)
            self.emit(items[run].copy())
