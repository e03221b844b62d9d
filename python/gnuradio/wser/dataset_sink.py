"""The Dataset Sink block."""

import math
from pathlib import Path

import gnuradio.blocks as blocks
import gnuradio.gr as gr
import numpy as np
import pmt
from gnuradio.wser.block import Items
from gnuradio.wser.stream_block import StreamBlock
from gnuradio.wser.tags import LABEL, SNR_DB, Tag, split_at_tags

from wser.data.datasets import DatasetWriter, LabelledFrames
from wser.data.datasets.dataset import check_size
from wser.errors import WserError
from wser.nets.model_file import read_model


class dataset_sink(gr.hier_block2):
    """Write frames to a dataset file, under their `label` and `snr_db` tags.

    clean:     adds an input for the clean frames.
    label:     the class of frames before the first `label` tag.
    recording: write as the frames arrive, and keep them however the flowgraph ends. Otherwise the
               file appears, or with `overwrite` replaces an older one, only if the stream ends.
    model:     the one that a Tuner tuned these frames for, if any.
    """

    def __init__(
        self,
        path: str | Path,
        frame_length: int = 128,
        clean: bool = False,
        label: str = "",
        recording: bool = True,
        overwrite: bool = False,
        model: str | Path = "",
    ) -> None:
        check_size(0, frame_length)
        if recording and overwrite:
            raise WserError("a recording never replaces a file: turn Overwrite or Recording off")
        if Path(path).expanduser().is_file() and not overwrite:
            raise WserError(
                f"{path} exists: choose another name" + ", or Overwrite" * (not recording)
            )
        attributes: dict[str, str | float] = (
            {"occupancy": read_model(model).info.occupancy} if model else {}
        )
        writer = DatasetWriter(path, (), attributes, overwrite=overwrite, in_place=recording)
        item_size, input_count = gr.sizeof_gr_complex * frame_length, 1 + clean
        super().__init__(
            "dataset_sink",
            gr.io_signature(input_count, input_count, item_size),
            gr.io_signature(0, 0, 0),
        )
        self._interleaver = blocks.streams_to_vector(item_size, input_count)
        self._sink = _Sink(writer, frame_length, clean, label.strip(), recording)
        for port in range(input_count):
            self.connect((self, port), (self._interleaver, port))
        self.connect(self._interleaver, self._sink)

    @property
    def error(self) -> Exception | None:
        return self._sink.error

    def frames(self) -> int:
        """Return the number of frames written so far."""
        return self._sink.writer.count

    def set_label(self, label: str) -> None:
        """Give the frames from now on this class. An empty one is ignored."""
        self._sink.label = label.strip() or self._sink.label


class _Sink(StreamBlock):
    def __init__(
        self, writer: DatasetWriter, frame_length: int, clean: bool, label: str, recording: bool
    ) -> None:
        super().__init__("dataset_sink", frame_length * (1 + clean))
        self.writer, self.label, self._snr_db = writer, label, math.nan
        self._frame_length, self._has_clean, self._recording = frame_length, clean, recording

    def begin(self) -> None:
        self.writer.open()

    def process(self, items: Items, tags: list[Tag]) -> None:
        classes: dict[str, int] = {}
        label, snr_db = np.empty(len(items), np.int64), np.empty(len(items), np.float32)
        for run, run_tags in split_at_tags(len(items), tags, (LABEL, SNR_DB)):
            for tag in run_tags:
                self._apply_tag(tag)
            if not self.label:
                raise WserError("these frames have no `label` tag: set the Dataset Sink's Label")
            label[run], snr_db[run] = classes.setdefault(self.label, len(classes)), self._snr_db
        frames = items.reshape(len(items), -1, self._frame_length)
        clean = frames[:, 1] if self._has_clean else None
        self.writer.append(LabelledFrames(tuple(classes), frames[:, 0], label, snr_db, clean))
        if self._recording:
            self.writer.flush()

    def finish(self) -> None:
        self.writer.commit()

    def close(self) -> None:
        if self._recording and self.writer.count and not self.error:
            self.writer.commit()
        elif self.writer.is_open and not self._recording:
            self.log.warn(f"stopped before the stream's end: {self.writer.path} is not written")
        self.writer.abandon()

    def _apply_tag(self, tag: Tag) -> None:
        if tag.key == LABEL:
            if not pmt.is_symbol(tag.value):
                raise WserError(f"a `label` tag must hold a class's name, not {tag.value}")
            self.label = str(tag.value)
        elif tag.key == SNR_DB:
            if not (pmt.is_real(tag.value) or pmt.is_integer(tag.value)):
                raise WserError(f"an `snr_db` tag must hold a number, not {tag.value}")
            self._snr_db = pmt.to_double(tag.value)
