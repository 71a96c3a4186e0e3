"""Using any scikit-learn classifier, through its public methods and attributes alone."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.outcomes import NOT_CONVERGED, OK, Outcome, Outcomes, Problem
from sgr_cli.common.errors import InputError

STUDY_MATRIX = "study"  # a parameter `matrix` with this value asks for the study's own noise
_WARNINGS_LOCK = threading.Lock()  # a Dask worker's threads would catch each other's warnings


def classifies(model: Any) -> bool:
    """Whether it predicts, and declares itself a classifier or, as cleanlab's do, nothing."""
    try:
        return hasattr(model, "predict") and get_tags(model).estimator_type in ("classifier", None)
    except (AttributeError, TypeError):  # no estimator, or a meta-estimator that was given none
        return False


def check_params(model: Any) -> None:
    """Raise a ValueError for a bad parameter, where that can be known without data."""
    if isinstance(model, ScoringClassifier):
        model.check_params()
    elif model.fit.__module__.startswith("sklearn."):
        # Its `fit` checks the parameters first, and raises an error that is of both these types.
        try:
            with warnings.catch_warnings(action="ignore"):
                clone(model).fit(None, None)
        except Exception as error:
            if isinstance(error, ValueError) and isinstance(error, TypeError):
                raise


def class_scores(model: Any, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The predicted classes, and a score for each query and class where the model has them."""
    if isinstance(model, ScoringClassifier):
        scores = model.class_scores(queries)
        return model.classes_[scores.argmax(axis=1)], scores
    predicted = np.ravel(model.predict(queries))
    if hasattr(model, "predict_proba"):
        return predicted, model.predict_proba(queries)
    if not hasattr(model, "decision_function"):
        return predicted, None
    scores = model.decision_function(queries)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    is_per_class = scores.shape[1] == len(getattr(model, "classes_", scores[0]))
    return predicted, scores if is_per_class else None


def fit(
    model: Any,
    train: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray | None = None,
    transition: np.ndarray | None = None,
) -> Any:
    """A fitted copy of the model. It gets the groups and the study's matrix if it asks for them."""
    model = clone(model)
    for name, value in model.get_params().items():
        if is_study_matrix(name.rpartition("__")[2], value):
            if transition is None:
                raise InputError("matrix: study needs a study whose noise follows a matrix.")
            present = np.unique(labels)
            chances = transition[np.ix_(present, present)]
            model.set_params(**{name: chances / chances.sum(axis=1, keepdims=True)})
    extras = {"groups": groups} if groups is not None and has_fit_parameter(model, "groups") else {}
    # Copies, since an estimator may be set to work in place.
    model.fit(train.copy(), labels.copy(), **extras)
    return model


def is_study_matrix(name: str, value: Any) -> bool:
    return name == "matrix" and isinstance(value, str) and value == STUDY_MATRIX


def fit_and_predict(model: Any, problem: Problem, _: list[Any]) -> Outcomes:
    (labels,) = problem.labellings
    transition = problem.transitions[0] if problem.transitions else None
    predicted = None
    with _convergence_warnings() as unconverged:
        fitted = fit(model, problem.train, labels, problem.groups, transition)
        if hasattr(fitted, "predict"):
            predicted = np.reshape(fitted.predict(problem.queries.copy()), len(problem.queries))
        elif not hasattr(fitted, "label_scores_"):
            raise ValueError("A method needs predict, or a fit that sets label_scores_.")
    return [[_outcome(fitted, labels, predicted, NOT_CONVERGED if unconverged else OK)]]


def _outcome(fitted: Any, labels: np.ndarray, predicted: np.ndarray | None, status: str) -> Outcome:
    if not hasattr(fitted, "label_scores_"):
        return Outcome(predicted, status)
    scores, flagged = np.asarray(fitted.label_scores_, float), None
    if scores.shape != labels.shape or not np.isfinite(scores).all():
        raise ValueError("label_scores_ needs one finite number for each training sample.")
    if hasattr(fitted, "suggested_labels_"):
        flagged = np.asarray(fitted.suggested_labels_) != labels
    elif scores.min() >= 0 and scores.max() <= 1:
        flagged = scores > 0.5
    return Outcome(predicted, status, label_scores=scores, flagged=flagged)


@contextmanager
def _convergence_warnings() -> Iterator[list[Any]]:
    """Silences all warnings, and gives a list of those about convergence."""
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield caught
