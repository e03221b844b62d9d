"""Digital down-conversion of one emission to an exact output rate."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wser.dsp.band import PASS_EDGE, STOP_EDGE
from wser.dsp.tuner import MIN_BAND_FRACTION, Samples, Tuner
from wser.emissions.schema import Emission

_TAP_COUNT, _PHASE_COUNT = 16, 1024
_MARGIN = 1.2
# Minimum bandwidths: a signal with low-level audio is detected narrower than its peak bandwidth.
_TYPICAL_WIDTH_HZ = {"WBFM": 180e3, "NBFM": 11e3, "AM": 9e3, "SSB": 3e3}


@cache
def _compute_interpolation_taps() -> NDArray[np.float32]:
    """Return a windowed sinc for each fraction of a sample: [phases, taps]."""
    count = _TAP_COUNT * _PHASE_COUNT + 1
    kernel = np.sinc(np.linspace(-_TAP_COUNT / 2, _TAP_COUNT / 2, count)) * np.kaiser(count, 6)
    return kernel[:-1].reshape(_TAP_COUNT, _PHASE_COUNT).T[:, ::-1].astype(np.float32)


class Resampler:
    """Interpolates at any ratio. The input must fill at most 80% of its rate.

    Output sample k lies at input time k / `ratio`.
    """

    def __init__(self, ratio: float) -> None:
        self._ratio = ratio
        self._taps = _compute_interpolation_taps()
        self._buffer = np.zeros(_TAP_COUNT // 2 - 1, np.complex64)
        self._consumed_count = self._output_count = 0

    def push(self, samples: Samples) -> Samples:
        stream = np.concatenate([self._buffer, samples])
        window_count = len(stream) - _TAP_COUNT + 1
        if window_count <= 0:
            self._buffer = stream
            return stream[:0]
        indices = np.arange(
            self._output_count, math.ceil((self._consumed_count + window_count) * self._ratio)
        )
        steps = (indices / self._ratio - self._consumed_count) * _PHASE_COUNT
        window_index, phase = np.divmod(
            steps.astype(int).clip(0, window_count * _PHASE_COUNT - 1), _PHASE_COUNT
        )
        self._buffer, self._consumed_count = (
            stream[window_count:],
            self._consumed_count + window_count,
        )
        self._output_count += len(indices)
        return np.einsum(
            "ij,ij->i", sliding_window_view(stream, _TAP_COUNT)[window_index], self._taps[phase]
        )

    def flush(self) -> Samples:
        return self.push(np.zeros(_TAP_COUNT // 2, np.complex64))


def get_passband_width_hz(emission: Emission) -> float:
    """Return the width of the band that holds the whole emission, with a margin."""
    width_hz = _MARGIN * (emission["f_high_hz"] - emission["f_low_hz"])
    return max(width_hz, _TYPICAL_WIDTH_HZ.get(emission["label"], 0))


class DigitalDownconverter:
    """Centres an emission, filters out its neighbours, and resamples it."""

    def __init__(
        self,
        emission: Emission,
        sample_rate: float,
        output_rate: float,
        passband: tuple[float, float] | None = None,
    ) -> None:
        """`passband` replaces the emission's own, in Hz from the centre of the capture."""
        low, high = passband or (emission["f_low_hz"], emission["f_high_hz"])
        width = high - low if passband else get_passband_width_hz(emission)
        width = min(width, output_rate / (PASS_EDGE + STOP_EDGE))  # aliases miss the passband
        min_width = 2 * MIN_BAND_FRACTION * sample_rate
        max_offset = sample_rate / 2 - min_width
        centre = min(max((low + high) / 2, -max_offset), max_offset)
        half_width = max(min(width / 2, max_offset - abs(centre)), 0.75 * min_width)
        self._tuner = Tuner(sample_rate, (centre - half_width, centre + half_width))
        self._resampler = Resampler(output_rate / self._tuner.output_rate)
        self.offset_hz = self._tuner.centre_hz

    def push(self, samples: Samples) -> Samples:
        return self._resampler.push(self._tuner.push(samples))

    def flush(self) -> Samples:
        return np.concatenate([self._resampler.push(self._tuner.flush()), self._resampler.flush()])
