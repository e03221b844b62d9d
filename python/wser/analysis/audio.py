"""AM, SSB and FM to audio, and FSK to the discriminator output that many decoders take."""

import math
import wave
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import fft, signal

from wser.analysis.excerpt import Array, shift_frequency
from wser.data.recordings import Recording
from wser.dsp.tuner import Samples
from wser.emissions.downconverter import get_passband_width_hz
from wser.emissions.extraction import plan_recording_extraction, read_tuned_chunks
from wser.emissions.schema import Emission
from wser.errors import WserError
from wser.files import atomic_path

AUDIO_RATE = 48_000
AUDIO_FAMILIES = ("am", "fm", "fsk")
_MAX_WIDTH_HZ = 500e3
_DEEMPHASIS_S = 50e-6  # 75 µs in the Americas
_SSB_CARRIER_GAP_HZ = 250  # from the suppressed carrier to the nearer edge of the speech
_SSB_SEARCH_LENGTH = 2**20


def _discriminate(chunks: Iterable[Samples]) -> Iterator[Array]:
    last_phase = np.zeros(1, np.float32)
    for chunk in chunks:
        phase = np.append(last_phase, np.angle(chunk))
        yield (np.diff(phase) + np.pi) % (2 * np.pi) - np.pi
        last_phase = phase[-1:]


def _demodulate_ssb(chunks: Iterable[Samples]) -> Array:
    """Speech has most of its power near the carrier, which tells the sideband."""
    samples = np.concatenate(list(chunks))
    power = np.square(np.abs(fft.fftshift(fft.fft(samples[:_SSB_SEARCH_LENGTH])).astype(complex)))
    quantiles = np.searchsorted(power.cumsum(), np.multiply([0.02, 0.5, 0.98], power.sum()))
    low, median, high = quantiles / len(power) - 0.5
    gap = _SSB_CARRIER_GAP_HZ / AUDIO_RATE
    return shift_frequency(samples, gap - low if median - low < high - median else -high - gap).real


def _decimate(chunks: Iterable[Array], factor: int) -> Iterator[Array]:
    """Keep 15 kHz, which leaves out a broadcast's stereo pilot."""
    sections = signal.cheby1(14, 0.2, 15e3, fs=factor * AUDIO_RATE, output="sos")
    state, count = np.zeros((len(sections), 2)), 0
    for chunk in chunks:
        filtered, state = signal.sosfilt(sections, chunk, zi=state)
        yield filtered[-count % factor :: factor].astype(np.float32)
        count += len(chunk)


def demodulate_audio(recording: Recording, emission: Emission) -> Array:
    """Return the emission's audio at `AUDIO_RATE`, with a peak of 1."""
    width_hz = get_passband_width_hz(emission)
    if emission["family"] not in AUDIO_FAMILIES or width_hz > _MAX_WIDTH_HZ:
        raise WserError(
            f"audio requires AM, SSB, FM or FSK under {_MAX_WIDTH_HZ / 1e3:g} kHz wide, but "
            f"emission {emission['id']} is {emission['label']}: choose another with --id"
        )
    is_ssb = emission["label"].endswith("SSB")
    factor = 1 if is_ssb else math.ceil(1.4 * width_hz / AUDIO_RATE)
    extraction = plan_recording_extraction(recording, emission, factor * AUDIO_RATE)
    chunks = filter(len, read_tuned_chunks(recording, extraction))
    if is_ssb:
        audio = _demodulate_ssb(chunks)
    else:
        parts = map(np.abs, chunks) if emission["family"] == "am" else _discriminate(chunks)
        audio = np.concatenate(list(_decimate(parts, factor) if factor > 1 else parts))
    start = max(0, round(extraction.lead_s * AUDIO_RATE))
    is_on = slice(start, start + max(1, round(emission["duration_s"] * AUDIO_RATE)))
    audio -= audio[is_on].mean()
    if emission["label"] == "WBFM":
        pole = math.exp(-1 / (_DEEMPHASIS_S * AUDIO_RATE))
        audio = signal.lfilter([1 - pole], [1, -pole], audio)
    if emission["family"] != "fsk":  # the padding is loud noise, which only decoders need
        audio, is_on = audio[is_on], slice(None)
    return np.clip(audio / max(float(np.quantile(np.abs(audio[is_on]), 0.9995)), 1e-37), -1, 1)


def write_wav(path: Path, audio: Array) -> None:
    with atomic_path(path) as temporary_path, wave.open(str(temporary_path), "wb") as file:
        file.setparams((1, 2, AUDIO_RATE, 0, "NONE", ""))
        file.writeframes(np.rint(audio * 0.8 * 2**15).astype(np.int16).tobytes())
