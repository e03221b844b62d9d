"""Symbol rates, systems, extraction and bits on real captures, with rtl_433 as the judge.

./run python benchmarks/analysis.py [DIRECTORY_WITH_recordings_AND_field]
"""

import csv
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path

from captures import DEFAULT_DIRECTORY

from wser import load
from wser.analysis.catalogue import load_systems
from wser.analysis.commands import suggest_command
from wser.analysis.inspection import inspect_emission
from wser.analysis.measurement import EmissionMeter
from wser.data.recordings import open_recording
from wser.emissions.extraction import plan_decoder_extraction, read_tuned_chunks
from wser.emissions.raw_files import get_file_name, write_raw
from wser.sensing.files import play, select_final_emissions
from wser.sensing.recognizer import Recognizer

# From a manifest's words to the catalogue's names.
SYSTEM_NAMES = {"CW": "Morse", "Mode S": "ADS-B", "802.11": "Wi-Fi", "meteor_": "Meteor LRPT"}


def read_manifests(root):
    """Return the rows of each capture's path."""
    captures = defaultdict(list)
    for directory in ("recordings", "field"):
        with (root / directory / "manifest.csv").open() as manifest:
            for row in csv.DictReader(manifest):
                captures[root / directory / f"{row['name']}.sigmf-meta"].append(row)
    return captures | {path: [] for path in sorted(root.glob("field/devices/*.cu8"))}


def get_true_rate(row):
    match = re.search(r"([\d.]+) (k?)Bd", row["modulation"])
    return float(row.get("symbol_rate") or 0) or (match and float(match[1]) * 1000 ** len(match[2]))


def get_true_system(row, systems):
    text = f"{row.get('service', row['name'])} {row['modulation']}"
    names = {system.name: system.name for system in systems} | SYSTEM_NAMES
    found = [word for word in names if word in text]
    return names[max(found, key=len)] if found else None


def get_energy(emission):
    return emission["duration_s"] * 10 ** (emission["power_dbfs"] / 10)


def select_on_band(emissions, row):
    low, high = (float(row[key] or "nan") for key in ("f_low_hz", "f_high_hz"))
    return [
        emission
        for emission in emissions
        if emission["family"] != "carrier"
        and low <= (emission["f_low_hz"] + emission["f_high_hz"]) / 2 <= high
    ]


def score_measurements(rows, emissions, systems):
    """Yield each check and its outcome, for the capture's strongest signal that has a truth."""
    pairs = [(row, emission) for row in rows for emission in select_on_band(emissions, row)]
    pairs.sort(key=lambda pair: -get_energy(pair[1]))
    rated = [r for r in rows if r["family"] in ("fsk", "psk") and (get_true_rate(r) or 0) >= 100]
    if rated:
        row, emission = next((pair for pair in pairs if pair[0] in rated), (rated[0], {}))
        rate = emission.get("symbol_rate_hz")
        is_right = rate and abs(rate / get_true_rate(row) - 1) <= 0.03
        yield "symbol rate", "right" if is_right else "wrong" if rate else "null"
    true_systems = {get_true_system(row, systems) for row in rows} - {None}
    if true_systems:
        row, emission = next((p for p in pairs if get_true_system(p[0], systems)), (None, {}))
        is_right = row and emission["system"] == get_true_system(row, systems)
        yield "system", "right" if is_right else "not named"
    wrong = {emission["system"] for emission in emissions} - true_systems - {None}
    yield "wrong system", f"yes: {sorted(wrong)}" if wrong else "no"


def run_rtl_433(path, *options):
    command = ["rtl_433", "-F", "json", *options, "-r", path.name]
    output = subprocess.run(command, cwd=path.parent, capture_output=True, timeout=60, check=True)
    # As text, because rtl_433 22.11 writes invalid JSON for a long row.
    return re.sub(r'"time" : "[^"]*"', "", output.stdout.decode()).splitlines()


def write_cu8(recording, emission, emissions, rate, directory):
    extraction = plan_decoder_extraction(recording, emission, emissions, rate)
    path = directory / get_file_name(extraction, "cu8")
    write_raw(path, "cu8", partial(read_tuned_chunks, recording, extraction))
    return path


def is_same_row(ours, theirs):
    """rtl_433 appends the closing gap as zeros, and may miss the start of a preamble."""
    ours, theirs = ours.strip("0"), theirs.strip("0")
    match = SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match()
    return match.size >= 0.9 * max(len(ours), len(theirs), 8)


def score_decoding(recording, emissions, systems, directory):
    whole = directory / f"whole_{recording.sample_rate:.0f}sps.cu8"
    if str(recording.datatype) == "cu8":
        whole.write_bytes(recording.read_bytes(0, recording.sample_count))
    else:
        write_raw(whole, "cu8", recording.read_chunks)
    if not (expected := run_rtl_433(whole)):
        return
    paths = [write_cu8(recording, emission, emissions, 250e3, directory) for emission in emissions]
    is_same = any(message in expected for path in paths for message in run_rtl_433(path))
    yield "extracted message", "same" if is_same else "missing"
    outcome = "no spec"
    if modulated := [emission for emission in emissions if emission["family"] != "carrier"]:
        emission = max(modulated, key=get_energy)
        inspection = inspect_emission(recording, emission, systems)
        words = shlex.split(suggest_command(recording, inspection, emissions, systems, ["FILE"]))
        if "-X" in words:
            rate = float(re.search(r"--out-rate=(\S+)", " ".join(words))[1])
            path = write_cu8(recording, emission, emissions, rate, directory)
            rows = [
                f"{int(digits, 16):0{4 * len(digits)}b}"[: int(length)]
                for message in run_rtl_433(path, "-R", "0", "-X", words[words.index("-X") + 1])
                for length, digits in re.findall(r'"len" : (\d+), "data" : "(\w+)', message)
            ]
            ours = inspection.demodulation.packets[0].bits
            is_same = any(is_same_row(ours, row) for row in rows)
            outcome = "same" if is_same else "different" if rows else "no rows"
    yield "bits", outcome


def time_method(name, totals):
    """Add the CPU time of each call of an `EmissionMeter` method to `totals`."""
    method = getattr(EmissionMeter, name)

    def call_timed(*arguments):
        start_time = time.thread_time()
        method(*arguments)
        totals["measuring"] += time.thread_time() - start_time

    setattr(EmissionMeter, name, call_timed)


def main():
    cpu_times_s = Counter()
    for name in ("add", "measure"):
        time_method(name, cpu_times_s)
    root = Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DIRECTORY.parent
    model, systems, totals = load("air", "cpu", threads=1), load_systems(), defaultdict(Counter)
    for path, rows in read_manifests(root).items():
        recording = open_recording(path)
        with closing(Recognizer(model, recording.sample_rate, threads=1)) as recognizer:
            start_time = time.process_time()
            reports = [report for reports in play(recording, recognizer) for report in reports]
            cpu_times_s["recognizer"] += time.process_time() - start_time
        emissions = select_final_emissions(reports)
        outcomes = list(score_measurements(rows, emissions, systems))
        if 250e3 <= recording.sample_rate <= 1e6 and recording.datatype.is_complex:
            with tempfile.TemporaryDirectory() as directory:
                outcomes += score_decoding(recording, emissions, systems, Path(directory))
        for check, outcome in outcomes:
            totals[check][outcome] += 1
            if outcome not in ("right", "no", "same"):
                print(f"{path.stem}: {check}: {outcome}")
    for check, counts in totals.items():
        print(f"{check}, of {counts.total()} captures: {dict(counts)}")
    print("CPU seconds:", {name: round(time_s, 2) for name, time_s in cpu_times_s.items()})


if __name__ == "__main__":
    main()
