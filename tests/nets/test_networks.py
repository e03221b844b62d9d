from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

from wser.benchmark.baseline import convert_to_1d_layers
from wser.dsp.scaling import scale_to_unit_power, to_iq_channels
from wser.engine.cpu import CpuBackend
from wser.engine.cuda import CudaBackend
from wser.engine.export import export_stage_graph
from wser.engine.model import Model
from wser.engine.stages import fold_network
from wser.experiments.costs import measure_complexity
from wser.nets.baselines.cumulants import CumulantSVM, compute_cumulants
from wser.nets.features import SquareDFT
from wser.nets.layers import ACBlock, make_convolution
from wser.nets.model_file import ModelFile, ModelInfo
from wser.nets.registry import CLASSIFIERS, build_network, convert_network
from wser.recipes import load_recipe
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import DataRecipe, FrameSource
from wser.training.gradients import enable_matmul_weight_gradients


def randomise_batch_norms(module):
    """Newly initialised batch norms have no shift, which would hide a mistake at the edges."""
    torch.manual_seed(1)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for values in (layer.bias, layer.running_mean):
                nn.init.normal_(values, std=0.2)
            for values in (layer.weight, layer.running_var):
                nn.init.uniform_(values, 0.7, 1.3)
    return module.eval()


def count_parameters(module):
    return sum(weights.numel() for weights in module.parameters())


def assert_same_outputs(first, second, frames):
    with torch.no_grad():
        torch.testing.assert_close(first(frames), second(frames), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "enhancer", "classifier"),
    [(3, 54_208, 534_410), (7, 58_048, 540_050), (31, 81_088, 573_890)],
)
def test_wsernet_has_the_sizes_that_its_equations_give(kernel, enhancer, classifier):
    network = build_network("wsernet", 10, 128, kernel)
    assert count_parameters(network.enhancer) == enhancer
    assert count_parameters(network.classifier) == classifier


def test_folded_wsernet_size():
    # Each ACBlock becomes a kernel and a bias. So does the first layer, which saves 32 more.
    assert count_parameters(fold_network(build_network("wsernet", 10, 128))) == 569_568 - 32


@pytest.mark.parametrize("kernel", [3, 7, 31])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("length", [1, 16, 17])
def test_an_acblock_equals_its_folded_convolution(kernel, stride, length):
    block = randomise_batch_norms(ACBlock(3, 5, kernel, stride))
    assert_same_outputs(block, block.fold(), torch.randn(4, 3, 1, length))


@pytest.mark.parametrize("name", [*CLASSIFIERS, "wsernet", "dncnn+msnet"])
def test_every_network_runs_the_same_in_the_engine(name):
    length = 1024 if name == "airnet" else 128
    network = randomise_batch_norms(build_network(name, 10, length))
    frames = RandomGenerator(0).complex_normal(5, length)
    with torch.no_grad():
        expected = network(scale_to_unit_power(to_iq_channels(frames))[0])[0].softmax(1)
    file = ModelFile.from_network(name, ModelInfo(name, tuple("abcdefghij"), length, 0.5), network)
    graphs = {stage: export_stage_graph(file, stage, "fp32") for stage in file.stages}
    backends = {
        1e-4: CpuBackend.from_graphs(graphs, 1),
        0.02: CudaBackend(network, torch.device("cpu"), "fp16", (5 * length,)),
    }
    for tolerance, backend in backends.items():
        actual = Model(file, backend, "", "")(frames.numpy()).probabilities
        np.testing.assert_allclose(actual, expected, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "classes", "length", "parameters", "operations"),
    [
        ("vgg", 10, 128, 36_422_410, 104.28e6),  # the WSERNet paper's Table V
        ("resnet", 10, 128, 3_849_482, 43.906e6),
        ("mcldnn", 11, 128, 406_199, None),  # their authors' code
        ("cldnn", 11, 128, 164_433, None),
        ("vt-cnn2", 11, 128, 2_830_427, None),
        ("mcnet", 24, 1024, 126_616, None),
    ],
)
def test_baselines_have_their_published_sizes(name, classes, length, parameters, operations):
    cost = measure_complexity(build_network(name, classes, length), length)
    assert cost.parameters == parameters
    assert operations is None or cost.operations == pytest.approx(operations, rel=1e-3)


def test_the_baseline_is_the_same_network():
    network = randomise_batch_norms(build_network("wsernet", 10, 128))
    assert_same_outputs(network, convert_to_1d_layers(network), torch.randn(2, 2, 128) * 0.7)


@pytest.mark.parametrize("dense", [True, False])
def test_converting_is_exact_and_leaves_batch_norms_that_fit_the_data(dense):
    first = randomise_batch_norms(build_network("wsernet", 10, 128, dense=dense))
    frames = torch.randn(32, 2, 128) * 0.7
    second = convert_network(first, build_network("wsernet", 10, 128, dense=not dense), frames)
    assert_same_outputs(first, second, torch.randn(4, 2, 128))
    with torch.no_grad():
        expected = second(frames)[0]
        second.train().enhancer.body[0].eval()  # which was not converted
        in_training = second(frames)[0]
    assert (in_training - expected).norm() < 0.2 * expected.norm()


@pytest.mark.parametrize(
    ("name", "ideal"),
    [("BPSK", (2, 2, 16)), ("QPSK", (1, 1, 4)), ("8PSK", (0, 1, 4)), ("QAM16", (0.68, 0.68, 2.08))],
)
def test_cumulants_of_ideal_symbols_match_theory(name, ideal):
    levels = torch.tensor([-3.0, -1, 1, 3])
    points = (levels[:, None] + 1j * levels).flatten()
    if order := {"BPSK": 2, "QPSK": 4, "8PSK": 8}.get(name):
        points = (2j * torch.pi * torch.arange(order) / order).exp()
    actual = compute_cumulants(to_iq_channels((points * (0.3 + 2j))[None]))[0]
    np.testing.assert_allclose(actual, ideal, atol=1e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_svm_matches_scikit_learn(classes):
    recipe = replace(load_recipe(DataRecipe, "rml22"), snr_db=(10, 20))
    generated = FrameSource(
        replace(recipe, classes=recipe.classes[:classes])
    ).generate_mixed_frames(RandomGenerator(0), 600)
    frames = scale_to_unit_power(to_iq_channels(generated.iq))[0]
    (svm := CumulantSVM(classes)).fit(frames[:400], generated.label[:400])
    reference = make_pipeline(StandardScaler(), SVC(gamma=1 / 3))
    reference.fit(compute_cumulants(frames[:400]), generated.label[:400])
    expected = reference.predict(compute_cumulants(frames[400:]))
    assert np.mean(svm(frames[400:]).argmax(1).numpy() == expected) > 0.98
    assert len(set(expected)) == classes


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("shape", [(3, 4, 1, 10), (1, 4, 2, 2), (2, 4, 1, 7)])
def test_matmul_weight_gradients_match_autograd(stride, shape):
    layer, x = make_convolution(4, 5, 3, stride), torch.randn(shape, requires_grad=True)
    expected = torch.autograd.grad(layer(x).sin().sum(), (x, layer.weight))
    enable_matmul_weight_gradients(layer)
    torch.testing.assert_close(
        torch.autograd.grad(layer(x).sin().sum(), (x, layer.weight)), expected
    )


def test_the_exportable_dft_agrees_with_the_fft():
    torch.manual_seed(0)
    signals = torch.randn(2, 3, 1024, dtype=torch.complex64)
    spectrum = torch.fft.fft(signals * torch.hann_window(1024).sqrt(), norm="ortho")
    expected = torch.fft.fftshift(spectrum, -1).abs() ** 2
    torch.testing.assert_close(
        SquareDFT(32)(signals.real, signals.imag), expected, atol=1e-4, rtol=1e-4
    )
