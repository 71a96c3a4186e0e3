"""Stationary points of non-convex separable penalties, by majorisation.

Each round replaces the penalty by a convex one that touches it from above at the present code,
and solves that. The objective never rises. The end is stationary, not a global optimum.
For concave penalties this is the local linear approximation of Zou and Li ("One-step sparse
estimates in nonconcave penalized likelihood models", 2008), repeated until it settles. Its rounds
creep, so each first carries on along the last step wherever that lowers the objective, as in Li and
Lin ("Accelerated proximal gradient methods for nonconvex programming", 2015).
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import sparse

from sgr_cli.common.errors import InputError
from sgr_cli.penalties.base import SeparablePenalty
from sgr_cli.solvers.solution import OBJECTIVE_FLOOR, TOLERANCE, Solution, loss_value

_MOST_ROUNDS = 2000
_SETTLED_SLOPE = 1e-6  # as a share of λ
_STALLED = 1e-12  # as a share of the objective
# An interior-point solver leaves dust of this size where the code is zero.
_DUST = 1e-9
_MANY_SAMPLES = 2000
_QUERIES_AT_ONCE = 8  # whose supports together are still far fewer than that


class WeightedSolver(Protocol):
    atoms: np.ndarray
    loss: str

    def __init__(self, atoms: np.ndarray, loss: str) -> None: ...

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
        search = _Search(solver, penalty, lams[step], starts[step])
        if search.can_drop_samples:
            for start in range(0, len(rows), _QUERIES_AT_ONCE):
                part = rows[start : start + _QUERIES_AT_ONCE]
                solution[step, part] = search.refine_on_supports(
                    queries[part], solution[step, part]
                )
        elif len(rows):
            solution[step, rows] = search.refine(queries[rows], solution[step, rows])
    return solution


class _Point:
    """A code for each query. The penalty sees only the weights that are not 0, and one that is."""

    def __init__(self, search: "_Search", queries: np.ndarray, codes: np.ndarray) -> None:
        self.search, self.codes = search, codes
        self.places = np.flatnonzero((codes >= _DUST) | (codes <= -_DUST))
        rows, columns = np.divmod(self.places, codes.shape[1])
        starts, weights = np.searchsorted(rows, np.arange(len(codes) + 1)), codes.take(self.places)
        self.slots = rows, np.arange(len(rows)) - starts[rows]
        self.magnitudes = np.zeros((len(codes), np.diff(starts).max(initial=0) + 1))
        self.magnitudes[self.slots] = np.abs(weights)
        fits = sparse.csr_array((weights, columns, starts), codes.shape) @ search.solver.atoms
        self.misfits = loss_value(queries - fits, search.solver.loss)
        self.objectives = self.misfits + search.penalty.profile(self.magnitudes, search.lam).sum(1)

    def surrogate(self) -> np.ndarray:
        """The weights l1 and l2, each in the shape of the codes."""
        packed = np.array(self.search.penalty.checked_surrogate(self.magnitudes, self.search.lam))
        weights = np.repeat(packed[..., -1:], self.codes.shape[1], axis=2)
        weights.reshape(2, -1)[:, self.places] = packed[:, *self.slots]
        return weights

    def convex_objectives(self, weights: np.ndarray) -> np.ndarray:
        m, (l1, l2) = self.magnitudes[self.slots], weights.reshape(2, -1)[:, self.places]
        return self.misfits + np.bincount(self.slots[0], (l1 + l2 * m) * m, len(self.codes))


@dataclass(frozen=True)
class _Search:
    """Rounds at one λ, for all queries in step."""

    solver: WeightedSolver
    penalty: SeparablePenalty
    lam: float
    start: np.ndarray  # the weights l1 and l2 that gave the first codes

    @property
    def can_drop_samples(self) -> bool:
        """Whether there are many samples, and an infinite slope keeps a weight of 0 as it is."""
        slope = self.penalty.checked_surrogate(np.zeros(1), self.lam)[0][0]
        return len(self.solver.atoms) >= _MANY_SAMPLES and slope == np.inf

    def refine_on_supports(self, queries: np.ndarray, solution: Solution) -> Solution:
        """`refine`, on only those samples that have a weight in one of the codes."""
        used = solution.codes.any(axis=0)
        if not used.any():
            return solution
        solver = type(self.solver)(self.solver.atoms[used], self.solver.loss)
        narrow = replace(solution, codes=solution.codes[:, used])
        narrow = replace(self, solver=solver).refine(queries, narrow)
        solution.codes[:, used] = narrow.codes
        return replace(narrow, codes=solution.codes)

    def refine(self, queries: np.ndarray, solution: Solution) -> Solution:
        """Go on from the first codes, until each code is stationary.

        A code's momentum grows with its streak, the rounds since it last overshot.
        """
        live, streaks = np.arange(len(queries)), np.zeros(len(queries))
        point = _Point(self, queries, solution.codes.copy())
        going = self._has_moved(point, self.start[:, None, None])
        last = point.codes
        for _ in range(_MOST_ROUNDS):
            live, streaks, last = live[going], streaks[going], last[going]
            if not len(live):
                return solution
            y, codes, objectives = queries[live], point.codes[going], point.objectives[going]
            ahead = codes + (streaks / (streaks + 3))[:, None] * (codes - last)
            ahead[ahead * codes <= 0] = 0.0
            before = _Point(self, y, ahead)
            if (overshot := before.objectives > objectives).any():
                ahead[overshot], streaks[overshot] = codes[overshot], 0
                before = _Point(self, y, ahead)
            weights = before.surrogate()
            l1, l2 = weights
            new = self.solver.reweighted(y, l1, l2, np.where(l1 < np.inf, ahead, 0.0))
            point = _Point(self, y, new.codes.copy())
            going = self._judge(before, point, weights, new) & self._has_moved(point, weights)
            new.handed_over |= solution.handed_over[live]
            solution[live], last = new, codes
            streaks += ~l2.any(axis=1)  # a clip's few rounds need no momentum
        solution.settled[live[going]] = False
        return solution

    def _has_moved(self, point: _Point, used: np.ndarray) -> np.ndarray:
        """A code is stationary if its surrogate is the one that gave it."""
        with np.errstate(invalid="ignore"):  # ∞ − ∞, where a coefficient stays pinned
            change = np.abs(point.surrogate() - used).sum(axis=0)
        return (change > _SETTLED_SLOPE * self.lam).any(axis=1)

    def _judge(
        self, before: _Point, after: _Point, weights: np.ndarray, new: Solution
    ) -> np.ndarray:
        """Which codes of a round gained something. The others are put back."""
        reached = after.convex_objectives(weights)
        scale = np.maximum(before.objectives, OBJECTIVE_FLOOR)
        # The convex problem leaves out the surrogate's constant, which may be all of the objective.
        new.gaps *= np.minimum(1.0, np.maximum(reached, OBJECTIVE_FLOOR) / scale)
        stalled = new.certified & (before.convex_objectives(weights) - reached <= _STALLED * scale)
        new.codes[stalled] = before.codes[stalled]  # it minimises its own surrogate
        gained = new.certified & ~stalled
        if (gained & (after.objectives > before.objectives + 1000 * TOLERANCE * scale)).any():
            raise InputError(
                f"The surrogate of {type(self.penalty).__name__} does not lie above its profile. "
                "Check `slope`, and give a profile that is not concave its own `surrogate`."
            )
        return gained
