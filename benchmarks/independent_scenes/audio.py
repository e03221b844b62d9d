"""Modulating audio: speech from the `espeak-ng` program, and synthetic music."""

import functools
import subprocess

import numpy as np
from scipy import signal

AUDIO_RATE = 22_050  # espeak-ng's output rate
_WAV_HEADER_BYTES = 44
_VOICES = ("en-us", "en-gb", "en-us+f3", "en-gb+f2", "en-gb-scotland+m3", "en-us+f5")
_PHRASES = (
    "cleared to land",
    "say again please",
    "runway two seven",
    "wind is calm",
    "and now the news",
    "go ahead, over",
    "roger, standing by",
    "heavy rain tonight",
    "unit five responding",
    "climb to six thousand",
    "thanks for calling",
    "traffic is moving",
)


@functools.cache
def synthesise_phrase(phrase: str, voice: str) -> np.ndarray:
    """Return `phrase` at AUDIO_RATE with a peak of 1, without leading or trailing silence."""
    command = ["espeak-ng", "--stdout", "-v", voice, phrase]
    wav = subprocess.run(command, check=True, capture_output=True, timeout=60).stdout
    speech = np.frombuffer(wav, "<i2", offset=_WAV_HEADER_BYTES).astype(float)
    speech /= np.abs(speech).max()
    active_indices = np.flatnonzero(np.abs(speech) > 0.02)
    return speech[active_indices[0] : active_indices[-1]]


def generate_speech(rng: np.random.Generator, sample_count: int) -> np.ndarray:
    """Return one voice at AUDIO_RATE, with pauses of 0.3 to 0.7 s between phrases."""
    voice = str(rng.choice(_VOICES))
    parts: list[np.ndarray] = []
    offset = int(rng.uniform(0, 0.5) * AUDIO_RATE)
    while sum(map(len, parts)) < offset + sample_count:
        parts.append(synthesise_phrase(str(rng.choice(_PHRASES)), voice))
        parts.append(np.zeros(int(rng.uniform(0.3, 0.7) * AUDIO_RATE)))
    return np.concatenate(parts)[offset : offset + sample_count]


def generate_music(rng: np.random.Generator, sample_count: int) -> np.ndarray:
    """Return chords of harmonic notes, with a noise burst on each beat, at AUDIO_RATE."""
    time_s = np.arange(int(rng.uniform(0.2, 0.5) * AUDIO_RATE)) / AUDIO_RATE
    beats = []
    for _ in range(sample_count // len(time_s) + 1):
        beat = rng.standard_normal(len(time_s)) * 0.4 * np.exp(-time_s / 0.04)
        for pitch_hz in 55 * 2 ** (rng.integers(0, 48, 4) / 12):
            for harmonic in range(1, 7):
                phase = 2 * np.pi * (harmonic * pitch_hz * time_s + rng.random())
                beat += np.sin(phase) / harmonic * np.exp(-time_s * harmonic)
        beats.append(beat)
    return np.concatenate(beats)[:sample_count]


def process_audio(
    audio: np.ndarray, band_hz: tuple[float, float], preemphasis_s: float = 0.0
) -> np.ndarray:
    """Pre-emphasise, compress and band-limit `audio` as a transmitter does; the peak is 1."""
    audio = signal.lfilter([1, -np.exp(-1 / max(preemphasis_s * AUDIO_RATE, 1e-3))], 1, audio)
    audio = np.tanh(2.5 * audio / np.abs(audio).max())
    sections = signal.butter(6, band_hz, "bandpass", fs=AUDIO_RATE, output="sos")
    audio = signal.sosfilt(sections, audio)
    return audio / np.abs(audio).max()
