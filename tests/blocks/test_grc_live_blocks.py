"""The live blocks' GRC files, and their examples. No UHD source is ever made: it would search."""

from unittest import mock

import numpy as np
import pytest
from gnuradio import audio, blocks, gr, uhd, wser
from gnuradio.wser._drivers.radio_drivers import UsrpDriver
from support.fake_radios import read_radio_settings
from support.flowgraphs import create_source, create_tag, keep_running, run_flowgraph
from support.grc import instantiate_block, list_errors, run_callbacks
from support.live_runs import parse_records
from support.signals import RATE, generate_fsk, generate_noise, select_final
from support.waiting import wait_until

from wser.radios.radio import RadioConfig, RadioError


def get_box_frequencies(top):
    return {round(box.emission["centre_hz"], -4) for box in top.display.waterfall.get_boxes()}


def test_the_rtlsdr_example_follows_its_tuning_through_gr_soapy(
    build_example, dongle, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    generate_fsk(1, -70e3).tofile(dongle / "433000000.cf32")
    top = build_example("rtlsdr")
    top.set_samp_rate(RATE)
    top.set_ppm(57)
    with keep_running(top):
        wait_until(lambda: get_box_frequencies(top) == {100.04e6})
        top.set_freq(433e6)
        wait_until(lambda: get_box_frequencies(top) == {432.93e6})
    assert (read_radio_settings(dongle)["gain"], read_radio_settings(dongle)["ppm"]) == (25, 57)
    records = parse_records((tmp_path / "emissions.jsonl").read_text())
    assert {round(record["centre_hz"], -4) for record in select_final(records)} == {
        100.04e6,
        432.93e6,
    }
    assert top.recognizer.upstream.is_radio
    assert top.isAncestorOf(top.display.widget())


@pytest.fixture
def usrp(monkeypatch):
    """Stand in for gr-uhd's source, with its methods only."""
    source = mock.Mock(dir(uhd.uhd_python.usrp_source))
    monkeypatch.setattr(uhd, "usrp_source", lambda *_: source)
    return source


def test_the_usrp_example_follows_uhds_tags(build_example, usrp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tags = [create_tag(0, "rx_rate", float(RATE)), create_tag(0, "rx_freq", 915e6)]
    usrp.to_basic_block = create_source(generate_fsk(0.5, 40e3), tags).to_basic_block
    top = build_example("usrp")
    run_flowgraph(top)
    assert get_box_frequencies(top) == {915.04e6}
    usrp.set_center_freq.assert_called_with(100e6, 0)


def test_wser_live_sets_a_usrp_up_and_notices_a_clipped_frequency(usrp):
    usrp.get_samp_rate.return_value, usrp.get_center_freq.return_value = 2e6, 70e6
    usrp.get_gain_range.return_value = uhd.meta_range(0, 76, 1)
    driver = UsrpDriver("", RadioConfig(2.1e6, (70e6,)))
    usrp.set_gain.assert_called_with(38, 0)
    assert (driver.sample_rate, driver.tune(70e6 + 1)) == (2e6, 70e6)
    with pytest.raises(RadioError, match="the nearest is 70 MHz"):
        driver.tune(7e6)


def test_auto_gain_is_refused_on_a_usrp_without_agc(usrp):
    settings = RadioConfig(2e6, (70e6,), agc=True)
    usrp.get_usrp_info.return_value = {"mboard_id": "N210r4"}
    with pytest.raises(RadioError, match="a USRP N210r4 has no AGC"):
        UsrpDriver("", settings)
    usrp.get_usrp_info.return_value = {"mboard_id": "B205mini"}
    UsrpDriver("", settings)
    usrp.set_rx_agc.assert_called_once_with(True, 0)


def test_the_replay_example_needs_no_file(build_example):
    top = build_example("replay")
    with keep_running(top):
        wait_until(lambda: get_box_frequencies(top) == {433.89e6, 433.95e6})


def test_the_fm_example_plays_the_stations_tune(build_example, monkeypatch):
    speaker = blocks.vector_sink_f()
    monkeypatch.setattr(audio, "sink", lambda *_: speaker)
    create_recognizer = wser.recognizer  # in real time it skips samples on a busy machine
    monkeypatch.setattr(
        wser, "recognizer", lambda **options: create_recognizer(**options | {"realtime": False})
    )
    top = build_example("fm_radio")
    top.throttle.set_sample_rate(5e6)
    with keep_running(top):
        wait_until(lambda: speaker.nitems_read(0) > 48_000)
    notes = np.reshape(speaker.data()[:48_000], (2, -1))
    pitches_hz = 2 * (1 + np.abs(np.fft.rfft(notes))[:, 1:].argmax(1))
    assert pitches_hz == pytest.approx([523.25, 659.26], abs=2)


@pytest.mark.parametrize("name", ["recognizer", "emission_selector"])
def test_the_callbacks_retune_a_block(create_grc_block, name):
    grc_block, top = create_grc_block(name), gr.top_block()
    assert list_errors(grc_block) == []
    run_callbacks(
        block := instantiate_block(grc_block),
        create_grc_block(name, sample_rate="1e6", centre_hz="5e6"),
    )
    top.connect(
        create_source(generate_noise(10), repeat=True),
        block,
        blocks.null_sink(8 * grc_block.sources[-1].vlen),
    )
    with keep_running(top):
        wait_until(lambda: block.received)
    assert (block.segment.sample_rate, block.segment.centre_hz) == (1e6, 5e6)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("recognizer", {"model": "wsernet"}),
        ("recognizer", {"sample_rate": 0}),
        ("emission_selector", {"label": ""}),
        ("emission_selector", {"output_rate": 0}),
        ("emission_selector", {"delay_s": -1}),
        ("spectrum_display", {"history_s": 0}),
        ("emission_sink", {"path": "a.sigmf-data"}),
        ("emission_sink", {"interval_s": -1}),
    ],
)
def test_grc_flags_a_bad_setting(create_grc_block, name, settings):
    added = set(list_errors(create_grc_block(name, **settings))) - set(
        list_errors(create_grc_block(name))
    )
    assert {error.split()[0] for error in added} == {"Assertion"}
