"""A sweep: one study for each combination of the values of some keys."""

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
from sgr_cli.study.config.loading import SECTIONS_OF_A_DATA_SET, set_key, validate
from sgr_cli.study.config.schema import WAYS_TO_SPLIT, Config

_LONGEST_FOLDER = 80
_USED_BY = {"matrix": ("matrix", "transition"), "map": ("asymmetric",)}  # kinds of noise


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]  # of the swept keys
    folder: str  # below the sweep's
    config: Config

    def __str__(self) -> str:
        return _describe(self.values)


def sweep_points(config: Config) -> list[Point]:
    """Every point, with a checked config of its own. The last key varies fastest."""
    count = min(math.prod(map(len, config.sweep.values())), 10**18)
    hint = "Sweep fewer keys or values, for fewer trials."
    limits.check_limit("points in the sweep", count, limits.SWEEP_POINTS, hint)
    shared = config.model_dump(exclude_unset=True, exclude={"sweep"})
    by_values = {}  # a data set that sets a swept key itself has one point for all of its values
    for row in product(*config.sweep.values()):
        values, whole = _resolved(shared, dict(zip(config.sweep, row, strict=True)))
        by_values[repr(values)] = values, whole
    folders = _folders([values for values, _ in by_values.values()])
    points = []
    for (values, whole), folder in zip(by_values.values(), folders, strict=True):
        whole["name"] = f"{config.name}-{folder}"
        points.append(Point(values, folder, validate(Config, whole, f"At {_describe(values)}: ")))
    return points


def _resolved(
    shared: dict[str, Any], swept: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values that the swept keys end up with at one point, and all keys of its config."""
    whole = deepcopy(shared)
    for key in sorted(swept, key=lambda key: key != "data"):
        set_key(whole, tuple(key.split(".")), deepcopy(swept[key]), f"sweep.{key}")
    own = _take_sections_from_data(whole) if isinstance(swept.get("data"), dict) else []
    for name, kinds in _USED_BY.items():
        if "noise.kind" in swept and whole["noise"]["kind"] not in kinds:
            whole["noise"].pop(name, None)  # it is there for another point
    values = dict(swept)
    for key in swept:
        section, _, name = key.partition(".")
        if name and "." not in name and (section in own or section == "noise"):
            values[key] = whole[section].get(name)
        elif key in own:
            values[key] = whole[key]
    return values, whole


def _take_sections_from_data(values: dict[str, Any]) -> list[str]:
    """Let a swept data set's own features, splits and noise override the study's. Names those."""
    taken = []
    for name in SECTIONS_OF_A_DATA_SET:
        own, shared = values["data"].pop(name, None) or {}, values.get(name) or {}
        if not isinstance(own, dict) or not isinstance(shared, dict):
            raise InputError(f"sweep.data: {name} needs keys with values, not {own!r:.60}.")
        replaced: tuple[str, ...] = ()
        if name == "splits" and own.keys() & set(WAYS_TO_SPLIT):
            replaced = (*WAYS_TO_SPLIT, "count") if "files" in own else WAYS_TO_SPLIT
        if name == "noise" and "kind" in own:
            replaced = tuple(key for key, kinds in _USED_BY.items() if own["kind"] not in kinds)
            replaced += ("levels",) if own["kind"] in ("given", "transition") else ()
        values[name] = {key: value for key, value in shared.items() if key not in replaced} | own
        taken += [name] if own else []
    return taken


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _describe(values: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {as_text(value):.60}" for key, value in values.items())


def _folders(chosen: list[dict[str, Any]]) -> Iterator[str]:
    """Names that come from the values, so that a point keeps its saved work as a sweep grows."""

    def plain(text: str) -> str:
        return "_".join(re.findall(r"[\w+-]+(?:\.[\w+-]+)*", text, re.ASCII))

    def part(key: str, value: Any) -> str:
        if key == "data" and isinstance(value, dict):  # a new name or more splits keep the folder
            value = {k: v for k, v in value.items() if k not in ("name", *SECTIONS_OF_A_DATA_SET)}
        return f"{plain(key)}={plain(as_text(value))}"

    names = [",".join(part(key, value) for key, value in row.items()) for row in chosen]
    uses = Counter(name.lower() for name in names)  # some file systems ignore case
    for name, values in zip(names, chosen, strict=True):
        mark = hashlib.sha256(ascii(values).encode()).hexdigest()[:8]
        is_fit = uses[name.lower()] == 1 and len(name) <= _LONGEST_FOLDER
        yield name if is_fit else f"{name[:_LONGEST_FOLDER]}-{mark}"
