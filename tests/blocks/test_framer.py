import threading
from pathlib import Path

import numpy as np
import pmt
import pytest
import yaml
from gnuradio import blocks, gr, wser
from mako.template import Template
from support.flowgraphs import GatedRampSource, create_tag, get_frames, get_tags
from support.signals import generate_ramp
from support.waiting import TIMEOUT_S, wait_until


def run_framer(samples, length, tags=(), chunk=None, framer=None):
    top = gr.top_block()
    source = blocks.vector_source_c(samples, tags=list(tags))
    framer = framer or wser.framer(length)
    sink = blocks.vector_sink_c(length)
    top.connect(source, framer, sink)
    top.run(chunk or 10_000_000)
    return get_frames(sink, length), get_tags(sink)


class GatedSink(gr.sync_block):
    """A slow reader: it consumes nothing until `opened` is set, and records its largest input."""

    def __init__(self, length):
        super().__init__("gate", [(np.complex64, length)], None)
        self.opened = threading.Event()
        self.max_batch_size = 0

    def work(self, input_items, output_items):
        self.max_batch_size = max(self.max_batch_size, len(input_items[0]))
        return len(input_items[0]) if self.opened.wait(0.002) else 0


class LiveGraph:
    """A ramp source and a Framer, with a vector sink and a GatedSink in parallel."""

    def __init__(self, length, realtime=False, tags=()):
        self.top = gr.top_block()
        self.ramp_source = GatedRampSource(tags)
        self.framer = wser.framer(length, realtime)
        self.gate = GatedSink(length)
        self.sink = blocks.vector_sink_c(length)
        self.top.connect(self.ramp_source, self.framer, self.sink)
        self.top.connect(self.framer, self.gate)

    def __enter__(self):
        self.top.start()
        return self

    def __exit__(self, *_):
        self.top.stop()
        self.top.wait()

    def feed_to(self, sample):
        self.ramp_source.limit = sample
        wait_until(lambda: self.framer.nitems_read(0) == sample)

    def drain(self, frames):
        self.gate.opened.set()
        wait_until(lambda: self.gate.nitems_read(0) == self.sink.nitems_read(0) == frames)

    def post(self, message):
        self.framer.to_basic_block()._post(pmt.intern("freq"), message)
        wait_until(lambda: self.framer.nmsgs(pmt.intern("freq")) == 0)


@pytest.mark.parametrize("length", [1, 100, 128, 1024, 65536])
@pytest.mark.parametrize("tail", ["none", "longest"])
def test_every_whole_frame_comes_out_and_the_tail_does_not(length, tail):
    whole = 200_000 // length * length
    frames, _ = run_framer(generate_ramp(whole + (length - 1 if tail == "longest" else 0)), length)
    np.testing.assert_array_equal(frames, generate_ramp(whole).reshape(-1, length))


def test_tags_land_on_the_frame_that_holds_their_sample():
    _, tags = run_framer(
        generate_ramp(40), 8, [create_tag(offset, "label", offset) for offset in (0, 7, 8, 15, 39)]
    )
    assert tags == [(offset // 8, "label", offset) for offset in (0, 7, 8, 15, 39)]


@pytest.mark.parametrize("key", ["rx_freq", "rx_rate", "rx_time"])
def test_a_radio_tag_starts_a_frame_and_keeps_the_dropped_samples_tags(key):
    frames, tags = run_framer(
        generate_ramp(30), 8, [create_tag(10, "label", 1), create_tag(13, key, 5.0)]
    )
    assert frames[:, 0].tolist() == [0, 13, 21]
    assert tags == [(1, "label", 1), (1, key, 5.0)]


def test_a_retune_on_a_boundary_drops_nothing():
    frames, tags = run_framer(generate_ramp(24), 8, [create_tag(8, "rx_freq", 5.0)])
    assert frames[:, 0].tolist() == [0, 8, 16]
    assert tags == [(1, "rx_freq", 5.0)]


def test_a_frame_carries_only_the_frequency_it_was_received_on():
    sent = [
        create_tag(2, "rx_freq", 1.0),
        create_tag(2, "rx_rate", 9.0),
        create_tag(5, "rx_freq", 2.0),
    ]
    _, tags = run_framer(generate_ramp(16), 8, sent)
    assert tags == [(0, "rx_rate", 9.0), (0, "rx_freq", 2.0)]


@pytest.mark.parametrize("chunk", [1, 7, 128, 1000, None])
def test_output_does_not_depend_on_how_the_stream_is_chunked(chunk):
    retunes = [0, 300, 428, 5000, 9001]
    labels = {299: 2, 427: 2, 428: 3, 4907: 37, 4908: 38}  # sample: frame
    sent = [create_tag(offset, "rx_freq", float(offset)) for offset in retunes] + [
        create_tag(offset, "x", offset) for offset in labels
    ]
    frames, tags = run_framer(generate_ramp(10_000), 128, sent, chunk)

    stops = [*retunes[1:], 10_000]
    starts = [
        start
        for first, stop in zip(retunes, stops, strict=True)
        for start in range(first, stop - 127, 128)
    ]
    np.testing.assert_array_equal(frames, np.add.outer(starts, np.arange(128)))
    expected = [(starts.index(offset), "rx_freq", offset) for offset in retunes]
    assert sorted(tags) == sorted(
        expected + [(frame, "x", offset) for offset, frame in labels.items()]
    )


def test_a_second_run_does_not_inherit_the_tail_of_the_first():
    top = gr.top_block()
    source, framer, sink = (
        blocks.vector_source_c(generate_ramp(13)),
        wser.framer(8),
        blocks.vector_sink_c(8),
    )
    top.connect(source, framer, sink)
    top.run()
    source.rewind()
    top.run()
    np.testing.assert_array_equal(get_frames(sink, 8), [generate_ramp(8), generate_ramp(8)])


def test_the_starting_frequency_tags_the_first_frame():
    _, tags = run_framer(generate_ramp(16), 8, framer=wser.framer(8, centre_hz=433.92e6))
    assert tags == [(0, "rx_freq", 433.92e6)]


@pytest.mark.parametrize(
    "retune",
    [
        lambda graph: graph.framer.set_centre_hz(1e8),
        lambda graph: graph.post(pmt.from_double(1e8)),
        lambda graph: graph.post(pmt.from_long(100_000_000)),
        lambda graph: graph.post(pmt.cons(pmt.intern("freq"), pmt.from_double(1e8))),
        lambda graph: graph.post(pmt.to_pmt({"freq": 1e8, "gain": 20.0})),
    ],
    ids=["setter", "float", "integer", "pair", "dict"],
)
def test_a_retune_from_outside_restarts_the_frame(retune):
    with LiveGraph(8) as graph:
        graph.feed_to(11)
        retune(graph)
        graph.feed_to(27)
        graph.drain(3)
    assert get_frames(graph.sink, 8)[:, 0].tolist() == [0, 11, 19]
    assert get_tags(graph.sink) == [(1, "rx_freq", 1e8)]


@pytest.mark.parametrize(
    "message",
    [
        pmt.intern("100 MHz"),
        pmt.PMT_NIL,
        pmt.from_double(float("nan")),
        pmt.to_pmt({"gain": 20.0}),
        pmt.cons(pmt.intern("gain"), pmt.from_double(20)),
        pmt.cons(pmt.intern("freq"), pmt.intern("high")),
        pmt.cons(pmt.make_dict(), pmt.init_u8vector(1, [0])),
    ],
    ids=["text", "nil", "nan", "other dict", "other pair", "pair of text", "pdu"],
)
def test_a_message_without_a_frequency_changes_nothing(message):
    with LiveGraph(8) as graph:
        graph.feed_to(11)
        graph.post(message)
        graph.feed_to(24)
        graph.drain(3)
    assert get_frames(graph.sink, 8)[:, 0].tolist() == [0, 8, 16]
    assert get_tags(graph.sink) == []


def test_realtime_skips_whole_frames_counts_them_and_keeps_the_retune():
    sent = [
        create_tag(3000 * 128, "rx_freq", 1.0),
        create_tag(3500 * 128, "label", 7),
        create_tag(4000 * 128, "rx_freq", 2.0),
    ]
    with LiveGraph(128, realtime=True, tags=sent) as graph:
        graph.feed_to(5000 * 128 + 5)  # returns only if the closed gate stalls nothing
        kept_count = graph.framer.nitems_written(0)
        graph.drain(kept_count)
        graph.feed_to(5002 * 128)
        graph.drain(kept_count + 2)
    starts = 128 * np.array([*range(kept_count), 5000, 5001])
    np.testing.assert_array_equal(get_frames(graph.sink, 128), np.add.outer(starts, np.arange(128)))
    assert graph.framer.skipped() == 5000 - kept_count
    assert get_tags(graph.sink) == [
        (kept_count, "rx_freq", 2.0),
        (kept_count, "skipped", 5000 - kept_count),
    ]


@pytest.mark.parametrize("chunk", [1, None])
def test_realtime_skips_nothing_while_the_buffer_has_space(chunk):
    framer = wser.framer(8, realtime=True)
    frames, tags = run_framer(generate_ramp(800), 8, chunk=chunk, framer=framer)
    assert (len(frames), tags, framer.skipped()) == (100, [], 0)


def test_realtime_ends_when_its_reader_does():
    top = gr.top_block()
    sink = blocks.vector_sink_c(128)
    top.connect(blocks.null_source(8), wser.framer(128, True), blocks.head(8 * 128, 10), sink)
    runner = threading.Thread(target=top.run, daemon=True)
    runner.start()
    runner.join(TIMEOUT_S)
    ended_by_itself = not runner.is_alive()
    top.stop()
    assert ended_by_itself
    assert len(get_frames(sink, 128)) == 10


@pytest.mark.parametrize(("length", "batch"), [(128, 512), (1024, 128)])
def test_a_slow_reader_gets_large_batches_and_loses_nothing(length, batch):
    with LiveGraph(length) as graph:
        graph.feed_to(batch * length)
        wait_until(lambda: graph.gate.max_batch_size == batch)
        graph.ramp_source.limit = 2000 * length
        wait_until(lambda: graph.gate.max_batch_size >= 2 * batch - 1)  # the buffer is full
        graph.drain(2000)
    np.testing.assert_array_equal(
        get_frames(graph.sink, length).ravel(), generate_ramp(2000 * length)
    )
    assert graph.framer.skipped() == 0


@pytest.mark.parametrize("length", [0, -128, 65537])
def test_a_bad_frame_length_is_refused_by_name(length):
    with pytest.raises(ValueError, match=f"frame_length.*{length}"):
        wser.framer(length)


def test_a_bad_frequency_is_refused_by_name():
    with pytest.raises(ValueError, match="centre_hz"):
        wser.framer().set_centre_hz(float("inf"))


def test_the_grc_templates_build_and_retune_the_block():
    block = yaml.safe_load((Path(__file__).parents[2] / "grc/wser_framer.block.yml").read_text())
    defaults = {parameter["id"]: parameter["default"] for parameter in block["parameters"]}
    framer = eval(Template(block["templates"]["make"]).render(**defaults))
    (callback,) = block["templates"]["callbacks"]
    eval("framer." + Template(callback).render(centre_hz="1e8"))
    frames, tags = run_framer(generate_ramp(256), 128, framer=framer)
    assert (len(frames), tags) == (2, [(0, "rx_freq", 1e8)])
