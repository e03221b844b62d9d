"""The Dataset Source block."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from gnuradio.wser.block import Block, Items
from gnuradio.wser.stream_block import BATCH_SAMPLES
from gnuradio.wser.tags import LABEL, SNR_DB

from wser.data.datasets import open_dataset
from wser.errors import WserError


class dataset_source(Block):
    """Stream a dataset file of any format as frames, tagged `label` and `snr_db` where they change.

    `split`, `snr_db` (lowest, highest) and `classes` choose frames. `frame_length`, if given, must
    be the file's. `clean` adds an output of the clean frames.
    """

    def __init__(
        self,
        path: str | Path,
        split: str = "all",
        snr_db: tuple[float, float] | None = None,
        classes: Sequence[str] | None = None,
        shuffle: bool = False,
        repeat: bool = False,
        frame_length: int | None = None,
        clean: bool = False,
    ) -> None:
        self.dataset = dataset = open_dataset(path)
        if frame_length not in (None, dataset.frame_length):
            raise WserError(
                f"{path} has frames of {dataset.frame_length} samples, not {frame_length}: "
                "set Frame length to match"
            )
        if clean and not dataset.has_clean:
            raise WserError(f"{path} has no clean frames: turn the clean output off")
        self._rows = dataset.select_rows(split, snr_db, classes or None)
        if not len(self._rows):
            raise WserError(f"{path} has no frames of that split, SNR and class")
        frames = [(np.complex64, dataset.frame_length)] * (1 + clean)
        super().__init__("dataset_source", out_sig=frames)
        self._batch_size = max(1, BATCH_SAMPLES // dataset.frame_length)
        self.set_min_output_buffer(2 * self._batch_size)
        self._shuffle_rng, self._repeat = np.random.default_rng(0) if shuffle else None, repeat
        self._next_row_index = 0

    def begin(self) -> None:
        self._last_tag_values: dict[str, float] = {}

    def advance(self, inputs: Sequence[Items]) -> bool:
        if self._next_row_index == len(self._rows):
            self._next_row_index = 0
            if not self._repeat:
                return False
        if self._shuffle_rng and not self._next_row_index:
            self._shuffle_rng.shuffle(self._rows)
        frames = self.dataset.read(
            self._rows[self._next_row_index : self._next_row_index + self._batch_size]
        )
        self._next_row_index += len(frames.iq)
        for row in self._find_changed_rows(LABEL, frames.label):
            self.emit_tag(LABEL, frames.classes[frames.label[row]], self.emitted + row)
        for row in self._find_changed_rows(
            SNR_DB, frames.snr_db.view(np.int32)
        ):  # so NaN equals NaN
            self.emit_tag(SNR_DB, float(frames.snr_db[row]), self.emitted + row)
        self.emit(frames.iq, frames.iq if frames.clean is None else frames.clean)
        return True

    def _find_changed_rows(self, key: str, values: Items) -> list[int]:
        previous_value, self._last_tag_values[key] = (
            self._last_tag_values.get(key, np.nan),
            values[-1],
        )
        return np.flatnonzero(np.diff(values.astype(float), prepend=previous_value)).tolist()
