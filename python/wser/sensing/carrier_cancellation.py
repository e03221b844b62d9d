"""Searching a window again without its strong carriers.

The detector takes what is far weaker than the strongest signal for that signal's distortion.
An unmodulated carrier has no modulated products, so it can be subtracted first.
"""

from collections.abc import Callable

import numpy as np

from wser.dsp.channeliser import Channeliser
from wser.dsp.spectrograms import MIN_BOX_WIDTH
from wser.dsp.tuner import Samples
from wser.sensing.boxes import FIRST_LINE_CLASS, Box

_MIN_POWER_OVER_CAPTURE_NOISE = 5
_CONFIDENT_SCORE = 0.8
_MAX_CARRIERS, _BLOCK_COUNT = 3, 64


def subtract_carrier(samples: Samples, frequency: float) -> Samples:
    """Subtract a tone near `frequency`, in cycles a sample, with a slowly varying gain."""
    block = -(-len(samples) // _BLOCK_COUNT)
    starts = np.arange(0, len(samples), block)
    phasors = (np.exp(2j * np.pi * frequency * steps) for steps in (starts, np.arange(block)))
    oscillator = np.outer(*(values.astype(np.complex64) for values in phasors)).ravel()[
        : len(samples)
    ]
    lengths = np.diff(starts, append=len(samples))
    amplitudes = np.add.reduceat(samples * oscillator.conj(), starts) / lengths
    envelope = np.interp(np.arange(len(samples)), starts + (lengths - 1) / 2, amplitudes)
    return samples - oscillator * envelope.astype(np.complex64)


def _is_line(box: Box) -> bool:
    return box.band.width < 3 * MIN_BOX_WIDTH and bool(
        box.class_probabilities[FIRST_LINE_CLASS:].sum() > 0.2
    )


def add_masked_boxes(
    boxes: list[Box],
    samples: Samples,
    channeliser: Channeliser,
    find_boxes: Callable[[Samples], list[Box]],
) -> list[Box]:
    """Return `boxes`, with the modulated ones that `find_boxes` gives once carriers are gone."""
    carriers, confident = (
        [],
        [box for box in boxes if box.score > _CONFIDENT_SCORE and not _is_line(box)],
    )
    for box in boxes:
        if box.score > _CONFIDENT_SCORE and _is_line(box) and box.activity.all():
            tuned, _ = channeliser.tune(box.band)
            power = np.vdot(tuned, tuned).real / len(tuned)
            if power > _MIN_POWER_OVER_CAPTURE_NOISE * box.noise_density:
                confident.append(box)
                middle = tuned[len(tuned) // 8 : -len(tuned) // 8]
                offset = np.angle(np.vdot(middle[:-1], middle[1:])) / (2 * np.pi)
                offset *= len(tuned) / len(samples)
                carriers.append((power, channeliser.get_mixer_frequency(box.band) + offset))
    if not carriers:
        return boxes
    residual = samples
    for _, frequency in sorted(carriers)[-_MAX_CARRIERS:]:
        residual = subtract_carrier(residual, frequency)
    if channeliser.is_real:  # subtracts the negative frequency's half of each tone too
        residual = (2 * residual.real - samples.real).astype(np.complex64)

    def overlaps(box: Box, others: list[Box]) -> bool:
        return any(box.band.compute_overlap(other.band) > 0 for other in others)

    added = [
        box for box in find_boxes(residual) if not _is_line(box) and not overlaps(box, confident)
    ]
    return [box for box in boxes if not overlaps(box, added)] + added
