"""The convex terms J(w) of penalties λ·J(w), with everything that depends on the data filled in.

cvxpy is imported only where it is needed, since that takes longer than most studies.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse


class ConvexTerm(ABC):
    """A convex function J(w) that cvxpy can minimise."""

    is_norm: ClassVar[bool] = True

    @abstractmethod
    def expression(self, w: Any) -> tuple[Any, list[Any]]:
        """Return J of the cvxpy variable `w`, and the constraints on any variables that it adds."""


@dataclass(frozen=True, eq=False)
class WeightedL1(ConvexTerm):
    """The weighted l1 norm Σ weights_j |w_j|."""

    weights: np.ndarray

    def expression(self, w: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        return self.weights @ cp.abs(w), []


@dataclass(frozen=True, eq=False)
class GroupNorm(ConvexTerm):
    """The group norm Σ weights_g ‖w_g‖₂, where each group is an array of row numbers.

    If groups overlap, it is the least Σ weights_g ‖v_g‖₂ with w = Σ v_g and v_g inside group g.
    """

    groups: list[np.ndarray]
    weights: np.ndarray

    def expression(self, w: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        members = np.concatenate(self.groups)
        if len(members) == w.size:
            return self.weights @ cp.hstack([cp.norm2(w[group]) for group in self.groups]), []
        parts = cp.Variable(len(members))  # the v_g, one after another
        positions = np.arange(len(members))
        add_up = sparse.csr_array((np.ones(len(members)), (members, positions)))
        blocks = np.split(positions, np.cumsum([len(group) for group in self.groups])[:-1])
        norms = cp.hstack([cp.norm2(parts[block]) for block in blocks])
        return self.weights @ norms, [w == add_up @ parts]


@dataclass(frozen=True, eq=False)
class FusedNorm(ConvexTerm):
    """The norm ‖w‖₁ + fusion · Σ |w_i − w_j| over neighbours i, j in `order`."""

    order: np.ndarray
    fusion: float

    def expression(self, w: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        if w.size == 1:
            return cp.norm1(w), []
        return cp.norm1(w) + self.fusion * cp.norm1(cp.diff(w[self.order])), []


@dataclass(frozen=True, eq=False)
class PowerSum(ConvexTerm):
    """The sum Σ |w_j|^q for q > 1."""

    is_norm: ClassVar[bool] = False
    q: float

    def expression(self, w: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        if self.q in (1.5, 2, 3, 4):  # a few second-order cones, which solve more accurately
            return cp.sum(cp.power(cp.abs(w), self.q)), []
        # Power cones take any q exactly, where `cp.power` would round it to a fraction.
        powers = cp.Variable(w.size)
        return cp.sum(powers), [cp.PowCone3D(powers, np.ones(w.size), w, 1 / self.q)]
