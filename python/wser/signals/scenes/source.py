"""A scene recipe, and the labelled scenes that it gives."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from wser.dsp.spectrograms import ACTIVITY_ROWS, MAX_WINDOW_LENGTH, MIN_BOX_WIDTH
from wser.errors import WserError
from wser.signals.audio import load_audio
from wser.signals.random_generator import RandomGenerator
from wser.signals.scenes import interference, receiver
from wser.signals.scenes.emissions import (
    CARRIER_LABEL,
    SPUR_LABEL,
    Boxes,
    add_emissions,
    concatenate_boxes,
)
from wser.signals.scenes.layout import draw_layout

_LENGTH_STEP = 4096
_MIN_SNR_DB = -4  # under the quantisation noise, a weaker emission is not labelled


@dataclass(frozen=True)
class SceneRecipe:
    kind: ClassVar[str] = "scenes"

    lengths: tuple[int, ...]  # in samples; a draw has scenes of each entry
    snr_db: tuple[int, int]
    audio: str | None = None

    def __post_init__(self) -> None:
        for length in self.lengths or (0,):
            if length % _LENGTH_STEP or not 0 < length <= MAX_WINDOW_LENGTH:
                raise WserError(
                    f"lengths: list multiples of {_LENGTH_STEP} up to {MAX_WINDOW_LENGTH:,}, "
                    f"not {length}"
                )
        if not -10 <= self.snr_db[0] <= self.snr_db[1] - 4 <= 96:
            raise WserError("snr_db: give [lowest, highest], within -10 to 100 and 4 or more apart")


class Scenes(NamedTuple):
    samples: Tensor  # complex64 [count, length]; a real-valued scene has no imaginary part
    boxes: Boxes


def _sample_curve(curves: Tensor, boxes: Boxes) -> Tensor:
    """Return the mean power over each box of amplitude curves [scenes, bins], from -0.5 to 0.5."""
    steps = torch.linspace(0.1, 0.9, 9, device=curves.device)
    frequency = torch.lerp(boxes.low[:, None], boxes.high[:, None], steps)
    bins = ((frequency + 0.5) * curves.shape[1]).long().clamp(0, curves.shape[1] - 1)
    return curves[boxes.scene[:, None], bins].square().mean(1)


def _find_hidden_lines(boxes: Boxes, scene_count: int) -> Tensor:
    """Mark the lines that are at 0 Hz, or in the band of a modulated emission that mostly is on."""
    bin_count = interference.COLOUR_BINS
    is_line = (boxes.label == CARRIER_LABEL) | (boxes.label == SPUR_LABEL)
    is_cover = (~is_line & (boxes.activity.float().mean(1) > 0.7)).float()
    low, high = (((edge + 0.5) * bin_count).long().clamp(0, bin_count) for edge in boxes[2:4])
    edges = torch.zeros(scene_count, bin_count + 2, device=low.device)
    edges.index_put_((boxes.scene, low), is_cover, accumulate=True)
    edges.index_put_((boxes.scene, high + 1), -is_cover, accumulate=True)
    is_covered = edges.cumsum(1)[boxes.scene, (low + high) // 2] > 0.5
    return is_line & (is_covered | ((boxes.low + boxes.high).abs() < MIN_BOX_WIDTH))


class SceneSource:
    """Makes fresh scenes on the device of the `RandomGenerator` that it is given."""

    def __init__(self, recipe: SceneRecipe) -> None:
        self.recipe = recipe
        self._audio = load_audio(recipe.audio)

    def generate_scenes(self, rng: RandomGenerator, count: int, length: int) -> Scenes:
        passbands, layout = draw_layout(rng.host, count, length, self.recipe.snr_db)
        low, high, is_real, is_device = (torch.as_tensor(part).to(rng.device) for part in passbands)
        low, high = low.float(), high.float()
        is_filtered = high - low < 1
        spectra = torch.zeros(count, length, dtype=torch.complex64, device=rng.device)
        emission_boxes = add_emissions(rng, self._audio, spectra, layout)
        spurs, spur_boxes = interference.draw_spurs(rng, count, length)
        boxes = concatenate_boxes([*emission_boxes, spur_boxes])

        colour, response = (
            interference.draw_noise_colour(rng, count),
            receiver.draw_filter(rng, low, high),
        )
        samples = torch.fft.ifft(spectra, norm="forward") + interference.draw_noise(
            rng, colour, length
        )
        # A spur enters before the filter or, as a sound card's does, after it.
        spur_gain = rng.log_uniform(0.003, 0.5, count) * (is_filtered & rng.bernoulli(0.5, count))
        samples = receiver.apply_filter(samples + spurs * (spur_gain == 0), response)
        samples += spurs * spur_gain
        gain = receiver.draw_gain(rng, samples, 0.15 + 0.35 * (is_device | is_real))
        limit = gain.amax(1, keepdim=True) * rng.log_uniform(2.5, 25, count)
        limit = limit.clamp(max=1).where(is_device & rng.bernoulli(0.55, count), 1.0)
        samples = receiver.limit_envelope(rng, receiver.apply_gain(samples, gain), limit)
        is_overloaded = is_device | rng.bernoulli(0.08, count)
        samples, gain = receiver.add_mixer_products(rng, samples, is_overloaded), gain / limit
        noise_level = gain.median(1, keepdim=True).values
        dc_offset = interference.draw_dc_offset(rng, count, length) * noise_level
        samples += dc_offset * torch.where(is_filtered, 0.1, 1)
        samples = receiver.clip(
            rng, samples, torch.where(is_device, 0.55, 0.08 - 0.05 * is_filtered)
        )
        step = receiver.draw_quantisation_step(rng, noise_level * torch.where(is_filtered, 0.03, 1))
        samples = receiver.quantise(rng, samples, step)
        samples = torch.complex(samples.real * (1 + is_real), samples.imag * ~is_real)

        margin = 0.03 * (high - low) * is_filtered
        boxes = boxes._replace(
            low=boxes.low.maximum((low - margin).clamp(min=-0.5 * ~is_real)[boxes.scene, 0]),
            high=boxes.high.minimum((high + margin).clamp(max=0.5)[boxes.scene, 0]),
        )
        row_gain = gain.square().view(count, ACTIVITY_ROWS, -1).mean(2)[boxes.scene]
        on_gain = (row_gain * boxes.activity).sum(1) / boxes.activity.sum(1).clamp(min=1)
        signal_gain = on_gain * _sample_curve(response, boxes)
        density = on_gain * _sample_curve(response * colour, boxes) + step[boxes.scene, 0] ** 2 / 6
        is_line = torch.arange(len(density), device=rng.device) >= len(layout.scene)
        line_gain = spur_gain[boxes.scene, 0].square() * is_line
        snr_db = (
            boxes.snr_db
            + 10 * (signal_gain.where(line_gain == 0, on_gain * line_gain) / density).log10()
        )
        boxes = boxes._replace(snr_db=snr_db, noise_density=density)
        is_labelled = (snr_db > _MIN_SNR_DB + 9 * is_line) & (boxes.high > boxes.low)
        is_labelled &= boxes.activity.any(1) & ~_find_hidden_lines(boxes, count)
        return Scenes(samples.nan_to_num(0, 0, 0), boxes.select(is_labelled))
