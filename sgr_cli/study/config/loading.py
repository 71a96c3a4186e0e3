"""Load a config from a file or a dict, apply `--set` overrides, and write it back as YAML."""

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
Locator = Callable[[Keys], str]  # returns the start of an error message, saying where a key is set
PER_DATA_SET_SECTIONS = ("features", "splits", "noise")  # an entry of sweep.data may hold them


def load_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    """Read and validate a config file, with overrides of the form "key.path=value"."""
    if not path.exists() or path.is_dir():
        raise InputError(f"No such config file: {path}. `sgr init demo` writes an example.")
    with path.open("rb") as file:
        text = file.read(limits.CONFIG_BYTES + 1)
    if len(text) > limits.CONFIG_BYTES:
        raise InputError(f"{path} is past the limit of {limits.CONFIG_BYTES:,} bytes for a config.")
    reader = YamlReader(str(path))
    values = reader.read(text)
    if not isinstance(values, dict):
        raise InputError(f"{path} is not a config: it needs the keys data, splits and methods.")
    if values.get("name") is None:
        values["name"] = path.stem
    overridden = [_apply_override(values, override) for override in overrides]

    def locate(keys: Keys) -> str:
        prefixes = [keys[:n] for n in range(len(keys), 0, -1)]  # the key, and then its sections
        if any(prefix in overridden for prefix in prefixes):
            return "--set: "
        lines = [reader.lines[prefix] for prefix in prefixes if prefix in reader.lines]
        return f"{path}, line {lines[0]}: " if lines else f"{path}: "

    config = _validate_config(values, locate)
    for key in config.sweep:
        if tuple(key.split(".")) in overridden:
            raise InputError(f"--set {key}: the sweep sets this key. Use --set sweep.{key}=[...].")
    return config


def config_from_dict(values: Mapping[str, Any]) -> Config:
    """Validate a config that may hold paths, classes, functions and arrays."""
    plain = json.loads(json.dumps(dict(values), default=_to_plain_value))
    return _validate_config({"name": "study"} | plain, lambda keys: "")


def source_config(values: dict[str, Any], overrides: Sequence[str]) -> SourceConfig:
    """Apply overrides to the options of a command that reads one data set, and validate them."""
    for override in overrides:
        _apply_override(values, override)
    return validate(SourceConfig, values, "")


def _to_plain_value(value: Any) -> Any:
    """Return a Python object as a config file would give it."""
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


def _apply_override(values: dict[str, Any], override: str) -> Keys:
    """Apply "key.path=value" in place, and return the keys of that path."""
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


def set_key(values: dict[str, Any], keys: Keys, value: Any, origin: str) -> None:
    """Set a nested key in place, creating its sections. `origin` starts an error message."""
    for key in keys[:-1]:
        if values.get(key) is None:
            values[key] = {}
        if not isinstance(values[key], dict):
            raise InputError(f"{origin}: {key} holds a value, and has no keys below it.")
        values = values[key]
    values[keys[-1]] = value


def _validate_config(values: dict[str, Any], locate: Locator) -> Config:
    """Validate a whole config, with each swept key set to its first value."""
    sweep = validate(SweepConfig, {"sweep": values.get("sweep")}, locate).sweep
    for key, choices in sweep.items():
        first = deepcopy(choices[0])
        if key == "data" and isinstance(first, dict):
            first = {name: first[name] for name in first if name not in PER_DATA_SET_SECTIONS}
        set_key(values, tuple(key.split(".")), first, f"sweep.{key}")

    def locate_in_sweep(keys: Keys) -> str:
        for swept in sweep:
            if f"{'.'.join(keys)}.".startswith(f"{swept}."):
                return locate(("sweep", swept)) + "in the sweep, "
        return locate(keys)

    return validate(Config, values, locate_in_sweep)


def validate(schema: type[Schema], values: dict[str, Any], where: str | Locator) -> Schema:
    """Validate the values, or raise an InputError about one key that starts with `where`."""
    try:
        return schema.model_validate(values)
    except ValidationError as errors:
        # A mistyped key also makes the right one missing, so an unknown key is reported first.
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        keys = tuple(key for key in error["loc"] if isinstance(key, str) and key != "[key]")
        start = where if isinstance(where, str) else where(keys)
        raise InputError(start + _describe_error(schema, keys, error)) from errors


def _describe_error(schema: Any, keys: Keys, error: Any) -> str:
    """Word one of pydantic's errors for someone who edits a config."""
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


def dump_config(config: Config, folder: Path, new_folder: Path) -> str:
    """Return the config as YAML, with its paths relative to `new_folder` and not to `folder`."""
    values = config.model_dump(mode="json", exclude_none=True, exclude={"sweep"})
    values["methods"] = config.methods  # where null is a value, and must stay
    # Writing out the default levels would turn a transition matrix into a matrix of weights.
    if not config.noise.has_explicit_levels and (config.sweep or config.noise.has_implied_level):
        del values["noise"]["levels"]
    to_folder = os.path.relpath(folder.resolve(), new_folder.resolve())

    def rebase(keys: Keys, value: Any) -> Any:
        """Return the value at these keys, with the paths in it starting at `new_folder`."""
        is_method = len(keys) == 2 and keys[0] == "methods"
        if is_method and find_module_folder(keys[1], folder) and isinstance(value, dict | None):
            value = {"type": keys[1], **(value or {})}  # so that the label can stay as it is
        if isinstance(value, dict):
            return {key: rebase((*keys, key), item) for key, item in value.items()}
        if isinstance(value, list):
            return [rebase(keys, item) for item in value]
        if not isinstance(value, str) or value.startswith("~") or not _is_path(keys, value, folder):
            return value
        start = glob.escape(to_folder) if keys[-1] == "files" else to_folder
        path = Path(start, value).as_posix()
        return f"./{path}" if path in BUILT_IN else path

    values = rebase((), values)
    for key, choices in config.sweep.items():
        values.setdefault("sweep", {})[key] = rebase(tuple(key.split(".")), choices)
    return write_yaml(values)


def _is_path(keys: Keys, value: str, folder: Path) -> bool:
    """Return whether the text at these keys names a file, a folder or a module of the user's."""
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
