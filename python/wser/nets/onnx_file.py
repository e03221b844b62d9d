"""Reading third-party ONNX classifiers, with their class names."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from wser.errors import WserError
from wser.recipes import load_recipe, parse_recipe

_METADATA_KEYS = ("classes", "occupancy")


@dataclass(frozen=True)
class OnnxDescription:
    kind: ClassVar[str] = "onnx"

    classes: tuple[str, ...]
    frame_length: int = 0  # needed only if the input's length is dynamic
    scaling: Literal["unit_power", "unit_sum", "none"] = "unit_power"
    occupancy: float = 0.675  # RML22's


def _read_description(path: Path, model: onnx.ModelProto) -> OnnxDescription:
    if (sidecar_path := path.with_name(f"{path.name}.yaml")).is_file():
        return load_recipe(OnnxDescription, sidecar_path)
    metadata = {
        entry.key: entry.value for entry in model.metadata_props if entry.key in _METADATA_KEYS
    }
    if "classes" not in metadata:
        raise WserError(
            f"{path} does not name its classes: write `classes: [BPSK, QPSK, ...]`, "
            f"in the order of its outputs, in {sidecar_path}"
        )
    try:
        return parse_recipe(
            OnnxDescription, {key: json.loads(text) for key, text in metadata.items()}
        )
    except (ValueError, RecursionError) as error:
        raise WserError(
            f"{path}: its metadata must be JSON, with a list of classes: {error}"
        ) from None


def _resolve_frame_length(graph: onnx.GraphProto, declared_length: int) -> int:
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [tensor for tensor in graph.input if tensor.name not in constants]
    if len(inputs) != 1:
        raise WserError(f"it has {len(inputs)} inputs, and must take only the frames")
    sizes = [dimension.dim_value for dimension in inputs[0].type.tensor_type.shape.dim]
    frame_shape = sorted(size for size in sizes[1:] if size != 1)  # a dynamic size is 0
    if len(frame_shape) != 2 or frame_shape.count(2) != 1:
        raise WserError(
            f"its input is {[size or 'n' for size in sizes]}, not [n, 2, length] or [n, length, 2]"
        )
    length = sum(frame_shape) - 2
    if not (length or declared_length) or (
        length and declared_length and length != declared_length
    ):
        raise WserError(f"its input's length is {length or 'open'}: set frame_length to fit")
    return length or declared_length


def read_onnx(name: str, path: Path) -> tuple[OnnxDescription, bytes]:
    """Return the model's description, with its frame length resolved, and its graph."""
    try:
        model = onnx.load(path, "protobuf")  # also loads external weight files
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        raise WserError(f"model file {name} is not a whole ONNX model ({error})") from None
    if not model.graph.node:
        raise WserError(f"model file {name} is not an ONNX model: it has no layers")
    description = _read_description(path, model)
    try:
        length = _resolve_frame_length(model.graph, description.frame_length)
    except WserError as error:
        raise WserError(f"model file {name}: {error}") from None
    return replace(description, frame_length=length), model.SerializeToString()
