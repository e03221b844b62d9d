"""The Signal Source block."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pmt
from gnuradio.wser.block import Block, Items
from gnuradio.wser.tags import LABEL, RX_TIME, SET_SNR_DB

from wser.recipes import load_recipe


class signal_source(Block):
    """Send a recipe's modulations, with no channel. Each burst is tagged `label` and `rx_time`.

    modulation:   a class, a list of classes to go through, or `all`.
    snr_db:       SNRs to go through for each class, as `set_snr_db` tags for a Channel.
    samples:      of each class at each SNR, and then the stream ends; 0 for no end.
    burst_length: samples in each separate transmission; 0 for one to each class and SNR.
    """

    def __init__(
        self,
        modulation: str | Sequence[str] = "QPSK",
        recipe: str | Path = "rml22",
        snr_db: Sequence[float] = (),
        samples: int = 0,
        burst_length: int = 0,
        seed: int = 0,
    ) -> None:
        from wser.signals.source import DataRecipe  # torch, which most flowgraphs never need
        from wser.signals.sweep import Sweep

        self.recipe = replace(load_recipe(DataRecipe, recipe), seed=seed)
        self._sweep = Sweep(self.recipe, np.ravel(snr_db).tolist(), samples, burst_length)
        self._chunks = self._sweep.iterate_chunks(self._sweep.resolve_classes(modulation))
        super().__init__("signal_source", out_sig=[np.complex64])

    def sample_rate(self) -> float:
        return self.recipe.sample_rate

    def set_modulation(self, modulation: str | Sequence[str]) -> None:
        """Start again with other classes. A bad name is logged and ignored."""
        with self.log_errors("a new modulation"):
            self._chunks = self._sweep.iterate_chunks(self._sweep.resolve_classes(modulation))

    def advance(self, inputs: Sequence[Items]) -> bool:
        if (chunk := next(self._chunks, None)) is None:
            return False
        if chunk.starts_burst or not self.emitted:
            self.emit_tag(LABEL, chunk.label)
            if chunk.snr_db is not None:
                self.emit_tag(SET_SNR_DB, chunk.snr_db)
            # A Framer starts a frame here, so that none holds two bursts.
            seconds, fraction = divmod(self.emitted / self.recipe.sample_rate, 1)
            time = pmt.make_tuple(pmt.from_uint64(int(seconds)), pmt.from_double(fraction))
            self.emit_tag(RX_TIME, time)
        self.emit(chunk.samples)
        return True
