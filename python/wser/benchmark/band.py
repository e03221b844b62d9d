"""Synthetic benchmark bands, at any sample rate and with any number of continuous emissions."""

import numpy as np
from scipy.fft import next_fast_len

from wser.dsp.tuner import Samples
from wser.signals.audio import load_audio
from wser.signals.composition import BandComposer
from wser.signals.modulators.radioml import Transmission
from wser.signals.random_generator import RandomGenerator
from wser.signals.rml22.modulators import OCCUPANCY, RML22_WAVEFORM, make_rml22_modulators
from wser.signals.waveforms import normalise_power

_LABELS = ("QPSK", "GFSK", "BPSK", "QAM16", "8PSK")
_MAX_SLOT_HZ = 300e3


def generate_band(sample_rate: float, emission_count: int, length: int, seed: int = 0) -> Samples:
    """Return periodic samples of noise and non-overlapping emissions, at SNRs of 15 to 30 dB."""
    rng, audio = RandomGenerator(seed), load_audio(None)
    composer, modulators = BandComposer(rng, length), make_rml22_modulators(RML22_WAVEFORM)
    spacing = 0.42 / max(1, -(-emission_count // 2))
    for index in range(emission_count):
        centre = (-1) ** index * (0.02 + spacing * (index // 2 + rng.host.uniform(0.45, 0.55)))
        width = min(0.8 * spacing, _MAX_SLOT_HZ / sample_rate) * rng.host.uniform(0.15, 1)
        transmission = Transmission(modulators[_LABELS[index % len(_LABELS)]], rng, audio)
        signal = normalise_power(transmission.take(next_fast_len(round(width * length))))
        composer.add_signal(signal, centre, OCCUPANCY, rng.host.uniform(15, 30))
    samples = composer.compute_samples()
    return samples * np.float32(0.1 / samples.std())
