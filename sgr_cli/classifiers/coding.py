"""Classifiers that code a query by the training samples, and pick the class that fits it best."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.decision import certified_flips, decide
from sgr_cli.classifiers.outcomes import OK, UNCERTIFIED, Outcome, Outcomes, Problem
from sgr_cli.common.errors import InputError, check_choice
from sgr_cli.common.rows import batches
from sgr_cli.penalties import Clipped, GroupLasso, Lasso, Penalty, SeparablePenalty, as_penalty
from sgr_cli.solvers.coder import SOLVERS, Coder
from sgr_cli.solvers.solution import Solution


class CodingClassifier(ScoringClassifier):
    """The score of class c is −‖y − A w|c‖₂, where w minimises loss(y − Aw) + penalty(w)."""

    lam: float
    loss: str
    solver: str

    @abstractmethod
    def _penalty(self) -> Penalty: ...

    def check_params(self) -> None:
        self._penalty().check(self.lam, self.loss)
        check_choice("solver", self.solver, SOLVERS)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the samples (n_samples, n_features) at unit norm, with their labels."""
        self.check_params()
        self._samples, self._labels = self._training_set(X, y)
        return self

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Codes (n_queries, n_train), with columns in the order of the training rows."""
        return np.vstack([codes for _, codes in self._coded(X)])

    @property
    def is_certifiable(self) -> bool:
        """Whether the code ignores the labels, as `certified_flips` needs. Internal."""
        return not self._penalty().uses_labels

    def certified_flips(self, X: ArrayLike) -> np.ndarray:
        """For each query, how many changed training labels its prediction provably survives."""
        if not self.is_certifiable:
            raise InputError("This code depends on the labels, so it has no certificate.")
        return np.concatenate(
            [
                certified_flips(self._samples, self._labels, self._targets(queries, codes), codes)
                for queries, codes in self._coded(X)
            ]
        )

    def along_grid(self, problem: Problem, lams: Sequence[float]) -> Outcomes:
        """What `fit` and `predict` give at each λ and labelling, from one pass. Internal."""
        model = clone(self).fit(problem.train, problem.labellings[0])
        certify = model.is_certifiable
        assert certify or len(problem.labellings) == 1
        encoded = [np.unique(labels, return_inverse=True) for labels in problem.labellings]
        by_query = len(lams), len(problem.queries)
        gaps, certified, handed_over = np.zeros(by_query), *np.zeros((2, *by_query), bool)
        clipped = np.full(by_query, np.nan)
        winners, survives = np.zeros((2, len(encoded), *by_query), np.int64)
        done = 0
        for queries, solution in model._solutions(problem.queries, lams):
            rows = slice(done, done := done + len(queries))
            gaps[:, rows], certified[:, rows] = solution.gaps, solution.certified
            handed_over[:, rows] = solution.handed_over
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
                    int(handed_over[step].sum()),
                    None if np.isnan(clipped).any() else float(clipped[step].mean()),
                    float(survives[level, step].mean()) if certify else None,
                )
                for level, (classes, _) in enumerate(encoded)
            ]
            for step in range(len(lams))
        ]

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return -np.vstack([self._decide(self._labels, *batch)[0] for batch in self._coded(X)])

    def _decide(
        self, labels: np.ndarray, queries: np.ndarray, codes: np.ndarray, certify: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        return decide(self._samples, labels, self._targets(queries, codes), codes, certify)

    def _atoms(self) -> np.ndarray:
        """What a query is coded by: the samples, and after them anything that has no class."""
        return self._samples

    def _targets(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """What each class's part of a code is asked to rebuild."""
        return queries

    def _reaches_clip(self, codes: np.ndarray) -> np.ndarray | float:
        """Whether each code has a weight at the clip, or NaN for a penalty that has no clip."""
        penalty = self._penalty()
        at_clip = penalty.clipped(np.abs(codes)) if isinstance(penalty, SeparablePenalty) else None
        return np.nan if at_clip is None else np.asarray(at_clip.any(axis=-1))

    def _solutions(
        self, X: ArrayLike, lams: Sequence[float]
    ) -> Iterator[tuple[np.ndarray, Solution]]:
        """Batches of unit-norm queries, each with its codes at every λ."""
        queries = self._queries(X)
        coder = Coder(self._atoms(), self._penalty(), self.loss, self.solver, self._labels)
        for rows in batches(len(queries), len(lams) * len(self._samples)):
            solution = coder.solve(queries[rows], lams)
            solution.codes = solution.codes[..., : len(self._samples)]
            yield queries[rows], solution

    def _coded(self, X: ArrayLike) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for queries, solution in self._solutions(X, [self.lam]):
            if not solution.certified.all():
                message = f"{(~solution.certified).sum()} codes could not be certified."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
            yield queries, np.ascontiguousarray(solution.codes[0])


class SRC(CodingClassifier):
    """Sparse representation classification, with the lasso's penalty λ‖w‖₁.

    Parameters
    ----------
    lam : float, default=0.01
        λ, the strength of the penalty.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> SRC().fit([[1, 0], [0, 1]], ["east", "north"]).predict([[5, 1]]).tolist()
    ['east']
    """

    def __init__(self, lam: float = 0.01, *, loss: str = "squared", solver: str = "fast") -> None:
        self.lam = lam
        self.loss = loss
        self.solver = solver

    def _penalty(self) -> Penalty:
        return Lasso()


class GroupLassoClassifier(CodingClassifier):
    """Coding with the penalty λ Σ d_g‖w_g‖₂, which has a group g for each label.

    Parameters
    ----------
    lam : float, default=0.01
        λ, the strength of the penalty.
    weights : {"equal", "sqrt"}, default="equal"
        The factor d_g of each group: 1, or the square root of its size.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> model = GroupLassoClassifier().fit([[1, 0], [5, 1], [0, 1]], ["east", "east", "north"])
    >>> model.predict([[4, 1]]).tolist()
    ['east']
    """

    def __init__(
        self,
        lam: float = 0.01,
        *,
        weights: str = "equal",
        loss: str = "squared",
        solver: str = "fast",
    ) -> None:
        self.lam = lam
        self.weights = weights
        self.loss = loss
        self.solver = solver

    def _penalty(self) -> Penalty:
        return GroupLasso(self.weights)


class SGRC(CodingClassifier):
    """The paper's classifier, with the penalty Σ λm + (1 − λ)m², where m = min(|w_j|, clip).

    A code that reaches the clip is stationary, and a better one may exist.

    Parameters
    ----------
    lam : float, default=0.01
        λ, at most 1. A larger one gives sparser codes.
    clip : float or None, default=0.2
        The weight beyond which the penalty stops growing. None gives the elastic net.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> model = SGRC(clip=None).fit([[1, 0], [1, 0], [0, 1]], ["east", "east", "north"])
    >>> model.encode([[1, 0]]).round(2).tolist()  # like samples share their weight
    [[0.33, 0.33, 0.0]]
    """

    def __init__(
        self,
        lam: float = 0.01,
        clip: float | None = 0.2,
        loss: str = "squared",
        solver: str = "fast",
    ) -> None:
        self.lam = lam
        self.clip = clip
        self.loss = loss
        self.solver = solver

    def _penalty(self) -> Penalty:
        return Clipped(self.clip)


class PenalizedClassifier(CodingClassifier):
    """Coding with any penalty.

    Parameters
    ----------
    penalty : str or penalty, default="elastic_net"
        An object from `sgr_cli.penalties`, one of your own, or a penalty's name.
    lam : float, default=0.01
        λ, the strength of the penalty.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> from sgr_cli.penalties import Bridge
    >>> model = PenalizedClassifier(Bridge(q=0.5), lam=0.05).fit([[1, 0], [0, 1]], [7, 8])
    >>> model.predict([[1, 4]]).tolist()
    [8]
    """

    def __init__(
        self,
        penalty: str | Penalty = "elastic_net",
        lam: float = 0.01,
        *,
        loss: str = "squared",
        solver: str = "fast",
    ) -> None:
        self.penalty = penalty
        self.lam = lam
        self.loss = loss
        self.solver = solver

    def _penalty(self) -> Penalty:
        return as_penalty(self.penalty)
