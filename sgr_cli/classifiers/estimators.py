"""Using any scikit-learn classifier, through its public methods and attributes alone."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.common.errors import InputError

STUDY_MATRIX = "study"  # a parameter `matrix` with this value asks for the study's own noise


def is_classifier(model: Any) -> bool:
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


def predict_with_scores(model: Any, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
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


def fit_clone(
    model: Any,
    train: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray | None = None,
    transition: np.ndarray | None = None,
    **known: Any,
) -> Any:
    """A fitted copy. It gets the study's matrix, the groups and what is `known` if it asks."""
    model = clone(model)
    for name, value in model.get_params().items():
        if is_study_matrix(name.rpartition("__")[2], value):
            if transition is None:
                raise InputError("matrix: study needs a study whose noise follows a matrix.")
            present = np.unique(labels)
            shares = transition[np.ix_(present, present)]
            model.set_params(**{name: shares / shares.sum(axis=1, keepdims=True)})
    extras = {
        name: value
        for name, value in (known | {"groups": groups}).items()
        if value is not None and has_fit_parameter(model, name)
    }
    # Copies, since an estimator may be set to work in place.
    model.fit(train.copy(), labels.copy(), **extras)
    return model


def is_study_matrix(name: str, value: Any) -> bool:
    return name == "matrix" and isinstance(value, str) and value == STUDY_MATRIX
