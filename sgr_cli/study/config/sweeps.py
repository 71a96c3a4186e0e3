"""Expand a sweep into points: one study for each combination of the values of the swept keys."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from typing import Any

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.study.config.loading import PER_DATA_SET_SECTIONS, set_key, validate
from sgr_cli.study.config.schema import SPLIT_STRATEGIES, Config

_MAX_FOLDER_LENGTH = 80
_NOISE_KINDS_BY_KEY = {"matrix": ("matrix", "transition"), "map": ("asymmetric",)}
Values = dict[str, Any]


@dataclass(frozen=True)
class Point:
    """One study of a sweep."""

    values: Values  # of the swept keys
    folder: str  # below the sweep's
    config: Config

    def __str__(self) -> str:
        return _describe(self.values)


def expand_sweep(config: Config) -> list[Point]:
    """Return every point, each with a validated config. The last key varies fastest."""
    n_points = min(math.prod(map(len, config.sweep.values())), 10**18)  # so that it fits a float
    hint = "Sweep fewer keys or values, for fewer trials."
    limits.check_limit("points in the sweep", n_points, limits.SWEEP_POINTS, hint)
    base = config.model_dump(exclude_unset=True, exclude={"sweep"})
    distinct = {}  # a data set that sets a swept key itself has one point for all of its values
    for combination in product(*config.sweep.values()):
        values, raw_config = _resolve_point(base, dict(zip(config.sweep, combination, strict=True)))
        distinct[repr(values)] = values, raw_config
    folders = _name_folders([values for values, _ in distinct.values()])
    points = []
    for (values, raw_config), folder in zip(distinct.values(), folders, strict=True):
        raw_config["name"] = f"{config.name}-{folder}"
        point_config = validate(Config, raw_config, f"At {_describe(values)}: ")
        points.append(Point(values, folder, point_config))
    return points


def _resolve_point(base: Values, swept: Values) -> tuple[Values, Values]:
    """Return the values that the swept keys end up with at one point, and its whole config."""
    config = deepcopy(base)
    for key in sorted(swept, key=lambda key: key != "data"):
        set_key(config, tuple(key.split(".")), deepcopy(swept[key]), f"sweep.{key}")
    overridden = _apply_data_set_sections(config) if isinstance(swept.get("data"), dict) else []
    if "noise.kind" in swept:
        for key in _unused_noise_keys(config["noise"]["kind"]):
            config["noise"].pop(key, None)  # it is there for another point

    values = dict(swept)
    for key in swept:
        section, _, name = key.partition(".")
        if key in overridden:
            values[key] = config[key]
        elif name and "." not in name and section in (*overridden, "noise"):
            values[key] = config[section].get(name)
    return values, config


def _apply_data_set_sections(config: Values) -> list[str]:
    """Let a swept data set's own features, splits and noise override the study's, in place.

    Keys of the study that contradict them are dropped. Returns the sections that it had.
    """
    overridden = []
    for name in PER_DATA_SET_SECTIONS:
        own, shared = config["data"].pop(name, None) or {}, config.get(name) or {}
        if not isinstance(own, dict) or not isinstance(shared, dict):
            raise InputError(f"sweep.data: {name} needs keys with values, not {own!r:.60}.")
        dropped = []
        if name == "splits" and own.keys() & set(SPLIT_STRATEGIES):
            dropped = [*SPLIT_STRATEGIES, "count"] if "files" in own else [*SPLIT_STRATEGIES]
        if name == "noise" and "kind" in own:
            dropped = _unused_noise_keys(own["kind"])
            if own["kind"] in ("given", "transition"):
                dropped.append("levels")
        config[name] = {key: value for key, value in shared.items() if key not in dropped} | own
        if own:
            overridden.append(name)
    return overridden


def _unused_noise_keys(kind: Any) -> list[str]:
    return [key for key, kinds in _NOISE_KINDS_BY_KEY.items() if kind not in kinds]


def format_value(value: Any) -> str:
    """Return a swept value as text: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _describe(values: Values) -> str:
    return ", ".join(f"{key} = {format_value(value):.60}" for key, value in values.items())


def _name_folders(points: list[Values]) -> Iterator[str]:
    """Name each folder after its values, so that a point keeps its saved work as a sweep grows.

    A name that is too long or not unique ends in a hash of the values.
    """

    def slugify(text: str) -> str:
        return "_".join(re.findall(r"[\w+-]+(?:\.[\w+-]+)*", text, re.ASCII))

    def format_pair(key: str, value: Any) -> str:
        if key == "data" and isinstance(value, dict):  # a new name or more splits keep the folder
            value = {k: v for k, v in value.items() if k not in ("name", *PER_DATA_SET_SECTIONS)}
        return f"{slugify(key)}={slugify(format_value(value))}"

    names = [",".join(format_pair(*pair) for pair in values.items()) for values in points]
    n_uses = Counter(name.lower() for name in names)  # some file systems ignore case
    for name, values in zip(names, points, strict=True):
        if n_uses[name.lower()] > 1 or len(name) > _MAX_FOLDER_LENGTH:
            suffix = hashlib.sha256(ascii(values).encode()).hexdigest()[:8]
            name = f"{name[:_MAX_FOLDER_LENGTH]}-{suffix}"
        yield name
