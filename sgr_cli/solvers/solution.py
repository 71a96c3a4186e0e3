"""The result of a solver, and the duality gaps that certify it.

For any u, the optimum of loss(y − Aw) + f(w) is at least uᵀy − loss*(u) − f*(Aᵀu). The conjugate
loss* is ‖u‖²/4 for the squared loss; for the l2 loss it is 0 on the unit ball. For a norm f, f* is
0 where the dual norm of Aᵀu is at most 1.
"""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sgr_cli.solvers.compiling import helper, kernel
from sgr_cli.solvers.linalg import dot

TOLERANCE = 1e-6  # the largest relative duality gap of a certified code
BATCHED_TARGET_GAP = TOLERANCE / 4  # where the algorithms for many samples stop
OBJECTIVE_FLOOR = 1e-5  # an objective can be exactly 0, so gaps are relative to at least this
_ROUNDING = 1e-13  # the error of an inner product, relative to the query's squared norm
LOSS_ORDERS = {"squared": 2, "l2": 2, "l1": 1, "linf": np.inf}


def loss_value(residual: np.ndarray, loss: str) -> Any:
    """Return the loss of one residual, or of each row of residuals."""
    norm = np.linalg.norm(residual, LOSS_ORDERS[loss], axis=-1)
    return norm**2 if loss == "squared" else norm


@dataclass
class Solution:
    """An array of codes, with diagnostics for each. Indexing it indexes all four fields."""

    codes: np.ndarray  # (n_lambdas, n_queries, n_samples), or (n_queries, n_samples)
    gaps: np.ndarray  # the relative duality gap of the last convex solve; 0 where there was none
    used_fallback: np.ndarray  # the first algorithm could not certify it, so another solved it
    converged: np.ndarray  # False where a non-convex search ran out of iterations

    @classmethod
    def zeros(cls, *shape: int, gap: float = 0.0) -> "Solution":
        """Return zero codes of this shape, for a solver to fill in."""
        gaps = np.full(shape[:-1], gap)
        return cls(np.zeros(shape), gaps, np.zeros(gaps.shape, bool), np.ones(gaps.shape, bool))

    @property
    def certified(self) -> np.ndarray:
        """Whether each code is optimal, or under a non-convex penalty stationary."""
        return (self.gaps <= TOLERANCE) & self.converged

    def __getitem__(self, index: Any) -> "Solution":
        return Solution(*(getattr(self, field.name)[index] for field in fields(self)))

    def __setitem__(self, index: Any, other: "Solution") -> None:
        for field in fields(self):
            getattr(self, field.name)[index] = getattr(other, field.name)


@helper
def relative_gap(primal: float, dual: float) -> float:
    """Return the duality gap relative to the primal objective, or infinity in the place of NaN."""
    gap = abs(primal - dual) / max(primal, OBJECTIVE_FLOOR)
    return np.inf if math.isnan(gap) else gap


@helper
def norm_gap(
    query: np.ndarray,
    residual: np.ndarray,
    penalty: float,
    u: np.ndarray,
    dual_norm: float,
    squared: bool,
) -> float:
    """Return the gap under a norm penalty, given its value and the dual norm of Aᵀu.

    The dual point is the best feasible multiple of u.
    """
    r_dot_r, u_dot_u, u_dot_y = dot(residual, residual), dot(u, u), dot(u, query)
    primal = (r_dot_r if squared else math.sqrt(r_dot_r)) + penalty
    if u_dot_u == 0.0 or u_dot_y <= 0.0:
        return relative_gap(primal, 0.0)
    if squared:
        scale = min(2.0 * u_dot_y / u_dot_u, 1.0 / dual_norm)
        # Multiplied out, this rounds differently in a cached kernel than in one just compiled.
        return relative_gap(primal, scale * (u_dot_y - scale * u_dot_u / 4.0))
    return relative_gap(primal, u_dot_y / max(dual_norm, math.sqrt(u_dot_u)))


@kernel
def weighted_gap(
    query: np.ndarray,
    residual: np.ndarray,
    code: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    u: np.ndarray,
    correlations: np.ndarray,
    scale: float,
    squared: bool,
) -> float:
    """Return the gap under Σ l1_j|w_j| + l2_j w_j², at the dual point scale·u, given Aᵀu.

    The scale is reduced until the point is feasible. No scale would meet l1_j = 0 exactly, so a
    violation within rounding error is allowed, and subtracted from the dual objective.
    """
    r_dot_r, u_dot_u = dot(residual, residual), dot(u, u)
    rounding, penalty, conjugate = _ROUNDING * dot(query, query), 0.0, 0.0
    if not squared and u_dot_u > 0.0:
        scale = min(scale, 1.0 / math.sqrt(u_dot_u))
    for j in range(len(code)):
        if l2[j] == 0.0 and scale * (abs(correlations[j]) - rounding) > l1[j]:
            scale = l1[j] / (abs(correlations[j]) - rounding)
    for j in range(len(code)):
        magnitude, violation = abs(code[j]), max(scale * abs(correlations[j]) - l1[j], 0.0)
        penalty += (l1[j] + l2[j] * magnitude) * magnitude if magnitude else 0.0
        conjugate += violation**2 / (4.0 * l2[j]) if l2[j] else violation * magnitude
    dual = scale * dot(u, query) - conjugate
    if squared:
        return relative_gap(r_dot_r + penalty, max(dual - scale**2 * u_dot_u / 4.0, 0.0))
    return relative_gap(math.sqrt(r_dot_r) + penalty, max(dual, 0.0))
