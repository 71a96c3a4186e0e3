"""Coding a query by the training samples, and picking the class that fits it best."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.coding.certificate import certified_flips, decide
from sgr_cli.classifiers.outcomes import OK, UNCERTIFIED, Outcome, Outcomes, Problem
from sgr_cli.common.errors import InputError, check_choice
from sgr_cli.common.rows import batches, unit_rows
from sgr_cli.penalties import Penalty, SeparablePenalty
from sgr_cli.solvers.coder import SOLVERS, Coder
from sgr_cli.solvers.solution import Solution


class CodingClassifier(ScoringClassifier):
    """The score of class c is −‖y − A w|c‖₂, where w minimises loss(y − Aw) + penalty(w)."""

    lam: float
    loss: str
    solver: str
    scaling: str
    intercept: bool | str

    @abstractmethod
    def _penalty(self) -> Penalty: ...

    def check_params(self) -> None:
        self._penalty().check(self.lam, self.loss)
        check_choice("solver", self.solver, SOLVERS)
        check_choice("scaling", self.scaling, ["norm", "variance"])
        if not isinstance(self.intercept, bool) and self.intercept != "auto":
            raise InputError(f"intercept must be true, false or auto, not {self.intercept!r}.")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the samples (n_samples, n_features) at unit norm, with their labels."""
        self.check_params()
        rows, self._labels = self._validate_training_data(X, y)
        has_intercept = needs_intercept(rows) if self.intercept == "auto" else self.intercept
        self._constant = _usual_length(rows) if has_intercept else None
        self._samples = self._directions(rows)
        return self

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Codes (n_queries, n_train), with columns in the order of the training rows."""
        return np.vstack([codes for _, codes in self._coded(X)])

    @property
    def is_certifiable(self) -> bool:
        """Whether `certified_flips` applies. Internal."""
        return not self._penalty().uses_labels

    def certified_flips(self, X: ArrayLike) -> np.ndarray:
        """For each query, how many changed training labels its prediction provably survives."""
        if not self.is_certifiable:
            raise InputError(
                "There is no certificate where the code depends on the labels, nor for CRC."
            )
        return np.concatenate([self._flips(*batch) for batch in self._coded(X)])

    def scores_and_flips(self, X: ArrayLike) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """In batches: `class_scores`, and `certified_flips` where that applies. Internal."""
        for batch in self._coded(X):
            flips = self._flips(*batch) if self.is_certifiable else None
            yield -self._decide(self._labels, *batch)[0], flips

    def along_grid(self, problem: Problem, lams: Sequence[float]) -> Outcomes:
        """What `fit` and `predict` give at each λ and labelling, from one pass. Internal."""
        model = clone(self).fit(problem.train, problem.labellings[0])
        certify = model.is_certifiable
        assert len(problem.labellings) == 1 or not model._penalty().uses_labels
        encoded = [np.unique(labels, return_inverse=True) for labels in problem.labellings]
        by_query = len(lams), len(problem.queries)
        gaps, clipped = np.zeros(by_query), np.full(by_query, np.nan)
        certified = np.zeros(by_query, bool)
        winners, survives = np.zeros((2, len(encoded), *by_query), np.int64)
        done = 0
        for queries, solution in model._solutions(problem.queries, lams):
            rows = slice(done, done + len(queries))
            done += len(queries)
            gaps[:, rows], certified[:, rows] = solution.gaps, solution.certified
            clipped[:, rows] = model._reaches_clip(solution.codes)
            for step, codes in enumerate(np.ascontiguousarray(solution.codes)):
                for level, (_, labels) in enumerate(encoded):
                    norms, safe = model._decide(labels, queries, codes, certify)
                    winners[level, step, rows] = norms.argmin(axis=1)
                    survives[level, step, rows] = safe
        return [
            [
                Outcome(
                    classes[winners[level, step]],
                    OK if certified[step].all() else UNCERTIFIED,
                    float(gaps[step].max()),
                    None if np.isnan(clipped).any() else float(clipped[step].mean()),
                    float(survives[level, step].mean()) if certify else None,
                )
                for level, (classes, _) in enumerate(encoded)
            ]
            for step in range(len(lams))
        ]

    @property
    def directions(self) -> np.ndarray:
        """The training samples as the codes weigh them, at unit norm. Internal."""
        return self._samples

    def decisions(self, X: ArrayLike, certify: bool = False) -> Iterator[tuple[np.ndarray, ...]]:
        """In batches: codes, class residuals, and whether each survives any one flip. Internal."""
        for queries, codes in self._coded(X):
            yield codes, *self._decide(self._labels, queries, codes, certify)

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return -np.vstack([residuals for _, residuals, _ in self.decisions(X)])

    def _decide(
        self, labels: np.ndarray, queries: np.ndarray, codes: np.ndarray, certify: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        return decide(self._samples, labels, self._targets(queries, codes), codes, certify)

    def _flips(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return certified_flips(self._samples, self._labels, self._targets(queries, codes), codes)

    def _directions(self, rows: np.ndarray) -> np.ndarray:
        """The rows at unit norm, after they have gained the constant feature, if there is one."""
        if self._constant is not None:
            rows = np.column_stack([rows, np.full(len(rows), self._constant)])
        return unit_rows(rows)

    def _atoms(self) -> np.ndarray:
        """What a query is coded by: the samples, and after them anything that has no class."""
        return self._samples

    def _targets(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """What each class's part of a code is asked to rebuild."""
        return queries

    def _reaches_clip(self, codes: np.ndarray) -> np.ndarray | float:
        """Whether each code has a weight at the clip, or NaN for a penalty that has no clip."""
        penalty = self._penalty()
        largest = np.maximum(codes.max(axis=-1), -codes.min(axis=-1))
        at_clip = penalty.clipped(largest) if isinstance(penalty, SeparablePenalty) else None
        return np.nan if at_clip is None else at_clip

    def _solutions(
        self, X: ArrayLike, lams: Sequence[float]
    ) -> Iterator[tuple[np.ndarray, Solution]]:
        """Batches of unit-norm queries, each with its codes at every λ."""
        queries = self._directions(self._validate_queries(X))
        length = np.sqrt(queries.shape[1]) if self.scaling == "variance" else 1.0
        atoms = self._atoms() if length == 1 else length * self._atoms()
        coder = Coder(atoms, self._penalty(), self.loss, self.solver, self._labels)
        # A pass over many samples needs a few hundred queries to repay reading them.
        numbers = len(lams) * len(atoms)
        for rows in batches(len(queries), min(numbers, max(2**13, numbers // 16))):
            solution = coder.solve(length * queries[rows], lams)
            solution.codes = solution.codes[..., : len(self._samples)]
            yield queries[rows], solution

    def _coded(self, X: ArrayLike) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for queries, solution in self._solutions(X, [self.lam]):
            if not solution.certified.all():
                message = f"{(~solution.certified).sum()} codes could not be certified."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
            yield queries, np.ascontiguousarray(solution.codes[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # unit norm leaves little of the checks' 2-D blobs
        return tags


def needs_intercept(rows: np.ndarray) -> bool:
    """Whether x and −x may both occur and mean different things, as in a standardised table.

    The code of −x is minus that of x, so both get the same class until a constant feature sets them
    apart. Rows without a negative value have no opposites. Rows that were each centred or brought
    to unit norm, as images and embeddings are, already stand for directions alone.

    >>> needs_intercept(np.array([[2.0, 1], [-2, -1]])), needs_intercept(np.array([[1.0, -1]]))
    (True, False)
    """
    if rows.min() >= 0:
        return False
    lengths = _lengths(rows)
    are_centred = (np.abs(rows.mean(axis=1)) <= 1e-5 * lengths).all()
    have_unit_norm = np.allclose(lengths[lengths > 0], 1, atol=1e-3)
    return not (are_centred or have_unit_norm)


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, unit_rows(rows))  # no square, which could overflow


def _usual_length(rows: np.ndarray) -> float:
    lengths = _lengths(rows)
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
