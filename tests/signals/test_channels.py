"""The channel, against GNU Radio's fader and closed forms, as batches and as a stream."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
from scipy.special import j0

from wser.data.datasets import open_dataset
from wser.recipes import load_recipe
from wser.signals.channels.fading import Channel
from wser.signals.channels.recipe import ChannelRecipe
from wser.signals.channels.rml22_model import FADING_GAIN
from wser.signals.channels.stream import ChannelStream, StreamSettings
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import DataRecipe, FrameSource

RML22 = ChannelRecipe()
FADING_ONLY = ChannelRecipe(carrier_offset_hz=0, phase_walk=False)
IDEAL = replace(FADING_ONLY, fading=False, random_phase=False, true_snr=True)


def compute_power(signal):
    return float(np.mean(np.abs(signal) ** 2))


def to_db(ratio):
    return 10 * np.log10(ratio)


def apply_channels(recipe, rate, signal, count, label=""):
    """Return one signal through `count` channels."""
    rng = RandomGenerator(5)
    channel, length = Channel.draw_random(recipe, rate, rng, count, label), len(signal)
    transmitted = torch.from_numpy(
        np.pad(signal.astype(np.complex64), channel.get_margins(length), "wrap")
    )
    return channel(
        transmitted.expand(count, -1), length, channel.draw_phase_walk(rng, length)
    ).numpy()


def apply_channel_stream(
    signal, recipe=IDEAL, rate=30_000, snr_db=10, split_indices=(), **settings
):
    stream = ChannelStream(StreamSettings(recipe, rate, snr_db, **settings))
    parts = np.split(signal.astype(np.complex64), split_indices)
    chunks = [chunk for part in parts for chunk in stream.push(part, part is parts[-1])]
    return [np.concatenate(column) for column in zip(*(value[:2] for value in chunks), strict=True)]


def make_tone(cycles_per_sample, length):
    return np.exp(2j * np.pi * cycles_per_sample * np.arange(length))


@pytest.fixture
def gnu_radio_fader():
    """Return a function that applies `channels.selective_fading_model` with the ETU paths."""
    gr = pytest.importorskip("gnuradio.gr")
    from gnuradio import blocks, channels

    def fade(rate, doppler_hz, signal, count):
        delays = [value * 1e-6 * rate for value in (0, 0.05, 0.12, 0.2, 0.23, 0.5, 1.6, 2.3, 5)]
        gains = [10 ** (value / 20) for value in (-1, -1, -1, 0, 0, 0, -3, -5, -7)]
        faded = []
        for seed in range(0, 100 * count, 100):
            top, sink = gr.top_block(), blocks.vector_sink_c()
            fader = channels.selective_fading_model(
                8, doppler_hz / rate, False, 4, seed, delays, gains, 8
            )
            top.connect(blocks.vector_source_c(signal.tolist()), fader, sink)
            top.run()
            faded.append(sink.data())
        return np.array(faded)

    return fade


def test_power_and_doppler_spectrum_match_gnu_radio(gnu_radio_fader):
    reference_output = gnu_radio_fader(30_000, 70, np.ones(8192), 30)
    actual = FADING_GAIN * apply_channels(FADING_ONLY, 30_000, np.ones(8192), 100)
    assert to_db(compute_power(actual) / compute_power(reference_output)) == pytest.approx(
        0, abs=0.5
    )
    frequency, spreads = np.fft.fftfreq(8192, 1 / 30_000), []
    for faded in (actual, reference_output):
        density = (np.abs(np.fft.fft(faded * np.hanning(8192))) ** 2).sum(0)
        assert density[np.abs(frequency) < 80].sum() > 0.99 * density.sum()
        spreads.append(np.sqrt(np.average(np.minimum(frequency**2, 80**2), weights=density)))
    assert spreads == pytest.approx([70 / np.sqrt(2)] * 2, rel=0.05)


def test_delay_profile_matches_gnu_radio(gnu_radio_fader):
    impulses, recipe = np.tile(np.eye(16)[0], 512), replace(FADING_ONLY, doppler_hz=5000)
    actual, reference_output = (
        (np.abs(faded.reshape(-1, 16)[:, :6]) ** 2).mean(0)
        for faded in (
            apply_channels(recipe, 1e6, impulses, 50),
            gnu_radio_fader(1e6, 5000, impulses, 20),
        )
    )
    assert to_db(actual / actual.sum()) == pytest.approx(
        to_db(reference_output / reference_output.sum()), abs=1
    )


def test_fading_is_rayleigh_with_clarkes_correlation():
    faded = apply_channels(FADING_ONLY, 30_000, np.ones(400), 4000)
    lags = np.arange(0, 400, 40)
    correlation = (faded[:, lags] * faded[:, :1].conj()).mean(0) / compute_power(faded[:, 0])
    assert correlation == pytest.approx(j0(2 * np.pi * 70 / 30_000 * lags), abs=0.05)
    assert np.mean(np.abs(faded) ** 2 < 0.1) == pytest.approx(1 - np.exp(-0.1), abs=0.01)


def test_rician_gain_has_the_theoretical_mean_and_variance():
    recipe = replace(FADING_ONLY, path_delays_us=(0,), path_gains_db=(3,), rician_k=4)
    gains = np.abs(apply_channels(recipe, 30_000, np.ones(2), 20_000)) ** 2
    assert (gains.mean(), gains.var()) == pytest.approx((1, (2 * 4 + 1) / 5**2), abs=0.02)


def test_paths_keep_their_delays_at_a_high_rate():
    recipe = replace(FADING_ONLY, true_snr=True)
    profile = (np.abs(apply_channels(recipe, 100e6, np.eye(520)[0], 500)) ** 2).mean(0)
    expected = 10 ** (np.array(recipe.path_gains_db) / 10)
    taps = [0, 5, 12, 20, 23, 50, 160, 230, 500]
    assert profile[taps] == pytest.approx(expected / expected.sum(), rel=0.15)
    assert profile.sum() == pytest.approx(profile[taps].sum(), rel=1e-3)


@pytest.mark.parametrize(("label", "end"), [("BPSK", 14_800), ("QAM64", 2467)])
def test_rml22s_phase_walk_grows_with_the_class_stream(label, end):
    steps = np.diff(
        np.unwrap(
            np.angle(
                apply_channels(replace(RML22, fading=False), 30_000, np.ones(128), 3000, label)
            )
        )
    )
    index = np.arange(1000, end)
    assert steps.std(1).mean() == pytest.approx(2 * np.pi * 0.01 * index.mean() / 30_000, rel=0.03)
    offsets_hz = steps.mean(1) * 30_000 / (2 * np.pi)
    assert np.percentile(offsets_hz, [10, 50, 90]) == pytest.approx([-400, 0, 400], abs=25)


def test_rml22s_phase_walk_stays_small_on_a_long_stream():
    clean = apply_channel_stream(
        np.ones(400_000), replace(RML22, fading=False, carrier_offset_hz=0)
    )[1]
    steps = np.angle(clean[1:] * clean[:-1].conj())
    assert steps[-13_800:].std() == pytest.approx(steps[:13_800].std(), rel=0.05)


def test_the_channel_is_exact_after_hours():
    samples = 10 * 3600 * 2_400_000
    recipe = replace(IDEAL, carrier_offset_hz=123_457)
    channel = Channel.draw_random(recipe, 2.4e6, RandomGenerator(0), 1).to_float64()
    channel = replace(
        channel, carrier_offset_fraction=torch.ones(1, 1, dtype=torch.float64)
    ).advance(samples + 7)
    actual = channel(torch.ones(1, 100 + sum(channel.get_margins(100)), dtype=torch.complex64), 100)
    cycles = [float(Fraction(123_457, 2_400_000) * (samples + 7 + n) % 1) for n in range(100)]
    assert actual[0].numpy() == pytest.approx(np.exp(2j * np.pi * np.array(cycles)), abs=1e-4)


@pytest.mark.parametrize("ppm", [0, 1000, -730])
def test_clock_and_carrier_offsets_shift_a_tone(ppm):
    recipe = replace(IDEAL, clock_offset_ppm=ppm, carrier_offset_hz=-300)
    clean, step = apply_channel_stream(make_tone(0.2, 100_000), recipe)[1], 1 + ppm * 1e-6
    assert len(clean) == pytest.approx(100_000 / step, abs=1)
    assert np.abs(clean - make_tone(0.2 * step - 0.01, len(clean)))[10:-10].max() < 0.005


def test_phase_noise_has_its_line_width():
    clean = apply_channel_stream(np.ones(50_000), replace(IDEAL, phase_noise_hz=20))[1]
    steps = np.angle(clean[1:] * clean[:-1].conj())
    assert steps.var() == pytest.approx(2 * np.pi * 20 / 30_000, rel=0.03)


def test_fading_is_continuous_across_chunks():
    clean = apply_channel_stream(np.ones(60_000), replace(FADING_ONLY, true_snr=True))[1][10:-10]
    assert np.abs(np.diff(clean)).max() < 4 * 2 * np.pi * 70 / 30_000


def test_a_stream_is_independent_of_chunk_sizes(rng):
    recipe = replace(RML22, clock_offset_ppm=400, true_snr=True)
    signal = make_tone(0.1, 20_000) * rng.uniform(0, 2, 20_000)
    expected = apply_channel_stream(signal, recipe)
    for _ in range(3):
        assert np.array_equal(
            apply_channel_stream(
                signal, recipe, split_indices=np.sort(rng.integers(0, 20_000, 30))
            ),
            expected,
        )


@pytest.mark.parametrize(
    ("rate", "level"), [(200, 1e-9), (48_000, 1), (2.4e6, 3e4), (61.44e6, 0.01)]
)
def test_a_stream_has_its_true_snr_at_any_rate_and_level(rate, level):
    recipe = replace(FADING_ONLY, true_snr=True, doppler_hz=rate / 50)
    noisy, clean = apply_channel_stream(level * make_tone(0.1, 30_000), recipe, rate, snr_db=7)
    assert to_db(compute_power(clean) / compute_power(noisy - clean)) == pytest.approx(7, abs=0.3)


def test_noise_power_is_unchanged_by_a_pause_and_a_nan():
    signal = np.concatenate([np.full(5000, 3.0), [np.nan], np.zeros(300_000)])
    assert compute_power(apply_channel_stream(signal, snr_db=0)[0][-10_000:]) == pytest.approx(
        9, rel=0.05
    )


@pytest.mark.parametrize("name", ["rml22", "rml2016-like", "rml2018-like"])
def test_noisy_minus_clean_has_the_stated_power_in_every_class(name):
    recipe = load_recipe(DataRecipe, name)
    source, snr_db = FrameSource(recipe), torch.full((2**15 // recipe.frame_length, 1), 6.0)
    for label in range(len(recipe.classes)):
        iq, clean = (
            value.numpy()
            for value in source.generate_class_frames(label, RandomGenerator(label), snr_db)[:2]
        )
        assert to_db(compute_power(iq - clean)) == pytest.approx(-6, abs=0.1)
        if recipe.channel.true_snr:
            assert (np.abs(clean) ** 2).mean(1) == pytest.approx(1, rel=1e-3)
        else:
            assert to_db(compute_power(clean)) == pytest.approx(7, abs=1.2)


def test_free_timing_gives_uniform_timing_offsets():
    def measure_timing_offset(recipe):
        clean = apply_channels(recipe, 30_000, np.exp(0.5j * np.pi * np.arange(8)), 500)
        return np.angle(clean[:, 0]) / (0.5 * np.pi)

    assert np.abs(measure_timing_offset(IDEAL)).max() < 1e-4
    free = measure_timing_offset(replace(IDEAL, free_timing=True))
    assert np.percentile(free, [10, 50, 90]) == pytest.approx([-0.4, 0, 0.4], abs=0.05)


def test_digital_classes_have_the_reference_frames_spectra(reference_file):
    def compute_spectrum(frames):
        density = np.abs(np.fft.fft(frames * np.hanning(128))) ** 2
        return to_db((density / density.sum(1, keepdims=True)).reshape(-1, 8, 16).mean((0, 2)))

    recipe, reference = load_recipe(DataRecipe, "rml22"), open_dataset(reference_file)
    for label, name in enumerate(recipe.classes[:8]):
        reference_output = reference.read(reference.select_rows(snr_db=(-6, 14), classes=[name]))
        actual = FrameSource(recipe).generate_class_frames(
            label, RandomGenerator(0), torch.from_numpy(reference_output.snr_db)[:, None]
        )
        assert compute_spectrum(actual.iq.numpy()) == pytest.approx(
            compute_spectrum(reference_output.iq), abs=0.7
        ), name
