"""Using any scikit-learn classifier, through its public methods and attributes alone."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.outcomes import (
    NOT_CONVERGED,
    OK,
    Outcome,
    Outcomes,
    Problem,
)

_WARNINGS_LOCK = threading.Lock()  # a Dask worker's threads would catch each other's warnings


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


def fit_and_predict(model: Any, problem: Problem, _: list[Any]) -> Outcomes:
    (labels,) = problem.labellings
    with _convergence_warnings() as unconverged:
        # Copies, since an estimator may be set to work in place.
        fitted = clone(model).fit(problem.train.copy(), labels.copy())
        predicted = np.reshape(fitted.predict(problem.queries.copy()), len(problem.queries))
    return [[_outcome(fitted, labels, predicted, NOT_CONVERGED if unconverged else OK)]]


def _outcome(fitted: Any, labels: np.ndarray, predicted: np.ndarray, status: str) -> Outcome:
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
