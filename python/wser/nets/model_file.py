"""The model file: weights and their description in one safetensors file. It runs no code."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from wser.errors import WserError, make_unknown_name_error
from wser.files import atomic_path
from wser.text import escape_control_characters

if TYPE_CHECKING:
    from torch import nn

    from wser.nets.network import Network

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2**30
WEIGHTS_DIRECTORY = Path(__file__).parent.parent / "weights"
ONNX = "onnx"  # the network of a model that is a third-party ONNX graph
DETECTOR = "detector"  # the network, and the shipped model, that finds emissions
_GRAPH_KEY_PREFIX = "graph/"

# By a convolution's weights: the lowest and highest value of its input, then of its output.
Int8Ranges = dict[str, list[float]]


@dataclass(frozen=True)
class ModelInfo:
    network: str
    classes: tuple[str, ...]
    frame_length: int
    occupancy: float  # the expected signal bandwidth, as a fraction of the sample rate
    kernel: int = 3
    scaling: str = "unit_power"
    recipe: dict[str, Any] = field(default_factory=dict)  # with the seed and the method
    accuracy: dict[str, float] = field(default_factory=dict)  # on validation frames, by precision
    int8_ranges: Int8Ranges = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in self.classes):
            raise WserError("invalid classes: each name must be a string")
        object.__setattr__(self, "classes", tuple(map(escape_control_characters, self.classes)))
        checks = {
            "classes": 1 < len(set(self.classes)) == len(self.classes) <= 1000,
            "frame_length": isinstance(self.frame_length, int) and 0 < self.frame_length <= 65_536,
            "kernel": isinstance(self.kernel, int) and 0 < self.kernel <= 127,
            "occupancy": 0 < self.occupancy <= 1,
            "scaling": self.scaling == "unit_power" or self.network == ONNX,
            "recipe": isinstance(self.recipe, dict),
            "accuracy": all(0 <= value <= 1 for value in self.accuracy.values()),
            "int8_ranges": all(
                len(limits) == 4 and np.isfinite(limits).all()
                for limits in self.int8_ranges.values()
            ),
        }
        if invalid_fields := [name for name, is_valid in checks.items() if not is_valid]:
            raise WserError(f"invalid {', '.join(invalid_fields)}")


@dataclass(frozen=True)
class ModelFile:
    name: str
    info: ModelInfo
    weights: dict[str, NDArray[Any]]
    graphs: dict[str, bytes] = field(default_factory=dict)  # by stage, for plugins and ONNX files

    @classmethod
    def from_network(cls, name: str, info: ModelInfo, network: "nn.Module") -> "ModelFile":
        state = network.state_dict().items()
        return cls(
            name, info, {key: value.cpu().contiguous().numpy().copy() for key, value in state}
        )

    @property
    def has_enhancer(self) -> bool:
        return any(name.startswith("enhancer.") for name in self.weights)

    @property
    def stages(self) -> list[str]:
        return ["enhance", "classify"] if self.has_enhancer else ["classify"]

    @property
    def weights_hash(self) -> str:
        digest = hashlib.sha256(b"".join(self.graphs[name] for name in sorted(self.graphs)))
        for name in sorted(self.weights):
            digest.update(name.encode() + self.weights[name].tobytes())
        return digest.hexdigest()[:16]

    def build_network(self) -> "Network":
        """Return the trainable network, in eval mode. This imports torch."""
        import torch

        from wser.nets.registry import build_network

        info = self.info
        if info.network == ONNX:
            raise WserError(f"model {self.name} is an ONNX file, which can be run but not trained")
        try:
            with torch.random.fork_rng(devices=[]):
                network = build_network(
                    info.network, len(info.classes), info.frame_length, info.kernel
                )
            network.load_state_dict(
                {key: torch.tensor(value) for key, value in self.weights.items()}
            )
        except WserError as error:
            raise WserError(f"model {self.name}: {error}") from None
        except RuntimeError:
            raise WserError(f"model {self.name}: its weights do not fit {info.network}") from None
        return network.eval()

    def save(self, path: Path) -> None:
        description = json.dumps({"format_version": FORMAT_VERSION, **asdict(self.info)})
        graphs = {
            _GRAPH_KEY_PREFIX + name: np.frombuffer(graph, np.uint8)
            for name, graph in self.graphs.items()
        }
        with atomic_path(path) as temporary_path:
            temporary_path.write_bytes(
                safetensors.numpy.save(self.weights | graphs, {"wser": description})
            )


def list_shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(WEIGHTS_DIRECTORY.glob("*.safetensors"))}


def resolve_model_path(model: str | Path) -> Path:
    """Return the file of a shipped model's name, or the path given."""
    shipped = list_shipped_models()
    path = shipped.get(str(model).lower(), Path(model).expanduser())
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise WserError(f"model file {model} does not exist")
    raise make_unknown_name_error("model", str(model), shipped)


def read_model(model: str | Path) -> ModelFile:
    """Read a classifier."""
    file = _read_model_file(model)
    if file.info.network == DETECTOR:
        raise WserError(f"model {model} is a detector, not a classifier: give it as --detector")
    return file


def read_detector(model: str | Path) -> ModelFile:
    file = _read_model_file(model)
    if file.info.network != DETECTOR or file.graphs:
        raise WserError(f"model {model} is not a detector: `wser train detector` makes one")
    return file


def _read_model_file(model: str | Path) -> ModelFile:
    path = resolve_model_path(model)
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise WserError(f"model file {model} is over the limit of 1 GiB")
    if path.suffix.lower() == ".onnx":
        from wser.nets.onnx_file import read_onnx

        description, graph = read_onnx(str(model), path)
        try:
            info = ModelInfo(ONNX, **asdict(description))
        except WserError as error:
            raise WserError(f"model file {model}: {error}") from None
        return ModelFile(str(model), info, {}, {"classify": graph})
    try:
        with safetensors.safe_open(path, "np") as file:
            metadata, names = file.metadata() or {}, file.keys()
            if "wser" not in metadata:
                raise WserError(f"model file {model} was not made by wser: it has no description")
            weights = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, TypeError) as error:
        raise WserError(f"model file {model} is truncated or not a wser model ({error})") from None
    try:
        fields = json.loads(metadata["wser"])
        if (version := fields.pop("format_version")) != FORMAT_VERSION:
            raise WserError(f"format version {version} needs a newer gr-wser")
        info = ModelInfo(**fields)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise WserError(f"model file {model} has an unusable description: {error}") from None
    graphs = {
        name.removeprefix(_GRAPH_KEY_PREFIX): weights.pop(name).tobytes()
        for name in names
        if name.startswith(_GRAPH_KEY_PREFIX)
    }
    if not all(np.isfinite(values).all() for values in weights.values()):
        raise WserError(f"model file {model} has weights that are NaN or infinite")
    model_file = ModelFile(str(model), info, weights, graphs)
    if (graphs or info.network == ONNX) and graphs.keys() != set(model_file.stages):
        raise WserError(f"model file {model} lacks a part of its network")
    return model_file
