"""The symbol rate from the spectral line that a nonlinearity gives a digital signal."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from wser.analysis.excerpt import OVERSAMPLING, Array, Excerpt
from wser.analysis.runs import demodulate_frequency
from wser.dsp.channeliser import compute_power

# In power over the local mean, which noise exceeds with a probability of exp(-threshold).
_SEARCH_THRESHOLD, _HARMONIC_THRESHOLD = 17, 8
_MIN_BLOCK_BINS = 32
_MIN_SYMBOL_COUNT = 20
_MAX_RATE = 1.4 / OVERSAMPLING  # in cycles a sample
_MAX_MSK_RATE = 1.25 / OVERSAMPLING


class Line(NamedTuple):
    frequency: float  # in cycles a sample
    power: float
    significance: float


class LineSpectrum:
    """A periodogram, and its ratio to the local background. Negative frequencies wrap around."""

    def __init__(self, values: Array) -> None:
        self._length, self._size = len(values), fft.next_fast_len(2 * len(values), real=True)
        transform = fft.fft if np.iscomplexobj(values) else fft.rfft
        self._power = compute_power(transform(values, self._size))
        block = min(len(self._power), max(2 * _MIN_BLOCK_BINS, self._size // 128))
        blocks = self._power[: len(self._power) // block * block].reshape(-1, block)
        medians = np.sort(blocks[:, ::2])[:, block // 4]
        padded = np.pad(medians, 1, "edge")
        self._background = np.maximum(medians, (padded[:-2] + padded[2:]) / 2) / math.log(2)
        self._block = block

    def find_line(self, low: float, high: float) -> Line:
        """Return the most significant line from `low` to `high` cycles a sample."""
        bins = np.arange(math.floor(low * self._size), math.ceil(high * self._size) + 1)
        indices = bins % len(self._power)
        power = self._power[indices]
        background = self._background.take(indices // self._block, mode="clip")
        ratios = power / (background + np.float32(1e-6) * power.max() + np.float32(1e-30))
        best = int(ratios.argmax())
        return Line(float(bins[best] / self._size), float(power[best]), float(ratios[best]))

    def find_isolated_line(self, low: float, high: float) -> Line:
        """Give no significance to a line of a comb, which repeated data makes."""
        line = self.find_line(low, high)
        if line.significance < _SEARCH_THRESHOLD:
            return line
        for near, far in ((0.7, 0.96), (1.04, 1.3)):
            neighbour = self.find_line(*sorted((near * line.frequency, far * line.frequency)))
            if neighbour.significance > max(_HARMONIC_THRESHOLD, line.significance / 3):
                return line._replace(significance=0)
        return line

    def measure_centroid(self, first: float, second: float) -> float:
        """Return the power-weighted mean frequency between two frequencies."""
        low, high = sorted((first * self._size, second * self._size))
        bins = np.arange(math.floor(low), math.ceil(high) + 1)
        return float(np.average(bins, weights=self._power[bins % len(self._power)])) / self._size

    def measure_line(self, frequency: float) -> Line:
        return self.find_line(frequency - 0.5 / self._length, frequency + 0.5 / self._length)

    def find_fundamental(self, line: Line) -> Line:
        """Return the lowest subharmonic that is about as strong as `line`, or `line` itself."""
        for divisor in range(8, 1, -1):
            if line.frequency / divisor * self._length >= _MIN_SYMBOL_COUNT:
                lower = self.measure_line(line.frequency / divisor)
                if lower.significance > _HARMONIC_THRESHOLD and lower.power > 0.6 * line.power:
                    return lower
        return line


def _create_gated_spectrum(feature: Array, is_on: Array) -> LineSpectrum:
    """Remove the mean while the signal is on, so that its bursts add no lines."""
    mean = feature[is_on].mean() if is_on.any() else 0
    return LineSpectrum(((np.minimum(feature, 8 * mean) - mean) * is_on).astype(np.float32))


def _measure_power_fraction(excerpt: Excerpt, max_frequency: float) -> float:
    power = compute_power(fft.fft(excerpt.samples, fft.next_fast_len(len(excerpt.samples))))
    return float(power[np.abs(fft.fftfreq(len(power))) < max_frequency].sum() / power.sum())


def find_envelope_rate(excerpt: Excerpt) -> float | None:
    """Return the rate of a linear modulation, in cycles a sample."""
    samples, is_on = excerpt.samples, excerpt.is_on
    spectra = [
        _create_gated_spectrum(excerpt.power, is_on),
        _create_gated_spectrum(compute_power(samples[2:] - samples[:-2]), is_on[1:-1]),
    ]
    lines = [spectrum.find_isolated_line(0.5 / OVERSAMPLING, _MAX_RATE) for spectrum in spectra]
    line = max(lines, key=lambda line: line.significance)
    if line.significance < _SEARCH_THRESHOLD:
        return None
    # Shaped pulses have a rate near the bandwidth. Rectangular ones have a harmonic there.
    for divisor in range(6, 1, -1):
        for spectrum in spectra:
            upper, lower = (spectrum.measure_line(line.frequency / n) for n in (1, divisor))
            if (
                lower.significance > max(_HARMONIC_THRESHOLD, 0.05 * upper.significance)
                and lower.power > 0.3 * upper.power
                and _measure_power_fraction(excerpt, 0.6 * lower.frequency) > 0.65
            ):
                return lower.frequency
    return line.frequency


def _explains_bandwidth(excerpt: Excerpt, rate: float) -> bool:
    """Apply Carson's rule to the symbols.

    A frame rate fails, since a frame averages to 0. So does the beat of two tones, since the
    frequency is then steady over many supposed symbols.
    """
    spread = demodulate_frequency(excerpt, 1 / rate)[excerpt.is_on].std()
    if demodulate_frequency(excerpt, 10 / rate)[excerpt.is_on].std() > 0.85 * spread:
        return False
    if rate < 0.3 / OVERSAMPLING:
        detail = demodulate_frequency(excerpt, max(4, 1 / rate / 8))[excerpt.is_on].std()
        if spread < 0.7 * detail:
            return False
    return bool(3 * spread + rate > 0.3 / OVERSAMPLING)


def find_transition_rate(excerpt: Excerpt) -> float | None:
    """Return the rate of frequency changes, in cycles a sample, from one octave at a time."""
    steps, is_on, decimation = excerpt.phase_steps, excerpt.is_on, 1
    best_rate, best_significance = None, float(_SEARCH_THRESHOLD)
    while len(steps) >= 6 * _MIN_SYMBOL_COUNT:
        pairs = steps[1:] + steps[:-1]
        frequency = np.angle(pairs)
        is_valid = is_on[3:] & is_on[:-3]
        # Changes mark sharp transitions. The excursion is the less noisy for shaped pulses.
        features = [frequency[2:] - frequency[:-2]]
        if decimation <= 2:
            features.append((pairs * np.exp(-1j * np.angle(pairs.sum()))).imag[1:-1])
        for feature in features:
            spectrum = _create_gated_spectrum(np.square(feature), is_valid)
            line = spectrum.find_isolated_line(0.08, _MAX_RATE if decimation == 1 else 0.25)
            if line.significance > best_significance:
                rate = spectrum.find_fundamental(line).frequency / decimation
                if _explains_bandwidth(excerpt, rate):
                    best_rate, best_significance = rate, line.significance
        steps, is_on, decimation = pairs[::2], is_on[1::2], 2 * decimation
    return best_rate


def find_squared_rate(excerpt: Excerpt) -> float | None:
    """Return the rate of MSK or offset QPSK from the two lines of the squared signal."""
    squared = LineSpectrum(np.square(excerpt.samples))
    lines = squared.find_isolated_line(-0.3, -0.06), squared.find_isolated_line(0.06, 0.3)
    weak, strong = sorted(lines, key=lambda line: line.power)
    if (
        min(weak.significance, strong.significance) < 1.5 * _SEARCH_THRESHOLD
        or strong.power > 4 * weak.power
    ):
        return None
    middle = (lines[0].frequency + lines[1].frequency) / 2
    if squared.find_line(middle - 0.01, middle + 0.01).power > weak.power:
        return None  # they are the sidebands of BPSK's carrier
    plain = LineSpectrum(excerpt.samples)
    if any(plain.measure_line(line.frequency / 2).significance > 12 for line in lines):
        return None  # they are the tones of wide FSK
    spacing = lines[1].frequency - lines[0].frequency
    return spacing if spacing < _MAX_MSK_RATE else spacing / 2
