"""`load_detector`: the wideband detector, ready to run on the CPU or on a GPU."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from wser.dsp.spectrograms import SHAPES, Spectrograms, compute_spectrograms, make_torch_ops
from wser.dsp.tuner import Samples
from wser.engine.cpu import Array, create_session
from wser.engine.device import choose_device
from wser.engine.export import export_onnx, get_cached_graph
from wser.nets.model_file import DETECTOR, ModelFile, read_detector

# Maps a finite window and its largest |I| or |Q| to [columns, cells], laid out as in `dsp.boxes`.
# Several threads may share it.
Detector = Callable[[Samples, float], Array]


def load_detector(model: str | Path = DETECTOR, device: str = "auto") -> Detector:
    file, device = read_detector(model), choose_device(device)
    return make_cpu_detector(file) if device == "cpu" else make_torch_detector(file, device)


def make_cpu_detector(file: ModelFile) -> Detector:
    def export() -> bytes:
        import torch

        from wser.nets.detector import build_detector

        inputs = {name: torch.ones(1, *shape) for name, shape in SHAPES._asdict().items()}
        return export_onnx(build_detector(file), inputs, has_dynamic_batch=False)

    session = create_session(get_cached_graph(f"{file.weights_hash} {DETECTOR}", export))

    def detect(samples: Samples, peak: float) -> Array:
        spectrograms = compute_spectrograms(samples[None], np.full((1, 1), peak, np.float32))
        return session.run(None, spectrograms._asdict())[0][0]

    return detect


def make_torch_detector(file: ModelFile, device: str) -> Detector:
    """Compute the spectrograms and the network on a torch device."""
    import torch

    from wser.engine.cuda import CapturedModule
    from wser.nets.detector import build_detector

    inputs = Spectrograms(*(torch.ones(1, *shape, device=device) for shape in SHAPES))
    network, ops = CapturedModule(build_detector(file).to(device), inputs), make_torch_ops(device)

    @torch.inference_mode()
    def detect(samples: Samples, peak: float) -> Array:
        peaks = torch.full((1, 1), peak, device=device)
        return network(compute_spectrograms(ops.convert(samples[None]), peaks, ops))[0]

    return detect
