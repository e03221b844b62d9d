"""The samples that an emission is measured on, joined from the windows that detected it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from wser.dsp.band import Band
from wser.dsp.channeliser import compute_power
from wser.dsp.tuner import Samples

Array = NDArray[Any]

OVERSAMPLING = 4  # of the bandwidth, so that a symbol rate above the bandwidth does not alias
MAX_EXCERPT_LENGTH = 2**17
_FFT_SIZE_TRIALS, _SMALL_PRIME_POWERS = 24, (2 * 3 * 5 * 7 * 11 * 13 * 17 * 19 * 23) ** 18
_ENVELOPE_SMOOTHING = 24  # samples
_ON_FRACTION = 0.25  # of the power while the signal is on


class Fragment(NamedTuple):
    """One burst as the channeliser tuned it. Times are in the capture's samples."""

    samples: Samples
    decimation: float
    centre: float  # the mixer's frequency, in cycles a sample
    gain: complex  # restores the capture's level, and its phase at the first sample


def smooth(values: Array, length: float) -> Array:
    """Return the centred moving average over about `length` samples, mirrored at the ends."""
    return ndimage.uniform_filter1d(values, max(1, round(length)))


def find_runs(mask: Array) -> Array:
    """Return the start and stop of each run of true values, as [runs, 2]."""
    padded = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def merge_runs(runs: Array, max_gap: float) -> Array:
    """Join the [runs, 2] that are at most `max_gap` apart."""
    if not len(runs):
        return runs
    is_split = runs[1:, 0] - runs[:-1, 1] > max_gap
    return np.stack([runs[np.append(True, is_split), 0], runs[np.append(is_split, True), 1]], 1)


def shift_frequency(samples: Array, frequency: float, phase: float = 0) -> Samples:
    """`frequency` is in cycles a sample, and `phase` in cycles."""
    cycles = phase + frequency * np.arange(len(samples))
    angles = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    phasors = np.empty(len(samples), np.complex64)
    phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
    return samples * phasors


def _choose_fft_sizes(min_size: int, ratio: float) -> tuple[int, int]:
    """Return two sizes in this `ratio`, with small prime factors if possible."""
    pairs, size = [], min_size
    for _ in range(_FFT_SIZE_TRIALS):
        size = fft.next_fast_len(size + 1)
        pairs.append((size, max(2, round(size * ratio))))
    return min(pairs, key=lambda pair: pair[1] // math.gcd(pair[1], _SMALL_PRIME_POWERS))


def resample(samples: Samples, ratio: float) -> Samples:
    """Resample by FFT. The timing error is under one output sample."""
    size, output_size = _choose_fft_sizes(len(samples) + 8, ratio)
    spectrum, half = fft.fft(samples, size), min(size, output_size) // 2
    output = np.zeros(output_size, np.complex64)
    output[:half], output[-half:] = spectrum[:half], spectrum[-half:]
    return fft.ifft(output, overwrite_x=True)[: round(len(samples) * ratio)] * (output_size / size)


@dataclass(frozen=True)
class Excerpt:
    """A centred emission at about `OVERSAMPLING` times its bandwidth, with a peak of about 1."""

    samples: Samples
    sample_rate: float

    @cached_property
    def power(self) -> Array:
        return compute_power(self.samples)

    @cached_property
    def is_on(self) -> Array:
        """For each sample, whether the transmitter is on."""
        level = smooth(self.power, _ENVELOPE_SMOOTHING)
        return level > _ON_FRACTION * np.square(level).sum() / max(level.sum(), 1e-30)

    @cached_property
    def phase_steps(self) -> Samples:
        """Each sample times the conjugate of the one before it."""
        return np.append(np.complex64(0), self.samples[1:] * self.samples[:-1].conj())

    @cached_property
    def frequency(self) -> Array:
        """The instantaneous frequency, in cycles a sample."""
        return np.angle(self.phase_steps) / np.float32(2 * np.pi)

    def select_strongest(self, length: int) -> "Excerpt":
        """Return the `length` samples with the most energy, preferring earlier ones."""
        if len(self.samples) <= length:
            return self
        step = length // 8
        block_energy = np.add.reduceat(self.power, np.arange(0, len(self.power), step))
        energy = np.convolve(block_energy, np.ones(8), "valid")
        start = step * int(np.argmax(energy >= 0.8 * energy.max()))
        return Excerpt(self.samples[start : start + length], self.sample_rate)


class ExcerptCollector:
    """Keeps the first fragments of one emission, in bounded memory."""

    def __init__(self) -> None:
        self._fragments: list[tuple[int, Fragment]] = []
        self._sample_count, self._stop = 0, 0.0

    def add(self, fragment: Fragment, start: int) -> None:
        """`start` is the index of the fragment's first sample in the capture."""
        skipped = max(0, int((self._stop - start) / fragment.decimation))  # windows overlap
        samples = fragment.samples[skipped:][: MAX_EXCERPT_LENGTH // 2 - self._sample_count]
        if len(samples) < 2:
            return
        offset = round(skipped * fragment.decimation)
        gain = fragment.gain * np.exp(2j * np.pi * fragment.centre * offset)
        self._fragments.append(
            (start + offset, fragment._replace(samples=samples.copy(), gain=gain))
        )
        self._sample_count += len(samples)
        self._stop = start + offset + len(samples) * fragment.decimation

    def build_excerpt(self, band: Band, sample_rate: float, max_length: int) -> Excerpt:
        """Return the fragments on one time axis, with a continuous phase and zeros in any gap."""
        decimation = 1 / (OVERSAMPLING * band.width)
        origin = self._fragments[0][0] if self._fragments else 0
        joined = np.zeros(min(max_length, round((self._stop - origin) / decimation)), np.complex64)
        max_gain = max((abs(fragment.gain) for _, fragment in self._fragments), default=1)
        for start, fragment in self._fragments:
            ratio = fragment.decimation / decimation
            target = joined[round((start - origin) / decimation) :]
            if not len(target):
                break
            samples = resample(fragment.samples[: int(len(target) / ratio) + 1], ratio)
            target[: len(samples)] = shift_frequency(
                samples[: len(target)] * np.complex64(fragment.gain / max_gain),
                (fragment.centre - band.centre) * decimation,
                -band.centre * (start - origin),
            )
        return create_excerpt(joined, sample_rate / decimation)


def create_excerpt(samples: Samples, sample_rate: float) -> Excerpt:
    """Scale `samples`, so that their powers neither overflow nor underflow."""
    peak = float(np.abs(samples.view(np.float32)).max(initial=0))
    return Excerpt(samples / np.float32(peak) if peak > 1e-37 else samples, sample_rate)
