"""A classifier that first repairs its training labels."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.label_repair import Evidence
from sgr_cli.rows import batches


class RepairedSGRC(ScoringClassifier):
    """Codes each training sample by the others, and lets the codes judge its label.

    It has no parameters, and needs neither clean labels nor the noise rate. After `fit`:

    - `label_scores_` (n_samples,): how suspect each given label is, from 0 to 1;
    - `suggested_labels_` (n_samples,): the likeliest true label of each sample;
    - `noise_rate_`: the estimated share of wrong labels;
    - `informative_`: False where the codes cannot judge the labels. Then no label is changed, the
      scores only measure disagreement, and `noise_rate_` is their mean, not an estimate of noise.

    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(n_class=3, return_X_y=True)
    >>> y[0] = 2  # it shows a 0
    >>> model = RepairedSGRC().fit(X[:90], y[:90])
    >>> int(model.label_scores_.argmax())
    0
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Judge the labels of the samples (n_samples, n_features), taken at unit norm."""
        samples, labels = self._training_set(X, y)
        self._evidence = Evidence(samples)
        _warn_unless(self._evidence.certified)
        self._repair = self._evidence.repair(labels)
        self.label_scores_ = self._repair.scores
        self.suggested_labels_ = self.classes_[self._repair.suggested]
        self.noise_rate_ = self._repair.noise_rate
        self.informative_ = self._repair.informative
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The chance of each true class (n_queries, n_classes), in the order of `classes_`."""
        queries = self._queries(X)
        parts = []
        for rows in batches(len(queries), len(self.label_scores_)):
            coded = self._evidence.encode(queries[rows])
            _warn_unless(coded.certified)
            parts.append(self._repair.probabilities(coded))
        return np.vstack(parts)

    def across_labellings(
        self, X: ArrayLike, labellings: Sequence[ArrayLike], queries: ArrayLike
    ) -> Iterator[tuple[Self, np.ndarray]]:
        """For each labelling, a fitted copy and its `predict_proba` of the queries. Internal."""
        for y in labellings:
            model = clone(self).fit(X, y)
            yield model, model.predict_proba(queries)

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return self.predict_proba(X)


def _warn_unless(certified: bool) -> None:
    if not certified:
        warnings.warn("Some codes could not be certified.", ConvergenceWarning, stacklevel=3)
