import gc
import threading
import time
import weakref

import numpy as np
import pytest
from gnuradio import blocks, gr
from gnuradio.wser.block import Block
from gnuradio.wser.messages import to_dict, to_pmt
from gnuradio.wser.stream_block import BATCH_SAMPLES, StreamBlock
from support.flowgraphs import (
    GatedRampSource,
    create_source,
    create_tag,
    get_messages,
    get_tags,
    keep_running,
    run_flowgraph,
)
from support.signals import generate_ramp
from support.waiting import wait_until

from wser.errors import WserError


class ThreadClock(threading.local):
    now = 0.0

    def perf_counter(self):
        return self.now


SIMULATED_CLOCK = ThreadClock()


class CopyBlock(StreamBlock):
    """Copies its input, then emits `tail` and publishes how much it received."""

    def __init__(self, tail=0, seconds_per_item=0):
        super().__init__("copy", out_sig=gr.py_io_signature(0, 1, [np.complex64]))
        self.tail, self.seconds_per_item = generate_ramp(tail), seconds_per_item
        self.send = self.add_publisher("total")
        self.batches, self.forecast_count = [], 0

    def forecast(self, *arguments):
        self.forecast_count += 1
        return super().forecast(*arguments)

    def process(self, items, tags):
        self.batches.append(len(items))
        SIMULATED_CLOCK.now += self.seconds_per_item * len(items)
        self.pass_tags(tags)
        self.emit(items.copy())

    def finish(self):
        self.emit(self.tail)
        self.send(self.received)


def connect_block(source, block, with_output=True):
    top, sink, store = gr.top_block(), blocks.vector_sink_c(), blocks.message_debug()
    top.connect(source, block, *[sink][:with_output])
    top.msg_connect(block, "total", store, "store")
    return top, sink, store


@pytest.mark.parametrize("with_output", [True, False])
@pytest.mark.parametrize(("count", "chunk"), [(1, None), (2, 1), (501, 7), (300_001, None)])
def test_every_item_and_the_tail_come_out_and_the_end_is_seen_once(count, chunk, with_output):
    top, sink, store = connect_block(
        create_source(generate_ramp(count)), CopyBlock(tail=100), with_output
    )
    run_flowgraph(top, chunk)
    assert get_messages(store) == [count]
    np.testing.assert_array_equal(
        sink.data(), np.r_[generate_ramp(count), generate_ramp(100)] if with_output else []
    )


def test_the_end_is_seen_however_it_races_with_the_last_items():
    for count in range(1, 60):
        top, _, store = connect_block(create_source(generate_ramp(count)), CopyBlock(), count % 2)
        top.start(1 + count % 5)
        gr.top_block_wait_unlocked(top._impl)  # wait() polls, slowly
        assert get_messages(store) == [count]


def test_a_tail_larger_than_the_output_buffer_comes_out():
    top, sink, _ = connect_block(create_source(generate_ramp(1)), CopyBlock(tail=3 * BATCH_SAMPLES))
    run_flowgraph(top)
    np.testing.assert_array_equal(sink.data()[1:], generate_ramp(3 * BATCH_SAMPLES))


def test_a_paused_stream_emits_every_item_does_not_spin_and_can_end():
    ramp_source, block = GatedRampSource(), CopyBlock()
    top, sink, store = connect_block(ramp_source, block)
    with keep_running(top):
        for ramp_source.limit in (1, 2, 10):
            wait_until(lambda: len(sink.data()) == ramp_source.limit)
        before = block.forecast_count
        time.sleep(0.2)
        assert block.forecast_count - before < 200  # a spinning block makes tens of thousands
        ramp_source.should_end = True
        wait_until(store.num_messages)
    assert get_messages(store) == [10]


@pytest.mark.parametrize("chunk", [1, 3, None])
def test_each_tag_passes_once(chunk):
    sent = [(0, "a", 1), (0, "b", 2), (2, "a", 3), (3, "a", 4), (9, "a", 5)]
    top, sink, _ = connect_block(
        create_source(generate_ramp(10), [create_tag(*fields) for fields in sent]), CopyBlock()
    )
    run_flowgraph(top, chunk)
    assert get_tags(sink) == sent


def test_a_second_run_resets_the_state():
    source = create_source(generate_ramp(10))
    top, sink, store = connect_block(source, CopyBlock())
    run_flowgraph(top)
    source.rewind()
    run_flowgraph(top)
    np.testing.assert_array_equal(sink.data(), np.tile(generate_ramp(10), 2))
    assert get_messages(store) == [10, 10]


def test_a_flowgraph_can_be_locked_and_unlocked():
    block, top = CopyBlock(), gr.top_block()
    top.connect(create_source(generate_ramp(10), repeat=True), block)
    with keep_running(top):
        wait_until(lambda: block.batches)
        top.lock()
        top.unlock()
        block.batches.clear()
        wait_until(lambda: block.batches)
    assert block.error is None


def test_batches_grow_when_work_is_quick_and_shrink_when_it_is_slow(monkeypatch):
    monkeypatch.setitem(StreamBlock.advance.__globals__, "time", SIMULATED_CLOCK)
    fast, slow, top = (
        CopyBlock(seconds_per_item=2e-8),
        CopyBlock(seconds_per_item=5e-5),
        gr.top_block(),
    )
    for block in (fast, slow):
        top.connect(blocks.null_source(8), block)
    with keep_running(top):
        wait_until(lambda: BATCH_SAMPLES in fast.batches and len(slow.batches) > 2)
    assert max(slow.batches[1:]) <= 2000  # 0.1 s of work, which is all that stop() waits for


@pytest.mark.parametrize("step", ["begin", "process", "finish"])
def test_an_error_ends_every_branch_with_its_cause(step, capfd):
    block = CopyBlock()
    setattr(block, step, lambda *_: {}["{the cause}"])
    top, _, _ = connect_block(create_source(generate_ramp(10), repeat=step != "finish"), block)
    top.connect(blocks.null_source(8), blocks.throttle(8, 1e5), blocks.null_sink(8))
    run_flowgraph(top)
    assert isinstance(block.error, KeyError)
    assert "KeyError: '{the cause}'" in "".join(capfd.readouterr())


def test_an_error_leaves_other_flowgraphs_running():
    ramp_source, failing = GatedRampSource(), CopyBlock()
    failing.process = lambda *_: 1 / 0
    other_top, sink, _ = connect_block(ramp_source, CopyBlock())
    with keep_running(other_top):
        run_flowgraph(connect_block(create_source(generate_ramp(10)), failing)[0])
        ramp_source.limit = 5
        wait_until(lambda: len(sink.data()) == 5)
    assert isinstance(failing.error, ZeroDivisionError)


def test_a_bad_message_is_logged_and_the_next_is_handled(capfd):
    block, top, received_messages = Block("listener"), gr.top_block(), []
    block.add_handler("in", lambda message: received_messages.append(to_dict(message, count=int)))
    sender = Block("sender")
    send = sender.add_publisher("out")
    top.msg_connect(sender, "out", block, "in")
    with keep_running(top):
        for message in ("text", {"count": "many"}, {"count": 3}):
            send(message)
        wait_until(lambda: received_messages)
    assert received_messages == [{"count": 3}]
    assert "".join(capfd.readouterr()).count("ignored a message to its in port") == 2


def test_a_block_lives_as_long_as_its_flowgraph():
    block = CopyBlock()
    block_reference = weakref.ref(block)
    top, sink, _ = connect_block(create_source(generate_ramp(10)), block)
    del block
    CopyBlock()
    gc.collect()
    run_flowgraph(top)
    assert len(sink.data()) == 10
    del top
    gc.collect()
    CopyBlock()
    gc.collect()
    assert block_reference() is None


def test_a_dict_keeps_its_values_and_their_order():
    sent = {"z": 1, "a": {"y": 0.5, "b": np.float64(2)}, "flag": True, "none": None, "text": "é"}
    received = to_dict(to_pmt(sent))
    assert received == sent
    assert (list(received), list(received["a"])) == (list(sent), ["y", "b"])
    with pytest.raises(WserError, match="text"):
        to_dict(to_pmt(sent), text=float)
