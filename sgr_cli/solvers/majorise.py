"""Stationary points of non-convex separable penalties, by majorisation.

Each round replaces the penalty by a convex one that touches it from above at the present code,
and solves that. The objective never rises. The end is stationary, not a global optimum.
For concave penalties this is the local linear approximation of Zou and Li ("One-step sparse
estimates in nonconcave penalized likelihood models", 2008), repeated until it settles.
"""

from typing import Protocol

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.penalties.base import SeparablePenalty
from sgr_cli.solvers.solution import OBJECTIVE_FLOOR, TOLERANCE, Solution, loss_value

_MOST_ROUNDS = 2000
_SETTLED_SLOPE = 1e-6  # as a share of λ
_STALLED = 1e-12  # as a share of the objective
# An interior-point solver leaves dust of this size where the code is zero.
_DUST = 1e-9


class WeightedSolver(Protocol):
    atoms: np.ndarray
    loss: str

    def weighted(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution: ...


def solve_separable(
    solver: WeightedSolver, penalty: SeparablePenalty, queries: np.ndarray, lams: np.ndarray
) -> Solution:
    """Solve the starting convex problems as a batch, then refine the codes that need it."""
    starts = np.array([penalty.start(lam) for lam in lams])
    l1, l2 = (np.repeat(weights[:, None], len(solver.atoms), axis=1) for weights in starts.T)
    solution = solver.weighted(queries, l1, l2)
    if penalty.is_own_surrogate:
        return solution
    for step, lam in enumerate(lams):
        used = l1[step], l2[step]
        unsettled = ~_is_settled(penalty, lam, solution.codes[step], used)
        for index in np.flatnonzero(unsettled & solution.certified[step]):
            start = solution[step, index]
            solution[step, index] = _refine(solver, penalty, lam, queries[index], start)
    return solution


def _magnitudes(codes: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(codes)
    magnitudes[magnitudes < _DUST] = 0.0
    return magnitudes


def _is_settled(
    penalty: SeparablePenalty, lam: float, codes: np.ndarray, used: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Whether the surrogate at each code is the one that gave it, which makes it stationary."""
    l1, l2 = penalty.checked_surrogate(_magnitudes(codes), lam)
    with np.errstate(invalid="ignore"):  # ∞ − ∞, where a coefficient stays pinned
        moved = np.abs(l1 - used[0]) + np.abs(l2 - used[1]) > _SETTLED_SLOPE * lam
    return ~moved.any(axis=-1)


def _refine(
    solver: WeightedSolver, penalty: SeparablePenalty, lam: float, query: np.ndarray, now: Solution
) -> Solution:
    def objective(code: np.ndarray) -> float:
        misfit = loss_value(query - code @ solver.atoms, solver.loss)
        return misfit + float(penalty.profile(_magnitudes(code), lam).sum())

    def convex_objective(code: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> float:
        m = _magnitudes(code)
        misfit = loss_value(query - code @ solver.atoms, solver.loss)
        return misfit + float(l1[m > 0] @ m[m > 0] + l2 @ m**2)

    for _ in range(_MOST_ROUNDS):
        l1, l2 = penalty.checked_surrogate(_magnitudes(now.codes), lam)
        new = solver.weighted(query[None], l1[None], l2[None])[0, 0]
        new.handed_over = new.handed_over | now.handed_over
        before, reached = objective(now.codes), convex_objective(new.codes, l1, l2)
        scale = max(before, OBJECTIVE_FLOOR)
        # The convex problem leaves out the surrogate's constant, which may be all of the objective.
        new.gaps = new.gaps * min(1.0, max(reached, OBJECTIVE_FLOOR) / scale)
        if not new.certified or _is_settled(penalty, lam, new.codes, (l1, l2)):
            return new
        if convex_objective(now.codes, l1, l2) - reached <= _STALLED * scale:
            new.codes = now.codes  # it minimises its own surrogate, which the new one may not
            return new
        if objective(new.codes) > before + 1000 * TOLERANCE * scale:
            raise InputError(
                f"The surrogate of {type(penalty).__name__} does not lie above its profile. Check "
                "`slope`, and give a profile that is not concave its own `surrogate`."
            )
        now = new
    now.settled = np.zeros((), bool)
    return now
