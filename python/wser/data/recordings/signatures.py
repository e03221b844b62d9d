"""Identifies a file's type from its first bytes, whatever its name."""

import codecs
import re
import zlib

from wser.errors import WserError

HEAD_BYTES = 4096  # that `identify_file_type` needs
SDRIQ_HEADER_BYTES = 32
META_SINK_MAGIC = b"\x09\x07\x02\x00\x04strt"

# Each is long enough that samples do not start with it by chance.
_SUPPORTED = {
    "WAV": rb"(RIFF|RF64|BW64)....WAVE",
    "File Meta Sink": re.escape(META_SINK_MAGIC),
    "npy": rb"\x93NUMPY",
    "MAT": rb"MATLAB \d\.\d MAT-file",
    "gzip": rb"\x1f\x8b\x08[\x00-\x1f]",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "tar": rb".{257}ustar",
}
_UNPACK, _CONVERT = "unpack it first", "convert it to WAV first"
_UNSUPPORTED = {
    rb"\x28\xb5\x2f\xfd": f"compressed with Zstandard: {_UNPACK}",
    rb"\x04\x22\x4d\x18": f"compressed with LZ4: {_UNPACK}",
    rb"LZIP\x01": f"compressed with lzip: {_UNPACK}",
    rb"\x5d\x00\x00..\xff{8}\x00": f"compressed with LZMA: {_UNPACK}",
    rb"7z\xbc\xaf\x27\x1c": f"a compressed 7-Zip archive: {_UNPACK}",
    rb"Rar!\x1a\x07": f"a compressed RAR archive: {_UNPACK}",
    rb"ZIQ[_2]": "SatDump's compressed ZIQ: convert it to cs16 first",
    rb"fLaC": f"compressed FLAC audio: {_CONVERT}",
    rb"OggS": f"compressed Ogg audio: {_CONVERT}",
    rb"ID3[\x02-\x04]\x00": f"compressed MP3 audio: {_CONVERT}",
    rb"....ftyp": f"compressed MP4 media: {_CONVERT}",
    rb"FORM....AIF[FC]|caff\x00\x01|\.snd\x00|riff\x2e\x91|RIFX....WAVE": (
        f"AIFF, CAF, AU, Wave64 or big-endian WAV audio: {_CONVERT}"
    ),
    rb"BLUE(EEEI|IEEE)": "a Midas BLUE file: convert it with sigmf_convert first",
    rb"\x89HDF\r\n": "an HDF5 file, not a recording: for a dataset, use `wser evaluate`",
    rb"\x89PNG\r\n|\xff\xd8\xff[\xe0\xe1]..(JFIF|Exif)|GIF8[79]a": "an image, not a recording",
    rb"\x80[\x04\x05]\x95...\0{5}[\x8c}\]]|\x80[\x02\x03](cnumpy|}q\0)": (
        "a Python pickle, which is not loaded: save the samples as .npy"
    ),
    rb"%PDF-": "a PDF document, not a recording",
    rb"\x7fELF": "an executable, not a recording",
    rb"version https://git-lfs": "a Git LFS pointer, not a recording: run `git lfs pull`",
    rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html|head|\?xml)": (
        "a web page, not a recording: download the raw file"
    ),
}


def identify_file_type(head: bytes) -> str | None:
    """Return the type of a file that starts with `head`, or None if it has no signature.

    Raise WserError for a known type that cannot be read.
    """
    for file_type, pattern in _SUPPORTED.items():
        if re.match(pattern, head, re.DOTALL):
            return file_type
    if zlib.crc32(head[:28]).to_bytes(4, "little") == head[28:SDRIQ_HEADER_BYTES]:
        return "sdriq"
    for pattern, description in _UNSUPPORTED.items():
        if re.match(pattern, head, re.DOTALL):
            raise WserError(f"it is {description}")
    return None


def refuse_text(head: bytes) -> None:
    """Raise WserError if `head` is text, in UTF-8, UTF-16 or an 8-bit extension of ASCII."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        # Nearly any bytes are valid UTF-16, so only ASCII characters count.
        decoded = re.sub(r"[^\x00-\x7f]", "\ufffd", head.decode("utf-16", "replace"))
    else:
        decoded = head.decode("utf-8", "replace")
    if (
        len(set(decoded)) >= 10
        and not re.search(r"[\x00-\x08\x0e-\x1a\x7f]", decoded)
        and decoded.count("\ufffd") < 0.1 * len(decoded)
        and re.search(r"[\s,;]|[a-z].*\d", decoded)
    ):
        raise WserError("it is text, not a recording of binary samples")
