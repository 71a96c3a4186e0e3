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
from sgr_cli.study.config.loading import set_key, validate
from sgr_cli.study.config.schema import Config

_LONGEST_FOLDER = 80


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
    mend = "Sweep fewer keys or values, for fewer trials."
    limits.check_limit("points in the sweep", count, limits.SWEEP_POINTS, mend)
    chosen = [dict(zip(config.sweep, row, strict=True)) for row in product(*config.sweep.values())]
    shared = config.model_dump(exclude_unset=True, exclude={"sweep"})
    points = []
    for values, folder in zip(chosen, _folders(chosen), strict=True):
        own = deepcopy(shared) | {"name": f"{config.name}-{folder}"}
        for key, value in values.items():
            set_key(own, tuple(key.split(".")), deepcopy(value), f"sweep.{key}")
        points.append(Point(values, folder, validate(Config, own, f"At {_describe(values)}: ")))
    return points


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _describe(values: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {as_text(value):.60}" for key, value in values.items())


def _folders(chosen: list[dict[str, Any]]) -> Iterator[str]:
    """Names that come from the values, so that a point keeps its saved work as a sweep grows."""

    def plain(text: str) -> str:
        return "_".join(re.findall(r"[\w+-]+(?:\.[\w+-]+)*", text, re.ASCII))

    names = [",".join(f"{plain(k)}={plain(as_text(v))}" for k, v in row.items()) for row in chosen]
    uses = Counter(name.lower() for name in names)  # some file systems ignore case
    for name, values in zip(names, chosen, strict=True):
        mark = hashlib.sha256(ascii(values).encode()).hexdigest()[:8]
        is_fit = uses[name.lower()] == 1 and len(name) <= _LONGEST_FOLDER
        yield name if is_fit else f"{name[:_LONGEST_FOLDER]}-{mark}"
