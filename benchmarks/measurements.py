"""False alarms on noise, and the errors of the reported SNR, bandwidth and times.

./run python benchmarks/measurements.py [noise] [snr] [bandwidth] [timing] [tone] [--minutes N]
"""

import argparse
import dataclasses
import itertools
import math
import shutil
from collections.abc import Iterator, Sequence

import numpy as np
from independent_scenes import modulators
from independent_scenes.modulators import Modulator
from independent_scenes.receiver import (
    FULL_SCALE_LSB,
    Scene,
    SceneBuilder,
    draw_spurs,
    generate_noise,
    quantise_8_bit,
)
from recognition import format_emission, recognize_stream
from scipy import fft
from strict_score import Signal, get_band_overlap_hz, get_bandwidth_hz, score_scene

from wser import load
from wser.emissions.schema import Emission
from wser.engine.model import Model

Generator = np.random.Generator
SAMPLE_RATES = (250e3, 2.4e6)
SNRS_DB = (10, 20, 30, 40)
NOISE_CHUNK_S = 0.25
NOISE_STREAM_S = 30  # each stream has its own passband, gain and spurs
STRONG_CARRIER_SNR_DB = 70  # in 10 kHz
PACKET_MODULATORS = {
    "QPSK": modulators.create_linear("QPSK", 25e3),
    "GMSK": modulators.create_fsk(25e3, 6250, 0.5),
    "2FSK": modulators.create_fsk(8e3, 16e3, preamble_length=32),
    "OOK": modulators.create_ook(4e3),
}
SNR_MODULATORS = PACKET_MODULATORS | {
    "QAM16": modulators.create_linear("QAM16", 50e3),
    "OFDM": modulators.create_ofdm(150e3),
    "NBFM": modulators.create_nbfm(),
    "AM": modulators.create_am(),
    "carrier": modulators.create_carrier(),
}


def recognize_scene(model: Model, scene: Scene) -> list[Emission]:
    return recognize_stream(model, [scene.samples], scene.sample_rate)


def find_emission(emissions: Sequence[Emission], signal: Signal) -> Emission | None:
    """Return the emission of any family with the largest intersection over union with `signal`."""

    def compute_iou(emission: Emission) -> float:
        stop_s = min(emission["start_s"] + emission["duration_s"], signal.stop_s)
        overlap_s = max(stop_s - max(emission["start_s"], signal.start_s), 0)
        intersection = overlap_s * max(get_band_overlap_hz(emission, signal), 0)
        signal_area = (signal.stop_s - signal.start_s) * signal.bandwidth_hz
        emission_area = emission["duration_s"] * get_bandwidth_hz(emission)
        return intersection / (signal_area + emission_area - intersection)

    best = max(emissions, key=compute_iou, default=None)
    return best if best is not None and compute_iou(best) > 0 else None


def generate_receiver_noise(
    rng: Generator, sample_rate: float, chunk_count: int
) -> Iterator[np.ndarray]:
    """Yield 8-bit noise of 0.5 to 25 LSB rms with ripple, roll-off, a central peak, DC, spurs."""
    chunk_length = round(NOISE_CHUNK_S * sample_rate)
    frequency = fft.fftfreq(chunk_length)
    density_db = (
        -rng.uniform(2, 8) * np.abs(2 * frequency) ** rng.uniform(2, 10)
        + rng.uniform(0, 1) * np.cos(2 * np.pi * (rng.integers(1, 4) * frequency + rng.random()))
        + rng.uniform(0, 3) * np.exp(-np.abs(frequency) / rng.uniform(0.01, 0.1))
    )
    noise_rms = math.sqrt(2) * 0.5 * 50 ** rng.random() / FULL_SCALE_LSB
    noise_gain = (noise_rms * 10 ** (density_db / 20) / math.sqrt(chunk_length)).astype(np.float32)
    # Each line has a whole number of cycles in a chunk, so its phase is continuous across chunks.
    lines = np.zeros(chunk_length, np.complex64)
    frequencies_hz, amplitudes = draw_spurs(rng, sample_rate)
    lines[np.rint(frequencies_hz * NOISE_CHUNK_S).astype(int)] = noise_rms * amplitudes
    lines[0] = complex(*rng.uniform(-0.5, 0.1, 2)) / FULL_SCALE_LSB
    for _ in range(chunk_count):
        spectrum = generate_noise(rng, chunk_length) * noise_gain + lines
        yield quantise_8_bit(fft.ifft(spectrum, norm="forward"))


def measure_noise(model: Model, rng: Generator, minutes: float, verbose: bool) -> None:
    chunk_count = math.ceil(minutes * 60 / len(SAMPLE_RATES) / NOISE_CHUNK_S)
    stream_chunk_count = round(NOISE_STREAM_S / NOISE_CHUNK_S)
    for sample_rate in SAMPLE_RATES:
        emissions = []
        for start in range(0, chunk_count, stream_chunk_count):
            length = min(stream_chunk_count, chunk_count - start)
            chunks = generate_receiver_noise(rng, sample_rate, length)
            emissions += recognize_stream(model, chunks, sample_rate)
        carrier_count = sum(emission["family"] == "carrier" for emission in emissions)
        print(
            f"{sample_rate / 1e6:g} MS/s, {chunk_count * NOISE_CHUNK_S / 60:g} min:"
            f" {len(emissions)} emissions, of which {carrier_count} are carriers"
        )
        for emission in emissions if verbose else []:
            print(f"  {format_emission(emission)}")


def compute_snr_error_db(
    model: Model, rng: Generator, modulator: Modulator, snr_db: float, has_strong_carrier: bool
) -> float:
    """Return the reported `snr_db` minus the true SNR in the reported band; NaN if not found.

    The true power is the mean over the burst, which for OOK is 3 dB below that of its pulses.
    """
    builder = SceneBuilder(rng, 1.024e6, 1)
    builder.add_transmitter(modulator, rng.uniform(-300e3, -200e3), snr_db, [(0.1, 0.9)])
    if has_strong_carrier:
        carrier_hz = rng.uniform(340e3, 400e3)
        builder.add_transmitter(modulators.create_carrier(), carrier_hz, STRONG_CARRIER_SNR_DB)
    scene = builder.build(is_8_bit=False)
    emission = find_emission(recognize_scene(model, scene), scene.signals[0])
    if emission is None:
        return math.nan
    true_snr_db = snr_db + 10 * math.log10(modulator.bandwidth_hz / get_bandwidth_hz(emission))
    return emission["snr_db"] - true_snr_db


def measure_snr(model: Model, rng: Generator) -> None:
    print("error in dB, by SNR in the nominal band: alone, then beside a distant strong carrier")
    print(" " * 8 + "".join(f"{snr_db:8}" for snr_db in SNRS_DB) * 2)
    errors_db = []
    for name, modulator in SNR_MODULATORS.items():
        row = [
            compute_snr_error_db(model, rng, modulator, snr_db, has_strong_carrier)
            for has_strong_carrier, snr_db in itertools.product((False, True), SNRS_DB)
        ]
        print(f"{name:8}" + "".join("  missed" if math.isnan(x) else f"{x:+8.1f}" for x in row))
        errors_db += row
    print(f"within 2 dB: {sum(abs(error_db) <= 2 for error_db in errors_db)} of {len(errors_db)}")


def fix_payload(modulator: Modulator, seed: int) -> Modulator:
    """Return a modulator that sends the same symbols in every burst."""
    return dataclasses.replace(
        modulator,
        modulate=lambda _, *shape: modulator.modulate(np.random.default_rng(seed), *shape),
    )


def measure_bandwidth(model: Model, rng: Generator) -> None:
    print("widths in kHz of 10 repeats of a 30 ms burst, and the largest deviation from the median")
    for name, random_modulator in PACKET_MODULATORS.items():
        modulator = fix_payload(random_modulator, int(rng.integers(2**32)))
        centre_hz, all_widths_hz = rng.uniform(30e3, 60e3), []
        for snr_db in SNRS_DB:
            builder = SceneBuilder(rng, 250e3, 4)
            starts_s = 0.4 * np.arange(10) + rng.uniform(0.02, 0.25, 10)
            bursts = [(start_s, start_s + 0.03) for start_s in starts_s]
            builder.add_transmitter(modulator, centre_hz, snr_db, bursts)
            emissions = recognize_scene(model, builder.build(is_8_bit=False))
            matches = [find_emission(emissions, signal) for signal in builder.signals]
            widths_hz = [get_bandwidth_hz(emission) for emission in matches if emission]
            print(f"{name:6}{snr_db:3} dB  {format_widths(widths_hz)}")
            all_widths_hz += widths_hz
        print(f"{name:6}   all  {format_widths(all_widths_hz)}")


def format_widths(widths_hz: Sequence[float]) -> str:
    if not widths_hz:
        return "found  0"
    deviation = np.abs(np.array(widths_hz) / np.median(widths_hz) - 1).max()
    return (
        f"found {len(widths_hz):2}{min(widths_hz) / 1e3:8.1f} to{max(widths_hz) / 1e3:7.1f}"
        f"{deviation:8.0%}"
    )


def compute_time_errors_s(
    model: Model, rng: Generator, sample_rate: float, start_s: float, duration_s: float
) -> tuple[float, float] | None:
    """Return the start and stop errors for one GMSK burst at 20 dB; None if it is not found."""
    builder = SceneBuilder(rng, sample_rate, 1)
    burst = (start_s, start_s + duration_s)
    builder.add_transmitter(PACKET_MODULATORS["GMSK"], 0.2 * sample_rate, 20, [burst])
    emission = find_emission(recognize_scene(model, builder.build()), builder.signals[0])
    if emission is None:
        return None
    return emission["start_s"] - burst[0], emission["start_s"] + emission["duration_s"] - burst[1]


def measure_timing(model: Model, rng: Generator) -> None:
    starts_s = np.linspace(0.15, 0.45, 31)
    for sample_rate, duration_s in itertools.product(SAMPLE_RATES, (0.02, 0.3)):
        results = [
            compute_time_errors_s(model, rng, sample_rate, start_s, duration_s)
            for start_s in starts_s
        ]
        errors_ms = 1e3 * np.array([result for result in results if result is not None])
        row = f"{sample_rate / 1e6:4g} MS/s, {duration_s * 1e3:3g} ms burst:"
        row += f" found {len(errors_ms)} of {len(results)}"
        for edge, values in zip(("start", "stop"), errors_ms.T, strict=False):
            row += f", {edge} error {values.min():+.2f} to {values.max():+.2f} ms"
        print(row)
    for sample_rate in SAMPLE_RATES:
        builder = SceneBuilder(rng, sample_rate, 1.25)
        bursts = [(start_s, start_s + 0.01) for start_s in 0.1 + 0.08 * np.arange(12)]
        builder.add_transmitter(PACKET_MODULATORS["GMSK"], 0.2 * sample_rate, 30, bursts)
        score = score_scene(builder.signals, recognize_scene(model, builder.build()))
        print(
            f"{sample_rate / 1e6:4g} MS/s, 12 bursts of 10 ms, one every 80 ms:"
            f" found {score.right_count}, false {len(score.false_emissions)}"
        )


def measure_tone(model: Model, rng: Generator) -> None:
    sample_rate, tone_hz = 2.4e6, 672e3
    phase = 2 * np.pi * tone_hz / sample_rate * np.arange(round(sample_rate))
    tone = 10 ** (-6 / 20) * np.exp(1j * phase)
    for noise_lsb in (0, 0.5, 2):
        noise = generate_noise(rng, len(tone)) * math.sqrt(2) * noise_lsb / FULL_SCALE_LSB
        emissions = recognize_stream(model, [quantise_8_bit(tone + noise)], sample_rate)
        score = score_scene([Signal("carrier", tone_hz - 5e3, tone_hz + 5e3, 0, 1)], emissions)
        status = "found" if score.right_count else "MISSED"
        print(f"-6 dBFS at +672 kHz, noise {noise_lsb} LSB rms: {status},", end=" ")
        print(f"false {len(score.false_emissions)}")
        for emission in emissions:
            print(f"  {format_emission(emission)}  {emission['power_dbfs']:.1f} dBFS")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--minutes", type=float, default=60, help="of noise, over both rates")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list the emissions in noise")
    arguments = parser.parse_args()
    parts = {
        "snr": measure_snr,
        "bandwidth": measure_bandwidth,
        "timing": measure_timing,
        "tone": measure_tone,
        "noise": lambda model, rng: measure_noise(model, rng, arguments.minutes, arguments.verbose),
    }
    names = arguments.parts or list(parts)
    for name in names:
        if name not in parts:
            parser.error(f"PART must be one of {', '.join(parts)}, got {name!r}")
    if not 0 < arguments.minutes < math.inf:
        parser.error(f"--minutes must be finite and above 0, got {arguments.minutes}")
    if "snr" in names and shutil.which("espeak-ng") is None:
        parser.error("espeak-ng is not on PATH: install the espeak-ng package")
    model = load("air", threads=1)
    for name in names:
        print(f"== {name}", flush=True)
        parts[name](model, np.random.default_rng(arguments.seed))


if __name__ == "__main__":
    main()
