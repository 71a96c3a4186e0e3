"""From a file and `--set` overrides to a checked config, and back to text."""

import glob
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from sgr_cli import limits
from sgr_cli.config.schema import Config, SourceConfig
from sgr_cli.config.sources import Section
from sgr_cli.config.yaml_text import Keys, YamlReader, write_yaml
from sgr_cli.datasets.builtin import BUILT_IN
from sgr_cli.errors import InputError, suggest

Schema = TypeVar("Schema", bound=Section)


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

    return _validate(Config, values, place)


def source_config(values: dict[str, Any], overrides: Sequence[str]) -> SourceConfig:
    for override in overrides:
        _override(values, override)
    return _validate(SourceConfig, values, lambda _: "")


def config_text(config: Config, folder: Path, new_folder: Path) -> str:
    """The config as YAML, with its paths moved from being relative to `folder` to `new_folder`."""
    values = config.model_dump(mode="json", exclude_none=True)
    values["methods"] = config.methods  # where null is a value, and must stay
    way_back = os.path.relpath(folder.resolve(), new_folder.resolve())
    if config.data.source not in BUILT_IN:
        source = _join(way_back, config.data.source)
        values["data"]["source"] = f"./{source}" if source in BUILT_IN else source
    if config.splits.files:
        values["splits"]["files"] = _join(glob.escape(way_back), config.splits.files)
    return write_yaml(values)


def _join(folder: str, path: str) -> str:
    return path if path.startswith("~") else Path(folder, path).as_posix()


def _override(values: dict[str, Any], override: str) -> Keys:
    path, equals, text = override.partition("=")
    keys = tuple(path.strip().split("."))
    if not equals or not all(keys):
        raise InputError(f"--set needs key.path=value, such as splits.count=10, not {override!r}.")
    for key in keys[:-1]:
        if values.get(key) is None:
            values[key] = {}
        if not isinstance(values[key], dict):
            raise InputError(f"--set {path}: {key} holds a value, and has no keys below it.")
        values = values[key]
    values[keys[-1]] = YamlReader(f"--set {path}").read(text, keys)
    return keys


def _validate(schema: type[Schema], values: dict[str, Any], place: Callable[[Keys], str]) -> Schema:
    try:
        return schema.model_validate(values)
    except ValidationError as errors:
        # A mistyped key also makes its right spelling missing, so it is the one to tell of.
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        keys = tuple(key for key in error["loc"] if isinstance(key, str) and key != "[key]")
        raise InputError(place(keys) + _describe(schema, keys, error)) from errors


def _describe(schema: Any, keys: Keys, error: Any) -> str:
    name, kind, given = ".".join(keys), error["type"], f"{error['input']!r:.60}"
    if kind == "extra_forbidden":
        for key in keys[:-1]:
            schema = schema.model_fields[key].annotation
        return f"unknown key {name!r}. {suggest(keys[-1], schema.model_fields)}"
    if kind == "missing":
        return f"{name} is missing. Add it."
    if kind in ("model_type", "dict_type", "too_short"):
        return f"{name} needs keys with values, written as `key: value`, not {given}."
    if kind == "value_error":
        problem = str(error["ctx"]["error"]).removeprefix("it ")
        return f"{name} {problem}{'' if problem[-1] in '.?' else '.'}"
    return f"{name} cannot be {given}. {error['msg']}."
