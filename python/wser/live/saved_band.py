"""The band that is saved for an emission, which may be wider than the detected one."""

from collections.abc import Sequence
from dataclasses import replace

from wser.dsp.band import STOP_EDGE
from wser.emissions.downconverter import get_passband_width_hz
from wser.emissions.extraction import Extraction, find_other_tone, plan_extraction
from wser.emissions.schema import Emission
from wser.families import CARRIER
from wser.sensing.tracks import CaptureSegment

# A narrower filter needs an FFT that is far longer than a burst.
_MIN_WIDTH_HZ, _MIN_WIDTH_FRACTION = 2e3, 1 / 128
_OOK_WIDTH_RATIO = 3  # a decoder measures pulse widths, and the edges are in the sidelobes


def _measure_free_width_hz(emission: Emission, others: Sequence[Emission]) -> float:
    """Return the widest passband that rejects every concurrent modulated signal."""
    centre_hz = (emission["f_low_hz"] + emission["f_high_hz"]) / 2
    distances_hz = [
        max(other["f_low_hz"] - centre_hz, centre_hz - other["f_high_hz"])
        for other in others
        if other["family"] != CARRIER
        and other["start_s"] < emission["start_s"] + emission["duration_s"]
        and (not other["final"] or emission["start_s"] < other["start_s"] + other["duration_s"])
    ]
    return min(distances_hz, default=float("inf")) / STOP_EDGE


def plan_saved_band(
    emission: Emission, others: Sequence[Emission], segment: CaptureSegment, available: range
) -> Extraction:
    """Include OOK's sidelobes, and both tones of FSK that was detected as two emissions."""
    other_tone, rate = find_other_tone(emission, others), segment.sample_rate
    tones = [emission, other_tone or emission]
    low, high = min(tone["f_low_hz"] for tone in tones), max(tone["f_high_hz"] for tone in tones)
    centre_hz, width_hz = (low + high) / 2, high - low
    if emission["family"] == "ook" and not other_tone:
        wide_hz = min(_OOK_WIDTH_RATIO * width_hz, _measure_free_width_hz(emission, others) / 1.2)
        width_hz = max(width_hz, min(wide_hz, rate / 3))
    width_hz = max(width_hz, min(_MIN_WIDTH_HZ, _MIN_WIDTH_FRACTION * rate))
    band = emission.copy()
    band["f_low_hz"], band["f_high_hz"] = centre_hz - width_hz / 2, centre_hz + width_hz / 2
    extraction = plan_extraction(band, rate, segment.start_s, available)
    half_width_hz = get_passband_width_hz(band) / 2
    passband = centre_hz - half_width_hz, centre_hz + half_width_hz
    return replace(extraction, emission=emission, passband=passband)
