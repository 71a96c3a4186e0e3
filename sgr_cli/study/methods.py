"""A config's methods, as grids of checked settings."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from sgr_cli.classifiers.outcomes import Outcome, Outcomes, Problem
from sgr_cli.classifiers.own_modules import own_folder
from sgr_cli.classifiers.registry import METHOD_TYPES, MethodType, method_type
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.common.settings import as_list
from sgr_cli.study.config.schema import Config

Setting = dict[str, Any]


@dataclass(frozen=True)
class Method:
    label: str
    type: str
    kind: MethodType
    params: dict[str, Any]  # the method's own, with defaults; a list is a grid
    inherited: dict[str, Any]  # the study's lambdas, loss and solver, where they apply
    home: Path | None  # the folder of the user's own module

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The values of each parameter, with λ last so that it varies fastest."""
        merged = self.inherited | self.params
        names = sorted(merged, key=lambda name: (name == "lambda", name))
        return {name: as_list(merged[name]) for name in names}

    @property
    def n_settings(self) -> int:
        return math.prod(map(len, self.grid.values()))

    def settings(self) -> list[Setting]:
        grid = self.grid
        return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    def params_text(self, setting: Setting) -> str:
        own = {name: setting[name] for name in self.params if name != "lambda"}
        return json.dumps(own, sort_keys=True, ensure_ascii=False)

    def check(self) -> None:
        try:
            for name, values in self.grid.items():
                if not values or len(set(map(repr, values))) < len(values):
                    raise InputError(f"{name} needs at least one value, and none twice.")
            for setting in self.settings():
                self.kind.check(setting)
        except InputError as error:
            raise InputError(f"methods.{self.label}: {error}") from error

    def evaluate(self, problem: Problem, seed: int) -> Outcomes:
        """An outcome for each setting and labelling. A failure is an outcome too."""
        kind, settings = self.kind, self.settings()
        families = defaultdict(list)
        for position, setting in enumerate(settings):
            rest = {name: value for name, value in setting.items() if name != kind.along}
            families[repr(rest)].append(position)
        outcomes: Outcomes = [[] for _ in settings]
        for positions in families.values():
            try:
                values = [settings[i][kind.along] for i in positions] if kind.along else []
                found = kind.evaluate(kind.build(settings[positions[0]], seed), problem, values)
            except Exception as error:  # any estimator can fail in any way, and the run goes on
                failure = Outcome(None, f"failed: {first_line(error)}")
                found = [[failure] * len(problem.labellings)] * len(positions)
            for position, row in zip(positions, found, strict=True):
                outcomes[position] = row
        return outcomes


def read_methods(config: Config, folder: Path = Path()) -> list[Method]:
    methods = []
    for label, entry in config.methods.items():
        params = dict(entry)
        name = params.pop("type", label)
        try:
            kind = method_type(name, folder)
        except InputError as error:
            raise InputError(f"methods.{label}: {error}") from error
        if name in METHOD_TYPES:
            params = kind.defaults() | kind.grid | params
        study_wide = {"lambda": config.lambdas, "loss": config.loss, "solver": config.solver}
        inherited = {key: study_wide[key] for key in kind.inherits}
        methods.append(Method(label, name, kind, params, inherited, own_folder(name, folder)))
    return methods
