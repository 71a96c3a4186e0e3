"""The base class of the coding classifiers."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.coding.certificate import certified_flips, class_residuals
from sgr_cli.classifiers.outcomes import OK, UNCERTIFIED, Outcome, Outcomes, Problem
from sgr_cli.common.errors import InputError, check_choice
from sgr_cli.common.rows import batches, unit_rows
from sgr_cli.penalties import Penalty, SeparablePenalty
from sgr_cli.solvers.coder import SOLVERS, Coder
from sgr_cli.solvers.solution import Solution


class CodingClassifier(ScoringClassifier):
    """A classifier that gives class c the score −‖y − A w|c‖₂. A subclass chooses the penalty.

    The columns of A are the training samples. The code w of the query y minimises
    loss(y − Aw) + penalty(w), and w|c keeps only the weights of the samples labelled c.
    """

    def __init__(
        self,
        lam: float = 0.01,
        *,
        loss: str = "squared",
        solver: str = "fast",
        scaling: str = "norm",
        intercept: bool | str = "auto",
    ) -> None:
        self.lam = lam
        self.loss = loss
        self.solver = solver
        self.scaling = scaling
        self.intercept = intercept

    @abstractmethod
    def _make_penalty(self) -> Penalty:
        """Return the penalty that the parameters describe."""

    def check_params(self) -> None:
        self._make_penalty().check(self.lam, self.loss)
        check_choice("solver", self.solver, SOLVERS)
        check_choice("scaling", self.scaling, ["norm", "variance"])
        if not isinstance(self.intercept, bool) and self.intercept != "auto":
            raise InputError(f"intercept must be true, false or auto, not {self.intercept!r}.")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the samples (n_samples, n_features) at unit norm, with their labels."""
        self.check_params()
        rows, self._labels = self._validate_training_data(X, y)
        has_intercept = _needs_intercept(rows) if self.intercept == "auto" else self.intercept
        self._constant_feature = _median_norm(rows) if has_intercept else None
        self._samples = self._normalise(rows)
        return self

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Return the codes (n_queries, n_train), with columns in the order of the training rows."""
        return np.vstack([codes for _, codes in self._iter_codes(X)])

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return -np.vstack([residuals for _, residuals, _ in self.iter_decisions(X)])

    def certified_flips(self, X: ArrayLike) -> np.ndarray:
        """Return how many changed training labels each query's prediction provably survives."""
        if not self.is_certifiable:
            raise InputError(
                "There is no certificate where the code depends on the labels, nor for CRC."
            )
        return np.concatenate([self._count_flips(*batch) for batch in self._iter_codes(X)])

    @property
    def is_certifiable(self) -> bool:
        """Whether `certified_flips` applies. Internal."""
        return not self._make_penalty().uses_labels

    @property
    def normalised_samples(self) -> np.ndarray:
        """The training samples as the codes weight them, at unit norm. Internal."""
        return self._samples

    def scores_and_flips(self, X: ArrayLike) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield batches of `class_scores`, with `certified_flips` if that applies. Internal."""
        for queries, codes in self._iter_codes(X):
            flips = self._count_flips(queries, codes) if self.is_certifiable else None
            yield -self._class_residuals(self._labels, queries, codes)[0], flips

    def iter_decisions(
        self, X: ArrayLike, certify: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield batches of codes, with the two results of `_class_residuals`. Internal."""
        for queries, codes in self._iter_codes(X):
            yield codes, *self._class_residuals(self._labels, queries, codes, certify)

    def along_grid(self, problem: Problem, lams: Sequence[float]) -> Outcomes:
        """Return what `fit` and `predict` would give at each λ and labelling. Internal.

        The codes are solved once for all labellings, so a penalty that uses labels takes only one.
        """
        model = clone(self).fit(problem.train, problem.labellings[0])
        certify = model.is_certifiable
        assert len(problem.labellings) == 1 or not model._make_penalty().uses_labels
        labellings = [np.unique(labels, return_inverse=True) for labels in problem.labellings]
        shape = len(lams), len(problem.queries)
        gaps, is_clipped, is_solved = np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)
        predicted, survives = np.zeros((2, len(labellings), *shape), np.int64)
        for rows, queries, solution in model._iter_solutions(problem.queries, lams):
            gaps[:, rows], is_solved[:, rows] = solution.gaps, solution.certified
            is_clipped[:, rows] = _reaches_clip(model._make_penalty(), solution.codes)
            for k, codes in enumerate(np.ascontiguousarray(solution.codes)):
                for level, (_, labels) in enumerate(labellings):
                    residuals, is_stable = model._class_residuals(labels, queries, codes, certify)
                    predicted[level, k, rows] = residuals.argmin(axis=1)
                    survives[level, k, rows] = is_stable
        has_clip = not np.isnan(is_clipped).any()
        return [
            [
                Outcome(
                    classes[predicted[level, k]],
                    status=OK if is_solved[k].all() else UNCERTIFIED,
                    gap=float(gaps[k].max()),
                    clipped_share=float(is_clipped[k].mean()) if has_clip else None,
                    certified_share=float(survives[level, k].mean()) if certify else None,
                )
                for level, (classes, _) in enumerate(labellings)
            ]
            for k in range(len(lams))
        ]

    def _iter_solutions(
        self, X: ArrayLike, lams: Sequence[float]
    ) -> Iterator[tuple[slice, np.ndarray, Solution]]:
        """Yield for each batch its rows of X, their unit-norm queries, and codes at every λ."""
        queries = self._normalise(self._validate_queries(X))
        norm = np.sqrt(queries.shape[1]) if self.scaling == "variance" else 1.0
        atoms = self._dictionary() if norm == 1 else norm * self._dictionary()
        coder = Coder(atoms, self._make_penalty(), self.loss, self.solver, self._labels)
        # Reading many samples pays off only for a few hundred queries at a time. So batches of
        # long codes may take up to 16 times the usual memory.
        numbers_per_query = len(lams) * len(atoms)
        counted = min(numbers_per_query, max(2**13, numbers_per_query // 16))
        for rows in batches(len(queries), counted):
            solution = coder.solve(norm * queries[rows], lams)
            solution.codes = solution.codes[..., : len(self._samples)]
            yield rows, queries[rows], solution

    def _iter_codes(self, X: ArrayLike) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield batches of unit-norm queries with their codes, and warn of uncertified ones."""
        for _, queries, solution in self._iter_solutions(X, [self.lam]):
            if not solution.certified.all():
                message = f"{(~solution.certified).sum()} codes could not be certified."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
            yield queries, np.ascontiguousarray(solution.codes[0])

    def _class_residuals(
        self, labels: np.ndarray, queries: np.ndarray, codes: np.ndarray, certify: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the residual of each class, and whether the least survives any one label flip."""
        return class_residuals(self._samples, labels, self._targets(queries, codes), codes, certify)

    def _count_flips(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return certified_flips(self._samples, self._labels, self._targets(queries, codes), codes)

    def _normalise(self, rows: np.ndarray) -> np.ndarray:
        """Append the constant feature, if there is one, and scale each row to unit norm."""
        if self._constant_feature is not None:
            rows = np.column_stack([rows, np.full(len(rows), self._constant_feature)])
        return unit_rows(rows)

    def _dictionary(self) -> np.ndarray:
        """Return the rows that code a query: the samples, and then any that have no class."""
        return self._samples

    def _targets(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return what each class's part of a code should reconstruct."""
        return queries

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # unit norm leaves little of the checks' 2-D blobs
        return tags


def _reaches_clip(penalty: Penalty, codes: np.ndarray) -> np.ndarray | float:
    """Return whether each code has a weight at the clip, or NaN if the penalty has no clip."""
    largest = np.maximum(codes.max(axis=-1), -codes.min(axis=-1))
    is_clipped = penalty.is_clipped(largest) if isinstance(penalty, SeparablePenalty) else None
    return np.nan if is_clipped is None else is_clipped


def _needs_intercept(rows: np.ndarray) -> bool:
    """Return whether x and −x may both occur and mean different things, as in a standardised table.

    The code of −x is minus that of x, so both get the same class until a constant feature sets them
    apart. Rows without a negative value have no opposites. Rows that were each centred or scaled
    to unit norm, as images and embeddings are, already stand for directions alone.

    >>> _needs_intercept(np.array([[2.0, 1], [-2, -1]])), _needs_intercept(np.array([[1.0, -1]]))
    (True, False)
    """
    if rows.min() >= 0:
        return False
    norms = _row_norms(rows)
    are_centred = (np.abs(rows.mean(axis=1)) <= 1e-5 * norms).all()
    have_unit_norm = np.allclose(norms[norms > 0], 1, atol=1e-3)
    return not (are_centred or have_unit_norm)


def _row_norms(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, unit_rows(rows))  # no square, which could overflow


def _median_norm(rows: np.ndarray) -> float:
    """Return the median norm of the rows that are not zero, or 1 if all are."""
    norms = _row_norms(rows)
    return float(np.median(norms[norms > 0])) if norms.any() else 1.0
