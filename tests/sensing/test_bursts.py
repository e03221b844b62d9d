import numpy as np
import pytest

from wser.sensing.bursts import Burst, cut_frames, estimate_off_power, find_bursts

LENGTH, ALL_ROWS = 32_000, np.ones(16, bool)


def generate_power(rng, intervals, snr_db):
    samples = rng.standard_normal((LENGTH, 2)) @ [1, 1j] / 2**0.5
    for start, stop in intervals:
        samples[start:stop] += 10 ** (snr_db / 20)
    return (np.abs(samples) ** 2).astype(np.float32)


def mark_rows(*rows):
    return np.isin(np.arange(16), rows)


@pytest.mark.parametrize(("snr_db", "tolerance"), [(3, 40), (10, 6), (40, 1)])
def test_edges_are_exact_wherever_a_burst_lies(rng, snr_db, tolerance):
    for start in rng.integers(100, LENGTH - 3100, 20):
        rows = mark_rows(*range(start // 2000, (start + 2999) // 2000 + 1))
        (burst,) = find_bursts(generate_power(rng, [(start, start + 3000)], snr_db), rows, 1, 500)
        assert burst[:2] == pytest.approx((start, start + 3000), abs=tolerance)
        assert burst.power - 1 == pytest.approx(10 ** (snr_db / 10), rel=0.15)


def test_only_gaps_over_the_limit_split_a_burst(rng):
    power = generate_power(rng, [(1000, 2000), (2400, 3000), (3600, 5000)], 20)
    edges = [burst[:2] for burst in find_bursts(power, ALL_ROWS, 1, 500)]
    np.testing.assert_allclose(edges, [(1000, 3000), (3600, 5000)], atol=2)


def test_power_in_rows_of_another_emission_is_ignored(rng):
    power = generate_power(rng, [(2500, 3500), (20_000, 26_000)], 20)
    (burst,) = find_bursts(power, mark_rows(1), 1, 10**6)
    assert burst[:2] == pytest.approx((2500, 3500), abs=2)


def test_a_signal_under_the_noise_lasts_as_long_as_its_rows(rng):
    (burst,) = find_bursts(generate_power(rng, [(0, LENGTH)], -3), ALL_ROWS, 1.2, 300)
    assert burst[:2] == pytest.approx((0, LENGTH), abs=500)


def test_an_unshared_band_gains_similar_bursts_in_unmarked_rows(rng):
    power = generate_power(rng, [(2500, 3500), (12_500, 13_500), (20_000, 20_020)], 20)
    power[26_000:27_000] += 1000
    edges = [burst[:2] for burst in find_bursts(power, mark_rows(1), 1, 500, is_exclusive=True)]
    np.testing.assert_allclose(edges, [(2500, 3500), (12_500, 13_500)], atol=2)


def test_the_off_power_is_known_only_of_a_switched_band(rng):
    assert estimate_off_power(generate_power(rng, [(0, LENGTH)], 20)) == 0
    assert estimate_off_power(generate_power(rng, [(0, 25_000)], 20)) == pytest.approx(1, rel=0.1)


def test_frames_are_cut_where_the_signal_is_on():
    tuned = np.zeros(LENGTH, np.complex64)
    tuned[4000:8000] = tuned[20_000:24_000] = 1
    frames = cut_frames(tuned, tuned.real, Burst(4000, 24_000, 1), 1024, 6)
    assert frames.shape == (6, 1024)
    assert frames.real.mean(1).min() > 0.4
    (frame,) = cut_frames(np.arange(LENGTH) + 0j, tuned.real, Burst(5000, 5100, 1), 1024, 6)
    assert frame[512] == 5050
