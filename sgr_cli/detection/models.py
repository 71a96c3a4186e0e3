"""The base estimators that only a table gets: a forest, logistic regression and boosting."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from sgr_cli.detection.constants import LEAST_PROBABILITY
from sgr_cli.detection.numeric import stacked

_N_FOLDS = 3
_N_TREES_A_SAMPLE = 40
_MOST_TRAINING_ROWS, _MOST_ROWS_A_TREE = 50_000, 10_000
_MOST_COLUMNS_FOR_BOOSTING = 32  # it scans every column at every node. The forest sees them all
# Boosting grows trees for each class, and a tree keeps a number for each class in each node.
_MOST_CLASSES_FOR_BOOSTING, _MOST_CLASSES = 12, 100


class CrossFitted:
    """Classifiers of the given labels. The score is the log of their mean held-out probability.

    Each classifier is cross-validated on folds of its own, which keep groups whole. So many
    trees make a forest, whose out-of-bag samples are whole groups.
    """

    weight_in_em = 1.0

    def __init__(
        self,
        classifiers: Sequence[Any],
        rows: np.ndarray,
        labels: np.ndarray,
        n_classes: int,
        groups: np.ndarray,
        most_rows: int = _MOST_TRAINING_ROWS,
    ) -> None:
        self._n_classes, self._n_columns, self._fits = n_classes, rows.shape[1], []
        rng, total = np.random.default_rng(0), np.zeros((len(rows), n_classes), np.float32)
        labels_of_groups = labels[np.unique(groups, return_index=True)[1]]
        for classifier in classifiers:
            folds = _stratified_folds(labels_of_groups, rng)[groups]
            for fold in range(_N_FOLDS):
                training = np.flatnonzero((folds != fold) & (labels >= 0))
                if len(training) > most_rows:
                    training = rng.choice(training, most_rows, replace=False)
                is_held_out = folds == fold
                if is_held_out.any() and len(np.unique(labels[training])) > 1:
                    self._fits.append(clone(classifier).fit(rows[training], labels[training]))
                    total[is_held_out] += self._probabilities(self._fits[-1], rows[is_held_out])
        self._scores = np.log(total / len(classifiers) + LEAST_PROBABILITY)

    def scores(self, soft_labels: np.ndarray) -> np.ndarray:
        return self._scores

    def scores_of(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        total = np.zeros((len(queries), self._n_classes))
        for fit in self._fits:
            total += self._probabilities(fit, queries[:, : self._n_columns]) / len(self._fits)
        return np.log(total + LEAST_PROBABILITY)

    def _probabilities(self, fit: Any, rows: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(rows), self._n_classes))
        probabilities[:, fit.classes_] = stacked(lambda b: fit.predict_proba(rows[b]), *rows.shape)
        return probabilities


def table_models(
    rows: np.ndarray, labels: np.ndarray, n_classes: int, groups: np.ndarray
) -> list[CrossFitted]:
    """The models that suit the number of classes."""
    if n_classes > _MOST_CLASSES:
        return []
    trees = [
        DecisionTreeClassifier(max_features="sqrt", min_samples_leaf=3, random_state=seed)
        for seed in range(_N_TREES_A_SAMPLE)
    ]
    spread = rows[:: len(rows) // _MOST_TRAINING_ROWS + 1].var(axis=0).sum() or 1.0
    others = [[LogisticRegression(C=10 / spread, max_iter=200, tol=1e-3)] * 2]
    if n_classes <= _MOST_CLASSES_FOR_BOOSTING:
        best_columns = SelectKBest(k=min(rows.shape[1], _MOST_COLUMNS_FOR_BOOSTING))
        boosting = HistGradientBoostingClassifier(
            learning_rate=0.3,
            max_iter=25,
            max_depth=4,
            max_bins=63,
            early_stopping=False,
            random_state=0,
        )
        others.append([make_pipeline(best_columns, boosting)])
    known = labels, n_classes, groups
    with (
        warnings.catch_warnings(action="ignore"),  # rough fits and constant columns do no harm
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        forest = CrossFitted(trees, rows.astype(np.float32), *known, _MOST_ROWS_A_TREE)
        return [forest, *(CrossFitted(each, rows, *known) for each in others)]


def _stratified_folds(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Deal the labels to the folds, class by class. scikit-learn refuses rare classes."""
    folds = np.empty(len(labels), int)
    folds[np.argsort(labels + rng.random(len(labels)))] = np.arange(len(labels)) % _N_FOLDS
    return folds
