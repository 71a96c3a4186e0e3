"""From a file and `--set` overrides to a checked config, and back to text."""

import glob
import json
import os
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, get_args

import numpy as np
from pydantic import ValidationError

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, suggest
from sgr_cli.common.settings import Section
from sgr_cli.common.user_modules import find_module_folder
from sgr_cli.datasets.builtin import BUILT_IN
from sgr_cli.study.config.schema import Config, SourceConfig, SweepConfig, flatten
from sgr_cli.study.config.yaml_text import Keys, YamlReader, write_yaml

Schema = TypeVar("Schema", bound=Section)
SECTIONS_OF_A_DATA_SET = ("features", "splits", "noise")  # an entry of sweep.data may hold them


def load_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    if not path.exists() or path.is_dir():
        raise InputError(f"No such config file: {path}. `sgr init demo` writes an example.")
    with path.open("rb") as file:
        text = file.read(limits.CONFIG_BYTES + 1)
    if len(text) > limits.CONFIG_BYTES:
        raise InputError(f"{path} is past the limit of {limits.CONFIG_BYTES:,} bytes for a config.")
    reader = YamlReader(str(path))
    values = reader.read(text)
    if not isinstance(values, dict):
        raise InputError(f"{path} is no config: it needs the keys data, splits and methods.")
    if values.get("name") is None:
        values["name"] = path.stem
    overridden = [_override(values, override) for override in overrides]

    def place(keys: Keys) -> str:
        if any(keys[: len(changed)] == changed for changed in overridden):
            return "--set: "
        lines = [
            reader.lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in reader.lines
        ]
        return f"{path}, line {lines[0]}: " if lines else f"{path}: "

    config = _checked(values, place)
    for key in config.sweep:
        if tuple(key.split(".")) in overridden:
            raise InputError(f"--set {key}: the sweep sets this key. Use --set sweep.{key}=[...].")
    return config


def config_of(values: Mapping[str, Any]) -> Config:
    """The config that a dict describes."""
    plain = json.loads(json.dumps(dict(values), default=_as_in_a_file))
    return _checked({"name": "study"} | plain, lambda keys: "")


def _as_in_a_file(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, type | FunctionType):
        return f"{value.__module__}.{value.__name__}"
    if isinstance(value, np.ndarray | np.generic | range):
        return np.asarray(value).tolist()
    raise InputError(
        f"A config cannot hold a {type(value).__name__}. Give data by its path, and an estimator "
        'as {"type": its class, "parameter": value}.'
    )


def _checked(values: dict[str, Any], place: Callable[[Keys], str]) -> Config:
    """Swept keys are checked at their first values."""
    sweep = validate(SweepConfig, {"sweep": values.get("sweep")}, place).sweep
    for key, choices in sweep.items():
        first = deepcopy(choices[0])
        if key == "data" and isinstance(first, dict):
            first = {k: v for k, v in first.items() if k not in SECTIONS_OF_A_DATA_SET}
        set_key(values, tuple(key.split(".")), first, f"sweep.{key}")

    def place_in_sweep(keys: Keys) -> str:
        for key in sweep:
            if f"{'.'.join(keys)}.".startswith(f"{key}."):
                return place(("sweep", key)) + "in the sweep, "
        return place(keys)

    return validate(Config, values, place_in_sweep)


def source_config(values: dict[str, Any], overrides: Sequence[str]) -> SourceConfig:
    for override in overrides:
        _override(values, override)
    return validate(SourceConfig, values, "")


def config_text(config: Config, folder: Path, new_folder: Path) -> str:
    """The config as YAML, with its paths moved from being relative to `folder` to `new_folder`."""
    values = config.model_dump(mode="json", exclude_none=True, exclude={"sweep"})
    values["methods"] = config.methods  # where null is a value, and must stay
    # Levels that are written out would change what a matrix means, at some point of a sweep too.
    if not config.noise.states_levels and (config.sweep or config.noise.sets_its_level):
        del values["noise"]["levels"]
    way_back = os.path.relpath(folder.resolve(), new_folder.resolve())

    def moved(keys: Keys, value: Any) -> Any:
        is_method = len(keys) == 2 and keys[0] == "methods"
        if is_method and find_module_folder(keys[1], folder) and isinstance(value, dict | None):
            value = {"type": keys[1], **(value or {})}
        if isinstance(value, dict):
            return {key: moved((*keys, key), below) for key, below in value.items()}
        if isinstance(value, list):
            return [moved(keys, item) for item in value]
        if not isinstance(value, str) or value.startswith("~") or not _is_path(keys, value, folder):
            return value
        start = glob.escape(way_back) if keys[-1] == "files" else way_back
        path = Path(start, value).as_posix()
        return f"./{path}" if path in BUILT_IN else path

    values = moved((), values)
    for key, choices in config.sweep.items():
        keys = tuple(key.split("."))
        values.setdefault("sweep", {})[key] = [moved(keys, choice) for choice in choices]
    return write_yaml(values)


def set_key(values: dict[str, Any], keys: Keys, value: Any, origin: str) -> None:
    for key in keys[:-1]:
        if values.get(key) is None:
            values[key] = {}
        if not isinstance(values[key], dict):
            raise InputError(f"{origin}: {key} holds a value, and has no keys below it.")
        values = values[key]
    values[keys[-1]] = value


def validate(
    schema: type[Schema], values: dict[str, Any], place: str | Callable[[Keys], str]
) -> Schema:
    """`place` opens the message for a bad key, and says where that key was given."""
    try:
        return schema.model_validate(values)
    except ValidationError as errors:
        # A mistyped key also makes its right spelling missing, so it is the one to tell of.
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        keys = tuple(key for key in error["loc"] if isinstance(key, str) and key != "[key]")
        opening = place if isinstance(place, str) else place(keys)
        raise InputError(opening + _describe(schema, keys, error)) from errors


def _is_path(keys: Keys, value: str, folder: Path) -> bool:
    match keys:
        case ("data", "source"):
            return value not in BUILT_IN
        case ("data", "labels") | ("splits", "files") | ("data", "splits", "files"):
            return True
        case ("features", "encoder") | ("data", "features", "encoder"):
            return (folder / value).is_dir()
        case ("methods", _, *_, "type") | ("measures",) | (*_, "noise", "kind"):
            return find_module_folder(value, folder) is not None
    return False


def _override(values: dict[str, Any], override: str) -> Keys:
    path, equals, text = override.partition("=")
    keys = tuple(path.strip().split("."))
    if not equals or not all(keys):
        raise InputError(f"--set needs key.path=value, such as splits.count=10, not {override!r}.")
    if keys[0] == "sweep" and len(keys) > 1:  # below it, a dotted key is one key
        keys = ("sweep", ".".join(keys[1:]))
        if isinstance(values.get("sweep"), dict):
            values["sweep"] = flatten(values["sweep"])
    set_key(values, keys, YamlReader(f"--set {path}").read(text, keys), f"--set {path}")
    return keys


def _describe(schema: Any, keys: Keys, error: Any) -> str:
    name, kind, given = ".".join(keys), error["type"], f"{error['input']!r:.60}"
    if kind == "extra_forbidden":
        for key in keys[:-1]:
            schema = schema.model_fields[key].annotation
            if get_args(schema):  # `Section | None`
                schema = get_args(schema)[0]
        return f"unknown key {name!r}. {suggest(keys[-1], schema.model_fields)}"
    if kind == "missing":
        return f"{name} is missing. Add it."
    if kind in ("model_type", "dict_type", "too_short"):
        return f"{name} needs keys with values, written as `key: value`, not {given}."
    if kind == "value_error":
        problem = str(error["ctx"]["error"]).removeprefix("it ")
        return f"{name} {problem}{'' if problem[-1] in '.?' else '.'}"
    return f"{name} cannot be {given}. {error['msg']}."
