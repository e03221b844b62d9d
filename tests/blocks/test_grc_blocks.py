"""The block files and the examples, through GRC's own compiler."""

import wave

import numpy as np
import pytest
from gnuradio import blocks, gr, wser
from support.flowgraphs import create_source, keep_running, run_flowgraph
from support.grc import instantiate_block, list_errors, run_callbacks, wait_for_label
from support.signals import generate_noise

from wser.data.recordings import open_recording
from wser.nets.model_file import WEIGHTS_DIRECTORY, read_model


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("tuner", {}),
        ("recording_source", {}),
        ("enhancer", {}),
        *(
            ("classifier", {"model": path.stem})
            for path in sorted(WEIGHTS_DIRECTORY.glob("*.safetensors"))
            if path.stem != "detector"
        ),
    ],
)
def test_each_block_builds_with_the_ports_that_grc_draws(create_grc_block, name, settings):
    grc_block = create_grc_block(name, **settings)
    block = instantiate_block(grc_block)
    assert list_errors(grc_block) == []
    for grc_ports, signature in (
        (grc_block.sinks, block.in_sig()),
        (grc_block.sources, block.out_sig()),
    ):
        sizes = [
            port.vlen * {"complex": 8, "float": 4}[port.dtype]
            for port in grc_ports
            if port.domain == "stream"
        ]
        assert sizes == [dtype.itemsize for dtype in signature]


def test_a_model_file_takes_its_sizes_from_the_settings(create_grc_block):
    classes = len(read_model("air").info.classes)
    grc_block = create_grc_block(
        "classifier",
        model=WEIGHTS_DIRECTORY / "air.safetensors",
        frame_length=1024,
        classes=classes,
    )
    assert (grc_block.sinks[0].vlen, grc_block.sources[1].vlen) == (1024, classes)
    assert instantiate_block(grc_block).model.frame_length == 1024


def test_a_raw_file_takes_its_rate_and_format_from_the_settings(create_grc_block, tmp_path):
    (path := tmp_path / "my capture.bin").write_bytes(bytes(40))
    source = instantiate_block(
        create_grc_block("recording_source", path=path, sample_rate="1e6", sample_format="'cs16'")
    )
    assert (source.sample_rate(), source.recording.sample_count) == (1e6, 10)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("tuner", {"low_hz": 2000, "high_hz": 1000}),
        ("tuner", {"high_hz": 17_000}),
        ("tuner", {"low_hz": 0, "high_hz": 0.5}),
        ("tuner", {"model": ""}),
        ("recording_source", {"sample_rate": -1}),
        ("enhancer", {"model": "air"}),
        ("classifier", {"window": 0}),
        ("classifier", {"classes": -1}),
        *(
            (name, settings)
            for name in ("enhancer", "classifier")
            for settings in (
                {"model": ""},
                {"device": "gpu"},
                {"device": "cpu", "precision": "fp16"},
                {"device": "cuda:1", "precision": "int8"},
                {"threads": -1},
                {"frame_length": -1},
            )
        ),
    ],
)
def test_grc_flags_a_bad_setting(create_grc_block, name, settings):
    errors = list_errors(create_grc_block(name, **settings))
    assert {(error.split()[0], error.split()[-1]) for error in errors} == {("Assertion", "failed.")}


def test_the_tuners_callbacks_retune_it(create_grc_block):
    block, top = instantiate_block(create_grc_block("tuner")), gr.top_block()
    run_callbacks(
        block, create_grc_block("tuner", sample_rate="1e6", low_hz="1e5", high_hz="1.5e5")
    )
    top.connect(create_source(generate_noise(10)), block, blocks.null_sink(8))
    run_flowgraph(top)
    assert block.output_rate() == 1e5


def test_the_classifiers_callback_sets_its_window(create_grc_block):
    block, top, store = (
        instantiate_block(create_grc_block("classifier")),
        gr.top_block(),
        blocks.message_debug(),
    )
    run_callbacks(block, create_grc_block("classifier", window=2))
    top.connect(create_source(generate_noise(6, 128)), block)
    top.msg_connect(block, "decisions", store, "store")
    run_flowgraph(top)
    assert store.num_messages() == 3


def test_the_denoising_example_follows_its_controls(application, build_example):
    top = build_example("denoise")
    with keep_running(top):
        wait_for_label(application, top, "QPSK")
        top.set_snr_db(15)
        top.set_order(2)
        wait_for_label(application, top, "BPSK")
    assert top.isAncestorOf(top.display.widget())


def test_the_recording_example_names_both_signals_of_the_sample(application, build_example):
    top = build_example("classify_recording")
    with keep_running(top):
        wait_for_label(application, top, "QPSK", "psk")
        top.set_low_hz(-37e3)
        top.set_high_hz(-23e3)
        wait_for_label(application, top, "2FSK", "GMSK", "fsk")
    assert top.classifier.error is None


def test_the_recording_example_takes_the_rate_of_a_users_file(application, build_example, tmp_path):
    samples = next(open_recording(wser.SAMPLE_RECORDING).read_chunks())
    with wave.open(str(tmp_path / "mine.wav"), "wb") as file:
        file.setparams((2, 2, 960_000, 0, "NONE", ""))
        file.writeframes((30_000 * samples.view(np.float32)).astype("<i2").tobytes())
    top = build_example("classify_recording", recording=str(tmp_path / "mine.wav"))
    with keep_running(top):
        wait_for_label(application, top, "QPSK", "psk")
    assert top.tuner.output_rate() == 192_000
