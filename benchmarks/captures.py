"""Real captures with known answers: reading their manifest, varying them, and scoring."""

import csv
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import signal

from wser.data.recordings import open_recording

DEFAULT_DIRECTORY = Path(__file__).parents[2] / "shared" / "recordings"


@dataclass(frozen=True)
class Capture:
    name: str
    path: Path
    family: str
    band: tuple[float, float] | None
    rate: float
    samples: np.ndarray


def read_captures(directory):
    """Yield each SigMF capture of `manifest.csv`, except those whose label is uncertain."""
    with (directory / "manifest.csv").open() as manifest:
        for row in csv.DictReader(manifest):
            if not row["evidence"].startswith("DOUBTFUL"):
                path = directory / f"{row['name']}.sigmf-meta"
                recording = open_recording(path)
                edges = row["f_low_hz"], row["f_high_hz"]
                band = tuple(map(float, edges)) if edges[0] else None
                samples = np.concatenate(list(recording.read_chunks()))
                yield Capture(
                    row["name"], path, row["family"], band, recording.sample_rate, samples
                )


def get_reported_family(capture, emissions):
    """Return the family with the most duration times bandwidth among emissions on the band."""
    if capture.band is None:
        return next(
            (emission["family"] for emission in emissions if emission["family"] != "carrier"),
            "noise",
        )
    low, high = capture.band
    areas = Counter()
    for emission in emissions:
        f_low_hz, f_high_hz = emission["f_low_hz"], emission["f_high_hz"]
        if low <= (f_low_hz + f_high_hz) / 2 <= high or f_low_hz <= (low + high) / 2 <= f_high_hz:
            areas[emission["family"]] += emission["duration_s"] * (f_high_hz - f_low_hz)
    return areas.most_common(1)[0][0] if areas else "nothing"


def shift_frequency(capture, rng):
    low, high = capture.band or (-0.3 * capture.rate, 0.3 * capture.rate)
    samples = capture.samples
    if not samples.imag.any():
        samples = signal.hilbert(samples.real)
    shift = 0.8 * rng.uniform(-capture.rate / 2 - low, capture.rate / 2 - high)
    shifted_samples = samples * np.exp(2j * np.pi * shift / capture.rate * np.arange(len(samples)))
    return replace(
        capture, samples=shifted_samples, band=capture.band and (low + shift, high + shift)
    )


def resample_capture(capture, rng):
    max_frequency = max(map(abs, capture.band or [0])) / capture.rate
    up = int(rng.choice([5, 6, 7, 9] + [3] * 2 * (max_frequency < 0.3)))
    samples = signal.resample_poly(capture.samples, up, 4)
    return replace(capture, samples=samples, rate=capture.rate * up / 4)


def rescale_amplitude(capture, rng):
    return replace(capture, samples=capture.samples * 10 ** rng.uniform(-5, 5))


def mirror_spectrum(capture, rng):
    if not capture.samples.imag.any():
        capture = shift_frequency(capture, rng)
    band = capture.band and (-capture.band[1], -capture.band[0])
    return replace(capture, samples=capture.samples.conj(), band=band)


def add_noise(capture, rng):
    """Add white noise 12 dB under the mean power in the band."""
    samples = capture.samples - capture.samples.mean()
    frequencies_hz = np.fft.fftfreq(len(samples), 1 / capture.rate)
    low, high = capture.band or (-capture.rate, capture.rate)
    density = (
        np.abs(np.fft.fft(samples)[(frequencies_hz >= low) & (frequencies_hz <= high)]) ** 2
    ).mean()
    noise = rng.standard_normal((len(samples), 2)) @ (
        [0.5**0.5, 0.5**0.5 * 1j] if samples.imag.any() else [1, 0]
    )
    return replace(
        capture, samples=capture.samples + noise * np.sqrt(density / len(samples) / 10**1.2)
    )


def apply_all_variations(capture, rng):
    for apply_variation in (
        add_noise,
        shift_frequency,
        resample_capture,
        mirror_spectrum,
        rescale_amplitude,
    ):
        capture = apply_variation(capture, rng)
    return capture


VARIATIONS = {
    "shifted": shift_frequency,
    "resampled": resample_capture,
    "rescaled": rescale_amplitude,
    "mirrored": mirror_spectrum,
    "noisier": add_noise,
    "everything": apply_all_variations,
}
