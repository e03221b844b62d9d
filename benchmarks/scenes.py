"""The recognizer on generated bands: labels, unknown kinds of signal, and speed.

./run python benchmarks/scenes.py [labels] [unknown] [speed]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from gnuradio import gr, wser
from gnuradio.filter import firdes
from scipy import signal
from stock_scene import LABELS, RATE, decode_cu8, generate_scene, list_errors

from wser import load
from wser.sensing.recognizer import Recognizer

MODEL = load("air", threads=1)
UNSEEN_SEEDS = range(2000, 2040)


def find_emissions(chunks):
    recognizer = Recognizer(MODEL, RATE)
    reports = [report for chunk in chunks for report in recognizer.push(chunk)] + recognizer.flush()
    return [report for report in reports if report["final"] and report["confidence"]]


def measure_labels():
    errors_by_seed = {}
    for seed in UNSEEN_SEEDS:
        codes, signals = generate_scene(seed)
        errors_by_seed[seed] = list_errors(signals, find_emissions([decode_cu8(codes)]))
        if errors_by_seed[seed]:
            print(f"  scene {seed}: {'; '.join(errors_by_seed[seed])[:200]}")
    missed = sum(
        not line.endswith("not sent") for lines in errors_by_seed.values() for line in lines
    )
    signal_count = len(LABELS) * len(errors_by_seed)
    clean_count = sum(not lines for lines in errors_by_seed.values())
    print(f"labels: {clean_count} of {len(errors_by_seed)} scenes without an error;")
    print(f"  {signal_count - missed} of {signal_count} signals found once and named")


def _modulate_unknown_kind(kind, rng, seconds):
    """Kinds that the generator of `air` does not make."""
    rate = int(rng.uniform(40, 300)) * 1000
    index = np.arange(int((seconds + 0.1) * rate))
    progress = index / rng.uniform(200, 1500) % 1

    def modulate_frequency(frequency):
        return np.exp(1j * np.pi * np.cumsum(frequency - 0.5))

    if kind == "exponential sweep":
        samples = modulate_frequency(np.expm1(2 * progress) / np.expm1(2))
    elif kind == "crossing chirps":
        samples = modulate_frequency(progress) + modulate_frequency(1 - progress)
    elif kind == "Costas code":
        samples = modulate_frequency(
            (np.array([2, 4, 8, 5, 10, 9, 7, 3, 6, 1])[(10 * progress).astype(int)] - 1) / 9
        )
    elif kind == "Frank code":
        side = np.arange(rng.integers(6, 13))
        code = np.exp(2j * np.pi / len(side) * np.outer(side, side)).ravel()
        samples = signal.resample_poly(np.resize(code, len(index) // 2 + 1), 2, 1)
    else:
        points = np.concatenate(
            [np.exp(2j * np.pi * (np.arange(n) + 0.5) / n) * r for n, r in ((4, 1), (12, 2.7))]
        )
        pulse = firdes.root_raised_cosine(1, 2, 1, 0.25, 41)
        return signal.upfirdn(pulse, rng.choice(points, len(index) // 2), 2), rate, 0.625 * rate
    return samples, rate, rate / 2


def measure_unknown_kinds():
    for kind in ("exponential sweep", "crossing chirps", "Costas code", "Frank code", "16APSK"):
        labels = Counter()
        for seed in UNSEEN_SEEDS[:6]:
            codes, _ = generate_scene(seed, 0.5, [kind] * 4, _modulate_unknown_kind)
            labels.update(report["label"] for report in find_emissions([decode_cu8(codes)]))
        print(f"unknown: {kind}: {labels['unknown']} of {labels.total()} unknown", dict(labels))


def _classify(path):
    start_time = time.perf_counter()
    command = ["/usr/bin/env", "wser", "classify", str(path), "--json"]
    report = json.loads(subprocess.check_output(command))
    return report["duration_s"], time.perf_counter() - start_time


def measure_speed():
    codes = np.concatenate([generate_scene(seed)[0] for seed in UNSEEN_SEEDS[:5]])
    with tempfile.TemporaryDirectory() as directory:
        for name, content in (("short", codes[: 2 * RATE]), ("long", np.tile(codes, 12))):
            content.tofile(path := Path(directory) / f"{name}_100M_2400k.cu8")
            seconds, elapsed_s = _classify(path)
            print(
                f"speed: command, {seconds:g} s recorded, in {elapsed_s:.2f} s: "
                f"{seconds / elapsed_s:.1f} times real time"
            )
        top = gr.top_block()
        top.connect(wser.recording_source(str(path)), wser.recognizer(RATE, realtime=False))
        start_time = time.perf_counter()
        top.run()
        print(f"speed: block, {seconds / (time.perf_counter() - start_time):.1f} times real time")

    delays = []
    for onset_s in np.linspace(0.5, 0.72, 6):
        noise = np.random.default_rng(0).standard_normal(2 * int(onset_s * RATE), np.float32)
        samples = np.concatenate([0.02 * noise.view(np.complex64), decode_cu8(codes[: 2 * RATE])])
        recognizer, start_time, first_report_delays = (
            Recognizer(MODEL, RATE, realtime=True),
            time.perf_counter(),
            {},
        )
        for end in range(0, len(samples), 12_000):
            time.sleep(max(0, start_time + end / RATE - time.perf_counter()))
            for report in recognizer.push(samples[max(0, end - 12_000) : end]):
                first_report_delays.setdefault(
                    report["id"], time.perf_counter() - start_time - onset_s
                )
        delays.append(sorted(first_report_delays.values())[len(LABELS) - 1])
    print(f"speed: all seven reported {min(delays):.2f} to {max(delays):.2f} s after they began")


PARTS = {"labels": measure_labels, "unknown": measure_unknown_kinds, "speed": measure_speed}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
