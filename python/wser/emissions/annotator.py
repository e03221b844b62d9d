"""SigMF annotations that are kept up to date while a stream runs."""

import time
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from wser.data.recordings import open_recording
from wser.data.recordings.formats.sigmf import GENERATOR, create_metadata, read_metadata
from wser.dsp.tuner import check_rate
from wser.emissions import annotations
from wser.emissions.schema import Emission
from wser.errors import WserError
from wser.files import lock_output

Annotation = dict[str, Any]

_IDLE_TIME_FACTOR = 10  # the interval between saves, relative to a save's duration


class Annotator:
    """An open emission has one annotation, which is extended. All others in the file are kept."""

    def __init__(self, path: Path, sample_rate: float | None, frame_length: int | None) -> None:
        if not path.parent.is_dir():
            raise WserError(f"cannot write {path}: its directory does not exist")
        self._path, self._frame_length = path.resolve(), frame_length
        try:
            global_fields = read_metadata(path)["global"] if path.exists() else {}
        except WserError as error:
            raise WserError(f"{path}: {error}") from None
        if (rate := global_fields.get("core:sample_rate") or sample_rate) is None:
            raise WserError(f"{path} does not specify the sample rate: give sample_rate")
        check_rate(rate)
        self._rate = rate
        self._pending: dict[Hashable, Annotation] = {}
        self._provisional: dict[Hashable, Annotation] = {}  # in the file
        self._open_ids: set[Hashable] = set()
        self._centre_hz: float | None = None
        self._skipped_frames, self._next_save_time = 0, 0.0

    def add_emission(self, emission: Emission) -> None:
        self._pending[emission["id"]] = annotations.create_annotation(emission, self._rate)
        if self._centre_hz is None and emission["centre_hz"] is not None:
            self._centre_hz = annotations.get_capture_centre_hz(emission)
        if emission["final"]:
            self._open_ids.discard(emission["id"])
        else:
            self._open_ids.add(emission["id"])

    def add_decision(self, decision: dict[str, Any]) -> None:
        if not self._frame_length:
            raise WserError("annotating a decision requires frame_length")
        first_frame = decision["first_frame"] + self._skipped_frames
        skipped = decision.get("skipped", 0)
        self._skipped_frames += skipped
        self._pending["frame", first_frame] = {
            "core:sample_start": first_frame * self._frame_length,
            "core:sample_count": (decision["frames"] + skipped) * self._frame_length,
            "core:label": decision["label"],
            "core:comment": f"model-labelled {decision['label']}, "
            f"confidence {decision['confidence']:.2f}",
            "core:generator": GENERATOR,
        }

    def save_if_due(self) -> None:
        if self._pending and (start_time := time.monotonic()) >= self._next_save_time:
            self.save()
            self._next_save_time = start_time + (1 + _IDLE_TIME_FACTOR) * (
                time.monotonic() - start_time
            )

    def save(self) -> None:
        """Merge the pending annotations into the file. Concurrent writers wait for each other."""
        with lock_output(self._path, annotations.LOCK_TIMEOUT_S):
            self._merge_pending_annotations()

    def _merge_pending_annotations(self) -> None:
        path = self._path
        if path.exists():
            metadata = read_metadata(path)
        else:  # what a File Sink on the same stream writes
            metadata = create_metadata("cf32_le", self._rate, [{"core:sample_start": 0}])
            if (data_path := path.with_suffix("")).is_file():  # named as --annotate names it
                metadata = annotations.create_sidecar_metadata(
                    open_recording(data_path, self._rate)
                )
            if self._centre_hz is not None:
                metadata["captures"][0].setdefault("core:frequency", self._centre_hz)
        outdated = [self._provisional.pop(key) for key in self._pending.keys() & self._provisional]
        if outdated:
            existing = metadata.get("annotations", [])
            metadata["annotations"] = [
                annotation for annotation in existing if annotation not in outdated
            ]
        annotations.write_annotations(path, metadata, list(self._pending.values()))
        self._provisional |= {key: self._pending[key] for key in self._open_ids & {*self._pending}}
        self._pending = {}
