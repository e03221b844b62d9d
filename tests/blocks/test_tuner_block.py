import numpy as np
import pytest
from gnuradio import blocks, gr, wser
from support.flowgraphs import (
    GatedRampSource,
    create_source,
    create_tag,
    get_tags,
    keep_running,
    run_flowgraph,
)
from support.signals import generate_noise, generate_ramp
from support.waiting import wait_until

from wser.dsp.tuner import Tuner
from wser.errors import WserError
from wser.nets.model_file import read_model

RATE, BAND = 1e6, (100e3, 150e3)


def run_core_tuner(samples, band=BAND, rate=RATE, model="air"):
    info = read_model(model).info
    tuner = Tuner(rate, band, info.occupancy)
    return np.r_[tuner.push(samples), tuner.flush(info.frame_length)], tuner


def connect_block(source, block):
    top, sink = gr.top_block(), blocks.vector_sink_c()
    top.connect(source, block, sink)
    return top, sink


def run_tuner_block(samples, tags=(), chunk=None, band=BAND, model="air"):
    top, sink = connect_block(create_source(samples, tags), wser.tuner(RATE, band, model))
    run_flowgraph(top, chunk)
    return np.array(sink.data(), np.complex64), get_tags(sink)


@pytest.mark.parametrize(
    ("count", "chunk", "band", "model"),
    [
        (1, None, BAND, "air"),
        (30_001, 97, BAND, "air"),
        (30_001, None, BAND, "wsernet"),
        (300_001, None, (-500e3, 500e3), "air"),
        (300_001, None, (-1e3, 1e3), "air"),
    ],
)
def test_the_output_is_the_cores_however_the_stream_is_chunked(count, chunk, band, model):
    tuned, _ = run_tuner_block(generate_noise(count), chunk=chunk, band=band, model=model)
    np.testing.assert_array_equal(
        tuned, run_core_tuner(generate_noise(count), band, model=model)[0]
    )


@pytest.mark.parametrize("chunk", [97, None])
def test_tags_are_rescaled_and_describe_the_output(chunk):
    sent = [(0, "rx_rate", RATE), (0, "rx_freq", 1e8), (12_340, "mark", 1), (29_999, "mark", 2)]
    _, tags = run_tuner_block(
        generate_noise(30_000), [create_tag(*fields) for fields in sent], chunk
    )
    assert tags == [
        (0, "rx_rate", 1e5),
        (0, "rx_freq", 100.125e6),
        (1234, "mark", 1),
        (2999, "mark", 2),
    ]


@pytest.mark.parametrize("chunk", [97, None])
def test_a_retune_of_the_radio_restarts_it_on_a_frame_boundary(chunk):
    samples = generate_noise(30_000)
    tuned, tags = run_tuner_block(
        samples, [create_tag(12_345, "mark", 1), create_tag(12_345, "rx_freq", 2e8)], chunk
    )
    np.testing.assert_array_equal(
        tuned, np.r_[run_core_tuner(samples[:12_345])[0], run_core_tuner(samples[12_345:])[0]]
    )
    assert tags == [
        (0, "rx_rate", 1e5),
        (2048, "rx_rate", 1e5),
        (2048, "rx_freq", 200.125e6),
        (2048, "mark", 1),
    ]


def run_with_retune(retune):
    ramp_source, block = GatedRampSource([create_tag(0, "rx_freq", 1e8)]), wser.tuner(RATE, BAND)
    top, sink = connect_block(ramp_source, block)
    with keep_running(top):
        ramp_source.limit = 5000
        wait_until(lambda: block.received == 5000)
        retune(block)
        ramp_source.limit, ramp_source.should_end = 9000, True
        top.wait()
    return sink


def test_the_setters_restart_it_even_if_the_first_alone_would_not_fit():
    def retune(block):
        block.set_band((600e3, 700e3))
        block.set_sample_rate(2e6)

    sink = run_with_retune(retune)
    after = run_core_tuner(generate_ramp(9000)[5000:], (600e3, 700e3), 2e6)[0]
    np.testing.assert_array_equal(sink.data(), np.r_[run_core_tuner(generate_ramp(5000))[0], after])
    assert get_tags(sink)[2:] == [(1024, "rx_rate", 2e5), (1024, "rx_freq", 100.65e6)]


def test_a_bad_live_band_is_logged_and_changes_nothing(capfd):
    sink = run_with_retune(lambda block: block.set_band((600e3, 700e3)))
    np.testing.assert_array_equal(sink.data(), run_core_tuner(generate_ramp(9000))[0])
    assert "".join(capfd.readouterr()).count("outside the capture") == 1


def test_a_rate_tag_that_disagrees_is_logged_once(capfd):
    _, tags = run_tuner_block(
        generate_noise(100), [create_tag(0, "rx_rate", 2e6), create_tag(50, "rx_rate", 2e6)]
    )
    assert [value for _, _, value in tags] == [1e5, 1e5]
    assert "".join(capfd.readouterr()).count("tagged 2e+06") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0, BAND), "sample_rate"),
        ((RATE, (2e3, 1e3)), "band"),
        ((RATE, (4e5, 6e5)), "outside the capture"),
        ((RATE, BAND, "aire"), "aire"),
    ],
)
def test_bad_settings_are_refused_by_name(arguments, cause):
    with pytest.raises(WserError, match=cause):
        wser.tuner(*arguments)
