"""What the project's classifiers share."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class ScoringClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Predicts the class with the highest score."""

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

    def _validate_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The rows as floats, and labels as positions in `classes_`."""
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        return rows, codes

    def _validate_queries(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)
