import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch

from wser import WserError, load
from wser.engine import cuda
from wser.engine.cuda import CudaBackend
from wser.engine.device import choose_precision, count_gpus
from wser.engine.model import Model
from wser.nets.model_file import read_model, resolve_model_path
from wser.recipes import load_recipe
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import DataRecipe, FrameSource

RECIPES = {"wsernet": "rml22", "lite": "rml22", "air": "air"}
SLOT_CLASS = cuda._CudaGraphSlot
needs_gpu = pytest.mark.skipif(not count_gpus(), reason="torch sees no GPU")


@pytest.fixture(scope="module", params=RECIPES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def frames(name):
    recipe = replace(load_recipe(DataRecipe, RECIPES[name]), snr_db=(4, 20))
    return FrameSource(recipe).generate_mixed_frames(RandomGenerator(99), 300).iq.numpy()


@pytest.fixture(scope="module")
def fp32_model(name):
    return load(name, "cpu", "fp32")


def compute_agreement(first, second):
    return np.mean(first.probabilities.argmax(1) == second.probabilities.argmax(1))


def test_the_engine_equals_the_unfolded_network(name, frames, fp32_model):
    gain = np.sqrt((np.abs(frames) ** 2).mean(1, keepdims=True))
    channels = torch.from_numpy(np.stack([(frames / gain).real, (frames / gain).imag], 1))
    with torch.no_grad():
        logits, enhanced = read_model(name).build_network()(channels)
    result = fp32_model(frames)
    np.testing.assert_allclose(result.probabilities, logits.softmax(1), atol=1e-4)
    if enhanced is None:
        assert result.enhanced is None
    else:
        np.testing.assert_allclose(
            result.enhanced / gain, enhanced[:, 0] + 1j * enhanced[:, 1], atol=1e-4
        )


def test_int8_gives_nearly_the_same_labels(name, frames, fp32_model):
    assert compute_agreement(load(name, "cpu", "int8")(frames), fp32_model(frames)) > 0.95


@pytest.mark.parametrize("gain", [1e-25, 1e-6, 1e6, 1e25])
def test_the_output_is_invariant_to_gain(frames, fp32_model, gain):
    np.testing.assert_allclose(
        fp32_model(frames[:40] * gain).probabilities,
        fp32_model(frames[:40]).probabilities,
        atol=1e-3,
    )


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_invalid_frames_get_uniform_probabilities_and_do_not_affect_others(name, frames, precision):
    model, damaged = load(name, "cpu", precision), frames[:8].copy()
    damaged[1, 5], damaged[3, 0], damaged[4] = np.nan, -np.inf, 0
    result, invalid, valid = model(damaged), [1, 3, 4], [0, 2, 5, 6, 7]
    np.testing.assert_allclose(result.probabilities[invalid], 1 / len(model.classes), rtol=1e-6)
    np.testing.assert_array_equal(
        result.probabilities[valid], model(frames[:8]).probabilities[valid]
    )
    assert result.enhanced is None or not result.enhanced[invalid].any()


def test_empty_strided_and_concurrent_inputs(name, frames, fp32_model):
    expected = fp32_model(frames).probabilities
    assert fp32_model(frames[:0]).probabilities.shape == (0, len(fp32_model.classes))
    strided = np.asfortranarray(frames.astype(np.complex128))[::7]
    np.testing.assert_allclose(fp32_model(strided).probabilities, expected[::7], atol=1e-4)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(load(name, "cpu", "fp32", threads=2), [frames[:70]] * 3):
            np.testing.assert_allclose(result.probabilities, expected[:70], atol=1e-4)


def test_separate_stages_equal_the_whole_model():
    model, frames = load("wsernet", "cpu"), RandomGenerator(0).complex_normal(50, 128).numpy()
    np.testing.assert_array_equal(
        model.classify(model.enhance(frames)), model(frames).probabilities
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 0.05)])
def test_the_cuda_back_end_on_the_cpu(name, frames, fp32_model, precision, tolerance):
    file, length = read_model(name), fp32_model.frame_length
    backend = CudaBackend(
        file.build_network(), torch.device("cpu"), precision, (2 * length, 8 * length)
    )
    frames = frames[:29].copy()
    frames[3, 3] = np.nan
    for count in (0, 1, 8, 29):  # none, a small batch, a full one, and both slots twice
        result, expected = (
            Model(file, backend, "cpu", precision)(frames[:count]),
            fp32_model(frames[:count]),
        )
        np.testing.assert_allclose(result.probabilities, expected.probabilities, atol=tolerance)
        if expected.enhanced is not None:
            np.testing.assert_allclose(result.enhanced, expected.enhanced, atol=10 * tolerance)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_models_of_one_architecture_share_slots_but_not_weights(monkeypatch, device):
    first, frames, slots = (
        read_model("lite"),
        RandomGenerator(0).complex_normal(40, 128).numpy(),
        [],
    )
    head = {key: value[::-1].copy() for key, value in first.weights.items() if ".head." in key}
    monkeypatch.setattr(
        cuda, "_CudaGraphSlot", lambda *arguments: slots.append(SLOT_CLASS(*arguments)) or slots[-1]
    )
    models = [
        Model(file, CudaBackend(file.build_network(), torch.device(device), "fp32", (896,)), "", "")
        for file in (first, replace(first, weights=first.weights | head))
    ]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda model: model(frames).probabilities, models * 6))
    expected = load(first, "cpu", "fp32")(frames).probabilities
    np.testing.assert_allclose(results[::2], [expected] * 6, atol=0.01)
    np.testing.assert_allclose(results[1::2], [expected[:, ::-1]] * 6, atol=0.01)
    assert len(slots) == 2


@pytest.mark.parametrize("max_batch_size", [2, 3])
def test_out_of_memory_reduces_the_batch_size_or_raises(monkeypatch, max_batch_size):
    def create_slot(chain, size, *rest):
        if size > max_batch_size:
            raise torch.OutOfMemoryError
        return SLOT_CLASS(chain, size, *rest)

    monkeypatch.setattr(cuda, "_CudaGraphSlot", create_slot)
    file, frames = read_model("lite"), RandomGenerator(0).complex_normal(20, 128).numpy()
    backend = CudaBackend(
        file.build_network(), torch.device("cpu"), "fp32", (384, 1280 * max_batch_size)
    )
    if max_batch_size < 3:
        with pytest.raises(WserError, match="out of memory"):
            Model(file, backend, "", "")(frames)
    else:
        actual, expected = Model(file, backend, "", "")(frames), load(file, "cpu", "fp32")(frames)
        np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-3)


@needs_gpu
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_gpu_agrees_with_the_cpu(name, frames, fp32_model, precision):
    model, tiled_frames = load(name, "cuda", precision), np.tile(frames, (70, 1))
    assert load(name).device == "cuda:0"
    for count in (1, 300, len(tiled_frames)):
        assert (
            compute_agreement(model(tiled_frames[:count]), fp32_model(tiled_frames[:count]))
            >= 0.995
        )


def test_auto_precision_follows_what_the_file_records():
    file = read_model("wsernet")

    def choose_auto_precision(device, **accuracy):
        return choose_precision(
            "auto", device, replace(file, info=replace(file.info, accuracy=accuracy))
        )

    assert choose_auto_precision("cpu", fp32=0.9, int8=0.898) == "int8"
    assert choose_auto_precision("cpu", fp32=0.9, int8=0.896) == "fp32"
    assert choose_auto_precision("cuda:0", fp32=0.9, fp16=0.9) == "fp16"
    assert (
        choose_auto_precision("cuda:0", fp32=0.9, int8=0.9)
        == choose_auto_precision("cpu")
        == "fp32"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": "wsrnet"}, "did you mean 'wsernet'"),
        ({"model": "nowhere/model.safetensors"}, "nowhere/model.safetensors does not exist"),
        ({"device": "cuda:99"}, "cuda:99 is absent"),
        ({"device": "tpu"}, "unknown device"),
        ({"device": "cpu", "precision": "fp16"}, "fp16 does not run on cpu"),
        ({"precision": "int4"}, "unknown precision"),
        ({"threads": -1}, "threads"),
    ],
)
def test_bad_settings_are_refused_by_name(arguments, cause):
    with pytest.raises(WserError, match=cause):
        load(**arguments)


@pytest.mark.parametrize(
    "frames", [np.ones((2, 64), complex), np.ones(128, complex), np.ones((2, 128))]
)
def test_wrong_frames_are_refused(frames):
    with pytest.raises(WserError, match=r"complex frames \[n, 128\]"):
        load("wsernet")(frames)


def serialise_modified_model(weights=None, **changes):
    with safetensors.safe_open(resolve_model_path("wsernet"), "np") as file:
        description = json.loads(file.metadata()["wser"]) | changes
    weights = read_model("wsernet").weights | (weights or {})
    return safetensors.numpy.save(weights, {"wser": json.dumps(description)})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: resolve_model_path("wsernet").read_bytes()[:100_000], "truncated"),
        (lambda: b"", "truncated"),
        (lambda: pickle.dumps({"weights": 1}), "not a wser model"),
        (lambda: safetensors.numpy.save({"x": np.ones(3)}), "not made by wser"),
        (lambda: serialise_modified_model(format_version=2), "newer gr-wser"),
        (lambda: serialise_modified_model(classes=["one", "two"]), "do not fit wsernet"),
        (lambda: serialise_modified_model(network="os.system"), "unknown network"),
        (lambda: serialise_modified_model(frame_length=10**9), "invalid frame_length"),
        (
            lambda: serialise_modified_model(
                {"classifier.head.weight": np.full((10, 512), np.nan, "f4")}
            ),
            "NaN",
        ),
    ],
)
def test_bad_model_files_are_refused_by_name(tmp_path, content, cause):
    (path := tmp_path / "mine.safetensors").write_bytes(content())
    with pytest.raises(WserError, match=rf"mine\.safetensors.*{cause}"):
        load(path)


def test_changed_weights_do_not_get_the_cached_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    file, frames = read_model("air"), RandomGenerator(0).complex_normal(2, 1024).numpy()
    before = load(file, "cpu", "fp32")(frames).probabilities
    assert len(list(tmp_path.rglob("*.onnx"))) == 1
    head = {key: value[::-1].copy() for key, value in file.weights.items() if ".head." in key}
    after = load(replace(file, weights=file.weights | head), "cpu", "fp32")(frames).probabilities
    np.testing.assert_allclose(after, before[:, ::-1], atol=1e-5)
