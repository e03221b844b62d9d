"""When the Recognizer trusts the position and the value of `rx_freq` and `rx_rate` tags."""

import json
import math

import numpy as np
import pytest
from gnuradio import blocks, gr, wser
from gnuradio import filter as gr_filter
from gnuradio.wser._drivers.radio_feed import PipeSink
from support.flowgraphs import (
    SampleSource,
    create_source,
    create_tag,
    get_messages,
    keep_running,
    run_flowgraph,
)
from support.signals import RATE, generate_fsk, select_final
from support.waiting import wait_until

from wser.radios.radio import get_settling_sample_count
from wser.sensing import stream_supervisor
from wser.sensing.recognizer import Recognizer

LOW_PASS_TAPS = gr_filter.firdes.low_pass(1, 2, 0.5, 0.05)
SETTLING_S = get_settling_sample_count(RATE) / RATE


@pytest.fixture(autouse=True)
def disable_realtime_effects(monkeypatch):
    """Neither skip samples nor detect pauses, so that the machine's speed changes no result."""
    block_globals = wser.recognizer.begin.__globals__
    monkeypatch.setattr(stream_supervisor, "READ_TIMEOUT_S", math.inf)
    monkeypatch.setattr(stream_supervisor, "PAUSE_S", math.inf)
    monkeypatch.setitem(
        block_globals,
        "Recognizer",
        lambda *arguments, **options: Recognizer(*arguments, **options | {"realtime": False}),
    )


def connect_recognizer(*chain, **settings):
    top, store = gr.top_block(), blocks.message_debug()
    top.connect(*chain, recognizer := wser.recognizer(RATE, **settings))
    top.msg_connect(recognizer, "emissions", store, "store")
    return top, recognizer, store


def list_centres_hz(store):
    return [round(report["centre_hz"], -4) for report in select_final(get_messages(store))]


def recognize(*chain, **settings):
    top, _, store = connect_recognizer(*chain, **settings)
    run_flowgraph(top)
    return store


@pytest.mark.parametrize(
    ("source_name", "realtime"), [("player", True), ("usrp_source", False), ("source", False)]
)
def test_the_old_band_after_a_radios_tag_is_discarded(source_name, realtime):
    radio = SampleSource(
        source_name, [create_tag(0, "rx_freq", 1e6), create_tag(round(0.3 * RATE), "rx_freq", 2e6)]
    )
    radio.pending_samples = np.concatenate(
        [generate_fsk(0.35, 40e3), generate_fsk(SETTLING_S + 0.3, -70e3)]
    )
    radio.should_end = True
    assert list_centres_hz(recognize(radio, realtime=realtime)) == [1.04e6, 1.93e6]


def test_a_tag_that_follows_the_setter_restarts_the_settling():
    tag_offset = round((0.01 + SETTLING_S) * RATE)
    radio = SampleSource(
        tags=[create_tag(0, "rx_freq", 1e6), create_tag(tag_offset, "rx_freq", 2e6)]
    )
    top, recognizer, store = connect_recognizer(radio)
    with keep_running(top):
        radio.send_samples(generate_fsk(0.01, 0, on=(0, 0)), recognizer)
        recognizer.set_centre_hz(2e6)
        radio.send_samples(generate_fsk(SETTLING_S + 0.05, 40e3), recognizer)
        radio.send_samples(generate_fsk(SETTLING_S + 0.3, -70e3), recognizer)
        radio.should_end = True
        wait_until(lambda: 1.93e6 in list_centres_hz(store))
    assert list_centres_hz(store) == [1.93e6]


def test_an_overflow_discards_nothing():
    tags = [create_tag(offset, "rx_freq", 1e6) for offset in (0, round(0.3 * RATE))]
    reports = select_final(get_messages(recognize(create_source(generate_fsk(0.6, 40e3), tags))))
    assert [report["duration_s"] for report in reports] == pytest.approx([0.3, 0.3], abs=0.01)


def test_a_recordings_retune_discards_nothing_in_real_time(tmp_path):
    generate_fsk(0.6, 40e3).tofile(tmp_path / "hop.sigmf-data")
    metadata = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": RATE, "core:version": "1.0.0"},
        "captures": [
            {"core:sample_start": 0, "core:frequency": 1e6},
            {"core:sample_start": round(0.3 * RATE), "core:frequency": 2e6},
        ],
    }
    (tmp_path / "hop.sigmf-meta").write_text(json.dumps(metadata))
    store = recognize(wser.recording_source(tmp_path / "hop.sigmf-meta"), blocks.copy(8))
    assert list_centres_hz(store) == [1.04e6, 2.04e6]


@pytest.mark.parametrize(
    ("create_block", "centre_hz"),
    [
        (lambda: gr_filter.rational_resampler_ccc(1, 2), None),
        (lambda: gr_filter.fir_filter_ccf(2, LOW_PASS_TAPS), None),
        (lambda: gr_filter.mmse_resampler_cc(0, 2), None),
        (lambda: gr_filter.pfb.arb_resampler_ccf(0.5), None),
        (lambda: gr_filter.freq_xlating_fir_filter_ccc(2, LOW_PASS_TAPS, 5e4, 2 * RATE), 1.05e6),
    ],
    ids=["rational", "fir", "mmse", "polyphase", "translating"],
)
def test_tags_forwarded_by_a_stock_resampler_do_not_override_the_settings(create_block, centre_hz):
    tags = [create_tag(0, "rx_rate", 2.0 * RATE), create_tag(0, "rx_freq", 1e6)]
    source = create_source(generate_fsk(0.6, 20e3), tags)  # 40 kHz at the tagged rate
    store = recognize(source, create_block(), centre_hz=centre_hz, realtime=False)
    assert list_centres_hz(store) == [1.04e6]


class Connection(list):
    send = list.append


@pytest.mark.parametrize("is_tagged", [True, False])
def test_the_feed_counts_overflows_only_for_a_driver_that_tags(is_tagged):
    top, chunks = gr.top_block(), Connection()
    source = create_source(generate_fsk(0.01, 0), [create_tag(0, "rx_freq", 1e6 + 57)][:is_tagged])
    top.connect(source, PipeSink(RATE, 1e6, chunks))
    run_flowgraph(top)
    discontinuity = chunks[0].discontinuity
    assert (discontinuity.centre_hz, discontinuity.reports_overflows) == (1e6, is_tagged)
