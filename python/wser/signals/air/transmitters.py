"""The classes of `air`, and the modulator of each."""

import torch
from torch import Tensor

from wser.signals.audio import Audio
from wser.signals.modulators import analog, background, fsk, linear
from wser.signals.modulators.keying import Keying, draw_gate, make_continuous_keying
from wser.signals.modulators.ofdm import modulate_ofdm
from wser.signals.modulators.ook import modulate_ook
from wser.signals.modulators.sweeps import generate_unknown_signal, modulate_css
from wser.signals.random_generator import RandomGenerator

CLASSES = (
    *("BPSK", "QPSK", "8PSK", "QAM16", "QAM64", "2FSK", "GMSK", "4FSK", "OOK", "OFDM"),
    *("AM", "SSB", "NBFM", "WBFM", "carrier", "noise", "unknown", "CSS", "MFSK"),
)
ANALOG = {
    "AM": analog.modulate_am,
    "SSB": analog.modulate_ssb,
    "NBFM": analog.modulate_nbfm,
    "WBFM": analog.modulate_wbfm,
}
_BURST_AWARE = {"OOK": modulate_ook, "OFDM": modulate_ofdm, "CSS": modulate_css}
_OTHERS = {
    "carrier": background.generate_carrier,
    "noise": background.generate_coloured_noise,
    "unknown": generate_unknown_signal,
}
_WITH_VARIANTS = {linear.CLASSES: linear.modulate_linear, fsk.CLASSES: fsk.modulate_fsk}
# The classes that one call of `transmit_group` can mix.
GROUPS = (*_WITH_VARIANTS, *((name,) for name in ANALOG | _BURST_AWARE | _OTHERS))


def transmit_group(
    group: tuple[str, ...],
    variant: Tensor,
    rng: RandomGenerator,
    audio: Audio,
    band: Tensor,
    length: int,
    keying: Keying,
) -> Tensor:
    """Return the classes `group[variant]`, with `variant` [count, 1], before the keying's gate."""
    if group in _WITH_VARIANTS:
        return _WITH_VARIANTS[group](rng, variant, band, length, keying)
    (name,) = group
    if name in ANALOG:
        return ANALOG[name](rng, audio, band, length)
    if name in _BURST_AWARE:
        return _BURST_AWARE[name](rng, band, length, keying)
    return _OTHERS[name](rng, band, length)


def transmit(
    name: str,
    rng: RandomGenerator,
    audio: Audio,
    band: Tensor,
    length: int,
    keying: Keying | None = None,
) -> Tensor:
    """Return one class, keyed. Without `keying` it is on throughout."""
    keying = keying or make_continuous_keying(band, length)
    group = next(group for group in GROUPS if name in group)
    variant = torch.full_like(band, group.index(name), dtype=torch.int64)
    signal = transmit_group(group, variant, rng, audio, band, length, keying)
    return signal * draw_gate(rng, keying, band, length)
