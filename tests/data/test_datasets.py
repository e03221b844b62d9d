"""Dataset files: every format read, ours written, and the torch view."""

import pickle
import struct
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch

from wser.data.datasets import DatasetWriter, LabelledFrames, open_dataset
from wser.data.torch_dataset import TorchDataset
from wser.errors import WserError


@pytest.fixture
def frames(rng):
    """100 frames of each of two classes at each of two SNRs."""
    clean, noise = rng.standard_normal((2, 400, 32), np.float32).view(np.complex64)
    label, snr_db = np.repeat([0, 1], 200), np.tile(np.repeat(np.float32([-4, 6]), 100), 2)
    return LabelledFrames(("AM-DSB", "QPSK"), clean + noise / 10, label, snr_db, clean)


@pytest.fixture
def path(tmp_path, frames):
    with DatasetWriter(tmp_path / "données 1.h5", attributes={"site": "roof"}) as writer:
        writer.append(frames)
    return writer.path


def to_iq_rows(iq):
    return np.stack([iq.real, iq.imag], 1)


def to_radioml_cells(frames):
    """In the RadioML layout, and backwards, since a reader must not rely on the keys' order."""
    return {
        (frames.classes[frames.label[row]], int(frames.snr_db[row])): to_iq_rows(
            frames.iq[row : row + 100]
        )
        for row in (300, 200, 100, 0)
    }


def assert_file_has_frames(path, frames):
    with open_dataset(path) as dataset:
        (read,) = dataset.slices()
    assert read.classes == frames.classes
    for column in ("iq", "label", "snr_db"):
        assert np.array_equal(getattr(read, column), getattr(frames, column))


def test_our_file_has_the_documented_layout(path, frames):
    assert_file_has_frames(path, frames)
    with h5py.File(path) as file:
        assert (file["iq"].dtype, file["clean"].shape) == (np.complex64, (400, 16))
        assert list(file.attrs["classes"]) == ["AM-DSB", "QPSK"]
        assert (file.attrs["format_version"], file.attrs["site"]) == (1, "roof")
        assert file["measured_snr_db"][:].mean() == pytest.approx(20, abs=0.3)
        for cell in file["split"][:].reshape(4, 100):
            assert np.bincount(cell).tolist() == [72, 8, 20]


def test_rows_are_chosen_by_split_snr_and_class_and_read_in_any_order(path, frames, rng):
    with open_dataset(path) as dataset:
        rows = dataset.select_rows("Test", (0, 6), ["qpsk"])
        assert (len(rows), rows.min() >= 300) == (20, True)
        for count in (0, 1, 5, 900):
            rows = rng.integers(0, 400, count)
            assert np.array_equal(dataset.read(rows).clean, frames.clean[rows])


def test_the_file_does_not_depend_on_how_it_is_appended_to(path, frames, tmp_path, rng):
    with DatasetWriter(tmp_path / "cut.h5") as writer:
        for rows in np.split(np.arange(400), np.sort(rng.integers(0, 400, 9))):
            writer.append(LabelledFrames(frames.classes, *(column[rows] for column in frames[1:])))
    assert_file_has_frames(writer.path, frames)
    assert np.array_equal(open_dataset(writer.path).split, open_dataset(path).split)


def test_appended_classes_are_matched_by_name(tmp_path, frames):
    with DatasetWriter(tmp_path / "two.h5") as writer:
        writer.append(frames, "train")
        writer.append(frames._replace(classes=("qpsk", "OOK")), "test")
    dataset = open_dataset(writer.path)
    assert dataset.classes == ("AM-DSB", "QPSK", "OOK")
    assert np.array_equal(dataset.label[dataset.select_rows("test")], frames.label + 1)


@pytest.mark.parametrize(
    "change", [{"clean": None}, {"iq": np.ones((400, 8)), "clean": np.ones((400, 8))}]
)
def test_a_failed_write_leaves_the_older_file_and_nothing_else(path, frames, change):
    def write():
        with DatasetWriter(path, overwrite=True) as writer:
            writer.append(frames._replace(iq=-frames.iq))
            writer.append(frames._replace(**change))

    with pytest.raises(WserError, match="one length, and all or none are clean"):
        write()
    with pytest.raises(WserError, match="exists"):
        DatasetWriter(path)
    assert list(path.parent.iterdir()) == [path]
    assert_file_has_frames(path, frames)


@pytest.mark.parametrize("protocol", range(6))
def test_pickles_of_every_protocol(tmp_path, frames, protocol):
    cells = {
        (np.str_(name), np.int64(snr)): np.asfortranarray(rows)
        for (name, snr), rows in to_radioml_cells(frames).items()
    }
    for content in (cells, to_radioml_cells(frames)):
        (tmp_path / "RML22.01A").write_bytes(pickle.dumps(content, protocol))
        assert_file_has_frames(tmp_path / "RML22.01A", frames)


def build_python2_pickle(cells, binary):
    """The opcodes that Python 2's cPickle writes, where text and raw bytes are both `str`."""

    def encode_string(value):
        if binary:
            return b"T" + struct.pack("<i", len(value)) + value
        return b"S" + repr(value)[1:].encode() + b"\n"

    dtype = (
        b"cnumpy\ndtype\n("
        + encode_string(b"f4")
        + b"I0\nI1\ntR(I3\n"
        + encode_string(b"<")
        + b"NNNI-1\nI-1\nI0\ntb"
    )
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\nt"
        + encode_string(b"b")
        + b"tR"
    )
    items = (
        b"(%bI%d\nt%b" % (encode_string(name.encode()), snr, array)
        + b"(I1\n(L%dL\nL%dL\nL%dL\nt%bI00\n%btbs"
        % (*rows.shape, dtype, encode_string(rows.tobytes()))
        for (name, snr), rows in cells.items()
    )
    return b"(d" + b"".join(items) + b"."


@pytest.mark.parametrize("binary", [False, True])
def test_python_2_pickles(tmp_path, frames, binary):
    written = build_python2_pickle(to_radioml_cells(frames), binary)
    assert np.array_equal(
        pickle.loads(written, encoding="latin1")["QPSK", 6], to_iq_rows(frames.iq[300:])
    )
    (tmp_path / "RML2016.10a_dict.pkl").write_bytes(written)
    assert_file_has_frames(tmp_path / "RML2016.10a_dict.pkl", frames)


def test_a_pickle_runs_no_code(tmp_path):
    class MakesDirectory:
        def __reduce__(self):
            return type(tmp_path).mkdir, (tmp_path / "made",)

    (tmp_path / "odd.pkl").write_bytes(pickle.dumps({("BPSK", 0): MakesDirectory()}))
    with pytest.raises(WserError, match="refused: loading it would run"):
        open_dataset(tmp_path / "odd.pkl")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "content",
    [
        {},
        [1, 2],
        {"BPSK": np.zeros((1, 2, 8))},
        {("BPSK", 0): np.zeros((1, 8, 2))},
        {("BPSK", 0): np.zeros((1, 2, 8), object)},
        {("BPSK", 0): np.full((1, 2, 8), "a")},
        {("BPSK", 0): np.zeros((1, 2, 8)), ("BPSK", 2): np.zeros((1, 2, 9))},
    ],
)
def test_a_pickle_of_another_layout_is_refused(tmp_path, content):
    (tmp_path / "other.pkl").write_bytes(pickle.dumps(content))
    with pytest.raises(WserError, match="expected a dict of"):
        open_dataset(tmp_path / "other.pkl")


def test_rml2018_is_read_in_slices_in_its_true_class_order(tmp_path, rng):
    pairs = rng.standard_normal((3, 1024, 2), np.float32)
    with h5py.File(tmp_path / "GOLD.hdf5", "w") as file:
        # 800 MB if it were read whole; only the last rows are stored.
        file.create_dataset("X", (100_000, 1024, 2), "f4", chunks=(1, 1024, 2))[-3:] = pairs
        file["Y"] = np.eye(24, dtype=np.int8)[[0] * 99_997 + [3, 17, 23]]
        file["Z"] = np.repeat([-20, 30], [99_997, 3])[:, None]
    (read,) = open_dataset(tmp_path / "GOLD.hdf5").slices(snr_db=(30, 30))
    assert [read.classes[label] for label in read.label] == ["BPSK", "AM-SSB-WC", "OQPSK"]
    assert np.array_equal(read.iq, pairs[..., 0] + 1j * pairs[..., 1])


def save_npz(path, frames, **changes):
    arrays = {
        "iq": frames.iq,
        "label": frames.label,
        "classes": frames.classes,
        "snr_db": frames.snr_db,
    }
    np.savez_compressed(path, **arrays | changes)
    return path


@pytest.mark.parametrize("layout", [np.asarray, to_iq_rows])
def test_npz(tmp_path, frames, layout):
    assert_file_has_frames(save_npz(tmp_path / "a.npz", frames, iq=layout(frames.iq)), frames)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"label": np.full(400, 2)}, "not an index"),
        ({"snr_db": np.zeros(3)}, "not one for each frame"),
        ({"classes": np.array(["a", "b"], object)}, "more than plain arrays"),
        ({"iq": np.zeros((400, 16))}, "expected iq"),
    ],
)
def test_a_bad_npz_is_refused(tmp_path, frames, changes, message):
    with pytest.raises(WserError, match=f"a.npz: .*{message}"):
        open_dataset(save_npz(tmp_path / "a.npz", frames, **changes))


def test_the_reference_frames(reference_file):
    dataset = open_dataset(reference_file)
    assert (len(dataset), len(dataset.select_rows(snr_db=(-6, 14)))) == (31_500, 16_500)
    assert np.abs(dataset.read([0, 31_499]).iq).sum(1) == pytest.approx(1, abs=0.01)


def test_a_truncated_file_of_any_format_gets_one_line(path, frames, tmp_path, rng):
    npz = save_npz(tmp_path / "a.npz", frames)
    for whole in (path.read_bytes(), npz.read_bytes(), pickle.dumps(to_radioml_cells(frames))):
        for size in (0, 1, 9, *rng.integers(len(whole), size=10)):
            (tmp_path / "cut").write_bytes(whole[:size])
            with pytest.raises(WserError, match=r"\A[^\n]*cut[^\n]*\Z"):
                open_dataset(tmp_path / "cut")


def test_a_newer_format_is_refused(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(WserError, match="needs a newer gr-wser"):
        open_dataset(path)


def test_reading_needs_no_torch():
    code = "import sys, wser.data.datasets; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("workers", [0, 1])
def test_the_torch_dataset_feeds_a_loader(path, frames, workers):
    dataset = TorchDataset(path, snr_db=(6, 6), classes=["QPSK", "AM-DSB"])
    (batch,) = torch.utils.data.DataLoader(dataset, 200, num_workers=workers)
    rows = frames.snr_db == 6
    gain = np.sqrt((np.abs(frames.iq[rows]) ** 2).mean(1, keepdims=True))
    assert batch["iq"].numpy() == pytest.approx(to_iq_rows(frames.iq[rows] / gain), abs=1e-5)
    assert batch["clean"].numpy() == pytest.approx(to_iq_rows(frames.clean[rows] / gain), abs=1e-5)
    assert batch["label"].tolist() == [1] * 100 + [0] * 100
    assert pickle.loads(pickle.dumps(dataset))[199]["label"] == 0
