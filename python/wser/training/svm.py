"""Fitting the cumulant SVM, for `wser train` and for experiments."""

from wser.nets.baselines.cumulants import CumulantSVM
from wser.nets.network import Network
from wser.signals.source import OUTLIER_LABEL, Frames
from wser.training.trainer import split_into_batches

MAX_FIT_FRAMES = 100_000  # the time to fit is quadratic in the frame count


def fit_svm(frames: Frames, class_count: int) -> Network:
    """Fit to the frames that are not outliers. Callers pass at most `MAX_FIT_FRAMES`."""
    ((scaled, _, labels),) = split_into_batches(frames, len(frames.label))
    svm, is_labelled = CumulantSVM(class_count), labels != OUTLIER_LABEL
    svm.fit(scaled[is_labelled], labels[is_labelled])
    return Network(svm).eval()
