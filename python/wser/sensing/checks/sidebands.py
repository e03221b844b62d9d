"""Finding faint speech on a carrier, by the symmetry of its sidebands.

Against the carrier's phase, AM adds power to I alone and weak FM to Q alone. Noise and
neighbouring signals add equally to both.
"""

import math

import numpy as np
from scipy import fft

from wser.dsp.tuner import Samples

VOICE_CHANNEL_HZ = 7000
_CARRIER_HALF_WIDTH_HZ, _MIN_AUDIO_HZ, _MAX_AUDIO_HZ = 120, 250, 3000
_MIN_DEVIATIONS = 6  # of the difference between I's and Q's power
_MIN_AM_FRACTION, _MIN_FM_FRACTION = 2e-3, 1e-2  # an oscillator's hum and phase noise have less
_MIN_STEADY_FRACTION = 0.6  # of the samples: a keyed carrier has sidebands too


def detect_voice_family(tuned: Samples, tuned_rate: float) -> str | None:
    """Return `am` or `fm` if the strongest line in `tuned` has such sidebands, else None."""
    spectrum, frequency_hz = fft.fft(tuned), fft.fftfreq(len(tuned), 1 / tuned_rate)
    offset_hz = frequency_hz - frequency_hz[np.abs(spectrum).argmax()]
    carrier = fft.ifft(spectrum * np.exp(-((offset_hz / _CARRIER_HALF_WIDTH_HZ) ** 4)))
    level = np.abs(carrier)
    is_steady = level > 0.75 * level.max()
    if is_steady.mean() < _MIN_STEADY_FRACTION:
        return None
    is_audio = (np.abs(offset_hz) > _MIN_AUDIO_HZ) & (np.abs(offset_hz) < _MAX_AUDIO_HZ)
    sidebands = fft.ifft(spectrum * is_audio)[is_steady] / carrier[is_steady]
    difference, total = np.mean(sidebands**2).real, np.mean(np.abs(sidebands) ** 2)
    deviation = total / math.sqrt(max(1, is_audio.sum() * is_steady.mean()))
    min_fraction = _MIN_AM_FRACTION if difference > 0 else _MIN_FM_FRACTION
    if abs(difference) < max(_MIN_DEVIATIONS * deviation, min_fraction):
        return None
    return "am" if difference > 0 else "fm"
