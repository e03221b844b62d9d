"""The signal chain of `air`: transmitter, channel, receiver, and a tuner with band errors."""

import torch
from torch import Tensor

from wser.dsp.band import OCCUPANCY, SETTLING_SAMPLES, compute_band_bins, get_passband_gains
from wser.signals.air.transmitters import ANALOG, CLASSES, transmit
from wser.signals.audio import Audio
from wser.signals.channels import propagation, receiver
from wser.signals.modulators.keying import draw_frame_keying
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import TAU, db_to_amplitude, make_phasor, normalise_power

_OVERSAMPLING = 2  # of the simulated capture over the tuned frame
_WIDTH_ERROR, _CENTRE_ERROR = 1.6, 0.15


def simulate_capture(
    name: str,
    rng: RandomGenerator,
    audio: Audio,
    snr_db: Tensor,
    band: Tensor,
    centre: Tensor,
    length: int,
) -> Tensor:
    """Return the received samples of a signal `band` wide at `centre`, in cycles a sample.

    snr_db: [count, 1], the signal's power while it is on over the noise in its own band.
    """
    count = len(band)
    # A keyed carrier would be OOK.
    keying = draw_frame_keying(rng, band, length, 0.0 if name == "carrier" else 0.4, name in ANALOG)
    signal = transmit(name, rng, audio, band, length, keying)
    if name == "carrier":  # weak ones are still detectable
        signal = signal * db_to_amplitude(
            rng.uniform(-12, 0, count) - snr_db * rng.bernoulli(0.3, count)
        )
    is_unstable = rng.bernoulli(0.5 * (name == "OOK"), count)
    signal = signal * propagation.draw_drift(rng, band, keying, is_unstable, length).gain
    spectra = torch.fft.fft(signal * make_phasor(TAU * centre * rng.arange(length)))
    frequency = torch.fft.fftfreq(length, device=rng.device)
    offset = (torch.remainder(frequency - centre + 0.5, 1) - 0.5) / band
    spectra = spectra * propagation.draw_multipath_response(rng, offset)
    spectra += propagation.draw_adjacent_channels(rng, spectra, band)
    is_background = name in ("noise", "carrier")
    noise_level = db_to_amplitude(-snr_db) * (length / band).sqrt()
    spectra += (
        noise_level
        * propagation.draw_noise_colour(rng, offset, 0.4 if is_background else 0.06)
        * rng.complex_normal(*spectra.shape)
    )
    received = torch.fft.ifft(spectra * receiver.draw_channel_filter(rng, offset))
    # Noise with a spur is a carrier. OFDM's peaks are the first to clip.
    return receiver.add_adc_impairments(
        rng, received, name != "noise", 0.3 if name in ("OFDM", "noise") else 0.1
    )


def generate_tuned_frames(
    name: str, rng: RandomGenerator, audio: Audio, snr_db: Tensor, length: int
) -> Tensor:
    """Return tuned frames of one class, complex64 [len(snr_db), length]."""
    count, tuned_size = len(snr_db), length + 2 * SETTLING_SAMPLES
    size, estimated_band = _OVERSAMPLING * tuned_size, OCCUPANCY / _OVERSAMPLING
    band = estimated_band * _WIDTH_ERROR ** rng.uniform(-1, 1, count, 2).sum(1, keepdim=True).mul(
        0.7
    ).clamp(-1.4, 1)
    band = (estimated_band * rng.log_uniform(0.2, 0.6, count)).where(
        rng.bernoulli(0.12, count), band
    )
    if name == "OOK":  # its edges are the least certain
        band = (band * rng.log_uniform(0.3, 1.8, count)).clamp(max=0.7)
    centre = rng.uniform(-0.29, 0.29, count) * rng.choice((0.02, 1.0, 1.0), count)
    error = estimated_band * _CENTRE_ERROR * 0.6 * rng.normal(count)
    captured = simulate_capture(name, rng, audio, snr_db, band, centre + error, size)
    bins, gains = compute_band_bins((centre * size).long(), tuned_size, size)
    spectra = torch.fft.fft(captured).gather(1, bins)
    requantised_fraction, max_step = (
        (0.25, 3.0) if name in ("noise", "carrier", "OFDM") else (0.06, 1.0)
    )
    spectra = receiver.requantise_near_band_rate(rng, spectra, requantised_fraction, max_step)
    frames = torch.fft.ifft(spectra * gains)
    frames = frames[:, SETTLING_SAMPLES:-SETTLING_SAMPLES]
    frames = frames.conj_physical().where(rng.bernoulli(0.5, count), frames)
    # The last frame of a recording is zero-padded.
    end = rng.uniform(0.2, 1, count).where(rng.bernoulli(0.1, count), 1.0) * length
    return frames * (rng.arange(length) < end)


def augment_frames(rng: RandomGenerator, frames: Tensor) -> Tensor:
    """Return tuned frames with a random frequency offset and added in-band noise."""
    count, length = frames.shape
    shift = make_phasor(TAU * 0.02 * rng.normal(count) * rng.arange(length))
    gains = torch.as_tensor(get_passband_gains(length, OCCUPANCY), device=rng.device)
    noise = torch.fft.ifft(rng.complex_normal(count, length) * gains, norm="ortho")
    return normalise_power(frames) * shift + db_to_amplitude(-rng.uniform(2, 40, count)) * noise * (
        frames != 0
    )


def generate_untuned_frames(rng: RandomGenerator, audio: Audio, count: int, length: int) -> Tensor:
    """Return outlier frames: noise, or any signal at a random bandwidth and offset."""
    names = (*CLASSES, *["noise"] * 5, "carrier", "2FSK", "2FSK", "4FSK", "OOK", "OFDM", "OFDM")
    count_per_class = -(-count // len(names))
    frames = []
    for name in names:
        band = rng.log_uniform(0.01, 0.4, count_per_class)
        if name in ("noise", "OFDM"):
            band = band.sqrt() * 0.7
        # Audio from a receiver, with the signal near its middle.
        is_real = rng.bernoulli(0.12, count_per_class)
        # Dropping samples gives the widest signals.
        step = rng.choice((1, 1, 2, 3), count_per_class)
        centre = rng.uniform(-0.4, 0.4, count_per_class) * rng.choice(
            (0.02, 0.15, 1.0), count_per_class
        )
        centre = (rng.uniform(0.2, 0.3, count_per_class) / step).where(is_real, centre)
        snr_db = rng.uniform(-5, 35, count_per_class)
        captured = simulate_capture(name, rng, audio, snr_db, band, centre, 4 * length)
        decimated = captured.gather(1, length // 2 + step * torch.arange(length, device=rng.device))
        dc_offset = (
            rng.complex_normal(count_per_class)
            * db_to_amplitude(rng.uniform(-5, 25, count_per_class))
            * rng.bernoulli(0.15, count_per_class)
        )
        frames.append(
            (decimated + decimated.conj()).where(is_real, normalise_power(decimated) + dc_offset)
        )
    return torch.cat(frames)[
        torch.as_tensor(rng.host.permutation(count_per_class * len(names))[:count])
    ]
