"""The vote: a classifier that is the audit's own model."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.reviewed_labels import check_reviewed
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.detection import Observations, detect


class RepairedSGRC(ScoringClassifier):
    """The vote: the training samples, weighed by the audit, vote on a query. It runs no SGRC.

    It runs the detector of `audit_labels`. It has no parameters, and needs neither clean labels
    nor the noise rate. Bring images, text and embeddings to unit length first, and a table's
    columns to one scale.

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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        reviewed: Mapping[int, Any] | ArrayLike | None = None,
        is_table: bool | None = None,
    ) -> Self:
        """Judge the labels. Samples with the same value in `groups` never vouch for each other.

        `reviewed` holds true labels by row position. `is_table` says that the columns are
        measurements, and not pixels, words or an embedding. By default the audit's rule decides.
        """
        rows, labels = self._validate_training_data(X, y)
        if groups is not None:
            check_consistent_length(rows, groups)
            groups = np.unique(groups, return_inverse=True)[1]
        verdicts = {}
        if reviewed := check_reviewed(reviewed, len(rows)):
            given = self.classes_[labels]
            self.classes_, codes = np.unique([*given, *reviewed.values()], return_inverse=True)
            labels, truths = np.split(codes, [len(rows)])
            verdicts = dict(zip(reviewed, truths.tolist(), strict=True))
        if is_table is None:
            is_table = Dataset(rows, labels).is_tabular
        evidence = Observations(labels, len(self.classes_)).with_verdicts(verdicts, dropped=[])
        found = detect(rows, evidence, is_table=is_table, groups=groups, for_prediction=True)
        self._detection = found
        self.label_scores_ = found.scores
        self.suggested_labels_ = self.classes_[found.suggested]
        self.noise_rate_ = np.nan if found.noise_floor is None else found.noise_floor
        self.informative_ = found.cannot_judge is None
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each true class (n_queries, n_classes), in the order of `classes_`."""
        queries = self._validate_queries(X)
        return self._detection.predict_proba(queries)

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return self.predict_proba(X)
