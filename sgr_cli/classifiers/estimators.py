"""Checking, fitting and querying any classifier that follows scikit-learn's API."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.common.errors import InputError


def is_classifier(model: Any) -> bool:
    """Return whether it is a classifier. One without an estimator type counts, like cleanlab's."""
    try:
        return hasattr(model, "predict") and get_tags(model).estimator_type in ("classifier", None)
    except (AttributeError, TypeError):  # no estimator, or a meta-estimator that was given none
        return False


def check_params(model: Any) -> None:
    """Raise a ValueError for a bad parameter, where that can be known without data."""
    if isinstance(model, ScoringClassifier):
        model.check_params()
    elif model.fit.__module__.startswith("sklearn."):
        # `fit` checks the parameters before the data. Only the private exception for a bad
        # parameter is both a ValueError and a TypeError, and any other is due to the missing data.
        try:
            with warnings.catch_warnings(action="ignore"):
                clone(model).fit(None, None)
        except Exception as error:
            if isinstance(error, ValueError) and isinstance(error, TypeError):
                raise


def predict_with_scores(model: Any, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the predictions, and a score for each sample and class if the model has them."""
    if isinstance(model, ScoringClassifier):
        scores = model.class_scores(X)
        return model.classes_[scores.argmax(axis=1)], scores
    predicted = np.ravel(model.predict(X))
    if hasattr(model, "predict_proba"):
        return predicted, model.predict_proba(X)
    if not hasattr(model, "decision_function"):
        return predicted, None
    scores = model.decision_function(X)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    # A one-vs-one SVM gives a score for each pair of classes instead.
    is_per_class = scores.shape[1] == len(getattr(model, "classes_", scores[0]))
    return predicted, scores if is_per_class else None


def fit_clone(
    model: Any,
    X: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray | None = None,
    transition: np.ndarray | None = None,
    **fit_params: Any,
) -> Any:
    """Fit a clone of the model, with `groups` and those `fit_params` that its `fit` accepts.

    A parameter `matrix="study"` is replaced by the `transition` matrix among the classes in `y`.
    """
    model = clone(model)
    for name, value in model.get_params().items():
        if name.rpartition("__")[2] == "matrix" and is_study_matrix(value):
            if transition is None:
                raise InputError("matrix: study needs a study whose noise follows a matrix.")
            classes = np.unique(y)
            matrix = transition[np.ix_(classes, classes)]
            model.set_params(**{name: matrix / matrix.sum(axis=1, keepdims=True)})
    accepted = {
        name: value
        for name, value in (fit_params | {"groups": groups}).items()
        if value is not None and has_fit_parameter(model, name)
    }
    model.fit(X.copy(), y.copy(), **accepted)  # copies, since an estimator may work in place
    return model


def is_study_matrix(matrix: Any) -> bool:
    """Return whether a parameter `matrix` asks for the transition matrix of the study's noise."""
    return isinstance(matrix, str) and matrix == "study"
