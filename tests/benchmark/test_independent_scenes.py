"""The ground truth of the benchmark scenes agrees with their samples."""

import numpy as np
import pytest
from independent_scenes import modulators
from independent_scenes.receiver import SceneBuilder, merge_bursts
from scipy import signal


def test_bursts_merge_only_across_gaps_under_40_ms():
    bursts = [(0.139, 0.2), (0.0, 0.1), (0.241, 0.3)]
    assert merge_bursts(bursts) == [(0.0, 0.2), (0.241, 0.3)]


@pytest.mark.parametrize(
    "modulator",
    [
        modulators.create_linear("QAM16", 10e3),
        modulators.create_fsk(10e3, 2500, 0.5),
        modulators.create_fsk(2e3, 10e3),
        modulators.create_ook(4e3),
        modulators.create_ofdm(20e3),
    ],
    ids=["QAM16", "GMSK", "2FSK", "OOK", "OFDM"],
)
def test_burst_has_the_specified_snr_band_and_interval(modulator):
    builder = SceneBuilder(np.random.default_rng(0), 250e3, 1)
    builder.add_transmitter(modulator, -40e3, 20, [(0.25, 0.5)])
    builder.add_transmitter(modulators.create_carrier(), 80e3, 70)
    scene = builder.build(is_8_bit=False)
    truth = scene.signals[0]
    frequencies_hz, times_s, density = signal.spectrogram(
        scene.samples, 250e3, "blackmanharris", 1024, detrend=False, return_onesided=False
    )
    in_band = (frequencies_hz > truth.f_low_hz) & (frequencies_hz < truth.f_high_hz)
    power = density[in_band].sum(axis=0)
    is_on = (times_s > truth.start_s) & (times_s < truth.stop_s)
    snr_db = 10 * np.log10(power[is_on].mean() / np.median(power[~is_on]) - 1)
    assert snr_db == pytest.approx(20, abs=0.5)
