import json
import wave

import numpy as np
import pytest
from gnuradio import blocks, gr, wser
from support.flowgraphs import get_tags, run_flowgraph
from support.signals import generate_ramp

from wser.errors import WserError


def read_source(source, count=None):
    top, sink = gr.top_block(), blocks.vector_sink_c()
    top.connect(source, *([blocks.head(8, count)] if count else []), sink)
    run_flowgraph(top)
    return np.array(sink.data(), np.complex64), get_tags(sink)


def test_sigmf_plays_whole_with_its_rate_time_and_retunes(tmp_path):
    generate_ramp(300_000).tofile(tmp_path / "a.sigmf-data")
    start = {
        "core:sample_start": 0,
        "core:frequency": 1e8,
        "core:datetime": "1970-01-02T00:00:00.25Z",
    }
    meta = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": 2e6, "core:version": "1.0.0"},
        "captures": [
            start,
            {"core:sample_start": 100, "core:frequency": 1e8},
            {"core:sample_start": 299_000, "core:frequency": 2e8},
        ],
        "annotations": [],
    }
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta))
    source = wser.recording_source(tmp_path / "a.sigmf-meta")
    samples, tags = read_source(source)
    np.testing.assert_array_equal(samples, generate_ramp(300_000))
    assert tags == [
        (0, "rx_rate", 2e6),
        (0, "rx_freq", 1e8),
        (0, "rx_time", (86_400, 0.25)),
        (299_000, "rx_freq", 2e8),
    ]
    assert source.sample_rate() == 2e6


def test_one_channel_plays_with_a_tag_at_a_gap_only(tmp_path):
    generate_ramp(600).tofile(tmp_path / "a.sigmf-data")
    metadata = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": 1e3, "core:num_channels": 2},
        "captures": [
            {"core:sample_start": start, "core:global_index": global_index}
            for start, global_index in ((0, 0), (100, 100), (200, 900))
        ],
    }
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(metadata))
    samples, tags = read_source(wser.recording_source(tmp_path / "a.sigmf-meta", channel=1))
    np.testing.assert_array_equal(samples, generate_ramp(600)[1::2])
    assert tags == [(0, "rx_rate", 1e3), (200, "rx_rate", 1e3)]


def test_a_stereo_wav_is_i_and_q(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, 2, 48_000, 0, "NONE", ""))
        file.writeframes(np.array([16384, -8192], "<i2").tobytes())
    samples, tags = read_source(wser.recording_source(tmp_path / "a.wav"))
    assert (samples.tolist(), tags) == ([0.5 - 0.25j], [(0, "rx_rate", 48_000)])


def test_a_raw_file_repeats_and_tags_each_pass(tmp_path):
    generate_ramp(1000).tofile(tmp_path / "a.bin")
    samples, tags = read_source(
        wser.recording_source(tmp_path / "a.bin", 1e3, "cf32", repeat=True), 2500
    )
    np.testing.assert_array_equal(samples, np.tile(generate_ramp(1000), 3)[:2500])
    assert tags == [(offset, "rx_rate", 1e3) for offset in (0, 1000, 2000)]


def test_a_file_emptied_while_it_repeats_ends_the_flowgraph(tmp_path):
    generate_ramp(10).tofile(tmp_path / "a.cf32")
    source = wser.recording_source(tmp_path / "a.cf32", 1e3, repeat=True)
    (tmp_path / "a.cf32").write_bytes(b"")
    read_source(source)
    assert "a.cf32 has no samples" in str(source.error)


def test_a_missing_file_or_rate_is_refused_by_name(tmp_path):
    with pytest.raises(WserError, match=r"a\.cf32 does not exist"):
        wser.recording_source(tmp_path / "a.cf32")
    generate_ramp(10).tofile(tmp_path / "a.cf32")
    with pytest.raises(WserError, match="sample rate is unknown"):
        wser.recording_source(tmp_path / "a.cf32")
