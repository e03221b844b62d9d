"""Damaged files are read or refused by name, and nothing else. WSER_FUZZ sets how many of each."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import soundfile

from wser import WserError
from wser.data.datasets import open_dataset
from wser.data.datasets.export import export_pickle
from wser.data.generation import write_dataset
from wser.data.recordings import open_recording
from wser.data.recordings.formats.meta_sink import MAGIC
from wser.data.recordings.names import parse_file_name
from wser.experiments.recipe import Experiment
from wser.federated.client.band_plan import read_band_plan
from wser.federated.protocol.invitation import (
    Credentials,
    Invitation,
    generate_key_pair,
    read_invitation,
)
from wser.federated.protocol.message import Message, parse_header
from wser.nets.model_file import ModelFile, ModelInfo, read_model
from wser.recipes import list_shipped_recipes, load_recipe, parse_recipe
from wser.signals.source import DataRecipe
from wser.training.recipe import TrainingRecipe

ATTEMPTS = int(os.environ.get("WSER_FUZZ", "150"))
INVALID_VALUES = [
    b"",
    b"-1",
    b"0",
    b"1e999",
    b"NaN",
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'""',
    b"[[1]]",
    b"0.5",
]
INVALID_VALUES += [
    b"9" * 30,
    b"9" * 400,
    b'"\\u0000"',
    b'"\\ud800"',
    b".inf",
    b"*a",
    b"2027-13-45",
    b"\xff\xfe",
]
VALUE = re.compile(rb'"[^"]*"|\[[^][]*]|[\w.+-]+')
INFO = ModelInfo(
    "lite", ("a", "b"), 128, 0.5, accuracy={"fp32": 0.9}, int8_ranges={"c": [0, 1, 0, 1]}
)


def corrupt_bytes(original, rng):
    position, kind = rng.integers(min(len(original), 600)), rng.integers(6)
    if kind == 0:
        return original[: rng.integers(len(original))]
    if kind == 1:
        return original[:position] + original[position + rng.integers(1, 9) :]
    if kind == 2:
        return (
            original[:position]
            + bytes([rng.choice([0, 255, 127, rng.integers(256)])])
            + original[position + 1 :]
        )
    values = list(VALUE.finditer(original[:3000]))
    value = values[rng.integers(len(values))]
    return (
        original[: value.start()]
        + INVALID_VALUES[rng.integers(len(INVALID_VALUES))]
        + original[value.end() :]
    )


def count_samples(path):
    return sum(map(len, open_recording(path).read_chunks()))


def count_frames(path):
    with open_dataset(path) as dataset:
        return sum(len(part.iq) for part in dataset.slices())


def write_wav(directory):
    soundfile.write(path := directory / "a.wav", np.zeros((50, 2)), 8000, format="RF64")
    return path, count_samples


def write_sigmf(directory):
    (directory / "a.sigmf-data").write_bytes(bytes(400))
    global_fields = {
        "datatype": "ci16_le",
        "sample_rate": 1e6,
        "num_channels": 1,
        "trailing_bytes": 4,
    }
    global_fields |= {"dataset": "a.sigmf-data"}
    capture = {
        "sample_start": 0,
        "frequency": 1e8,
        "datetime": "2027-01-01T00:00Z",
        "header_bytes": 4,
    }
    global_fields, capture = (
        {f"core:{key}": fields[key] for key in fields} for fields in (global_fields, capture)
    )
    meta = {"global": global_fields, "captures": [capture, capture | {"core:sample_start": 40}]}
    (path := directory / "a.sigmf-meta").write_text(json.dumps(meta | {"annotations": []}))
    return path, count_samples


def write_meta_sink(directory):
    blocks, gr = (pytest.importorskip(f"gnuradio.{name}") for name in ("blocks", "gr"))
    top, sink = gr.top_block(), blocks.file_meta_sink(8, str(path := directory / "a.bin"), 1e6)
    top.connect(blocks.vector_source_c(np.ones(20)), sink)
    top.run()
    sink.close()
    assert path.read_bytes().startswith(MAGIC)
    return path, count_samples


def write_file_name(directory):
    (path := directory / "name").write_text(
        "gqrx_20270101_000000_100000000_2400000_fc 433.92M 250k.cu8"
    )
    return path, lambda path: parse_file_name(path.read_text("latin-1"))


def write_radioml_pickle(directory):
    cells = {"base": "rml22", "classes": ["BPSK", "QPSK"], "snr_db": [0, 0], "frames_per_cell": 1}
    write_dataset(parse_recipe(DataRecipe, cells), directory / "a.h5")
    with open_dataset(directory / "a.h5") as dataset:
        export_pickle(dataset, dataset.select_rows(), path := directory / "a.pkl")
    return path, count_frames


def create_recipe_writer(cls, name):
    def write_recipe(directory):
        (path := directory / "a.yaml").write_bytes(list_shipped_recipes(cls)[name].read_bytes())
        return path, lambda path: load_recipe(cls, path)

    write_recipe.__name__ = f"{cls.kind}_recipe"
    return write_recipe


def write_band_plan(directory):
    (path := directory / "a.csv").write_bytes(
        (Path(__file__).parents[2] / "examples/band_plan.csv").read_bytes()
    )
    return path, read_band_plan


def write_invitation(directory):
    credentials = Credentials(("127.0.0.1:5570",), generate_key_pair()[0], *generate_key_pair())
    Invitation("roof", credentials, INFO).save(path := directory / "a.invitation")
    return path, read_invitation


def write_model(directory):
    ModelFile("", INFO, {"w": np.ones(3, "f4")}).save(path := directory / "a.safetensors")
    return path, read_model


def write_model_description(directory):
    saved, _ = write_model(directory)
    with safetensors.safe_open(saved, "np") as file:
        (path := directory / "description").write_text(file.metadata()["wser"])

    def read(path):
        safetensors.numpy.save_file({}, saved, {"wser": path.read_text("latin-1")})
        return read_model(saved)

    return path, read


def write_payload(directory):
    return write_model(directory)[0], lambda path: Message({}, path.read_bytes()).load_arrays()


def write_header(directory):
    (path := directory / "header").write_text('{"kind": "update", "round": 3, "frames": [1.5]}')
    return path, lambda path: parse_header(path.read_bytes())


@pytest.mark.parametrize(
    "write_file",
    [
        *(
            write_wav,
            write_sigmf,
            write_meta_sink,
            write_file_name,
            write_radioml_pickle,
            write_band_plan,
            write_invitation,
        ),
        *(write_model, write_model_description, write_payload, write_header),
        create_recipe_writer(DataRecipe, "rml2016-like"),
        create_recipe_writer(TrainingRecipe, "wsernet-distil"),
        create_recipe_writer(Experiment, "decent-svm"),
    ],
)
def test_damage_is_read_or_refused(tmp_path, rng, write_file):
    path, read = write_file(tmp_path)
    read(path)
    original, crashes = path.read_bytes(), {}
    for _ in range(ATTEMPTS):
        path.write_bytes(content := corrupt_bytes(original, rng))
        try:
            read(path)
        except (WserError, OSError):
            pass
        except Exception as error:
            crashes[repr(error)[:80]] = content[:700]
    assert not crashes
