"""Sources for small flowgraphs, and readers of their sinks."""

import threading
import time
from contextlib import contextmanager

import numpy as np
import pmt
from gnuradio import blocks, gr

from support import waiting
from support.waiting import wait_until


def create_tag(offset, key, value):
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), pmt.to_pmt(value), pmt.PMT_F))


def get_tags(sink):
    return [
        (stream_tag.offset, str(stream_tag.key), pmt.to_python(stream_tag.value))
        for stream_tag in sink.tags()
    ]


def get_frames(sink, length):
    return np.array(sink.data(), np.complex64).reshape(-1, length)


def get_messages(store):
    return [pmt.to_python(store.get_message(index)) for index in range(store.num_messages())]


def create_source(items, tags=(), repeat=False):
    """A source of samples [n] or of frames [n, length]."""
    return blocks.vector_source_c(items.ravel(), repeat, int(np.prod(items.shape[1:])), list(tags))


def run_flowgraph(top, chunk=None):
    """Run a flowgraph that must end by itself."""
    runner = threading.Thread(target=top.run, args=[chunk or 10_000_000], daemon=True)
    runner.start()
    runner.join(waiting.TIMEOUT_S)
    if runner.is_alive():
        top.stop()
        raise AssertionError("the flowgraph did not end")


@contextmanager
def keep_running(top):
    top.start()
    try:
        yield
    finally:
        top.stop()
        top.wait()


class SampleSource(gr.sync_block):
    """Outputs `pending_samples`, and then pauses unless `should_end` is set."""

    def __init__(self, name="player", tags=()):
        super().__init__(name, None, [np.complex64])
        self.pending_samples, self.tags, self.should_end = np.empty(0, np.complex64), tags, False
        self.set_blkd_input_timer_value(2)

    def work(self, input_items, output_items):
        should_end, first = self.should_end, self.nitems_written(0)
        if count := min(len(self.pending_samples), len(output_items[0])):
            output_items[0][:count], self.pending_samples = np.split(self.pending_samples, [count])
        for item in self.tags:
            if first <= item.offset < first + count:
                self.add_item_tag(0, item)
        return count or -should_end

    def send_samples(self, samples, receiver):
        """Return when `receiver` has processed `samples`."""
        expected_count, self.pending_samples = receiver.received + len(samples), samples
        wait_until(lambda: receiver.received == expected_count)


class GatedRampSource(gr.sync_block):
    """A source of the ramp that outputs samples up to index `limit`."""

    def __init__(self, tags=()):
        super().__init__("tap", None, [np.complex64])
        self.limit, self.tags, self.should_end = 0, tags, False
        self.set_blkd_input_timer_value(2)

    def work(self, input_items, output_items):
        should_end, first = self.should_end, self.nitems_written(0)
        count = min(self.limit - first, len(output_items[0]))
        if count == 0:
            time.sleep(0.002)
            return -1 if should_end else 0
        output_items[0][:count] = np.arange(first, first + count)
        for item in self.tags:
            if first <= item.offset < first + count:
                self.add_item_tag(0, item)
        return count
