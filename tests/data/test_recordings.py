import csv
import json
import struct
from datetime import datetime, timezone

import numpy as np
import pytest
import sigmf
import soundfile
from support.recording_files import read_samples

from wser import WserError
from wser.data.recordings import open_recording
from wser.data.recordings.names import parse_file_name
from wser.units import parse_hertz, parse_range

RAMP = np.linspace(-0.9, 0.9, 200, dtype=np.float32)
SAMPLES = RAMP.view(np.complex64)


def write_pair(base, datatype, data, captures=({"core:sample_start": 0},), **fields):
    global_fields = {
        "core:datatype": datatype,
        "core:sample_rate": 1000,
        "core:version": "1.2.0",
        **fields,
    }
    base.with_suffix(".sigmf-data").write_bytes(data)
    meta = base.with_suffix(".sigmf-meta")
    meta.write_text(
        json.dumps({"global": global_fields, "captures": list(captures), "annotations": []})
    )
    return meta


def test_files_as_other_programs_wrote_them(recordings_directory):
    with (recordings_directory / "formats/manifest.csv").open() as manifest:
        rows = list(csv.DictReader(manifest))
    assert rows
    for row in rows:
        path, rate = recordings_directory / "formats" / row["file"], float(row["sample_rate"])
        if path.suffix in (".complex", ".complex16s", ".cs16"):
            with pytest.raises(WserError, match="give --rate"):
                open_recording(path)
            recording = open_recording(path, rate)
        else:
            recording = open_recording(path)
        samples = read_samples(recording)
        assert (recording.sample_rate, len(samples)) == (rate, int(row["samples"])), path
        assert recording.centre_hz == (float(row["centre_hz"]) if row["centre_hz"] else None), path
        expected = list(map(complex, row["first_three_samples"].split()))
        np.testing.assert_allclose(samples[:3], expected, rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("prefix", "cr")
@pytest.mark.parametrize(
    "kind",
    [
        "i8",
        "u8",
        *(
            f"{kind}_{order}"
            for kind in ("f32", "f64", "i16", "i32", "u16", "u32")
            for order in ("le", "be")
        ),
    ],
)
def test_every_sigmf_datatype(tmp_path, prefix, kind):
    bits = int(kind[1:].partition("_")[0])
    values = (
        RAMP.astype(float)
        if kind[0] == "f"
        else (RAMP.astype(float) + (kind[0] == "u")) * 2 ** (bits - 1)
    )
    data = values.astype(f"{'>' if kind.endswith('be') else '<'}{kind[0]}{bits // 8}").tobytes()
    samples = read_samples(open_recording(write_pair(tmp_path / "a", prefix + kind, data)))
    np.testing.assert_allclose(samples, SAMPLES if prefix == "c" else RAMP, atol=0.015)


def test_sigmf_captures_give_frequencies_and_times(tmp_path):
    captures = [
        {
            "core:sample_start": 0,
            "core:frequency": 1e8,
            "core:datetime": "2026-03-04T05:06:07.123456789Z",
        },
        {"core:sample_start": 60, "core:frequency": 2e8},
    ]
    meta = write_pair(tmp_path / "a", "cf32_le", SAMPLES.tobytes(), captures)
    sigmf.fromfile(meta).tofile(tmp_path / "b.sigmf", toarchive=True)
    for path in (meta, meta.with_suffix(".sigmf-data"), tmp_path / "a", tmp_path / "b.sigmf"):
        recording = open_recording(path)
        assert [(span.size // 8, span.centre_hz) for span in recording.spans] == [
            (60, 1e8),
            (40, 2e8),
        ]
        assert recording.spans[0].time == datetime(2026, 3, 4, 5, 6, 7, 123456, timezone.utc)
        np.testing.assert_array_equal(recording.read(50, 20), SAMPLES[50:70])


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_wav_as_libsndfile_writes_it(tmp_path, container, subtype):
    for frames, expected in ((RAMP.reshape(-1, 2), SAMPLES), (RAMP, RAMP)):
        soundfile.write(path := tmp_path / "A.WAV", frames, 48_000, subtype, format=container)
        recording = open_recording(path)
        assert recording.sample_rate == 48_000
        np.testing.assert_allclose(read_samples(recording), expected, atol=0.015)


@pytest.mark.parametrize("stated_size", [800, 0, 0xFFFFFFFF, 80, 10**6])
def test_a_wav_with_a_frequency_and_a_size_that_its_recorder_never_finished(tmp_path, stated_size):
    format_chunk = b"fmt " + struct.pack("<IHHIIHH", 16, 3, 2, 8000, 64_000, 8, 32)
    auxi = b"auxi" + struct.pack("<I32xI", 36, 7_100_000)
    data = b"data" + struct.pack("<I", stated_size) + SAMPLES.tobytes()
    (path := tmp_path / "a.wav").write_bytes(b"RIFF\0\0\0\0WAVE" + format_chunk + auxi + data)
    assert open_recording(path).centre_hz == 7.1e6
    np.testing.assert_array_equal(read_samples(open_recording(path)), SAMPLES)


def test_a_file_truncated_mid_sample_is_read_to_its_last_whole_one(tmp_path):
    (path := tmp_path / "a.CF32").write_bytes(SAMPLES.tobytes()[:-3])
    np.testing.assert_array_equal(read_samples(open_recording(path, 1e3)), SAMPLES[:-1])


@pytest.mark.parametrize(
    ("name", "rate", "centre"),
    [
        ("gqrx_20260811_145202_446006250_48000_fc.raw", 48e3, 446_006_250),
        ("SDRSharp_20200101_120000Z_100100000Hz_IQ.wav", None, 100.1e6),
        ("SDRSharp_20130101_120000Z_7100kHz_IQ.wav", None, 7.1e6),
        ("baseband_145500000Hz_12-00-00_01-01-2023.wav", None, 145.5e6),
        ("g001_433.92M_250k.cu8", 250e3, 433.92e6),
        ("G001_868M_1024K.CU8", 1024e3, 868e6),
        ("pager_929.6MHz_2.4Msps.cs8", 2.4e6, 929.6e6),
        ("fsk.sr21M.fc32", 21e6, None),
        ("fm_100M_2.4M.cu8", None, None),
        ("capture_2.4M.cu8", None, None),
        ("bpsk_9k6_take2.cu8", None, None),
        ("a_250k_1024k.cu8", None, None),
        ("voice_12.5k_channel.cu8", None, None),
    ],
)
def test_names_are_read_only_where_they_are_clear(name, rate, centre):
    assert parse_file_name(name)[1:3] == (rate, centre)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a_1M_250k.bin", b"1234", "give --format"),
        ("a.cu8", b"1234", "give --rate"),
        ("a_1M_250k.cu8", b"1", "no samples"),
        ("a.wav", b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0\1", "truncated"),
        ("a.wav", b"ID3 not a wav at all", "no WAV header"),
        ("a.sigmf-data", b"1234", "a.sigmf-meta is missing"),
        ("a.sigmf-meta", b"{", "not valid JSON"),
        ("a.sigmf-meta", b"[" * 100_000, "not valid JSON"),
        ("a.sigmf", b"1234", "no SigMF archive"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, name, content, cause):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(WserError, match=f"{name}.*{cause}"):
        open_recording(path)


def test_numbers_as_people_type_them():
    assert {
        parse_hertz(text) for text in ("2.4M", "2400k", "2.4e6", " 2.4 MHz", "2.4m", "2400000")
    } == {2.4e6}
    assert parse_range("-12.5k:+3K") == (-12_500, 3000)
    for text in ("2,4M", "", "nan", "1e999", "fast"):
        with pytest.raises(WserError, match="not a number"):
            parse_hertz(text)


def test_a_wav_recorded_again_is_read_by_its_own_header(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", RAMP.reshape(-1, 2), 8000, "FLOAT")
    global_fields = {"core:datatype": "ci16_le", "core:sample_rate": 1000, "core:dataset": "a.wav"}
    (tmp_path / "a.wav.sigmf-meta").write_text(json.dumps({"global": global_fields}))
    assert open_recording(path).sample_rate == 8000
    np.testing.assert_array_equal(read_samples(open_recording(path)), SAMPLES)
