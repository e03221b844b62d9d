"""`wser generate`, `inspect`, `export` and `evaluate`."""

import json
import pickle
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import onnxruntime
import pytest
import sigmf
import torch

from wser import load
from wser.cli.interrupts import handle_interrupts
from wser.data.datasets import DatasetWriter, open_dataset
from wser.data.generation import generate_frames, write_dataset
from wser.recipes import load_recipe
from wser.signals.source import DataRecipe

WSER = [sys.executable, "-c", "from wser.cli import main; main()"]


@pytest.fixture(scope="module")
def small_dataset_path(tmp_path_factory):
    """25 frames of three classes at two SNRs, in another order than the models'."""
    path = tmp_path_factory.mktemp("small") / "small.h5"
    write_dataset(
        DataRecipe("rml22", ("GFSK", "BPSK", "CPFSK"), 128, (12, 14), frames_per_cell=25), path
    )
    return path


def read_all_frames(path):
    with open_dataset(path) as dataset:
        return dataset.read(dataset.select_rows())


@pytest.mark.parametrize(("recipe", "count"), [("rml22", 60), ("rml2018-like", 1), ("air", 1)])
def test_the_file_is_the_same_for_any_number_of_threads(wser_command, tmp_path, recipe, count):
    for threads in (1, 3):
        wser_command(
            "generate",
            recipe,
            tmp_path / f"{threads}.h5",
            "--frames-per-cell",
            count,
            "--threads",
            threads,
        )
    assert (tmp_path / "1.h5").read_bytes() == (tmp_path / "3.h5").read_bytes()
    assert np.isfinite(read_all_frames(tmp_path / "1.h5").iq).all()


def test_no_frame_repeats_within_a_file_or_between_seeds(wser_command, tmp_path):
    for seed in (0, 1):
        wser_command(
            "generate", "rml22", tmp_path / f"{seed}.h5", "--frames-per-cell", 50, "--seed", seed
        )
    clean = np.concatenate([read_all_frames(tmp_path / f"{seed}.h5").clean for seed in (0, 1)])
    assert len({frame.tobytes() for frame in clean}) == 2 * 10 * 21 * 50


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("name", ["rml22", "rml2016-like", "rml2018-like"])
def test_a_gpu_makes_the_same_spectra(name):
    recipe = load_recipe(DataRecipe, name)
    recipe = DataRecipe(
        **vars(recipe) | {"snr_db": (10, 10), "frames_per_cell": 2**21 // recipe.frame_length}
    )
    spectra = np.zeros((2, len(recipe.classes), 8))
    for row, device in zip(spectra, ("cpu", "cuda"), strict=True):
        for frames in generate_frames(recipe, device):
            row[frames.label[0]] += (np.abs(np.fft.fft(frames.iq[:, :8])) ** 2).sum(0)
    assert spectra[1] == pytest.approx(spectra[0], rel=0.2)


def test_a_file_records_the_recipe_that_makes_it_again(wser_command, small_dataset_path, tmp_path):
    summary = json.loads(wser_command("inspect", small_dataset_path, "--json"))
    (tmp_path / "again.yaml").write_text(json.dumps(summary["recipe"]))
    wser_command("generate", tmp_path / "again.yaml", tmp_path / "again.h5")
    np.testing.assert_equal(
        read_all_frames(tmp_path / "again.h5"), read_all_frames(small_dataset_path)
    )


def test_inspect_counts_and_draws(wser_command, small_dataset_path, tmp_path):
    summary = json.loads(wser_command("inspect", small_dataset_path, "--json"))
    assert summary["counts"] == {name: {"12": 25, "14": 25} for name in ("GFSK", "BPSK", "CPFSK")}
    assert summary["median_measured_snr_db"]["12"] == pytest.approx(12 + 5.7, abs=1.5)
    table = wser_command(
        "inspect", small_dataset_path, "--classes", "bpsk", "--plot", tmp_path / "sheet.png"
    )
    assert ("BPSK" in table, "GFSK" in table) == (True, False)
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("generate", "rml22", "{small_dataset_path}"), "exists"),
        (("generate", "rml22", "{new}.pkl"), "wser export"),
        (("generate", "rml22", "{new}.h5", "--frames-per-cell", "0"), "frames_per_cell: must be"),
        (
            ("generate", "rml22", "{new}.h5", "--frames-per-cell", "1000000"),
            "over a dataset's limit",
        ),
        (("generate", "rml22", "{new}.h5", "--seed", "-1"), "seed: must be"),
        (("inspect", "{new}.h5"), "does not exist"),
        (("inspect", "{small_dataset_path}", "--snr=20:30"), "has no frames"),
        (("inspect", "{small_dataset_path}", "--split", "tset"), "did you mean 'test'"),
        (("export", "{small_dataset_path}", "{new}.csv"), "end the name in"),
        (
            ("evaluate", "{small_dataset_path}", "--model", "air"),
            "frames of 128 samples.* takes 1024",
        ),
        (("evaluate", "rml2016-like", "--classes", "AM-SSB,BPSK"), "does not know.* AM-SSB"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(
    wser_command, small_dataset_path, tmp_path, arguments, message
):
    with pytest.raises(SystemExit, match=message):
        wser_command(
            *(
                argument.format(small_dataset_path=small_dataset_path, new=tmp_path / "new")
                for argument in arguments
            )
        )
    assert not list(tmp_path.iterdir())


@pytest.fixture
def existing_path(tmp_path):
    """A file that must stay unchanged, and the only one in its directory."""
    (path := tmp_path / "older.h5").write_text("older")
    yield path
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "older")


def test_a_full_disk_gets_one_line(existing_path):
    result = subprocess.run(
        [*WSER, "generate", "rml22", existing_path, "--overwrite"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000,) * 2),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (
        1,
        f"wser: cannot write {existing_path}: File too large\n",
    )


def test_ctrl_c_leaves_nothing_behind(existing_path):
    with subprocess.Popen(
        [*WSER, "generate", "rml22", existing_path, "--overwrite"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        stderr=subprocess.PIPE,
    ) as process:
        while (
            process.poll() is None
            and max(path.stat().st_size for path in existing_path.parent.iterdir()) < 10**6
        ):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode


def test_a_ctrl_c_that_lands_in_a_finaliser_is_not_lost():
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    def run_until_interrupted():
        Interrupted()
        for _ in range(1000):
            time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt), handle_interrupts():
        run_until_interrupted()


def test_the_exported_pickle_has_radiomls_layout_and_scaling(
    wser_command, small_dataset_path, tmp_path
):
    wser_command("export", small_dataset_path, tmp_path / "out.pkl")
    cells, iq = (
        pickle.loads((tmp_path / "out.pkl").read_bytes()),
        read_all_frames(small_dataset_path).iq[75:100],
    )
    iq /= np.abs(iq).sum(1, keepdims=True)
    assert sorted(cells)[:2] == [("BPSK", 12), ("BPSK", 14)]
    assert (len(cells), cells["BPSK", 14].dtype) == (6, np.float32)
    assert np.array_equal(cells["BPSK", 14], np.stack([iq.real, iq.imag], 1))
    assert np.array_equal(read_all_frames(tmp_path / "out.pkl").iq[25:50], iq)


def test_exported_sigmf_is_read_by_the_reference_library(
    wser_command, small_dataset_path, tmp_path
):
    wser_command("export", small_dataset_path, tmp_path / "out.sigmf-meta", "--snr=14:14")
    recording = sigmf.sigmffile.fromfile(str(tmp_path / "out.sigmf-meta"))
    recording.validate()
    annotation = recording.get_annotations()[25]
    assert (annotation["core:label"], annotation["wser:snr_db"]) == ("BPSK", 14)
    samples = recording.read_samples(
        annotation["core:sample_start"], annotation["core:sample_count"]
    )
    assert np.array_equal(samples, read_all_frames(small_dataset_path).iq[75])


@pytest.mark.parametrize(
    ("name", "precision"), [("wsernet", "fp32"), ("wsernet", "int8"), ("air", "fp32")]
)
def test_an_exported_model_gives_the_engines_output(
    wser_command, small_dataset_path, tmp_path, name, precision
):
    wser_command("export", name, tmp_path / "out.onnx", "--precision", precision)
    model, session = (
        load(name, "cpu", precision),
        onnxruntime.InferenceSession(tmp_path / "out.onnx"),
    )
    frames = read_all_frames(small_dataset_path).iq[:24].reshape(-1, model.frame_length)
    probabilities, *enhanced = session.run(None, {"frames": frames[..., None].view(np.float32)})
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes
    assert probabilities == pytest.approx(model(frames).probabilities, abs=0.01)
    assert len(enhanced) == model.has_enhancer
    for output in enhanced:
        assert output.view(np.complex64)[..., 0] == pytest.approx(model(frames).enhanced, abs=0.01)


def test_evaluate_matches_classes_by_name_on_the_test_split(wser_command, small_dataset_path):
    report = json.loads(wser_command("evaluate", small_dataset_path, "--json"))
    assert report["frames"] == len(open_dataset(small_dataset_path).select_rows("test"))
    assert report["accuracy"] > 0.85
    assert (
        json.loads(wser_command("evaluate", small_dataset_path, "--split", "all", "--json"))[
            "frames"
        ]
        == 150
    )


def test_frames_without_an_snr_are_counted(wser_command, small_dataset_path, tmp_path):
    with DatasetWriter(tmp_path / "no_snr.h5") as writer:
        writer.append(
            read_all_frames(small_dataset_path)._replace(snr_db=np.full(150, np.nan), clean=None),
            "train",
        )
    report = json.loads(wser_command("evaluate", writer.path, "--json"))
    assert (report["frames"], report["by_snr"]) == (150, {})
    assert json.loads(wser_command("inspect", writer.path, "--json"))["counts"]["BPSK"] == {
        "unknown": 50
    }
    with pytest.raises(SystemExit, match="without an SNR"):
        wser_command("export", writer.path, tmp_path / "no_snr.pkl")
