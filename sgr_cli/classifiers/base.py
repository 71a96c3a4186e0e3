"""What the project's classifiers share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sgr_cli.common.rows import unit_rows


class ScoringClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Scales samples to unit norm, and predicts the class with the highest score."""

    _scaled = staticmethod(unit_rows)

    @abstractmethod
    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """A score for each query and class, however few classes there are. Internal."""

    def check_params(self) -> None:
        """Refuse a bad parameter, without any data. Internal."""

    def predict(self, X: ArrayLike) -> np.ndarray:
        winners = self.class_scores(X).argmax(axis=1)
        return self.classes_[winners]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """A score for each query and class. For two classes, the second's less the first's."""
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _training_set(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Unit-norm rows, and labels as positions in `classes_`."""
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        return self._scaled(rows), codes

    def _queries(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._scaled(validate_data(self, X, dtype=np.float64, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # unit norm leaves little of the checks' 2-D blobs
        return tags
