"""Signal Source, RML22 Channel, Dataset Sink and Dataset Source."""

import subprocess
import sys

import numpy as np
import pytest
from gnuradio import blocks, gr, wser
from support.flowgraphs import (
    GatedRampSource,
    create_source,
    create_tag,
    get_frames,
    get_tags,
    keep_running,
    run_flowgraph,
)
from support.signals import generate_noise
from support.waiting import wait_until

from wser.data.datasets import DatasetWriter, LabelledFrames, open_dataset
from wser.errors import WserError

RECORDER_SCRIPT = """
import sys, time
from gnuradio import analog, blocks, gr, wser
top = gr.top_block()
radio, framer = analog.sig_source_c(1, analog.GR_CONST_WAVE, 0, 0, 1), wser.framer()
sink = wser.dataset_sink(sys.argv[1], label="carrier")
top.connect(radio, blocks.throttle(8, 1e6), framer, sink)
top.start()
while sink.frames() < 500:
    time.sleep(0.001)
print(flush=True)
time.sleep(60)
"""


def collect_outputs(*chain, ports=1, vlen=1, chunk=None):
    top, sinks = gr.top_block(), [blocks.vector_sink_c(vlen) for _ in range(ports)]
    if len(chain) > 1:
        top.connect(*chain)
    for port, sink in enumerate(sinks):
        top.connect((chain[-1], port), sink)
    run_flowgraph(top, chunk)
    return sinks


def get_samples(sink):
    return get_frames(sink, 1)[:, 0]


def get_tag_values(sink, key):
    return [(offset, value) for offset, name, value in get_tags(sink) if name == key]


def test_the_source_sweeps_classes_and_snrs_in_bursts():
    source = wser.signal_source("bpsk, GFSK", snr_db=[0, 5], samples=5001, burst_length=4500)
    (sink,) = collect_outputs(source)
    starts = [cell * 5001 + burst for cell in range(4) for burst in (0, 4500)]
    assert get_tag_values(sink, "label") == list(
        zip(starts, ["BPSK"] * 4 + ["GFSK"] * 4, strict=True)
    )
    assert get_tag_values(sink, "set_snr_db") == list(zip(starts, [0, 0, 5, 5] * 2, strict=True))
    bpsk, gfsk = get_samples(sink).reshape(2, 10_002)
    assert np.abs(bpsk.imag).max() < 1e-4
    assert np.abs(gfsk) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("create_block", "message"),
    [
        (lambda: wser.signal_source("QSPK"), "did you mean 'QPSK'"),
        (lambda: wser.signal_source("all"), "give the number of samples"),
        (lambda: wser.signal_source("BPSK", "air"), "only as frames"),
        (lambda: wser.channel(float("nan")), "snr_db: must be"),
        (lambda: wser.channel(10, 0), "sample_rate: must be"),
        (lambda: wser.channel(convention="rml"), "did you mean 'rml22'"),
        (lambda: wser.dataset_sink(__file__), "exists"),
        (lambda: wser.dataset_sink("new.h5", overwrite=True), "never replaces"),
        (lambda: wser.dataset_source(__file__), "not a dataset"),
    ],
)
def test_a_bad_setting_is_refused_at_once(create_block, message):
    with pytest.raises(WserError, match=message):
        create_block()


def test_source_and_channel_do_not_depend_on_the_scheduler():
    def run_chain(chunk):
        source = wser.signal_source("all", snr_db=[0, 9], samples=700)
        channel = wser.channel(clock_offset_ppm=-1000, carrier_offset_hz=300, phase_noise_hz=5)
        sinks = collect_outputs(source, channel, ports=2, chunk=chunk)
        return [
            (sink.data(), get_tag_values(sink, "label"), get_tag_values(sink, "snr_db"))
            for sink in sinks
        ]

    assert run_chain(61) == run_chain(None)


def test_the_channels_outputs_are_aligned_and_follow_snr_tags():
    sent = 50 * generate_noise(20_000)
    tags = [
        create_tag(7001, "set_snr_db", 20),
        create_tag(9000, "set_snr_db", "loud"),
        create_tag(19_999, "mine", 1),
    ]
    channel = wser.channel(3, fading=False, random_phase=False)
    noisy, clean = collect_outputs(create_source(sent, tags), channel, ports=2)
    assert np.abs(get_samples(clean) - sent).max() < 1e-3
    added = np.split(get_samples(noisy) - get_samples(clean), [7001])
    snrs_db = [10 * np.log10(sent.var() / part.var()) for part in added]
    assert snrs_db == pytest.approx([3, 20], abs=0.2)
    assert get_tags(noisy) == [(0, "snr_db", 3), (7001, "snr_db", 20), (19_999, "mine", 1)]


def test_a_tag_stays_on_its_sample_through_a_clock_offset():
    sent = np.zeros(50_000, np.complex64)
    sent[40_000] = 1
    channel = wser.channel(noise=False, fading=False, clock_offset_ppm=1000)
    (sink,) = collect_outputs(create_source(sent, [create_tag(40_000, "peak", 1)]), channel)
    assert np.abs(get_samples(sink)).argmax() == get_tag_values(sink, "peak")[0][0] == 39_960


def test_settings_change_while_running_and_a_bad_one_is_ignored():
    top, sink, ramp_source = gr.top_block(), blocks.vector_sink_c(), GatedRampSource()
    channel = wser.channel(noise=False, fading=False, random_phase=False)
    top.connect(ramp_source, channel, sink)
    with keep_running(top):
        ramp_source.limit = 4000
        wait_until(lambda: len(sink.data()) == 3000)
        channel.set_carrier_offset_hz(300)
        channel.set_carrier_offset_hz(1e9)
        ramp_source.limit, ramp_source.should_end = 9000, True
        wait_until(lambda: len(sink.data()) == 9000)
    index = np.arange(9000)
    expected = index * np.exp(2j * np.pi * 0.01 * (index - 3000).clip(0))
    assert get_samples(sink) == pytest.approx(expected, abs=0.05)


@pytest.fixture
def stored_dataset(tmp_path):
    label, snr_db = np.repeat([1, 0, 1], 1000), np.repeat(np.float32([0, np.nan]), 1500)
    frames = LabelledFrames(
        ("A", "B"), generate_noise(3000, 128), label, snr_db, 2 * generate_noise(3000, 128)
    )
    with DatasetWriter(tmp_path / "stored.h5") as writer:
        writer.append(frames)
    return writer.path, frames


@pytest.mark.parametrize("chunk", [7, None])
def test_source_into_sink_copies_a_dataset(stored_dataset, tmp_path, chunk):
    (path, frames), top = stored_dataset, gr.top_block()
    source = wser.dataset_source(path, clean=True)
    sink = wser.dataset_sink(tmp_path / "copy.h5", clean=True, recording=False)
    for port in (0, 1):
        top.connect((source, port), (sink, port))
    run_flowgraph(top, chunk)
    (copy,) = open_dataset(tmp_path / "copy.h5").slices()
    assert copy.classes == ("B", "A")
    np.testing.assert_equal(copy[1:], frames._replace(label=1 - frames.label)[1:])


def test_the_source_chooses_shuffles_and_repeats(stored_dataset):
    path, frames = stored_dataset
    source = wser.dataset_source(path, "test", (0, 0), ["a"], shuffle=True, repeat=True)
    (sink,) = collect_outputs(source, blocks.head(8 * 128, 200), vlen=128)
    first, second = get_frames(sink, 128)[:, 0].reshape(2, 100)
    assert set(first) == set(second) < set(frames.iq[1000:1500, 0])
    assert not np.array_equal(first, second)
    assert get_tags(sink) == [(0, "label", "A"), (0, "snr_db", 0)]
    with pytest.raises(WserError, match="frames of 128 samples, not 1024"):
        wser.dataset_source(path, frame_length=1024)


def test_frames_without_a_label_stop_the_flowgraph(tmp_path):
    top, sink = gr.top_block(), wser.dataset_sink(tmp_path / "out.h5")
    top.connect(create_source(generate_noise(4, 128), repeat=True), sink)
    run_flowgraph(top)
    assert "no `label` tag" in str(sink.error)
    assert not list(tmp_path.iterdir())


def test_a_stopped_sweep_leaves_the_older_file(tmp_path):
    (path := tmp_path / "older.h5").write_text("older")
    top, sink = gr.top_block(), wser.dataset_sink(path, recording=False, overwrite=True)
    top.connect(wser.signal_source(), wser.channel(), wser.framer(), sink)
    with keep_running(top):
        wait_until(sink.frames)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "older")


def test_a_recording_continues_after_a_restart_with_a_new_label(tmp_path):
    top, ramp_source, sink = (
        gr.top_block(),
        GatedRampSource(),
        wser.dataset_sink(tmp_path / "out.h5", 4),
    )
    top.connect(ramp_source, wser.framer(4), sink)
    for label, total in (("AM", 10), ("FM", 20)):
        sink.set_label(label)
        ramp_source.limit = 40
        with keep_running(top):
            wait_until(lambda total=total: sink.frames() == total)
    dataset = open_dataset(tmp_path / "out.h5")
    assert (dataset.classes, dataset.is_complete) == (("AM", "FM"), True)
    assert dataset.label.tolist() == [0] * 10 + [1] * 10


def test_a_killed_recording_keeps_its_frames(tmp_path):
    command = [sys.executable, "-c", RECORDER_SCRIPT, tmp_path / "killed.h5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until(lambda: len(open_dataset(tmp_path / "killed.h5")) >= 500)
        process.kill()
    dataset = open_dataset(tmp_path / "killed.h5")
    assert (len(dataset) >= 500, dataset.is_complete, dataset.classes) == (
        True,
        False,
        ("carrier",),
    )
    assert (dataset.read(dataset.select_rows()).iq == 1).all()
