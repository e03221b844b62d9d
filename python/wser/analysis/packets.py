"""The line code and the bits of OOK and FSK, in rtl_433's conventions."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from wser.analysis import runs
from wser.analysis.excerpt import Array, Excerpt, find_runs, merge_runs, smooth
from wser.analysis.runs import Runs
from wser.analysis.symbols import sample_symbols

_MIN_BIT_COUNT = 8
_DOMINANT_FRACTION = 0.85  # of the runs that a line code must explain
_GLITCH_FRACTION = 0.35  # of the shortest run
_TRACKED_EDGE_COUNT = 17  # over which the clock's phase is averaged
_MAX_NRZ_ZEROS, _MAX_MANCHESTER_ZEROS = 24.5, 5.5  # in one OOK packet
_MIN_MANCHESTER_CHIPS = 32


class Packet(NamedTuple):
    bits: str  # of 0 and 1
    repeat_count: int
    data_bits: str | None = None  # after Manchester decoding, with 01 as 1


class Demodulation(NamedTuple):
    """Times are in seconds."""

    line_code: str  # NRZ, Manchester, PWM, PPM or 4-level
    slicer: str | None  # rtl_433's name for what gives the same bits
    short_s: float
    long_s: float
    max_gap_s: float  # within one packet
    packets: list[Packet]  # distinct, the most frequent first
    sync_s: float | None = None  # of a PWM pulse that starts a packet


def format_hex(bits: str) -> str:
    """Return `bits` from the first, with zeros to fill the last digit."""
    digit_count = -(-len(bits) // 4)
    return f"{int(bits.ljust(4 * digit_count, '0'), 2):0{digit_count}x}"


def _format_bits(bits: Array) -> str:
    return (bits.astype(np.uint8) + ord("0")).tobytes().decode()


def _remove_glitches(source: Runs, min_length: float) -> Runs:
    """Return the runs of at least `min_length`. An edge lies in the middle of its glitches."""
    kept = source.select(source.lengths >= min_length)
    if not len(kept.starts):
        return kept
    stops = kept.starts + kept.lengths
    changes = np.flatnonzero(kept.is_high[1:] != kept.is_high[:-1])
    edges = np.concatenate([kept.starts[:1], (stops[changes] + kept.starts[changes + 1]) / 2])
    return Runs(
        edges, np.diff(np.append(edges, stops[-1])), kept.is_high[np.append(0, changes + 1)]
    )


def _decode_nrz(row: Runs, period: float, bias: float) -> str:
    """Count periods on a clock that follows the edges, so that one bad edge causes no slip."""
    edges = np.append(row.starts, row.starts[-1] + row.lengths[-1])
    is_rising = np.append(row.is_high, ~row.is_high[-1])
    times = (edges + np.where(is_rising, bias, -bias) / 2) / period
    phases = np.angle(smooth(np.exp(2j * np.pi * times), _TRACKED_EDGE_COUNT))
    counts = np.diff(np.rint(times - np.unwrap(phases) / (2 * np.pi))).astype(int)
    return _format_bits(row.is_high.repeat(counts.clip(0)))


def decode_manchester(chips: str) -> str | None:
    """Decode the longest valid part, if that is most of `chips` and more than a preamble."""
    best = ""
    for padded in (f"{chips}00", f"0{chips}00"):  # OOK has no edge at a first or last low chip
        values = np.frombuffer(padded.encode(), np.uint8)[: len(padded) // 2 * 2] == ord("1")
        valid = find_runs(values[::2] != values[1::2])
        # One invalid pair between long valid parts is a chip error, not the end of the data.
        bridged = merge_runs(valid[valid[:, 1] - valid[:, 0] >= _MIN_BIT_COUNT], 1)
        for start, stop in bridged:
            decoded = _format_bits(values[1::2][start:stop])
            if len(decoded) > len(best) and min(decoded.count("01"), decoded.count("10")) >= 2:
                best = decoded
    return best if 2 * len(best) >= max(_MIN_MANCHESTER_CHIPS, 0.6 * len(chips)) else None


def _group_rows(rows: list[str], is_manchester: bool = False) -> list[Packet]:
    counts = Counter(row for row in rows if len(row) >= _MIN_BIT_COUNT)
    ordered = sorted(counts, key=lambda row: (-counts[row], -len(row)))
    return [
        Packet(row, counts[row], decode_manchester(row) if is_manchester else None)
        for row in ordered
    ]


def _describe_nrz(rows: list[str], slicer: str, period_s: float, max_gap_s: float) -> Demodulation:
    decodable_count = sum(len(row) for row in rows if decode_manchester(row))
    is_manchester = 2 * decodable_count > sum(map(len, rows))
    line_code, packets = "Manchester" if is_manchester else "NRZ", _group_rows(rows, is_manchester)
    return Demodulation(line_code, slicer, period_s, period_s, max_gap_s, packets)


def _find_dominant_lengths(lengths: Array) -> list[float]:
    """Return the one or two lengths that nearly all runs have, or none."""
    clusters = sorted(runs.cluster_lengths(lengths), key=len, reverse=True)[:2]
    if len(clusters) == 2 and len(clusters[1]) < 0.08 * len(lengths):
        del clusters[1]
    if sum(map(len, clusters)) < _DOMINANT_FRACTION * len(lengths):
        return []
    return sorted(float(np.median(cluster)) for cluster in clusters)


def _is_constant(periods: Array, tolerance: float) -> bool:
    return bool((np.abs(periods - np.median(periods)) < tolerance).mean() > _DOMINANT_FRACTION)


def _split_rows(keyed: Runs, max_gap: float) -> list[Runs]:
    """Split runs that start and end high at each gap over `max_gap`."""
    gaps = np.flatnonzero(~keyed.is_high & (keyed.lengths > max_gap)).tolist()
    starts, stops = [0, *(gap + 1 for gap in gaps)], [*gaps, len(keyed.lengths)]
    return [keyed.select(slice(start, stop)) for start, stop in zip(starts, stops, strict=True)]


def _demodulate_pwm(
    keyed: Runs, short: float, long: float, max_gap: float, sample_rate: float
) -> Demodulation:
    """A short pulse is 1. A pulse of a third width is a sync pulse, and starts a new row."""
    pulses = keyed.lengths[::2]
    others = pulses[np.minimum(np.abs(pulses - short), np.abs(pulses - long)) > (long - short) / 3]
    widths = [long, short, float(np.median(others))] if len(others) else [long, short]
    rows = [
        bits
        for row in _split_rows(keyed, max_gap)
        for bits in _format_bits(np.abs(row.lengths[::2, None] - widths).argmin(1)).split("2")
    ]
    times_s = short / sample_rate, long / sample_rate, max_gap / sample_rate
    sync_s = widths[2] / sample_rate if len(others) else None
    return Demodulation("PWM", "OOK_PWM", *times_s, _group_rows(rows), sync_s)


def demodulate_ook(excerpt: Excerpt) -> Demodulation | None:
    clock, widths = runs.find_clock(excerpt, runs.slice_envelope), runs.find_pulse_widths(excerpt)
    if not (shortest := clock.period - abs(clock.bias) if clock else widths and widths[0]):
        return None
    keyed = _remove_glitches(
        runs.slice_envelope(excerpt, shortest / 2), _GLITCH_FRACTION * shortest
    )
    if len(highs := np.flatnonzero(keyed.is_high)) < _MIN_BIT_COUNT // 2:
        return None
    keyed, rate = keyed.select(slice(highs[0], highs[-1] + 1)), excerpt.sample_rate
    pulses, gaps = keyed.lengths[::2], keyed.lengths[1::2]
    pulse_widths, gap_widths = _find_dominant_lengths(pulses), _find_dominant_lengths(gaps)
    if len(pulse_widths) == 2 and gap_widths:
        short, long = pulse_widths
        periods = gaps, gaps + pulses[1:], gaps + pulses[:-1]
        if any(_is_constant(lengths, (long - short) / 3) for lengths in periods):
            return _demodulate_pwm(keyed, short, long, 1.5 * gap_widths[-1], rate)
    if len(pulse_widths) == 1 and len(gap_widths) == 2:
        short, long = gap_widths
        rows = [
            _format_bits(row.lengths[1::2] > (short + long) / 2)
            for row in _split_rows(keyed, 1.3 * long)
        ]
        times_s = short / rate, long / rate, 1.3 * long / rate
        return Demodulation("PPM", "OOK_PPM", *times_s, _group_rows(rows))
    if not clock:
        return None
    for max_zero_count in (_MAX_MANCHESTER_ZEROS, _MAX_NRZ_ZEROS):
        max_gap = max_zero_count * clock.period
        rows = [_decode_nrz(row, clock.period, clock.bias) for row in _split_rows(keyed, max_gap)]
        demodulation = _describe_nrz(rows, "OOK_PCM", clock.period / rate, max_gap / rate)
        if demodulation.line_code == "Manchester":
            break
    return demodulation


def _find_onset(amplitude: Array, period: float) -> int:
    """Return the index at which `amplitude` rises to half of its initial level, by CUSUM."""
    level = np.median(amplitude[: round(_MIN_BIT_COUNT * period)])
    return int(np.argmin(np.append(0, np.cumsum(amplitude[: round(3 * period)] - 0.55 * level))))


def _split_bursts(excerpt: Excerpt, period: float) -> list[Excerpt]:
    power = smooth(excerpt.power, 2 * period)
    on_power, off_power = np.square(power).sum() / power.sum(), np.quantile(power, 0.05)
    is_on = power > np.clip(1.5 * np.sqrt(on_power * off_power), 0.03 * on_power, 0.4 * on_power)
    bursts = []
    for start, stop in merge_runs(find_runs(is_on), 3 * period):
        if stop - start > _MIN_BIT_COUNT * period:
            amplitude = np.sqrt(excerpt.power[start:stop])
            first, last = (_find_onset(values, period) for values in (amplitude, amplitude[::-1]))
            bursts.append(
                Excerpt(excerpt.samples[start + first : stop - last], excerpt.sample_rate)
            )
    return bursts


def demodulate_fsk(excerpt: Excerpt, symbol_rate_hz: float) -> Demodulation:
    """The higher tone is 1."""
    period, rows, longest = excerpt.sample_rate / symbol_rate_hz, [], 0.0
    for burst in _split_bursts(excerpt, period):
        frequency = runs.demodulate_frequency(burst, 0.75 * period)
        row = runs.slice_runs(frequency - np.mean(runs.find_two_levels(frequency)))
        rows.append(_decode_nrz(row, period, 0))
        longest = max(longest, row.lengths.max() / excerpt.sample_rate)
    period_s = 1 / symbol_rate_hz
    return _describe_nrz(rows, "FSK_PCM", period_s, max(2 * longest, 8 * period_s))


def demodulate_4fsk(excerpt: Excerpt, symbol_rate_hz: float) -> Demodulation:
    """The dibits are 01, 00, 10 and 11 from the highest tone down."""
    period, rows = excerpt.sample_rate / symbol_rate_hz, []
    for burst in _split_bursts(excerpt, period):
        frequency = runs.demodulate_frequency(burst, 0.6 * period)
        _, symbols = sample_symbols(frequency - frequency.mean(), period)
        low, high = np.quantile(symbols, [0.1, 0.9])
        symbols = symbols - (low + high) / 2
        rows.append(_format_bits(np.stack([symbols < 0, np.abs(symbols) > (high - low) / 3], 1)))
    period_s = 1 / symbol_rate_hz
    return Demodulation("4-level", None, period_s, period_s, 0, _group_rows(rows))


def format_flex_spec(demodulation: Demodulation) -> str:
    """Return the value of rtl_433's `-X` option. It omits rows under half a packet long."""
    short_us, long_us, reset_us = (1e6 * time_s for time_s in demodulation[2:5])
    min_bit_count = max(_MIN_BIT_COUNT, len(demodulation.packets[0].bits) // 2)
    sync = f"y={1e6 * demodulation.sync_s:.1f}," if demodulation.sync_s else ""
    return (
        f"n=wser,m={demodulation.slicer},s={short_us:.1f},l={long_us:.1f},"
        f"{sync}r={reset_us:.0f},bits>={min_bit_count}"
    )
