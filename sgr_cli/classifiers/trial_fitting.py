"""Fit a classifier in one trial of a study, and validate what it returns."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sgr_cli.classifiers import estimators
from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.outcomes import NOT_CONVERGED, OK, Outcome, Outcomes, Problem
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.seeds import call_seeded
from sgr_cli.datasets.names import NameFinder


def fit_and_predict(model: Any, problem: Problem, _: Sequence[Any] = ()) -> Outcomes:
    """Evaluate a model on a problem that has one set of labels, with the global seeds fixed.

    The unused argument and the nested result are for `MethodType.evaluate`, which other methods
    implement for a whole grid and several sets of labels at once.
    """
    return [[call_seeded(lambda: _evaluate(model, problem), problem.seed)]]


def fit_problem(model: Any, problem: Problem) -> Any:
    """Return a copy of the model that is fitted to a problem with one set of labels."""
    (y,) = problem.labellings
    transition = problem.transitions[0] if problem.transitions else None
    present = np.unique(y)
    # Noise can empty a class, and estimators such as XGBoost refuse a gap in the class numbers.
    has_gap = present[-1] >= len(present)
    parts = [part for part in (model, *model.get_params().values()) if hasattr(part, "fit")]
    needs_renumbering = has_gap and not all(isinstance(part, ScoringClassifier) for part in parts)
    if needs_renumbering:
        y = np.searchsorted(present, y)
        transition = None if transition is None else transition[np.ix_(present, present)]
    model = encode_class_weights(model, problem.classes, present.tolist())
    fitted = estimators.fit_clone(
        model, problem.train, y, problem.groups, transition, is_table=problem.is_table
    )
    return _RenumberedModel(fitted, present) if needs_renumbering else fitted


class _RenumberedModel:
    """A proxy that maps a model's labels, which are positions in `classes_`, back to those."""

    def __init__(self, fitted: Any, classes: np.ndarray) -> None:
        self._fitted, self.classes_ = fitted, classes

    def __getattr__(self, name: str) -> Any:
        # `self._fitted` would recurse without end while a copy is being unpickled.
        value = getattr(object.__getattribute__(self, "_fitted"), name)
        if name == "predict":
            return lambda X: self.classes_[_check_predictions(value(X), len(X), len(self.classes_))]
        if name == "suggested_labels_":
            return self.classes_[np.asarray(value, int)]
        return value


def encode_class_weights(model: Any, classes: Sequence[str], present: Sequence[int]) -> Any:
    """Return the model with each `class_weight` dict keyed by class number, not by class name.

    `present` holds the positions in `classes` that are trained on, which become 0, 1, 2 and so on.
    """
    params = {}
    for name, weights in model.get_params().items():
        if name.rpartition("__")[2] == "class_weight" and isinstance(weights, dict):
            by_class = {find_class(name, key, classes): weight for key, weight in weights.items()}
            params[name] = {i: by_class.get(label, 1) for i, label in enumerate(present)}
    return clone(model).set_params(**params) if params else model


def find_class(setting: str, name: Any, classes: Sequence[str]) -> int:
    """Return the position of the class that a config's setting names, as YAML has parsed it.

    >>> find_class("map", 7, ["2.0", "7.0"]), find_class("map", "true", ["False", "True"])
    (1, 1)
    """
    position = NameFinder(classes).find(str(name))
    if position < 0:
        raise InputError(
            f"{setting} names the class {name!r}, but the classes are {listing(classes)}."
        )
    return position


def _evaluate(model: Any, problem: Problem) -> Outcome:
    """Fit, predict and time a classifier. A model that only detects wrong labels predicts none."""
    (y,) = problem.labellings
    y_pred, start = None, time.perf_counter()
    with warnings.catch_warnings(record=True, action="ignore") as convergence_warnings:
        warnings.simplefilter("always", ConvergenceWarning)
        fitted = fit_problem(model, problem)
        if hasattr(fitted, "predict"):
            n_classes = len(problem.classes) or y.max() + 1
            y_pred = fitted.predict(problem.queries.copy())
            y_pred = _check_predictions(y_pred, len(problem.queries), n_classes)
        elif not hasattr(fitted, "label_scores_"):
            raise ValueError("A method needs predict, or a fit that sets label_scores_.")
    seconds = time.perf_counter() - start
    scores, flagged = _get_label_scores(fitted, y)
    status = NOT_CONVERGED if convergence_warnings else OK
    return Outcome(
        y_pred, status, label_scores=scores, flagged=flagged, model=fitted, seconds=seconds
    )


def _check_predictions(y_pred: Any, n_queries: int, n_classes: int) -> np.ndarray:
    """Return the predictions as integers, or raise an error unless each is a class number."""
    values = np.ravel(y_pred).tolist()
    if len(values) != n_queries:
        raise ValueError(f"predict gave {len(values)} values for {n_queries} samples.")
    if invalid := set(values).difference(range(n_classes)):
        raise ValueError(
            f"predict gave {min(map(repr, invalid))}, but the labels are the whole numbers from 0 "
            f"to {n_classes - 1}."
        )
    return np.array(values, int)


def _get_label_scores(fitted: Any, y: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return how suspect each training label is and which are flagged, if the model says."""
    if not hasattr(fitted, "label_scores_"):
        return None, None
    scores = np.asarray(fitted.label_scores_, float)
    if scores.shape != y.shape or not np.isfinite(scores).all():
        raise ValueError("label_scores_ needs one finite number for each training sample.")
    if hasattr(fitted, "suggested_labels_"):
        return scores, np.asarray(fitted.suggested_labels_) != y
    if scores.min() >= 0 and scores.max() <= 1:  # They can be read as probabilities.
        return scores, scores > 0.5
    return scores, None
