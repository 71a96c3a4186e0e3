"""Nearest neighbours among the samples whose own neighbours agree with them."""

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
        How many neighbours judge a training sample.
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
        """Judge the labels of the samples (n_samples, n_features), and keep those that pass."""
        self.check_params()
        rows, labels = self._validate_training_data(X, y)
        if len(rows) < 2:
            raise InputError("Editing needs neighbours, and there is only 1 sample.")
        neighbours = _index(rows, min(self.k, len(rows) - 1)).kneighbors(return_distance=False)
        shares = self._shares(labels[neighbours], np.ones(neighbours.shape[1]))
        own = shares[np.arange(len(rows)), labels]
        kept = own == shares.max(axis=1)
        self.label_scores_ = 1 - own
        self.suggested_labels_ = self.classes_[np.where(kept, labels, shares.argmax(axis=1))]
        if not kept.any():
            kept = ~kept
        self._voters = _index(rows[kept], min(self.n_neighbors, kept.sum()))
        self._labels = labels[kept]
        return self

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        queries = self._validate_queries(X)
        neighbours = self._voters.kneighbors(queries, return_distance=False)
        tie_breaks = 1e-6 * 0.5 ** np.arange(neighbours.shape[1])
        return self._shares(self._labels[neighbours], 1 + tie_breaks)

    def _shares(self, votes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each class's share of each row of votes."""
        totals = np.zeros((len(votes), len(self.classes_)))
        np.add.at(totals, (np.arange(len(votes))[:, None], votes), weights)
        return totals / weights.sum()


def _index(rows: np.ndarray, count: int) -> Any:
    from sklearn.neighbors import NearestNeighbors  # here, since it would slow every study's start

    return NearestNeighbors(n_neighbors=int(count)).fit(rows)
