"""The reference solver: parametrised cvxpy problems, built once per dictionary, on Clarabel."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from sgr_cli.penalties.terms import Term
from sgr_cli.solvers.solution import LOSS_ORDERS, OBJECTIVE_FLOOR, TOLERANCE, Solution

# Every attempt sets every option, since cvxpy carries them over to the next warm start.
_USUAL = {
    **dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-9),
    "static_regularization_constant": 1e-8,
    "equilibrate_enable": True,
    "max_step_fraction": 0.99,
    "max_threads": 1,
}
_TIGHT = {**_USUAL, "tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-13}
# Degenerate problems, as under the l∞ loss, stall at Clarabel's usual regularisation.
_ATTEMPTS = (
    _USUAL,
    {**_TIGHT, "static_regularization_constant": 1e-7},
    {**_TIGHT, "static_regularization_constant": 1e-5},
    {**_TIGHT, "static_regularization_constant": 1e-6, "max_step_fraction": 0.8},
    {**_TIGHT, "equilibrate_enable": False, "max_step_fraction": 0.9},
)


def solve_problem(problem: cp.Problem, tolerance: float = TOLERANCE) -> float:
    """Solve, more tightly where that is needed. Returns the relative duality gap, or infinity."""
    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, solver_opts={})
    best_gap, best = np.inf, None
    for attempt, options in enumerate(_ATTEMPTS):
        raw = chain.solve_via_data(problem, data, warm_start=attempt == 0, solver_opts=options)
        # An infeasible point can show a small gap and still be wrong, so infeasibility counts too.
        error = max(abs(raw.obj_val - raw.obj_val_dual), raw.r_prim, raw.r_dual)
        gap = error / max(abs(raw.obj_val), OBJECTIVE_FLOOR)
        if str(raw.status) in ("Solved", "AlmostSolved") and gap < best_gap:
            best_gap, best = gap, raw
        if best_gap <= tolerance:
            break
    if best is not None:
        problem.unpack(chain.invert(best, inverse))
    return best_gap


class Reference:
    """Solves every convex problem of the project, for all four losses."""

    def __init__(self, atoms: np.ndarray, loss: str) -> None:
        self.atoms = atoms
        self.loss = loss
        n_samples, n_dims = atoms.shape
        self._query = cp.Parameter(n_dims)
        self._code = cp.Variable(n_samples)
        self._l1 = cp.Parameter(n_samples, nonneg=True)
        self._l2 = cp.Parameter(n_samples, nonneg=True)
        self._lam = cp.Parameter(nonneg=True)
        self._problems: dict[Any, cp.Problem] = {}

    def weighted(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """Penalties Σ l1_j|w_j| + l2_j w_j², one for each row of `l1` and `l2`."""
        solution = Solution.zeros(len(l1), len(queries), len(self.atoms))
        # No gradient of the loss reaches this weight, so it pins a coefficient as infinity does.
        pinning = 1 + 2 * np.abs(self.atoms).sum(axis=1) * max(1.0, np.linalg.norm(queries))
        for step in range(len(l1)):
            self._l1.value = np.minimum(l1[step], pinning)
            self._l2.value = l2[step]
            has_squares = bool(l2[step].any())
            penalty = self._elastic_net if has_squares else self._lasso
            self._solve_all(self._problem(has_squares, penalty), queries, solution[step])
            solution.codes[step, :, l1[step] >= pinning] = 0.0
        return solution

    def reweighted(
        self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, starts: np.ndarray
    ) -> Solution:
        """One code for each query, under its own row of `l1` and `l2`."""
        solution = Solution.of(np.zeros(starts.shape), np.zeros(len(queries)))
        for q in range(len(queries)):
            solution[q] = self.weighted(queries[[q]], l1[[q]], l2[[q]])[0, 0]
        return solution

    def scaled(self, queries: np.ndarray, term: Term, lams: np.ndarray) -> Solution:
        """Penalties λ·term(w), one for each λ."""

        def penalty() -> tuple[Any, list[Any]]:
            expression, constraints = term.expression(self._code)
            return self._lam * expression, constraints

        solution = Solution.zeros(len(lams), len(queries), len(self.atoms))
        for step, lam in enumerate(lams):
            self._lam.value = lam
            self._solve_all(self._problem(term, penalty), queries, solution[step])
        return solution

    def _lasso(self) -> tuple[Any, list[Any]]:
        return self._l1 @ cp.abs(self._code), []

    def _elastic_net(self) -> tuple[Any, list[Any]]:
        return self._l1 @ cp.abs(self._code) + self._l2 @ cp.square(self._code), []

    def _problem(self, key: Any, penalty: Callable[[], tuple[Any, list[Any]]]) -> cp.Problem:
        if key not in self._problems:
            # As a variable of its own, so that the atoms stand once in the solver's matrix.
            residual = cp.Variable(self.atoms.shape[1])
            if self.loss == "squared":
                loss = cp.sum_squares(residual)
            else:
                loss = cp.norm(residual, LOSS_ORDERS[self.loss])
            expression, constraints = penalty()
            constraints.append(residual == self._query - self.atoms.T @ self._code)
            self._problems[key] = cp.Problem(cp.Minimize(loss + expression), constraints)
        return self._problems[key]

    def _solve_all(self, problem: cp.Problem, queries: np.ndarray, out: Solution) -> None:
        for index, query in enumerate(queries):
            if query.any():
                self._query.value = query
                out.gaps[index] = solve_problem(problem)
                if np.isfinite(out.gaps[index]):
                    out.codes[index] = self._code.value
