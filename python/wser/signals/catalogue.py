"""The modulator of each class of RML22, and of the approximations of RML2016 and RML2018."""

import math
from collections.abc import Callable

from wser.signals.audio import AUDIO_RMS
from wser.signals.modulators.constellations import RML2018_CONSTELLATIONS, make_qam_points
from wser.signals.modulators.radioml import (
    Modulator,
    WaveformParameters,
    make_am_modulator,
    make_fsk_modulator,
    make_linear_modulator,
    make_wbfm_modulator,
)
from wser.signals.rml22.modulators import make_rml22_modulators

_UNIT_POWER_DEPTH = 1 / AUDIO_RMS


def _make_rml2016_modulators(waveform: WaveformParameters) -> dict[str, Modulator]:
    return make_rml22_modulators(waveform) | {
        "GFSK": make_fsk_modulator(
            waveform, 0.1 * 8 / math.pi, bt=0.35
        ),  # a sensitivity of 0.1 at 8 samples
        "WBFM": make_wbfm_modulator(waveform.sample_rate),
        "AM-SSB": make_am_modulator(
            waveform, carrier=0, depth=_UNIT_POWER_DEPTH, one_sideband=True
        ),
    }


def _make_rml2018_modulators(waveform: WaveformParameters) -> dict[str, Modulator]:
    return {
        name: make_linear_modulator(waveform, points)
        for name, points in RML2018_CONSTELLATIONS.items()
    } | {
        "AM-SSB-WC": make_am_modulator(waveform, carrier=1, depth=2, one_sideband=True),
        "AM-SSB-SC": make_am_modulator(
            waveform, carrier=0, depth=_UNIT_POWER_DEPTH, one_sideband=True
        ),
        "AM-DSB-WC": make_am_modulator(waveform, carrier=1, depth=2),
        "AM-DSB-SC": make_am_modulator(waveform, carrier=0, depth=_UNIT_POWER_DEPTH),
        "FM": make_wbfm_modulator(waveform.sample_rate),
        "GMSK": make_fsk_modulator(waveform, 0.5, bt=0.35),
        "OQPSK": make_linear_modulator(
            waveform, [point / math.sqrt(2) for point in make_qam_points(2)], staggered=True
        ),
    }


CATALOGUES: dict[str, Callable[[WaveformParameters], dict[str, Modulator]]] = {
    "rml22": make_rml22_modulators,
    "rml2016": _make_rml2016_modulators,
    "rml2018": _make_rml2018_modulators,
}
