"""Mixes transmitters into one capture through a receiver's passband, noise and converter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft
from strict_score import Signal

from independent_scenes.modulators import Modulator

MAX_GAP_S = 0.04  # bursts of one transmitter closer than this are one signal
FULL_SCALE_LSB = 127.5
_RAMP_CYCLES = 2  # a burst's rise and fall time, in units of 1 / bandwidth

Interval = tuple[float, float]


@dataclass(frozen=True)
class Scene:
    sample_rate: float
    samples: np.ndarray  # complex64, full scale 1
    signals: list[Signal]


def generate_noise(rng: np.random.Generator, sample_count: int) -> np.ndarray:
    """Return white complex64 Gaussian noise of power 1."""
    return rng.standard_normal(2 * sample_count, np.float32).view(np.complex64) * 0.5**0.5


def quantise_8_bit(samples: np.ndarray) -> np.ndarray:
    """Return `samples` as they read back from a cu8 file, clipped at full scale 1."""
    values = samples.astype(np.complex64).view(np.float32) * FULL_SCALE_LSB
    values = np.clip(np.floor(values) + 0.5, -FULL_SCALE_LSB, FULL_SCALE_LSB)
    return (values / FULL_SCALE_LSB).view(np.complex64)


def get_passband_gain(frequency: np.ndarray) -> np.ndarray:
    """Return the anti-alias filter's amplitude gain at `frequency`, in cycles per sample.

    It is -0.3 dB at 0.45, -6 dB at 0.5 and -32 dB at 0.55, so that a signal at the edge aliases.
    """
    return 1 / (1 + np.exp(np.minimum((np.abs(frequency) - 0.5) / 0.014, 50)))


def draw_spurs(rng: np.random.Generator, sample_rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequencies in Hz and complex amplitudes, for noise of power 1, of steady spurs.

    As in RTL-SDR captures, each is 25 to 46 dB-Hz: up to 23 dB above the noise in a 2048-bin
    spectrum at 250 kS/s. Half of the draws include a comb with alternately weaker lines.
    """
    frequencies_hz = rng.uniform(-0.5, 0.5, rng.integers(2, 10)) * sample_rate
    levels_db_hz = rng.triangular(25, 28, 46, len(frequencies_hz))
    if rng.random() < 0.5:
        spacing = rng.uniform(0.025, 0.12)
        comb_hz = np.arange(-0.5 + rng.uniform(0, spacing), 0.5, spacing) * sample_rate
        comb_db_hz = rng.uniform(32, 44) + rng.uniform(-2, 2, len(comb_hz))
        comb_db_hz[::2] -= rng.uniform(0, 5)
        frequencies_hz, levels_db_hz = (
            np.r_[frequencies_hz, comb_hz],
            np.r_[levels_db_hz, comb_db_hz],
        )
    phases = np.exp(2j * np.pi * rng.random(len(frequencies_hz)))
    return frequencies_hz, np.sqrt(10 ** (levels_db_hz / 10) / sample_rate) * phases


def merge_bursts(bursts: Sequence[Interval]) -> list[Interval]:
    """Return `bursts` in order, joined across gaps shorter than MAX_GAP_S."""
    merged: list[Interval] = []
    for start_s, stop_s in sorted(bursts):
        if merged and start_s - merged[-1][1] < MAX_GAP_S:
            merged[-1] = (merged[-1][0], max(stop_s, merged[-1][1]))
        else:
            merged.append((start_s, stop_s))
    return merged


class SceneBuilder:
    """Accumulates transmitters in the frequency domain, at a scale where the noise power is 1."""

    def __init__(self, rng: np.random.Generator, sample_rate: float, duration_s: float) -> None:
        self.rng, self.sample_rate, self.duration_s = rng, sample_rate, duration_s
        self.sample_count = round(sample_rate * duration_s)
        self.signals: list[Signal] = []
        self._spectrum = np.zeros(self.sample_count, np.complex64)

    def add_transmitter(
        self,
        modulator: Modulator,
        centre_hz: float,
        snr_db: float,
        bursts: Sequence[Interval] | None = None,
        drift_hz_per_s: float = 0.0,
    ) -> None:
        """Add a transmitter, continuous if `bursts` is None, and append its ground truth.

        `snr_db` is the mean power of each burst over the noise in `modulator.bandwidth_hz`.
        `centre_hz` is the frequency at the middle of the scene.
        """
        bursts = [(0.0, self.duration_s)] if bursts is None else bursts
        span_hz = modulator.bandwidth_hz + abs(drift_hz_per_s) * self.duration_s
        length = fft.next_fast_len(math.ceil(modulator.oversampling * span_hz * self.duration_s))
        rate = length / self.duration_s
        baseband = np.zeros(length, np.complex64)
        for start_s, stop_s in bursts:
            start, stop = round(start_s * rate), round(stop_s * rate)
            baseband[start:stop] = self._generate_burst(modulator, stop - start, rate, length)
        if drift_hz_per_s:
            time_s = np.arange(length) / rate - self.duration_s / 2
            baseband *= np.exp(1j * np.pi * drift_hz_per_s * time_s**2)

        bins = np.arange(length) - length // 2 + round(centre_hz * self.duration_s)
        amplitude = math.sqrt(10 ** (snr_db / 10) * modulator.bandwidth_hz / self.sample_rate)
        spectrum = fft.fftshift(fft.fft(baseband, norm="forward")) * amplitude
        spectrum *= get_passband_gain(bins / self.sample_count)
        for start in range(0, length, self.sample_count):  # indices are unique within each slice
            part = slice(start, start + self.sample_count)
            self._spectrum[bins[part] % self.sample_count] += spectrum[part]

        nyquist_hz, half_width_hz = self.sample_rate / 2, modulator.bandwidth_hz / 2
        for interval in merge_bursts(bursts):
            centres_hz = centre_hz + drift_hz_per_s * (np.array(interval) - self.duration_s / 2)
            f_low_hz = max(float(centres_hz.min()) - half_width_hz, -nyquist_hz)
            f_high_hz = min(float(centres_hz.max()) + half_width_hz, nyquist_hz)
            self.signals.append(Signal(modulator.family, f_low_hz, f_high_hz, *interval))

    def add_spurs(self) -> None:
        """Add a receiver's steady lines, which are not in the ground truth."""
        frequencies_hz, amplitudes = draw_spurs(self.rng, self.sample_rate)
        self._spectrum[np.rint(frequencies_hz * self.duration_s).astype(int)] += amplitudes

    def _generate_burst(
        self, modulator: Modulator, sample_count: int, sample_rate: float, scene_length: int
    ) -> np.ndarray:
        """Return a burst of power 1 and random phase, ramped unless it fills the scene."""
        burst = modulator.modulate(self.rng, sample_count, sample_rate)
        burst *= np.exp(2j * np.pi * self.rng.random()) / np.sqrt(np.mean(np.abs(burst) ** 2))
        if sample_count < scene_length:
            ramp_length = round(_RAMP_CYCLES * sample_rate / modulator.bandwidth_hz)
            ramp = np.sin(np.linspace(0, np.pi / 2, ramp_length)) ** 2
            burst[:ramp_length] *= ramp
            burst[-ramp_length:] *= ramp[::-1]
        return burst

    def mix_samples(self) -> np.ndarray:
        """Return the transmitters plus noise, whose density is 1 / `sample_rate` in mid-band."""
        noise = generate_noise(self.rng, self.sample_count) / math.sqrt(self.sample_count)
        frequency = np.abs(fft.fftfreq(self.sample_count)).astype(np.float32)
        noise *= np.hypot(get_passband_gain(frequency), get_passband_gain(1 - frequency))
        return fft.ifft(self._spectrum + noise, norm="forward")

    def build(self, samples: np.ndarray | None = None, is_8_bit: bool = True) -> Scene:
        """Scale `samples` (default `mix_samples()`) to just under clipping, and add a DC offset.

        The noise is at most 6 LSB rms in each of I and Q, as with a manual gain setting.
        """
        samples = self.mix_samples() if samples is None else samples
        gain = min(0.95 / float(np.abs(samples).max()), 6 * math.sqrt(2) / FULL_SCALE_LSB)
        dc_offset = complex(*self.rng.uniform(-0.3, -0.1, 2)) / FULL_SCALE_LSB
        samples = (samples * gain + dc_offset).astype(np.complex64)
        scene = Scene(self.sample_rate, samples, self.signals)
        return replace(scene, samples=quantise_8_bit(samples)) if is_8_bit else scene
