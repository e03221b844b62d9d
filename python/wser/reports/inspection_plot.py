"""One emission's spectrogram, envelope, instantaneous frequency, and constellation or eye."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from scipy import signal

from wser.analysis.excerpt import Array, Excerpt, smooth
from wser.analysis.inspection import Inspection
from wser.analysis.runs import demodulate_frequency
from wser.analysis.symbols import recover_constellation, sample_symbols
from wser.emissions.annotations import format_emission_name
from wser.errors import WserError
from wser.reports.figure import create_figure_file

_DETAIL_SYMBOLS, _DETAIL_SAMPLES = 160, 1500  # of the waveforms, with and without a symbol rate
_MAX_SYMBOLS, _MAX_EYE_TRACES = 4000, 400
_MAX_COLUMNS, _MIN_SAMPLES = 1200, 16


def _draw_spectrogram(axes: Axes, samples: Array, rate: float, start_ms: float) -> None:
    bins = int(np.clip(2 ** round(np.log2(len(samples)) / 2 - 0.5), 2, 512))
    hop = max(1, bins // 4, len(samples) // _MAX_COLUMNS)
    frames = np.lib.stride_tricks.sliding_window_view(samples, bins)[::hop]
    spectra = np.fft.fftshift(np.fft.fft(frames * signal.get_window("hann", bins)), 1)
    levels_db = 20 * np.log10(np.abs(spectra.T) + 1e-12)
    extent = start_ms, start_ms + 1e3 * len(samples) / rate, -rate / 2e3, rate / 2e3
    axes.imshow(levels_db, origin="lower", aspect="auto", extent=extent, vmin=levels_db.max() - 50)
    axes.set(ylim=(-rate / 5e3, rate / 5e3), title="Spectrogram")
    axes.set(xlabel="Time from its start (ms)", ylabel="Offset (kHz)")


def _draw_eye(axes: Axes, values: Array, is_on: Array, period: float) -> None:
    times, _ = sample_symbols((values - values[is_on].mean()) * is_on, period)
    offsets = np.linspace(-1, 1, 41)
    positions = times[:, None] + offsets * period
    is_drawn = np.interp(positions, np.arange(len(values)), is_on, 0, 0).min(1) == 1
    traces = np.interp(positions[is_drawn][:_MAX_EYE_TRACES], np.arange(len(values)), values)
    axes.plot(offsets, traces.T, color="C0", alpha=0.15, linewidth=0.8)
    axes.set(title="Eye", xlabel="Time (symbols)", xlim=(-1, 1))


def plot_inspection(inspection: Inspection, path: Path) -> None:
    emission, body, rate = inspection.emission, inspection.body, inspection.excerpt.sample_rate
    symbol_rate_hz, family = emission["symbol_rate_hz"], emission["family"]
    period = rate / symbol_rate_hz if symbol_rate_hz and family != "css" else 0
    whole = Excerpt(inspection.excerpt.samples[body], rate)
    if np.count_nonzero(whole.samples) < _MIN_SAMPLES:
        raise WserError(f"emission {emission['id']} is too short to plot: choose another with --id")
    excerpt = Excerpt(whole.samples[: round(_MAX_SYMBOLS * period) or None], rate)
    amplitude = smooth(np.abs(excerpt.samples), period / 4)
    frequency_khz = demodulate_frequency(excerpt, period / 2 or 3) * rate / 1e3
    with create_figure_file(path, 12, 7) as figure:
        figure.suptitle(f"Emission {emission['id']}: {format_emission_name(emission)}")
        panels = figure.subplot_mosaic(
            [["spectrogram", "symbols"], ["envelope", "envelope"], ["frequency", "frequency"]],
            width_ratios=(2.2, 1),
            height_ratios=(2.2, 1, 1),
        )
        margin = min(body.start, len(whole.samples) // 20)
        padded = inspection.excerpt.samples[body.start - margin : body.stop + margin]
        _draw_spectrogram(panels["spectrogram"], padded, rate, -1e3 * margin / rate)
        count = min(round(_DETAIL_SYMBOLS * period) or _DETAIL_SAMPLES, len(amplitude))
        times_ms = 1e3 * np.arange(count) / rate
        panels["envelope"].plot(times_ms, amplitude[:count], linewidth=0.8)
        panels["envelope"].set(title="Envelope", ylabel="Amplitude", ylim=(0, None))
        shown_khz = np.where(excerpt.is_on, frequency_khz, np.nan)[:count]
        panels["frequency"].plot(times_ms, shown_khz, linewidth=0.8)
        panels["frequency"].set(title="Instantaneous frequency", ylabel="Offset (kHz)")
        panels["frequency"].set(xlabel="Time from its start (ms)")
        panels["frequency"].sharex(panels["envelope"])
        axes = panels["symbols"]
        if not (period and symbol_rate_hz and excerpt.is_on.any()):
            segment_length = min(512, len(whole.samples))
            axes.psd(whole.samples, NFFT=segment_length, Fs=rate / 1e3)
            axes.locator_params("x", nbins=4)
            axes.set(title="Spectrum", xlabel="Offset (kHz)", ylabel="Density (dB)")
            axes.set(xlim=(-rate / 5e3, rate / 5e3), ylim=(axes.get_ylim()[1] - 60, None))
        elif family == "ook":
            _draw_eye(axes, amplitude, np.ones(len(amplitude), bool), period)
            axes.set(ylabel="Amplitude")
        elif family in ("fsk", "fm", "am"):
            _draw_eye(axes, frequency_khz, excerpt.is_on, period)
            axes.set(ylabel="Offset (kHz)")
        else:
            symbols = recover_constellation(excerpt, symbol_rate_hz)
            axes.plot(symbols.real, symbols.imag, ".", markersize=2, alpha=0.5)
            axes.set(title="Constellation", xlabel="I", ylabel="Q", aspect="equal")
            axes.set(xlim=(-1.8, 1.8), ylim=(-1.8, 1.8))
