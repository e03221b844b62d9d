"""The blocks that take emissions: Selector, Sink and Spectrum Display."""

import json

import numpy as np
import pmt
import pytest
import sigmf
from gnuradio import blocks, gr, pdu, wser
from gnuradio.wser._runtime import pdu_assembler
from gnuradio.wser.block import Block
from gnuradio.wser.messages import to_pmt
from support.flowgraphs import create_source, create_tag, get_tags, keep_running, run_flowgraph
from support.signals import RATE, create_emission, generate_fsk, select_final
from support.waiting import wait_until

from wser import WserError, files
from wser.emissions import annotations
from wser.emissions.annotator import Annotator
from wser.live.sample_buffer import SampleBuffer
from wser.live.selection import EmissionEnd, EmissionSelection, EmissionStart
from wser.sensing.tracks import CaptureSegment

DECISION = {"label": "QPSK", "confidence": 0.5, "first_frame": 4, "frames": 2, "skipped": 0}


def generate_tone(seconds, hz):
    return np.exp(2j * np.pi * hz / RATE * np.arange(round(seconds * RATE))).astype(np.complex64)


def post_messages(block, *values, port="emissions"):
    for value in values:
        block._post(pmt.intern(port), to_pmt(value))


def connect_recognizer(samples, block, stream=True):
    top, source = gr.top_block(), create_source(samples)
    top.connect(source, recognizer := wser.recognizer(RATE, realtime=False))
    top.msg_connect(recognizer, "emissions", block, "emissions")
    if stream:
        top.connect(source, block)
    return top


def select_emissions(reports, samples, output_rate=48_000, label="fsk", pad=False):
    """Return each emission's EmissionStart and samples, with reports that are 1 s late."""
    selection, segment, parts = (
        EmissionSelection(label, output_rate, pad),
        CaptureSegment(RATE, 1e6),
        [],
    )
    for chunk in np.split(samples, range(9973, len(samples), 9973)):
        selection.sample_buffer.append(segment, chunk, 3 * RATE)
        while reports and selection.sample_buffer.end_s > reports[0]["duration_s"] + 1:
            selection.add_report(reports.pop(0))
        parts += selection.read_output(1.5)
    parts += selection.read_output(1.5, has_ended=True)
    start_indices = [index for index, part in enumerate(parts) if isinstance(part, EmissionStart)]
    stop_indices = [index for index, part in enumerate(parts) if isinstance(part, EmissionEnd)]
    pairs = zip(start_indices, stop_indices, strict=True)
    return [(parts[start], np.concatenate(parts[start + 1 : stop])) for start, stop in pairs]


@pytest.mark.parametrize("output_rate", [44_100, 48_000, 33_333.3, 600_000])
def test_a_selected_tone_is_pure_at_exactly_the_output_rate(output_rate):
    reports = [
        create_emission(final=False, duration_s=0.2),
        create_emission(start_s=0.0, duration_s=2.0),
    ]
    ((emission_start, output),) = select_emissions(
        reports, generate_tone(4, 43e3) + generate_tone(4, 70e3), output_rate
    )
    assert len(output) == pytest.approx(2 * output_rate, rel=1e-4)
    hz = 1e6 + 43e3 - emission_start.centre_hz
    residual = (output * np.exp(-2j * np.pi * hz / output_rate * np.arange(len(output))))[
        3000:-3000
    ]
    assert hz == pytest.approx(3e3, abs=50)
    assert abs(residual.mean()) == pytest.approx(1, abs=0.01)
    assert residual.std() < 0.003


def test_matches_are_output_whole_and_in_order():
    reports = [
        create_emission(id=0, start_s=0.1, duration_s=0.2),
        create_emission(id=1, label="AM", duration_s=0.3),
        create_emission(
            id=2, label="GMSK", start_s=0.2, duration_s=0.4, f_low_hz=1e5, f_high_hz=125e3
        ),
    ]
    outputs = select_emissions(reports, generate_tone(2, 40e3))
    assert [emission_start.emission["id"] for emission_start, _ in outputs] == [0, 2]
    assert [len(output) / 48_000 for _, output in outputs] == pytest.approx([0.2, 0.4], abs=1e-3)


def test_the_sample_buffer_is_bounded():
    sample_buffer, segment = SampleBuffer(), CaptureSegment(RATE)
    for _ in range(100):
        sample_buffer.append(segment, np.zeros(1000, np.complex64), 5000)
    assert sample_buffer.get_sample_range(segment) == range(95_000, 100_000)


@pytest.mark.parametrize(("label", "seconds"), [("FSK", 0.5), ("WBFM", 0)])
def test_the_selector_waits_for_the_recognizers_last_reports(label, seconds):
    selector, sink = wser.emission_selector(RATE, label, 48_000, pad=False), blocks.vector_sink_c()
    top = connect_recognizer(generate_fsk(0.9, 40e3, on=(0.3, 0.8)), selector)
    top.connect(selector, sink)
    run_flowgraph(top)
    assert len(sink.data()) / 48_000 == pytest.approx(seconds, abs=0.005)
    if seconds:
        assert np.abs(sink.data()[200:-200]).min() > 0.1
        assert [entry[:2] for entry in get_tags(sink)] == [(0, "emission"), (0, "rx_rate")]


def test_the_padding_is_the_inputs_own_samples_before_and_after_the_emission():
    reports, samples = [create_emission(start_s=0.1, duration_s=0.2)], generate_tone(2, 40e3)
    samples[RATE // 10 : 3 * RATE // 10] *= 3
    ((_, output),) = select_emissions(reports, samples, pad=True)
    assert len(output) / 48_000 == pytest.approx(0.26, abs=1e-3)
    assert np.flatnonzero(np.abs(output) > 2)[[0, -1]] / 48_000 == pytest.approx([0.03, 0.23], 0.01)


@pytest.mark.parametrize(("max_length", "pdu_count"), [(2**20, 1), (20_000, 2)])
def test_stock_blocks_take_the_selectors_pdus(monkeypatch, max_length, pdu_count):
    monkeypatch.setattr(pdu_assembler, "MAX_PDU_LENGTH", max_length)
    selector = wser.emission_selector(RATE, "fsk", 48_000, centre_hz=433e6)
    top = connect_recognizer(generate_fsk(0.9, 40e3, on=(0.3, 0.8)), selector)
    top.msg_connect(selector, "pdus", stock := pdu.pdu_set(pmt.intern("a"), pmt.PMT_T), "pdus")
    top.msg_connect(stock, "pdus", debug := blocks.message_debug(), "store")
    run_flowgraph(top)
    pdus = [pmt.to_python(debug.get_message(index)) for index in range(debug.num_messages())]
    assert [metadata["pdu_num"] for metadata, _ in pdus] == list(range(pdu_count))
    assert [metadata["final"] for metadata, _ in pdus] == [False] * (pdu_count - 1) + [True]
    assert sum(len(samples) for _, samples in pdus) / 48_000 == pytest.approx(0.56, abs=0.005)
    metadata = pdus[-1][0]
    assert (metadata["sample_rate"], metadata["a"]) == (48_000, True)
    assert metadata["rx_freq"] == pytest.approx(433.04e6, abs=2e3)
    assert metadata["symbol_rate_hz"] == pytest.approx(10e3, rel=0.01)


def read_records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def run_without_stream(sink):
    top, idle = gr.top_block(), Block("idle")
    idle.add_publisher("out")
    top.msg_connect(idle, "out", sink, "emissions")
    return keep_running(top)


def test_lines_are_appended_as_they_come_and_bad_messages_dropped(tmp_path):
    (path := tmp_path / "log.jsonl").write_text('{"earlier": 1}\n')
    sent = [create_emission(final=False, label='"quoted"\n'), create_emission()]
    with run_without_stream(sink := wser.emission_sink(path)):
        post_messages(sink, sent[0], "nonsense", create_emission(start_s=np.nan), sent[1])
        wait_until(lambda: path.read_text().count("\n") == 3)
        post_messages(sink, DECISION, port="decisions")
    assert read_records(path) == [{"earlier": 1}, *sent, DECISION]


def test_a_json_document_is_not_taken_for_a_log(tmp_path):
    (path := tmp_path / "settings.json").write_text('{"mine": 1}')
    with pytest.raises(WserError, match="not a JSON Lines log"):
        wser.emission_sink(path)


def test_an_interval_limits_the_lines_but_keeps_the_last_report(tmp_path):
    with run_without_stream(sink := wser.emission_sink(tmp_path / "log", interval_s=4)):
        post_messages(sink, *(create_emission(final=False, duration_s=float(s)) for s in range(7)))
    assert [line["duration_s"] for line in read_records(tmp_path / "log")] == [0, 4, 6]


def test_a_recognizers_emissions_become_valid_sigmf(tmp_path):
    (samples := generate_fsk(0.9, 40e3, on=(0.3, 0.8))).tofile(tmp_path / "new.sigmf-data")
    sink = wser.emission_sink(tmp_path / "new.sigmf-meta", RATE)
    run_flowgraph(connect_recognizer(samples, sink, stream=False))
    (recording := sigmf.sigmffile.fromfile(str(tmp_path / "new.sigmf-meta"))).validate()
    (annotation,) = recording.get_annotations()
    assert (annotation["core:sample_start"], annotation["core:sample_count"]) == pytest.approx(
        (75_000, 125_000), abs=1000
    )


def test_an_open_emissions_annotation_is_on_disk_and_grows_beside_the_users(tmp_path):
    user_annotation = {"core:sample_start": 700, "core:label": "mine"}
    global_fields = {"core:datatype": "cu8", "core:sample_rate": 1000, "core:version": "1.0.0"}
    path = tmp_path / "old.sigmf-meta"
    path.write_text(
        json.dumps({"global": global_fields, "captures": [], "annotations": [user_annotation]})
    )

    def read_sample_counts():
        return [
            annotation.get("core:sample_count")
            for annotation in json.loads(path.read_text())["annotations"]
        ]

    with run_without_stream(sink := wser.emission_sink(path, frame_length=128)):
        post_messages(sink, create_emission(final=False))
        wait_until(lambda: read_sample_counts() == [1000, None])
        post_messages(sink, create_emission(duration_s=2.0))
        post_messages(sink, DECISION, port="decisions")
    assert read_sample_counts() == [2000, 256, None]
    assert json.loads(path.read_text())["global"] == global_fields


@pytest.mark.parametrize(
    "name", ["samples.cu8", "broken.sigmf-meta", "rateless.sigmf-meta", "a.sigmf", "no/log.jsonl"]
)
def test_a_sink_refuses_a_path_that_it_would_damage_or_cannot_fill(tmp_path, name):
    for existing in ("samples.cu8", "broken.sigmf-meta"):
        (tmp_path / existing).write_bytes(b"\x7f\x80")
    with pytest.raises(WserError, match=name):
        wser.emission_sink(tmp_path / name)


def test_the_annotator_writes_only_under_the_output_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(annotations, "LOCK_TIMEOUT_S", 0)
    annotator = Annotator(path := tmp_path / "a.sigmf-meta", RATE, None)
    annotator.add_emission(create_emission())
    with files.lock_output(path), pytest.raises(WserError, match="written by another run"):
        annotator.save()
    assert not path.exists()
    annotator.save()
    assert len(json.loads(path.read_text())["annotations"]) == 1


def test_a_full_disk_stops_the_flowgraph():
    run_flowgraph(
        connect_recognizer(
            generate_fsk(0.3, 40e3), sink := wser.emission_sink("/dev/full"), stream=False
        )
    )
    assert "No space left" in str(sink.error)


def test_the_display_puts_a_box_around_the_signal(application):
    display = wser.spectrum_display(RATE, history_s=2)
    top = connect_recognizer(generate_fsk(2, 40e3, on=(0.5, 1)), display)
    run_flowgraph(top)
    (box,), levels = display.waterfall.get_boxes(), display.waterfall.get_levels_db()
    assert select_final([box.emission])
    assert box[1:] == pytest.approx((0.62, 0.7, 0.5, 0.75), abs=0.02)
    rows, bins = np.nonzero(levels > levels.max() - 8)
    assert (rows.min(), rows.max()) == pytest.approx((200, 300), abs=2)
    assert box.left < np.median(bins) / levels.shape[1] < box.right
    image = display.widget().grab().toImage()
    column = round(0.66 * image.width())
    assert "#ffd84d" in {image.pixelColor(column, y).name() for y in range(image.height())}


def test_the_display_is_cleared_at_a_retune_and_draws_any_input(application):
    samples = np.concatenate(
        [generate_tone(1, 4e4), np.full(RATE // 2, np.nan), np.zeros(RATE // 2)]
    )
    top, display = gr.top_block(), wser.spectrum_display(RATE, 1e6, title="<b>")
    top.connect(
        create_source(samples.astype(np.complex64), [create_tag(RATE, "rx_freq", 2e6)]), display
    )
    post_messages(display, create_emission(), "nonsense")
    post_messages(display, ("done", 1), port="system")
    run_flowgraph(top)
    assert (display.waterfall.segment.centre_hz, display.waterfall.row_count) == (2e6, 40)
    assert display.waterfall.get_boxes() == []
    assert not display.widget().grab().isNull()
