"""Symbol streams with the structure of packets: preambles, idle patterns and repeats."""

import math

import torch
from torch import Tensor

from wser.signals.modulators.keying import Keying
from wser.signals.random_generator import RandomGenerator


class Packets:
    """The symbols of `length` samples at `rate` symbols a sample, aligned with the bursts."""

    def __init__(self, rng: RandomGenerator, rate: Tensor, length: int, keying: Keying) -> None:
        self._rng, self.count = rng, len(rate)
        self.symbol_count = math.ceil(float(rate.max()) * length) + 3
        self.index = torch.arange(self.symbol_count, device=rng.device)
        _, burst_time = keying.locate((self.index + 0.5) / rate)
        self.index_in_burst = (burst_time * rate).long().clamp(max=self.symbol_count - 1)
        self._progress = burst_time / keying.duration
        self._is_burst = keying.duration < length

    def draw_interval(self, probability: float, max_fraction: float) -> Tensor:
        """Mark up to `max_fraction` of each burst, in one or several runs, in some of the rows."""
        rng, count = self._rng, self.count
        cycles = self._progress * rng.choice((1, 1, 1, 1, 3, 12, 40), count)
        phase = (cycles + rng.uniform(0, 1, count)).frac()
        fraction = rng.log_uniform(0.08, max_fraction, count)
        return rng.bernoulli(probability, count) & (phase < fraction)

    def draw_header(self, probability: float, max_fraction: float) -> Tensor:
        """Mark up to the first `max_fraction` of each burst, in some of the rows."""
        rng, count = self._rng, self.count
        fraction = rng.log_uniform(0.03, max_fraction, count)
        return rng.bernoulli(probability, count) & self._is_burst & (self._progress < fraction)

    def repeat_payload(self, symbols: Tensor, probability: float) -> Tensor:
        """Send the same symbols in every burst, in some of the rows."""
        is_repeated = self._rng.bernoulli(probability, self.count)
        return symbols.gather(1, self.index_in_burst.where(is_repeated, self.index))

    def draw_symbols(self, order: Tensor, pattern_probability: float) -> Tensor:
        """Return indices under `order` [count, 1]: random, but for patterns and runs of zeros."""
        rng, count, index = self._rng, self.count, self.index
        symbols = rng.integers(2**16, count, self.symbol_count) % order
        mostly_zero = symbols * rng.bernoulli(0.3, count, self.symbol_count)
        symbols = mostly_zero.where(self.draw_interval(pattern_probability / 2, 1), symbols)
        manchester = symbols[:, index // 2] ^ index % 2
        symbols = manchester.where(
            (order == 2) & rng.bernoulli(pattern_probability, count), symbols
        )
        pattern_length = rng.choice((1, 1, 4, 8, 8, 16, 32), count).clamp(max=self.symbol_count)
        idle = symbols.gather(1, index % pattern_length)
        symbols = idle.where(self.draw_interval(pattern_probability, 0.7), symbols)
        symbols = self.repeat_payload(symbols, 0.3)
        preamble = index // rng.choice((1, 1, 1, 2), count) % 2 * (order - 1)
        is_preamble = self.draw_header(min(2.5 * pattern_probability, 0.7), 0.75)
        is_preamble |= self.draw_interval(pattern_probability / 2, 1.2)
        return preamble.where(is_preamble, symbols)
