"""Training checkpoints. Each is one safetensors file, so loading it runs no code."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Protocol

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from wser.errors import WserError
from wser.files import atomic_path
from wser.nets.model_file import ModelFile, list_shipped_models
from wser.training.optimisers.optimiser import Optimiser
from wser.training.recipe import TrainingRecipe

FORMAT = "wser-checkpoint-1"
_SOURCES_KEY = "dataset or start"
# Some stored checkpoints identify a shipped initial model by these hashes, not by its name.
_SHIPPED_HASHES = {
    "air": "b5f798bcef65d2fe",
    "lite": "64a49e65add6e6ab",
    "wsernet": "e6681ae678d168d1",
}


class TrainingData(Protocol):
    recipe: TrainingRecipe
    initial_model: ModelFile | None

    def compute_fingerprint(self, initial_model_id: str | None) -> str: ...


def _get_initial_model_id(data: TrainingData) -> str | None:
    """Return a shipped model's name, which survives its retraining, or else the weights' hash."""
    if not data.initial_model:
        return None
    name = data.initial_model.name.lower()
    return name if name in list_shipped_models() else data.initial_model.weights_hash


def _describe_run(data: TrainingData) -> str:
    sources = data.compute_fingerprint(_get_initial_model_id(data))
    return json.dumps(asdict(data.recipe) | {_SOURCES_KEY: sources})


def save_checkpoint(
    path: Path, data: TrainingData, network: nn.Module, optimiser: Optimiser, step: int
) -> None:
    tensors = {
        f"{prefix}/{name}": value.detach().cpu().contiguous()
        for prefix, state in (
            ("network", network.state_dict()),
            ("optimiser", optimiser.get_state()),
        )
        for name, value in state.items()
    }
    metadata = {"format": FORMAT, "recipe": _describe_run(data), "step": str(step)}
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(save(tensors, metadata))


def _matches_saved_fields(saved: object, requested: object) -> bool:
    """Compare recursively, ignoring the fields that `saved` lacks: they were added later."""
    if isinstance(saved, dict) and isinstance(requested, dict):
        return all(_matches_saved_fields(value, requested.get(key)) for key, value in saved.items())
    return saved == requested


def _read_checkpoint(path: Path) -> tuple[dict[str, str], dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise WserError(f"{path} is damaged ({error}): delete it to start again") from None
    if metadata.get("format") != FORMAT:
        raise WserError(f"{path} is not a checkpoint that this version can read")
    return metadata, tensors


def _list_changed_fields(metadata: dict[str, str], data: TrainingData) -> list[str]:
    saved, requested = json.loads(metadata["recipe"]), json.loads(_describe_run(data))
    initial_model_id = _get_initial_model_id(data)
    if initial_model_id in _SHIPPED_HASHES and saved[_SOURCES_KEY] == data.compute_fingerprint(
        _SHIPPED_HASHES[initial_model_id]
    ):
        del saved[_SOURCES_KEY]
    return [
        field for field in saved if not _matches_saved_fields(saved[field], requested.get(field))
    ]


def has_same_sources(path: Path, data: TrainingData) -> bool:
    """Return whether the checkpoint has the classes, dataset and initial model of `data`."""
    return _SOURCES_KEY not in _list_changed_fields(_read_checkpoint(path)[0], data)


def restore_checkpoint(
    path: Path, data: TrainingData, network: nn.Module, optimiser: Optimiser
) -> int:
    """Load the state at `path`, and return its number of completed steps."""
    metadata, tensors = _read_checkpoint(path)
    if changed := _list_changed_fields(metadata, data):
        raise WserError(
            f"{path} is of a run with another {', '.join(changed)}: "
            "delete it, or choose another --out"
        )
    for prefix, load in (
        ("network/", network.load_state_dict),
        ("optimiser/", optimiser.load_state),
    ):
        load(
            {
                name.removeprefix(prefix): tensors[name]
                for name in tensors
                if name.startswith(prefix)
            }
        )
    return int(metadata["step"])
