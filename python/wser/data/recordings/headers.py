"""Selects the parser for a file, and merges its sidecars."""

from pathlib import Path, PurePath

from wser.data.recordings.containers import unpack
from wser.data.recordings.data_file import DataFile
from wser.data.recordings.formats import sigmf
from wser.data.recordings.formats.arrays import read_array_file
from wser.data.recordings.formats.meta_sink import MAGIC, read_meta_sink
from wser.data.recordings.formats.portapack import read_portapack
from wser.data.recordings.formats.sdriq import read_sdriq
from wser.data.recordings.formats.wav import read_wav
from wser.data.recordings.recording import Header, Span
from wser.data.recordings.signatures import HEAD_BYTES, identify_file_type
from wser.errors import WserError

_RENAME_HINT = "if it is raw, rename it and give --format"
_MISSING_SIGNATURES = {
    ".wav": f"it has no WAV header: {_RENAME_HINT}",
    ".npy": f"it has no npy header: {_RENAME_HINT}",
    ".mat": f"it has no header of MATLAB 5 or later: {_RENAME_HINT}",
    ".sdriq": "its sdriq header fails its CRC: repair it with SDRangel's rescuesdriq",
    ".sigmf": "it is no SigMF archive, or it is truncated",
}


def read_header(named_file: DataFile, is_complex: bool | None) -> tuple[Path | None, Header]:
    """Return the path of the samples or their container, if it has one, and their header.

    `is_complex` is from the user's `--format`, or None without one.
    """
    file = unpack(named_file)
    metadata_file = metadata = None
    if file.name.lower().endswith(sigmf.META_SUFFIX):
        metadata_file, metadata = file, sigmf.parse_metadata(file)
        stored_file = sigmf.find_dataset(metadata_file, metadata)
    elif file.name.lower().endswith(".hdr") and file.read(0, len(MAGIC)) == MAGIC:
        stored_file = _require_sibling(file, file.name[: -len(".hdr")], "samples")
    else:
        stored_file = named_file
    if stored_file is not named_file:
        file = unpack(stored_file)
    if not metadata_file:
        metadata_file = _find_metadata(named_file=stored_file, unpacked_file=file)
        metadata = sigmf.parse_metadata(metadata_file) if metadata_file else None
    path = stored_file.path or named_file.path
    if not metadata_file:
        return path, _read_embedded_header(file, is_complex)
    sigmf_header = sigmf.build_header(metadata, metadata_file, file)
    assert sigmf_header.datatype
    embedded_header = _read_embedded_header(
        file, sigmf_header.datatype.is_complex if is_complex is None else is_complex
    )
    return path, sigmf_header if embedded_header.file_type == "raw" else _merge_sidecar(
        embedded_header, sigmf_header
    )


def _require_sibling(file: DataFile, name: str, role: str) -> DataFile:
    if not (sibling := file.find_sibling(name)):
        raise WserError(f"its {role} file {name} is missing: this format is a pair of files")
    return sibling


def _find_metadata(named_file: DataFile, unpacked_file: DataFile) -> DataFile | None:
    if unpacked_file.name.lower().endswith(sigmf.DATA_SUFFIX):
        name = sigmf.get_pair_name(unpacked_file.name, sigmf.META_SUFFIX)
        return _require_sibling(unpacked_file, name, "metadata")
    return named_file.find_sibling(named_file.name + sigmf.META_SUFFIX) or (
        unpacked_file.find_sibling(unpacked_file.name + sigmf.META_SUFFIX)
    )


def _read_embedded_header(file: DataFile, is_complex: bool | None) -> Header:
    suffix = PurePath(file.name).suffix.lower()
    match identify_file_type(file.read(0, HEAD_BYTES)):
        case "WAV":
            return read_wav(file)
        case "File Meta Sink":
            return read_meta_sink(file)
        case "sdriq":
            return read_sdriq(file)
        case "npy" | "MAT" as file_type:
            return read_array_file(file, file_type, is_complex)
        case "zip":  # the only one that `unpack` leaves
            return read_array_file(file, "npz", is_complex)
    if suffix in _MISSING_SIGNATURES:
        raise WserError(_MISSING_SIGNATURES[suffix])
    detached_headers = file.find_sibling(f"{file.name}.hdr")
    if detached_headers and detached_headers.read(0, len(MAGIC)) == MAGIC:
        return read_meta_sink(file, detached_headers)
    portapack_header = read_portapack(file) if suffix in (".c8", ".c16") else None
    return portapack_header or Header(file, None, None, [Span(0, file.size)])


def _merge_sidecar(embedded_header: Header, sidecar: Header) -> Header:
    """The file's own header wins, because the file may be newer than its SigMF sidecar."""
    spans = list(embedded_header.spans)
    spans[0] = spans[0]._replace(
        centre_hz=spans[0].centre_hz or sidecar.spans[0].centre_hz,
        time=spans[0].time or (sidecar.spans[0].time if embedded_header.has_utc_times else None),
    )
    return embedded_header._replace(
        sample_rate=embedded_header.sample_rate or sidecar.sample_rate,
        spans=spans,
        sigmf=sidecar.sigmf,
    )
