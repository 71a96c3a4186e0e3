"""Stationary points of non-convex separable penalties, by majorisation.

Each round replaces the penalty by a convex one that touches it from above at the present code,
and solves that. The objective never rises. The end is stationary, not a global optimum.
For concave penalties this is the local linear approximation of Zou and Li ("One-step sparse
estimates in nonconcave penalized likelihood models", 2008), repeated until it settles.
"""

from dataclasses import dataclass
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

    def reweighted(
        self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, starts: np.ndarray
    ) -> Solution: ...


def solve_separable(
    solver: WeightedSolver, penalty: SeparablePenalty, queries: np.ndarray, lams: np.ndarray
) -> Solution:
    """Solve the starting convex problems, then refine the codes that need it."""
    starts = np.array([penalty.start(lam) for lam in lams])
    l1, l2 = (np.repeat(weights[:, None], len(solver.atoms), axis=1) for weights in starts.T)
    solution = solver.weighted(queries, l1, l2)
    if penalty.convex_below == np.inf:
        return solution
    largest = np.maximum(solution.codes.max(axis=2), -solution.codes.min(axis=2))
    for step, unsettled in enumerate((largest >= penalty.convex_below) & solution.certified):
        rows = np.flatnonzero(unsettled)
        if len(rows):
            search = _Search(solver, penalty, lams[step])
            now = solution[step, rows]
            solution[step, rows] = search.refine(queries[rows], now, l1[step], l2[step])
    return solution


def _magnitudes(codes: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(codes)
    magnitudes[magnitudes < _DUST] = 0.0
    return magnitudes


@dataclass(frozen=True)
class _Search:
    """Rounds at one λ, for all queries in step."""

    solver: WeightedSolver
    penalty: SeparablePenalty
    lam: float

    def refine(
        self, queries: np.ndarray, solution: Solution, l1: np.ndarray, l2: np.ndarray
    ) -> Solution:
        """Go on from a solution for the weights l1 and l2, until each code is stationary."""
        live = np.arange(len(queries))
        for _ in range(_MOST_ROUNDS):
            used = l1, l2
            l1, l2 = self.penalty.checked_surrogate(_magnitudes(solution.codes[live]), self.lam)
            # A code is stationary if its surrogate is the one that gave it.
            with np.errstate(invalid="ignore"):  # ∞ − ∞, where a coefficient stays pinned
                change = np.abs(l1 - used[0]) + np.abs(l2 - used[1])
            moved = (change > _SETTLED_SLOPE * self.lam).any(axis=1)
            live, l1, l2 = live[moved], l1[moved], l2[moved]
            if not len(live):
                return solution
            solution[live], going = self._round(queries[live], solution[live], l1, l2)
            live, l1, l2 = live[going], l1[going], l2[going]
        solution.settled[live] = False
        return solution

    def _round(
        self, queries: np.ndarray, now: Solution, l1: np.ndarray, l2: np.ndarray
    ) -> tuple[Solution, np.ndarray]:
        """The next codes, and which of them may go on."""
        starts = np.where(np.isfinite(l1), now.codes, 0.0)
        new = self.solver.reweighted(queries, l1, l2, starts)
        new.handed_over |= now.handed_over
        before, convex_before = self._objectives(queries, now.codes, l1, l2)
        after, convex_after = self._objectives(queries, new.codes, l1, l2)
        scale = np.maximum(before, OBJECTIVE_FLOOR)
        # The convex problem leaves out the surrogate's constant, which may be all of the objective.
        new.gaps *= np.minimum(1.0, np.maximum(convex_after, OBJECTIVE_FLOOR) / scale)
        stalled = new.certified & (convex_before - convex_after <= _STALLED * scale)
        new.codes[stalled] = now.codes[stalled]  # it minimises its own surrogate; the new may not
        going = new.certified & ~stalled
        if (going & (after > before + 1000 * TOLERANCE * scale)).any():
            raise InputError(
                f"The surrogate of {type(self.penalty).__name__} does not lie above its profile. "
                "Check `slope`, and give a profile that is not concave its own `surrogate`."
            )
        return new, going

    def _objectives(
        self, queries: np.ndarray, codes: np.ndarray, l1: np.ndarray, l2: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Under the penalty itself, and under its surrogate."""
        m = _magnitudes(codes)
        misfits = loss_value(queries - codes @ self.solver.atoms, self.solver.loss)
        convex = np.vecdot(np.where(m > 0, l1, 0.0) + l2 * m, m)
        return misfits + self.penalty.profile(m, self.lam).sum(axis=1), misfits + convex
