"""Users' own classifiers: from an installed package's entry point, or from a file.

Only `--net` ever imports a file. A recipe or a model that names one does not.
"""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

import torch
from torch import Tensor, nn

from wser.errors import WserError, make_unknown_name_error
from wser.nets.network import Classifier

ENTRY_POINT_GROUP = "wser.networks"

_imported_factories: dict[str, Callable[..., nn.Module]] = {}


def list_installed_plugins() -> dict[str, EntryPoint]:
    return {
        entry_point.name.lower(): entry_point
        for entry_point in entry_points(group=ENTRY_POINT_GROUP)
    }


def is_file_plugin(name: str) -> bool:
    return ".py:" in name.lower()


def resolve_network_option(option: str) -> str:
    """Return the network name for the value of `--net`. A `file.py:Class` in it is imported."""
    if option.lower().endswith(".py"):
        raise WserError(f"name the class too: --net {option}:Class")
    if not is_file_plugin(option):
        return option.lower()
    location, _, attribute = option.rpartition(":")
    enhancer, separator, file = location.partition("+")
    if not separator or Path(location).is_file():
        enhancer, separator, file = "", "", location
    path = Path(file).expanduser()
    if not path.is_file():
        raise WserError(f"network file {file} does not exist")
    specification = importlib.util.spec_from_file_location(f"wser_plugin_{path.stem}", path)
    assert specification is not None
    assert specification.loader is not None
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    sys.path.append(str(path.resolve().parent))  # so that it can import modules of its directory
    try:
        specification.loader.exec_module(module)
    except Exception as error:
        raise WserError(f"importing {file} failed: {error!r}") from None
    factories = {name: value for name, value in vars(module).items() if callable(value)}
    if attribute not in factories:
        raise WserError(f"{file}: {make_unknown_name_error('class', attribute, factories)}")
    name = f"{path.name}:{attribute}".lower().replace("+", "_")
    _imported_factories[name] = factories[attribute]
    return f"{enhancer.lower()}{separator}{name}"


class _ModuleAdapter(Classifier):
    """Wraps a plain module as a `Classifier` whose features are its logits."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.body, self.head = module, nn.Identity()

    def forward_features(self, frames: Tensor) -> Tensor:
        return self.body(frames)


def build_plugin(name: str, class_count: int, frame_length: int) -> Classifier | None:
    """Return the user's classifier of this name, if there is one."""
    if name not in _imported_factories and is_file_plugin(name):
        raise WserError(
            f"{name} is code, which only `--net FILE.py:Class` loads. "
            f"Give that, or install it as a `{ENTRY_POINT_GROUP}` entry point"
        )
    if name not in _imported_factories and name not in list_installed_plugins():
        return None
    try:
        factory = _imported_factories.get(name) or list_installed_plugins()[name].load()
        takes_length = "frame_length" in inspect.signature(factory).parameters
        module = (
            factory(class_count, frame_length=frame_length)
            if takes_length
            else factory(class_count)
        )
        with torch.no_grad():
            shape = list(module.eval()(torch.ones(3, 2, frame_length)).shape)
    except Exception as error:
        raise WserError(
            f"{name} must take the number of classes, and then frames [batch, 2, {frame_length}], "
            f"but it raised {error!r}"
        ) from None
    if shape != [3, class_count]:
        raise WserError(f"{name} gives {shape} for 3 frames, not the logits [3, {class_count}]")
    return (module if isinstance(module, Classifier) else _ModuleAdapter(module)).train()
