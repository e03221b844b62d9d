"""YAML recipes, shipped or user-written, validated against a dataclass."""

import dataclasses
import math
import re
import types
import typing
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, TypeVar

import yaml

from wser.errors import WserError, make_unknown_name_error

MAX_RECIPE_BYTES = 100_000


class Recipe(Protocol):
    """A dataclass whose shipped instances are in `recipes/<kind>/`."""

    kind: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]


R = TypeVar("R", bound=Recipe)


def load_recipe(cls: type[R], name: str | Path) -> R:
    """Load a shipped recipe by its name, or a file. `base:` starts from a shipped one."""
    fields = (
        _read_yaml(Path(name)) if Path(name).suffix or Path(name).is_file() else {"base": str(name)}
    )
    try:
        return parse_recipe(cls, fields)
    except WserError as error:
        raise WserError(f"{name}: {error}") from None


class _Loader(yaml.SafeLoader):
    """Normalises keys to snake_case, and rejects duplicate keys, which YAML would overwrite."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        fields = {}
        for key, value in self.construct_pairs(node, deep):
            name = re.sub("[- ]", "_", key.lower()) if isinstance(key, str) else "?"
            if name in fields:
                raise WserError(f"the field {name!r} is given twice")
            fields[name] = value
        return fields


def _construct_number(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    """Keep decimals as text for `_parse_number`: YAML 1.1 reads 010 as 8, and 1:30 as 90."""
    return loader.construct_yaml_int(node) if re.match("0[xb]", node.value) else node.value


for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _construct_number)


def _read_yaml(path: Path) -> Any:
    if not path.is_file():
        raise WserError(f"recipe file {path} does not exist")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise WserError(f"{path} is over {MAX_RECIPE_BYTES:,} bytes: it is not a recipe")
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except WserError as error:
        raise WserError(f"{path}: {error}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        cause = " ".join(str(error).replace(' in "<byte string>",', " at").split())
        if re.search(rb"\t|\xc2\xa0", path.read_bytes()):
            cause += "; replace its tabs and non-breaking spaces by spaces"
        raise WserError(f"{path} is not valid YAML: {cause}") from None


def list_shipped_recipes(cls: type[Recipe]) -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob(f"{cls.kind}/*.yaml"))}


def _resolve_base(cls: type[Recipe], fields: Any) -> dict[str, Any]:
    shipped = list_shipped_recipes(cls)
    if isinstance(fields, str) and shipped:
        fields = {"base": fields}
    if not isinstance(fields, dict):
        raise WserError("expected lines of `field: value`")
    if "base" not in fields or not shipped:
        return fields
    fields = dict(fields)
    name = fields.pop("base")
    if not isinstance(name, str) or name.lower() not in shipped:
        raise make_unknown_name_error("recipe", name if isinstance(name, str) else "?", shipped)
    return _merge_fields(_resolve_base(cls, _read_yaml(shipped[name.lower()])), fields)


def _merge_fields(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merge_fields(base.get(key), value) for key, value in overrides.items()}


def parse_recipe(cls: type[R], fields: Any) -> R:
    """Validate fields that were decoded from YAML or JSON, and build the dataclass."""
    hints = typing.get_type_hints(cls)
    known_fields = {field.name: field for field in dataclasses.fields(cls)}
    values = {}
    for key, value in _resolve_base(cls, fields).items():
        if key not in known_fields:
            raise make_unknown_name_error(
                "field", key, [*known_fields, "base"] if key != "base" else known_fields
            )
        try:
            values[key] = _convert_value(hints[key], value)
        except WserError as error:
            raise WserError(f"{key}: {error}") from None
    for name, field in known_fields.items():
        if name not in values and field.default is dataclasses.MISSING:
            raise WserError(f"the field {name!r} is missing")
    return cls(**values)


def _convert_value(hint: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return None if value is None else _convert_value(arguments[0], value)
    if dataclasses.is_dataclass(hint):
        return parse_recipe(typing.cast("type[Recipe]", hint), value)
    if origin is tuple:
        is_variadic = arguments[-1] is ...
        if not isinstance(value, list | tuple) or not (is_variadic or len(value) == len(arguments)):
            raise WserError("expected a list" + ("" if is_variadic else f" of {len(arguments)}"))
        return tuple(_convert_value(arguments[0], item) for item in value)
    if isinstance(value, list | dict):
        raise WserError("expected a single value")
    if origin is Literal:
        if str(value).lower() not in arguments:
            raise make_unknown_name_error("value", value, arguments)
        return str(value).lower()
    if hint in (int, float):
        return _parse_number(hint, value)
    if not isinstance(value, hint):
        raise WserError(f"expected {'true or false' if hint is bool else 'text'}, not {value!r}")
    return value


def _parse_number(kind: type, value: Any) -> float:
    text = str(value).replace("\N{MINUS SIGN}", "-")
    if kind is int and re.fullmatch(r"[1-9]\d{0,2}\.000", text):
        raise WserError(f"{text!r} is ambiguous: write a whole number without separators")
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise WserError(f"expected a {'whole ' * (kind is int)}number, not {value!r}")
    return int(number) if kind is int else number


def require_range(recipe: object, field: str, low: float, high: float) -> None:
    value = getattr(recipe, field)
    if not low <= value <= high:
        raise WserError(f"{field}: must be from {low:,.12g} to {high:,.12g}, not {value:,}")
