"""Measures: functions that give more numbers for each trial."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sgr_cli.classifiers import code_measures
from sgr_cli.classifiers.outcomes import Trial
from sgr_cli.common.errors import InputError, pluralize
from sgr_cli.common.escaping import escape_cell
from sgr_cli.common.seeds import call_seeded
from sgr_cli.common.user_modules import load_function
from sgr_cli.study.config.schema import Config
from sgr_cli.study.provenance import digest, foreign_code
from sgr_cli.study.results.summary import TRIAL_COLUMNS


def memorised(trial: Trial) -> float | None:
    """The share of wrong training labels that the model repeats."""
    is_wrong = trial.y_train != trial.y_train_true
    if trial.predicted is None or not is_wrong.any() or trial.y_train_true.min() < 0:
        return None
    repeated = np.ravel(trial.model.predict(trial.X_train)) == trial.y_train
    return float(repeated[is_wrong].mean())


def seconds(trial: Trial) -> float | None:
    """How long one fit and the predictions for the test samples took."""
    return trial.seconds


_CODE_MEASURES = ("nonzeros", "grouping", "margin", "certified")
BUILT_IN_MEASURES: dict[str, Callable[[Trial], Any]] = {
    "memorised": memorised,
    "seconds": seconds,
    **{name: getattr(code_measures, name) for name in _CODE_MEASURES},
}
ACCURACY = "accuracy"  # it follows from the errors, so it needs no function
_TAKEN = {*TRIAL_COLUMNS, "error", "seconds", "folder"}


@dataclass(frozen=True)
class Measure:
    name: str
    function: Callable[[Trial], Any]
    key: str  # a digest of its name and its code

    def take(self, trial: Trial, seed: int) -> dict[str, float]:
        """Its numbers by their columns, with NaN where one does not apply."""
        is_own = self.function not in BUILT_IN_MEASURES.values()

        def call() -> Any:
            with warnings.catch_warnings(action="ignore"):
                return self.function(_with_copies(trial) if is_own else trial)

        found = call_seeded(call, seed)
        if found is None:
            return {}
        numbers = {}
        for name, value in found.items() if isinstance(found, Mapping) else [(self.name, found)]:
            if is_own:
                _check_name(name)
            if np.ndim(value) or isinstance(value, str):
                raise ValueError(f"{name} must be one number, not {value!r:.40}")
            numbers[name] = np.nan if value is None else float(value)
        return numbers


def read_measures(names: list[str], folder: Path) -> list[Measure]:
    """Those that need a function, which is all but the accuracy."""
    short = list(map(_short_name, names))
    measures = []
    for name, column in zip(names, short, strict=True):
        if short.count(column) > 1:
            raise InputError(f"Two measures are called {column}. Keep one, or rename it.")
        if name != ACCURACY:
            known = [ACCURACY, *BUILT_IN_MEASURES]
            function = BUILT_IN_MEASURES.get(name) or load_function("measure", name, folder, known)
            key = digest(Path(name).name, foreign_code([name], folder).digest)
            measures.append(Measure(column, function, key))
        if "." in name:
            _check_name(column)
    return measures


class Measured(NamedTuple):
    table: pd.DataFrame  # a row for each trial, and the columns in the config's order
    names: list[str]  # of the measures that gave any number
    failures: list[str]  # a notice for each measure that failed


def tabulate(config: Config, measures: list[Measure], trials: pd.DataFrame) -> Measured:
    """Lay out the numbers that the trials hold by each measure's key."""
    asked = config.measures or []
    parts = {ACCURACY: trials[[ACCURACY]]} if ACCURACY in (config.metric, *asked) else {}
    names, failures = [], []
    for each in measures:
        part = pd.DataFrame([numbers.get(each.key, {}) for numbers in trials["measures"]])
        if part.columns.empty:  # it applied to no trial
            part[each.name] = np.nan
        if part.notna().any(axis=None):
            names.append(each.name)
        if taken := [column for other in parts.values() for column in other if column in part]:
            failures.append(f"The measure {each.name} failed: another gives {taken[0]} too.")
        parts.setdefault(each.name, part.drop(columns=taken))

        causes = trials["measure_failures"].str.get(each.key).dropna()
        if len(causes):
            failures.append(
                f"The measure {each.name} failed in {pluralize(len(causes), 'trial')}, first with "
                f"the method {trials['method'][causes.index[0]]}: {causes.iloc[0].rstrip('.')}. "
                "The trials count."
            )
    ordered = [parts[name] for name in dict.fromkeys([*map(_short_name, asked), *parts])]
    return Measured(pd.concat([trials[[]], *ordered], axis="columns"), names, failures)


def _short_name(name: str) -> str:
    return name.rpartition(".")[2]


def _check_name(name: Any) -> None:
    if not (isinstance(name, str) and name.isprintable() and name and escape_cell(name) == name):
        raise InputError(f"{name!r:.40} cannot name a measure's column. Use a plain word.")
    if name in _TAKEN:
        raise InputError(f"The results have a column {name} already. Rename the measure.")


def _with_copies(trial: Trial) -> Trial:
    """So that a measure which works in place changes no other trial."""
    copies: dict[str, Any] = {
        name: value.copy() for name, value in vars(trial).items() if isinstance(value, np.ndarray)
    }
    return replace(trial, **copies)
