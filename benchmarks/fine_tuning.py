"""Fine-tune `air` on a new class from a minute of signal, and test it on other recordings.

./run python benchmarks/fine_tuning.py
"""

import json
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal


def run_wser(*arguments):
    output = subprocess.check_output(["/usr/bin/env", "wser", *map(str, arguments), "--json"])
    return json.loads(output)


def write_recording(directory, seed, seconds, rate, offset_hz, snr_db):
    """A beacon that sends packets of eight-tone FSK, 18 kHz wide, a kind that `air` lacks."""
    rng, count = np.random.default_rng(seed), seconds * rate
    tones = (rng.integers(8, size=seconds * 1000) - 3.5) * 2000
    frequencies_hz = (
        signal.oaconvolve(tones.repeat(rate // 1000), np.ones(9) / 9, "same") + offset_hz
    )
    envelope = np.arange(count) / rate % 1 < 0.7
    fsk = np.exp(2j * np.pi * np.cumsum(frequencies_hz) / rate) * envelope
    noise = rng.standard_normal(2 * count, np.float32).view(np.complex64)
    samples = 0.1 * (fsk + noise * np.sqrt(rate / 18e3 / 2 / 10 ** (snr_db / 10)))
    samples.astype(np.complex64).tofile(
        path := directory / f"beacon{seed}_433M_{rate // 1000}k.cf32"
    )
    return path


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        dataset, model = directory / "beacon.h5", directory / "mine.safetensors"
        training_path = write_recording(directory, 0, 60, 100_000, 20e3, 25)
        run_wser("classify", training_path, "--band=11k:29k", "--label", "beacon")
        run_wser("harvest", training_path, dataset)
        run_wser("train", "finetune", "--dataset", dataset, "--out", model)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"annotate, harvest and train: {usage.ru_utime + usage.ru_stime:.0f} CPU seconds")
        for seed, rate, offset_hz, snr_db in (
            (1, 250_000, -70e3, 10),
            (2, 1_000_000, 3e5, 18),
            (3, 120_000, 0, 35),
        ):
            path = write_recording(directory, seed, 5, rate, offset_hz, snr_db)
            before, after = (
                [
                    entry["label"]
                    for entry in run_wser("classify", path, "--model", name)["emissions"]
                ]
                for name in ("air", model)
            )
            print(f"{rate} S/s at {snr_db} dB: before {before}, after {after}")
        report = run_wser(
            "evaluate", "air", "--model", "air", "--model", model, "--frames-per-cell", 25
        )
        print(
            "old classes: " + " to ".join(f"{entry['accuracy']:.1%}" for entry in report["models"])
        )


if __name__ == "__main__":
    main()
