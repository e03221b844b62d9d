from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from gnuradio import blocks, gr, wser
from support.flowgraphs import (
    create_source,
    create_tag,
    get_frames,
    get_messages,
    get_tags,
    run_flowgraph,
)
from support.signals import generate_noise

from wser import load
from wser.errors import WserError
from wser.nets.model_file import resolve_model_path
from wser.recipes import load_recipe
from wser.sensing.decisions import DecisionAggregator

CPU = {"device": "cpu", "precision": "fp32", "threads": 1}
HINT = "use the Recognizer"


@pytest.fixture(scope="module")
def model():
    return load("wsernet", **CPU)


@pytest.fixture(scope="module")
def frames():
    """32 frames of BPSK, 32 of GFSK and 7 of PAM4."""
    import torch

    from wser.signals.random_generator import RandomGenerator
    from wser.signals.source import DataRecipe, FrameSource

    source, rng = FrameSource(load_recipe(DataRecipe, "rml22")), RandomGenerator(0)
    return np.concatenate(
        [
            source.generate_class_frames(
                source.recipe.classes.index(name), rng, torch.full((count, 1), 10.0)
            ).iq
            for name, count in {"BPSK": 32, "GFSK": 32, "PAM4": 7}.items()
        ]
    )


def classify(items, *upstream, tags=(), chunk=None, with_output=True, **settings):
    block = wser.classifier(**CPU, **settings)
    classes = len(block.model.classes)
    top, sink, store = gr.top_block(), blocks.vector_sink_f(classes), blocks.message_debug()
    top.connect(create_source(items, tags), *upstream, block, *[sink][:with_output])
    top.msg_connect(block, "decisions", store, "store")
    run_flowgraph(top, chunk)
    decisions = get_messages(store)
    return SimpleNamespace(
        probabilities=np.reshape(sink.data(), (-1, classes)),
        decisions=decisions,
        labels=[decision["label"] for decision in decisions],
        windows=[
            (decision["first_frame"], decision["frames"], decision["skipped"])
            for decision in decisions
        ],
        tags=get_tags(sink),
        error=block.error,
    )


def read_log(capfd):
    return "".join(capfd.readouterr())


@pytest.mark.parametrize("chunk", [3, None])
def test_the_enhancer_gives_the_cores_frames_and_tags_them_once(model, frames, chunk):
    top, sink = gr.top_block(), blocks.vector_sink_c(128)
    top.connect(create_source(frames, [create_tag(70, "mark", 1)]), wser.enhancer(**CPU), sink)
    run_flowgraph(top, chunk)
    np.testing.assert_allclose(get_frames(sink, 128), model.enhance(frames), atol=1e-4)
    assert get_tags(sink) == [(0, "enhanced_by", model.weights_hash), (70, "mark", 1)]


@pytest.mark.parametrize("enhancers", [0, 1])
@pytest.mark.parametrize("chunk", [3, None])
def test_the_classifier_gives_the_cores_answers_to_the_last_frame(model, frames, chunk, enhancers):
    upstream = [wser.enhancer(**CPU) for _ in range(enhancers)]
    result = classify(frames, *upstream, tags=[create_tag(70, "mark", 1)], chunk=chunk)
    probabilities, aggregator = model(frames).probabilities, DecisionAggregator(model.info)
    np.testing.assert_allclose(result.probabilities, probabilities, atol=1e-4)
    assert result.labels == ["BPSK", "GFSK", "PAM4"]
    expected = aggregator.push(frames, probabilities) + aggregator.flush()
    for decision, expected_decision in zip(result.decisions, expected, strict=True):
        assert decision.pop("probabilities") == pytest.approx(
            expected_decision.pop("probabilities"), abs=1e-3
        )
        assert decision == pytest.approx(expected_decision, abs=1e-3)
    assert result.tags[enhancers:] == [(70, "mark", 1)]


def test_the_probabilities_need_not_be_connected(frames):
    assert classify(frames, with_output=False).windows == [(0, 32, 0), (32, 32, 0), (64, 7, 0)]


@pytest.mark.parametrize("chunk", [3, None])
def test_a_window_restarts_at_a_retune_and_counts_skipped_frames(frames, chunk):
    sent = [(0, "rx_freq", 1e8), (4, "skipped", 5), (9, "skipped", 6), (10, "skipped", 100)]
    sent += [(13, "skipped", 7), (13, "rx_freq", 2e8), (25, "rx_rate", 1e5)]
    result = classify(
        frames[:27], tags=[create_tag(*fields) for fields in sent], chunk=chunk, window=10
    )
    assert result.windows == [(0, 10, 11), (10, 3, 100), (13, 10, 7), (23, 2, 0), (25, 2, 0)]


def test_an_enhancer_of_another_model_ends_the_flowgraph(frames, capfd):
    enhancer = wser.enhancer(**CPU)
    enhancer.model.weights_hash = "0123456789abcdef"
    result = classify(frames, enhancer)
    assert (result.decisions, type(result.error)) == ([], WserError)
    assert "runs another model" in read_log(capfd)


@pytest.mark.parametrize("enhancers", [0, 1])
def test_invalid_frames_get_uniform_probabilities_and_do_not_affect_the_decision(
    model, frames, enhancers
):
    broken, invalid_indices = frames[:32].copy(), [3, 10, 20]
    broken[3, 5], broken[10, 0], broken[20] = np.nan, np.inf, 0
    result = classify(broken, *[wser.enhancer(**CPU) for _ in range(enhancers)])
    expected = model(frames[:32]).probabilities
    expected[invalid_indices] = 1 / len(model.classes)
    np.testing.assert_allclose(result.probabilities, expected, atol=1e-4)
    (valid_decision,) = classify(np.delete(frames[:32], invalid_indices, 0)).decisions
    assert result.labels == ["BPSK"]
    assert result.decisions[0]["probabilities"] == pytest.approx(
        valid_decision["probabilities"], abs=1e-4
    )


@pytest.mark.parametrize("gain", [1e-6, 1e6])
def test_gain_does_not_matter(model, frames, gain):
    result = classify(frames * np.float32(gain), wser.enhancer(**CPU))
    np.testing.assert_allclose(result.probabilities, model(frames).probabilities, atol=1e-3)


def generate_untuned_capture(count):
    """QPSK at 40 samples a symbol, off centre, 10 dB above the noise."""
    symbols = np.random.default_rng(2).choice([1, 1j, -1, -1j], count // 40 + 2)
    shaped = np.convolve(symbols.repeat(40), np.hanning(40) / 20, "same")[:count]
    return (shaped * np.exp(1.3j * np.arange(count)) + 0.2 * generate_noise(count)).astype(
        np.complex64
    )


@pytest.mark.parametrize(("name", "length"), [("wsernet", 128), ("air", 1024)])
@pytest.mark.parametrize("generate", [generate_noise, generate_untuned_capture])
def test_out_of_distribution_input_is_unknown_with_one_hint(name, length, generate, capfd):
    result = classify(generate(3 * 32 * length), wser.framer(length), model=name)
    assert result.labels == ["unknown"] * 3
    assert read_log(capfd).count(HINT) == 1


def test_each_block_logs_its_device_and_precision_once_and_good_input_gets_no_hint(frames, capfd):
    classify(frames, wser.enhancer(**CPU))
    log = read_log(capfd)
    assert (log.count("wsernet on cpu in fp32"), log.count(HINT)) == (2, 0)


def test_a_bad_live_window_is_logged_and_changes_nothing(frames, capfd):
    block, top, store = wser.classifier(**CPU), gr.top_block(), blocks.message_debug()
    block.set_window(5)
    block.set_window(0)
    top.connect(create_source(frames[:10]), block)
    top.msg_connect(block, "decisions", store, "store")
    run_flowgraph(top)
    assert [decision["frames"] for decision in get_messages(store)] == [5, 5]
    assert "window must be" in read_log(capfd)


@pytest.mark.parametrize("block", [wser.enhancer, wser.classifier])
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "missing.safetensors"}, r"missing\.safetensors does not exist"),
        ({"model": "truncated.safetensors"}, r"truncated\.safetensors is truncated"),
        ({"model": "foreign.safetensors"}, r"foreign\.safetensors was not made by wser"),
        ({"model": "wsrnet"}, "did you mean 'wsernet'"),
        ({"frame_length": 1024}, "frame_length is 1024.*128"),
        ({"device": "cuda:99"}, "cuda:99 is absent"),
        ({"precision": "fp8"}, "fp8"),
    ],
)
def test_bad_settings_are_refused_by_name(block, settings, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "truncated.safetensors").write_bytes(
        resolve_model_path("wsernet").read_bytes()[:100_000]
    )
    safetensors.numpy.save_file({"weight": np.ones(3)}, "foreign.safetensors")
    with pytest.raises(WserError, match=cause):
        block(**(CPU | settings))


def test_the_enhancer_refuses_a_model_without_one():
    with pytest.raises(WserError, match="air has no enhancer"):
        wser.enhancer("air", **CPU)


def test_the_classifier_refuses_a_bad_window():
    with pytest.raises(WserError, match="window"):
        wser.classifier(window=0, **CPU)
