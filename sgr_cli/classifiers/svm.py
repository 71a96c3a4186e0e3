"""The paper's baseline: one-vs-rest LibSVM."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import clone
from sklearn.svm import SVR

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.outcomes import Outcome, Outcomes, Problem
from sgr_cli.common.errors import check_choice, check_number
from sgr_cli.common.rows import batches

_FAR = 2.0**30  # larger than any score, and small enough that _FAR − 1 is exact


class SVM(ScoringClassifier):
    """The same model as OneVsRestClassifier(SVC(...)), with one kernel matrix for all its fits."""

    def __init__(self, C: float = 1.0, gamma: float | str = "scale", kernel: str = "rbf") -> None:
        self.C = C
        self.gamma = gamma
        self.kernel = kernel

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
        """Return what `fit` and `predict` would give at each C."""
        (labels,) = problem.labellings
        model = clone(self)._fit_grid(problem.train, labels, costs)
        predicted = model._grid_scores(problem.queries).argmax(axis=2)
        return [[Outcome(model.classes_[row])] for row in predicted]

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return self._grid_scores(X)[0]

    def _fit_grid(self, X: ArrayLike, y: ArrayLike, costs: Sequence[float]) -> Self:
        """Fit a machine for each class and each C in `costs`."""
        self.check_params()
        rows, labels = self._validate_training_data(X, y)
        named_gammas = {"scale": 1 / (rows.shape[1] * rows.var() or 1.0), "auto": 1 / rows.shape[1]}
        self._gamma = named_gammas[self.gamma] if isinstance(self.gamma, str) else self.gamma
        # Distances are computed from inner products, which a large offset would swamp.
        self._origin = rows.mean(axis=0) if self.kernel == "rbf" else 0.0
        self._samples = rows - self._origin
        kernel = self._kernel(rows)
        n_classes = len(self.classes_)
        self._dual_coef = np.zeros((len(costs), len(rows), n_classes))
        self._intercepts = np.zeros((len(costs), 1, n_classes))
        # SVC spends most of a small fit on checking its labels. SVR gives LibSVM the same problem
        # without that: with targets of ±FAR and a tube of FAR − 1, its loss is the hinge. The other
        # classes get +FAR, as they do in SVC. Checks are fewest when a function gives the kernel.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for step, cost in enumerate(costs):
                machine = SVR(C=cost, epsilon=_FAR - 1, kernel=lambda *_: kernel)
                for label in range(n_classes if n_classes > 1 else 0):
                    machine.fit(rows, np.where(labels == label, -_FAR, _FAR))
                    self._dual_coef[step, machine.support_, label] = -machine.dual_coef_[0]
                    self._intercepts[step, 0, label] = -machine.intercept_[0]
        return self

    def _grid_scores(self, X: ArrayLike) -> np.ndarray:
        """Return scores of shape (n_costs, n_queries, n_classes)."""
        queries = self._validate_queries(X)
        parts = batches(len(queries), len(self._samples))
        return np.hstack(
            [self._kernel(queries[p]) @ self._dual_coef + self._intercepts for p in parts]
        )

    def _kernel(self, rows: np.ndarray) -> np.ndarray:
        """Return the kernel matrix between these rows and the training samples."""
        rows = rows - self._origin
        products = rows @ self._samples.T
        if self.kernel == "linear":
            return products
        products -= np.square(rows).sum(axis=1)[:, None] / 2
        products -= np.square(self._samples).sum(axis=1) / 2
        products *= 2 * self._gamma
        return np.exp(products, out=products)
