"""The base of Python blocks that read a stream: batches, and the stream's end."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gnuradio.wser.block import Block, Items
from gnuradio.wser.tags import Tag
from gnuradio.wser.wser_python import items_before_end

from wser.memory import keep_large_arrays_mapped, release_free_memory

BATCH_SAMPLES = 2**17
MAX_BATCH_DURATION_S = 0.1  # a flowgraph cannot stop during a batch
MIN_BATCH_SAMPLES = 4096


class StreamBlock(Block):
    """Passes its one input to `process` in batches, and calls `finish` when the stream ends.

    A batch is the available input, up to `MAX_BATCH_DURATION_S` of processing time.

    The scheduler ends a block whose input is finished and empty without calling it again. So the
    last item, though processed, stays in the buffer until another arrives or the stream ends.
    """

    def __init__(
        self, name: str, vlen: int = 1, out_sig: Any = None, batch_samples: int = BATCH_SAMPLES
    ) -> None:
        super().__init__(name, [np.complex64 if vlen == 1 else (np.complex64, vlen)], out_sig)
        self.received = 0  # items before the current batch, since the flowgraph started
        self._held_count = 0
        self._max_batch_size = max(1, batch_samples // vlen)
        self._batch_size = max(1, MIN_BATCH_SAMPLES // vlen)
        self.set_output_multiple(self._max_batch_size)  # sizes the buffers on both sides
        keep_large_arrays_mapped()

    def process(self, items: Items, tags: list[Tag]) -> None:
        """Take the next items, which are valid only during the call, and their tags in order."""
        raise NotImplementedError

    def finish(self) -> None:
        """Emit and publish what is left. Called when a finite stream ends, not at stop()."""

    def pass_tags(self, tags: list[Tag]) -> None:
        """Copy a batch's tags to the items about to be emitted, one for one."""
        for tag in tags:
            self.pass_tag(tag, self.emitted + tag.position)

    def start(self) -> bool:
        self.set_output_multiple(1)  # the buffers exist by now, and a multiple would lose the tail
        self.received = self._held_count = 0
        return super().start()

    def stop(self) -> bool:
        self.set_output_multiple(self._max_batch_size)
        stopped = super().stop()
        release_free_memory()
        return stopped

    def forecast(self, output_count: int, input_count: int) -> list[int]:
        needs_new_item = (
            self._held_count and not self._output_queue and items_before_end(self.gateway) is None
        )
        return [2 if needs_new_item else 1]

    def advance(self, inputs: Sequence[Items]) -> bool:
        items = inputs[0][self._held_count : self._held_count + self._batch_size]
        if not len(items):
            # More may have arrived, along with the end, since the scheduler's call.
            if items_before_end(self.gateway) != self._held_count:
                return True
            self.finish()
            return False
        start_time = time.perf_counter()
        self.process(items, self._read_tags(len(items)))
        max_item_count = len(items) * MAX_BATCH_DURATION_S / (time.perf_counter() - start_time)
        self._batch_size = max(
            1, int(min(max_item_count, 4 * self._batch_size, self._max_batch_size))
        )
        self.gateway.consume_each(self._held_count + len(items) - 1)
        self.received, self._held_count = self.received + len(items), 1
        return True

    def _read_tags(self, count: int) -> list[Tag]:
        first_offset = self.gateway.nitems_read(0) + self._held_count
        stream_tags = self.gateway.get_tags_in_range(0, first_offset, first_offset + count)
        tags = [
            Tag(tag.offset - first_offset, str(tag.key), tag.value, tag.srcid)
            for tag in stream_tags
        ]
        return sorted(tags, key=lambda tag: tag.position)
