"""Searches for what identifies a system: a sync word, a pilot, an OFDM symbol, a burst length."""

import math
from functools import cached_property

import numpy as np
from scipy import fft, special

from wser.analysis.catalogue import MIN_SYNC_SYMBOLS, System
from wser.analysis.excerpt import (
    OVERSAMPLING,
    Array,
    Excerpt,
    find_runs,
    merge_runs,
    resample,
    shift_frequency,
    smooth,
)
from wser.analysis.spectral_lines import LineSpectrum
from wser.dsp.channeliser import compute_power
from wser.families import get_family

_PHASE_COUNT = 4  # timing hypotheses in a symbol
_MAX_SEARCHED_SYMBOLS = 2**13
_REPEATED_SYNC_SYMBOLS = 30  # a short word is searched for in successive frames, up to this
_MAX_FALSE_ALARM = 2e-3  # that random symbols have one word somewhere
_MIN_CORRELATION = 0.75
_MIN_REPEATED_CORRELATION = 0.9  # a periodic signal that resembles a word does so in every frame
_MIN_PILOT_SIGNIFICANCE, _PILOT_TOLERANCE = 25, 2e-3
_MIN_OFDM_SIGNIFICANCE, _LAG_TOLERANCE = 25, 3e-4
_DURATION_TOLERANCE = 0.04


def _get_sync_levels(word: str, bits_per_symbol: int) -> Array:
    """Dibits are 01, 00, 10, 11 from the highest tone down, as in P25, DMR and their relatives."""
    bits = np.array([int(bit) for bit in f"{int(word, 16):0{4 * len(word)}b}"])
    if bits_per_symbol == 1:
        return 2.0 * bits - 1
    return (1.0 - 2 * bits[::2]) * (1 + 2 * bits[1::2])


def _measure_phase_advances(excerpt: Excerpt, symbol_rate_hz: float) -> Array:
    """Return the phase advance over one symbol, `_PHASE_COUNT` times a symbol, with a mean of 0."""
    step = excerpt.sample_rate / symbol_rate_hz / _PHASE_COUNT
    count = min(int(len(excerpt.samples) / step), _PHASE_COUNT * _MAX_SEARCHED_SYMBOLS)
    phase = np.cumsum(excerpt.frequency * excerpt.is_on, dtype=float)
    mean = phase[-1] / max(1, excerpt.is_on.sum())
    phase -= mean * np.cumsum(excerpt.is_on)
    phase = np.interp(np.arange(count) * step, np.arange(len(phase)), phase)
    # The padding lets a word be found at either end.
    return np.pad(phase[_PHASE_COUNT:] - phase[:-_PHASE_COUNT], 2 * _PHASE_COUNT).astype(np.float32)


def _correlate(advances: Array, levels: Array, frame_starts: Array) -> Array:
    """Return Pearson's r at each start, with `levels` repeated at each of `frame_starts`."""
    size, word_length = len(levels) * len(frame_starts), _PHASE_COUNT * len(levels)
    pattern = (levels - levels.mean()) / (levels.std() * math.sqrt(size))
    count = len(advances) - frame_starts[-1]
    frames = [advances[start : start + count] for start in frame_starts]
    folded, squares = np.sum(frames, 0), np.square(frames).sum(0)
    products = np.zeros(count - word_length, np.float32)
    for index, weight in enumerate(pattern.tolist()):
        products += weight * folded[_PHASE_COUNT * index :][: len(products)]
    moments = np.stack([folded, squares])[:, : count // _PHASE_COUNT * _PHASE_COUNT]
    totals = moments.reshape(2, -1, _PHASE_COUNT).cumsum(1, dtype=float).reshape(2, -1)
    sums, energy = totals[:, word_length:] - totals[:, :-word_length]
    variation = np.maximum(energy - np.square(sums) / size, 1e-4 * energy + 1e-12)
    products = products[_PHASE_COUNT:][: len(variation)]  # the sums start one symbol late
    return np.pad(products / np.sqrt(variation[: len(products)]), (_PHASE_COUNT, 0))


def _has_sync(advances: Array, levels: Array, frame_symbols: int | None, is_tonal: bool) -> bool:
    """Correlate in either polarity, since a receiver may mirror the spectrum."""
    frame_starts = np.array([0])
    if len(levels) <= MIN_SYNC_SYMBOLS and frame_symbols:
        repeats = 3 if is_tonal else math.ceil(_REPEATED_SYNC_SYMBOLS / len(levels))
        frame_starts = _PHASE_COUNT * frame_symbols * np.arange(repeats)
    offsets = (_PHASE_COUNT * np.arange(len(levels)) + frame_starts[:, None]).ravel()
    if len(advances) < offsets[-1] + 4 * _PHASE_COUNT:
        return False
    correlation, size = _correlate(advances, levels, frame_starts), len(offsets)
    max_probability = _MAX_FALSE_ALARM / (1 + len(correlation) / _PHASE_COUNT)
    if is_tonal:  # the distribution of Pearson's r
        best = min(float(np.square(correlation).max()), 1)
        return bool(special.betainc((size - 2) / 2, 0.5, 1 - best) < max_probability / 2)
    threshold = _MIN_REPEATED_CORRELATION if len(frame_starts) > 1 else _MIN_CORRELATION
    starts = np.flatnonzero(np.abs(correlation) > threshold)
    symbols = advances[starts[:, None] + offsets] * np.sign(correlation[starts, None])
    is_high = np.tile(levels > 0, len(frame_starts))
    middle = (symbols[:, is_high].mean(1) + symbols[:, ~is_high].mean(1)) / 2
    error_count = ((symbols > middle[:, None]) != is_high).sum(1).min(initial=size)
    # Many systems have a periodic preamble, so that part of a word is no evidence.
    size -= max(int(np.argmax(is_high[period:] != is_high[:-period])) for period in (2, 4))
    if error_count == 0 or error_count >= size:
        return bool(error_count == 0)
    return bool(2 * special.bdtr(error_count, size, 0.5) < max_probability)


class SignatureSearch:
    """Shares the demodulations of one excerpt among the catalogue's entries."""

    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self._advances: dict[tuple[float, float | None], Array] = {}

    def find_sync_rate(self, system: System, symbol_rates_hz: list[float]) -> float | None:
        """Return the first of `symbol_rates_hz` at which the system's sync pattern occurs."""
        patterns = [_get_sync_levels(word, system.bits_per_symbol) for word in system.sync_words]
        if system.sync_tones:
            patterns = [np.array(system.sync_tones)]
        for rate in symbol_rates_hz if patterns else ():
            if self._excerpt.sample_rate < 2 * rate:
                continue
            if (key := (rate, system.subcarrier_hz)) not in self._advances:
                self._advances[key] = _measure_phase_advances(self._get_carrier(system), rate)
            if any(
                _has_sync(
                    self._advances[key], levels, system.frame_symbols, bool(system.sync_tones)
                )
                for levels in patterns
            ):
                return rate
        return None

    def _get_carrier(self, system: System) -> Excerpt:
        """Return the excerpt itself, or the tuned subcarrier of its audio."""
        excerpt = self._excerpt
        if not system.subcarrier_hz:
            return excerpt
        is_am = get_family(system.modulations[0]) == "am"
        audio = np.sqrt(excerpt.power) if is_am else excerpt.frequency
        audio = (audio - audio[excerpt.is_on].mean()) * excerpt.is_on
        centre = system.subcarrier_hz / excerpt.sample_rate
        narrow = resample(shift_frequency(audio, -centre), 1.7 * centre)
        return Excerpt(resample(narrow, 4), 4 * 1.7 * system.subcarrier_hz)

    @cached_property
    def _audio_spectrum(self) -> LineSpectrum:
        return LineSpectrum(self._excerpt.frequency[: 2**15])

    def has_pilot(self, pilot_hz: float) -> bool:
        if (pilot := pilot_hz / self._excerpt.sample_rate) > 0.45:
            return False
        margin = _PILOT_TOLERANCE * pilot
        line = self._audio_spectrum.find_line(pilot - margin, pilot + margin)
        return line.significance > _MIN_PILOT_SIGNIFICANCE

    @cached_property
    def _autocorrelation_power(self) -> Array:
        samples = self._excerpt.samples[::2]
        power = compute_power(fft.fft(samples, fft.next_fast_len(len(samples) * 3 // 2 + 2, True)))
        # A spur correlates at every lag.
        power = np.minimum(power, 5 * np.quantile(power[:: 1 + len(power) // 1000], 0.85))
        return compute_power(fft.rfft(power / (power.max() + np.float32(1e-30))))

    def measure_repetition(self, delay_s: float) -> float:
        """Return the height of the autocorrelation's peak at `delay_s`, or 0 if it has none."""
        power, lag = self._autocorrelation_power, delay_s * self._excerpt.sample_rate / 2
        if not 16 < lag < len(self._excerpt.samples) / 5:
            return 0
        reach, span = 1 + round(_LAG_TOLERANCE * lag), min(round(lag / 5), 100)
        peak = power[round(lag) - reach : round(lag) + reach + 1].max()
        neighbours = power[round(lag) - span : round(lag) + span + 1]
        is_peak = peak >= neighbours.max() and peak > _MIN_OFDM_SIGNIFICANCE * np.median(neighbours)
        return float(peak / power[0]) if is_peak else 0

    @cached_property
    def _burst_durations_s(self) -> Array:
        level = smooth(self._excerpt.power, OVERSAMPLING // 2)
        durations = []
        for fraction in (0.2, 0.04):  # transmitters differ in level
            bursts = merge_runs(find_runs(level > fraction * level.max()), 12 * OVERSAMPLING)
            durations.append((bursts[:, 1] - bursts[:, 0]) / self._excerpt.sample_rate)
        return np.concatenate(durations)

    def has_bursts(self, durations_s: tuple[float, ...]) -> bool:
        """Return whether at least a third of the time in bursts is in bursts of these durations."""
        measured = self._burst_durations_s
        measured = measured[measured > 0.2 * min(durations_s)]
        matches = (np.abs(measured[:, None] / durations_s - 1) < _DURATION_TOLERANCE).any(1)
        return bool(3 * measured[matches].sum() > measured.sum())
