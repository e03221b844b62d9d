"""Runs the Recognizer for the scoring benchmarks, and formats signals and emissions as rows."""

import math
from collections.abc import Iterable
from contextlib import closing

import numpy as np
from strict_score import Signal

from wser.emissions.schema import Emission
from wser.engine.model import Model
from wser.sensing.recognizer import Recognizer


def recognize_stream(
    model: Model, chunks: Iterable[np.ndarray], sample_rate: float, centre_hz: float | None = None
) -> list[Emission]:
    """Return the final reports in order of `start_s`, without the withdrawn (confidence 0)."""
    with closing(Recognizer(model, sample_rate, centre_hz, threads=1)) as recognizer:
        reports = [report for chunk in chunks for report in recognizer.push(chunk)]
        reports += recognizer.flush()
    emissions = [report for report in reports if report["final"] and report["confidence"] > 0]
    return sorted(emissions, key=lambda emission: (emission["start_s"], emission["f_low_hz"]))


def format_signal(signal: Signal) -> str:
    row = f"{signal.family:8}{signal.f_low_hz / 1e3:11.2f} to{signal.f_high_hz / 1e3:10.2f} kHz"
    if math.isinf(signal.stop_s):
        return row
    return f"{row}{signal.start_s:9.4f} to{signal.stop_s:8.4f} s"


def format_emission(emission: Emission) -> str:
    start_s = emission["start_s"]
    box = Signal(
        emission["family"],
        emission["f_low_hz"],
        emission["f_high_hz"],
        start_s,
        start_s + emission["duration_s"],
    )
    return (
        f"{format_signal(box)}  {emission['label']:8}"
        f"confidence {emission['confidence']:.2f}  SNR {emission['snr_db']:.1f} dB"
    )
