"""An open dataset, whatever its format."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wser.data.datasets.splits import SPLITS, StratifiedSplitter, get_split_index
from wser.errors import WserError, make_unknown_name_error
from wser.text import escape_control_characters

SLICE_SAMPLES = 2**20
MAX_FRAME_LENGTH = 65_536
MAX_FRAME_COUNT = 100_000_000
MAX_CLASS_COUNT = 1000
MAX_IN_MEMORY_BYTES = 4 * 2**30  # pickles and .npz files cannot be read in slices
_MIN_SEEK_SAMPLES = 8192  # a shorter gap is quicker to read than to skip

Frames = NDArray[np.complex64]
Rows = NDArray[np.int64]
ReadRange = Callable[[slice], Frames]


class LabelledFrames(NamedTuple):
    classes: tuple[str, ...]
    iq: Frames  # [n, length]
    label: NDArray[np.int64]  # into `classes`
    snr_db: NDArray[np.float32]  # nominal; NaN where unknown
    clean: Frames | None = None


def to_complex_frames(frames: NDArray[Any], parts_axis: int = 1) -> Frames:
    """Return complex frames as they are, and join I and Q along `parts_axis` of real ones."""
    if frames.dtype.kind == "c":
        return frames.astype(np.complex64, copy=False)
    pairs = np.ascontiguousarray(np.moveaxis(frames, parts_axis, -1), np.float32)
    return pairs.view(np.complex64)[..., 0]


def check_size(frame_count: int, frame_length: int) -> None:
    if frame_count > MAX_FRAME_COUNT:
        raise WserError(f"{frame_count:,} frames are over a dataset's limit of {MAX_FRAME_COUNT:,}")
    if not 1 <= frame_length <= MAX_FRAME_LENGTH:
        raise WserError(
            f"the frame length must be from 1 to {MAX_FRAME_LENGTH:,}, not {frame_length}"
        )


@dataclass(eq=False, repr=False)
class Dataset:
    """Labels and SNRs are in memory, and frames are read on demand."""

    path: Path
    format: str
    classes: tuple[str, ...]
    frame_length: int
    label: NDArray[Any]  # [n], into `classes`
    snr_db: NDArray[np.float32]  # [n], nominal; NaN where unknown
    read_iq: ReadRange
    read_clean: ReadRange | None = None
    stored_split: NDArray[np.uint8] | None = None
    measured_snr_db: NDArray[np.float32] | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    close: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self.classes = tuple(map(escape_control_characters, self.classes))
        check_size(len(self.label), self.frame_length)
        columns = (self.label, self.snr_db, self.stored_split, self.measured_snr_db)
        if any(column is not None and column.shape != (len(self),) for column in columns):
            raise WserError("its labels, SNRs and splits are not one for each frame")
        if len({name.lower() for name in self.classes}) != len(self.classes):
            raise WserError("it names a class twice")
        if len(self.classes) > MAX_CLASS_COUNT:
            raise WserError(f"it has over {MAX_CLASS_COUNT:,} classes")
        if not _are_indices(self.label, len(self.classes)):
            raise WserError("a label is not an index into its classes")
        if self.stored_split is not None and not _are_indices(self.stored_split, len(SPLITS)):
            raise WserError(f"a split is not an index into {', '.join(SPLITS)}")
        self.snr_db = self.snr_db.astype(np.float32, copy=False)

    def __len__(self) -> int:
        return len(self.label)

    def __enter__(self) -> "Dataset":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def has_clean(self) -> bool:
        return self.read_clean is not None

    @property
    def has_split(self) -> bool:
        return self.stored_split is not None

    @property
    def is_complete(self) -> bool:
        """False for a recording that was killed or that failed. Its frames are valid."""
        return bool(self.attributes.get("complete", True))

    @cached_property
    def split(self) -> NDArray[np.uint8]:
        """Indices into `SPLITS`. A file without a stored split gets a deterministic 72/8/20."""
        if self.stored_split is None:
            return StratifiedSplitter().assign_splits(self.label, self.snr_db)
        return self.stored_split

    def select_rows(
        self,
        split: str | None = None,
        snr_db: tuple[float, float] | None = None,
        classes: Collection[str] | None = None,
    ) -> Rows:
        """Return the indices of frames by split (or `all`), inclusive SNR range and class."""
        is_selected = np.ones(len(self), bool)
        if split is not None and split.lower() != "all":
            is_selected &= self.split == get_split_index(split)
        if snr_db is not None:
            is_selected &= (self.snr_db >= snr_db[0]) & (self.snr_db <= snr_db[1])
        if classes is not None:
            is_selected &= np.isin(self.label, [self.get_label_index(name) for name in classes])
        return np.flatnonzero(is_selected)

    def get_label_index(self, name: str) -> int:
        names = [class_name.lower() for class_name in self.classes]
        if name.lower() not in names:
            raise WserError(f"{self.path}: {make_unknown_name_error('class', name, self.classes)}")
        return names.index(name.lower())

    def read(self, rows: ArrayLike) -> LabelledFrames:
        """Return the frames at some indices, in the order given."""
        rows = np.asarray(rows, np.int64)
        if not _are_indices(rows, len(self)):
            raise IndexError(f"{self.path} has rows 0 to {len(self) - 1}")
        return LabelledFrames(
            self.classes,
            self._read_rows(self.read_iq, rows),
            self.label[rows].astype(np.int64),
            self.snr_db[rows],
            self._read_rows(self.read_clean, rows) if self.read_clean else None,
        )

    def slices(
        self,
        split: str | None = None,
        snr_db: tuple[float, float] | None = None,
        classes: Collection[str] | None = None,
    ) -> Iterator[LabelledFrames]:
        """Yield the frames of `select_rows` in the file's order, a few megabytes at a time."""
        return self.read_slices(self.select_rows(split, snr_db, classes))

    def read_slices(self, rows: Rows) -> Iterator[LabelledFrames]:
        step = SLICE_SAMPLES // self.frame_length
        return (self.read(rows[start : start + step]) for start in range(0, len(rows), step))

    def _read_rows(self, read: ReadRange, rows: Rows) -> Frames:
        frames = np.empty((len(rows), self.frame_length), np.complex64)
        order = np.argsort(rows, kind="stable")
        ascending = rows[order]
        gaps = np.diff(ascending) > 1 + _MIN_SEEK_SAMPLES // self.frame_length
        slice_ends = np.diff(ascending // (SLICE_SAMPLES // self.frame_length)) > 0
        for output_indices in filter(len, np.split(order, np.flatnonzero(gaps | slice_ends) + 1)):
            run_rows = rows[output_indices]
            frames[output_indices] = read(slice(run_rows[0], run_rows[-1] + 1))[
                run_rows - run_rows[0]
            ]
        return frames


def _are_indices(values: NDArray[Any], stop: int) -> bool:
    return values.dtype.kind in "iu" and bool(((values >= 0) & (values < stop)).all())
