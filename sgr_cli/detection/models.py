"""The witnesses that only a table gets: a forest, boosting and logistic regression."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from sgr_cli.detection.blocks import stacked
from sgr_cli.detection.constants import LEAST_CHANCE

_N_FOLDS = 5
_MOST_TRAINING_ROWS, _MOST_ROWS_A_TREE = 50_000, 10_000
# Boosting grows trees for each class, and a forest keeps a number for each class in each node.
_MOST_CLASSES_FOR_BOOSTING, _MOST_CLASSES = 12, 100


class TableModel:
    """A classifier of the given labels. It votes with the log of its out-of-sample chances."""

    share_in_rounds = 1.0

    def __init__(
        self, model: Any, rows: np.ndarray, labels: np.ndarray, n_classes: int, folds: np.ndarray
    ) -> None:
        """`folds` says which fit must not see each sample. With one fold, it votes out of bag."""
        self._n_classes = n_classes
        order = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))
        self._fits = []
        self._votes = np.empty((len(rows), n_classes), np.float32)
        if folds.any():
            for fold in np.unique(folds):
                training = order[folds[order] != fold][:_MOST_TRAINING_ROWS]
                self._fits.append(clone(model).fit(rows[training], labels[training]))
                self._votes[folds == fold] = self._ask(self._fits[-1:], rows[folds == fold])
        else:
            training = order[:_MOST_TRAINING_ROWS]
            forest = clone(model).set_params(oob_score=True).fit(rows[training], labels[training])
            self._fits.append(forest)
            self._votes[training] = self._as_votes(forest, forest.oob_decision_function_)
            others = np.setdiff1d(np.arange(len(rows)), training)
            if len(others):
                self._votes[others] = self._ask(self._fits, rows[others])

    def votes(self, beliefs: np.ndarray) -> np.ndarray:
        return self._votes

    def votes_on(self, queries: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
        return self._ask(self._fits, queries)

    def _ask(self, fits: list[Any], queries: np.ndarray) -> np.ndarray:
        def ask(block: slice) -> np.ndarray:
            votes = [self._as_votes(fit, fit.predict_proba(queries[block])) for fit in fits]
            return np.mean(votes, axis=0)

        return stacked(ask, len(queries), max(queries.shape[1], self._n_classes))

    def _as_votes(self, fit: Any, chances: np.ndarray) -> np.ndarray:
        of_all_classes = np.zeros((len(chances), self._n_classes))
        of_all_classes[:, fit.classes_] = chances
        return np.log(of_all_classes + LEAST_CHANCE)


def table_models(
    rows: np.ndarray, labels: np.ndarray, n_classes: int, groups: np.ndarray
) -> list[TableModel]:
    """The models that suit the number of classes, or none if a fold would lack a second class."""
    folds = _folds(labels, groups)
    known = labels >= 0
    outside_folds = (labels[known & (folds != fold)] for fold in range(_N_FOLDS))
    if n_classes > _MOST_CLASSES or any(len(np.unique(each)) < 2 for each in outside_folds):
        return []
    is_large = known.sum() > 2 * _MOST_ROWS_A_TREE  # then most trees leave out a given row
    forest = RandomForestClassifier(
        n_estimators=100 if is_large else 200,
        min_samples_leaf=3,
        max_samples=_MOST_ROWS_A_TREE if is_large else None,
        random_state=0,
    )
    spread = rows[:: len(rows) // _MOST_TRAINING_ROWS + 1].var(axis=0).sum() or 1.0
    models = [LogisticRegression(C=10 / spread, max_iter=200)]
    if n_classes <= _MOST_CLASSES_FOR_BOOSTING:
        models.append(
            HistGradientBoostingClassifier(
                learning_rate=0.2, max_iter=40, max_depth=4, early_stopping=False, random_state=0
            )
        )
    has_groups = groups.max() + 1 < len(groups)  # which the bags would split
    forest_folds = folds if has_groups else np.zeros_like(folds)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # rough fits serve
        others = [TableModel(model, rows, labels, n_classes, folds) for model in models]
    return [TableModel(forest, rows, labels, n_classes, forest_folds), *others]


def _folds(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Deal whole groups to the folds, class by class."""
    first_labels = labels[np.unique(groups, return_index=True)[1]]
    order = np.lexsort((np.random.default_rng(0).random(len(first_labels)), first_labels))
    return (order.argsort() % _N_FOLDS)[groups]
