"""RML22's ten modulations."""

import math

from wser.signals.modulators.constellations import CONSTELLATIONS
from wser.signals.modulators.radioml import (
    Modulator,
    WaveformParameters,
    make_am_modulator,
    make_fsk_modulator,
    make_linear_modulator,
    make_wbfm_modulator,
)

RML22_WAVEFORM = WaveformParameters(sample_rate=30_000, samples_per_symbol=2, roll_off=0.35)
OCCUPANCY = RML22_WAVEFORM.occupancy


def make_rml22_modulators(waveform: WaveformParameters) -> dict[str, Modulator]:
    return {
        name: make_linear_modulator(waveform, points) for name, points in CONSTELLATIONS.items()
    } | {
        "GFSK": make_fsk_modulator(
            waveform, 1.57 * 2 / math.pi, bt=0.3
        ),  # a sensitivity of 1.57 at 2 samples
        "CPFSK": make_fsk_modulator(waveform, 0.5),
        "WBFM": make_wbfm_modulator(),  # at the audio's rate, and never resampled
        "AM-DSB": make_am_modulator(waveform, carrier=1, depth=1),
    }
