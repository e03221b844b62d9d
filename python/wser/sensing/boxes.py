"""From the detector's output to one box for each emission in a window."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from wser.dsp import boxes as layout
from wser.dsp.band import Band

MAX_BOX_COUNT = 512  # in a window; the best are kept
FIRST_LINE_CLASS = layout.DETECTOR_CLASSES.index("carrier")
_MIN_SCORE_LOGIT = -1.2
_MAX_BAND_OVERLAP, _MAX_TIME_OVERLAP = 0.45, 0.5  # of the smaller box
_MIN_VOTE_IOU = 0.6
_DISSENT_WEIGHT = 0.7
_WIDTH_PREFERENCE = 0.1  # an exponent: a part of a signal can look like a whole one


class Box(NamedTuple):
    band: Band
    score: float  # the probability that it is an emission
    noise_density: float  # power in the whole sampled band, for a peak of 1
    activity: NDArray[np.bool_]  # for each time row
    class_probabilities: NDArray[np.float32]  # of `DETECTOR_CLASSES`


def decode_boxes(output: NDArray[np.float32]) -> list[Box]:
    """Apply non-maximum suppression. Each box is the mean of the cells that agree on it."""
    cells = output[:, output[layout.SCORE] > _MIN_SCORE_LOGIT].T
    scores, classes = special.expit(cells[:, layout.SCORE]), cells[:, layout.CLASS_LOGITS]
    classes = special.softmax(classes, 1) if len(cells) else classes
    half_widths = cells[:, layout.WIDTH] / 2
    low = np.maximum(cells[:, layout.CENTRE] - half_widths, -0.5)
    high = np.minimum(cells[:, layout.CENTRE] + half_widths, 0.5)
    logits = cells[:, layout.ACTIVITY]
    activity = logits >= np.minimum(logits.max(1, keepdims=True) - 1, 0)
    widths, row_counts = high - low, activity.sum(1)
    # A line may be the carrier or a tone of a modulated signal, so it must not suppress that.
    priority = scores * (1 - 0.6 * classes[:, FIRST_LINE_CLASS:].sum(1))
    priority *= np.abs(widths) ** _WIDTH_PREFERENCE
    remaining, boxes = widths > 0, []
    for index in np.argsort(-priority):
        if not remaining[index]:
            continue
        overlap = np.minimum(high, high[index]) - np.maximum(low, low[index])
        rivals = np.flatnonzero(
            remaining & (overlap > _MAX_BAND_OVERLAP * np.minimum(widths, widths[index]))
        )
        shared_rows = (activity[rivals] & activity[index]).sum(1)
        rivals = rivals[
            shared_rows > _MAX_TIME_OVERLAP * np.minimum(row_counts[rivals], row_counts[index])
        ]
        remaining[rivals] = False
        iou = overlap[rivals] / (widths[rivals] + widths[index] - overlap[rivals])
        voters = rivals[iou > _MIN_VOTE_IOU]
        weights = scores[voters] ** 2 / (scores[voters] ** 2).sum()
        # Cells that disagree on the width still agree that there is an emission.
        dissent = scores[rivals[iou <= _MIN_VOTE_IOU]].max(initial=0)
        score = 1 - (1 - scores[voters].max()) * (1 - _DISSENT_WEIGHT * dissent)
        mean_logits = weights @ logits[voters]
        boxes.append(
            Box(
                Band(float(weights @ low[voters]), float(weights @ high[voters])),
                float(score),
                float(np.exp(weights @ cells[voters, layout.LOG_NOISE])),
                mean_logits >= min(mean_logits.max() - 1, 0),
                weights @ classes[voters],
            )
        )
    return boxes[:MAX_BOX_COUNT]


def make_given_box(output: NDArray[np.float32], band: Band) -> Box:
    """Return a box for a band that the user gave, with the noise density of the nearest cell."""
    centres, widths = layout.get_cell_geometry()
    distance = np.abs(centres - band.centre) / widths + 4 * np.abs(np.log(band.width / widths / 4))
    cell, class_count = output[:, distance.argmin()], len(layout.DETECTOR_CLASSES)
    activity = np.ones(len(cell[layout.ACTIVITY]), bool)
    uniform = np.full(class_count, 1 / class_count, np.float32)
    return Box(band, 1.0, float(np.exp(cell[layout.LOG_NOISE])), activity, uniform)
