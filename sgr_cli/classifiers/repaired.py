"""Any classifier, trained on the labels that the vote has repaired."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from sgr_cli.classifiers import estimators
from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.coding import SGRC
from sgr_cli.classifiers.repair import RepairedSGRC
from sgr_cli.common.errors import InputError


class RepairedClassifier(ScoringClassifier):
    """Replaces the training labels that the audit's detector flags, and trains a classifier.

    A class that would lose all its samples keeps them.

    Parameters
    ----------
    estimator : classifier, optional
        What is trained on the repaired labels. The default is `SGRC()`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.
    estimator_ : classifier
        The trained copy of `estimator`.
    label_scores_ : ndarray of shape (n_samples,)
        How suspect each given label is, from 0 to 1.
    suggested_labels_ : ndarray of shape (n_samples,)
        The labels that it was trained on.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_digits(n_class=3, return_X_y=True)
    >>> y[:3] = 2, 0, 1  # they show 0, 1 and 2
    >>> model = RepairedClassifier(KNeighborsClassifier(1)).fit(X[:150], y[:150])
    >>> model.predict(X[:1]).tolist()
    [0]
    """

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def check_params(self) -> None:
        if not estimators.classifies(self._inner()):
            raise InputError("estimator must be a classifier, such as {type: sgrc} in a config.")
        estimators.check_params(self._inner())

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Repair the labels of the samples (n_samples, n_features), and train on them.

        Samples of one of the `groups` never vouch for each other.
        """
        self.check_params()
        rows, labels = self._training_set(X, y)
        groups = None if groups is None else np.asarray(groups)
        group_names = None if groups is None else tuple(groups)
        scores, suggested = _repair(rows.tobytes(), tuple(labels), group_names)
        repaired = suggested.copy()
        while len(lost := np.setdiff1d(labels, repaired)):
            repaired = np.where(np.isin(labels, lost), labels, repaired)
        self.label_scores_, self.suggested_labels_ = scores.copy(), self.classes_[repaired]
        self.estimator_ = estimators.fit(self._inner(), rows, self.suggested_labels_, groups)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        queries = self._queries(X)
        return np.ravel(self.estimator_.predict(queries))

    @available_if(lambda self: hasattr(self._inner(), "predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The estimator's chance of each class (n_queries, n_classes), if it gives chances."""
        queries = self._queries(X)
        return self.estimator_.predict_proba(queries)

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        queries = self._queries(X)
        predicted, scores = estimators.class_scores(self.estimator_, queries)
        if scores is None or (self.classes_[scores.argmax(axis=1)] != predicted).any():
            return (predicted[:, None] == self.classes_).astype(float)
        return scores

    def _inner(self) -> Any:
        return SGRC() if self.estimator is None else self.estimator


@lru_cache(maxsize=1)  # the settings of a grid repair the same labels, one after another
def _repair(
    rows: bytes, labels: tuple[int, ...], groups: tuple[Any, ...] | None
) -> tuple[np.ndarray, np.ndarray]:
    vote = RepairedSGRC().fit(np.frombuffer(rows).reshape(len(labels), -1).copy(), labels, groups)
    return vote.label_scores_, vote.suggested_labels_
