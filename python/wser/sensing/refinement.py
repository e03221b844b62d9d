"""Corrections to the detector's boxes, measured in the window's own spectrum."""

import numpy as np

from wser.dsp.band import Band
from wser.dsp.boxes import DETECTOR_CLASSES
from wser.dsp.channeliser import Channeliser
from wser.sensing.boxes import FIRST_LINE_CLASS, Box
from wser.sensing.checks.sidebands import VOICE_CHANNEL_HZ, detect_voice_family

_PROBE_OFFSETS = np.array([0.65, 0.8, 1, 1.3, 1.7, 2.2, 2.8, 3.5])  # from the centre, in widths
_MIN_PROBE_SPACING = 2e-3
_MIN_NOISE_RATIO, _MAX_NOISE_RATIO = 0.2, 2  # of the measured density to the detector's
_MIN_VOICE_CARRIER_HZ = 2e4  # carrier power over noise density
_MAX_VOICE_CHANNEL_WIDTH = 0.3
_OOK, _FSK = map(DETECTOR_CLASSES.index, ("ook", "fsk"))


def refine_noise_density(box: Box, channeliser: Channeliser) -> Box:
    """Use the floor beside the box if it is near the detector's estimate, which is less exact.

    Further from it, the probes are on other signals or outside the receiver's passband.
    """
    offsets = _PROBE_OFFSETS * max(box.band.width, _MIN_PROBE_SPACING)
    densities = channeliser.measure_densities(box.band.centre + np.append(-offsets, offsets))
    ratios = densities / box.noise_density
    ratios = np.sort(ratios[(ratios > _MIN_NOISE_RATIO) & (ratios < _MAX_NOISE_RATIO)])
    if len(ratios) < len(offsets) // 2:
        return box
    floor = ratios[ratios < 1.7 * ratios[len(ratios) // 3]].mean()
    return box._replace(noise_density=float(box.noise_density * floor))


def _is_overloading(box: Box, channeliser: Channeliser) -> bool:
    """A receiver's gain follows bursts that exceed all its noise, which modulates its spurs."""
    is_burst = not box.activity.all() and box.class_probabilities[_FSK] > 0.5
    if box.score < 0.5 or not (is_burst or box.class_probabilities[_OOK] > 0.4):
        return False
    return bool(np.mean(np.abs(channeliser.tune(box.band)[0]) ** 2) > box.noise_density)


def widen_voice_carriers(
    boxes: list[Box], channeliser: Channeliser, sample_rate: float, length: int
) -> list[Box]:
    """Replace each carrier that has faint sidebands of speech with its voice channel."""
    width = VOICE_CHANNEL_HZ / sample_rate
    if width > _MAX_VOICE_CHANNEL_WIDTH or any(_is_overloading(box, channeliser) for box in boxes):
        return boxes
    widened = []
    for box in boxes:
        band, family = Band(box.band.centre - width / 2, box.band.centre + width / 2), None
        if box.band.width < width / 4 and box.class_probabilities[FIRST_LINE_CLASS:].sum() > 0.3:
            line, _ = channeliser.tune(box.band)
            line_power = np.mean(np.abs(line) ** 2)
            if line_power * sample_rate > _MIN_VOICE_CARRIER_HZ * box.noise_density:
                tuned, _ = channeliser.tune(band)
                if line_power > 0.4 * np.mean(np.abs(tuned) ** 2):  # it dominates the channel
                    family = detect_voice_family(tuned, sample_rate * len(tuned) / length)
        if family:
            probabilities = 0.003 + 0.967 * (np.array(DETECTOR_CLASSES) == family)
            widened.append(Box(band, max(box.score, 0.9), *box[2:4], probabilities))
        else:
            widened.append(box)
    return widened
