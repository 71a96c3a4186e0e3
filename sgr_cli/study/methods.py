"""A config's methods, as grids of checked settings."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import Any

from sklearn.base import is_classifier

from sgr_cli.config.schema import Config
from sgr_cli.config.sources import as_list
from sgr_cli.errors import InputError, first_line
from sgr_cli.study.evaluation import Outcome, Outcomes, Problem
from sgr_cli.study.method_types import METHOD_TYPES, MethodType, method_type

Setting = dict[str, Any]


@dataclass(frozen=True)
class Method:
    label: str
    type: str
    params: dict[str, Any]  # the method's own, with defaults; a list is a grid
    inherited: dict[str, Any]  # the study's lambdas, loss and solver, where they apply

    @property
    def kind(self) -> MethodType:
        return method_type(self.type)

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
                build_classifier(self.kind, setting, seed=0)
        except InputError as error:
            raise InputError(f"methods.{self.label}: {error}") from error

    def evaluate(self, problem: Problem, seed: int) -> Outcomes:
        """An outcome for each setting and labelling. A failure is an outcome too."""
        kind, settings = self.kind, self.settings()
        families = defaultdict(list)
        for position, setting in enumerate(settings):
            unswept = {name: value for name, value in setting.items() if name != kind.swept}
            families[repr(unswept)].append(position)
        outcomes: Outcomes = [[] for _ in settings]
        for positions in families.values():
            try:
                models = [build_classifier(kind, settings[i], seed) for i in positions]
                found = kind.evaluate(models, problem)
            except Exception as error:  # any estimator can fail in any way, and the run goes on
                failure = Outcome(None, f"failed: {first_line(error)}")
                found = [[failure] * len(problem.labellings)] * len(positions)
            for position, row in zip(positions, found, strict=True):
                outcomes[position] = row
        return outcomes


def read_methods(config: Config) -> list[Method]:
    methods = []
    for label, entry in config.methods.items():
        params = dict(entry)
        name = params.pop("type", label)
        try:
            kind = method_type(name)
        except InputError as error:
            raise InputError(f"methods.{label}: {error}") from error
        if name in METHOD_TYPES:
            params = kind.defaults() | kind.grid | params
        study_wide = {"lambda": config.lambdas, "loss": config.loss, "solver": config.solver}
        methods.append(Method(label, name, params, study_wide if kind.is_coding else {}))
    return methods


def build_classifier(kind: MethodType, setting: Setting, seed: int) -> Any:
    """The classifier for one setting. Where it is random and has no seed, it gets `seed`."""
    model = kind.build(setting)
    try:
        classifies = is_classifier(model)
    except (AttributeError, TypeError):  # a meta-estimator that was given no estimator
        classifies = False
    if not classifies:
        raise InputError(f"{type(model).__name__} is not a classifier.")
    if getattr(model, "random_state", seed) is None:
        model.set_params(random_state=seed)
    return model
