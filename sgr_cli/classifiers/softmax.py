"""Linear softmax classifiers whose loss allows for wrong labels."""

import warnings
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.common.errors import InputError, check_choice, check_number

# A function from the probability p of each sample's label to its loss, and p times its derivative.
Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | float]]
_MAX_ITER = 5000
# Patrini et al. take a class's anchor point at the 97th percentile: the maximum may be an outlier.
_SHARE_ABOVE_ANCHOR = 0.03


def _cross_entropy(probabilities: np.ndarray) -> tuple[np.ndarray, float]:
    return -np.log(probabilities), -1.0


def _softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -500))  # never 0
    return powers / powers.sum(axis=1, keepdims=True)


class SoftmaxClassifier(ScoringClassifier):
    """A linear model that minimises C·Σ loss + ‖W‖²/2, on centred features of mean variance 1."""

    C: float

    def check_params(self) -> None:
        check_number("C", self.C)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each true class, with columns in the order of `classes_`."""
        return _softmax(self.class_scores(X))

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return self._design_matrix(self._validate_queries(X)) @ self._weights

    def _prepare(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Check the input and fit the scaling. Return the design matrix and the encoded labels."""
        self.check_params()
        rows, labels = self._validate_training_data(X, y)
        self._mean, self._scale = rows.mean(axis=0), np.sqrt(rows.var(axis=0).mean()) or 1.0
        return self._design_matrix(rows), labels

    def _design_matrix(self, rows: np.ndarray) -> np.ndarray:
        """Return the standardised rows, with a column of ones for the intercepts."""
        return np.column_stack([(rows - self._mean) / self._scale, np.ones(len(rows))])

    def _fit_weights(self, design: np.ndarray, likelihoods: np.ndarray, loss: Loss) -> np.ndarray:
        """Return the weights. `likelihoods` is P(given label | true class), by sample and class."""
        shape = design.shape[1], likelihoods.shape[1]

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = flat.reshape(shape)
            probabilities = _softmax(design @ weights)
            joint = probabilities * likelihoods
            label_proba = joint.sum(axis=1, keepdims=True)
            losses, slopes = loss(label_proba)
            gradient = design.T @ (slopes * (joint / label_proba - probabilities))
            gradient[:-1] += weights[:-1] / self.C  # the last row, the intercepts, has no penalty
            value = losses.sum() + np.square(weights[:-1]).sum() / (2 * self.C)
            return value / len(design), gradient.ravel() / len(design)

        options = {"maxiter": _MAX_ITER, "gtol": 1e-4}
        start = np.zeros(shape).ravel()
        result = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        if result.nit >= _MAX_ITER:
            message = f"L-BFGS did not converge in {_MAX_ITER} iterations. Try a smaller C."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return result.x.reshape(shape)


class GCE(SoftmaxClassifier):
    """A linear classifier with the generalised cross entropy of Zhang and Sabuncu (NeurIPS 2018).

    A label to which the model gives the probability p costs (1 − p^q)/q. That is bounded, so the
    model can give up on a wrong label. The loss is not convex, and the search starts from zero.

    Parameters
    ----------
    q : float, default=0.7
        Near 0 the loss is that of logistic regression, and at 1 it is the absolute error.
    C : float, default=1.0
        The inverse strength of the ridge penalty, for features whose mean variance is 1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> GCE().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"]).predict([[7]]).tolist()
    ['high']
    """

    def __init__(self, q: float = 0.7, C: float = 1.0) -> None:
        self.q = q
        self.C = C

    def check_params(self) -> None:
        super().check_params()
        check_number("q", self.q, most=1.0)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the samples (n_samples, n_features) and their noisy labels."""
        design, labels = self._prepare(X, y)
        self._weights = self._fit_weights(design, np.eye(len(self.classes_))[labels], self._loss)
        return self

    def _loss(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        powers = probabilities**self.q
        return (1 - powers) / self.q, -powers


class ForwardCorrection(SoftmaxClassifier):
    """Logistic regression with the forward correction of Patrini et al. (CVPR 2017).

    The model's probabilities of the true classes pass through a transition matrix before they are
    compared with the labels. To estimate the matrix, a first model is fitted without correction.
    Its probabilities at a sample that almost surely belongs to a class give that class's row.

    Parameters
    ----------
    matrix : {"estimated", "identity"} or array (n_classes, n_classes), default="estimated"
        The probability of each label (column) for each true class (row). "identity" corrects
        nothing, as a baseline. In a config, `study` is the matrix by which the study flips labels.
    C : float, default=1.0
        The inverse strength of the ridge penalty, for features whose mean variance is 1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.
    matrix_ : ndarray of shape (n_classes, n_classes)
        The matrix that was used.

    Examples
    --------
    >>> swapped = ForwardCorrection([[0, 1], [1, 0]])
    >>> swapped.fit([[0], [1], [8], [9]], ["high", "high", "low", "low"]).predict([[7]]).tolist()
    ['high']
    """

    def __init__(self, matrix: str | ArrayLike = "estimated", C: float = 1.0) -> None:
        self.matrix = matrix
        self.C = C

    def check_params(self) -> None:
        super().check_params()
        if isinstance(self.matrix, str):
            check_choice("matrix", self.matrix, ["estimated", "identity", "study"])
        elif not _is_transition_matrix(self.matrix):
            raise InputError(
                "matrix must be square, with rows of probabilities that sum to 1. In a config it "
                "goes inside another list, as in [[[1, 0], [0.3, 0.7]]]."
            )

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the samples (n_samples, n_features) and their noisy labels."""
        design, labels = self._prepare(X, y)
        if not isinstance(self.matrix, str):
            self.matrix_ = np.array(self.matrix, float)
        elif self.matrix == "estimated":
            self.matrix_ = self._estimate_matrix(design, labels)
        elif self.matrix == "identity":
            self.matrix_ = np.eye(len(self.classes_))
        else:
            raise InputError("matrix: study works only in a study. Give the matrix itself.")
        if len(self.matrix_) != len(self.classes_) or not self.matrix_.any(axis=0).all():
            raise InputError(
                f"matrix needs a row for each of the {len(self.classes_)} classes, and a "
                "probability above 0 in each column."
            )
        self._weights = self._fit_weights(design, self.matrix_.T[labels], _cross_entropy)
        return self

    def _estimate_matrix(self, design: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Estimate the transition matrix from the predictions at an anchor point of each class."""
        one_hot = np.eye(len(self.classes_))[labels]
        probabilities = _softmax(design @ self._fit_weights(design, one_hot, _cross_entropy))
        # Among many classes, a fixed percentile would lie outside the class.
        ranks = np.minimum(int(_SHARE_ABOVE_ANCHOR * len(labels)), np.bincount(labels) // 2)
        anchors = np.argsort(-probabilities, axis=0, kind="stable")[ranks, np.arange(len(ranks))]
        return probabilities[anchors]


def _is_transition_matrix(value: ArrayLike) -> bool:
    try:
        matrix = np.array(value, float)
    except (TypeError, ValueError):
        return False
    is_square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]
    return bool(is_square and (matrix >= 0).all() and np.allclose(matrix.sum(axis=1), 1, atol=0.01))
