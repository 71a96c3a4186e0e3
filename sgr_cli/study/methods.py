"""A config's methods, as grids of checked settings."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from sgr_cli.classifiers.outcomes import Outcome, Problem
from sgr_cli.classifiers.registry import (
    METHOD_TYPES,
    MethodType,
    expand_grid,
    method_type,
    nested_types,
    string_values,
)
from sgr_cli.classifiers.trial_fitting import encode_class_weights
from sgr_cli.common.errors import InputError, check_choice
from sgr_cli.common.files import expand_user
from sgr_cli.common.user_modules import describe_error
from sgr_cli.study.config.schema import Config

Setting = dict[str, Any]


@dataclass(frozen=True)
class Method:
    label: str
    type_path: str
    type: MethodType
    params: dict[str, Any]  # the method's own, with defaults; a list is a grid
    inherited: dict[str, Any]  # the study's lambdas, loss and solver, where they apply
    grid: dict[str, list[Any]]  # the values of both, with λ last so that it varies fastest
    selection: str
    folder: Path  # the config's, where the user's own modules are looked for

    @property
    def type_name(self) -> str:
        """Without the way to its file."""
        return Path(self.type_path).name

    @property
    def types(self) -> list[str]:
        """Its own, and those of the estimators that are nested in it."""
        return [self.type_path, *nested_types(self.params)]

    @property
    def named_files(self) -> list[Path]:
        """The files that its parameters name, from the working folder or from the config's."""
        texts = filter(str.isprintable, string_values(self.params))
        paths = {start / expand_user(text) for text in texts for start in (Path(), self.folder)}
        return sorted(filter(os.path.isfile, paths))

    @property
    def is_validated(self) -> bool:
        return self.selection == "validation" and self.type.predicts and self.n_settings > 1

    @property
    def n_settings(self) -> int:
        return math.prod(map(len, self.grid.values()))

    def settings(self) -> list[Setting]:
        grid = self.grid
        return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    def params_text(self, setting: Setting) -> str:
        own = {name: setting[name] for name in self.params if name != "lambda"}
        return json.dumps(_without_folders(own), sort_keys=True, ensure_ascii=False)

    def key(self, setting: Setting) -> str:
        return setting_key(self.params_text(setting), setting.get("lambda", math.nan))

    def check(self, classes: Sequence[str] | None = None) -> None:
        """Refuse a bad setting. With the data's classes, also one that names an unknown class."""
        try:
            for name, values in self.grid.items():
                if not values or len(set(map(repr, values))) < len(values):
                    raise InputError(f"{name} needs at least one value, and none twice.")
            for setting in self.settings():
                if classes is None:
                    self.type.check(setting)
                elif "class_weight" in repr(setting):
                    encode_class_weights(self.type.build(setting), classes, [])
        except InputError as error:
            raise InputError(f"methods.{self.label}: {error}") from error

    def evaluate(
        self, settings: list[Setting], problem: Problem
    ) -> Iterator[tuple[int, list[Outcome]]]:
        """Each setting's position, with an outcome for each labelling. A failure is one too."""
        kind = self.type
        families = defaultdict(list)
        for position, setting in enumerate(settings):
            rest = {name: value for name, value in setting.items() if name != kind.path_parameter}
            families[repr(rest)].append(position)
        for positions in families.values():
            values = (
                [settings[i][kind.path_parameter] for i in positions] if kind.path_parameter else []
            )
            try:
                model = kind.build(settings[positions[0]], problem.seed)
                found = kind.evaluate(model, problem, values)
            except (Exception, SystemExit) as error:  # any estimator can fail, and the run goes on
                failed = Outcome(None, f"failed: {describe_error(error)}")
                found = [[failed] * len(problem.labellings)] * len(positions)
            yield from zip(positions, found, strict=True)


def _without_folders(value: Any) -> Any:
    """The way to a nested estimator's file depends on where the config lies."""
    if isinstance(value, dict):
        inner = {key: _without_folders(each) for key, each in value.items()}
        return inner | {"type": Path(value["type"]).name} if "type" in value else inner
    return [_without_folders(each) for each in value] if isinstance(value, list) else value


def setting_key(params_text: str, lam: float) -> str:
    """Names a setting by the two columns that trials.csv has for it."""
    return f"{params_text} {lam:.12g}"


def read_methods(config: Config, folder: Path = Path()) -> list[Method]:
    methods = []
    for label in config.methods:
        try:
            methods.append(_read_method(label, config, folder))
        except InputError as error:
            raise InputError(f"methods.{label}: {error}") from error
    if config.compare:
        check_choice("compare", config.compare, config.methods)
        if not any(each.type.predicts for each in methods if each.label == config.compare):
            raise InputError(f"compare names {config.compare}, which has no predictions to test.")
    return methods


def _read_method(label: str, config: Config, folder: Path) -> Method:
    params = dict(config.methods[label])
    name = params.pop("type", label)
    kind = method_type(name, folder)
    if name in METHOD_TYPES:
        params = kind.defaults() | kind.grid | params
    study_wide = {"lambda": config.lambdas, "loss": config.loss, "solver": config.solver}
    inherited = {key: study_wide[key] for key in kind.inherits}
    merged = inherited | params
    grid = {
        key: expand_grid(merged[key], study_wide, folder)
        for key in sorted(merged, key=lambda key: (key == "lambda", key))
    }
    kind = replace(kind, nested={each: method_type(each, folder) for each in nested_types(params)})
    return Method(label, name, kind, params, inherited, grid, config.selection, folder)
