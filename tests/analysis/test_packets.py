"""Known bits at 15 dB, and the constellation."""

import numpy as np
import pytest
from support.packets import (
    add_noise,
    encode_chips,
    hold_symbols,
    measure_width,
    modulate_fsk,
    modulate_psk,
    tune_excerpt,
)

from wser.analysis import packets
from wser.analysis.parameters import measure_parameters
from wser.analysis.symbols import recover_constellation

SNR_DB, SAMPLE_RATE, REPEATS, TRIALS = 15, 250e3, 3, 10


def receive_repeats(rng, burst, gap_length, width, label):
    samples = np.concatenate([np.zeros(gap_length), burst] * REPEATS + [np.zeros(gap_length)])
    noisy = add_noise(rng, samples, SNR_DB, width)
    return tune_excerpt(noisy, SAMPLE_RATE, width * SAMPLE_RATE, label)[0]


def count_right_bits(demodulation, bits):
    """Compare each packet from its first bit, so that a slip makes the rest wrong."""
    return sum(
        packet.repeat_count * sum(map(str.__eq__, packet.data_bits or packet.bits, map(str, bits)))
        for packet in demodulation.packets
    )


def generate_bits(rng):
    return [1, 0] * 8 + [*rng.integers(2, size=63), 1]


@pytest.mark.parametrize("line_code", ["NRZ", "Manchester", "PWM", "PPM"])
def test_ook_bits(rng, line_code):
    right_count = 0
    for _ in range(TRIALS):
        bits, period = generate_bits(rng), rng.uniform(40, 120)
        burst = hold_symbols(encode_chips(bits, line_code), period)
        excerpt = receive_repeats(rng, burst, 5000, rng.uniform(2.5, 6) / period, "OOK")
        demodulation = packets.demodulate_ook(excerpt)
        assert demodulation.line_code == line_code
        right_count += count_right_bits(demodulation, bits)
    assert right_count >= 0.99 * 80 * REPEATS * TRIALS


@pytest.mark.parametrize("line_code", ["NRZ", "Manchester"])
@pytest.mark.parametrize(("index", "bt"), [(0.5, 0.5), (1, 0.5), (5, None)])
def test_fsk_bits(rng, line_code, index, bt):
    right_count = 0
    for _ in range(TRIALS):
        bits, period = generate_bits(rng), rng.uniform(40, 60)
        levels = 2 * np.array(encode_chips(bits, line_code)) - 1
        burst = modulate_fsk(levels, period, index / 2 / period, bt)
        excerpt = receive_repeats(rng, burst, 1500, measure_width(burst), "2FSK")
        rate_hz = measure_parameters(excerpt, "2FSK", SNR_DB).symbol_rate_hz
        demodulation = packets.demodulate_fsk(excerpt, rate_hz)
        assert demodulation.line_code == line_code
        right_count += count_right_bits(demodulation, bits)
    assert right_count >= 0.99 * 80 * REPEATS * TRIALS


def test_4fsk_dibits(rng):
    dibits = rng.integers(4, size=600)
    samples = add_noise(rng, modulate_fsk(np.array([1, 3, -1, -3])[dibits] / 3, 20, 0.04), 25, 0.15)
    excerpt, _ = tune_excerpt(samples, 96e3, 14e3, "4FSK")
    (packet,) = packets.demodulate_4fsk(excerpt, 4800).packets
    assert "".join(f"{dibit:02b}" for dibit in dibits[5:-5]) in packet.bits


def test_hex_starts_at_the_first_bit():
    assert packets.format_hex("000010101") == "0a8"


def test_the_constellation_has_no_frequency_offset(rng):
    samples = modulate_psk(rng, 4, 1500, 8, 0.35) * np.exp(0.004j * np.arange(12_000))
    excerpt, _ = tune_excerpt(add_noise(rng, samples, 25, 0.16), 80e3, 13e3, "QPSK")
    symbols = recover_constellation(excerpt, 10e3)
    nearest = (np.sign(symbols.real) + 1j * np.sign(symbols.imag)) / 2**0.5
    assert np.abs(symbols - nearest).mean() < 0.2
