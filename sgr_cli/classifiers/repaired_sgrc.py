"""The classifier that predicts with the label-noise detector's own model."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.reviewed_labels import check_reviewed
from sgr_cli.datasets.dataset import Dataset, holds_measurements
from sgr_cli.detection import Observations, detect


class RepairedSGRC(ScoringClassifier):
    """A classifier in which the training samples vote on a query, weighted by the audit.

    The docs call it "the vote". Despite its name it runs no SGRC, but the detector of
    `audit_labels`. It has no parameters, and needs neither clean labels nor the noise rate. Bring
    images, text and embeddings to unit length first, and a table's columns to one scale.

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
        A lower bound on the share of wrong labels, or NaN where they cannot be judged.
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
        """Fit the detector to the samples and their possibly wrong labels.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        groups : array of shape (n_samples,), optional
            Samples with the same value are never used as evidence for each other's labels.
        reviewed : dict or array of shape (n_samples,), optional
            The true labels of samples that a person has checked, as for `RepairedClassifier`.
        is_table : bool, optional
            Whether the columns are measurements, and not pixels, words or an embedding. By
            default it is inferred as the audit does.
        """
        X, y = self._validate_training_data(X, y)
        if groups is not None:
            check_consistent_length(X, groups)
            groups = np.unique(groups, return_inverse=True)[1]
        verdicts = {}
        if reviewed := check_reviewed(reviewed, len(X)):  # which may name new classes
            all_labels = [*self.classes_[y], *reviewed.values()]
            self.classes_, codes = np.unique(all_labels, return_inverse=True)
            y, y_reviewed = np.split(codes, [len(X)])
            verdicts = dict(zip(reviewed, y_reviewed.tolist(), strict=True))
        if is_table is None:
            is_table = holds_measurements(Dataset(X, y))

        observations = Observations(y, len(self.classes_)).with_verdicts(verdicts, dropped=[])
        detection = detect(X, observations, is_table=is_table, groups=groups, for_prediction=True)
        self._detection = detection
        self.label_scores_ = detection.scores
        self.suggested_labels_ = self.classes_[detection.suggested]
        self.noise_rate_ = np.nan if detection.min_noise_rate is None else detection.min_noise_rate
        self.informative_ = detection.cannot_judge is None
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each true class, of shape (n_queries, n_classes)."""
        queries = self._validate_queries(X)
        return self._detection.predict_proba(queries)

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return self.predict_proba(X)
