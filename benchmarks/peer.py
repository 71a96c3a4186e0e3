"""What the audit is compared with: cleanlab at its best."""

import os
from typing import Any

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from joblib import Memory
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

SCORES = ("self_confidence", "normalized_margin")
FILTERS = ("prune_by_noise_rate", "predicted_neq_given")
N_FOLDS = 5
# Choosing the peer's model takes most of a benchmark's time, so BENCH_CACHE can name a folder.
cached = Memory(os.environ.get("BENCH_CACHE"), verbose=0).cache


def candidate_models(rows: np.ndarray, is_table: bool) -> list[Any]:
    """Return logistic regressions at three strengths, and for a table two models of trees."""
    spread = 1 if sparse.issparse(rows) else rows.var(axis=0).sum()  # sparse rows have unit norm
    models = [LogisticRegression(C=c / spread, max_iter=1000) for c in (1, 10, 100)]
    if is_table:
        models.append(HistGradientBoostingClassifier(max_depth=4, random_state=0))
        models.append(RandomForestClassifier(200, min_samples_leaf=3, random_state=0))
    return models


def out_of_fold_proba(model: Any, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Cross-validate with stratified folds. scikit-learn's refuse very small classes."""
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    proba = np.zeros((len(labels), labels.max() + 1))
    for fold in range(N_FOLDS):
        is_held_out = np.isin(np.arange(len(labels)), order[fold::N_FOLDS])
        fitted = clone(model).fit(rows[~is_held_out], labels[~is_held_out])
        proba[np.ix_(is_held_out, fitted.classes_)] = fitted.predict_proba(rows[is_held_out])
    return proba


@cached
def best_model(rows: np.ndarray, labels: np.ndarray, is_table: bool) -> tuple[Any, np.ndarray]:
    """Return the model whose out-of-fold probabilities have the least log loss, and those."""
    models = candidate_models(rows, is_table)
    tried = [(model, out_of_fold_proba(model, rows, labels)) for model in models]
    return min(tried, key=lambda pair: log_loss(labels, pair[1]))


def cleanlab_scores(labels: np.ndarray, proba: np.ndarray) -> list[np.ndarray]:
    """Rank the labels by each of cleanlab's scores. Higher is more suspect."""
    return [-get_label_quality_scores(labels, proba, method=score) for score in SCORES]


def cleanlab_flags(labels: np.ndarray, proba: np.ndarray) -> list[np.ndarray]:
    return [find_label_issues(labels, proba, filter_by=rule, n_jobs=1) for rule in FILTERS]
