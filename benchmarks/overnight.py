"""`wser report` and `wser live --save-iq`: accuracy, scale and cost.

./run python benchmarks/overnight.py DIRECTORY [hour] [devices] [million] [saving]

A log that exists in DIRECTORY is reused. `devices` needs rtl_433, and `million` Chromium.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import NamedTuple

import numpy as np
from independent_scenes import modulators
from independent_scenes.receiver import generate_noise, quantise_8_bit
from scipy.signal import resample_poly

from wser import load
from wser.data.recordings import open_recording
from wser.emissions.log_reader import read_logs
from wser.live.iq_saver import IqSaver
from wser.live.iq_store import IqStore
from wser.reports.survey import create_survey
from wser.sensing.recognizer import Recognizer

DEVICES_DIRECTORY = Path(__file__).parents[2] / "shared" / "field" / "devices"
CENTRE_HZ, HOUR_RATE, DEVICE_RATE = 433.92e6, 64_000, 250_000
HOUR_S, NOISE_AMPLITUDE = 3600, 0.01
SLOT_S, ROUND_COUNT, SAME_FREQUENCY_HZ = 1.5, 3, 5e3  # of the devices' schedule
MODULATORS = {
    "2FSK": modulators.create_fsk(400, 400, preamble_length=16),
    "GMSK": modulators.create_fsk(1200, 300, 0.5),
    "QPSK": modulators.create_linear("QPSK", 1000),
    "BPSK": modulators.create_linear("BPSK", 800),
    "OOK": modulators.create_ook(400),
}


class Source(NamedTuple):
    label: str
    offset_hz: float
    snr_db: float
    duration_s: float
    interval_s: float
    is_periodic: bool = True
    drift_hz: float = 0  # in the hour


SOURCES = [
    Source("2FSK", -29e3, 22, 0.3, 30),
    Source("OOK", -26e3, 25, 0.4, 57),
    Source("QPSK", -23e3, 18, 0.25, 12.5),
    Source("GMSK", -20e3, 15, 0.2, 120),
    Source("BPSK", -17e3, 20, 0.5, 43),
    Source("2FSK", -14e3, 28, 0.15, 300),
    Source("OOK", -11e3, 18, 0.3, 19),
    Source("GMSK", -8e3, 24, 0.3, 45, is_periodic=False),
    Source("QPSK", -5e3, 20, 0.4, 90, is_periodic=False),
    Source("OOK", -2e3, 22, 0.5, 200, is_periodic=False),
    Source("2FSK", 2e3, 17, 0.25, 25, is_periodic=False),
    Source("QPSK", 5e3, 20, HOUR_S, HOUR_S, is_periodic=False),
    Source("GMSK", 8e3, 20, HOUR_S, HOUR_S, is_periodic=False),
    Source("2FSK", 11e3, 22, 0.3, 36, drift_hz=2500),
    Source("OOK", 19e3, 24, 0.4, 71, drift_hz=-2500),
    Source("2FSK", 22e3, 20, 0.3, 33),  # these two differ in modulation
    Source("OOK", 22e3, 22, 0.4, 47),
    Source("GMSK", 25.5e3, 30, 0.3, 39),  # these two differ only in level
    Source("GMSK", 25.5e3, 16, 0.3, 53),
    Source("BPSK", 29e3, 16, 0.2, 8),
]


class Burst(NamedTuple):
    start_s: float
    offset_hz: float
    source_index: int


def schedule_bursts(rng: np.random.Generator, duration_s: float) -> list[Burst]:
    bursts = []
    for index, source in enumerate(SOURCES):
        count = 2 + int(2 * duration_s / source.interval_s)
        if source.duration_s == HOUR_S:
            starts = np.arange(0, duration_s, HOUR_S)
        elif source.is_periodic:
            starts = source.interval_s * (rng.random() + np.arange(count))
            starts += rng.uniform(0, 0.05, count)
        else:
            starts = np.cumsum(2 + rng.exponential(source.interval_s, count))
        for start_s in starts[starts < duration_s - 1].tolist():
            offset_hz = source.offset_hz + source.drift_hz * start_s / duration_s
            bursts.append(Burst(start_s, offset_hz + rng.normal(0, 30), index))
    return sorted(bursts)


def generate_hour(rng: np.random.Generator, bursts: list[Burst]) -> Iterator[np.ndarray]:
    """Yield a minute at a time. Each burst's level varies by 1 dB."""
    length, tail = 60 * HOUR_RATE, np.zeros(HOUR_RATE, np.complex64)
    for start_s in range(0, HOUR_S, 60):
        samples = np.concatenate([generate_noise(rng, length), np.zeros_like(tail)])
        samples[: len(tail)] += tail
        for burst in bursts:
            source = SOURCES[burst.source_index]
            if source.duration_s != HOUR_S and not start_s <= burst.start_s < start_s + 60:
                continue
            modulator = MODULATORS[source.label]
            count = min(round(source.duration_s * HOUR_RATE), length)
            signal = modulator.modulate(rng, count, HOUR_RATE)
            power = 10 ** ((source.snr_db + rng.normal()) / 10) * modulator.bandwidth_hz / HOUR_RATE
            signal *= np.sqrt(power / np.mean(np.abs(signal) ** 2))
            signal *= np.exp(2j * np.pi * burst.offset_hz / HOUR_RATE * np.arange(count))
            first = max(0, round((burst.start_s - start_s) * HOUR_RATE))
            samples[first : first + count] += signal
        tail = samples[length:]
        yield NOISE_AMPLITUDE * samples[:length]


def run_live(chunks: Iterable[np.ndarray], rate: float, log_path: Path, *options: object) -> None:
    command = ["wser", "live", "--source", "-", "--format", "cf32", "--threads", "1", "--json"]
    command += map(str, ("--rate", rate, "--freq", CENTRE_HZ, "--log", log_path, *options))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        for chunk in chunks:
            process.stdin.write(chunk.astype(np.complex64).tobytes())
    if process.returncode:
        sys.exit("wser live failed")


def read_transmitters(log_path: Path) -> list[tuple[dict, np.ndarray]]:
    """Return each row of the report, with its emissions, timed from the stream's start."""
    survey = create_survey(read_logs([log_path]))
    rows = []
    for transmitter in survey.transmitters:
        emissions = survey.log.emissions[transmitter.indices]
        emissions["time_s"] -= survey.log.runs[0].start_s
        rows.append((transmitter.summary, emissions))
    return rows


def measure_hour(directory: Path) -> None:
    rng, log_path = np.random.default_rng(16), directory / "hour.jsonl"
    bursts = schedule_bursts(rng, HOUR_S)
    if not log_path.exists():
        run_live(generate_hour(rng, bursts), HOUR_RATE, log_path)
    rows = read_transmitters(log_path)
    votes = np.zeros((len(SOURCES), len(rows)), int)  # bursts that have an emission in a row
    for burst in bursts:
        stop_s = burst.start_s + SOURCES[burst.source_index].duration_s
        for row_index, (_, emissions) in enumerate(rows):
            starts, stops = emissions["time_s"], emissions["time_s"] + emissions["duration_s"]
            overlap_s = np.minimum(stops, stop_s) - np.maximum(starts, burst.start_s)
            is_near = np.abs(emissions["centre_hz"] - CENTRE_HZ - burst.offset_hz) < 700
            votes[burst.source_index, row_index] += (
                overlap_s[is_near].clip(0).sum() > (stop_s - burst.start_s) / 2
            )
    sent_counts, period_errors = Counter(burst.source_index for burst in bursts), []
    for index, source in enumerate(SOURCES):
        summary = rows[votes[index].argmax()][0]
        if source.is_periodic:
            period_errors.append(abs((summary["period_s"] or np.inf) / source.interval_s - 1))
        print(
            f"{source.label} at {source.offset_hz:6.0f} Hz: {votes[index].max()} of "
            f"{sent_counts[index]} bursts in row {summary['id']}, {summary['label']}, count "
            f"{summary['count']}, period {summary['period_s']}"
        )
    row_count = len(set(votes.argmax(1)[votes.max(1) > 0]))
    print(
        f"hour: {row_count} of {len(SOURCES)} transmitters have their own row; "
        f"{len(rows) - row_count} false rows; {votes.max(1).sum() / len(bursts):.1%} of "
        f"{len(bursts)} bursts in the right row; largest period error {max(period_errors):.3%}"
    )


def read_device_captures() -> list[tuple[dict[str, str], np.ndarray]]:
    """Return the manifest's rows, and their samples scaled to a noise floor of NOISE_AMPLITUDE."""
    captures = []
    with (DEVICES_DIRECTORY / "manifest.csv").open() as file:
        for row in csv.DictReader(file):
            recording = open_recording(DEVICES_DIRECTORY / row["file"])
            samples = recording.read(0, recording.sample_count)
            captures.append((row, samples * NOISE_AMPLITUDE / samples[:2000].std()))
    return captures


def splice_captures(captures: list[np.ndarray]) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(16)
    for capture in captures * ROUND_COUNT:
        samples = NOISE_AMPLITUDE * generate_noise(rng, round(SLOT_S * DEVICE_RATE))
        samples[DEVICE_RATE // 4 :][: len(capture)] = capture
        yield samples


def measure_centroid_hz(samples: np.ndarray) -> float:
    """Return the mean frequency, weighted by power, of the bins within 10 dB of the peak."""
    power = (np.abs(np.fft.fft(samples).reshape(256, -1)) ** 2).mean(1)
    frequencies_hz = np.fft.fftfreq(256, 1 / DEVICE_RATE)
    return float(np.average(frequencies_hz, weights=power * (power > power.max() / 10)))


def decode_models(path: Path) -> set[str]:
    """Return the devices that rtl_433 finds in a saved burst, resampled as its default input."""
    recording = open_recording(path)
    samples = recording.read(0, recording.sample_count)
    samples = resample_poly(samples, DEVICE_RATE, round(recording.sample_rate))
    samples = quantise_8_bit(0.9 * samples / np.abs(samples).max())
    with tempfile.TemporaryDirectory() as name:
        raw_path = Path(name) / "burst_433.92M_250k.cu8"
        np.round(127.5 + 127.5 * samples.view(np.float32)).astype("u1").tofile(raw_path)
        command = ["rtl_433", "-F", "json", "-r", str(raw_path)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return set(re.findall(r'"model" : "([^"]+)"', output))


def measure_devices(directory: Path) -> None:
    rows, captures = zip(*read_device_captures(), strict=True)
    if not (log_path := directory / "devices.jsonl").exists():
        chunks = splice_captures(list(captures))
        run_live(chunks, DEVICE_RATE, log_path, "--save-iq", directory / "devices")
    names: dict[tuple[str, float], str] = {}  # by device and frequency
    capture_names = []
    for row, capture in zip(rows, captures, strict=True):
        key = row["device"], measure_centroid_hz(capture)
        key = next(
            (k for k in names if k[0] == key[0] and abs(k[1] - key[1]) < SAME_FREQUENCY_HZ), key
        )
        capture_names.append(names.setdefault(key, f"{key[0]} at {key[1] / 1e3:.0f} kHz"))
    row_counts, carrier_count, mixed_count = Counter(), 0, 0
    for summary, emissions in read_transmitters(log_path):
        found = Counter(capture_names[int(t / SLOT_S) % len(rows)] for t in emissions["time_s"])
        print(f"{summary['label']} at {summary['centre_hz'] - CENTRE_HZ:.0f} Hz: {dict(found)}")
        carrier_count += summary["family"] == "carrier"
        if summary["family"] != "carrier":
            row_counts.update(found.keys())
            mixed_count += len(found) > 1
    print(
        f"devices: {sum(row_counts[name] == 1 for name in names.values())} of {len(names)} have "
        f"one row; {mixed_count} rows mix two; {carrier_count} more rows are carriers"
    )
    saved_counts, decoded_counts = Counter(), Counter()
    for record in map(json.loads, log_path.read_text().splitlines()):
        if record.get("final") and record["confidence"] and record["family"] != "carrier":
            row = rows[int(record["start_s"] / SLOT_S) % len(rows)]
            saved_counts[row["device"]] += 1
            models = decode_models(Path(record["iq_path"]))
            decoded_counts[row["device"]] += row["rtl_433_model"] in models
    for device, count in saved_counts.items():
        print(f"rtl_433 decodes {decoded_counts[device]} of {count} saved bursts of {device}")
    print(f"rtl_433 decodes {decoded_counts.total() / saved_counts.total():.1%} in all")


def write_large_log(path: Path, emission_count: int) -> None:
    """Write the hour's schedule, extended to `emission_count` bursts, with 1% false alarms."""
    rng, start = np.random.default_rng(16), datetime(2027, 1, 1, tzinfo=timezone.utc)
    duration_s = emission_count / sum(1 / source.interval_s for source in SOURCES)
    with path.open("w") as file:
        for index, burst in enumerate(schedule_bursts(rng, 1.02 * duration_s)[:emission_count]):
            source, is_false = SOURCES[burst.source_index], rng.random() < 0.01
            offset_hz = rng.uniform(-1e6, 1e6) if is_false else burst.offset_hz
            modulator, snr_db = MODULATORS[source.label], round(source.snr_db + rng.normal(), 1)
            record = {
                "id": index,
                "final": True,
                "start_s": round(burst.start_s, 7),
                "duration_s": 0.01 if is_false else source.duration_s,
                "time_utc": f"{start + timedelta(seconds=burst.start_s):%Y-%m-%dT%H:%M:%S.%fZ}",
                "f_low_hz": round(offset_hz - modulator.bandwidth_hz / 2, 1),
                "f_high_hz": round(offset_hz + modulator.bandwidth_hz / 2, 1),
                "centre_hz": round(CENTRE_HZ + offset_hz, 1),
                "label": source.label,
                "family": modulator.family,
                "confidence": 0.6 if is_false else 0.95,
                "snr_db": snr_db,
                "power_dbfs": round(snr_db - 50, 1),
            }
            keys = "symbol_rate_hz deviation_hz pulse_widths_s system system_confidence iq_path"
            file.write(json.dumps(record | dict.fromkeys(keys.split())) + "\n")


def run_timed(command: list[object]) -> tuple[str, str]:
    """Return a command's output, and its wall time, CPU time and peak memory as text."""
    start_time = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        output, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    wall_s, cpu_s = time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime
    return output, f"{wall_s:.1f} s, {cpu_s:.1f} s of CPU, {usage.ru_maxrss / 1e3:.0f} MB"


def measure_million(directory: Path) -> None:
    for count in (100_000, 1_000_000):
        log_path, page_path = directory / f"{count}.jsonl", directory.absolute() / f"{count}.html"
        if not log_path.exists():
            command = [sys.executable, __file__, directory, "--write-log", count]
            subprocess.run(list(map(str, command)), check=True)  # so that its memory is not counted
        options = "--json", "--html", page_path, "--overwrite"
        output, cost = run_timed(["wser", "report", log_path, *options])
        print(f"{count} emissions: {len(json.loads(output)['transmitters'])} rows in {cost}")
    command = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--disable-component-update"]
    with tempfile.TemporaryDirectory() as profile:
        options = f"--user-data-dir={profile}", f"--screenshot={page_path.with_suffix('.png')}"
        cost = run_timed([*command, *options, page_path.as_uri()])[1]
    print(f"page of {page_path.stat().st_size / 1e3:.0f} kB, with Chromium's start: {cost}")


def measure_saving(directory: Path) -> None:
    captures = [capture for _, capture in read_device_captures()]
    measure_saving_cost(directory, np.concatenate(list(splice_captures(captures))[: len(captures)]))
    measure_saving_cost(directory, np.concatenate(captures))


def measure_saving_cost(directory: Path, samples: np.ndarray) -> None:
    """Measure the CPU time of the Recognizer, and then of saving its emissions."""
    chunks = np.array_split(samples.astype(np.complex64), len(samples) // 12_500)
    with closing(Recognizer(load("air", threads=1), DEVICE_RATE, threads=1)) as recognizer:
        recognizer.push(np.zeros(2**17, np.complex64))  # the first windows are slow
        recognizer.retune()
        start_s = time.process_time()
        reports = [recognizer.push(chunk) for chunk in chunks]
        recognizer_s = time.process_time() - start_s
    with closing(saver := IqSaver(IqStore(directory / "saving"), print)):
        start_s = time.process_time()
        for chunk, chunk_reports in zip(chunks, reports, strict=True):
            saver.add_samples(recognizer.tuning, chunk)
            saver.add_reports(chunk_reports)
    saver_s = time.process_time() - start_s
    print(
        f"saving: {saver.saved_count} emissions of {len(samples) / DEVICE_RATE:.0f} s take "
        f"{saver_s:.2f} s of CPU, beside the Recognizer's {recognizer_s:.2f} s: "
        f"{saver_s / (saver_s + recognizer_s):.1%} of its rate; {saver.unsaved_count} unsaved"
    )


MEASUREMENTS: dict[str, Callable[[Path], None]] = {
    "hour": measure_hour,
    "devices": measure_devices,
    "million": measure_million,
    "saving": measure_saving,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(MEASUREMENTS))
    parser.add_argument("--write-log", type=int, metavar="COUNT", help="Only write a large log.")
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    if arguments.write_log:
        write_large_log(arguments.directory / f"{arguments.write_log}.jsonl", arguments.write_log)
    else:
        for name in arguments.names or MEASUREMENTS:
            MEASUREMENTS[name](arguments.directory)
