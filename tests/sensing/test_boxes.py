import numpy as np
import pytest

from wser.dsp import boxes as layout
from wser.sensing.boxes import decode_boxes

ALWAYS, EARLY, LATE = slice(None), slice(6), slice(10, None)


def decode_cells(*cells):
    """Each cell is a score logit, a centre, a width, its active rows and its class."""
    output = np.full((layout.CLASS_LOGITS.stop, sum(layout.LEVEL_CELLS)), -9, np.float32)
    for column, (score, centre, width, rows, name) in zip(output.T, cells, strict=False):
        column[:4] = score, centre, width, 0
        column[layout.ACTIVITY][rows] = 9
        column[layout.CLASS_LOGITS][layout.DETECTOR_CLASSES.index(name)] = 9
    return sorted((box.band for box in decode_boxes(output)), key=lambda band: band.width)


def test_cells_that_agree_give_their_mean():
    (band,) = decode_cells((3, 0.100, 0.04, ALWAYS, "psk"), (3, 0.104, 0.04, ALWAYS, "psk"))
    assert band == pytest.approx((0.082, 0.122))


def test_one_band_at_different_times_gives_two_boxes():
    assert len(decode_cells((3, 0.1, 0.04, EARLY, "psk"), (2, 0.1, 0.02, LATE, "fsk"))) == 2
    assert len(decode_cells((3, 0.1, 0.04, EARLY, "psk"), (2, 0.1, 0.02, EARLY, "fsk"))) == 1


def test_a_carrier_does_not_suppress_the_signal_around_it():
    (band,) = decode_cells((6, 0.1, 0.0004, ALWAYS, "carrier"), (1, 0.1, 0.02, ALWAYS, "am"))
    assert band.width == pytest.approx(0.02)


def test_a_box_ends_at_the_edge_of_the_capture():
    assert decode_cells((3, 0.48, 0.1, ALWAYS, "psk")) == [pytest.approx((0.43, 0.5))]
    assert decode_cells() == []
