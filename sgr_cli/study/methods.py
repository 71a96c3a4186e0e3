"""Expand the `methods` of a config into grids of hyperparameter settings, and evaluate those."""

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
from sgr_cli.study.provenance import digest, file_digest, find_external_code

Setting = dict[str, Any]  # one value for each parameter


@dataclass(frozen=True)
class Method:
    """One entry of a config's `methods`."""

    label: str
    type_path: str  # as the config gives it, such as "svm" or "../mine.Method"
    type: MethodType
    params: dict[str, Any]  # the method's own, with defaults; a list is a grid
    inherited: dict[str, Any]  # the study's lambda, loss and solver, where they apply
    grid: dict[str, list[Any]]  # the values of both, with λ last so that it varies fastest
    selection: str  # the study's
    folder: Path  # the config's, where the user's modules are looked for

    @property
    def type_name(self) -> str:
        """The type without the path to its module."""
        return Path(self.type_path).name

    @property
    def all_types(self) -> list[str]:
        """Its own type, and those of the estimators that are nested in its parameters."""
        return [self.type_path, *nested_types(self.params)]

    @property
    def named_files(self) -> list[Path]:
        """The files that its parameters name, from the working folder or from the config's."""
        texts = filter(str.isprintable, string_values(self.params))
        paths = {start / expand_user(text) for text in texts for start in (Path(), self.folder)}
        return sorted(filter(os.path.isfile, paths))

    @property
    def is_validated(self) -> bool:
        """Whether validation has to choose among its settings."""
        return self.selection == "validation" and self.type.predicts and self.n_settings > 1

    @property
    def n_settings(self) -> int:
        return math.prod(map(len, self.grid.values()))

    def settings(self) -> list[Setting]:
        grid = self.grid
        return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    def params_json(self, setting: Setting) -> str:
        """Return a setting's cell in the column `params`, which leaves out λ."""
        own = {name: setting[name] for name in self.params if name != "lambda"}
        return json.dumps(_strip_type_paths(own), sort_keys=True, ensure_ascii=False)

    def setting_key(self, setting: Setting) -> str:
        return format_setting_key(self.params_json(setting), setting.get("lambda", math.nan))

    def compute_digest(self) -> str:
        """Return a digest of all in the method that affects a trial and is in no setting's key."""
        in_key = ("lambda", *self.params)
        return digest(
            self.type_name,
            {name: value for name, value in self.inherited.items() if name not in in_key},
            find_external_code(self.all_types, self.folder).digest,
            sorted(set(map(file_digest, self.named_files))),
        )

    def check(self, classes: Sequence[str] | None = None) -> None:
        """Raise InputError for a bad setting or, given the classes, for a bad `class_weight`."""
        try:
            for name, values in self.grid.items():
                if not values or len(set(map(repr, values))) < len(values):
                    raise InputError(f"{name} needs at least one value, and none twice.")
            for setting in self.settings():
                if classes is None:
                    self.type.check(setting)
                elif "class_weight" in repr(setting):  # at any depth
                    encode_class_weights(self.type.build(setting), classes, [])
        except InputError as error:
            raise InputError(f"methods.{self.label}: {error}") from error

    def evaluate(
        self, settings: list[Setting], problem: Problem
    ) -> Iterator[tuple[int, int, Outcome]]:
        """Yield the position of the setting, that of the noise level, and the trial's outcome.

        Settings that differ only in the type's path parameter, such as λ, are evaluated together.
        An estimator that raises gives an outcome with the status "failed: ...".
        """
        parameter = self.type.path_parameter
        paths = defaultdict(list)
        for position, setting in enumerate(settings):
            others = {name: value for name, value in setting.items() if name != parameter}
            paths[repr(others)].append(position)
        for positions in paths.values():
            values = [settings[i][parameter] for i in positions] if parameter else []
            try:
                model = self.type.build(settings[positions[0]], problem.seed)
                outcomes = self.type.evaluate(model, problem, values)
            except (Exception, SystemExit) as error:  # any estimator can fail, and the run goes on
                failed = Outcome(None, f"failed: {describe_error(error)}")
                outcomes = [[failed] * len(problem.labellings)] * len(positions)
            for position, by_level in zip(positions, outcomes, strict=True):
                for level, outcome in enumerate(by_level):
                    yield position, level, outcome


def format_setting_key(params_json: str, lam: float) -> str:
    """Return a key for a setting, made of its cells `params` and `lambda` in trials.csv."""
    return f"{params_json} {lam:.12g}"


def _strip_type_paths(value: Any) -> Any:
    """Remove the folder from each nested `type`, since it depends on where the config lies."""
    if isinstance(value, list):
        return [_strip_type_paths(item) for item in value]
    if not isinstance(value, dict):
        return value
    stripped = {key: _strip_type_paths(item) for key, item in value.items()}
    if "type" in value:
        stripped["type"] = Path(value["type"]).name
    return stripped


def read_methods(config: Config, folder: Path = Path()) -> list[Method]:
    """Return the config's methods, with their classes imported and their grids expanded."""
    methods = {}
    for label in config.methods:
        try:
            methods[label] = _read_method(label, config, folder)
        except InputError as error:
            raise InputError(f"methods.{label}: {error}") from error
    if config.compare:
        check_choice("compare", config.compare, methods)
        if not methods[config.compare].type.predicts:
            raise InputError(f"compare names {config.compare}, which has no predictions to test.")
    return list(methods.values())


def _read_method(label: str, config: Config, folder: Path) -> Method:
    """Return a method with its type's defaults and the study's λ, loss and solver filled in."""
    params = dict(config.methods[label])
    type_path = params.pop("type", label)
    loaded = method_type(type_path, folder)
    if type_path in METHOD_TYPES:
        params = loaded.defaults() | loaded.grid | params
    study_wide = {"lambda": config.lambdas, "loss": config.loss, "solver": config.solver}
    inherited = {key: study_wide[key] for key in loaded.inherits}
    merged = inherited | params
    grid = {
        key: expand_grid(merged[key], study_wide, folder)
        for key in sorted(merged, key=lambda key: (key == "lambda", key))
    }
    # Nested types are loaded now, so that they travel to workers that lack the user's files.
    nested = {name: method_type(name, folder) for name in nested_types(params)}
    loaded = replace(loaded, nested=nested)
    return Method(label, type_path, loaded, params, inherited, grid, config.selection, folder)
