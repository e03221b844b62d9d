"""Analog transmitters: AM, SSB, and narrow and wide FM."""

import torch
from torch import Tensor

from wser.signals.audio import AUDIO_RMS, Audio
from wser.signals.modulators.pulses import compute_gaussian_gain
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import (
    TAU,
    apply_circular_filter,
    compute_mean_power,
    make_phasor,
    modulate_frequency,
    normalise_power,
)

_PILOT_HZ, _RDS_BAUD = 19e3, 1187.5


def _draw_speech_gate(rng: RandomGenerator, rate_hz: Tensor, length: int) -> Tensor:
    """Return gains from 0 to 1 for words and pauses. Waveforms under 0.1 s have no pauses."""
    count = len(rate_hz)
    position = rng.arange(length) / rate_hz / rng.log_uniform(0.04, 0.4, count)
    position += rng.uniform(0, 1, count)
    pause_fraction = rng.uniform(-0.3, 0.5, count) * (length > 0.1 * rate_hz)
    gains = rng.uniform(0.5, 1.2, count, 64) * (rng.uniform(0, 1, count, 64) > pause_fraction)
    gains[:, 1] = 1
    before, after = (gains.gather(1, (position.long() + step) % 64) for step in (0, 1))
    return torch.lerp(before, after, (5 * position.frac()).clamp(max=1))


def _draw_tone(rng: RandomGenerator, frequency: Tensor, length: int) -> Tensor:
    """Return the phase in radians of a tone at `frequency` [count, 1], in cycles a sample."""
    cycles = frequency.double() * rng.arange(length) + rng.uniform(0, 1, len(frequency))
    return TAU * cycles.frac_().float()


def _draw_audio(
    rng: RandomGenerator,
    audio: Audio,
    rate_hz: Tensor,
    max_hz: Tensor,
    length: int,
    tone_probability: float = 0.15,
) -> Tensor:
    """Return speech, tones or dense music up to `max_hz`, compressed, with peaks near 1."""
    count = len(rate_hz)
    playback_hz = rate_hz * rng.log_uniform(0.75, 1.3, count)
    # Silence is the class `carrier`, so take the stronger of two excerpts.
    first, second = (audio.draw_excerpts(rng, count, length, playback_hz) for _ in range(2))
    speech = first.where(compute_mean_power(first) > compute_mean_power(second), second)
    speech = (first + second).where(rng.bernoulli(0.15, count), speech)
    noise = rng.normal(count, length) * (rate_hz / max_hz / 2).sqrt()
    speech = speech / AUDIO_RMS * _draw_speech_gate(rng, rate_hz, length)
    message = noise.where(rng.bernoulli(0.12, count), speech)
    message += rng.log_uniform(2e-4, 0.05, count) * noise
    min_hz, emphasis_hz = rng.log_uniform(50, 400, count), rng.log_uniform(400, 10_000, count)

    def compute_response(frequency: Tensor) -> Tensor:
        hz = frequency * rate_hz
        emphasis = ((emphasis_hz**2 + hz**2) / (emphasis_hz**2 + 700**2)).sqrt()
        return (
            emphasis
            * hz**2
            / (hz**2 + min_hz**2)
            * torch.sigmoid(12 * (1 - hz / max_hz).clamp(min=-2))
        )

    # Uncompressed speech has peaks 20 dB over its mean.
    gain = rng.log_uniform(0.25, 1.5, count) * rng.choice((1, 1, 1, 0.4, 0.4), count)
    message = torch.tanh(apply_circular_filter(message, compute_response) * gain)
    chord = torch.zeros_like(message)
    level = rng.uniform(0.3, 1, count, 3) * rng.bernoulli(0.5, count, 3)
    level[:, 0] = 1
    for weight in (level / level.sum(1, keepdim=True)).split(1, 1):
        pitch = rng.log_uniform(0.03, 0.95, count)
        chord += weight * _draw_tone(rng, pitch * max_hz / rate_hz, length).sin()
    return chord.where(rng.bernoulli(tone_probability, count), message)


def modulate_am(rng: RandomGenerator, audio: Audio, band: Tensor, length: int) -> Tensor:
    count = len(band)
    band_hz = rng.log_uniform(3e3, 14e3, count)
    message = _draw_audio(rng, audio, band_hz / band, band_hz / 2, length)
    return normalise_power(1 + rng.uniform(0.25, 1, count) * message).to(torch.complex64)


def modulate_ssb(rng: RandomGenerator, audio: Audio, band: Tensor, length: int) -> Tensor:
    count = len(band)
    band_hz = rng.uniform(1800, 3300, count)
    message = _draw_audio(rng, audio, band_hz / band, band_hz + 200, length, tone_probability=0)
    upper = apply_circular_filter(message.to(torch.complex64), lambda frequency: frequency > 0)
    return normalise_power(upper * make_phasor(-_draw_tone(rng, 0.55 * band, length)))


def modulate_nbfm(rng: RandomGenerator, audio: Audio, band: Tensor, length: int) -> Tensor:
    count = len(band)
    band_hz = rng.log_uniform(4e3, 16e3, count)
    rate_hz, time = band_hz / band, rng.arange(length)
    message = _draw_audio(rng, audio, rate_hz, rng.uniform(2400, 3500, count), length)
    # Packet radio's two audio tones.
    baud = 1200 / rate_hz.clamp(min=2400)
    marks = rng.sign(count, length // 2 + 1).gather(1, (baud * time).long())
    message = modulate_frequency((1700 + 500 * marks) / rate_hz).imag.where(
        rng.bernoulli(0.05, count), message
    )
    squelch_tone = _draw_tone(rng, rng.uniform(67, 254, count) / rate_hz, length).sin()
    has_squelch_tone = rng.bernoulli(0.45, count)
    is_pause = has_squelch_tone & rng.bernoulli(0.2, count) & (length > 0.1 * rate_hz)
    message = message * ~is_pause + rng.uniform(0.08, 0.25, count) * has_squelch_tone * squelch_tone
    deviation_hz = (band_hz / 2 - 900) * rng.uniform(0.4, 1.2, count)
    return modulate_frequency(deviation_hz / rate_hz * message)


def modulate_wbfm(rng: RandomGenerator, audio: Audio, band: Tensor, length: int) -> Tensor:
    count = len(band)
    rate_hz = rng.log_uniform(150e3, 240e3, count) / band
    max_hz = rng.log_uniform(3e3, 15e3, count)
    middle, side = (_draw_audio(rng, audio, rate_hz, max_hz, length, 0.2) for _ in range(2))
    pilot = _draw_tone(rng, _PILOT_HZ / rate_hz, length)
    rds = apply_circular_filter(
        rng.normal(count, length), lambda f: compute_gaussian_gain(f * rate_hz, 2 * _RDS_BAUD)
    )
    level = rng.log_uniform(0.12, 1.1, count).where(rng.bernoulli(0.4, count), 0.85)
    stereo = (
        0.09 * pilot.sin()
        + rng.uniform(-0.15, 0.5, count).clamp(min=0) * level * side * (2 * pilot).sin()
        + 0.03 * rng.bernoulli(0.7, count) * normalise_power(rds) * (3 * pilot).sin()
    )
    multiplex = middle * level + stereo * rng.bernoulli(0.65, count)
    # Other subcarriers, and the images that a poor audio resampler leaves.
    subcarrier_phase = _draw_tone(rng, rng.uniform(30e3, 70e3, count) / rate_hz, length)
    images = middle * (
        subcarrier_phase.cos()
        + (2 * subcarrier_phase).cos()
        + rng.uniform(0, 1, count) * (3 * subcarrier_phase).cos()
    )
    subcarriers = images.where(rng.bernoulli(0.7, count), side * subcarrier_phase.sin())
    multiplex += (
        rng.log_uniform(0.05, 1.2, count) * rng.bernoulli(0.25, count) * level * subcarriers
    )
    return modulate_frequency(75e3 / rate_hz * multiplex)
