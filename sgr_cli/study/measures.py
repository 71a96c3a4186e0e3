"""Load a config's `measures`, which are functions that give more numbers for each trial."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.classifiers import code_measures
from sgr_cli.classifiers.outcomes import Trial
from sgr_cli.common.errors import InputError
from sgr_cli.common.escaping import escape_cell
from sgr_cli.common.seeds import call_seeded
from sgr_cli.common.user_modules import load_function
from sgr_cli.study.provenance import digest, find_external_code
from sgr_cli.study.results.tables import TRIAL_COLUMNS


def memorised(trial: Trial) -> float | None:
    """Return the share of wrong training labels that the model repeats."""
    is_wrong = trial.y_train != trial.y_train_true
    if trial.predicted is None or not is_wrong.any() or trial.y_train_true.min() < 0:
        return None
    repeated = np.ravel(trial.model.predict(trial.X_train)) == trial.y_train
    return float(repeated[is_wrong].mean())


def seconds(trial: Trial) -> float | None:
    """Return how long one fit and the predictions for the test samples took."""
    return trial.seconds


BUILT_IN_MEASURES: dict[str, Callable[[Trial], Any]] = {
    "memorised": memorised,
    "seconds": seconds,
    "nonzeros": code_measures.nonzeros,
    "grouping": code_measures.grouping,
    "margin": code_measures.margin,
    "certified": code_measures.certified,
}
ACCURACY = "accuracy"  # a measure that needs no function, since it follows from the errors
_RESERVED_COLUMNS = {*TRIAL_COLUMNS, "error", "seconds", "folder"}


@dataclass(frozen=True)
class Measure:
    """A built-in measure, or a function of the user's."""

    name: str  # without its module
    function: Callable[[Trial], Any]
    key: str  # a digest of its name and its code, under which its numbers are saved

    def compute(self, trial: Trial, seed: int) -> dict[str, float]:
        """Return the measure's numbers by their columns, with NaN where one does not apply."""
        is_built_in = self.function in BUILT_IN_MEASURES.values()

        def call() -> Any:
            with warnings.catch_warnings(action="ignore"):
                return self.function(trial if is_built_in else _copy_arrays(trial))

        result = call_seeded(call, seed)
        if result is None:
            return {}
        if not isinstance(result, Mapping):
            result = {self.name: result}
        numbers = {}
        for name, value in result.items():
            if not is_built_in:
                _check_column_name(name)
            if np.ndim(value) or isinstance(value, str):
                raise ValueError(f"{name} must be one number, not {value!r:.40}")
            numbers[name] = np.nan if value is None else float(value)
        return numbers


def read_measures(names: list[str], folder: Path) -> list[Measure]:
    """Check the names of a config's measures, and load all of them but the accuracy."""
    short_names = list(map(strip_module, names))
    measures = []
    for name, short_name in zip(names, short_names, strict=True):
        if short_names.count(short_name) > 1:
            raise InputError(f"Two measures are called {short_name}. Keep one, or rename it.")
        if name != ACCURACY:
            known = [ACCURACY, *BUILT_IN_MEASURES]
            function = BUILT_IN_MEASURES.get(name) or load_function("measure", name, folder, known)
            key = digest(Path(name).name, find_external_code([name], folder).digest)
            measures.append(Measure(short_name, function, key))
        if "." in name:
            _check_column_name(short_name)
    return measures


def strip_module(name: str) -> str:
    return name.rpartition(".")[2]


def _check_column_name(name: Any) -> None:
    if not (isinstance(name, str) and name.isprintable() and name and escape_cell(name) == name):
        raise InputError(f"{name!r:.40} cannot name a measure's column. Use a plain word.")
    if name in _RESERVED_COLUMNS:
        raise InputError(f"The results have a column {name} already. Rename the measure.")


def _copy_arrays(trial: Trial) -> Trial:
    """Copy the trial's arrays, so that a measure which works in place changes no other trial."""
    copies: dict[str, Any] = {
        name: value.copy() for name, value in vars(trial).items() if isinstance(value, np.ndarray)
    }
    return replace(trial, **copies)
