"""Penalties that are λ times a norm, for which the paper's Theorem 1 holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import cdist

from sgr_cli.common.errors import InputError, check_choice, check_number
from sgr_cli.penalties.base import Penalty, SeparablePenalty
from sgr_cli.penalties.terms import ConvexTerm, FusedNorm, GroupNorm, WeightedL1

MaybeArray = np.ndarray | None


@dataclass(frozen=True)
class Lasso(SeparablePenalty):
    """The lasso λ‖w‖₁, which leaves most weights at zero.

    Examples
    --------
    >>> from sgr_cli import PenalizedClassifier
    >>> model = PenalizedClassifier(Lasso(), lam=0.6)
    >>> model.fit([[1, 0], [0, 1]], [0, 1]).encode([[4, 1]]).round(2).tolist()
    [[0.67, 0.0]]
    """

    def convex_term(self, samples: np.ndarray, labels: MaybeArray, query: MaybeArray) -> ConvexTerm:
        return WeightedL1(np.ones(len(samples)))

    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        return lam * m

    def slope(self, m: np.ndarray, lam: float) -> np.ndarray:
        return np.full(m.shape, lam)


@dataclass(frozen=True)
class Ridge(Penalty):
    """The paper's ridge penalty λ‖w‖₂. `SquaredRidge` is the usual one.

    Examples
    --------
    >>> from sgr_cli import PenalizedClassifier
    >>> model = PenalizedClassifier(Ridge(), lam=0.6)
    >>> model.fit([[1, 0], [0, 1]], [0, 1]).encode([[4, 1]]).round(2).tolist()
    [[0.68, 0.17]]
    """

    def convex_term(self, samples: np.ndarray, labels: MaybeArray, query: MaybeArray) -> ConvexTerm:
        return GroupNorm([np.arange(len(samples))], np.ones(1))


@dataclass(frozen=True)
class GroupLasso(Penalty):
    """The group lasso λ Σ d_g‖w_g‖₂ with a group g for each label, which keeps or drops a class.

    Parameters
    ----------
    weights : {"equal", "sqrt"}, default="equal"
        The factor d_g of each group: 1, or the square root of its size.

    Examples
    --------
    >>> from sgr_cli import PenalizedClassifier
    >>> model = PenalizedClassifier(GroupLasso(), lam=0.6)
    >>> model.fit(np.eye(3), [0, 0, 1]).encode([[4, 1, 1]]).round(2).tolist()
    [[0.65, 0.16, 0.0]]
    """

    uses_labels: ClassVar[bool] = True
    weights: str = "equal"

    def __post_init__(self) -> None:
        check_choice("weights", self.weights, ["equal", "sqrt"])

    def convex_term(self, samples: np.ndarray, labels: MaybeArray, query: MaybeArray) -> ConvexTerm:
        if labels is None:
            raise InputError("The group lasso has a group for each label, so it needs `labels`.")
        groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        sizes = np.array([len(group) for group in groups], dtype=float)
        return GroupNorm(groups, np.sqrt(sizes) if self.weights == "sqrt" else np.ones(len(sizes)))


@dataclass(frozen=True)
class OverlappingGroupLasso(Penalty):
    """The latent group lasso of Jacob, Obozinski and Vert, with every group weighted 1.

    Parameters
    ----------
    neighbors : int, default=3
        Each sample forms a group with this many of its nearest samples.
    groups : list of lists of int, optional
        Groups of row numbers to use instead. They must cover every row.

    Examples
    --------
    >>> from sgr_cli import PenalizedClassifier
    >>> model = PenalizedClassifier(OverlappingGroupLasso(groups=[[0, 1], [1, 2]]), lam=0.2)
    >>> model.fit(np.eye(3), [0, 0, 1]).encode([[4, 2, 1]]).round(2).tolist()
    [[0.78, 0.4, 0.13]]
    """

    neighbors: int = 3
    groups: Sequence[Sequence[int]] | None = None

    def __post_init__(self) -> None:
        check_number("neighbors", self.neighbors)
        if not isinstance(self.neighbors, Integral):
            raise InputError(f"neighbors must be a whole number, not {self.neighbors!r}.")
        if self.groups is not None and not _are_row_lists(self.groups):
            raise InputError("groups must be lists of row numbers, such as [[0, 1], [1, 2]].")

    def convex_term(self, samples: np.ndarray, labels: MaybeArray, query: MaybeArray) -> ConvexTerm:
        given = self._neighbourhoods(samples) if self.groups is None else self.groups
        groups = sorted({tuple(sorted(set(group))) for group in given})
        if set().union(*groups) != set(range(len(samples))):
            raise InputError(f"groups must cover the rows 0 to {len(samples) - 1}, and no others.")
        return GroupNorm([np.array(group) for group in groups], np.ones(len(groups)))

    def _neighbourhoods(self, samples: np.ndarray) -> list[list[int]]:
        """Return for each sample its own row, and those of its most correlated neighbours."""
        similarity = samples @ samples.T
        np.fill_diagonal(similarity, np.inf)
        return np.argsort(-similarity, axis=1, kind="stable")[:, : self.neighbors + 1].tolist()


def _are_row_lists(groups: object) -> bool:
    """Return whether this is a sequence of non-empty sequences of integers."""
    lists = (list, tuple, range, np.ndarray)
    return isinstance(groups, lists) and all(
        isinstance(group, lists) and len(group) and all(isinstance(row, Integral) for row in group)
        for group in groups
    )


@dataclass(frozen=True)
class FusedLasso(Penalty):
    """The fused lasso λ(‖w‖₁ + fusion · Σ|w_i − w_j|), over neighbours in an order of the samples.

    Parameters
    ----------
    fusion : float, default=1.0
        How strongly neighbours are drawn to one weight.
    order : {"similarity", "given"}, default="similarity"
        The leaf order of an average-linkage tree, which puts similar samples side by side without
        using labels, or the order of the rows.

    Examples
    --------
    >>> from sgr_cli import PenalizedClassifier
    >>> model = PenalizedClassifier(FusedLasso(fusion=2), lam=0.6)
    >>> model.fit([[1, 0], [0, 1]], [0, 1]).encode([[4, 1]]).round(2).tolist()
    [[0.31, 0.31]]
    """

    fusion: float = 1.0
    order: str = "similarity"

    def __post_init__(self) -> None:
        check_number("fusion", self.fusion)
        check_choice("order", self.order, ["similarity", "given"])

    def convex_term(self, samples: np.ndarray, labels: MaybeArray, query: MaybeArray) -> ConvexTerm:
        from scipy.cluster.hierarchy import leaves_list, linkage

        if self.order == "given" or len(samples) < 3:
            return FusedNorm(np.arange(len(samples)), self.fusion)
        tree = linkage(samples, method="average", optimal_ordering=True)
        return FusedNorm(leaves_list(tree), self.fusion)


@dataclass(frozen=True)
class LocalCoordinateCoding(Penalty):
    """The penalty λ Σ |w_j|·‖x_j − y‖², which prefers the samples x_j near the query y.

    Examples
    --------
    >>> from sgr_cli import PenalizedClassifier
    >>> model = PenalizedClassifier(LocalCoordinateCoding(), lam=0.6)
    >>> model.fit([[1, 0], [0, 1]], [0, 1]).encode([[4, 1]]).round(2).tolist()
    [[0.95, 0.0]]
    """

    uses_query: ClassVar[bool] = True

    def convex_term(self, samples: np.ndarray, labels: MaybeArray, query: MaybeArray) -> WeightedL1:
        return WeightedL1(cdist(np.atleast_2d(np.asarray(query)), samples, "sqeuclidean")[0])
