"""Which emissions a scene has, and their bands, levels and timing. Vectorised on the host."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wser.signals.air.transmitters import ANALOG, CLASSES

Array = NDArray[Any]

_MAX_EMISSIONS = 128
_CLASS_WEIGHTS = {
    "BPSK": 7, "QPSK": 7, "8PSK": 2, "QAM16": 3.5, "QAM64": 2, "2FSK": 11, "GMSK": 7, "4FSK": 5,
    "MFSK": 4, "OOK": 12, "OFDM": 6, "AM": 7, "SSB": 5, "NBFM": 9, "WBFM": 6, "CSS": 3,
    "carrier": 7, "unknown": 1.5,
}  # fmt: skip
# What a short-wave band, or a receiver's audio, mostly holds.
_SHORT_WAVE_WEIGHTS = {"OOK": 6, "MFSK": 6, "BPSK": 6, "SSB": 4, "2FSK": 2, "GMSK": 1, "OFDM": 2}
_VOICE_BAND_WEIGHTS = {"AM": 5, "NBFM": 5, "4FSK": 1.5, "2FSK": 0.5, "carrier": 1}
_ANALOG_LABELS = [CLASSES.index(name) for name in ANALOG]
_OOK, _2FSK, _OFDM, _WBFM, _CARRIER = map(CLASSES.index, ("OOK", "2FSK", "OFDM", "WBFM", "carrier"))
# Of each kind of scene: none, a short-range device, one signal, two that take turns, a few,
# a crowd, and a channel raster.
_EMPTY, _DEVICE, _SINGLE, _TURNS, _FEW, _CROWD, _RASTER = range(7)
_KIND_PROBABILITIES = 0.07, 0.23, 0.21, 0.03, 0.32, 0.07, 0.07
_MIN_TIME_BANDWIDTH = 32  # of a burst
_WIDEBAND_LENGTH = 2**18
_MIN_DEFLECTION = 14  # SNR times the root of the time-bandwidth product


class Passbands(NamedTuple):
    """Each field is [scenes, 1]."""

    low: Array
    high: Array
    is_real: Array
    is_device: Array  # a short-range device beside the antenna, which overloads the receiver


class Layout(NamedTuple):
    """Each field is [emissions]. Times are fractions of the scene's length."""

    scene: Array
    label: Array  # an index of `CLASSES`
    centre: Array
    band: Array
    snr_db: Array
    start: Array
    duration: Array
    period: Array


def _log_uniform(rng: np.random.Generator, low: Any, high: Any, shape: tuple[int, ...]) -> Array:
    return low * (np.maximum(high, low) / low) ** rng.random(shape)


def _draw_passbands(rng: np.random.Generator, kind: Array) -> Passbands:
    shape, is_device = kind.shape, kind == _DEVICE
    selector = np.where(is_device, 1, rng.random(shape))
    is_audio, is_channel = selector < 0.22, (selector >= 0.22) & (selector < 0.34)
    audio_low = _log_uniform(rng, 0.002, 0.04, shape)
    audio_high = np.minimum(0.5, np.maximum(_log_uniform(rng, 0.045, 0.8, shape), 4 * audio_low))
    half_width = _log_uniform(rng, 0.04, 0.45, shape)
    offset = (0.5 - half_width) * rng.uniform(-1, 1, shape) * (rng.random(shape) < 0.3)
    low = np.select([is_audio, is_channel], [audio_low, offset - half_width], -0.5)
    high = np.select([is_audio, is_channel], [audio_high, offset + half_width], 0.5)
    return Passbands(low, high, is_audio & (rng.random(shape) < 0.85), is_device)


def _draw_classes(
    rng: np.random.Generator, weights: Mapping[str, float], shape: tuple[int, int]
) -> Array:
    probabilities = np.array([weights.get(name, 0) for name in CLASSES], float)
    return rng.choice(len(CLASSES), shape, p=probabilities / probabilities.sum())


def _draw_labels(
    rng: np.random.Generator,
    kind: Array,
    is_uniform: Array,
    is_short_wave: Array,
    is_voice_band: Array,
) -> Array:
    shape = len(kind), _MAX_EMISSIONS
    *special, usual = (
        _draw_classes(rng, weights, shape)
        for weights in (_SHORT_WAVE_WEIGHTS, _VOICE_BAND_WEIGHTS, _CLASS_WEIGHTS)
    )
    labels = np.select([is_short_wave, is_voice_band], special, usual)
    labels = np.where(is_uniform & (rng.random(shape) < 0.9), labels[:, :1], labels)
    labels = np.where((kind == _SINGLE) & (rng.random(kind.shape) < 0.12), _OFDM, labels)
    is_device = (kind == _DEVICE) & ((rng.random(shape) < 0.5) | (np.arange(shape[1]) == 0))
    return np.where(is_device, np.where(rng.random(shape) < 0.6, _OOK, _2FSK), labels)


def _draw_bands(
    rng: np.random.Generator, kind: Array, labels: Array, counts: Array, span: Array, length: int
) -> Array:
    shape = labels.shape
    min_band = np.maximum(_MIN_TIME_BANDWIDTH / length, 1.5e-4) * np.where(labels == _WBFM, 12, 1)
    max_band = span * np.minimum(0.9, 1.5 / np.maximum(counts, 1))
    lowest = np.maximum(min_band, max_band / rng.choice([6, 30, 30, 3000, 3000], kind.shape))
    bands = _log_uniform(rng, lowest, max_band, shape)
    device_bands = np.where(
        labels == _OOK, _log_uniform(rng, 0.008, 0.35, shape), _log_uniform(rng, 0.04, 0.8, shape)
    )
    bands = np.where((kind == _DEVICE) & (np.arange(shape[1]) == 0), device_bands, bands)
    # A capture made for one signal is filled by it, or is narrower than it.
    is_full = span == 1
    probability = np.select([labels == _OFDM, labels == _OOK], [0.65, 0.3], 0.3 - 0.2 * is_full)
    max_fill = np.where(is_full & np.isin(labels, (_OFDM, _OOK)), 1.4, 1.05)
    is_filling = (kind == _SINGLE) & (rng.random(shape) < probability)
    bands = np.where(is_filling, span * _log_uniform(rng, 0.55, max_fill, shape), bands)
    return np.maximum(bands, min_band)


def _place_bands(
    rng: np.random.Generator, kind: Array, bands: Array, is_used: Array, passbands: Passbands
) -> Array:
    """Return centres that put the bands side by side, without overlap."""
    scene_shape, span = kind.shape, passbands.high - passbands.low
    slots = bands * _log_uniform(rng, 1.02, np.where(kind == _RASTER, 2.5, 1.3), scene_shape)
    slots = slots * is_used
    free = span - np.minimum(slots.sum(1, keepdims=True), np.maximum(span, slots[:, :1]))
    gaps = rng.exponential(1, bands.shape) ** rng.choice([1, 3], scene_shape) * is_used
    gaps[:, 1:] *= (kind != _RASTER) * rng.choice([1, 0.02], scene_shape)
    gaps /= gaps.sum(1, keepdims=True) + rng.exponential(1, scene_shape)
    centres = passbands.low + np.cumsum(gaps * free + slots, 1) - slots / 2
    # Users tune to a signal, exactly or nearly. Others lie across the edge.
    tuned = bands[:, :1] * rng.normal(0, 0.25, scene_shape) * (rng.random(scene_shape) < 0.6)
    tuned *= np.minimum(1, np.maximum(0.02, 1 - bands[:, :1] / span))
    middle = (rng.random(scene_shape) * is_used.sum(1, keepdims=True)).astype(int)
    anchor = np.take_along_axis(centres, middle, 1)
    edge = rng.choice([-1, 1], scene_shape) * (
        0.5 - bands[:, :1] * rng.uniform(0, 0.6, scene_shape)
    )
    selector = rng.random(scene_shape)
    is_tuned = (passbands.low < 0) & (selector < np.where(kind == _SINGLE, 0.35, 0.12))
    is_at_edge = (span == 1) & (selector > 0.93) & (bands[:, :1] < 0.45)
    return centres + np.select([is_tuned, is_at_edge], [tuned - anchor, edge - anchor], 0)


def _draw_timing(
    rng: np.random.Generator, kind: Array, labels: Array, bands: Array, length: int
) -> list[Array]:
    """Return start, duration and period."""
    products = bands * length
    shape, is_analog = labels.shape, np.isin(labels, [*_ANALOG_LABELS, _CARRIER])
    is_bursty = rng.random(shape) < np.select([kind == _DEVICE, is_analog], [0.85, 0.22], 0.58)
    shortest = np.where(is_analog, 0.15, rng.choice([0.15, 0.03, 0.03, 1e-3, 1e-4], shape))
    shortest = np.minimum(1, np.maximum(shortest, _MIN_TIME_BANDWIDTH / products))
    shortest = np.maximum(shortest, np.minimum(1, 150 / products) * (is_analog | (labels == _OFDM)))
    duration = _log_uniform(rng, shortest, 1, shape)
    is_pulses = (labels == _OOK) & (products > 4000)
    is_pulses &= rng.random(shape) < np.where(products > 0.5 * length, 0.6, 0.06)
    duration = np.where(is_pulses, _log_uniform(rng, 80, 600, shape) / products, duration)
    is_train = ~is_analog & (rng.random(shape) < np.where(duration < 0.03, 0.6, 0.45))
    period = duration * (1 + _log_uniform(rng, 0.03, np.where(duration < 0.01, 100, 8), shape))
    # A third of the bursts are cut by an end of the scene.
    start = rng.random(shape) * (1 - duration)
    end_selector = rng.random(shape)
    start = np.select([end_selector < 0.15, end_selector > 0.85], [0, 1 - duration], start)
    start += 0.05 * duration * ((end_selector > 0.85) * 1.0 - (end_selector < 0.15))
    timing = [
        np.where(is_bursty | is_pulses, value, continuous)
        for value, continuous in (
            (start, -0.1),
            (duration, 1.2),
            (np.where(is_train, period, 4), 4),
        )
    ]
    # The carriers of one TDMA system share their slots.
    is_shared = np.isin(kind, (_RASTER, _FEW)) & (rng.random(kind.shape) < 0.3)
    is_shared = is_shared & ~is_analog & (products * timing[1][:, :1] > _MIN_TIME_BANDWIDTH)
    return [np.where(is_shared, value[:, :1], value) for value in timing]


def _take_turns(rng: np.random.Generator, is_turns: Array, layout: Layout, length: int) -> None:
    """Put the first two emissions of some scenes in one band, at different times."""
    rows = np.flatnonzero(is_turns)
    shape = (len(rows),)
    first_band = np.clip(layout.band[rows, 0], 400 / length, 0.25)
    second_band = first_band * _log_uniform(rng, 0.25, 2.5, shape)
    layout.band[rows, 0], layout.band[rows, 1] = first_band, second_band
    offset = first_band * rng.normal(0, 0.3, shape) * (rng.random(shape) < 0.6)
    layout.centre[rows, 1] = layout.centre[rows, 0] + offset
    split, gap = rng.uniform(0.25, 0.75, shape), _log_uniform(rng, 0.005, 0.25, shape)
    layout.start[rows, 0], layout.duration[rows, 0] = -0.05, split - gap / 2 + 0.05
    layout.start[rows, 1], layout.duration[rows, 1] = split + gap / 2, 1.05 - split - gap / 2
    layout.period[rows, :2] = 4


def draw_layout(
    rng: np.random.Generator, scene_count: int, length: int, snr_db: tuple[float, float]
) -> tuple[Passbands, Layout]:
    kind = rng.choice(len(_KIND_PROBABILITIES), (scene_count, 1), p=_KIND_PROBABILITIES)
    passbands = _draw_passbands(rng, kind)
    span, shape = passbands.high - passbands.low, (scene_count, _MAX_EMISSIONS)
    crowd_size = _log_uniform(rng, 4, np.minimum(_MAX_EMISSIONS, span * length / 150), kind.shape)
    device_count = 1 + (rng.random(kind.shape) < 0.15)
    few_count = np.maximum(2, rng.integers(0, 8, kind.shape))
    counts = np.choose(kind, [0, device_count, 1, 2, few_count, *[crowd_size.astype(int)] * 2])
    is_uniform = (kind == _RASTER) | ((kind >= _FEW) & (rng.random(kind.shape) < 0.3))
    is_short_wave = rng.random(kind.shape) < np.where(passbands.low > 0, 0.6, 0.12)
    voice_probability = 0.3 if length >= _WIDEBAND_LENGTH else 0.1
    is_voice_band = ~is_short_wave & (kind >= _FEW) & (rng.random(kind.shape) < voice_probability)
    labels = _draw_labels(rng, kind, is_uniform, is_short_wave, is_voice_band)
    bands = _draw_bands(rng, kind, labels, counts, span, length)
    # Morse and the keyboard modes have only tens of symbols in a scene.
    is_slow = is_short_wave & (kind >= _FEW) & (labels != _OFDM) & ~np.isin(labels, _ANALOG_LABELS)
    bands = np.where(is_slow, np.minimum(bands, _log_uniform(rng, 45, 700, shape) / length), bands)
    # A voice channel has 4 to 16 kHz, and a scene mostly lasts 0.1 to 0.3 s.
    voice_bands = np.minimum(_log_uniform(rng, 700, 4000, shape) / length, span / (counts + 1))
    bands = np.where(is_voice_band, np.maximum(voice_bands, _MIN_TIME_BANDWIDTH / length), bands)
    bands = np.where(is_uniform, bands[:, :1], bands)
    is_used = np.arange(_MAX_EMISSIONS) < counts
    # The skirts of adjacent GMSK channels overlap.
    channel_widths = bands * np.where(labels == CLASSES.index("GMSK"), 0.75, 1)
    centres = _place_bands(rng, kind, channel_widths, is_used, passbands)
    scenes = np.broadcast_to(np.arange(scene_count)[:, None], shape)

    lowest, highest = snr_db
    top_db = lowest + 4 + (highest - lowest - 4) * rng.random(kind.shape) ** 1.3
    top_db = np.where(kind == _DEVICE, rng.uniform(min(14, highest), highest, kind.shape), top_db)
    spread_db = (top_db - lowest) * rng.choice([0.1, 0.5, 1, 1], kind.shape)
    levels_db = top_db - spread_db * rng.random(shape) * ((counts > 2) | (np.arange(shape[1]) > 0))
    timing = _draw_timing(rng, kind, labels, bands, length)
    layout = Layout(scenes, labels, centres, bands, levels_db, *timing)
    _take_turns(rng, kind[:, 0] == _TURNS, layout, length)

    on_time = np.minimum(1, layout.duration * np.sqrt(np.maximum(1, 0.3 / layout.period)))
    products = layout.band * length * on_time * np.where(labels == _OOK, 0.15, 1)
    np.maximum(levels_db, 10 * np.log10(_MIN_DEFLECTION / np.sqrt(products)), out=levels_db)
    is_used &= (kind != _RASTER) | (rng.random(shape) < rng.uniform(0.3, 1.4, kind.shape))
    is_used &= (layout.centre >= passbands.low) & (layout.centre <= passbands.high)
    return passbands, Layout(*(column[is_used] for column in layout))
