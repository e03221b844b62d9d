import pytest
from strict_score import Signal, is_band_match, is_scene_match, score_capture, score_scene

FSK_SIGNAL = Signal("fsk", 100, 200, 1.0, 2.0)
PSK_SIGNAL = Signal("psk", 500, 600, 1.0, 2.0)


def make_emission(family="fsk", f_low_hz=100, f_high_hz=200, start_s=1.0, duration_s=1.0):
    return {
        "family": family,
        "f_low_hz": f_low_hz,
        "f_high_hz": f_high_hz,
        "start_s": start_s,
        "duration_s": duration_s,
    }


@pytest.mark.parametrize(
    ("family", "f_low_hz", "f_high_hz", "expected"),
    [
        ("fsk", 150, 250, True),
        ("fsk", 151, 251, False),
        ("fsk", 180, 220, True),  # half of the narrower band, a fifth of the wider
        ("fsk", 0, 300, True),
        ("fsk", 0, 301, False),
        ("fsk", 100, 134, True),
        ("fsk", 100, 133, False),
        ("ook", 0, 1000, True),
        ("ook", 0, 1001, False),
        ("ook", 100, 110, True),
        ("ook", 100, 109, False),
    ],
)
def test_band_match_limits_overlap_and_width_ratio(family, f_low_hz, f_high_hz, expected):
    emission = make_emission("unknown", f_low_hz, f_high_hz)
    assert is_band_match(emission, Signal(family, 100, 200)) is expected


@pytest.mark.parametrize(("psk_duration_s", "expected"), [(1.5, 1), (2.0, 0), (2.5, 0)])
def test_signal_is_right_if_its_family_has_the_most_summed_duration(psk_duration_s, expected):
    psk_emission = make_emission("psk", duration_s=psk_duration_s)
    score = score_capture([FSK_SIGNAL], [make_emission(), make_emission(), psk_emission])
    assert score.right_fraction == expected
    assert score.false_emissions == [psk_emission]
    assert not score.is_clean


def test_missed_signal_lowers_the_right_fraction():
    score = score_capture([FSK_SIGNAL, PSK_SIGNAL], [make_emission()])
    assert (score.right_fraction, score.missed_signals) == (0.5, [PSK_SIGNAL])
    assert not score.is_clean


@pytest.mark.parametrize(
    ("emission", "is_false_if_complete", "is_false_if_incomplete"),
    [
        (make_emission("carrier", 900, 901), False, False),
        (make_emission("unknown", duration_s=0.5), False, False),
        (make_emission("unknown", 900, 1000), True, False),
        (make_emission("fsk", 900, 1000), True, False),
        (make_emission("fsk", 190, 290), True, True),
        (make_emission("psk", duration_s=0.5), True, True),
    ],
)
def test_false_emissions(emission, is_false_if_complete, is_false_if_incomplete):
    for is_complete, is_false in [(True, is_false_if_complete), (False, is_false_if_incomplete)]:
        score = score_capture([FSK_SIGNAL], [make_emission(), emission], is_complete)
        assert score.false_emissions == ([emission] if is_false else [])
        assert score.is_clean is not is_false


def test_noise_capture_is_clean_only_without_false_emissions():
    assert score_capture([], []).is_clean
    score = score_capture([], [make_emission()])
    assert (score.right_fraction, score.is_clean) == (1, False)


@pytest.mark.parametrize(
    ("emission", "expected"),
    [
        (make_emission(), True),
        (make_emission("unknown"), False),
        (make_emission(f_low_hz=198, f_high_hz=200), True),
        (make_emission(f_low_hz=152, f_high_hz=252), False),
        (make_emission(f_low_hz=48, f_high_hz=148), False),
        (make_emission(f_low_hz=1, f_high_hz=300), True),
        (make_emission(f_low_hz=0, f_high_hz=300), False),
        (make_emission(duration_s=0.61), True),
        (make_emission(duration_s=0.59), False),
        (make_emission(duration_s=1.6), True),
        (make_emission(duration_s=1.7), False),
        (make_emission(start_s=0.55), False),
    ],
)
def test_scene_match_limits_family_centre_width_and_time(emission, expected):
    assert is_scene_match(emission, FSK_SIGNAL) is expected


def test_f1_counts_duplicates_and_carriers_as_false():
    emissions = [make_emission(), make_emission(), make_emission("carrier", 900, 901)]
    score = score_scene([FSK_SIGNAL, PSK_SIGNAL], emissions)
    assert (score.missed_signals, len(score.false_emissions)) == ([PSK_SIGNAL], 2)
    assert score.f1 == pytest.approx(0.4)  # precision 1/3, recall 1/2


def test_f1_matching_is_one_to_one_and_maximal():
    signals = [FSK_SIGNAL, Signal("fsk", 140, 240, 1.0, 2.0)]
    matches_both, matches_first = make_emission(), make_emission(f_high_hz=140)
    assert score_scene(signals, [matches_both]).right_count == 1
    assert score_scene(signals, [matches_both, matches_first]).f1 == 1


def test_f1_of_empty_inputs():
    assert score_scene([], []).f1 == 1
    assert score_scene([FSK_SIGNAL], []).f1 == 0
    assert score_scene([], [make_emission()]).f1 == 0
