"""The layout of the detector's output: a row of values for each cell of a frequency pyramid."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wser.dsp.spectrograms import ACTIVITY_ROWS

SPUR = "spur"  # a line of a receiver's comb
DETECTOR_CLASSES = (
    *("psk", "qam", "fsk", "ook", "ofdm", "am", "fm", "css", "unknown", "carrier", SPUR),
)
LEVEL_CELLS = (2048, 512, 128, 32)  # each level finds emissions about 2 to 8 of its cells wide
# Columns: the logit that an emission is centred here, its centre and width in cycles a sample,
# the log of the noise density, and logits of each time row's activity and of each class.
SCORE, CENTRE, WIDTH, LOG_NOISE = range(4)
ACTIVITY = slice(4, 4 + ACTIVITY_ROWS)
CLASS_LOGITS = slice(ACTIVITY.stop, ACTIVITY.stop + len(DETECTOR_CLASSES))
MIN_TUNED_LENGTH = 256  # a box is widened to give the classifier this many samples of a window


@cache
def get_cell_geometry() -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each cell's centre and width, in cycles a sample."""
    centres = np.concatenate([(np.arange(count) + 0.5) / count - 0.5 for count in LEVEL_CELLS])
    return centres.astype(np.float32), 1 / np.repeat(LEVEL_CELLS, LEVEL_CELLS).astype(np.float32)
