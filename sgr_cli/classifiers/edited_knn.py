"""A baseline: nearest neighbours, after dropping samples whose neighbours have other labels."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.common.errors import InputError


class EditedKNN(ScoringClassifier):
    """Wilson's edited nearest neighbours (IEEE Transactions on Systems, Man and Cybernetics, 1972).

    A training sample is left out if another class has more of its k nearest neighbours than its
    own has. The samples that remain vote on a query, and a tie goes to the class that is nearest.

    Parameters
    ----------
    k : int, default=3
        How many neighbours decide whether a training sample is kept.
    n_neighbors : int, default=1
        How many of the remaining samples vote on a query.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.
    label_scores_ : ndarray of shape (n_samples,)
        The share of each sample's k neighbours that have another label.
    suggested_labels_ : ndarray of shape (n_samples,)
        The given labels, but the neighbours' commonest for a sample that was left out.

    Examples
    --------
    >>> model = EditedKNN().fit([[0], [1], [2], [3], [7], [8], [9]], [0, 0, 1, 0, 1, 1, 1])
    >>> model.predict([[2]]).tolist()
    [0]
    """

    def __init__(self, k: int = 3, n_neighbors: int = 1) -> None:
        self.k = k
        self.n_neighbors = n_neighbors

    def check_params(self) -> None:
        for name, value in self.get_params().items():
            if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
                raise InputError(f"{name} must be a whole number above 0, not {value!r}.")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the samples (n_samples, n_features) whose neighbours agree with their labels."""
        self.check_params()
        rows, labels = self._validate_training_data(X, y)
        if len(rows) < 2:
            raise InputError(
                "EditedKNN compares samples with their neighbours, but got only 1 sample."
            )
        index = _neighbour_index(rows, min(self.k, len(rows) - 1))
        neighbours = index.kneighbors(return_distance=False)
        shares = self._class_shares(labels[neighbours], np.ones(neighbours.shape[1]))
        own_shares = shares[np.arange(len(rows)), labels]
        kept = own_shares == shares.max(axis=1)
        self.label_scores_ = 1 - own_shares
        self.suggested_labels_ = self.classes_[np.where(kept, labels, shares.argmax(axis=1))]
        if not kept.any():  # then keep them all
            kept = ~kept
        self._index = _neighbour_index(rows[kept], min(self.n_neighbors, kept.sum()))
        self._labels = labels[kept]
        return self

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        queries = self._validate_queries(X)
        neighbours = self._index.kneighbors(queries, return_distance=False)
        tie_breaks = 1e-6 * 0.5 ** np.arange(neighbours.shape[1])  # the nearest class wins a tie
        return self._class_shares(self._labels[neighbours], 1 + tie_breaks)

    def _class_shares(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return each class's weighted share of each row of neighbours' labels."""
        totals = np.zeros((len(labels), len(self.classes_)))
        np.add.at(totals, (np.arange(len(labels))[:, None], labels), weights)
        return totals / weights.sum()


def _neighbour_index(rows: np.ndarray, n_neighbors: int) -> Any:
    from sklearn.neighbors import NearestNeighbors  # here, since it would slow every study's start

    return NearestNeighbors(n_neighbors=int(n_neighbors)).fit(rows)
