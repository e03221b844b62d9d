"""Audio for the analog modulators: synthetic speech, or a file."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

import torch
from torch import Tensor

from wser.errors import WserError
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import TAU, apply_circular_filter, normalise_power

AUDIO_RATE = 44_100
AUDIO_RMS = 0.14
MAX_AUDIO_S = 1800
_SYLLABLE_COUNT, _SYLLABLE_LENGTH = 512, 8192
_PAUSE_FRACTION = 1 / 8
_SIDEBAND_HZ = 100, 3000  # the gain rises over the first's octave, and falls over the second's


class Audio:
    """Mono audio at `AUDIO_RATE` and `AUDIO_RMS`, read as a loop."""

    def __init__(self, samples: Tensor) -> None:
        self.samples = normalise_power(samples[None])[0] * AUDIO_RMS

    def draw_excerpts(
        self, rng: RandomGenerator, count: int, length: int, rate: Tensor | float
    ) -> Tensor:
        """Return [count, length] from random offsets, resampled to `rate` Hz."""
        self.samples = self.samples.to(rng.device)
        position = rng.arange(length) * (AUDIO_RATE / rate)
        return _interpolate_samples(self.samples, rng.integers(len(self.samples), count), position)

    def create_reader(
        self, rng: RandomGenerator, count: int, rate: float, analytic: bool = False
    ) -> Callable[[int], Tensor]:
        """Return a function that gives the next [count, length] from random offsets, at `rate` Hz.

        `analytic` gives complex samples of the same power: the voice band's upper sideband.
        """
        self.samples = self.samples.to(rng.device)
        samples = self._analytic.to(rng.device) if analytic else self.samples
        starts, read_count = rng.integers(len(samples), count), 0

        def read(length: int) -> Tensor:
            nonlocal read_count
            index = torch.arange(
                read_count, read_count + length, dtype=torch.float64, device=rng.device
            )
            read_count += length
            return _interpolate_samples(samples, starts, index * (AUDIO_RATE / rate))

        return read

    @cached_property
    def _analytic(self) -> Tensor:
        # Of the whole loop at once: a frame is shorter than one cycle of a low voice.
        length, (low, high) = len(self.samples), _SIDEBAND_HZ
        hz = torch.fft.rfftfreq(length, 1 / AUDIO_RATE, device=self.samples.device)
        gain = torch.minimum(hz / low - 1, 2 - hz / high).clamp(0, 1)
        upper_sideband = torch.fft.ifft(torch.fft.rfft(self.samples) * gain, length)
        return normalise_power(upper_sideband[None])[0] * AUDIO_RMS


def _interpolate_samples(samples: Tensor, starts: Tensor, position: Tensor) -> Tensor:
    index = starts + position.long()
    before, after = (samples[(index + step) % len(samples)] for step in (0, 1))
    return torch.lerp(before, after, position.frac().to(samples.dtype))


def load_audio(path: str | Path | None) -> Audio:
    """Return the first half hour of a sound file, or procedural speech for None."""
    if path is None:
        return _synthesise_speech()
    import soundfile
    from scipy.signal import resample_poly

    try:
        with Path(path).open("rb") as stream, soundfile.SoundFile(stream) as audio:
            rate = audio.samplerate
            mono = audio.read(MAX_AUDIO_S * rate, "float32", always_2d=True).mean(1)
    except soundfile.LibsndfileError as error:
        raise WserError(f"{path} is not a sound file: {error.error_string}") from None
    if len(mono) < rate or not mono.std() > 0:
        raise WserError(f"{path} is silent or under a second long: give speech or music")
    return Audio(torch.from_numpy(resample_poly(mono - mono.mean(), AUDIO_RATE, rate)).float())


@cache
def _synthesise_speech() -> Audio:
    """Return voiced syllables with formants, fricatives, and pauses."""
    rng, count = RandomGenerator(0), _SYLLABLE_COUNT
    progress = rng.arange(_SYLLABLE_LENGTH) / _SYLLABLE_LENGTH
    pitch_hz = rng.log_uniform(85, 260, count) * (1 + rng.uniform(-0.2, 0.2, count) * progress)
    excitation = (pitch_hz / AUDIO_RATE).cumsum(1).frac() - 0.5
    noise = rng.normal(count, _SYLLABLE_LENGTH)

    def compute_vowel_response(frequency: Tensor) -> Tensor:
        gain = torch.ones(count, 1, dtype=torch.complex64)
        for low, high in ((280, 850), (850, 2300), (2300, 3200), (3300, 4500)):
            ratio = frequency * AUDIO_RATE / rng.uniform(low, high, count)
            gain = gain / torch.complex(1 - ratio**2, ratio / rng.uniform(4, 12, count))
        return gain + rng.uniform(0, 0.1, count)

    def compute_fricative_response(frequency: Tensor) -> Tensor:
        ratio = frequency * AUDIO_RATE / rng.uniform(2500, 7000, count)
        return ratio**2 / (1 + ratio**4)

    voiced = normalise_power(
        apply_circular_filter(excitation + 0.01 * noise, compute_vowel_response)
    )
    audio = torch.where(
        rng.bernoulli(0.15, count),
        0.3 * normalise_power(apply_circular_filter(noise, compute_fricative_response)),
        voiced,
    )
    envelope = torch.sin(TAU / 2 * progress).clamp(min=0) ** rng.uniform(0.3, 1.5, count)
    level = rng.log_uniform(0.15, 1, count) * ~rng.bernoulli(_PAUSE_FRACTION, count)
    background = rng.log_uniform(1e-4, 4e-3, count) * (voiced.flip(0) + 0.2 * noise)
    return Audio((audio * envelope * level + background).flatten())
