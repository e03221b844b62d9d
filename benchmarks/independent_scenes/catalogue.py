"""One scene generator for each test case. SNRs are in each signal's nominal band."""

import zlib
from collections.abc import Callable, Sequence

import numpy as np

from independent_scenes.modulators import (
    Modulator,
    create_am,
    create_fsk,
    create_linear,
    create_nbfm,
    create_ofdm,
    create_ook,
    create_wbfm,
)
from independent_scenes.receiver import Interval, Scene, SceneBuilder

Generator = np.random.Generator
_DIGITAL_KINDS = ("BPSK", "QPSK", "8PSK", "QAM16", "GFSK", "GMSK", "4FSK", "OOK", "OFDM")
_PACKET_KINDS = ("BPSK", "QPSK", "GFSK", "GMSK")


def create_digital(rng: Generator, kind: str, bandwidth_hz: float) -> Modulator:
    """Return a modulator of `kind`, one of _DIGITAL_KINDS, with random shaping parameters."""
    if kind == "OOK":
        return create_ook(bandwidth_hz / 4, rng.random() < 0.5)
    if kind == "OFDM":
        return create_ofdm(bandwidth_hz, int(rng.choice([64, 128, 256])))
    if kind in ("GFSK", "GMSK", "4FSK"):
        tone_span = {"GFSK": rng.uniform(0.7, 2), "GMSK": 0.5, "4FSK": rng.uniform(0.8, 1.5)}[kind]
        symbol_rate = bandwidth_hz / (tone_span + 0.6)
        return create_fsk(symbol_rate, tone_span * symbol_rate / 2, 0.5, 4 if kind == "4FSK" else 2)
    rolloff = rng.uniform(0.2, 0.5)
    return create_linear(kind, bandwidth_hz / (1 + rolloff), rolloff)


def draw_digital(rng: Generator, kinds: Sequence[str], bandwidth_hz: Interval) -> Modulator:
    return create_digital(rng, str(rng.choice(kinds)), rng.uniform(*bandwidth_hz))


def draw_nbfm(rng: Generator) -> Modulator:
    return create_nbfm(2500, rng.uniform(67, 250) if rng.random() < 0.5 else None)


def draw_centres(builder: SceneBuilder, channel_count: int) -> np.ndarray:
    """Return shuffled centres of equal channels over 85% of the band, each with 10% jitter."""
    positions = builder.rng.permutation(channel_count) + 0.5
    positions += builder.rng.uniform(-0.1, 0.1, channel_count)
    return (positions / channel_count - 0.5) * 0.85 * builder.sample_rate


def draw_bursts(builder: SceneBuilder, burst_s: Interval, gap_s: Interval) -> list[Interval]:
    """Return whole bursts, with durations drawn from `burst_s` and gaps from `gap_s`."""
    bursts, start_s = [], builder.rng.uniform(0.005, gap_s[1])
    while (stop_s := start_s + builder.rng.uniform(*burst_s)) < builder.duration_s:
        bursts.append((start_s, stop_s))
        start_s = stop_s + builder.rng.uniform(*gap_s)
    return bursts


def repeat_bursts(start_s: float, stop_s: float, burst_s: float, period_s: float) -> list[Interval]:
    return [(time_s, time_s + burst_s) for time_s in np.arange(start_s, stop_s - burst_s, period_s)]


def create_mixed_band(rng: Generator, snr_db: Interval) -> SceneBuilder:
    """Return 1.5 s at 2.4 MS/s with ten transmitters of every family; three send packets."""
    builder = SceneBuilder(rng, 2.4e6, 1.5)
    modulators = [
        create_digital(rng, kind, rng.uniform(25e3, 120e3))
        for kind in ("BPSK", "GFSK", "OOK", "QPSK", "QAM16", "4FSK", "OFDM")
    ]
    modulators += [draw_nbfm(rng), create_am(), create_wbfm(is_talk=False)]
    for index, centre_hz in enumerate(draw_centres(builder, len(modulators))):
        bursts = draw_bursts(builder, (0.02, 0.1), (0.2, 0.5)) if index < 3 else None
        builder.add_transmitter(modulators[index], centre_hz, rng.uniform(*snr_db), bursts)
    return builder


def generate_packet_trains(rng: Generator) -> Scene:
    """Two sensors with separate packets, and two whose repeats are under 40 ms apart."""
    builder = SceneBuilder(rng, 250e3, 2)
    symbol_rate = rng.uniform(4e3, 10e3)
    fsk = create_fsk(symbol_rate, rng.uniform(0.5, 1) * symbol_rate, preamble_length=32)
    ook = [create_ook(rng.uniform(2e3, 5e3), is_manchester) for is_manchester in (True, False)]
    transmitters = [
        (fsk, draw_bursts(builder, (0.01, 0.025), (0.06, 0.12))),
        (ook[0], draw_bursts(builder, (0.04, 0.08), (0.1, 0.4))),
        (ook[1], repeat_bursts(rng.uniform(0.1, 0.6), rng.uniform(1.2, 1.9), 0.05, 0.065)),
        (
            draw_digital(rng, _PACKET_KINDS, (20e3, 30e3)),
            repeat_bursts(rng.uniform(0.1, 0.6), rng.uniform(1.2, 1.9), 0.015, 0.04),
        ),
    ]
    for (modulator, bursts), centre_hz in zip(transmitters, draw_centres(builder, 4), strict=True):
        builder.add_transmitter(modulator, centre_hz, rng.uniform(15, 32), bursts)
    builder.add_spurs()
    return builder.build()


def generate_1ms_bursts(rng: Generator) -> Scene:
    """Three transmitters of 1 ms bursts, each with 150 to 500 symbols."""
    builder = SceneBuilder(rng, 2.4e6, 1.5)
    for centre_hz in draw_centres(builder, 3):
        modulator = draw_digital(rng, _PACKET_KINDS, (400e3, 550e3))
        bursts = draw_bursts(builder, (0.001, 0.001), (0.1, 0.35))
        builder.add_transmitter(modulator, centre_hz, rng.uniform(15, 25), bursts)
    return builder.build()


def generate_200_bursts_per_second(rng: Generator) -> Scene:
    """About 190 separate bursts of 3 to 6 ms on 16 channels, and one train of 200 a second."""
    builder = SceneBuilder(rng, 2.4e6, 1)
    for index, centre_hz in enumerate(draw_centres(builder, 17)):
        if index:
            bursts = draw_bursts(builder, (0.003, 0.006), (0.06, 0.1))
        else:
            bursts = repeat_bursts(rng.uniform(0, 0.005), 1, 0.002, 0.005)
        modulator = draw_digital(rng, _PACKET_KINDS, (60e3, 90e3))
        builder.add_transmitter(modulator, centre_hz, rng.uniform(15, 25), bursts)
    return builder.build()


def generate_tdma(rng: Generator) -> Scene:
    """Carriers with synchronous slots, and so correlated envelopes: GSM, DMR and TETRA timing."""
    builder = SceneBuilder(rng, 2.4e6, 1.2)
    centres_hz = iter(draw_centres(builder, 7))
    for modulator, carrier_count, burst_s, period_s in [
        (create_fsk(270_833, 67_708, 0.3), 3, 0.000546 + 0.000577 * rng.integers(3), 0.004615),
        (create_fsk(4800, 1944, 0.6, 4), 2, 0.0275, 0.06),
        (create_linear("PI4QPSK", 18_000), 2, 0.0283, 0.0567),
    ]:
        bursts = repeat_bursts(rng.uniform(0, period_s), builder.duration_s, burst_s, period_s)
        for _ in range(carrier_count):
            builder.add_transmitter(modulator, next(centres_hz), rng.uniform(15, 28), bursts)
    return builder.build()


def generate_alternating_transmitters(rng: Generator) -> Scene:
    """Two transmitters alternate with gaps of 60 ms or more: in one band, and in adjacent bands."""
    builder = SceneBuilder(rng, 1.024e6, 2)
    pairs = [
        ([draw_nbfm(rng), draw_nbfm(rng)], 300, (0.5, 0.8)),
        ([create_digital(rng, kind, 60e3) for kind in ("GFSK", "QPSK")], 2e3, (0.1, 0.25)),
        ([create_digital(rng, "GMSK", 40e3)] * 2, 60e3, (0.1, 0.25)),
    ]
    for (pair, offset_hz, burst_s), centre_hz in zip(pairs, draw_centres(builder, 3), strict=True):
        bursts = draw_bursts(builder, burst_s, (0.06, 0.12))
        for index, modulator in enumerate(pair):
            frequency_hz = centre_hz + index * offset_hz
            builder.add_transmitter(modulator, frequency_hz, rng.uniform(14, 30), bursts[index::2])
    return builder.build()


def generate_weak_beside_strong(rng: Generator) -> Scene:
    """Signals at 12 to 15 dB, a guard band of 3 to 15 kHz from others at 45 to 55 dB."""
    builder = SceneBuilder(rng, 2e6, 1.2)
    for centre_hz in draw_centres(builder, 3):
        strong = draw_digital(rng, ("BPSK", "QPSK", "QAM16"), (80e3, 200e3))
        builder.add_transmitter(strong, centre_hz, rng.uniform(45, 55))
        for side in (-1, 1):
            weak = draw_digital(rng, _PACKET_KINDS, (15e3, 50e3))
            offset_hz = (strong.bandwidth_hz + weak.bandwidth_hz) / 2 + rng.uniform(3e3, 15e3)
            builder.add_transmitter(weak, centre_hz + side * offset_hz, rng.uniform(12, 15))
    return builder.build(is_8_bit=False)


def generate_120_channels(rng: Generator) -> Scene:
    """Every channel of a 25 kHz raster is occupied."""
    builder = SceneBuilder(rng, 3.6e6, 1)
    offset_hz = rng.uniform(-3e3, 3e3)
    for index in range(120):
        modulator = draw_digital(rng, (*_PACKET_KINDS, "4FSK"), (14e3, 21e3))
        builder.add_transmitter(modulator, (index - 59.5) * 25e3 + offset_hz, rng.uniform(15, 25))
    return builder.build(is_8_bit=False)


def generate_unshaped_fsk(rng: Generator) -> Scene:
    """Rectangular-pulse FSK at 35 dB, with modulation indices of 1 to 30 as sensors have."""
    builder = SceneBuilder(rng, 1.024e6, 1.5)
    parameter_ranges = [((8e3, 20e3), (1, 2)), ((4e3, 10e3), (3, 8)), ((1e3, 3e3), (15, 30))]
    for index, centre_hz in enumerate(draw_centres(builder, 3)):
        symbol_rate, modulation_index = (rng.uniform(*limits) for limits in parameter_ranges[index])
        modulator = create_fsk(symbol_rate, modulation_index * symbol_rate / 2, preamble_length=32)
        burst_s = (120 / symbol_rate, 300 / symbol_rate)
        bursts = draw_bursts(builder, burst_s, (0.15, 0.35)) if index else None
        builder.add_transmitter(modulator, centre_hz, 35, bursts)
    return builder.build()


def generate_fm_band(rng: Generator) -> Scene:
    """20 stations 200 to 600 kHz apart; every second one is a talk station."""
    builder = SceneBuilder(rng, 10e6, 1)
    centres_hz = np.cumsum(rng.permutation([200e3] * 3 + [400e3] * 11 + [600e3] * 6))
    centres_hz -= (centres_hz[0] + centres_hz[-1]) // 400e3 * 200e3 + 100e3
    for index, centre_hz in enumerate(centres_hz):
        builder.add_transmitter(create_wbfm(index % 2 == 0), centre_hz, rng.uniform(15, 35))
    return builder.build()


def generate_12k5_raster(rng: Generator) -> Scene:
    """FM voice, C4FM and π/4 QPSK on 14 of 16 adjacent channels, at 12 to 42 dB."""
    builder = SceneBuilder(rng, 250e3, 2)
    offset_hz = rng.uniform(-2e3, 2e3)
    for index, channel in enumerate(rng.permutation(16)[:14]):
        digital = (
            create_linear("PI4QPSK", 6000, 0.2) if index == 1 else create_fsk(4800, 1800, 0.6, 4)
        )
        modulator = digital if index % 2 else draw_nbfm(rng)
        centre_hz = (channel - 7.5) * 12.5e3 + offset_hz
        builder.add_transmitter(modulator, centre_hz, rng.uniform(12, 42))
    return builder.build(is_8_bit=False)


def generate_airband(rng: Generator) -> Scene:
    """Push-to-talk AM, and two continuous broadcasts, in pairs 8.33 or 25 kHz apart."""
    builder = SceneBuilder(rng, 2.048e6, 2)
    for pair_index, channel in enumerate(rng.permutation(22)[:4]):
        for offset_hz in (0, rng.choice([25e3 / 3, 25e3])):
            bursts = [(rng.uniform(0.05, 0.5), rng.uniform(1.4, 1.95))] if pair_index else None
            centre_hz = (channel - 10.5) * 75e3 + offset_hz + rng.uniform(-300, 300)
            modulator = create_am(rng.uniform(0.5, 0.95))
            builder.add_transmitter(modulator, centre_hz, rng.uniform(15, 40), bursts)
    builder.add_spurs()
    return builder.build()


def generate_am_at_0hz(rng: Generator) -> Scene:
    """AM whose carrier coincides with the receiver's DC offset, and nothing else."""
    builder = SceneBuilder(rng, 250e3, 2)
    builder.add_transmitter(create_am(rng.uniform(0.5, 0.95)), 0, rng.uniform(22, 35))
    return builder.build()


def generate_band_edge(rng: Generator) -> Scene:
    """One signal with 20 to 45% of its band past an edge; then one that touches the other edge."""
    builder = SceneBuilder(rng, 2.4e6, 1.5)
    side = rng.choice([-1, 1])
    for sign, outside_fraction, burst in [
        (side, rng.uniform(0.2, 0.45), (0.0, rng.uniform(0.6, 0.7))),
        (-side, 0.0, (rng.uniform(0.8, 0.9), 1.5)),
    ]:
        modulator = draw_digital(rng, _PACKET_KINDS, (50e3, 200e3))
        centre_hz = sign * (1.2e6 + (outside_fraction - 0.5) * modulator.bandwidth_hz)
        builder.add_transmitter(modulator, centre_hz, rng.uniform(20, 28), [burst])
    return builder.build()


def generate_doppler_drift(rng: Generator) -> Scene:
    """Linear drifts of 0.5 to 5 kHz/s (low orbit, S to X band): up to 2.5 bandwidths in all."""
    builder = SceneBuilder(rng, 250e3, 2)
    transmitters = [
        (create_linear("BPSK", 1200), (500, 2000)),
        (create_fsk(4800, 1200, 0.5), (2000, 5000)),
        (create_linear("QPSK", 9600), (2000, 5000)),
        (draw_nbfm(rng), (500, 2000)),
    ]
    for (modulator, drift), centre_hz in zip(transmitters, draw_centres(builder, 4), strict=True):
        drift_hz_per_s = rng.choice([-1, 1]) * rng.uniform(*drift)
        builder.add_transmitter(modulator, centre_hz, rng.uniform(15, 25), None, drift_hz_per_s)
    builder.add_spurs()
    return builder.build()


def generate_iq_images(rng: Generator) -> Scene:
    """Signals at 42 to 52 dB, whose I/Q images at -30 dB are well above the noise."""
    builder = SceneBuilder(rng, 2e6, 1.2)
    modulators = [create_digital(rng, kind, rng.uniform(30e3, 80e3)) for kind in ("GFSK", "QPSK")]
    modulators += [create_digital(rng, "BPSK", rng.uniform(30e3, 80e3)), draw_nbfm(rng)]
    for index, channel in enumerate(rng.permutation(4)):
        centre_hz = rng.choice([-1, 1]) * (150e3 + 200e3 * channel + rng.uniform(-30e3, 30e3))
        bursts = None if index else draw_bursts(builder, (0.15, 0.3), (0.15, 0.3))
        builder.add_transmitter(modulators[index], centre_hz, rng.uniform(42, 52), bursts)
    samples = builder.mix_samples()
    samples += 10 ** (-30 / 20) * np.exp(2j * np.pi * rng.random()) * samples.conj()
    return builder.build(samples, is_8_bit=False)


def generate_gain_steps(rng: Generator) -> Scene:
    """The receiver's gain steps down and up by 6 to 12 dB, for signals and noise alike."""
    builder = create_mixed_band(rng, (15, 22))
    samples = builder.mix_samples()
    for start_s, stop_s in draw_bursts(builder, (0.15, 0.35), (0.15, 0.35)):
        start, stop = round(start_s * builder.sample_rate), round(stop_s * builder.sample_rate)
        samples[start:stop] *= 10 ** (-rng.uniform(6, 12) / 20)
    return builder.build(samples)


def generate_impulses(rng: Generator) -> Scene:
    """40 impulses a second, 20 to 30 dB above the noise, with time constants of 1 to 20 µs."""
    builder = create_mixed_band(rng, (15, 22))
    samples = builder.mix_samples()
    time_s = np.arange(256) / builder.sample_rate
    for start in rng.integers(0, len(samples) - len(time_s), round(40 * builder.duration_s)):
        envelope = 10 ** (rng.uniform(20, 30) / 20) * np.exp(-time_s / rng.uniform(1e-6, 20e-6))
        samples[start : start + len(time_s)] += envelope * np.exp(2j * np.pi * rng.random(256))
    return builder.build(samples)


def generate_all_at_6db(rng: Generator) -> Scene:
    """Ten transmitters of every family, each at 6 dB."""
    return create_mixed_band(rng, (6, 6)).build()


SCENE_GENERATORS: dict[str, Callable[[Generator], Scene]] = {
    generate.__name__.removeprefix("generate_"): generate
    for generate in (
        generate_packet_trains,
        generate_1ms_bursts,
        generate_200_bursts_per_second,
        generate_tdma,
        generate_alternating_transmitters,
        generate_weak_beside_strong,
        generate_120_channels,
        generate_unshaped_fsk,
        generate_fm_band,
        generate_12k5_raster,
        generate_airband,
        generate_am_at_0hz,
        generate_band_edge,
        generate_doppler_drift,
        generate_iq_images,
        generate_gain_steps,
        generate_impulses,
        generate_all_at_6db,
    )
}


def generate_scene(name: str, seed: int) -> Scene:
    return SCENE_GENERATORS[name](np.random.default_rng([seed, zlib.crc32(name.encode())]))
