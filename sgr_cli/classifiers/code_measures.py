"""A study's built-in measures of codes. Each is a mean over a trial's test samples.

A trial has a fitted `model`, `X_test` and `y_test`, and is hashed by identity. Every measure is NaN
for a model that has no codes.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sgr_cli.classifiers.coding import CodingClassifier
from sgr_cli.classifiers.repaired_classifier import RepairedClassifier
from sgr_cli.common.rows import batches

_ZERO = 1e-6  # an interior-point solver leaves no exact zeros


def nonzeros(trial: Any) -> float:
    """Return the number of training samples that have a weight in a code."""
    return _compute_measures(trial).nonzeros


def grouping(trial: Any) -> float:
    """Return how unequal the weights of similar samples are (Definition 3), from 0 to 1.

    It is Σ|w_i − w_j| / Σ(|w_i| + |w_j|), where j is the training sample most correlated with i. So
    it is 0 where the two always have one weight, and 1 where they never share any. Codes that are
    all zero are left out.
    """
    return _compute_measures(trial).grouping


def margin(trial: Any) -> float:
    """Return the paper's τ: the least residual of a wrong class minus that of the true one.

    Test samples of a class that no training label names are left out.
    """
    return _compute_measures(trial).margin


def certified(trial: Any) -> float:
    """Return the share of predictions that survive any one changed training label.

    It is NaN where no certificate applies: for the group lasso, for CRC, and after a repair.
    """
    return _compute_measures(trial).certified


class _CodeMeasures(NamedTuple):
    nonzeros: float = np.nan
    grouping: float = np.nan
    margin: float = np.nan
    certified: float = np.nan


@lru_cache(maxsize=1)  # the measures of one trial share its codes
def _compute_measures(trial: Any) -> _CodeMeasures:
    """Code the trial's test samples, and compute all four measures."""
    model = trial.model.estimator_ if isinstance(trial.model, RepairedClassifier) else trial.model
    if not isinstance(model, CodingClassifier):
        return _CodeMeasures()
    certify = model is trial.model and model.is_certifiable
    nearest = _most_correlated(model.normalised_samples)
    parts = []
    for codes, residuals, survives in model.iter_decisions(trial.X_test, certify):
        codes = np.where(np.abs(codes) > _ZERO, codes, 0.0)
        counts, differences = np.count_nonzero(codes, axis=1), _weight_differences(codes, nearest)
        parts.append((counts, differences, residuals, survives))
    counts, differences, residuals, survives = map(np.concatenate, zip(*parts, strict=True))
    is_true = np.asarray(trial.y_test)[:, None] == model.classes_
    best_wrong = np.where(is_true, np.inf, residuals).min(axis=1)
    margins = best_wrong[is_true.any(axis=1)] - residuals[is_true]
    share = _finite_mean(survives) if certify else np.nan
    return _CodeMeasures(
        _finite_mean(counts), _finite_mean(differences), _finite_mean(margins), share
    )


def _most_correlated(samples: np.ndarray) -> np.ndarray:
    """Return for each sample the row of the other one with the largest inner product."""
    nearest = np.zeros(len(samples), np.int64)
    for rows in batches(len(samples), len(samples)):
        correlations = samples[rows] @ samples.T
        np.fill_diagonal(correlations[:, rows], -np.inf)
        nearest[rows] = correlations.argmax(axis=1)
    return nearest


def _weight_differences(codes: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Return the ratio that `grouping` defines, for each code that is not all zero."""
    own = codes[codes.any(axis=1)]
    other = own[:, nearest]
    return np.abs(own - other).sum(axis=1) / (np.abs(own) + np.abs(other)).sum(axis=1)


def _finite_mean(values: np.ndarray) -> float:
    """Return the mean of the finite values, or NaN if there is none."""
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else np.nan
