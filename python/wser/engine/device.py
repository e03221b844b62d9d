"""Choosing the device, the precision and the number of threads."""

import ctypes
import os
import re

from wser.errors import WserError, make_unknown_name_error
from wser.nets.model_file import ModelFile

PRECISIONS = {"cpu": ("int8", "fp32"), "cuda": ("fp16", "fp32")}  # the fastest first
ACCURACY_TOLERANCE = 0.003
_MAX_DEFAULT_THREADS = 8


def count_gpus() -> int:
    try:
        ctypes.CDLL("libcuda.so.1")  # without a driver, this avoids torch's slow import
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def choose_device(device: str) -> str:
    """Return `cpu` or `cuda:N`."""
    device = str(device).strip().lower().replace("gpu", "cuda")
    if device == "cpu" or (device == "auto" and not count_gpus()):
        return "cpu"
    if not (match := re.fullmatch(r"auto|cuda(?::(\d+))?", device)):
        raise make_unknown_name_error("device", device, ("auto", "cpu", "cuda", "cuda:N"))
    index = int(match[1] or 0)
    if index >= count_gpus():
        raise WserError(
            f"device {device} is absent: torch sees {count_gpus()} GPUs. "
            "Use device cpu, or run `wser doctor` for the cause"
        )
    return f"cuda:{index}"


def choose_precision(precision: str, device: str, model: ModelFile) -> str:
    supported, accuracy = PRECISIONS[device.partition(":")[0]], model.info.accuracy
    if precision == "auto":
        fastest = supported[0]
        is_measured = {fastest, "fp32"} <= accuracy.keys()
        is_accurate = is_measured and accuracy["fp32"] - accuracy[fastest] <= ACCURACY_TOLERANCE
        return fastest if is_accurate else "fp32"
    if precision not in ("fp32", "fp16", "int8"):
        raise make_unknown_name_error("precision", precision, ("auto", "fp32", "fp16", "int8"))
    if precision not in supported:
        raise WserError(
            f"precision {precision} does not run on {device}: use {' or '.join(supported)}"
        )
    return precision


def choose_threads(threads: int | None) -> int:
    if not threads:
        return min(len(os.sched_getaffinity(0)), _MAX_DEFAULT_THREADS)
    if not isinstance(threads, int) or not 0 < threads <= 1024:
        raise WserError(f"threads must be from 1 to 1024, or 0 for every core, not {threads}")
    return threads
