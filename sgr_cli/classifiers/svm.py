"""The paper's baseline: one-vs-rest LibSVM."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.svm import _libsvm

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.outcomes import Outcome, Outcomes, Problem
from sgr_cli.errors import check_choice, check_number
from sgr_cli.rows import batches


class SVM(ScoringClassifier):
    """OneVsRestClassifier(SVC(...)), with one kernel matrix for every class and every C."""

    def __init__(self, C: float = 1.0, gamma: float | str = "scale", kernel: str = "rbf") -> None:
        self.C = C
        self.gamma = gamma
        self.kernel = kernel

    @staticmethod
    def _scaled(rows: np.ndarray) -> np.ndarray:
        return rows

    def check_params(self) -> None:
        check_number("C", self.C)
        check_choice("kernel", self.kernel, ["rbf", "linear"])
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ["scale", "auto"])
        else:
            check_number("gamma", self.gamma)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._fit_grid(X, y, [self.C])

    def along_grid(self, problem: Problem, costs: Sequence[float]) -> Outcomes:
        """What `fit` and `predict` give at each C."""
        (labels,) = problem.labellings
        model = clone(self)._fit_grid(problem.train, labels, costs)
        winners = model._grid_scores(problem.queries).argmax(axis=2)
        return [[Outcome(model.classes_[row])] for row in winners]

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return self._grid_scores(X)[0]

    def _fit_grid(self, X: ArrayLike, y: ArrayLike, costs: Sequence[float]) -> Self:
        self.check_params()
        rows, labels = self._training_set(X, y)
        named = {"scale": 1 / (rows.shape[1] * rows.var() or 1.0), "auto": 1 / rows.shape[1]}
        self._gamma = named[self.gamma] if isinstance(self.gamma, str) else self.gamma
        # Distances are computed from inner products, which a large offset would swamp.
        self._origin = rows.mean(axis=0) if self.kernel == "rbf" else 0.0
        self._samples = rows - self._origin
        kernel = self._kernel(rows)
        n_classes = len(self.classes_)
        self._weights = np.zeros((len(costs), len(rows), n_classes))
        self._offsets = np.zeros((len(costs), 1, n_classes))
        for label in range(n_classes if n_classes > 1 else 0):
            for step, cost in enumerate(costs):
                support, weights, offset = _one_against_rest(kernel, labels == label, cost)
                self._weights[step, support, label] = weights
                self._offsets[step, 0, label] = offset
        return self

    def _grid_scores(self, X: ArrayLike) -> np.ndarray:
        """Scores of shape (n_costs, n_queries, n_classes)."""
        queries = self._queries(X)
        parts = batches(len(queries), len(self._samples))
        return np.hstack([self._kernel(queries[p]) @ self._weights + self._offsets for p in parts])

    def _kernel(self, rows: np.ndarray) -> np.ndarray:
        rows = rows - self._origin
        products = rows @ self._samples.T
        if self.kernel == "linear":
            return products
        products -= np.square(rows).sum(axis=1)[:, None] / 2
        products -= np.square(self._samples).sum(axis=1) / 2
        products *= 2 * self._gamma
        return np.exp(products, out=products)


def _one_against_rest(
    kernel: np.ndarray, is_member: np.ndarray, cost: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The support, its weights and the offset, as SVC(C=cost, kernel="precomputed") finds them.

    SVC's own checks take ten times as long as a small fit, so this calls what SVC calls.
    """
    _libsvm.set_verbosity_wrap(0)
    support, _, _, weights, offsets, *_ = _libsvm.fit(
        kernel, is_member.astype(float), kernel="precomputed", C=cost, class_weight=np.ones(2)
    )
    return support, -weights[0], -offsets[0]  # LibSVM scores the class 0
