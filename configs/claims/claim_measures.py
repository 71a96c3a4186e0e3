"""The measures that the studies in this folder add to the built-in ones."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import normalize

from sgr_cli import GroupLassoClassifier

COPY_DISTANCE = 0.1  # of a near copy from its original, which has length 1


def correlations(trial: Any) -> dict[str, float]:
    """Return the mean correlation of training samples within true classes, and between them."""
    pairs = np.triu_indices(len(trial.X_train), 1)
    correlation = np.corrcoef(trial.X_train)[pairs]
    is_within = np.equal.outer(trial.y_train_true, trial.y_train_true)[pairs]
    within, between = correlation[is_within].mean(), correlation[~is_within].mean()
    return {
        "within_correlation": within,
        "between_correlation": between,
        "excess_correlation": (within - between) / (1 - between),
    }


def error_with_true_groups(trial: Any) -> float:
    """Return the group lasso's error with true classes as groups, and noisy labels to predict."""
    if not isinstance(trial.model, GroupLassoClassifier):
        return np.nan
    codes = clone(trial.model).fit(trial.X_train, trial.y_train_true).encode(trial.X_test)
    return np.mean(_predict(trial, trial.X_test, codes) != trial.y_test)


def near_copies(trial: Any) -> dict[str, float]:
    """Return the error on near copies of training samples, and the weight on their originals."""
    rows = np.arange(0, len(trial.X_train), 4)
    shifts = normalize(np.random.default_rng(0).normal(size=trial.X_train[rows].shape))
    copies = normalize(normalize(trial.X_train[rows]) + COPY_DISTANCE * shifts)
    if not hasattr(trial.model, "encode"):
        return {"error_on_copies": np.mean(trial.model.predict(copies) != trial.y_train_true[rows])}
    codes = trial.model.encode(copies)
    return {
        "error_on_copies": np.mean(_predict(trial, copies, codes) != trial.y_train_true[rows]),
        "weight_on_original": np.diagonal(codes[:, rows]).mean(),
    }


def _predict(trial: Any, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Predict the noisy label whose samples, weighted by the code, leave the least residual."""
    samples, classes = normalize(trial.X_train), np.unique(trial.y_train)
    residuals = [
        np.linalg.norm(normalize(queries) - (codes * (trial.y_train == label)) @ samples, axis=1)
        for label in classes
    ]
    return classes[np.argmin(residuals, axis=0)]
