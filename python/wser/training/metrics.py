"""Accuracy, confusion and denoising gain of a model on labelled frames."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wser.data.datasets import LabelledFrames
from wser.data.datasets.dataset import Frames
from wser.engine.model import Model
from wser.errors import WserError
from wser.training.score import Counts, Score, count_confusions

_Z_95 = 1.96


def compute_wilson_interval(correct: int, total: int) -> tuple[float, float]:
    """Return the 95% confidence interval of a proportion."""
    centre = correct + _Z_95**2 / 2
    half_width = _Z_95 * math.sqrt(correct * (total - correct) / total + _Z_95**2 / 4)
    return (centre - half_width) / (total + _Z_95**2), (centre + half_width) / (total + _Z_95**2)


def compute_macro_metrics(confusion: NDArray[np.int64]) -> dict[str, float]:
    """Return macro-averaged precision, recall, specificity and F1, with 0/0 as 0."""
    correct, actual, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    negatives = confusion.sum() - actual
    ratios = {
        "precision": (correct, predicted),
        "recall": (correct, actual),
        "specificity": (negatives - (predicted - correct), negatives),
        "F1": (2 * correct, actual + predicted),
    }
    return {
        name: float(np.mean(numerator / denominator.clip(1)))
        for name, (numerator, denominator) in ratios.items()
    }


def compute_denoising_errors(noisy: Frames, enhanced: Frames, clean: Frames) -> NDArray[np.float64]:
    """Return the summed errors before and after, with each frame scaled to unit power."""
    power = (np.abs(noisy) ** 2).mean(1).clip(1e-30)
    errors = [(np.abs(estimate - clean) ** 2).mean(1) / power for estimate in (noisy, enhanced)]
    return np.nansum(errors, 1, dtype=float)


def compute_gain_db(errors: NDArray[np.float64]) -> float | None:
    return 10 * math.log10(errors[0] / errors[1]) if errors.all() else None


class ModelEvaluator:
    """Accumulates a model's results over batches of frames. Classes are matched by name."""

    def __init__(self, model: Model) -> None:
        self.model = model
        class_count = len(model.classes)
        self._confusion_by_snr: dict[float, Counts] = defaultdict(
            lambda: np.zeros((class_count, class_count), np.int64)
        )
        self._errors = np.zeros(2)

    def add(self, frames: LabelledFrames) -> None:
        model = self.model
        index_by_name = {name.lower(): index for index, name in enumerate(model.classes)}
        labels = np.array([index_by_name.get(name.lower(), -1) for name in frames.classes])
        labels = labels[frames.label]
        if (labels < 0).any():
            missing = ", ".join(
                frames.classes[label] for label in np.unique(frames.label[labels < 0])
            )
            raise WserError(f"model {model.name} does not know the data's classes {missing}")
        result = model(frames.iq)
        predictions = result.probabilities.argmax(1)
        snrs_db = np.nan_to_num(frames.snr_db, nan=-np.inf)  # so that unknown SNRs are one group
        for snr_db in np.unique(snrs_db):
            rows = snrs_db == snr_db
            self._confusion_by_snr[float(snr_db)] += count_confusions(
                labels[rows], predictions[rows], len(model.classes)
            )
        if frames.clean is not None and result.enhanced is not None:
            self._errors += compute_denoising_errors(frames.iq, result.enhanced, frames.clean)

    def build_report(self) -> dict[str, Any]:
        if not self._confusion_by_snr:
            raise WserError("there are no frames to score: check the data and --snr")
        confusion, classes = np.sum(list(self._confusion_by_snr.values()), 0), self.model.classes
        score, frame_count = Score.from_confusion(confusion, classes), int(confusion.sum())
        return {
            "model": self.model.name,
            "precision": self.model.precision,
            "frames": frame_count,
            "accuracy": score.accuracy,
            "interval": compute_wilson_interval(int(confusion.trace()), frame_count),
            "denoising_gain_db": compute_gain_db(self._errors),
            "by_snr": {
                f"{snr_db:g}": Score.from_confusion(counts, classes).accuracy
                for snr_db, counts in sorted(self._confusion_by_snr.items())
                if math.isfinite(snr_db)
            },
            "by_class": score.by_class,
            "classes": classes,
            "confusion": confusion.tolist(),
        }
