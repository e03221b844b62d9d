import json
from dataclasses import asdict

import pytest

from wser.errors import WserError
from wser.recipes import load_recipe
from wser.signals.source import DataRecipe

RECIPE_TEXT = """\
base: rml2016-like
classes: [BPSK, AM-SSB]
snr_db: [0, 10]
frame_length: 256
channel:
  doppler_hz: 2e1
"""


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
        return load_recipe(DataRecipe, tmp_path / "mine.yaml")

    return load_text


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("rml22", (10, 21, 2000, 128, 2)),
        ("RML2016-like", (11, 20, 1000, 128, 8)),
        ("rml2018-like", (24, 26, 4096, 1024, 8)),
    ],
)
def test_shipped_recipes_have_the_public_datasets_shapes(name, shape):
    recipe = load_recipe(DataRecipe, name)
    cells = len(recipe.classes), len(recipe.snrs_db)
    assert (*cells, recipe.frames_per_cell, recipe.frame_length, recipe.samples_per_symbol) == shape


def test_a_recipe_changes_only_what_it_names(load_text):
    recipe = load_text(RECIPE_TEXT)
    assert (recipe.classes, recipe.frame_length) == (("BPSK", "AM-SSB"), 256)
    assert (recipe.channel.doppler_hz, recipe.channel.rician_k) == (20, 4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("respell", [str.upper, str.lower, lambda text: text.replace("_", "-")])
def test_windows_files_and_other_spellings_mean_the_same(load_text, encoding, respell):
    assert load_text(respell(RECIPE_TEXT).replace("\n", "\r\n"), encoding) == load_text(RECIPE_TEXT)


def test_leading_zeros_and_a_typographic_minus_are_decimal(load_text):
    recipe = load_text(
        "base: rml22\nseed: 010\nsnr_db: [\N{MINUS SIGN}4, 010]\nframe_length: 0x100"
    )
    assert (recipe.seed, recipe.snr_db, recipe.frame_length) == (10, (-4, 10), 256)


def test_the_recipe_that_a_file_records_can_be_loaded_again(load_text):
    assert load_text(json.dumps(asdict(load_text(RECIPE_TEXT)))) == load_text(RECIPE_TEXT)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("clases: [BPSK, QPSK]", "unknown field 'clases': did you mean 'classes'"),
        ("classes: [BPSK, QAM61]", "classes: unknown class 'QAM61': did you mean 'QAM"),
        ("classes: [BPSK, bpsk]", "classes: list two or more, each once"),
        (
            "channel: {dopler_hz: 3}",
            "channel: unknown field 'dopler_hz': did you mean 'doppler_hz'",
        ),
        ("channel: {doppler_hz: 1e9}", "channel: doppler_hz: must be from 0 to 15,000"),
        ("channel: {path_delays_us: [0]}", "channel: path_delays_us and path_gains_db"),
        ("channel: {fading: maybe}", "channel: fading: expected true or false"),
        ("channel: awgn", "channel: expected lines of"),
        ("signals: rml23", "signals: unknown value 'rml23': did you mean 'rml22'"),
        ("snr_db: [10, 0]", r"snr_db: give \[lowest, highest\]"),
        ("frame_length: 1.5", "frame_length: expected a whole number"),
        ("frame_length: 100000", "frame_length: must be from 128 to 4,096"),
        ("split: [50, 50, 50]", "split: .* adding up to 100"),
        ("seed: 1:30", "seed: expected a whole number, not '1:30'"),
        ("frames_per_cell: 2.000", "frames_per_cell: '2.000' is ambiguous"),
        ("seed:\u00a01\nroll_off: 0.2", "non-breaking spaces"),
        ("seed: 1\nSeed: 2", "'seed' is given twice"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("classes: [BPSK", "not valid YAML"),
    ],
)
def test_an_error_names_the_file_the_field_and_the_remedy(load_text, line, message):
    with pytest.raises(WserError, match=f"mine.yaml.*{message}") as caught:
        load_text(f"base: rml22\n{line}\n")
    assert "\n" not in str(caught.value)


def test_the_air_signals_refuse_a_channel_that_they_would_ignore(load_text):
    with pytest.raises(WserError, match="channel: the air signals draw their own"):
        load_text("base: air\nchannel: {doppler_hz: 5}")


def test_a_misspelt_recipe_name_gets_a_suggestion():
    with pytest.raises(WserError, match="did you mean 'rml2016-like'"):
        load_recipe(DataRecipe, "rml2016")
