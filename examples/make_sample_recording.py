"""Regenerate the recording that `classify_recording.grc` plays by default."""

import json
from pathlib import Path

import numpy as np
from gnuradio import wser

from wser.signals.audio import load_audio
from wser.signals.modulators.radioml import Transmission, WaveformParameters
from wser.signals.random_generator import RandomGenerator
from wser.signals.rml22.modulators import make_rml22_modulators

RATE, CENTRE_HZ, SAMPLES = 120_000, 433.92e6, 120_000
WAVEFORM = WaveformParameters(RATE, samples_per_symbol=12, roll_off=0.35)
BANDS = {"QPSK": (24_000, 36_000), "CPFSK": (-37_000, -23_000)}


def main() -> None:
    rng, audio = RandomGenerator(0), load_audio(None)
    capture = 0.5 * rng.complex_normal(1, SAMPLES)[0].numpy()
    for name, band in BANDS.items():
        signal = (
            Transmission(make_rml22_modulators(WAVEFORM)[name], rng, audio).take(SAMPLES)[0].numpy()
        )
        carrier = np.exp(2j * np.pi * np.mean(band) / RATE * np.arange(SAMPLES))
        capture += signal * carrier
    parts = capture.view(np.float32)
    meta = Path(wser.SAMPLE_RECORDING)
    np.round(parts * 127 / np.abs(parts).max()).astype("i1").tofile(meta.with_suffix(".sigmf-data"))
    description = {
        "global": {
            "core:datatype": "ci8",
            "core:sample_rate": RATE,
            "core:version": "1.0.0",
            "core:description": "Two generated signals in noise.",
        },
        "captures": [{"core:sample_start": 0, "core:frequency": CENTRE_HZ}],
        "annotations": [
            {
                "core:sample_start": 0,
                "core:sample_count": SAMPLES,
                "core:freq_lower_edge": CENTRE_HZ + low,
                "core:freq_upper_edge": CENTRE_HZ + high,
                "core:label": name,
            }
            for name, (low, high) in BANDS.items()
        ],
    }
    meta.write_text(json.dumps(description, indent=2) + "\n")


if __name__ == "__main__":
    main()
