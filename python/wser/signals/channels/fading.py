"""Fading, clock, carrier and phase errors, as one function of random parameters and time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from wser.signals.channels import rml22_model
from wser.signals.channels.recipe import ChannelRecipe
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import TAU, interpolate_knots, make_phasor

_RAYS_PER_PATH = 8  # on each path
_GNU_RADIO_TAP_COUNT = 8
_KERNEL_HALF_WIDTH = 8  # samples on each side of a fractional delay
_RADIANS_PER_KNOT, _DRIFT_PER_KNOT = 0.47, 0.05  # taps are linear between knots


@dataclass(frozen=True)
class Channel:
    """`count` channels, each at its first sample. `advance` gives them at a later one.

    The parameters do not depend on the recipe's speeds and offsets, so those can change midway.
    """

    recipe: ChannelRecipe
    sample_rate: float
    stream_length: int
    doppler_fractions: Tensor  # [count, paths, rays]: the cosine of each ray's angle of arrival
    ray_phases: Tensor
    carrier_offset_fraction: (
        Tensor  # [count, 1], like the rest: of the recipe's offset, from -1 to 1
    )
    clock_offset_fraction: Tensor
    initial_phase: Tensor
    carrier_phase: Tensor  # radians accumulated since the first sample
    timing: Tensor  # input samples by which the output is sampled late
    elapsed_samples: Tensor  # since `FIRST_SAMPLE` of RML22's stream

    @classmethod
    def draw_random(
        cls,
        recipe: ChannelRecipe,
        sample_rate: float,
        rng: RandomGenerator,
        count: int,
        label: str = "",
    ) -> "Channel":
        """`label` is the signal's class, which RML22's phase walk depends on."""
        paths = len(recipe.path_gains_db)
        arrival_angles, ray_phases = (
            rng.uniform(0, TAU, count, paths * _RAYS_PER_PATH).view(count, paths, _RAYS_PER_PATH)
            for _ in range(2)
        )
        stream_length = rml22_model.get_stream_length(label)
        return cls(
            recipe,
            sample_rate,
            stream_length,
            arrival_angles.cos(),
            ray_phases,
            carrier_offset_fraction=rng.uniform(-1, 1, count),
            clock_offset_fraction=rng.uniform(-1, 1, count),
            initial_phase=rng.uniform(0, TAU, count),
            carrier_phase=torch.zeros(count, 1, device=rng.device),
            timing=rng.uniform(-0.5, 0.5, count) * recipe.free_timing,
            elapsed_samples=rng.uniform(0, stream_length - rml22_model.FIRST_SAMPLE, count),
        )

    def to_float64(self) -> "Channel":
        """Return the same channels, in the precision that a long stream needs."""
        tensors: dict[str, Any] = {
            key: value.double() for key, value in vars(self).items() if torch.is_tensor(value)
        }
        return replace(self, **tensors)

    def advance(self, sample_count: int, phase_walk: Tensor | float = 0) -> "Channel":
        """Return the channels `sample_count` later, with `phase_walk` added to their phase."""
        return replace(
            self,
            ray_phases=(
                self.ray_phases + self._doppler_frequency * self.doppler_fractions * sample_count
            )
            % TAU,
            carrier_phase=(self.carrier_phase + self._carrier_frequency * sample_count + phase_walk)
            % TAU,
            timing=self.timing + self.drift * sample_count,
            elapsed_samples=self.elapsed_samples + sample_count,
        )

    @property
    def drift(self) -> Tensor:
        """Input samples gained in each output sample."""
        return self.clock_offset_fraction * (self.recipe.clock_offset_ppm * 1e-6)

    def get_margins(self, length: int) -> tuple[int, int]:
        """Return the input needed before and after `length` samples, with `timing` within ±0.5."""
        recipe, max_delay = self.recipe, max(self._delays)
        if self._has_gnu_radio_taps:
            return _GNU_RADIO_TAP_COUNT - 1, 0
        half_width = _KERNEL_HALF_WIDTH + math.ceil(abs(recipe.clock_offset_ppm) * 1e-6 * length)
        return half_width + math.ceil(max_delay), half_width

    def draw_phase_walk(self, rng: RandomGenerator, length: int) -> Tensor:
        """Return the random part of the phase, in radians [count, length].

        RML22 multiplies its frequency offset by the sample index instead of integrating it. The
        phase steps therefore grow along each of its streams, and reset at the next.
        """
        recipe, count = self.recipe, len(self.elapsed_samples)
        if not (recipe.phase_walk or recipe.phase_noise_hz):
            return torch.zeros(count, 1, device=rng.device)
        index = rml22_model.FIRST_SAMPLE + (self.elapsed_samples + rng.arange(length)) % (
            self.stream_length - rml22_model.FIRST_SAMPLE
        )
        walk_deviation = index.float() * (
            recipe.phase_walk * TAU * rml22_model.FREQUENCY_STEP_HZ / self.sample_rate
        )
        steps = (
            walk_deviation * walk_deviation + TAU * recipe.phase_noise_hz / self.sample_rate
        ).sqrt()
        return (steps * rng.normal(count, length)).cumsum(1)

    def __call__(self, signal: Tensor, length: int, phase_walk: Tensor | float = 0) -> Tensor:
        """Map [count, length] plus `get_margins` to [count, length], at a mean gain of 1."""
        before = self.get_margins(length)[0]
        faded = torch.zeros_like(signal[:, :length])
        for delays, gains in self._iterate_taps(length):
            parts = interpolate_knots(gains.flatten(0, 2), length).view(*gains.shape[:3], length)
            for tap, delay in zip(torch.complex(*parts), delays, strict=True):
                faded.addcmul_(tap, signal[:, before - delay : before - delay + length])
        start = self.carrier_phase + self.initial_phase * self.recipe.random_phase
        time = torch.arange(length, dtype=start.dtype, device=start.device)
        return faded * make_phasor(start + self._carrier_frequency * time + phase_walk).to(
            torch.complex64
        )

    @property
    def _doppler_frequency(self) -> float:
        return TAU * self.recipe.doppler_hz / self.sample_rate if self.recipe.fading else 0

    @property
    def _carrier_frequency(self) -> Tensor:
        return self.carrier_offset_fraction * (
            TAU * self.recipe.carrier_offset_hz / self.sample_rate
        )

    @property
    def _delays(self) -> list[float]:
        delays_us = self.recipe.path_delays_us if self.recipe.fading else (0,)
        return [delay * 1e-6 * self.sample_rate for delay in delays_us]

    @property
    def _has_gnu_radio_taps(self) -> bool:
        """GNU Radio's fader truncates each sinc before the first path, which changes its gain."""
        recipe = self.recipe
        is_rml22 = not (recipe.true_snr or recipe.free_timing or recipe.clock_offset_ppm)
        return is_rml22 and max(self._delays) < _GNU_RADIO_TAP_COUNT - 1

    def _iterate_taps(self, length: int) -> Iterator[tuple[list[int], Tensor]]:
        """Yield a few delays at a time, with I and Q of their gains: [2, delays, count, knots]."""
        device = self.elapsed_samples.device
        speed = max(
            self._doppler_frequency / _RADIANS_PER_KNOT,
            abs(self.recipe.clock_offset_ppm) * 1e-6 / _DRIFT_PER_KNOT,
        )
        knot_count = min(length, 2 + int(speed * (length - 1)))
        times = torch.linspace(
            0, length - 1, knot_count, dtype=self.elapsed_samples.dtype, device=device
        )
        before, after = self.get_margins(length)
        delays = [
            delay
            for delay in range(-after, before + 1)
            if not after or any(abs(delay - path) <= after for path in self._delays)
        ]
        paths, timing_offset = (
            self._compute_path_gains(times),
            (self.timing + self.drift * times).float(),
        )
        for first in range(0, len(delays), _GNU_RADIO_TAP_COUNT):
            group = delays[first : first + _GNU_RADIO_TAP_COUNT]
            offsets = [[delay - path for delay in group] for path in self._delays]
            distance = torch.tensor(offsets, device=device)
            if self._has_gnu_radio_taps:
                gains = paths @ distance.sinc()
            else:
                gains = (
                    paths[..., None]
                    * _compute_interpolation_kernel(distance + timing_offset[..., None, None])
                ).sum(3)
            yield group, gains.permute(0, 3, 1, 2)

    def _compute_path_gains(self, times: Tensor) -> Tensor:
        """Return I and Q of each path, a sum of rays: [2, count, knots, paths]."""
        recipe, device = self.recipe, times.device
        if not recipe.fading:
            one = torch.tensor([1.0, 0.0], device=device)
            return one.view(2, 1, 1, 1).expand(2, len(self.elapsed_samples), len(times), 1)
        powers = 10 ** (torch.tensor(recipe.path_gains_db)[:, None].repeat(1, _RAYS_PER_PATH) / 10)
        if recipe.rician_k:  # the first ray is the line of sight
            powers[0] *= _RAYS_PER_PATH / (_RAYS_PER_PATH - 1) / (recipe.rician_k + 1)
            powers[0, 0] *= recipe.rician_k * (_RAYS_PER_PATH - 1)
        weights = (powers / powers.sum()).sqrt().to(device)
        doppler_phase = (
            self._doppler_frequency * self.doppler_fractions[:, None] * times[:, None, None]
        )
        angles = (doppler_phase + self.ray_phases[:, None]).float()
        return torch.stack([(angles.cos() * weights).sum(3), (angles.sin() * weights).sum(3)])


def _compute_interpolation_kernel(distance: Tensor) -> Tensor:
    """Return the windowed-sinc weight of a sample at `distance` from the sampling instant."""
    angle = (distance / _KERNEL_HALF_WIDTH).clamp(-1, 1) * math.pi
    return distance.sinc() * (1 + angle.cos()) / 2
