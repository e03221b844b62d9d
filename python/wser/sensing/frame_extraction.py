"""Frames for training, cut from an annotated recording as the recognizer would cut them."""

from collections.abc import Iterator

import numpy as np

from wser.data.datasets import LabelledFrames
from wser.data.recordings import Recording
from wser.dsp.band import Band
from wser.dsp.channeliser import Channeliser, compute_power
from wser.dsp.tuner import replace_non_finite
from wser.emissions.annotations import Annotation
from wser.nets.model_file import ModelInfo
from wser.sensing.bursts import cut_frames, estimate_off_power, find_bursts, get_max_gap

MAX_FRAMES = 4000  # of one annotation, spread over it
_FRAMES_PER_WINDOW = 8
_MAX_WINDOW_LENGTH = 2**22
_MAX_PASSES = 8
_WIDTH_ERROR, _CENTRE_ERROR = 1.5, 0.08


def extract_labelled_frames(
    recording: Recording, annotation: Annotation, model: ModelInfo, rng: np.random.Generator
) -> Iterator[tuple[LabelledFrames, str]]:
    """Yield frames and their split. Each window is tuned with other errors of the band.

    Frames of one window share a split, so that no sample is both trained on and tested.
    """
    rate = recording.sample_rate
    band = Band(annotation.f_low_hz / rate, annotation.f_high_hz / rate)
    frame_span = model.frame_length * model.occupancy / band.width
    length = int(min(_FRAMES_PER_WINDOW * frame_span, _MAX_WINDOW_LENGTH))
    window_count = -(-annotation.length // length)
    max_window_count = MAX_FRAMES // _FRAMES_PER_WINDOW
    starts = np.linspace(
        0, max(0, annotation.length - length), min(window_count, max_window_count)
    ).astype(int)
    for index, start in enumerate(starts):
        # A short burst includes the surrounding samples, as in the recognizer.
        margin = int(max(0, frame_span - annotation.length) / 2)
        samples = recording.read(
            max(0, annotation.start + start - margin), min(length, annotation.length) + 2 * margin
        )
        samples = replace_non_finite(samples)
        if len(samples) * band.width < 32 or not (peak := np.abs(samples.view(np.float32)).max()):
            continue
        channeliser = Channeliser(samples, model.occupancy, 1 / peak)
        split = {2: "test", 6: "validation"}.get(
            (annotation.stored_index * len(starts) + index) % 10, "train"
        )
        for _ in range(min(_MAX_PASSES, max(1, max_window_count // window_count))):
            centre = band.centre + rng.normal(0, _CENTRE_ERROR * band.width)
            half_width = band.width / 2 * _WIDTH_ERROR ** rng.uniform(-1, 1)
            perturbed_band = Band(centre - half_width, centre + half_width)
            tuned, _ = channeliser.tune(perturbed_band)
            power, max_gap = (
                compute_power(tuned),
                get_max_gap(perturbed_band, rate) * len(tuned) / len(samples),
            )
            for burst in find_bursts(power, np.ones(1, bool), estimate_off_power(power), max_gap):
                frames = cut_frames(tuned, power, burst, model.frame_length, 2 * _FRAMES_PER_WINDOW)
                unknown_snr = np.full(len(frames), np.nan, np.float32)
                yield (
                    LabelledFrames(
                        (annotation.label,), frames, np.zeros(len(frames), np.int64), unknown_snr
                    ),
                    split,
                )
