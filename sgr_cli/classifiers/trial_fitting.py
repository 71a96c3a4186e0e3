"""Fitting a classifier to a study's problem, and checking what it gives back."""

import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sgr_cli.classifiers import estimators
from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.outcomes import NOT_CONVERGED, OK, Outcome, Outcomes, Problem
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.seeds import call_seeded


def fit_and_predict(model: Any, problem: Problem, _: Sequence[Any] = ()) -> Outcomes:
    """The one outcome of a problem with one labelling."""
    return [[call_seeded(lambda: _outcome(model, problem), problem.seed)]]


def fit_problem(model: Any, problem: Problem) -> Any:
    """A fitted copy. Another library's estimator gets classes numbered from 0 without a gap."""
    (labels,) = problem.labellings
    transition = problem.transitions[0] if problem.transitions else None
    present = np.unique(labels)
    parts = [part for part in (model, *model.get_params().values()) if hasattr(part, "fit")]
    has_gap = present[-1] >= len(present)
    renumber = has_gap and not all(isinstance(part, ScoringClassifier) for part in parts)
    if renumber:
        labels = np.searchsorted(present, labels)
        transition = None if transition is None else transition[np.ix_(present, present)]
    model = encode_class_weights(model, problem.classes, present.tolist())
    fitted = estimators.fit_clone(
        model, problem.train, labels, problem.groups, transition, is_table=problem.is_table
    )
    return Renumbered(fitted, present) if renumber else fitted


class Renumbered:
    """A model that was fitted on positions in `classes_`, and answers with the classes."""

    def __init__(self, fitted: Any, classes: np.ndarray) -> None:
        self._fitted, self.classes_ = fitted, classes

    def __getattr__(self, name: str) -> Any:
        found = getattr(object.__getattribute__(self, "_fitted"), name)
        if name == "predict":
            return lambda X: self.classes_[_labels(found(X), len(X), len(self.classes_))]
        return self.classes_[np.asarray(found, int)] if name == "suggested_labels_" else found


def encode_class_weights(model: Any, classes: Sequence[str], present: Sequence[int]) -> Any:
    """The model, with the classes that a `class_weight` names as their positions in `present`."""
    changes = {}
    for name, weights in model.get_params().items():
        if name.rpartition("__")[2] == "class_weight" and isinstance(weights, dict):
            by_class = {find_class(name, key, classes): x for key, x in weights.items()}
            changes[name] = {at: by_class.get(label, 1) for at, label in enumerate(present)}
    return clone(model).set_params(**changes) if changes else model


def find_class(origin: str, name: Any, classes: Sequence[str]) -> int:
    """Which class a config means by `name`.

    >>> find_class("map", 7, ["2.0", "7.0"]), find_class("map", "true", ["False", "True"])
    (1, 1)
    """

    def meaning(text: str) -> Any:
        with suppress(ValueError):
            return float(text)
        return text.lower() if text.lower() in ("true", "false") else text

    for spelling in (str, meaning):
        with suppress(ValueError):
            return [spelling(each) for each in classes].index(spelling(str(name)))
    raise InputError(f"{origin} names the class {name!r}, but the classes are {listing(classes)}.")


def _outcome(model: Any, problem: Problem) -> Outcome:
    (labels,), predicted, started = problem.labellings, None, time.perf_counter()
    with warnings.catch_warnings(record=True, action="ignore") as unconverged:
        warnings.simplefilter("always", ConvergenceWarning)
        fitted = fit_problem(model, problem)
        if hasattr(fitted, "predict"):
            n_classes = len(problem.classes) or labels.max() + 1
            said = fitted.predict(problem.queries.copy())
            predicted = _labels(said, len(problem.queries), n_classes)
        elif not hasattr(fitted, "label_scores_"):
            raise ValueError("A method needs predict, or a fit that sets label_scores_.")
    seconds = time.perf_counter() - started
    scores, flagged = _suspects(fitted, labels)
    status = NOT_CONVERGED if unconverged else OK
    return Outcome(
        predicted, status, label_scores=scores, flagged=flagged, model=fitted, seconds=seconds
    )


def _labels(predicted: Any, n_queries: int, n_classes: int) -> np.ndarray:
    """The predictions as whole numbers, or an error if they are no labels that `fit` could get."""
    values = np.ravel(predicted).tolist()
    if len(values) != n_queries:
        raise ValueError(f"predict gave {len(values)} values for {n_queries} samples.")
    if strange := set(values).difference(range(n_classes)):
        raise ValueError(
            f"predict gave {min(map(repr, strange))}, but the labels are the whole numbers from 0 "
            f"to {n_classes - 1}."
        )
    return np.array(values, int)


def _suspects(fitted: Any, labels: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    """How suspect each training label is, and which are flagged, as far as the model says."""
    if not hasattr(fitted, "label_scores_"):
        return None, None
    scores = np.asarray(fitted.label_scores_, float)
    if scores.shape != labels.shape or not np.isfinite(scores).all():
        raise ValueError("label_scores_ needs one finite number for each training sample.")
    if hasattr(fitted, "suggested_labels_"):
        return scores, np.asarray(fitted.suggested_labels_) != labels
    return scores, scores > 0.5 if scores.min() >= 0 and scores.max() <= 1 else None
