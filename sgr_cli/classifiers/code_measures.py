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
    """The number of training samples that have a weight in a code."""
    return _measured(trial).nonzeros


def grouping(trial: Any) -> float:
    """How unequal the weights of like samples are (Definition 3), from 0 to 1.

    It is Σ|w_i − w_j| / Σ(|w_i| + |w_j|), where j is the training sample most correlated with i. So
    it is 0 where the two always have one weight, and 1 where they never share any. Codes that are
    all zero are left out.
    """
    return _measured(trial).grouping


def margin(trial: Any) -> float:
    """The paper's τ: the least residual of a wrong class less that of the true one.

    Test samples of a class that no training label names are left out.
    """
    return _measured(trial).margin


def certified(trial: Any) -> float:
    """The share of predictions that survive any one changed training label.

    It is NaN where no certificate applies: for the group lasso, for CRC, and after a repair.
    """
    return _measured(trial).certified


class _Means(NamedTuple):
    nonzeros: float = np.nan
    grouping: float = np.nan
    margin: float = np.nan
    certified: float = np.nan


@lru_cache(maxsize=1)  # the measures of one trial share its codes
def _measured(trial: Any) -> _Means:
    model = trial.model.estimator_ if isinstance(trial.model, RepairedClassifier) else trial.model
    if not isinstance(model, CodingClassifier):
        return _Means()
    certify = model is trial.model and model.is_certifiable
    nearest = _most_correlated(model.directions)
    parts = []
    for codes, residuals, survives in model.decisions(trial.X_test, certify):
        codes = np.where(np.abs(codes) > _ZERO, codes, 0.0)
        parts.append(
            (np.count_nonzero(codes, axis=1), _unequal(codes, nearest), residuals, survives)
        )
    counts, unequal, residuals, survives = map(np.concatenate, zip(*parts, strict=True))
    is_true = np.asarray(trial.y_test)[:, None] == model.classes_
    rivals = np.where(is_true, np.inf, residuals).min(axis=1)
    margins = rivals[is_true.any(axis=1)] - residuals[is_true]
    share = _mean(survives) if certify else np.nan
    return _Means(_mean(counts), _mean(unequal), _mean(margins), share)


def _most_correlated(samples: np.ndarray) -> np.ndarray:
    """For each sample, the row of the other one with the largest inner product."""
    nearest = np.zeros(len(samples), np.int64)
    for rows in batches(len(samples), len(samples)):
        correlations = samples[rows] @ samples.T
        np.fill_diagonal(correlations[:, rows], -np.inf)
        nearest[rows] = correlations.argmax(axis=1)
    return nearest


def _unequal(codes: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    own = codes[codes.any(axis=1)]
    other = own[:, nearest]
    return np.abs(own - other).sum(axis=1) / (np.abs(own) + np.abs(other)).sum(axis=1)


def _mean(values: np.ndarray) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else np.nan
