"""Scenes as an RTL-SDR would record them, made with GNU Radio's own modulators."""

from typing import NamedTuple

import numpy as np
from gnuradio import analog, blocks, digital, gr
from scipy import fft, signal

from wser.signals.audio import load_audio
from wser.signals.random_generator import RandomGenerator

RATE = 2_400_000
LABELS = ("WBFM", "NBFM", "AM", "QAM16", "8PSK", "GMSK", "BPSK")
_AUDIO_RATE = 48_000
_CONSTELLATIONS = {
    "BPSK": digital.constellation_bpsk,
    "8PSK": digital.constellation_8psk,
    "QAM16": digital.constellation_16qam,
}


class SceneSignal(NamedTuple):
    label: str
    centre_hz: float
    width_hz: float
    snr_db: float


def _run_modulator(source, modulator):
    top, sink = gr.top_block(), blocks.vector_sink_c()
    top.connect(source, modulator, sink)
    top.run()
    return np.array(sink.data(), np.complex64)


def _generate_audio(rng, seconds, max_hz):
    count, kind = int(seconds * _AUDIO_RATE), rng.choice(["speech", "noise", "tones"])
    if kind == "speech":
        audio = load_audio(None).draw_excerpts(
            RandomGenerator(int(rng.integers(2**32))), 1, count, _AUDIO_RATE
        )
        audio = np.tanh(3 * audio[0].numpy())
    elif kind == "noise":
        audio = rng.standard_normal(count)
    else:
        pitches = rng.uniform(300, min(max_hz, 2800), (rng.integers(1, 4), 1))
        audio = np.sin(2 * np.pi * pitches / _AUDIO_RATE * np.arange(count)).sum(0)
    audio = signal.sosfilt(
        signal.butter(6, (200, max_hz), "bandpass", fs=_AUDIO_RATE, output="sos"), audio
    )
    return 0.9 * audio / np.quantile(np.abs(audio), 0.999)


def modulate_signal(label, rng, seconds):
    """Return samples, their rate and their width."""
    seconds += 0.1
    if label == "AM":
        return (
            1 + rng.uniform(0.5, 0.9) * _generate_audio(rng, seconds, 4500) + 0j,
            _AUDIO_RATE,
            9e3,
        )
    if label == "WBFM":
        source = blocks.vector_source_f(0.7 * _generate_audio(rng, seconds, rng.uniform(3e3, 8e3)))
        # The stock block emits across its whole rate: filter it to its channel.
        samples = _run_modulator(source, analog.wfm_tx(_AUDIO_RATE, 480_000))
        return (
            signal.oaconvolve(samples, signal.firwin(129, 95e3, fs=480_000), "same"),
            480_000,
            200e3,
        )
    if label == "NBFM":
        source, deviation = (
            blocks.vector_source_f(_generate_audio(rng, seconds, 3000)),
            rng.choice([2500, 5000]),
        )
        modulator = analog.nbfm_tx(_AUDIO_RATE, _AUDIO_RATE, max_dev=deviation)
        return _run_modulator(source, modulator), _AUDIO_RATE, 2 * deviation + 6e3
    baud = int(np.exp(rng.uniform(np.log(4e3), np.log(148e3)))) // 100 * 100
    if label == "GMSK":
        bits, modulator = 1, digital.gmsk_mod(4, bt=0.35)
    else:
        points = _CONSTELLATIONS[label]().base()
        bits, modulator = points.bits_per_symbol(), digital.generic_mod(points, False, 4)
    source = blocks.vector_source_b(rng.integers(256, size=int(seconds * baud * bits / 8)).tolist())
    return _run_modulator(source, modulator), 4 * baud, 1.35 * baud


def encode_cu8(samples, rng):
    """Add a DC spike, and quantise to an RTL-SDR's 8 bits."""
    samples = (samples / samples.std() + 0.2 * np.exp(2j * np.pi * rng.random())) * rng.uniform(
        0.04, 0.25
    )
    codes = np.round(samples.astype(np.complex64).view(np.float32) * 127.5 + 127.5).clip(0, 255)
    return codes.astype(np.uint8)


def decode_cu8(codes):
    return ((codes - np.float32(127.5)) / np.float32(127.5)).view(np.complex64)


def generate_scene(seed, seconds=1, labels=LABELS, modulate=modulate_signal):
    """Return cu8 codes of the signals side by side in noise, and what was sent."""
    rng, count = np.random.default_rng(seed), int(seconds * RATE)
    spectrum = rng.standard_normal((count, 2), np.float32).view(np.complex64)[:, 0] * np.float32(
        0.5**0.5
    )
    signals = []
    for label in labels:
        samples, rate, width = modulate(label, rng, seconds)
        centre = 0.0
        while abs(centre) < width / 2 + 10e3 or any(
            abs(centre - other.centre_hz) < 0.6 * (width + other.width_hz) + 5e3
            for other in signals
        ):
            centre = rng.uniform(-1.05e6 + width / 2, 1.05e6 - width / 2)
        signals.append(
            SceneSignal(
                label,
                centre,
                width,
                rng.uniform(12, 13) if rng.random() < 0.4 else rng.uniform(12, 30),
            )
        )
        samples = samples[-int(seconds * rate) :]
        signal_spectrum = fft.fftshift(
            fft.fft(
                samples * np.exp(2j * np.pi * rng.random() * np.arange(len(samples)) / len(samples))
            )
        )
        signal_spectrum *= np.sqrt(
            10 ** (signals[-1].snr_db / 10) * width * seconds / (np.abs(signal_spectrum) ** 2).sum()
        )
        spectrum[
            (round(centre * seconds) - len(signal_spectrum) // 2 + np.arange(len(signal_spectrum)))
            % count
        ] += signal_spectrum
    return encode_cu8(fft.ifft(spectrum), rng), signals


def list_errors(signals, emissions):
    """Describe each signal that is not found once and named, and each emission of nothing sent."""
    errors, unmatched = [], list(emissions)
    for expected in signals:
        matches = [
            emission
            for emission in unmatched
            if abs((emission["f_low_hz"] + emission["f_high_hz"]) / 2 - expected.centre_hz)
            < 0.6 * expected.width_hz
        ]
        unmatched = [emission for emission in unmatched if emission not in matches]
        if (labels := [match["label"] for match in matches]) != [expected.label]:
            errors.append(
                f"{expected.label} at {expected.centre_hz / 1e3:.0f} kHz, "
                f"{expected.snr_db:.0f} dB: {labels}"
            )
    return errors + [
        f"{emission['label']} at {emission['f_low_hz'] / 1e3:.0f} kHz, not sent"
        for emission in unmatched
    ]
