"""Data recipes, and the generator of their labelled frames."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor

from wser.dsp.band import OCCUPANCY
from wser.errors import WserError, make_unknown_name_error
from wser.recipes import require_range
from wser.signals.air import frames as air
from wser.signals.air.transmitters import CLASSES as AIR_CLASSES
from wser.signals.audio import load_audio
from wser.signals.catalogue import CATALOGUES
from wser.signals.channels.fading import Channel
from wser.signals.channels.recipe import ChannelRecipe
from wser.signals.channels.rml22_model import FADING_GAIN
from wser.signals.modulators.radioml import Modulator, Transmission, WaveformParameters
from wser.signals.random_generator import MAX_SEED, RandomGenerator
from wser.signals.rml22.modulators import RML22_WAVEFORM
from wser.signals.waveforms import compute_mean_power, db_to_amplitude

OUTLIER_LABEL = -1  # the label of a frame that belongs to no class
_RADIOML_FIELDS = ("sample_rate", "samples_per_symbol", "roll_off", "channel", "unfaded_share")


@dataclass(frozen=True)
class DataRecipe:
    """The field names are YAML keys, and are hashed into the names of stored runs."""

    kind: ClassVar[str] = "data"

    signals: Literal["rml22", "rml2016", "rml2018", "air"]
    classes: tuple[str, ...]
    frame_length: int
    snr_db: tuple[int, int]
    snr_step_db: int = 2
    unfaded_share: float = 0  # the fraction of frames without fading
    audio: str | None = None
    sample_rate: float = RML22_WAVEFORM.sample_rate
    samples_per_symbol: int = RML22_WAVEFORM.samples_per_symbol
    roll_off: float = RML22_WAVEFORM.roll_off
    channel: ChannelRecipe = ChannelRecipe()  # noqa: RUF009 (it is frozen)
    # The rest describes a dataset file. Training generates new frames instead.
    frames_per_cell: int = 2000
    split: tuple[int, int, int] = (72, 8, 20)
    seed: int = 0

    def __post_init__(self) -> None:
        self._validate_ranges()
        names = AIR_CLASSES if self.signals == "air" else self.modulators
        class_names = {name.lower(): name for name in names}
        for name in self.classes:
            if name.lower() not in class_names:
                raise WserError(
                    f"classes: {make_unknown_name_error('class', name, class_names.values())}"
                )
        object.__setattr__(
            self, "classes", tuple(class_names[name.lower()] for name in self.classes)
        )
        if len(set(self.classes)) != len(self.classes) or len(self.classes) < 2:
            raise WserError("classes: list two or more, each once")
        for name in _RADIOML_FIELDS if self.signals == "air" else ():
            if getattr(self, name) != getattr(DataRecipe, name):
                raise WserError(f"{name}: the air signals draw their own, so leave it out")

    def _validate_ranges(self) -> None:
        if not -100 <= self.snr_db[0] <= self.snr_db[1] <= 100:
            raise WserError(f"snr_db: give [lowest, highest], within ±100, not {list(self.snr_db)}")
        if min(self.split) < 0 or sum(self.split) != 100:
            raise WserError(
                "split: give [train, validation, test] in percent, adding up to 100, "
                f"not {list(self.split)}"
            )
        require_range(self, "frame_length", 128, 4096)
        require_range(self, "snr_step_db", 1, 200)
        require_range(self, "unfaded_share", 0, 1)
        require_range(self, "sample_rate", 8000, 10**9)
        require_range(self, "samples_per_symbol", 2, 64)
        require_range(self, "roll_off", 0.1, 1)
        require_range(self, "frames_per_cell", 1, 10**8)
        require_range(self, "seed", 0, MAX_SEED)
        try:
            self.channel.validate_for_rate(self.sample_rate)
        except WserError as error:
            raise WserError(f"channel: {error}") from None

    @property
    def modulators(self) -> dict[str, Modulator]:
        """The modulator of each class. Not valid for the `air` signals."""
        return CATALOGUES[self.signals](self.waveform_parameters)

    @property
    def waveform_parameters(self) -> WaveformParameters:
        return WaveformParameters(self.sample_rate, self.samples_per_symbol, self.roll_off)

    @property
    def has_clean(self) -> bool:
        return self.signals != "air"

    @property
    def occupancy(self) -> float:
        """The signals' bandwidth as a fraction of the sample rate."""
        return OCCUPANCY if self.signals == "air" else self.waveform_parameters.occupancy

    @property
    def snrs_db(self) -> range:
        return range(self.snr_db[0], self.snr_db[1] + 1, self.snr_step_db)


class Frames(NamedTuple):
    iq: Tensor  # complex64 [n, length]
    clean: Tensor  # the same before noise; `iq` itself where that is not known
    label: Tensor  # int64 [n]
    snr_db: Tensor  # float32 [n], nominal


def concatenate_frames(parts: Iterable[Frames]) -> Frames:
    return Frames._make(torch.cat(column) for column in zip(*parts, strict=True))


def shuffle_frames(rng: RandomGenerator, frames: Frames, count: int) -> Frames:
    """Return `count` of the frames, without replacement, in random order."""
    order = torch.as_tensor(rng.host.permutation(len(frames.label))[:count], device=rng.device)
    return Frames._make(column[order] for column in frames)


class FrameSource:
    """Generates frames on the device of the `RandomGenerator` that it is given."""

    def __init__(self, recipe: DataRecipe) -> None:
        self.recipe = recipe
        self._audio = load_audio(recipe.audio)

    def generate_class_frames(self, label: int, rng: RandomGenerator, snr_db: Tensor) -> Frames:
        """Return one frame for each SNR in [count, 1]."""
        recipe, count = self.recipe, len(snr_db)
        name, length = recipe.classes[label], recipe.frame_length
        if label == OUTLIER_LABEL:
            iq = clean = air.generate_untuned_frames(rng, self._audio, count, length)
        elif recipe.signals == "air":
            iq = clean = air.generate_tuned_frames(name, rng, self._audio, snr_db, length)
        else:
            clean = self._generate_clean_frames(name, rng, count)
            iq = clean + db_to_amplitude(-snr_db) * rng.complex_normal(count, length)
        return Frames(iq, clean, torch.full((count,), label, device=rng.device), snr_db[:, 0])

    def _generate_clean_frames(self, name: str, rng: RandomGenerator, count: int) -> Tensor:
        """Return frames before the noise, each through a channel of its own.

        Their power is 1 with `true_snr`. Otherwise it is RML22's: 7 dB more, on average.
        """
        recipe, length = self.recipe, self.recipe.frame_length
        channel = Channel.draw_random(recipe.channel, recipe.sample_rate, rng, count, name)
        before, after = channel.get_margins(length)
        transmission = Transmission(recipe.modulators[name], rng, self._audio, count)
        transmitted, phase_walk = (
            transmission.take(before + length + after),
            channel.draw_phase_walk(rng, length),
        )
        clean = channel(transmitted, length, phase_walk)
        if recipe.unfaded_share:
            unfaded_channel = replace(channel, recipe=replace(recipe.channel, fading=False))
            unfaded = unfaded_channel(
                transmitted[:, before - unfaded_channel.get_margins(length)[0] :],
                length,
                phase_walk,
            )
            clean = unfaded.where(rng.bernoulli(recipe.unfaded_share, count), clean)
        if recipe.channel.true_snr:
            return clean * compute_mean_power(clean).clamp(min=1e-30).rsqrt()
        return clean * FADING_GAIN

    def generate_mixed_frames(
        self,
        rng: RandomGenerator,
        count: int,
        outlier_fraction: float = 0,
        oversampled_classes: Collection[str] = (),
    ) -> Frames:
        """Return `count` shuffled frames, with balanced classes and random SNRs.

        Each of `oversampled_classes` has four times as many frames as the others.
        """
        outlier_count = round(count * outlier_fraction)
        weights = [4 if name in oversampled_classes else 1 for name in self.recipe.classes]
        count_per_weight = -((outlier_count - count) // sum(weights))
        counts = {label: weight * count_per_weight for label, weight in enumerate(weights)}
        snrs_db = [float(snr) for snr in self.recipe.snrs_db]
        parts = [
            self.generate_class_frames(label, rng, rng.choice(snrs_db, frame_count))
            for label, frame_count in (counts | {OUTLIER_LABEL: outlier_count}).items()
            if frame_count
        ]
        return shuffle_frames(rng, concatenate_frames(parts), count)
