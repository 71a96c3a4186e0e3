"""Stationary points of non-convex separable penalties, by majorisation-minimisation.

Each iteration replaces the penalty by a convex surrogate Σ l1_j|w_j| + l2_j w_j² that touches it
from above at the current code, and solves that problem. The objective never rises. The result is
stationary, and need not be a global optimum.

For concave penalties this is the local linear approximation of Zou and Li ("One-step sparse
estimates in nonconcave penalized likelihood models", 2008), repeated until it converges. That is
slow, so each iteration first extrapolates along the last step if that lowers the objective, as in
Li and Lin ("Accelerated proximal gradient methods for nonconvex programming", 2015).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sgr_cli.common.errors import InputError
from sgr_cli.penalties.base import SeparablePenalty
from sgr_cli.solvers.base import ConvexSolver
from sgr_cli.solvers.solution import OBJECTIVE_FLOOR, TOLERANCE, Solution, loss_value

_MAX_ITER = 2000
_SURROGATE_TOLERANCE = 1e-6  # a smaller change of l1 and l2, relative to λ, counts as none
_MIN_DECREASE = 1e-12  # relative to the objective
_ZERO = 1e-9  # an interior-point solver leaves weights of this size where the code is zero
_MIN_SAMPLES_TO_RESTRICT = 2000
_RESTRICTED_BATCH_SIZE = 8  # the supports of this many codes still leave out most samples


def solve_separable(
    solver: ConvexSolver, penalty: SeparablePenalty, queries: np.ndarray, lams: np.ndarray
) -> Solution:
    """Solve the initial convex problem at each λ, then refine the codes that need it."""
    initial = np.array([penalty.initial_surrogate(lam) for lam in lams])
    l1, l2 = (np.repeat(weights[:, None], len(solver.atoms), axis=1) for weights in initial.T)
    solution = solver.solve_weighted(queries, l1, l2)
    if penalty.convex_below == np.inf:
        return solution
    largest = np.maximum(solution.codes.max(axis=2), -solution.codes.min(axis=2))
    for k, needs_refining in enumerate((largest >= penalty.convex_below) & solution.certified):
        rows = np.flatnonzero(needs_refining)
        problem = _NonConvexProblem(solver, penalty, lams[k], initial[k])
        if problem.can_restrict_to_supports:
            for start in range(0, len(rows), _RESTRICTED_BATCH_SIZE):
                batch = rows[start : start + _RESTRICTED_BATCH_SIZE]
                solution[k, batch] = problem.refine_on_supports(queries[batch], solution[k, batch])
        elif len(rows):
            solution[k, rows] = problem.refine(queries[rows], solution[k, rows])
    return solution


@dataclass(frozen=True)
class _NonConvexProblem:
    """The problem at one λ, whose iterations take all queries together."""

    solver: ConvexSolver
    penalty: SeparablePenalty
    lam: float
    initial_surrogate: np.ndarray  # the l1 and l2 that gave the first codes

    @property
    def can_restrict_to_supports(self) -> bool:
        """Whether there are many samples, and an infinite slope at 0 keeps zero weights zero."""
        slope = self.penalty.checked_surrogate(np.zeros(1), self.lam)[0][0]
        return len(self.solver.atoms) >= _MIN_SAMPLES_TO_RESTRICT and slope == np.inf

    def refine_on_supports(self, queries: np.ndarray, solution: Solution) -> Solution:
        """Do what `refine` does, on only the samples that have a weight in one of the codes."""
        used = solution.codes.any(axis=0)
        if not used.any():
            return solution
        solver = type(self.solver)(self.solver.atoms[used], self.solver.loss)
        restricted = replace(solution, codes=solution.codes[:, used])
        restricted = replace(self, solver=solver).refine(queries, restricted)
        solution.codes[:, used] = restricted.codes
        return replace(restricted, codes=solution.codes)

    def refine(self, queries: np.ndarray, solution: Solution) -> Solution:
        """Iterate from the codes of `solution` until each is stationary, and return it."""
        rows = np.arange(len(queries))  # of the codes that are not stationary yet
        n_steps = np.zeros(len(queries))  # since each code's momentum was last restarted
        current = _Iterate(self, queries, solution.codes.copy())
        unfinished = current.has_new_surrogate(self.initial_surrogate[:, None, None])
        previous_codes = current.codes
        for _ in range(_MAX_ITER):
            rows, n_steps = rows[unfinished], n_steps[unfinished]
            if not len(rows):
                return solution
            y, codes = queries[rows], current.codes[unfinished]

            # Extrapolate, but let no weight change its sign and no objective rise.
            momentum = n_steps / (n_steps + 3)
            extrapolated = codes + momentum[:, None] * (codes - previous_codes[unfinished])
            extrapolated[extrapolated * codes <= 0] = 0.0
            start = _Iterate(self, y, extrapolated)
            if (overshot := start.objectives > current.objectives[unfinished]).any():
                extrapolated[overshot], n_steps[overshot] = codes[overshot], 0
                start = _Iterate(self, y, extrapolated)

            surrogate = start.surrogate()
            l1, l2 = surrogate
            warm_starts = np.where(l1 < np.inf, extrapolated, 0.0)
            step = self.solver.solve_reweighted(y, l1, l2, warm_starts)
            current = _Iterate(self, y, step.codes.copy())
            improved = self._accept_step(start, current, surrogate, step)
            unfinished = improved & current.has_new_surrogate(surrogate)
            step.used_fallback |= solution.used_fallback[rows]
            solution[rows], previous_codes = step, codes
            n_steps += ~l2.any(axis=1)  # a clipped elastic net converges without momentum
        solution.converged[rows[unfinished]] = False
        return solution

    def _accept_step(
        self, before: "_Iterate", after: "_Iterate", surrogate: np.ndarray, step: Solution
    ) -> np.ndarray:
        """Return which codes of `step` improved. Those that stalled are reset to `before`."""
        reached = after.surrogate_objectives(surrogate)
        scale = np.maximum(before.objectives, OBJECTIVE_FLOOR)
        # The convex problem leaves out the surrogate's constant, which may be all of the objective.
        step.gaps *= np.minimum(1.0, np.maximum(reached, OBJECTIVE_FLOOR) / scale)
        decrease = before.surrogate_objectives(surrogate) - reached
        stalled = step.certified & (decrease <= _MIN_DECREASE * scale)
        step.codes[stalled] = before.codes[stalled]  # it minimises its own surrogate
        improved = step.certified & ~stalled
        if (improved & (after.objectives > before.objectives + 1000 * TOLERANCE * scale)).any():
            raise InputError(
                f"The surrogate of {type(self.penalty).__name__} does not lie above its profile. "
                "Check `slope`, and give a profile that is not concave its own `surrogate`."
            )
        return improved


class _Iterate:
    """A code for each query, with its objective.

    Codes are sparse, so the penalty is evaluated only on `magnitudes`. A row of it holds the
    non-zero |w_j| of one code, and then at least one 0, which stands for all the other samples.
    """

    def __init__(self, problem: _NonConvexProblem, queries: np.ndarray, codes: np.ndarray) -> None:
        self.penalty, self.lam, self.codes = problem.penalty, problem.lam, codes
        self.nonzero = np.flatnonzero((codes >= _ZERO) | (codes <= -_ZERO))  # in the flat codes
        rows, columns = np.divmod(self.nonzero, codes.shape[1])
        indptr, weights = np.searchsorted(rows, np.arange(len(codes) + 1)), codes.take(self.nonzero)
        self.packed_index = rows, np.arange(len(rows)) - indptr[rows]  # the same, in `magnitudes`
        self.magnitudes = np.zeros((len(codes), np.diff(indptr).max(initial=0) + 1))
        self.magnitudes[self.packed_index] = np.abs(weights)
        fitted = sparse.csr_array((weights, columns, indptr), codes.shape) @ problem.solver.atoms
        self.losses = loss_value(queries - fitted, problem.solver.loss)
        self.objectives = self.losses + self.penalty.profile(self.magnitudes, self.lam).sum(axis=1)

    def surrogate(self) -> np.ndarray:
        """Return the surrogate's l1 and l2 at these codes, in shape (2, n_queries, n_samples)."""
        packed = np.array(self.penalty.checked_surrogate(self.magnitudes, self.lam))
        surrogate = np.repeat(packed[..., -1:], self.codes.shape[1], axis=2)
        surrogate.reshape(2, -1)[:, self.nonzero] = packed[:, *self.packed_index]
        return surrogate

    def surrogate_objectives(self, surrogate: np.ndarray) -> np.ndarray:
        """Return each code's objective with the surrogate in the place of the penalty."""
        m = self.magnitudes[self.packed_index]
        l1, l2 = surrogate.reshape(2, -1)[:, self.nonzero]
        return self.losses + np.bincount(self.packed_index[0], (l1 + l2 * m) * m, len(self.codes))

    def has_new_surrogate(self, last_surrogate: np.ndarray) -> np.ndarray:
        """Return whether each code's surrogate differs from the last. If not, it is stationary."""
        with np.errstate(invalid="ignore"):  # ∞ − ∞, where a weight stays pinned
            change = np.abs(self.surrogate() - last_surrogate).sum(axis=0)
        return (change > _SURROGATE_TOLERANCE * self.lam).any(axis=1)
