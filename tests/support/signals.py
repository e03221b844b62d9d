"""Simple test signals and emission reports."""

import numpy as np

RATE = 250_000


def generate_ramp(count):
    """Samples that are their own index, so a frame shows where it came from."""
    return np.arange(count).astype(np.complex64)


def generate_noise(*shape):
    parts = np.random.default_rng(1).standard_normal((*shape, 2), np.float32)
    return parts.view(np.complex64)[..., 0]


def generate_fsk(seconds, offset_hz, on=(0, None)):
    """FSK, 20 kHz wide, in noise. It is on from and until the given seconds."""
    count = round(seconds * RATE)
    steps = np.random.default_rng(3).choice([-5e3, 5e3], count // 25 + 1).repeat(25)[:count]
    envelope = np.zeros(count)
    envelope[slice(*(time_s and round(time_s * RATE) for time_s in on))] = 0.2
    signal = envelope * np.exp(2j * np.pi * np.cumsum(steps + offset_hz) / RATE)
    return (signal + 0.02 * generate_noise(count)).astype(np.complex64)


def to_cu8(samples):
    return np.round(127.5 + 127.5 * samples.view(np.float32)).clip(0, 255).astype("u1")


def create_emission(**changes):
    position = {"start_s": 0.0, "duration_s": 1.0, "f_low_hz": 3e4, "f_high_hz": 5e4}
    classification = {
        "label": "2FSK",
        "family": "fsk",
        "confidence": 0.9,
        "snr_db": 20.0,
        "power_dbfs": -9.0,
        "symbol_rate_hz": None,
        "deviation_hz": None,
        "pulse_widths_s": None,
        "system": None,
        "system_confidence": None,
        "iq_path": None,
    }
    return (
        {"id": 0, "final": True, "time_utc": None, "centre_hz": None}
        | position
        | classification
        | changes
    )


def select_final(reports):
    return [report for report in reports if report.get("final")]


def get_offset_hz(report):
    return (report["f_low_hz"] + report["f_high_hz"]) / 2
