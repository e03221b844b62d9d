"""The Spectrum Display's data: recent spectra, and the boxes of their emissions."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from wser.dsp.channeliser import compute_power
from wser.dsp.tuner import Samples, replace_non_finite
from wser.emissions.schema import Emission
from wser.sensing.tracks import CaptureSegment

_ROW_COUNT, _MAX_BINS, _MIN_BINS = 400, 1024, 64
_MAX_AVERAGES = 24  # spectra in a row, which bounds the cost at any sample rate
_MAX_BOXES = 300


class Box(NamedTuple):
    """Edges are fractions of the image: from the lowest frequency, and from the newest row."""

    emission: Emission
    left: float
    right: float
    top: float
    bottom: float


class Waterfall:
    """The spectrogram of one frequency and rate. One thread may fill it while another reads it."""

    def __init__(self, segment: CaptureSegment, history_s: float) -> None:
        self.segment = segment
        row_length = max(_MIN_BINS, round(segment.sample_rate * history_s / _ROW_COUNT))
        bins = min(_MAX_BINS, 2 ** (row_length.bit_length() - 1))
        self._row_length, self._window = row_length, np.hanning(bins).astype(np.float32)
        self._starts = np.linspace(
            0, row_length - bins, min(_MAX_AVERAGES, row_length // bins), dtype=int
        )
        self._fft_inputs = np.zeros((len(self._starts), bins), np.complex64)
        self._row_sample_count = self.row_count = 0
        self._rows: deque[NDArray[np.float32]] = deque(maxlen=_ROW_COUNT)
        self._emissions: dict[int, Emission] = {}
        self.history_s = _ROW_COUNT * row_length / segment.sample_rate

    def push(self, samples: Samples) -> None:
        while len(samples):
            part, samples = np.split(samples, [self._row_length - self._row_sample_count])
            self._copy_fft_inputs(part)
            self._row_sample_count = (self._row_sample_count + len(part)) % self._row_length
            if not self._row_sample_count:
                self._rows.appendleft(self._compute_row())
                self.row_count += 1

    def add_report(self, emission: Emission) -> None:
        if emission["start_s"] + emission["duration_s"] / 2 < self.segment.start_s:
            return
        self._emissions.pop(emission["id"], None)
        self._emissions[emission["id"]] = emission
        if len(self._emissions) > _MAX_BOXES:
            del self._emissions[next(iter(self._emissions))]

    def get_levels_db(self) -> NDArray[np.float32]:
        """Return [rows so far, bins]: the newest row and the lowest frequency first."""
        return np.array(self._rows.copy(), np.float32).reshape(-1, len(self._window))

    @property
    def filled_fraction(self) -> float:
        return min(1, self.row_count / _ROW_COUNT)

    def get_boxes(self) -> list[Box]:
        """Return the emissions in view. One that has not ended reaches the newest row."""
        rate, boxes = self.segment.sample_rate, []
        now_s = self.segment.start_s + self.row_count * self._row_length / rate
        for emission in self._emissions.copy().values():
            bottom = (now_s - emission["start_s"]) / self.history_s
            top = bottom - emission["duration_s"] / self.history_s if emission["final"] else 0
            if top < 1 and bottom > 0:
                left, right = emission["f_low_hz"] / rate + 0.5, emission["f_high_hz"] / rate + 0.5
                boxes.append(Box(emission, left, right, max(top, 0), min(bottom, 1)))
        return boxes

    def _copy_fft_inputs(self, part: Samples) -> None:
        for fft_input, start in zip(
            self._fft_inputs, (self._starts - self._row_sample_count).tolist(), strict=True
        ):
            low, high = max(start, 0), min(start + len(fft_input), len(part))
            if low < high:
                fft_input[low - start : high - start] = part[low:high]

    def _compute_row(self) -> NDArray[np.float32]:
        fft_inputs = replace_non_finite(self._fft_inputs.ravel()).reshape(self._fft_inputs.shape)
        with np.errstate(all="ignore"):
            power = compute_power(fft.fft(fft_inputs * self._window)).mean(0)
        return 10 * np.log10(np.nan_to_num(fft.fftshift(power)) + np.float32(1e-30))
