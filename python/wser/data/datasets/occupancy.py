"""A dataset's occupancy: the fraction of the sample rate that its signals fill."""

import re

import numpy as np

from wser.data.datasets.dataset import Dataset

_LINEAR_MODULATION = re.compile(r"psk|qam|pam", re.IGNORECASE)
_MIN_SNR_DB = 6
_MIN_FRAME_COUNT, _MAX_FRAME_COUNT = 20, 512
_FFT_SIZE = 128
# Of root-raised-cosine pulses with a roll-off of 0.35, in multiples of the symbol rate.
_OCCUPIED_BANDWIDTH, _EQUIVALENT_BANDWIDTH = 1.17, 1 / (1 - 0.35 / 4)
_MAX_OCCUPANCY_RATIO = 1.2  # more than the usual roll-offs differ by


def get_occupancy(dataset: Dataset) -> float | None:
    """Return the stored occupancy, else an estimate from the PSK, QAM and PAM frames, else None.

    The estimate assumes an integer number of samples per symbol, as the public datasets have.
    """
    if "occupancy" in dataset.attributes:
        return float(dataset.attributes["occupancy"])
    classes = [name for name in dataset.classes if _LINEAR_MODULATION.search(name)]
    rows = dataset.select_rows(snr_db=(_MIN_SNR_DB, np.inf), classes=classes)
    if len(rows) < _MIN_FRAME_COUNT or dataset.frame_length < _FFT_SIZE:
        return None
    rows = rows[:: -(-len(rows) // _MAX_FRAME_COUNT)]
    frames = dataset.read(rows).iq[:, :_FFT_SIZE].astype(np.complex128)
    frames = frames[np.isfinite(frames).all(1)]
    # Without the mean, which would put a spectral line at 0 Hz.
    windowed = (frames - frames.mean(1, keepdims=True)) * np.hamming(_FFT_SIZE)
    spectra = np.abs(np.fft.fft(windowed)) ** 2
    psd = (spectra / spectra.sum(1, keepdims=True).clip(1e-300)).sum(0)
    psd -= np.percentile(psd, 10)  # the noise floor
    if not psd.any():
        return None
    equivalent_bandwidth = psd.sum() ** 2 / (_FFT_SIZE * (psd**2).sum())
    if equivalent_bandwidth < 1 / _FFT_SIZE:
        return None
    samples_per_symbol = round(_EQUIVALENT_BANDWIDTH / equivalent_bandwidth)
    return min(1.0, _OCCUPIED_BANDWIDTH / samples_per_symbol)


def describe_occupancy_mismatch(data_occupancy: float | None, model_occupancy: float) -> str | None:
    """Return a warning if the data has other samples per symbol than the model, else None."""
    if not data_occupancy:
        return None
    ratio = model_occupancy / data_occupancy
    if 1 / _MAX_OCCUPANCY_RATIO <= ratio <= _MAX_OCCUPANCY_RATIO:
        return None
    return (
        f"the data has {ratio:.2g} times the samples per symbol that the model expects "
        f"(occupancy {data_occupancy:.3g}, not {model_occupancy:.3g})"
    )
