import json
import math
import threading
from datetime import datetime, timezone

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, wser
from support.flowgraphs import (
    SampleSource,
    create_source,
    create_tag,
    get_frames,
    get_messages,
    get_tags,
    keep_running,
    run_flowgraph,
)
from support.signals import RATE, generate_fsk, get_offset_hz, select_final
from support.waiting import wait_until

from wser import WserError
from wser.sensing import recognizer as core
from wser.sensing import stream_supervisor

BLOCK_GLOBALS = wser.recognizer.begin.__globals__


@pytest.fixture(autouse=True)
def disable_pause_detection(monkeypatch):
    """A busy machine would pause the stream at random."""
    monkeypatch.setattr(stream_supervisor, "READ_TIMEOUT_S", math.inf)
    monkeypatch.setattr(stream_supervisor, "PAUSE_S", math.inf)


class Log(list):
    warn = info = list.append


def connect_recognizer(source, **settings):
    top, block = gr.top_block(), wser.recognizer(RATE, **{"realtime": False} | settings)
    store, block.log = blocks.message_debug(), Log()
    top.connect(source, block)
    top.msg_connect(block, "emissions", store, "store")
    return top, block, store


def create_uhd_tags(offset, seconds, rate, centre_hz):
    time = pmt.make_tuple(pmt.from_uint64(seconds), pmt.from_double(0.25))
    time_tag = gr.tag_utils.python_to_tag((offset, pmt.intern("rx_time"), time, pmt.PMT_F))
    return [
        time_tag,
        create_tag(offset, "rx_rate", float(rate)),
        create_tag(offset, "rx_freq", centre_hz),
    ]


def test_its_emissions_equal_those_of_classify(tmp_path, wser_command):
    samples = generate_fsk(1.1, 40e3, on=(0.3, 0.8)) + generate_fsk(1.1, -70e3)
    samples.tofile(path := tmp_path / "g001_433.92M_250k.cf32")
    top, _, store = connect_recognizer(wser.recording_source(path))
    run_flowgraph(top)
    expected = json.loads(wser_command("classify", path, "--json"))["emissions"]
    assert len(expected) == 2
    assert (
        sorted(select_final(get_messages(store)), key=lambda report: report["start_s"]) == expected
    )


def test_no_emission_spans_a_usrps_retune_overflow_or_rate_change():
    tags = [
        *create_uhd_tags(0, 1_700_000_000, RATE, 100e6),
        *create_uhd_tags(100_000, 1_700_000_001, RATE, 200e6),
        *create_uhd_tags(200_000, 1_700_000_060, RATE, 200e6),
        *create_uhd_tags(300_000, 1_700_000_061, 2 * RATE, 200e6),
    ]
    top, _, store = connect_recognizer(create_source(generate_fsk(1.6, 40e3), tags))
    run_flowgraph(top)
    reports = select_final(get_messages(store))
    centres_hz = [100.04e6, 200.04e6, 200.04e6, 200.08e6]
    assert [report["centre_hz"] for report in reports] == pytest.approx(centres_hz, abs=2e3)
    assert [report["start_s"] for report in reports] == pytest.approx([0, 0.4, 0.8, 1.2], abs=0.01)
    assert [report["duration_s"] for report in reports] == pytest.approx(
        [0.4, 0.4, 0.4, 0.2], abs=0.01
    )
    assert reports[2]["time_utc"].startswith("2023-11-14T22:14:20.25")


@pytest.mark.parametrize("realtime", [False, True])
def test_a_clock_that_counts_from_power_on_is_not_utc(realtime):
    source = create_source(generate_fsk(0.3, 40e3), create_uhd_tags(0, 12, RATE, 100e6))
    before, (top, _, store) = (
        datetime.now(timezone.utc),
        connect_recognizer(source, realtime=realtime),
    )
    run_flowgraph(top)
    (report,) = select_final(get_messages(store))
    assert report["time_utc"] > f"{before:%Y-%m-%dT%H:%M}" if realtime else not report["time_utc"]


def test_messages_and_setters_retune_it_and_bad_ones_do_not():
    top, block, store = connect_recognizer(source := SampleSource(), centre_hz=1e6)

    def send(value):
        block._post(pmt.intern("freq"), value)
        wait_until(lambda: block.empty_p(pmt.intern("freq")))

    def apply_invalid_changes():
        send(pmt.intern("high"))
        block.set_sample_rate(0)
        block.set_centre_hz(4e6)

    changes = [
        lambda: send(pmt.cons(pmt.intern("freq"), pmt.from_double(2e6))),
        lambda: send(pmt.to_pmt({"freq": 3_000_000, "gain": 9})),
        lambda: block.set_centre_hz(4e6),
        apply_invalid_changes,
        lambda: block.set_sample_rate(2 * RATE),
    ]
    with keep_running(top):
        for change in changes:
            source.send_samples(generate_fsk(0.3, 40e3), block)
            change()
        source.send_samples(generate_fsk(0.01, 40e3), block)
        wait_until(lambda: len(select_final(get_messages(store))) == 4)
    reports = select_final(get_messages(store))
    assert [round(report["centre_hz"], -4) for report in reports] == [
        1.04e6,
        2.04e6,
        3.04e6,
        4.04e6,
    ]
    assert reports[-1]["duration_s"] == pytest.approx(0.6, abs=0.01)
    assert (block.segment.sample_rate, len(block.log)) == (2 * RATE, 2)


def test_samples_still_in_a_radios_buffers_are_not_put_at_the_new_frequency():
    top, block, store = connect_recognizer(source := SampleSource(), centre_hz=1e6, realtime=True)
    with keep_running(top):
        source.send_samples(generate_fsk(0.01, 0, on=(0, 0)), block)
        block.set_centre_hz(2e6)
        source.send_samples(
            np.concatenate([generate_fsk(0.5, 40e3), generate_fsk(1, -70e3)]), block
        )
        wait_until(store.num_messages)
    assert [round(report["centre_hz"], -4) for report in get_messages(store)] == [1.93e6]


def test_a_pause_processes_the_partial_window_and_a_timeout_ends_emissions(monkeypatch):
    top, block, store = connect_recognizer(source := SampleSource(), realtime=True)
    with keep_running(top):
        source.send_samples(generate_fsk(0.1, 40e3), block)  # less than an analysis window
        monkeypatch.setattr(stream_supervisor, "PAUSE_S", 0.2)
        wait_until(store.num_messages)
        assert block.log == []
        monkeypatch.setattr(stream_supervisor, "READ_TIMEOUT_S", 0.3)
        wait_until(lambda: select_final(get_messages(store)))
    assert block.log == ["no samples for 0.3 s: is the radio still connected?"]


def test_when_behind_it_skips_says_how_much_and_still_stops(monkeypatch):
    released = threading.Event()
    monkeypatch.setitem(BLOCK_GLOBALS, "STOP_TIMEOUT_S", 0.1)
    monkeypatch.setattr(core.Recognizer, "_detect", lambda *_: released.wait() and [])
    top, block, _ = connect_recognizer(source := SampleSource(), realtime=True, threads=1)
    top.msg_connect(block, "status", status := blocks.message_debug(), "store")
    window_length = core.get_window_length(RATE)
    try:
        with keep_running(top):
            source.send_samples(np.ones(10 * window_length, np.complex64), block)
            block.set_centre_hz(5e6)  # a retune does not wait either
            source.send_samples(np.ones(window_length, np.complex64), block)
            wait_until(status.num_messages)
            skipped_s = block.skipped_s()
    finally:
        released.set()
    # Of 10 window lengths, two windows that overlap by half were submitted.
    assert skipped_s == pytest.approx(8.5 * window_length / RATE)
    assert 0 < get_messages(status)[-1]["skipped_s"] <= block.skipped_s()
    assert [line.split()[0] for line in block.log] == ["behind", "stopping", "skipped"]


@pytest.mark.parametrize(("configured_rate", "warnings"), [(RATE, 1), (2 * RATE, 0)])
def test_a_first_rate_tag_that_contradicts_the_setting_is_logged(configured_rate, warnings):
    top, block, _ = connect_recognizer(
        create_source(generate_fsk(0.01, 0), [create_tag(0, "rx_rate", 2.0 * RATE)])
    )
    block.set_sample_rate(configured_rate)
    run_flowgraph(top)
    assert ["Tag Gate" in line for line in block.log] == [True] * warnings


@pytest.mark.parametrize(
    ("label_filter", "min_snr_db", "expected_count"),
    [("", None, 1), ("FSK, ook", 0, 1), ("ook", None, 0), ("", 60, 0)],
)
@pytest.mark.parametrize("uses_setter", [False, True])
def test_the_filters_select_emissions(label_filter, min_snr_db, expected_count, uses_setter):
    filters = {"label_filter": label_filter, "min_snr_db": min_snr_db}
    # The setter must replace a filter that gives the opposite result.
    initial_filters = {"label_filter": "am" * expected_count} if uses_setter else filters
    top, block, store = connect_recognizer(source := SampleSource(), **initial_filters)
    with keep_running(top):
        source.send_samples(generate_fsk(0.01, 0, on=(0, 0)), block)
        if uses_setter:
            block.set_filter(**filters, min_confidence=0)
        source.send_samples(generate_fsk(0.3, 40e3), block)
        source.should_end = True
        top.wait()
    assert [report["family"] for report in select_final(get_messages(store))] == [
        "fsk"
    ] * expected_count


def test_clipping_is_logged_once():
    clipped = (10 * generate_fsk(1, 40e3).view(np.float32)).clip(-1, 1).view(np.complex64)
    top, block, _ = connect_recognizer(create_source(clipped))
    run_flowgraph(top)
    assert block.log == [core.CLIPPING_ADVICE]


def test_frames_are_centred_and_tagged_with_their_emission():
    top, block, store = connect_recognizer(create_source(generate_fsk(0.6, 40e3)), centre_hz=1e6)
    top.connect(block, sink := blocks.vector_sink_c(1024))
    run_flowgraph(top)
    emission_tags = [(offset, value) for offset, key, value in get_tags(sink) if key == "emission"]
    assert (emission_tags[0][0], len(emission_tags)) == (0, 4)  # one for each window
    assert {value["id"] for _, value in emission_tags} == {
        select_final(get_messages(store))[0]["id"]
    }
    assert get_offset_hz(emission_tags[0][1]) == pytest.approx(40e3, abs=2e3)
    power = (np.abs(np.fft.fft(get_frames(sink, 1024))) ** 2).mean(0)
    assert abs(power @ np.fft.fftfreq(1024) / power.sum()) < 0.03


def test_in_real_time_a_stuck_reader_of_frames_does_not_stall_the_stream():
    top, block, _ = connect_recognizer(
        create_source(generate_fsk(1, 40e3), repeat=True), realtime=True, threads=1
    )
    blocked_adder = blocks.add_cc(1024)  # its other input gets nothing
    top.connect(idle_source := SampleSource(), blocks.stream_to_vector(8, 1024), (blocked_adder, 1))
    top.connect(block, blocked_adder, blocks.null_sink(8 * 1024))
    with keep_running(top):
        wait_until(lambda: block._dropped_frame_count)
        received = block.received
        wait_until(lambda: block.received > received + 10 * RATE)
        assert idle_source.nitems_written(0) == 0


@pytest.mark.parametrize(
    "settings", [{"sample_rate": 0}, {"centre_hz": np.nan}, {"model": "wsernet"}, {"threads": -1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(WserError):
        wser.recognizer(**{"sample_rate": RATE} | settings)
