"""The I/Q Sink block."""

import json

import pytest
from gnuradio import gr, wser
from support.flowgraphs import create_source, run_flowgraph
from support.grc import instantiate_block, list_errors
from support.signals import RATE, generate_fsk, select_final

from wser import WserError
from wser.data.recordings import open_recording


def test_each_emission_is_saved_and_linked_from_the_log(tmp_path):
    top, source = gr.top_block(), create_source(generate_fsk(1, 40e3, on=(0.7, 0.9)))
    recognizer = wser.recognizer(RATE, 100e6, realtime=False)
    saver, log = (
        wser.iq_sink(RATE, tmp_path / "bursts", 100e6),
        wser.emission_sink(tmp_path / "log"),
    )
    top.connect(source, recognizer)
    top.connect(source, saver)
    top.msg_connect(recognizer, "emissions", saver, "emissions")
    top.msg_connect(saver, "emissions", log, "emissions")
    run_flowgraph(top)
    (report,) = select_final(map(json.loads, (tmp_path / "log").read_text().splitlines()))
    recording = open_recording(report["iq_path"])
    assert recording.centre_hz == pytest.approx(100.04e6, abs=2e3)
    assert recording.sample_count / recording.sample_rate == pytest.approx(0.26, abs=0.005)
    assert saver.get_counts() == {"iq_saved": 1, "iq_unsaved": 0, "iq_deleted": 0}


@pytest.mark.parametrize("name", ["quota_mb", "max_duration_s"])
def test_a_zero_limit_is_refused_in_grc_and_in_python(create_grc_block, name):
    assert instantiate_block(create_grc_block("iq_sink")).get_counts() == {}
    errors = set(list_errors(create_grc_block("iq_sink", **{name: 0})))
    assert len(errors - set(list_errors(create_grc_block("iq_sink")))) == 1
    with pytest.raises(WserError, match="above 0"):
        wser.iq_sink(RATE, **{name: 0})
