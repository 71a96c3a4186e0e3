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
    """Logistic regression at three strengths, set by the rows' spread, and trees for a table."""
    spread = 1 if sparse.issparse(rows) else rows.var(axis=0).sum()  # sparse rows have unit norm
    models = [LogisticRegression(C=c / spread, max_iter=1000) for c in (1, 10, 100)]
    if is_table:
        models.append(HistGradientBoostingClassifier(max_depth=4, random_state=0))
        models.append(RandomForestClassifier(200, min_samples_leaf=3, random_state=0))
    return models


def held_out_chances(model: Any, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Stratified by dealing, since noise can leave a class fewer samples than there are folds."""
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    chances = np.zeros((len(labels), labels.max() + 1))
    for fold in range(N_FOLDS):
        held = np.isin(np.arange(len(labels)), order[fold::N_FOLDS])
        fitted = clone(model).fit(rows[~held], labels[~held])
        chances[np.ix_(held, fitted.classes_)] = fitted.predict_proba(rows[held])
    return chances


@cached
def best_model(rows: np.ndarray, labels: np.ndarray, is_table: bool) -> tuple[Any, np.ndarray]:
    """The model whose held-out chances have the least log loss, and those chances."""
    models = candidate_models(rows, is_table)
    tried = [(model, held_out_chances(model, rows, labels)) for model in models]
    return min(tried, key=lambda pair: log_loss(labels, pair[1]))


def cleanlab_suspicions(labels: np.ndarray, chances: np.ndarray) -> list[np.ndarray]:
    """A ranking by each of cleanlab's scores. Higher is more suspect."""
    return [-get_label_quality_scores(labels, chances, method=score) for score in SCORES]


def cleanlab_flags(labels: np.ndarray, chances: np.ndarray) -> list[np.ndarray]:
    return [find_label_issues(labels, chances, filter_by=rule, n_jobs=1) for rule in FILTERS]
