"""A classifier that first repairs its training labels."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.detection import judge


class RepairedSGRC(ScoringClassifier):
    """Codes each training sample by the others, and lets the codes judge its label.

    It runs the detector of `audit_labels`. It has no parameters, and needs neither clean labels
    nor the noise rate. Samples keep their length, so bring a table's columns to one scale first.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.
    label_scores_ : ndarray of shape (n_samples,)
        How suspect each given label is, from 0 to 1.
    suggested_labels_ : ndarray of shape (n_samples,)
        The given labels, with those that are likely wrong replaced by the likeliest class.
    noise_rate_ : float
        The mean score, which is a lower estimate of the share of wrong labels.
    informative_ : bool
        False where the labels cannot be judged. Then no label is changed, the scores only measure
        disagreement, and `noise_rate_` is no estimate of noise.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(n_class=3, return_X_y=True)
    >>> y[0] = 2  # it shows a 0
    >>> model = RepairedSGRC().fit(X[:90], y[:90])
    >>> int(model.label_scores_.argmax())
    0
    """

    @staticmethod
    def _scaled(rows: np.ndarray) -> np.ndarray:
        return rows

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Judge the labels of the samples (n_samples, n_features)."""
        judgement = judge(*self._training_set(X, y))
        self._predictor = judgement.predictor
        self.label_scores_ = judgement.scores
        self.suggested_labels_ = self.classes_[judgement.suggested]
        self.noise_rate_ = judgement.noise_rate
        self.informative_ = judgement.obstacle is None
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The chance of each true class (n_queries, n_classes), in the order of `classes_`."""
        queries = self._queries(X)
        return self._predictor.chances(queries)

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return self.predict_proba(X)
