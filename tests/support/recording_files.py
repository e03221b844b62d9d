"""Signals, and writers of the files that recording programs save them in."""

import json
import struct

import numpy as np
from scipy import signal

COMPONENT_DTYPES = {
    "cu8": "u1",
    "cs8": "i1",
    "cs16": "<i2",
    "cu16": "<u2",
    "cf32": "<f4",
    "cf64": "<f8",
}


def generate_signal(rng, kind="fsk", offset=0.2, sample_count=24_000, snr_db=20, peak=0.6):
    """Return a signal at 25 samples a symbol in noise. `offset` is a fraction of the rate."""
    bits = rng.integers(2, size=-(-sample_count // 25))
    if kind == "fsk":
        baseband = np.exp(2j * np.pi * np.cumsum((0.08 * bits - 0.04).repeat(25)))
    elif kind == "psk":
        baseband = signal.resample_poly(2.0 * bits - 1, 25, 1, window=("kaiser", 3))
    else:
        baseband = bits.repeat(25).astype(float)
    samples = baseband[:sample_count] * np.exp(2j * np.pi * offset * np.arange(sample_count))
    samples += 10 ** (-snr_db / 20) * rng.normal(0, 0.5**0.5, 2 * sample_count).view(complex)
    return samples * peak / np.abs(samples.view(float)).max()


def encode_samples(samples, sample_format):
    """Return interleaved I and Q, clipped at an integer format's full scale."""
    dtype, values = np.dtype(COMPONENT_DTYPES[sample_format]), samples.astype(complex).view(float)
    if dtype.kind != "f":
        limits, half = np.iinfo(dtype), 2 ** (8 * dtype.itemsize - 1)
        values = np.round(values * half + (half - 0.5) * (dtype.kind == "u"))
        values = values.clip(limits.min, limits.max)
    return values.astype(dtype).tobytes()


def read_samples(recording):
    return np.concatenate(list(recording.read_chunks()))


def write_raw(path, samples, sample_format):
    path.write_bytes(encode_samples(samples, sample_format))
    return path


def write_sigmf(directory, samples, rate, captures=({},), annotations=(), **global_fields):
    """Write a cf32 pair. Keys are given without `core:`. Return the metadata's path."""

    def add_namespace(fields):
        return {f"core:{key}": value for key, value in fields.items()}

    write_raw(directory / "a.sigmf-data", samples, "cf32")
    defaults = {"datatype": "cf32_le", "sample_rate": rate, "version": "1.2.0"}
    metadata = {
        "global": add_namespace(defaults | global_fields),
        "captures": [add_namespace({"sample_start": 0} | capture) for capture in captures],
        "annotations": list(map(add_namespace, annotations)),
    }
    (path := directory / "a.sigmf-meta").write_text(json.dumps(metadata))
    return path


def build_chunk(name, body, size=None):
    return name + struct.pack("<I", len(body) if size is None else size) + body


def build_wav(rate, *chunks):
    """Return a 16-bit stereo WAV file with `chunks` after its format."""
    fmt = build_chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, rate, 4 * rate, 4, 16))
    return build_chunk(b"RIFF", b"WAVE" + fmt + b"".join(chunks))


def read_sidecar(path):
    return json.loads(path.with_name(f"{path.name}.sigmf-meta").read_text())
