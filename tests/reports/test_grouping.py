"""Emissions are grouped into the transmitters that generated them."""

import numpy as np
import pytest
from support.logs import create_bursts, create_run, write_log

from wser.emissions.log_reader import read_logs
from wser.emissions.timing import estimate_period_s
from wser.live.transmitter_table import TransmitterTable
from wser.reports.survey import create_survey


@pytest.fixture
def group_bursts(tmp_path):
    def group(*transmitters):
        path = write_log(tmp_path / "log.jsonl", create_run([b for t in transmitters for b in t]))
        return [item.summary for item in create_survey(read_logs([path])).transmitters]

    return group


def list_counts(rows):
    return sorted(row["count"] for row in rows)


def create_noisy_hour(rng):
    """Return 20 transmitters' bursts and periods, with misses, fading and wrong labels."""
    transmitters, periods = [], []
    for index in range(20):
        period_s, is_periodic = rng.uniform(8, 200), index % 4 != 3
        intervals = np.full(500, period_s) if is_periodic else 2 + rng.exponential(period_s, 500)
        starts = np.cumsum(intervals) - rng.uniform(0, 2) + rng.uniform(0, 0.01 * period_s, 500)
        starts = starts[(starts < 3590) & (rng.random(500) > 0.1)]
        base_hz, drift_hz = 60e3 * min(index, 18) - 600e3, 25e3 * (index % 5 == 0)
        bursts = create_bursts(
            starts,
            lambda t, f=base_hz, d=drift_hz: f + d * t / 3600 + rng.normal(0, 500),
            ("OOK", "2FSK", "QPSK")[index % 3],
            lambda _: rng.normal(-30, 3),
        )
        for burst in bursts:
            burst["duration_s"] *= rng.uniform(0.9, 1.1) * rng.choice([1, 0.4], p=[0.97, 0.03])
            burst["f_high_hz"] += rng.normal(0, 1500)
            if rng.random() < 0.05:
                burst |= {"label": "NBFM", "family": "fm"}
        transmitters.append(bursts)
        periods.append(period_s if is_periodic else None)
    return transmitters, periods


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_hour_has_a_row_for_each_transmitter(tmp_path, seed):
    transmitters, periods = create_noisy_hour(np.random.default_rng(seed))
    bursts = sorted(
        (burst | {"truth": index} for index, bursts in enumerate(transmitters) for burst in bursts),
        key=lambda burst: burst["start_s"],
    )
    rows = create_survey(read_logs([write_log(tmp_path / "log", create_run(bursts))])).transmitters
    truth = np.array([burst["truth"] for burst in bursts])
    votes = np.array([np.bincount(truth[row.indices], minlength=20) for row in rows])
    assert len(set(votes.argmax(0))) == 20
    assert len(rows) <= 21
    assert votes.max(0).sum() >= 0.95 * len(bursts)
    found = [rows[index].summary["period_s"] for index in votes.argmax(0)]
    assert found == [period_s and pytest.approx(period_s, rel=0.02) for period_s in periods]


@pytest.mark.parametrize(
    "difference",
    [
        {"label": "2FSK"},
        {"power_dbfs": -42},
        {"duration_s": 0.3},
        {"width_hz": 40e3},
        {"symbol_rate_hz": 1200},
        {"offset_hz": 6e3},
    ],
    ids=lambda difference: next(iter(difference)),
)
def test_one_difference_separates_two_transmitters(group_bursts, difference):
    shared = {"offset_hz": 0, "symbol_rate_hz": 1000}
    first = create_bursts(np.arange(1, 3600, 30), **shared)
    second = create_bursts(np.arange(7.5, 3600, 47), **shared | difference)
    rows = sorted(group_bursts(first, second), key=lambda row: row["count"])
    assert [(row["count"], row["period_s"]) for row in rows] == [(77, 47), (120, 30)]


def test_a_drifting_transmitter_keeps_its_row_as_it_crosses_another(group_bursts):
    drifting = create_bursts(np.arange(1, 3600, 60), lambda t: 40 * t - 72e3, "2FSK")
    rows = group_bursts(drifting, create_bursts(np.arange(9, 3600, 10), 0))
    assert list_counts(rows) == [60, 360]
    assert max(row["drift_hz"] for row in rows) == pytest.approx(96e3)


def test_sparse_bursts_are_followed_through_fast_drift(group_bursts):
    assert list_counts(group_bursts(create_bursts(np.arange(1, 3600, 300), lambda t: 17 * t))) == [
        12
    ]


def test_repeated_packets_count_as_one_transmission(group_bursts):
    starts = np.add.outer(np.arange(7) * 60, [1, 1.16, 1.32]).ravel()
    (row,) = group_bursts(create_bursts(starts, 0))
    assert (row["count"], row["emission_count"], row["period_s"]) == (7, 21, 60)
    assert row["duty_cycle"] == pytest.approx(2.1 / 3600, rel=1e-3)


def test_a_fast_beacon_is_not_taken_for_repeats(group_bursts):
    (row,) = group_bursts(create_bursts([*np.arange(0, 20, 0.5), *np.arange(100, 120, 0.5)], 0))
    assert (row["count"], row["period_s"]) == (80, 0.5)


def test_only_alternating_tones_are_one_transmitter(group_bursts):
    starts = np.arange(1, 600, 60)
    (row,) = group_bursts(create_bursts(starts, -30e3), create_bursts(starts + 0.002, 30e3))
    assert (row["count"], row["centre_hz"]) == (10, 433.92e6)
    assert len(group_bursts(create_bursts(starts, -30e3), create_bursts(starts + 0.05, 30e3))) == 2


def test_a_continuous_signal_in_pieces_has_no_period(group_bursts):
    (row,) = group_bursts(create_bursts(np.arange(0, 3600, 600), 0, "NBFM", duration_s=595))
    assert (row["period_s"], row["duty_cycle"]) == (None, pytest.approx(595 / 600, rel=1e-3))


def test_a_single_burst_has_a_row_only_if_it_is_confident(group_bursts):
    (row,) = group_bursts(create_bursts([5], 0), create_bursts([9], 300e3, confidence=0.6))
    assert (row["centre_hz"], row["count"], row["period_s"]) == (433.92e6, 1, None)


def test_random_times_are_rarely_periodic(rng):
    for count in (3, 5, 10, 50):
        periods = [estimate_period_s(np.cumsum(rng.exponential(30, count))) for _ in range(200)]
        assert sum(period is not None for period in periods) <= 6


def test_the_live_table_keeps_counting_in_bounded_memory():
    table = TransmitterTable()
    bursts = create_bursts(np.arange(5000) * 2.0, 0) + create_bursts([3], 200e3, "2FSK")
    for index, emission in enumerate(create_run(bursts)[1:-1]):
        table.add(emission)
        if index % 500 == 0:
            table.group_transmitters()
    rows = table.group_transmitters()
    assert [(row["count"], row["period_s"]) for row in rows] == [(5000, 2), (1, None)]
    assert len(table._emissions) < 100
