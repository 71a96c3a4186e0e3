"""A classifier that first repairs its training labels."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.detection import Evidence, detect

_MOST_TABLE_COLUMNS = 150


class RepairedSGRC(ScoringClassifier):
    """The vote: the training samples, weighed by the audit, vote on a query. It runs no SGRC.

    It runs the detector of `audit_labels`. It has no parameters, and needs neither clean labels
    nor the noise rate. Bring images, text and embeddings to unit length first. Other rows of up to
    150 columns are taken for a table, whose columns should be on one scale.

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
        A floor for the share of wrong labels, or NaN where they cannot be judged.
    informative_ : bool
        False where the labels cannot be judged. Then no label is changed, and the scores only
        measure disagreement.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(n_class=3, return_X_y=True)
    >>> y[0] = 2  # it shows a 0
    >>> model = RepairedSGRC().fit(X[:90], y[:90])
    >>> int(model.label_scores_.argmax())
    0
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Judge the labels. Samples with the same value in `groups` never vouch for each other."""
        rows, labels = self._training_set(X, y)
        if groups is not None:
            check_consistent_length(rows, groups)
            groups = np.unique(groups, return_inverse=True)[1]
        evidence = Evidence(labels, len(self.classes_))
        found = detect(rows, evidence, is_table=_is_table(rows), groups=groups)
        self._detection = found
        self.label_scores_ = found.scores
        self.suggested_labels_ = self.classes_[found.suggested]
        self.noise_rate_ = np.nan if found.noise_rate is None else found.noise_rate
        self.informative_ = found.obstacle is None
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The chance of each true class (n_queries, n_classes), in the order of `classes_`."""
        queries = self._queries(X)
        return self._detection.chances_of(queries)

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return self.predict_proba(X)


def _is_table(rows: np.ndarray) -> bool:
    lengths = np.linalg.norm(rows, axis=1)
    has_unit_rows = np.allclose(lengths[lengths > 0], 1, atol=1e-3)
    return rows.shape[1] <= _MOST_TABLE_COLUMNS and not has_unit_rows
