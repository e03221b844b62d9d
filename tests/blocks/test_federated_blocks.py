"""Federated Sync, the Band Plan Labeller, and swapping models in while running."""

import runpy
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, wser
from support.flowgraphs import (
    create_source,
    create_tag,
    get_frames,
    get_messages,
    get_tags,
    keep_running,
    run_flowgraph,
)
from support.signals import generate_noise
from support.waiting import wait_until

from wser import WserError, load
from wser.engine import export
from wser.federated.coordinator.state_store import CoordinatorSettings, CoordinatorStateStore
from wser.federated.protocol.config import FederationConfig, LocalTrainingConfig
from wser.nets.model_file import read_model

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def extend_timeout(monkeypatch):
    monkeypatch.setattr("support.waiting.TIMEOUT_S", 300)  # training runs at low priority


def prepare_federation(directory, model):
    """Return a directory for one sensor, whose models all pass, and its invitation."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        listen = f"127.0.0.1:{server.getsockname()[1]}"
    plan = FederationConfig(
        training=LocalTrainingConfig(batch=16), quorum=1, tolerance=1, class_tolerance=1
    )
    settings = CoordinatorSettings(listen=listen, pause_s=10**6, validation_frames=100, plan=plan)
    state_store = CoordinatorStateStore.create(directory / "hub", read_model(model), settings)
    state_store.invite("roof", directory / "roof.invitation", [])
    return state_store, directory / "roof.invitation"


def post_model(block, message):
    block.to_basic_block()._post(pmt.intern("model"), pmt.to_pmt(message))


@pytest.fixture(scope="module")
def other_model_path(tmp_path_factory):
    """Return the file of a wsernet that differs in both halves."""
    first, path = read_model("wsernet"), tmp_path_factory.mktemp("other") / "other.safetensors"
    changed = ("classifier.head.weight", "enhancer.body.16.weight")
    replace(first, weights=first.weights | {key: -first.weights[key] for key in changed}).save(path)
    return path


@pytest.mark.parametrize("notified_blocks", [["enhancer", "classifier"], ["enhancer"], ["alone"]])
def test_both_halves_swap_at_one_frame_and_no_frame_is_lost(other_model_path, notified_blocks):
    frames, top = generate_noise(8, 128), gr.top_block()
    chain = {
        name: (wser.enhancer if name == "enhancer" else wser.classifier)(
            precision="fp32", threads=1
        )
        for name in (
            notified_blocks if notified_blocks == ["alone"] else ["enhancer", "classifier"]
        )
    }
    head, sink, last = blocks.head(8 * 128, 2**40), blocks.vector_sink_f(10), [*chain.values()][-1]
    top.connect(
        create_source(frames, repeat=True),
        blocks.throttle(8 * 128, 500),
        head,
        *chain.values(),
        sink,
    )
    before, after = (load(model, "cpu", "fp32") for model in ("wsernet", other_model_path))
    top.start(32)
    wait_until(lambda: last.received)
    for name in notified_blocks:
        for message in (
            "nonsense",
            {"path": "missing.safetensors"},
            {"path": str(other_model_path)},
        ):
            post_model(chain[name], message)
    wait_until(lambda: last.model.weights_hash == after.weights_hash)
    head.set_length(sent := head.nitems_written(0) + 100)
    top.wait()
    probabilities = np.reshape(sink.data(), (-1, 10))
    is_old, is_new = (
        np.isclose(
            probabilities, np.resize(model(frames).probabilities, probabilities.shape), atol=1e-4
        ).all(1)
        for model in (before, after)
    )
    swap = is_old.argmin()
    assert (len(probabilities), last.error) == (sent, None)
    assert swap > 0
    assert is_new[swap:].all()
    hashes = [(0, before.weights_hash), (swap, after.weights_hash)]
    assert [(offset, value) for offset, _, value in get_tags(sink)] == hashes * (
        notified_blocks != ["alone"]
    )


def test_a_model_of_other_classes_is_ignored_with_a_reason():
    top, block, warnings = gr.top_block(), wser.classifier(threads=1), []
    block.log = SimpleNamespace(warn=warnings.append, info=warnings.append)
    top.connect(
        create_source(generate_noise(8, 128), repeat=True), blocks.throttle(8 * 128, 100), block
    )
    with keep_running(top):
        post_model(block, {"path": "air"})
        wait_until(lambda: any("in its classes" in warning for warning in warnings))
    assert (block.model.name, block.error) == ("wsernet", None)


def test_the_graph_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(export, "MAX_CACHED_GRAPHS", 3)
    monkeypatch.setattr(
        export, "export_stage_graph", lambda model, stage, precision: stage.encode()
    )
    model = read_model("air")
    for index in range(6):
        export.get_cached_stage_graph(model, str(index), "fp32")
    assert len(list(tmp_path.glob("wser/*"))) == 3


def build_sensor_flowgraph(invitation, **settings):
    top, statuses = gr.top_block(), blocks.message_debug()
    sync, classifier = wser.federated_sync(invitation, **settings), wser.classifier(threads=1)
    stream = blocks.throttle(8 * 128, 50)
    top.connect(create_source(generate_noise(40, 128), repeat=True), stream, sync)
    top.connect(stream, classifier)
    top.msg_connect(sync, "model", classifier, "model")
    top.msg_connect(sync, "status", statuses, "store")
    top.set_max_noutput_items(8)
    return top, sync, classifier, statuses


def test_a_sensor_hosts_trains_swaps_and_keeps_its_model_without_a_coordinator(tmp_path):
    state_store, invitation = prepare_federation(tmp_path, "wsernet")
    top, sync, classifier, statuses = build_sensor_flowgraph(
        invitation, host=state_store.path, min_frames=16
    )
    with keep_running(top):
        wait_until(lambda: sync.status().get("detail") == "waiting for labelled frames")
        sync.set_label("qpsk")
        wait_until(lambda: state_store.read_checkpoint().rounds_done)
        start, trained = state_store.read_model(0), state_store.read_model(1)
        wait_until(lambda: classifier.model.weights_hash == trained.weights_hash)
        processes = [supervisor.process for supervisor in sync._sync._supervisors]
    assert [supervisor.returncode for supervisor in processes] == [-signal.SIGKILL] * 2
    # The state is polled, so only those that last are sure to be reported.
    assert {"starting", "collecting"} <= {status["state"] for status in get_messages(statuses)}
    assert classifier.model.precision == load("wsernet").precision
    unchanged_names = {
        name for name, value in start.weights.items() if (value == trained.weights[name]).all()
    }
    assert "classifier.head.weight" not in unchanged_names
    assert all(
        name in unchanged_names for name in start.weights if "enhancer" in name or "running" in name
    )

    top, sync, classifier, _ = build_sensor_flowgraph(invitation)
    with keep_running(top):
        wait_until(lambda: classifier.model.weights_hash == trained.weights_hash)
        sync._sync._supervisors[0].process.kill()
        wait_until(lambda: sync.status()["state"] == "failed")
        received = classifier.received
        wait_until(lambda: classifier.received > received)
    assert (sync.status()["round"], sync.error) == (1, None)


def test_a_finite_flowgraph_keeps_frames_by_their_tags_and_ends(tmp_path):
    top, sync = (
        gr.top_block(),
        wser.federated_sync(prepare_federation(tmp_path, "wsernet")[1], clean=True),
    )
    labels = {2: "bpsk", 5: "Morse", 6: 17, 7: "GFSK", 9: ""}
    tags, frames = (
        [create_tag(offset, "label", label) for offset, label in labels.items()],
        generate_noise(10, 128),
    )
    top.connect(create_source(frames, tags), sync)
    top.connect(create_source(-frames), (sync, 1))
    run_flowgraph(top)
    snapshot = sync._sync._reservoir.get_snapshot()["frames"].view(np.complex64)
    assert sync._sync._reservoir.get_counts() == {"BPSK": 3, "GFSK": 2}
    assert np.array_equal(snapshot, np.stack([frames, -frames], 1)[[2, 3, 4, 7, 8]])


def test_the_training_process_ends_with_a_killed_flowgraph(tmp_path):
    _, invitation = prepare_federation(tmp_path, "wsernet")
    options = {
        "invitation": str(invitation),
        "state": "",
        "shares_features": False,
        "device": "cpu",
        "threads": 1,
    }
    code = (
        "import time; from wser.federated.worker_supervisor import WorkerSupervisor\n"
        f"supervisor = WorkerSupervisor('learner', {options}, lambda message: None)\n"
        "while not supervisor.process: time.sleep(0.01)\n"
        "print(flush=True); time.sleep(300)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.kill()
        assert parent.communicate(timeout=120)[0] == b""  # the child holds this pipe too


def test_the_radio_example_fine_tunes_air_from_its_band_plan(tmp_path):
    state_store, invitation = prepare_federation(tmp_path, "air")
    text = (EXAMPLES / "federated_radio.grc").read_text()
    hosting = f"    invitation: invitation\n    min_frames: '16'\n    host: {state_store.path}\n"
    (tmp_path / "radio.grc").write_text(text.replace("    invitation: invitation\n", hosting))
    subprocess.run(["grcc", "-o", tmp_path, tmp_path / "radio.grc"], check=True)
    build = runpy.run_path(str(tmp_path / "federated_radio.py"))["federated_radio"]
    top = build(band_plan=str(EXAMPLES / "band_plan.csv"), invitation=str(invitation))
    with keep_running(top):
        wait_until(lambda: state_store.read_checkpoint().rounds_done)
        trained = state_store.read_model(1).weights_hash
        wait_until(lambda: top.recognizer._core._model.weights_hash == trained)
    assert top.sync.status()["classes"] == 2
    assert trained != state_store.read_model(0).weights_hash


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        ({"invitation": "missing"}, "does not exist"),
        ({"frame_length": 1024}, "takes frames of 128"),
        ({"frames_per_class": 10**9}, "frames_per_class must be from 1 to"),
        ({"frames_per_class": 1}, "min_frames must be"),
        ({"label": "QPKS"}, "did you mean 'QPSK'"),
        ({"host": "."}, "not a coordinator's directory"),
        ({"host": "another/hub"}, "not the federation"),
        ({"host": "hub", "listen": "everywhere"}, "HOST:PORT"),
    ],
)
def test_a_bad_setting_is_refused_at_once(tmp_path, monkeypatch, settings, line):
    monkeypatch.chdir(tmp_path)
    prepare_federation(tmp_path / "another", "wsernet")
    with pytest.raises(WserError, match=line):
        wser.federated_sync(**{"invitation": prepare_federation(tmp_path, "wsernet")[1]} | settings)


def test_the_labeller_passes_only_frames_in_listed_bands(tmp_path):
    (plan := tmp_path / "plan.csv").write_text("88M, 108 MHz, WBFM # broadcast\n\n118e6,137e6,AM\n")
    tags = [
        create_tag(1, "rx_freq", 100e6),
        create_tag(3, "rx_freq", 110e6),
        create_tag(4, "rx_freq", 120e6),
        create_tag(5, "other", 1),
    ]
    frames, top, sink = generate_noise(6, 1024), gr.top_block(), blocks.vector_sink_c(1024)
    top.connect(create_source(frames, tags), wser.band_plan_labeller(plan), sink)
    run_flowgraph(top)
    assert np.array_equal(get_frames(sink, 1024), frames[[1, 2, 4, 5]])
    assert [item for item in get_tags(sink) if item[1] != "rx_freq"] == [
        (0, "label", "WBFM"),
        (2, "label", "AM"),
        (3, "other", 1),
    ]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("", "lists no bands"),
        ("#\n88M 108M WBFM", "line 2: expected"),
        ("low, high, label\n1M, x, AM", "line 2: 'x' is not a number"),
        ("2M, 1M, AM", "low edge must be below"),
        ("1M, 3M, AM\n2M, 4M, SSB", "AM and SSB overlap"),
    ],
)
def test_a_bad_band_plan_is_refused_with_its_line(tmp_path, text, line):
    (plan := tmp_path / "plan.csv").write_text(text)
    with pytest.raises(WserError, match=line):
        wser.band_plan_labeller(plan)
