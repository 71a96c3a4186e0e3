"""What a solver returns, and the duality gaps that certify it.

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

TOLERANCE = 1e-6
TARGET_GAP = TOLERANCE / 4  # where the methods that share their passes stop
# An objective can be exactly 0, so smaller ones are measured against this.
OBJECTIVE_FLOOR = 1e-5
_ROUNDING = 1e-13  # of a product of two vectors, as a share of the query's squared norm
LOSS_ORDERS = {"squared": 2, "l2": 2, "l1": 1, "linf": np.inf}


def loss_value(residual: np.ndarray, loss: str) -> Any:
    """The loss of one residual, or of each row."""
    norm = np.linalg.norm(residual, LOSS_ORDERS[loss], axis=-1)
    return norm**2 if loss == "squared" else norm


@dataclass
class Solution:
    """Codes of shape (n_lambdas, n_queries, n_samples), with facts for each code."""

    codes: np.ndarray
    gaps: np.ndarray  # relative duality gap of the last convex solve; 0 where there was none
    handed_over: np.ndarray  # a fast kernel failed to certify it, so cvxpy solved it
    settled: np.ndarray  # False where a non-convex search ran out of steps

    @classmethod
    def of(cls, codes: np.ndarray, gaps: np.ndarray) -> "Solution":
        return cls(codes, gaps, np.zeros(gaps.shape, bool), np.ones(gaps.shape, bool))

    @classmethod
    def zeros(cls, n_lambdas: int, n_queries: int, n_samples: int) -> "Solution":
        return cls.of(np.zeros((n_lambdas, n_queries, n_samples)), np.zeros((n_lambdas, n_queries)))

    @property
    def certified(self) -> np.ndarray:
        return (self.gaps <= TOLERANCE) & self.settled

    def __getitem__(self, index: Any) -> "Solution":
        return Solution(*(getattr(self, field.name)[index] for field in fields(self)))

    def __setitem__(self, index: Any, other: "Solution") -> None:
        for field in fields(self):
            getattr(self, field.name)[index] = getattr(other, field.name)


@helper
def relative_gap(primal: float, dual: float) -> float:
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
    """The gap under a norm penalty, with the best feasible multiple of u as the dual point."""
    misfit, length, alignment = dot(residual, residual), dot(u, u), dot(u, query)
    primal = (misfit if squared else math.sqrt(misfit)) + penalty
    if length == 0.0 or alignment <= 0.0:
        return relative_gap(primal, 0.0)
    if squared:
        scale = min(2.0 * alignment / length, 1.0 / dual_norm)
        return relative_gap(primal, scale * alignment - scale**2 * length / 4.0)
    return relative_gap(primal, alignment / max(dual_norm, math.sqrt(length)))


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
    """The gap under Σ l1_j|w_j| + l2_j w_j², at the dual point scale·u, given Aᵀu.

    The point shrinks until it is feasible. No scale would meet l1_j = 0 exactly, so a correlation
    that is beyond its bound only by rounding stays, and the dual pays for it.
    """
    misfit, length = dot(residual, residual), dot(u, u)
    rounding, penalty, conjugate = _ROUNDING * dot(query, query), 0.0, 0.0
    if not squared and length > 0.0:
        scale = min(scale, 1.0 / math.sqrt(length))
    for j in range(len(code)):
        if l2[j] == 0.0 and scale * (abs(correlations[j]) - rounding) > l1[j]:
            scale = l1[j] / (abs(correlations[j]) - rounding)
    for j in range(len(code)):
        magnitude, excess = abs(code[j]), max(scale * abs(correlations[j]) - l1[j], 0.0)
        penalty += (l1[j] + l2[j] * magnitude) * magnitude if magnitude else 0.0
        conjugate += excess**2 / (4.0 * l2[j]) if l2[j] else excess * magnitude
    dual = scale * dot(u, query) - conjugate
    if squared:
        return relative_gap(misfit + penalty, max(dual - scale**2 * length / 4.0, 0.0))
    return relative_gap(math.sqrt(misfit) + penalty, max(dual, 0.0))
