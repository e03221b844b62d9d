import json

import pytest

from wser.benchmark.band import generate_band
from wser.benchmark.recognizer import count_emissions
from wser.engine.model import load


def test_rows_have_their_baselines(wser_command):
    parts = "engine", "generation", "readers", "federation"
    options = "--model", "lite", "--seconds", 0.01, "--device", "cpu", "--json"
    rows = json.loads(wser_command("bench", *parts, *options))["rows"]
    assert {row["part"] for row in rows} == set(parts)
    assert [row["case"] for row in rows[:2]] == ["lite fp32", "lite int8"]
    assert rows[1]["beside"].startswith("WSERNet in ONNX Runtime")
    assert rows[1]["ratio"] == pytest.approx(rows[1]["value"] / rows[1]["its_value"])
    assert rows[-1]["ratio"] == pytest.approx(rows[-1]["its_value"] / rows[-1]["value"])  # a time


@pytest.mark.parametrize(("rate", "emissions"), [(48e3, 3), (2.4e6, 0), (2.4e6, 10)])
def test_a_generated_band_has_its_emissions(rate, emissions):
    assert (
        count_emissions(load("air"), rate, generate_band(rate, emissions, 2**19), 1, 1) == emissions
    )


def test_channels_on_a_raster_are_not_one_ofdm_signal():
    assert 48 <= count_emissions(load("air"), 2.4e6, generate_band(2.4e6, 50, 2**19), 1, 1) <= 52


def test_an_unknown_part_is_named(wser_command):
    with pytest.raises(SystemExit, match="did you mean 'engine'"):
        wser_command("bench", "engin")
