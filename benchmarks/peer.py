"""What the audit is compared with: cleanlab at its best, and a plain vote of neighbours."""

from typing import Any

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import NearestNeighbors

SCORES = ("self_confidence", "normalized_margin")
FILTERS = ("prune_by_noise_rate", "predicted_neq_given")
N_FOLDS = 5


def candidate_models(rows: np.ndarray, is_table: bool) -> list[Any]:
    """Logistic regression at three strengths, set by the rows' spread, and trees for a table."""
    spread = rows.var(axis=0).sum()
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


def neighbour_margins(rows: np.ndarray, labels: np.ndarray, count: int = 10) -> np.ndarray:
    """Among the nearest other samples, the commonest other class's share less the given one's."""
    near = NearestNeighbors(n_neighbors=count).fit(rows).kneighbors(return_distance=False)
    given = np.eye(labels.max() + 1, dtype=bool)[labels]
    shares = given[near].mean(axis=1)
    return np.where(given, 0, shares).max(axis=1) - shares[given]
