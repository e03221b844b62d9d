"""Writing our HDF5 layout."""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from wser.data.datasets.dataset import MAX_CLASS_COUNT, LabelledFrames, check_size
from wser.data.datasets.hdf5 import FORMAT_VERSION
from wser.data.datasets.splits import DEFAULT_PERCENT, SPLITS, StratifiedSplitter, get_split_index
from wser.errors import WserError
from wser.files import atomic_path, refuse_existing, reserve_outputs

_CHUNK_SAMPLES, _CHUNK_LABELS = 2**15, 2**12
_SPLIT_TYPE = h5py.enum_dtype({name: index for index, name in enumerate(SPLITS)}, np.uint8)


class DatasetWriter:
    """A context manager. The file appears when the block ends without an error, and not before.

    `path` is locked against other writers while the file is open.

    classes:    the order of the first classes. Others are added, by name, as they arrive.
    attributes: text and numbers to store with the file.
    split:      the percentages for frames that are appended without a split.
    in_place:   write straight to a new `path`, so that a killed process keeps all up to its last
                `flush`. The attribute `complete` is false until the block ends without an error.
    """

    def __init__(
        self,
        path: str | Path,
        classes: Sequence[str] = (),
        attributes: Mapping[str, str | float] | None = None,
        split: tuple[int, ...] = DEFAULT_PERCENT,
        overwrite: bool = False,
        in_place: bool = False,
    ) -> None:
        self.path, self.classes, self.count = Path(path).expanduser(), list(classes), 0
        if self.path.exists() and not self.path.is_file():
            raise WserError(f"{self.path} is not a file: name the dataset file to write")
        self._overwrite = overwrite and not in_place
        refuse_existing(self.path, self._overwrite)
        self._attributes, self._in_place = dict(attributes or {}), in_place
        self._splitter = StratifiedSplitter(split)
        self._file_context: Generator[None, None, None] | None = None
        self._columns: dict[str, h5py.Dataset] = {}

    def __enter__(self) -> "DatasetWriter":
        self.open()
        return self

    def __exit__(self, error_type: type | None, *details: object) -> None:
        if error_type is None:
            self.commit()
        self.abandon()

    @property
    def is_open(self) -> bool:
        return self._file_context is not None

    def open(self) -> None:
        """Open the file. One that was written in place is appended to."""
        self._file_context = self._manage_file()
        next(self._file_context)

    def commit(self) -> None:
        """Finish the file, if it is open."""
        file_context, self._file_context = self._file_context, None
        if file_context:
            next(file_context, None)

    def abandon(self) -> None:
        """Close the file, if it is open, and drop it unless it is written in place."""
        file_context, self._file_context = self._file_context, None
        if file_context:
            file_context.close()

    def append(
        self, frames: LabelledFrames, split: str | NDArray[np.integer] | None = None
    ) -> None:
        """Add frames, with `clean` every time or never. `split`: a name, or `SPLITS` indices."""
        iq, count = np.asarray(frames.iq, np.complex64), len(frames.iq)
        snr_db = np.asarray(frames.snr_db, np.float32)
        label = self._get_label_indices(frames.classes)[frames.label]
        if split is None:
            split = self._splitter.assign_splits(label, snr_db)
        elif isinstance(split, str):
            split = np.full(count, get_split_index(split))
        columns: dict[str, NDArray[Any]] = {"iq": iq, "label": label, "snr_db": snr_db}
        columns["split"] = split.astype(_SPLIT_TYPE)
        if frames.clean is not None:
            clean = np.asarray(frames.clean, np.complex64)
            columns |= {"clean": clean, "measured_snr_db": measure_snr_db(iq, clean)}
        if iq.ndim != 2 or any(len(values) != count for values in columns.values()):
            raise WserError("expected frames [n, length] with n labels, SNRs and splits")
        check_size(self.count + count, iq.shape[1])
        with self._translate_io_errors():
            self._append_columns(columns)
        self.count += count

    def flush(self) -> None:
        """Make all that was appended readable, even if the process is then killed."""
        with self._translate_io_errors():
            if len(self._file.attrs["classes"]) < len(self.classes):
                self._store_classes()
            self._file.flush()
            self._file.attrs.modify("frames", self.count)  # only once the rows are there
            self._file.flush()

    def _manage_file(self) -> Generator[None, None, None]:
        is_resuming = self._in_place and self.count > 0
        with ExitStack() as stack:
            stack.enter_context(
                reserve_outputs(self.path, overwrite=self._overwrite or is_resuming)
            )
            target = self.path if self._in_place else stack.enter_context(atomic_path(self.path))
            with self._translate_io_errors():
                # No chunk cache, so that a full disk shows at the write and not at the close.
                self._file = h5py.File(
                    target, "r+" if is_resuming else "x", locking=False, rdcc_nbytes=0
                )
            stack.callback(self._close, target)
            self._columns = dict(self._file)
            if not is_resuming:
                self.count = 0
                self._file.attrs.update(self._attributes)
                self._file.attrs.update(format_version=FORMAT_VERSION, frames=0)
                self._store_classes()
            self._file.attrs.modify("complete", False)
            yield
            if not self.count:
                raise WserError(f"there were no frames to write to {self.path}")
            self.flush()
            self._file.attrs.modify("complete", True)
            self.flush()
        self._overwrite = not self._in_place  # a restarted flowgraph replaces its own file

    def _close(self, target: Path) -> None:
        with suppress(OSError, RuntimeError):  # all was flushed, or an error is being raised
            self._file.close()
        if not self.count:
            target.unlink(missing_ok=True)

    @contextmanager
    def _translate_io_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            error_code = getattr(error, "errno", None)
            cause = os.strerror(error_code) if error_code else " ".join(str(error).split())
            raise WserError(f"cannot write {self.path}: {cause}") from None

    def _store_classes(self) -> None:
        self._file.attrs["classes"] = np.array(self.classes, h5py.string_dtype())

    def _get_label_indices(self, names: Sequence[str]) -> NDArray[np.uint16]:
        labels = {name.lower(): label for label, name in enumerate(self.classes)}
        for name in names:
            if name.lower() not in labels:
                if len(labels) == MAX_CLASS_COUNT:
                    raise WserError(f"a dataset has at most {MAX_CLASS_COUNT:,} classes")
                labels[name.lower()] = len(labels)
                self.classes.append(name)
        return np.array([labels[name.lower()] for name in names], np.uint16)

    def _append_columns(self, columns: dict[str, NDArray[Any]]) -> None:
        self._columns = self._columns or {
            name: self._create_column(name, values) for name, values in columns.items()
        }
        stored_shapes, new_shapes = (
            {name: values.shape[1:] for name, values in arrays.items()}
            for arrays in (self._columns, columns)
        )
        if stored_shapes != new_shapes:
            raise WserError("all frames of a dataset have one length, and all or none are clean")
        for name, values in columns.items():
            self._columns[name].resize(self.count + len(values), 0)
            self._columns[name][self.count :] = values

    def _create_column(self, name: str, values: NDArray[Any]) -> h5py.Dataset:
        row = values.shape[1:]
        chunk = max(1, _CHUNK_SAMPLES // row[0]) if row else _CHUNK_LABELS
        return self._file.create_dataset(
            name, (0, *row), values.dtype, maxshape=(None, *row), chunks=(chunk, *row)
        )


def measure_snr_db(iq: NDArray[np.complex64], clean: NDArray[np.complex64]) -> NDArray[np.float32]:
    """Return each frame's clean power over the power of noisy minus clean."""
    signal, noise = (
        np.einsum("ij,ij->i", parts, parts)
        for parts in (np.ascontiguousarray(x).view(np.float32) for x in (clean, iq - clean))
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return 10 * np.log10(signal / noise)
