"""One pass over a window: detect, channelise, and classify every box in one batch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wser.analysis.excerpt import Fragment
from wser.dsp.band import Band
from wser.dsp.boxes import DETECTOR_CLASSES, SPUR
from wser.dsp.channeliser import Channeliser, compute_power
from wser.dsp.tuner import Samples
from wser.engine.detector import Detector
from wser.engine.model import Model
from wser.families import CARRIER
from wser.sensing.boxes import Box, decode_boxes, make_given_box
from wser.sensing.bursts import (
    Burst,
    Power,
    cut_frames,
    estimate_off_power,
    find_bursts,
    get_max_gap,
)
from wser.sensing.carrier_cancellation import add_masked_boxes
from wser.sensing.evidence import EmissionEvidence, exclude_voice
from wser.sensing.refinement import refine_noise_density, widen_voice_carriers

_FRAMES_PER_WINDOW = 112  # shared by its bursts, within the two limits below
_MIN_FRAMES_PER_BURST, _MAX_FRAMES_PER_BURST = 2, 14
_MIN_PEAK = 1e-30
_MIN_REAL_PROBABILITY = 0.2
_MIN_VOICE_WIDTH_HZ = 200
_CONTINUOUS_CLASSES = np.isin(DETECTOR_CLASSES, ("am", "fm", CARRIER, SPUR))


@dataclass(frozen=True)
class Detection:
    """One burst in one window. Times are in samples; powers and frames at the input's level."""

    band: Band
    start: int
    stop: int
    power: float  # of the signal alone, while it is on
    noise_density: float  # power in the whole sampled band
    evidence: EmissionEvidence
    frames: Samples
    fragment: Fragment


class _TunedBurst(NamedTuple):
    box: Box
    tuned: Samples
    power: Power
    noise_bandwidth: float
    burst: Burst


def _is_constant(samples: Samples) -> bool:
    return all((samples[::step] == samples[0]).all() for step in (len(samples) // 64, 1))


def detect_emissions(
    samples: Samples,
    peak: float,
    sample_rate: float,
    detector: Detector,
    model: Model,
    band: Band | None = None,
) -> list[Detection]:
    """Search finite `samples`, whose largest |I| or |Q| is `peak`: everywhere, or in `band`."""
    if peak < _MIN_PEAK or _is_constant(samples):
        return []
    scale = _MIN_PEAK if peak > 1 / _MIN_PEAK else 1  # 1 / peak would be a denormal number
    samples = samples if scale == 1 else samples * np.float32(scale)
    output = detector(samples, peak * scale)
    boxes = [make_given_box(output, band)] if band else decode_boxes(output)
    if not boxes:
        return []
    channeliser = Channeliser(samples, model.info.occupancy, 1 / (peak * scale))
    if not band:
        boxes = add_masked_boxes(
            boxes, samples, channeliser, lambda rest: decode_boxes(detector(rest, peak * scale))
        )
    if channeliser.is_real:  # the channeliser moves the negative frequencies' power
        boxes = [
            box._replace(
                band=Band(max(box.band.low, 0), box.band.high), noise_density=2 * box.noise_density
            )
            for box in boxes
            if box.band.centre > 0
        ]
    if not band:
        boxes = widen_voice_carriers(boxes, channeliser, sample_rate, len(samples))
    edges = np.reshape([box.band for box in boxes], (-1, 2))
    widths, bursts = edges[:, 1] - edges[:, 0], []
    for found in boxes:
        box = refine_noise_density(found, channeliser)
        tuned, noise_bandwidth = channeliser.tune(box.band)
        power = compute_power(tuned)
        if not power.any():
            continue
        if band and (off_power := estimate_off_power(power)):
            box = box._replace(noise_density=off_power / noise_bandwidth)
        is_keyed = box.class_probabilities[_CONTINUOUS_CLASSES].sum() < 0.7
        max_gap = get_max_gap(box.band, sample_rate, is_keyed) * len(tuned) / len(samples)
        is_exclusive = (
            np.sum(
                (edges[:, 0] < box.band.high)
                & (edges[:, 1] > box.band.low)
                & (widths > box.band.width / 8)
            )
            == 1
        )
        bursts += [
            _TunedBurst(box, tuned, power, noise_bandwidth, burst)
            for burst in find_bursts(
                power,
                box.activity,
                box.noise_density * noise_bandwidth,
                max_gap,
                bool(is_exclusive and not band),
            )
        ]
    if not bursts:
        return []

    max_count = int(
        np.clip(_FRAMES_PER_WINDOW // len(bursts), _MIN_FRAMES_PER_BURST, _MAX_FRAMES_PER_BURST)
    )
    frame_sets = [
        cut_frames(item.tuned, item.power, item.burst, model.frame_length, max_count)
        for item in bursts
    ]
    probabilities = model(np.concatenate(frame_sets)).probabilities
    probability_sets = np.split(probabilities, np.cumsum([len(frames) for frames in frame_sets]))
    detections = []
    for item, frames, frame_probabilities in zip(
        bursts, frame_sets, probability_sets, strict=False
    ):
        box, burst, decimation = item.box, item.burst, len(samples) / len(item.tuned)
        noise_power = box.noise_density * item.noise_bandwidth
        if box.band.width * sample_rate < _MIN_VOICE_WIDTH_HZ:
            frame_probabilities[:] = exclude_voice(model.classes, frame_probabilities)
        evidence = EmissionEvidence.from_burst(
            model.classes,
            frame_probabilities,
            frames,
            item.tuned[burst.start : burst.stop],
            noise_power,
            None if band else box,
            (burst.stop - burst.start) / len(item.tuned),
        )
        if evidence.real_probability < _MIN_REAL_PROBABILITY:
            continue
        start = round(burst.start * decimation)
        centre = channeliser.get_mixer_frequency(box.band)
        gain = peak * np.exp(2j * np.pi * centre * start)
        detections.append(
            Detection(
                box.band,
                start,
                round(burst.stop * decimation),
                max(burst.power - noise_power, 0.1 * noise_power) * peak**2,
                box.noise_density * peak**2,
                evidence,
                frames * np.float32(peak),
                Fragment(item.tuned[burst.start : burst.stop], decimation, centre, gain),
            )
        )
    return detections
