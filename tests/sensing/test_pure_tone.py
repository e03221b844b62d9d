import numpy as np
import pytest

from wser.sensing.checks.pure_tone import is_pure_tone

TIME = np.arange(512)


@pytest.mark.parametrize(
    ("amplitude", "depth", "expected"),
    [(10, 0, True), (10**4, 0, True), (100, 0.2, False), (2, 0, False)],
)
def test_only_a_strong_line_without_sidebands_is_a_pure_tone(rng, amplitude, depth, expected):
    for frequency in rng.uniform(-0.5, 0.5, 10):
        signal = (
            amplitude * (1 + depth * np.cos(0.3 * TIME)) * np.exp(2j * np.pi * frequency * TIME)
        )
        noise = rng.standard_normal((len(TIME), 2)) @ [1, 1j] / 2**0.5
        assert is_pure_tone(signal + noise, 1) is expected
