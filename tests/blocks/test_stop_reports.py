"""The reports that `top_block.stop()` and `unlock()` must deliver."""

import json

import pytest
from gnuradio import gr, wser
from gnuradio.wser.block import Block
from support.flowgraphs import SampleSource, keep_running
from support.live_runs import parse_records
from support.signals import RATE, generate_fsk, generate_noise, select_final
from support.waiting import wait_until


class Forwarder(Block):
    def __init__(self):
        super().__init__("forwarder")
        self.add_handler("in", self.add_publisher("out"))


def connect_recognizer(subscriber, port="emissions"):
    top, source, recognizer = gr.top_block(), SampleSource(), wser.recognizer(RATE, realtime=False)
    top.connect(source, recognizer)
    top.msg_connect(recognizer, "emissions", subscriber, port)
    return top, source, recognizer


@pytest.mark.parametrize("duration_s", [0.1, 0.7])
def test_stop_ends_each_emission_at_the_last_sample(tmp_path, duration_s):
    top, source, recognizer = connect_recognizer(
        wser.emission_sink(tmp_path / "log", interval_s=60)
    )
    with keep_running(top):
        source.send_samples(generate_fsk(duration_s, 40e3), recognizer)
    (report,) = select_final(records := parse_records((tmp_path / "log").read_text()))
    assert report == records[-1]
    assert report["duration_s"] == pytest.approx(duration_s, abs=0.01)


def test_unlock_ends_the_emissions_before_their_ids_are_reused(tmp_path):
    top, source, recognizer = connect_recognizer(wser.emission_sink(tmp_path / "log"))
    with keep_running(top):
        source.send_samples(generate_fsk(0.3, 40e3), recognizer)
        top.lock()
        top.unlock()
        source.send_samples(generate_fsk(0.4, -70e3), recognizer)
    reports = select_final(parse_records((tmp_path / "log").read_text()))
    assert [report["duration_s"] for report in reports] == pytest.approx([0.3, 0.4], abs=0.01)


def test_stop_extends_an_annotation_to_the_last_sample(tmp_path):
    path = tmp_path / "band.sigmf-meta"
    top, source, recognizer = connect_recognizer(wser.emission_sink(path, RATE))
    with keep_running(top):
        source.send_samples(generate_fsk(0.7, 40e3), recognizer)
    (annotation,) = json.loads(path.read_text())["annotations"]
    assert annotation["core:sample_count"] == pytest.approx(0.7 * RATE, rel=0.01)


def test_the_sink_ends_emissions_whose_final_report_is_not_forwarded(tmp_path):
    top, source, recognizer = connect_recognizer(forwarder := Forwarder(), "in")
    top.msg_connect(forwarder, "out", wser.emission_sink(tmp_path / "log"), "emissions")
    with keep_running(top):
        source.send_samples(generate_fsk(0.7, 40e3), recognizer)
        wait_until((tmp_path / "log").read_text)
    records = parse_records((tmp_path / "log").read_text())
    assert [record["id"] for record in select_final(records)] == [0]
    assert records[-1]["final"]


def test_no_report_of_a_stopped_stream_reaches_the_next(application):
    top, source, recognizer = connect_recognizer(display := wser.spectrum_display(RATE))
    top.connect(source, display)
    with keep_running(top):
        source.send_samples(generate_fsk(0.3, 40e3), recognizer)
        wait_until(lambda: display.received == recognizer.received)
    assert [box.emission["final"] for box in display.waterfall.get_boxes()] == [True]
    with keep_running(top):
        source.send_samples(generate_fsk(0.3, 0, on=(0, 0)), display)
    assert display.waterfall.get_boxes() == []


def test_stop_delivers_a_classifiers_incomplete_window(tmp_path):
    top, source, classifier = gr.top_block(), SampleSource(), wser.classifier("lite", window=4)
    top.connect(source, wser.framer(128), classifier)
    top.msg_connect(classifier, "decisions", wser.emission_sink(tmp_path / "log"), "decisions")
    with keep_running(top):
        source.pending_samples = generate_noise(6 * 128)
        wait_until(lambda: classifier.received == 6)
    assert [record["frames"] for record in parse_records((tmp_path / "log").read_text())] == [4, 2]
