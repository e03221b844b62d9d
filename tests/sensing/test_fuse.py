import numpy as np
import pytest
from scipy import signal

from wser.nets.model_file import ModelInfo
from wser.sensing.checks.cyclic_prefix import has_cyclic_prefix
from wser.sensing.checks.qam_order import estimate_order_probabilities
from wser.sensing.decisions import DecisionAggregator
from wser.sensing.fuse import ProbabilityAccumulator

CLASSES = ("BPSK", "QPSK", "NBFM", "carrier", "noise")


def generate_noise(rng, count):
    return rng.standard_normal(2 * count, np.float32).view(np.complex64) * np.float32(0.5**0.5)


def classify_runs(*runs):
    probabilities = np.concatenate([np.tile(np.float32(row), (count, 1)) for count, row in runs])
    accumulator = ProbabilityAccumulator(CLASSES)
    accumulator.add(probabilities, np.ones((len(probabilities), 8), np.complex64))
    return accumulator.classify()


def test_pauses_do_not_change_the_label():
    speech, pause = (5, [0, 0.01, 0.98, 0.01, 0]), (15, [0.05, 0, 0.2, 0.75, 0])
    assert classify_runs(speech, pause).label == "NBFM"
    assert classify_runs(pause).label == "carrier"


def test_one_misclassified_frame_does_not_relabel_noise():
    assert classify_runs((1, [1, 0, 0, 0, 0]), (30, [0.05, 0, 0, 0, 0.95])).label == "noise"


def test_low_confidence_gives_the_family_or_unknown():
    assert classify_runs((9, [0.5, 0.48, 0.02, 0, 0])).label == "psk"
    accumulator = ProbabilityAccumulator(["BPSK", "2FSK", "AM", "noise"])
    accumulator.add(np.float32([[0.35, 0.33, 0.32, 0]] * 9), np.ones((9, 8), np.complex64))
    assert accumulator.classify().label == "unknown"


def test_invalid_frames_are_ignored():
    valid_run = (3, [0.7, 0.2, 0.1, 0, 0])
    assert classify_runs(valid_run, (50, [0.2] * 5)) == classify_runs(valid_run)
    assert classify_runs((50, [0.2] * 5)).label == "unknown"


def test_decisions_are_independent_of_chunk_sizes(rng):
    model = ModelInfo("wsrnet", CLASSES[:3], 8, 0.5)
    probabilities, frames = (
        rng.dirichlet([0.3, 0.05, 0.05], 100).astype("f4"),
        generate_noise(rng, 800).reshape(100, 8),
    )
    single, chunked = DecisionAggregator(model, 30), DecisionAggregator(model, 30)
    expected = single.push(frames, probabilities) + single.flush()
    assert [(decision["first_frame"], decision["frames"]) for decision in expected] == [
        (0, 30),
        (30, 30),
        (60, 30),
        (90, 10),
    ]
    decisions = [
        decision
        for rows in np.array_split(np.arange(100), 13)
        for decision in chunked.push(frames[rows], probabilities[rows])
    ]
    assert decisions + chunked.flush() == expected


@pytest.mark.parametrize(("size", "prefix"), [(128, 32), (2048, 144)])
def test_a_cyclic_prefix_is_found_in_noise_and_beside_a_spur(rng, size, prefix):
    bodies = np.fft.ifft(
        generate_noise(rng, 2**15).reshape(-1, size) * (np.abs(np.fft.fftfreq(size)) < 0.25),
        norm="ortho",
    )
    ofdm = np.concatenate([bodies[:, -prefix:], bodies], 1).ravel()
    filtered_noise = signal.lfilter(signal.firwin(101, 0.5), 1, generate_noise(rng, len(ofdm)))
    spur = np.exp(0.3j * np.arange(len(ofdm)))
    assert has_cyclic_prefix(ofdm + 0.4 * filtered_noise + spur)
    assert not has_cyclic_prefix(filtered_noise + spur)


@pytest.mark.parametrize(("side", "snr_db"), [(4, 13), (4, 25), (8, 22)])
def test_qam_order_is_estimated_from_amplitudes(rng, side, snr_db):
    symbols = (2 * rng.integers(side, size=(6000, 2)) + 1 - side) @ [1, 1j]
    impulses = np.kron(symbols / symbols.std(), [3, 0, 0])
    pulse = np.cos(
        np.pi / 2 * ((3 * np.abs(np.fft.fftfreq(len(impulses))) - 0.325) / 0.35).clip(0, 1)
    )
    transmitted = signal.resample(np.fft.ifft(np.fft.fft(impulses) * pulse), 16_001)[1:]
    received = transmitted + generate_noise(rng, len(transmitted)) * np.sqrt(
        16 / 6 * 10 ** (-snr_db / 10)
    )
    assert estimate_order_probabilities(received)[f"QAM{side**2}"] > 0.9
    assert estimate_order_probabilities(generate_noise(rng, 8000)) == {"noise": 1}
