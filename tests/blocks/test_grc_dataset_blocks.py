"""The dataset blocks' files and examples, through GRC's own compiler."""

import numpy as np
import pytest
from gnuradio import blocks, gr
from support.flowgraphs import create_source, keep_running, run_flowgraph
from support.grc import instantiate_block, list_errors, run_callbacks, wait_for_label
from support.signals import generate_noise

from wser.data.datasets import open_dataset


def test_the_four_blocks_work_with_their_defaults(create_grc_block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grc_block = [
        create_grc_block(name) for name in ("signal_source", "channel", "framer", "dataset_sink")
    ]
    source, channel, framer, sink = map(instantiate_block, grc_block)
    run_callbacks(source, create_grc_block("signal_source", modulation="GFSK"))
    top = gr.top_block()
    top.connect(source, blocks.head(8, 1280), channel, framer, sink)
    run_flowgraph(top)
    grc_block.append(create_grc_block("dataset_source"))
    dataset = instantiate_block(grc_block[-1]).dataset
    assert (dataset.classes, dataset.snr_db.tolist()) == (("GFSK",), [10] * 10)
    assert [error for grc_block in grc_block for error in list_errors(grc_block)] == []


def test_the_channels_callbacks_set_what_its_parameters_do(create_grc_block):
    changed = create_grc_block(
        "channel",
        snr_db=3,
        sample_rate="1e6",
        noise=False,
        fading=False,
        doppler_hz=5,
        carrier_offset_hz=6,
        clock_offset_ppm=7,
        phase_noise_hz=8,
        random_phase=False,
        draw_offsets=True,
        signal_power=9,
    )
    block = instantiate_block(create_grc_block("channel"))
    run_callbacks(block, changed)
    assert (
        block.settings
        == instantiate_block(changed).settings
        != instantiate_block(create_grc_block("channel")).settings
    )


def test_the_sinks_callback_sets_its_label(create_grc_block, tmp_path):
    sink, top = (
        instantiate_block(create_grc_block("dataset_sink", path=tmp_path / "a.h5", model="air")),
        gr.top_block(),
    )
    run_callbacks(sink, create_grc_block("dataset_sink", label="OOK"))
    top.connect(create_source(generate_noise(3, 128)), sink)
    run_flowgraph(top)
    dataset = open_dataset(tmp_path / "a.h5")
    assert (dataset.classes, dataset.attributes["occupancy"]) == (("OOK",), 0.5)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("signal_source", {"modulation": "all"}),
        ("signal_source", {"recipe": "air"}),
        ("channel", {"doppler_hz": 20_000}),
        ("channel", {"clock_offset_ppm": 2000}),
        ("dataset_sink", {"frame_length": 100_000}),
        ("dataset_source", {"snr_db": "(10, 0)"}),
    ],
)
def test_grc_flags_a_bad_setting(create_grc_block, name, settings):
    assert any(
        error.startswith("Assertion") for error in list_errors(create_grc_block(name, **settings))
    )


def test_the_sweep_example_fills_every_cell_and_ends(build_example, tmp_path):
    run_flowgraph(build_example("make_dataset", out=str(tmp_path / "sweep.h5"), frames_per_cell=25))
    dataset = open_dataset(tmp_path / "sweep.h5")
    frames = dataset.read(dataset.select_rows())
    assert np.array_equal(frames.label, np.repeat(range(10), 21 * 25))
    assert np.array_equal(frames.snr_db, np.tile(np.repeat(range(-20, 21, 2), 25), 10))
    noise_db = 10 * np.log10((np.abs(frames.iq - frames.clean) ** 2).mean(1)) + frames.snr_db
    assert noise_db.reshape(10, -1).mean(1) == pytest.approx(0, abs=0.1)
    assert np.median(dataset.measured_snr_db - frames.snr_db) == pytest.approx(5.7, abs=0.5)


def test_the_playground_follows_its_controls(application, build_example):
    top = build_example("channel_playground")
    with keep_running(top):
        wait_for_label(application, top, "QPSK")
        top.set_snr_db(20)
        top.set_modulation("GFSK")
        wait_for_label(application, top, "GFSK")
    assert top.channel.settings.snr_db == 20
