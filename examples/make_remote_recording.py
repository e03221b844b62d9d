"""Write remote_433.92M_250k.cu8: a generated remote control, as an RTL-SDR would record it."""

import numpy as np

RATE, OFFSET_HZ, CHIP_SAMPLES = 250_000, 38_000, 100
CODE, BIT_COUNT, REPEATS = 0xC0FFEE42, 32, 4

bits = [int(bit) for bit in f"{CODE:0{BIT_COUNT}b}"]
packet = np.ravel([[1, 0, 0, 0] if bit else [1, 1, 1, 0] for bit in bits])
chips = np.pad(np.tile(np.pad(packet, (0, 24)), REPEATS), 300)
envelope = 0.5 * chips.repeat(CHIP_SAMPLES)
samples = envelope * np.exp(2j * np.pi * OFFSET_HZ / RATE * np.arange(len(envelope)))
values = samples.view(float) + np.random.default_rng(0).normal(0, 0.03, 2 * len(samples))
np.rint(127.5 + 127.5 * values).astype(np.uint8).tofile("remote_433.92M_250k.cu8")
