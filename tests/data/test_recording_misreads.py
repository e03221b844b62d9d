"""Bytes that are not what they are declared to be are refused, and real captures are not."""

import io
import itertools
import lzma
import pickle

import numpy as np
import pytest
import soundfile
from support.recording_files import (
    build_chunk,
    build_wav,
    encode_samples,
    generate_signal,
    read_samples,
    write_raw,
    write_sigmf,
)

from wser import WserError
from wser.data.recordings import open_recording

FORMATS = ("cu8", "cs8", "cs16", "cf32", "cf64")
SIGNALS = [
    {"kind": "fsk", "offset": 0.2, "snr_db": 20, "peak": 0.6},
    {"kind": "fsk", "offset": -0.31, "snr_db": 30, "peak": 0.95},
    {"kind": "psk", "offset": 0.07, "snr_db": 5, "peak": 0.3},
    {"kind": "ook", "offset": -0.11, "snr_db": 15, "peak": 0.1},
]


@pytest.mark.parametrize(("actual", "declared"), list(itertools.permutations(FORMATS, 2)))
def test_a_wrong_sample_format_is_refused_and_the_right_one_named(tmp_path, rng, actual, declared):
    for parameters in SIGNALS:
        path = write_raw(tmp_path / "a.bin", generate_signal(rng, **parameters), actual)
        with pytest.raises(WserError, match=f"not {declared} samples, and look like {actual}:"):
            open_recording(path, 1e6, declared)


@pytest.mark.parametrize("peak", [0.001, 0.004, 0.02])
@pytest.mark.parametrize("declared", ["cu8", "cs8", "cf32"])
def test_weak_cs16_samples_are_recognised(tmp_path, rng, declared, peak):
    path = write_raw(tmp_path / "a.bin", generate_signal(rng, peak=peak), "cs16")
    with pytest.raises(WserError, match="look like cs16"):
        open_recording(path, 1e6, declared)


def test_a_burst_among_zeros_is_checked(tmp_path, rng):
    samples = np.pad(generate_signal(rng, sample_count=2000), (93_000, 105_000))
    with pytest.raises(WserError, match="not cf32 samples"):
        open_recording(write_raw(tmp_path / "a.cf32", samples, "cs16"), 1e6)


def test_a_wrong_sigmf_datatype_is_refused_unless_corrected_or_forced(tmp_path, rng):
    samples = generate_signal(rng)
    path = write_sigmf(tmp_path, samples, 1e6, datatype="ci16_le")
    with pytest.raises(WserError, match="give --format cf32, or --format force:cs16"):
        open_recording(path)
    corrected = open_recording(path, sample_format="cf32")
    np.testing.assert_allclose(read_samples(corrected), samples, atol=1e-6)
    assert open_recording(path, sample_format="force:cs16").sample_count == 2 * len(samples)


def test_a_wrong_byte_order_is_refused(tmp_path, rng):
    values = np.frombuffer(encode_samples(generate_signal(rng), "cs16"), "<i2")
    values.byteswap().tofile(path := tmp_path / "a.cs16")
    with pytest.raises(WserError, match="look like ci16_be"):
        open_recording(path, 1e6)


@pytest.mark.parametrize("sample_format", [*FORMATS, "cu16"])
def test_the_right_format_is_accepted_at_any_level(tmp_path, rng, sample_format):
    """A peak above 1 clips an integer format. At 0 Hz, Q holds only noise."""
    for kind, offset, snr_db, peak in itertools.product(
        ("fsk", "psk", "ook"), (0, 0.137), (0, 30, 200), (0.01, 0.5, 0.99, 3)
    ):
        samples = generate_signal(rng, kind, offset, 6000, snr_db, peak)
        path = write_raw(tmp_path / f"{kind}-{offset}-{snr_db}-{peak}", samples, sample_format)
        assert open_recording(path, 1e6, sample_format).sample_count == 6000


@pytest.mark.parametrize("gain", [16, 100.3, 256, 257])
def test_8_bit_samples_scaled_to_16_bits_are_accepted(tmp_path, rng, gain):
    codes = np.frombuffer(encode_samples(generate_signal(rng), "cs8"), "i1")
    np.round(codes * float(gain)).astype("<i2").tofile(path := tmp_path / "a.cs16")
    assert open_recording(path, 1e6).sample_count == 24_000


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_floats_at_any_scale_and_with_nans_are_accepted(tmp_path, rng, scale):
    samples = generate_signal(rng) * scale
    samples[:8000], samples[8000:9000] = np.nan, np.inf
    assert open_recording(write_raw(tmp_path / "a.cf32", samples, "cf32"), 1).sample_count == 24_000


def test_every_real_capture_opens(recordings_directory):
    shared = recordings_directory.parent
    paths = [
        path
        for pattern in ("recordings/*.sigmf-meta", "field/*.sigmf-meta", "field/devices/*.cu8")
        for path in shared.glob(pattern)
    ]
    assert len(paths) > 100
    assert {path: open_recording(path).warnings for path in paths} == dict.fromkeys(paths, ())


CSV_TEXT = "".join(f"{index},{np.sin(index):.4f}\r\n" for index in range(2000))


def encode_flac():
    soundfile.write(buffer := io.BytesIO(), np.sin(np.arange(9000)), 8000, format="FLAC")
    return buffer.getvalue()


@pytest.mark.parametrize("sample_format", ["cu8", "cs16", "cf32"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n <!doctype html>\n" + b"<p>Not found</p>" * 900, "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 9\n", "Git LFS"),
        (b'{"message": "rate limit exceeded", "status": 403}', "text"),
        (CSV_TEXT.encode(), "text"),
        (CSV_TEXT.encode("utf-16"), "text"),
        ("ファイルが見つかりません 404\n".encode() * 500, "text"),
        (b"\x28\xb5\x2f\xfd" + bytes(range(256)) * 50, "Zstandard"),
        (lzma.compress(CSV_TEXT.encode(), lzma.FORMAT_ALONE), "LZMA"),
        (b"7z\xbc\xaf\x27\x1c" + bytes(range(256)) * 50, "7-Zip"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 50, "image"),
        (encode_flac(), "FLAC"),
        (pickle.dumps(np.sin(np.arange(9000))), "pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_their_content(tmp_path, content, cause, sample_format):
    (path := tmp_path / f"g001_868M_1024k.{sample_format}").write_bytes(content)
    with pytest.raises(WserError, match=f"it is .*{cause}"):
        open_recording(path)


@pytest.mark.parametrize(("left_gain", "right_gain"), [(1, 1), (1, -1), (1, 0), (0, 1), (0.3, 1)])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_U8", "FLOAT"])
def test_a_stereo_wav_of_one_signal_is_real(tmp_path, rng, left_gain, right_gain, subtype):
    audio = generate_signal(rng, offset=0.1).real
    path = tmp_path / "audio_7100kHz.wav"
    soundfile.write(path, np.outer(audio, [left_gain, right_gain]), 48_000, subtype)
    recording = open_recording(path)
    assert (recording.datatype.is_complex, recording.centre_hz) == (False, None)
    np.testing.assert_allclose(read_samples(recording), audio, atol=0.015)


def test_a_stereo_wav_can_be_declared_complex_or_split(tmp_path, rng):
    samples = generate_signal(rng)
    soundfile.write(path := tmp_path / "a.wav", samples.view(float).reshape(-1, 2), 8000)
    right = read_samples(open_recording(path, channel=1))
    np.testing.assert_allclose(right, samples.imag, atol=1e-4)
    soundfile.write(path, np.outer(samples.real, [1, 1]), 8000)
    both = read_samples(open_recording(path, sample_format="cs16"))
    np.testing.assert_allclose(both, samples.real * (1 + 1j), atol=1e-4)


@pytest.mark.parametrize("next_bytes", [b"abcd\xff\xee\xdd\x7c", b"abcd\x10\0\0\0"])
def test_a_short_wav_length_hides_no_samples(tmp_path, rng, next_bytes):
    """The samples after the declared end look like a chunk, which may even fit in the file."""
    data = bytearray(encode_samples(generate_signal(rng), "cs16"))
    data[4000:4008], data[4024:4032] = next_bytes, b"efgh\0\0\0\x70"
    (path := tmp_path / "a.wav").write_bytes(build_wav(96_000, build_chunk(b"data", data, 4000)))
    assert open_recording(path).sample_count == 24_000


@pytest.mark.parametrize(
    "trailer",
    [
        build_chunk(b"LIST", b"INFOISFT\4\0\0\0abc\0"),
        build_chunk(b"LIST", b"INFOISFT", 900),
        build_chunk(b"abcd", bytes(40)),
        b"TAG" + bytes(125),
    ],
)
def test_metadata_after_a_wavs_samples_is_not_read_as_samples(tmp_path, rng, trailer):
    data = build_chunk(b"data", encode_samples(generate_signal(rng), "cs16"))
    (path := tmp_path / "a.wav").write_bytes(build_wav(96_000, data, trailer))
    assert open_recording(path).sample_count == 24_000
