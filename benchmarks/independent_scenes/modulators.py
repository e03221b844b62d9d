"""Baseband modulators, each with its family and nominal bandwidth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, signal

from independent_scenes.audio import AUDIO_RATE, generate_music, generate_speech, process_audio

_VOICE_BAND_HZ = (300, 3000)
_QAM16_LEVELS = np.array([-3, -1, 1, 3])
_CONSTELLATIONS = {
    "BPSK": np.array([-1, 1]),
    "QPSK": 1j ** np.arange(4),
    "PI4QPSK": 1j ** np.arange(4),
    "8PSK": np.exp(2j * np.pi * np.arange(8) / 8),
    "QAM16": np.add.outer(_QAM16_LEVELS, 1j * _QAM16_LEVELS).ravel(),
}


@dataclass(frozen=True)
class Modulator:
    """`modulate(rng, sample_count, sample_rate)` returns one burst at 0 Hz, at any scale."""

    family: str
    bandwidth_hz: float
    modulate: Callable[[np.random.Generator, int, float], np.ndarray]
    oversampling: float = 4  # minimum synthesis rate over `bandwidth_hz`, to keep the sidelobes


def _hold_symbols(
    symbols: np.ndarray, sample_count: int, sample_rate: float, symbol_rate: float
) -> np.ndarray:
    """Return `symbols` as rectangular pulses."""
    return symbols[(np.arange(sample_count) * (symbol_rate / sample_rate)).astype(int)]


def _modulate_frequency(frequency_hz: np.ndarray, sample_rate: float) -> np.ndarray:
    return np.exp(2j * np.pi * np.cumsum(frequency_hz) / sample_rate)


def _get_audio_length(sample_count: int, sample_rate: float) -> int:
    return round(sample_count * AUDIO_RATE / sample_rate)


def _generate_voice(
    rng: np.random.Generator, sample_count: int, sample_rate: float, preemphasis_s: float = 0.0
) -> np.ndarray:
    """Return speech in the voice band, with microphone noise 50 dB below its peak."""
    speech = generate_speech(rng, _get_audio_length(sample_count, sample_rate))
    speech = speech + 0.003 * rng.standard_normal(len(speech))
    return signal.resample(process_audio(speech, _VOICE_BAND_HZ, preemphasis_s), sample_count)


def create_linear(name: str, symbol_rate: float, rolloff: float = 0.35) -> Modulator:
    """PSK or QAM with root-raised-cosine pulses. `name` is a key of _CONSTELLATIONS."""

    def modulate(rng: np.random.Generator, sample_count: int, sample_rate: float) -> np.ndarray:
        symbol_count = round(sample_count * symbol_rate / sample_rate)
        symbols = rng.choice(_CONSTELLATIONS[name], symbol_count)
        if name == "PI4QPSK":
            symbols = symbols * np.exp(0.25j * np.pi * np.arange(symbol_count))
        bins = np.rint(fft.fftfreq(sample_count) * sample_count).astype(int)
        transition = np.clip((np.abs(bins) / symbol_count - (1 - rolloff) / 2) / rolloff, 0, 1)
        return fft.ifft(fft.fft(symbols)[bins % symbol_count] * np.cos(np.pi / 2 * transition))

    family = "qam" if name.startswith("QAM") else "psk"
    return Modulator(family, symbol_rate * (1 + rolloff), modulate, 2)


def create_fsk(
    symbol_rate: float,
    deviation_hz: float,
    gaussian_bt: float | None = None,
    tone_count: int = 2,
    preamble_length: int = 0,
) -> Modulator:
    """Continuous-phase FSK, unshaped if `gaussian_bt` is None. Outer tones are ±`deviation_hz`."""

    def modulate(rng: np.random.Generator, sample_count: int, sample_rate: float) -> np.ndarray:
        symbol_count = math.ceil(sample_count * symbol_rate / sample_rate)
        symbols = rng.choice(np.linspace(-1, 1, tone_count), symbol_count)
        preamble = symbols[: min(preamble_length, symbol_count // 4)]
        preamble[:] = (-1) ** np.arange(len(preamble))
        levels = _hold_symbols(symbols, sample_count, sample_rate, symbol_rate)
        if gaussian_bt is not None:
            sigma_symbols = math.sqrt(math.log(2)) / (2 * math.pi * gaussian_bt)
            levels = ndimage.gaussian_filter1d(levels, sigma_symbols * sample_rate / symbol_rate)
        return _modulate_frequency(deviation_hz * levels, sample_rate)

    if gaussian_bt is None:
        return Modulator("fsk", 2 * deviation_hz + 2 * symbol_rate, modulate, 16)
    return Modulator("fsk", 2 * deviation_hz + 0.6 * symbol_rate, modulate)


def create_ook(chip_rate: float, is_manchester: bool = True) -> Modulator:
    """OOK in Manchester or pulse-width code, with a rise time of a fifth of a chip."""
    codewords = np.array([[1, 0], [0, 1]] if is_manchester else [[1, 0, 0], [1, 1, 0]], float)

    def modulate(rng: np.random.Generator, sample_count: int, sample_rate: float) -> np.ndarray:
        chips = rng.choice(codewords, math.ceil(sample_count * chip_rate / sample_rate)).ravel()
        envelope = _hold_symbols(chips, sample_count, sample_rate, chip_rate)
        return ndimage.gaussian_filter1d(envelope, 0.08 * sample_rate / chip_rate) + 0j

    return Modulator("ook", 4 * chip_rate, modulate, 8)


def create_ofdm(bandwidth_hz: float, fft_size: int = 128) -> Modulator:
    """QPSK on three quarters of `fft_size` subcarriers, with a cyclic prefix of an eighth."""
    side_count = 3 * fft_size // 8
    subcarriers = np.r_[-side_count:0, 1 : side_count + 1]
    native_rate = bandwidth_hz * fft_size / (2 * side_count + 1)

    def modulate(rng: np.random.Generator, sample_count: int, sample_rate: float) -> np.ndarray:
        native_count = round(sample_count * native_rate / sample_rate)
        grid = np.zeros((native_count // fft_size + 1, fft_size), complex)
        grid[:, subcarriers] = rng.choice(_CONSTELLATIONS["QPSK"], (len(grid), len(subcarriers)))
        symbols = fft.ifft(grid)
        stream = np.hstack([symbols[:, -fft_size // 8 :], symbols]).ravel()
        return signal.resample(stream[:native_count], sample_count)

    return Modulator("ofdm", bandwidth_hz, modulate, 2)


def create_am(modulation_depth: float = 0.85) -> Modulator:
    """Speech on a carrier that stays on during pauses."""

    def modulate(rng: np.random.Generator, sample_count: int, sample_rate: float) -> np.ndarray:
        return 1 + modulation_depth * _generate_voice(rng, sample_count, sample_rate) + 0j

    return Modulator("am", 2 * _VOICE_BAND_HZ[1], modulate)


def create_nbfm(deviation_hz: float = 2500, ctcss_hz: float | None = None) -> Modulator:
    """Pre-emphasised speech, with a CTCSS tone at 15% of the deviation if `ctcss_hz` is given."""

    def modulate(rng: np.random.Generator, sample_count: int, sample_rate: float) -> np.ndarray:
        audio = _generate_voice(rng, sample_count, sample_rate, 750e-6)
        if ctcss_hz is not None:
            tone = np.sin(2 * np.pi * ctcss_hz / sample_rate * np.arange(sample_count))
            audio = 0.85 * audio + 0.15 * tone
        return _modulate_frequency(deviation_hz * audio, sample_rate)

    return Modulator("fm", 2 * (deviation_hz + _VOICE_BAND_HZ[1]), modulate)


def create_wbfm(is_talk: bool) -> Modulator:
    """Broadcast FM with a pilot and RDS: mono speech with pauses, or stereo music."""

    def modulate(rng: np.random.Generator, sample_count: int, sample_rate: float) -> np.ndarray:
        def generate_programme() -> np.ndarray:
            generate = generate_speech if is_talk else generate_music
            audio = generate(rng, _get_audio_length(sample_count, sample_rate))
            return signal.resample(process_audio(audio, (40, 10_500), 50e-6), sample_count)

        pilot_phase = 2 * np.pi * 19_000 / sample_rate * np.arange(sample_count)
        multiplex = generate_programme()
        if not is_talk:
            multiplex = 0.8 * multiplex + 0.3 * generate_programme() * np.sin(2 * pilot_phase)
        rds = create_linear("BPSK", 1187.5, 1).modulate(rng, sample_count, sample_rate).real
        rds *= np.sin(pilot_phase / 16) * np.sin(3 * pilot_phase) / np.abs(rds).max()
        multiplex = 0.87 * multiplex + 0.09 * np.sin(pilot_phase) + 0.04 * rds
        return _modulate_frequency(75_000 * multiplex, sample_rate)

    return Modulator("fm", 180_000, modulate, 2.5)


def create_carrier() -> Modulator:
    """An unmodulated carrier. Its nominal 10 kHz is the band in which an SNR is specified."""
    return Modulator("carrier", 10e3, lambda rng, sample_count, _: np.ones(sample_count, complex))
