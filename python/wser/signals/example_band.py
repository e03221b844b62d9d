"""The band of the example recording: a broadcast FM station, and six other emissions."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wser.signals.air.transmitters import transmit
from wser.signals.audio import load_audio
from wser.signals.composition import BandComposer
from wser.signals.modulators.radioml import WBFM_DEVIATION_HZ, Transmission
from wser.signals.random_generator import RandomGenerator
from wser.signals.rml22.modulators import RML22_WAVEFORM, make_rml22_modulators
from wser.signals.waveforms import modulate_frequency, normalise_power

_DURATION_S = 6
_STATION_OFFSET_HZ, _STATION_WIDTH_HZ, _STATION_SNR_DB = 250_000, 180_000, 19
_EMISSIONS = (  # label, offset in Hz, bandwidth in Hz, SNR in dB, and active intervals in seconds
    ("QPSK", -470_000, 40_000, 22, [(0, 6)]),
    ("QAM16", -320_000, 90_000, 22, [(0.6, 1.9), (3.4, 4.8)]),
    ("AM", -190_000, 10_000, 28, [(0, 6)]),
    ("GFSK", -80_000, 30_000, 20, [(1.2, 1.6), (2.7, 3.1), (4.2, 4.6)]),
    ("NBFM", 60_000, 12_000, 24, [(0.3, 2.4), (3.2, 5.6)]),
    ("BPSK", 470_000, 50_000, 18, [(1.8, 5.2)]),
)
_MELODY = (0, 4, 7, 12, 9, 5, 7, 4, 5, 2, -1, 0)  # semitones above C5
_OVERSAMPLING = 2
_OCCUPANCY = 1 / _OVERSAMPLING


def generate_example_band(sample_rate: int) -> NDArray[np.complex64]:
    rng, audio = RandomGenerator(1), load_audio(None)
    # RML22's modulators have no long preambles or idle patterns, unlike those of `transmit`.
    rml22_modulators = make_rml22_modulators(RML22_WAVEFORM)
    band = rng.uniform(_OCCUPANCY, _OCCUPANCY, 1)
    composer = BandComposer(rng, _DURATION_S * sample_rate)
    station_centre = _STATION_OFFSET_HZ / sample_rate
    composer.add_signal(_generate_station(), station_centre, _OCCUPANCY, _STATION_SNR_DB)
    for label, offset_hz, width_hz, snr_db, intervals in _EMISSIONS:
        rate = _OVERSAMPLING * width_hz
        signal = torch.zeros(1, _DURATION_S * rate, dtype=torch.complex64)
        for start_s, stop_s in intervals:
            start, stop = round(start_s * rate), round(stop_s * rate)
            if label in rml22_modulators:
                burst = Transmission(rml22_modulators[label], rng, audio).take(stop - start)
            else:
                burst = transmit(label, rng, audio, band, stop - start)
            signal[:, start:stop] = normalise_power(burst)
        composer.add_signal(signal, offset_hz / sample_rate, _OCCUPANCY, snr_db)
    return composer.compute_samples()


def _generate_station() -> Tensor:
    """Return broadcast FM [1, length] that carries `_MELODY` and a stereo pilot."""
    rate = _OVERSAMPLING * _STATION_WIDTH_HZ
    time = np.arange(_DURATION_S * rate // len(_MELODY)) / rate
    phase = 2 * np.pi * 523.25 * 2 ** (np.array(_MELODY)[:, None] / 12) * time
    notes = sum(np.sin(harmonic * phase) / harmonic**1.5 for harmonic in range(1, 7))
    audio = (notes * np.minimum(1, 500 * time)).ravel()
    pilot = np.sin(2 * np.pi * 19e3 / rate * np.arange(len(audio)))
    multiplex = torch.from_numpy(0.7 * audio + 0.09 * pilot)[None]
    return modulate_frequency(WBFM_DEVIATION_HZ / rate * multiplex)
