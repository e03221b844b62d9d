"""Each program's files open without options, with their rate, tuning and time."""

import bz2
import gzip
import io
import lzma
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from datetime import datetime, timedelta, timezone

import h5py
import numpy as np
import pytest
import scipy.io
import sigmf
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

START = datetime(2025, 3, 9, 17, 45, 6, tzinfo=timezone.utc)


@pytest.fixture
def samples(rng):
    return generate_signal(rng, "psk", -0.15, 8000)


def assert_recording(recording, samples, rate, centre_hz=None, time=None, tolerance=1e-4):
    assert (recording.sample_rate, recording.spans[0].time) == (rate, time)
    assert recording.centre_hz == (centre_hz and pytest.approx(centre_hz, abs=0.1))
    np.testing.assert_allclose(read_samples(recording), samples, atol=tolerance)


def list_discontinuities(recording):
    """Return the frequency and time at the start, and after each retune or gap."""
    return [
        (span.centre_hz, span.time)
        for span, is_discontinuity in recording.iterate_spans()
        if is_discontinuity
    ]


def add_seconds(seconds):
    return START + timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("name", "sample_format", "rate", "centre_hz", "time"),
    [
        (
            "HackRF-20250309_174506-868_35MHz-2_048MSps-1_75MHz.complex16s",
            "cs8",
            2048e3,
            868.35e6,
            None,
        ),
        ("USRP-20250309_174506-2_412GHz-250KSps.complex", "cf32", 250e3, 2412e6, None),
        ("AirSpy R2-315MHz-2_5MSps-2_5MHz.complex32s", "cs16", 2.5e6, 315e6, None),
        ("2025-03-09_17-45-06_6000000SPS_1701300000Hz.s8", "cs8", 6e6, 1701.3e6, START),
        (
            "2025-03-09_17-45-06-250_1024000SPS_137100000Hz.f32",
            "cf32",
            1024e3,
            137.1e6,
            add_seconds(0.25),
        ),
        ("2025-03-09_17-45-06_3000000SPS_137900000Hz.cs16", "cs16", 3e6, 137.9e6, START),
        (
            "sigdigger_20250309_174506Z_1000000_145800000_float32_iq.raw",
            "cf32",
            1e6,
            145.8e6,
            START,
        ),
        ("sigdigger_48000_7100000_float32_iq.raw", "cf32", 48e3, 7.1e6, None),
        ("name-f1.090000e+09-s2.000000e+06-t20250309174506.cfile", "cf32", 2e6, 1090e6, None),
        ("pass_2025-03-09T17:45:06Z_137.1MHz_1Msps.cu8", "cu8", 1e6, 137.1e6, START),
        ("sensor_17-45-06_915MHz_250ksps.cu8", "cu8", 250e3, 915e6, None),
        ("remote_433_92MHz_1Msps.cu8", "cu8", 1e6, None, None),
    ],
)
def test_file_names(tmp_path, samples, name, sample_format, rate, centre_hz, time):
    recording = open_recording(write_raw(tmp_path / name, samples, sample_format))
    assert_recording(recording, samples, rate, centre_hz, time, tolerance=0.012)


def test_an_ambiguous_rate_in_a_name_is_asked_for(tmp_path, samples):
    with pytest.raises(WserError, match="give --rate"):
        open_recording(write_raw(tmp_path / "take_2_4MSps.cu8", samples, "cu8"))


@pytest.mark.parametrize(("name", "sample_format"), [("BBD_7.C8", "cs8"), ("BBD_7.C16", "cs16")])
def test_portapack(tmp_path, samples, name, sample_format):
    (tmp_path / "BBD_7.TXT").write_bytes(b"center_frequency=315000000\r\nsample_rate=500000\r\n")
    recording = open_recording(write_raw(tmp_path / name, samples, sample_format))
    assert_recording(recording, samples, 500e3, 315e6, tolerance=0.006)


def build_sdriq(samples, bits, ticks_per_second):
    header = struct.pack(
        "<IQQII", 384_000, 5_800_000_000, int(START.timestamp()) * ticks_per_second, bits, 0
    )
    values = np.round(samples.view(float) * 2 ** (bits - 1)).astype("<i2" if bits == 16 else "<i4")
    return header + struct.pack("<I", zlib.crc32(header)) + values.tobytes()


@pytest.mark.parametrize(("bits", "ticks_per_second"), [(16, 1), (24, 1000)])
def test_sdriq(tmp_path, samples, bits, ticks_per_second):
    content = build_sdriq(samples, bits, ticks_per_second)
    (path := tmp_path / "a.sdriq").write_bytes(content)
    assert_recording(open_recording(path), samples, 384e3, 5.8e9, START)
    path.write_bytes(b"\1" + content[1:])
    with pytest.raises(WserError, match="CRC"):
        open_recording(path)


@pytest.mark.parametrize(
    "auxi",
    [
        struct.pack("<8H16xI", 2025, 3, 0, 9, 17, 45, 6, 0, 14_200_000) + bytes(128),
        f'<?xml version="1.0"?><Definition RadioCenterFreq="14200000" '
        f'UTCSeconds="{START.timestamp():.0f}"/>'.encode("utf-16-le"),
    ],
    ids=["binary", "xml"],
)
def test_wav_auxi(tmp_path, samples, auxi):
    chunks = build_chunk(b"auxi", auxi), build_chunk(b"data", encode_samples(samples, "cs16"))
    (path := tmp_path / "a.wav").write_bytes(build_wav(192_000, *chunks))
    assert_recording(open_recording(path), samples, 192e3, 14.2e6, START)


@pytest.mark.parametrize(
    "convert",
    [
        lambda samples: samples,
        lambda samples: samples.astype(">c8")[None],
        lambda samples: samples.view(float).reshape(-1, 2),
        lambda samples: np.array([samples.real, samples.imag], np.float32),
        lambda samples: np.array([samples.real, samples.imag]).T,
        lambda samples: (samples.view(float).reshape(-1, 2) * 2**15).astype(np.int16),
        lambda samples: samples.view(float).reshape(-1, 2).astype(np.float16),
    ],
)
def test_numpy_and_matlab_arrays(tmp_path, samples, convert):
    array = convert(samples)
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "a.npz", x=array, sample_rate=2e6, center_freq=1e8, note="hi")
    variables = {"x": array, "Fs": 2e6, "fc": 1e8, "note": "hi"}
    scipy.io.savemat(tmp_path / "a.mat", variables, do_compression=True)
    assert_recording(open_recording(tmp_path / "a.npy", 2e6), samples, 2e6, tolerance=1e-3)
    for name in ("a.npz", "a.mat"):
        assert_recording(open_recording(tmp_path / name), samples, 2e6, 1e8, tolerance=1e-3)


def test_an_array_is_read_by_its_header_whatever_its_name_and_options(tmp_path, samples):
    np.save(tmp_path / "a.npy", samples)
    recording = open_recording((tmp_path / "a.npy").rename(tmp_path / "a.cu8"), 1e6, "cf32")
    assert_recording(recording, samples, 1e6)
    assert "ignoring --format" in recording.warnings[-1]


def test_a_real_vector_may_be_interleaved_so_its_format_is_asked_for(tmp_path, samples):
    np.save(path := tmp_path / "a.npy", samples.view(float).astype(np.float32))
    with pytest.raises(WserError, match=r"--format cf32 if .* interleaved .* --format rf32"):
        open_recording(path, 1e6)
    assert_recording(open_recording(path, 1e6, "cf32"), samples, 1e6)
    assert_recording(open_recording(path, 1e6, "rf32"), samples.view(float), 1e6)


def test_matlab_variables_named_i_and_q(tmp_path, samples):
    variables = {"t": np.arange(len(samples)), "I": samples.real, "Q": samples.imag, "fs": 4e3}
    scipy.io.savemat(path := tmp_path / "a.mat", variables)
    assert_recording(open_recording(path), samples, 4e3)


def test_a_matlab_struct(tmp_path, samples):
    fields = {"note": "hi", "empty": [], "data": samples[:, None], "SampleRate": np.uint16(4000)}
    scipy.io.savemat(path := tmp_path / "a.mat", {"capture": fields})
    assert_recording(open_recording(path), samples, 4e3)


def test_matlab_7_3(tmp_path, samples):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["iq"], file["fs"] = samples.view([("real", float), ("imag", float)])[None], [[5e6]]
        for dataset in file.values():
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_recording(open_recording(path), samples, 5e6)


def test_unclear_arrays_are_refused(tmp_path, samples):
    np.save(tmp_path / "objects.npy", np.array([print, 1], object))
    np.save(tmp_path / "frames.npy", samples.reshape(-1, 100))
    scipy.io.savemat(tmp_path / "two.mat", {"tx": samples, "rx": samples})
    for name, cause in (("objects.npy", "dtype"), ("frames.npy", "shape"), ("two.mat", "several")):
        with pytest.raises(WserError, match=cause):
            open_recording(tmp_path / name, 1e6)


def build_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_tar(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        (".gz", gzip.compress),
        (".xz", lzma.compress),
        (".bz2", bz2.compress),
        ("", gzip.compress),
        (".zip", lambda content: build_zip({"d/a.cs16": content, "__MACOSX/._a.cs16": b"x"})),
        (".tar.gz", lambda content: gzip.compress(build_tar({"a.cs16": content, "README": b"x"}))),
    ],
)
def test_compressed_raw_files(tmp_path, samples, suffix, compress):
    content = compress(encode_samples(samples, "cs16"))
    (path := tmp_path / f"g002_868M_1024k.cs16{suffix}").write_bytes(content)
    assert_recording(open_recording(path), samples, 1024e3, 868e6)
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(WserError, match="cannot be unpacked"):
        open_recording(path)


@pytest.mark.parametrize("suffix", [".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_compressed_sigmf_archives_as_the_library_writes_them(tmp_path, samples, suffix):
    pair = write_sigmf(tmp_path, samples, 3e6, [{"frequency": 2e8}])
    sigmf.fromfile(pair).tofile(path := tmp_path / f"b{suffix}")
    assert_recording(open_recording(path), samples, 3e6, 2e8)


def test_archives_without_exactly_one_recording_are_refused(tmp_path, samples):
    metadata = write_sigmf(tmp_path, samples, 1e6).read_bytes()
    for content, cause in (
        (build_tar({"b/b.sigmf-meta": metadata}), "samples are missing"),
        (build_zip({"b.cu8": b"12", "c.cu8": b"34"}), "holds 2 recordings"),
    ):
        (path := tmp_path / "b.sigmf").write_bytes(content)
        with pytest.raises(WserError, match=cause):
            open_recording(path)


def test_decompression_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr("wser.data.recordings.data_file.MAX_TEMPORARY_BYTES", 2**20)
    (path := tmp_path / "a.cu8.gz").write_bytes(gzip.compress(bytes(2**22)))
    with pytest.raises(WserError, match="temporary copy exceeds"):
        open_recording(path, 1e6)


def test_one_channel_of_a_multi_channel_sigmf(tmp_path, rng):
    channels = [generate_signal(rng, offset=offset, sample_count=100_000) for offset in (0.1, -0.3)]
    channels.append(channels[0] / 100)
    path = write_sigmf(tmp_path, np.stack(channels, 1).ravel(), 1e6, num_channels=3)
    assert_recording(recording := open_recording(path), channels[0], 1e6)
    assert recording.warnings == ("reading channel 0 of 3: --channel selects another",)
    np.testing.assert_allclose(open_recording(path, channel=1).read(5, 9), channels[1][5:14], 1e-5)
    with pytest.raises(WserError, match="--channel must be from 0 to 2"):
        open_recording(path, channel=3)


@pytest.mark.parametrize("first_index", [7_000_000, 0], ids=["absolute", "relative"])
def test_sigmf_offset(tmp_path, samples, first_index):
    captures = [
        {"sample_start": first_index, "frequency": 1e8, "datetime": START.isoformat()},
        {"sample_start": first_index + 3000, "frequency": 2e8},
    ]
    recording = open_recording(write_sigmf(tmp_path, samples, 1e3, captures, offset=7_000_000))
    assert [span.size // 8 for span in recording.spans] == [3000, 5000]
    assert list_discontinuities(recording) == [(1e8, START), (2e8, None)]


def test_the_first_captures_time_is_that_of_its_own_start(tmp_path, samples):
    path = write_sigmf(
        tmp_path, samples, 1e3, [{"sample_start": 2500, "datetime": START.isoformat()}]
    )
    assert_recording(open_recording(path), samples, 1e3, time=add_seconds(-2.5))


def test_only_a_jump_in_time_breaks_the_stream(tmp_path, samples):
    """The captures are 0.1 s long. Their times jitter, repeat, and once jump by 2 s."""
    captures = [
        {"sample_start": 1000 * index, "datetime": add_seconds(seconds).isoformat()}
        for index, seconds in enumerate([0, 0.1, 0.201, 0.299, 2.4, 2.5, 2.5])
    ]
    recording = open_recording(write_sigmf(tmp_path, samples, 1e4, captures))
    assert list_discontinuities(recording) == [(None, START), (None, add_seconds(2.4))]


@pytest.mark.parametrize("is_timed", [True, False])
def test_a_gap_in_the_global_index_breaks_the_stream(tmp_path, samples, is_timed):
    captures = [
        {"global_index": 500} | ({"datetime": START.isoformat()} if is_timed else {}),
        {"sample_start": 2000, "global_index": 2500},
        {"sample_start": 4000, "global_index": 9500},
    ]
    recording = open_recording(write_sigmf(tmp_path, samples, 1e3, captures))
    times = (START, add_seconds(9)) if is_timed else (None, None)
    assert list_discontinuities(recording) == [(None, time) for time in times]


@pytest.mark.parametrize("is_detached", [False, True])
@pytest.mark.parametrize("is_utc", [True, False])
def test_file_meta_sink_with_an_overflow_and_a_retune(tmp_path, samples, is_detached, is_utc):
    blocks, gr = (pytest.importorskip(f"gnuradio.{name}") for name in ("blocks", "gr"))
    pmt = pytest.importorskip("pmt")

    def make_time(seconds):
        whole_seconds = int(START.timestamp()) * is_utc + seconds
        return pmt.make_tuple(pmt.from_uint64(whole_seconds), pmt.from_double(0.5))

    tags = [
        gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.PMT_F))
        for offset, key, value in (
            (0, "rx_time", make_time(1)),
            (0, "rx_rate", pmt.from_double(1e4)),
            (0, "rx_freq", pmt.from_double(9e8)),
            (3500, "rx_time", make_time(8)),
            (6200, "rx_freq", pmt.from_double(7e8)),
        )
    ]
    path, top = tmp_path / "a.dat", gr.top_block()
    sink = blocks.file_meta_sink(
        8, str(path), 32e3, 1, blocks.GR_FILE_FLOAT, True, 1000, pmt.make_dict(), is_detached
    )
    top.connect(blocks.vector_source_c(samples, False, 1, tags), sink)
    top.run()
    sink.close()
    recording = open_recording(path)
    times = [add_seconds(seconds) if is_utc else None for seconds in (1.5, 8.5)]
    assert_recording(recording, samples, 1e4, 9e8, times[0])
    *breaks, (last_centre_hz, last_time) = list_discontinuities(recording)
    assert (breaks, last_centre_hz) == ([(9e8, times[0]), (9e8, times[1])], 7e8)
    assert last_time in (None, add_seconds(8.77))  # None continues the last time


def test_disagreements_of_option_header_and_name_are_reported(tmp_path, samples):
    data = build_chunk(b"data", encode_samples(samples, "cs16"))
    (path := tmp_path / "a_100MHz_2.05Msps.wav").write_bytes(build_wav(2_048_000, data))
    assert open_recording(path).warnings == ()  # the name is rounded
    assert open_recording(path, 1e6, centre_hz=9e7).warnings == (
        "--rate gives the sample rate 1 MS/s, but the header gives 2.048 MS/s: using 1 MS/s",
        "--rate gives the sample rate 1 MS/s, but the file name gives 2.05 MS/s: using 1 MS/s",
        "--freq gives the centre frequency 90 MHz, but the file name gives 100 MHz: using 90 MHz",
    )


def test_an_impossible_rate_in_a_header_is_refused(tmp_path, samples):
    with pytest.raises(WserError, match="to 100 GHz, not 1e"):
        open_recording(write_sigmf(tmp_path, samples, 1e15))


def test_opening_imports_no_heavy_library(tmp_path, samples):
    code = (
        "import sys; from wser.data.recordings import open_recording; open_recording(sys.argv[1]);"
        "print({'torch', 'scipy', 'h5py', 'onnxruntime', 'sigmf'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, write_sigmf(tmp_path, samples, 1e6)]
    assert subprocess.check_output(command, text=True).strip() == "set()"


@pytest.mark.parametrize("suffix", ["sdriq", "npy", "npz", "mat", "cs16.gz", "zip", "tar"])
def test_damaged_files_are_read_or_refused(tmp_path, rng, samples, suffix):
    samples, path = samples[:300], tmp_path / f"a.{suffix}"
    data = encode_samples(samples, "cs16")
    {
        "sdriq": lambda: path.write_bytes(build_sdriq(samples, 16, 1)),
        "npy": lambda: np.save(path, samples),
        "npz": lambda: np.savez(path, x=samples, fs=1),
        "mat": lambda: scipy.io.savemat(path, {"fs": 1, "x": samples}),
        "cs16.gz": lambda: path.write_bytes(gzip.compress(data)),
        "zip": lambda: path.write_bytes(build_zip({"a.cs16": data})),
        "tar": lambda: path.write_bytes(build_tar({"a.cs16": data})),
    }[suffix]()
    original, refusal_count = path.read_bytes(), 0
    for attempt in range(400):
        content = bytearray(original)
        content[rng.integers(-100, 260)] = rng.integers(256)
        path.write_bytes(content if attempt % 4 else content[: rng.integers(len(content))])
        try:
            list(open_recording(path, 1e6).read_chunks())
        except WserError:
            refusal_count += 1
    assert refusal_count
