"""The base class of the project's classifiers."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class ScoringClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that scores every class, and predicts the one with the highest score."""

    @abstractmethod
    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """Return a score for each sample and class, even if there are only two. Internal."""

    def check_params(self) -> None:
        """Raise a ValueError for a bad parameter, without needing any data. Internal."""

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class with the highest score for each sample."""
        best = self.class_scores(X).argmax(axis=1)  # first, since it checks that `fit` was called
        return self.classes_[best]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return a score for each sample and class. With two classes, return their difference."""
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _validate_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Set `classes_`, and return X as floats and y as positions in `classes_`."""
        samples, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, y_encoded = np.unique(labels, return_inverse=True)
        return samples, y_encoded

    def _validate_queries(self, X: ArrayLike) -> np.ndarray:
        """Return X as floats, after checking that it has the features that `fit` saw."""
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)
