"""The reference solver: parametrised cvxpy problems, built once per dictionary, on Clarabel."""

from typing import Any

import cvxpy as cp
import numpy as np

from sgr_cli.penalties.terms import ConvexTerm
from sgr_cli.solvers.base import ConvexSolver
from sgr_cli.solvers.solution import LOSS_ORDERS, OBJECTIVE_FLOOR, TOLERANCE, Solution

# Every attempt sets every option, since cvxpy carries them over to the next warm start.
_DEFAULT = {
    **dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-9),
    "static_regularization_constant": 1e-8,
    "equilibrate_enable": True,
    "max_step_fraction": 0.99,
    "max_threads": 1,
}
_TIGHT = {**_DEFAULT, "tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-13}
# Degenerate problems, as under the l∞ loss, stall at Clarabel's default regularisation.
_ATTEMPTS = (
    _DEFAULT,
    {**_TIGHT, "static_regularization_constant": 1e-7},
    {**_TIGHT, "static_regularization_constant": 1e-5},
    {**_TIGHT, "static_regularization_constant": 1e-6, "max_step_fraction": 0.8},
    {**_TIGHT, "equilibrate_enable": False, "max_step_fraction": 0.9},
)


def solve_problem(problem: cp.Problem, tolerance: float = TOLERANCE) -> float:
    """Try options until one meets the tolerance. Return the best relative gap, or infinity."""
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


class ReferenceSolver(ConvexSolver):
    """A slow solver that takes every convex penalty under all four losses."""

    def __init__(self, atoms: np.ndarray, loss: str) -> None:
        super().__init__(atoms, loss)
        n_samples, n_features = atoms.shape
        self._query = cp.Parameter(n_features)
        self._code = cp.Variable(n_samples)
        self._l1 = cp.Parameter(n_samples, nonneg=True)
        self._l2 = cp.Parameter(n_samples, nonneg=True)
        self._lam = cp.Parameter(nonneg=True)
        self._problems: dict[str | ConvexTerm, cp.Problem] = {}

    def solve_weighted(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        solution = Solution.zeros(len(l1), len(queries), len(self.atoms))
        # cvxpy takes no infinity. No gradient of the loss reaches this l1, so it pins as well.
        max_l1 = 1 + 2 * np.abs(self.atoms).sum(axis=1) * max(1.0, np.linalg.norm(queries))
        for k in range(len(l1)):
            self._l1.value, self._l2.value = np.minimum(l1[k], max_l1), l2[k]
            name = "elastic net" if l2[k].any() else "lasso"
            if name not in self._problems:
                penalty = self._l1 @ cp.abs(self._code)
                if name == "elastic net":
                    penalty += self._l2 @ cp.square(self._code)
                self._problems[name] = self._build_problem(penalty, [])
            self._solve_each(self._problems[name], queries, out=solution[k])
            solution.codes[k, :, l1[k] >= max_l1] = 0.0
        return solution

    def solve_reweighted(
        self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, warm_starts: np.ndarray
    ) -> Solution:
        solution = Solution.zeros(*warm_starts.shape)
        for q in range(len(queries)):
            solution[q] = self.solve_weighted(queries[[q]], l1[[q]], l2[[q]])[0, 0]
        return solution

    def solve_term(self, queries: np.ndarray, term: ConvexTerm, lams: np.ndarray) -> Solution:
        if term not in self._problems:
            expression, constraints = term.expression(self._code)
            self._problems[term] = self._build_problem(self._lam * expression, constraints)
        solution = Solution.zeros(len(lams), len(queries), len(self.atoms))
        for k, lam in enumerate(lams):
            self._lam.value = lam
            self._solve_each(self._problems[term], queries, out=solution[k])
        return solution

    def _build_problem(self, penalty: Any, constraints: list[Any]) -> cp.Problem:
        # The residual is a variable of its own, so that the atoms occur once in Clarabel's matrix.
        residual = cp.Variable(self.atoms.shape[1])
        if self.loss == "squared":
            loss = cp.sum_squares(residual)
        else:
            loss = cp.norm(residual, LOSS_ORDERS[self.loss])
        defines_residual = residual == self._query - self.atoms.T @ self._code
        return cp.Problem(cp.Minimize(loss + penalty), [*constraints, defines_residual])

    def _solve_each(self, problem: cp.Problem, queries: np.ndarray, out: Solution) -> None:
        """Fill in the code and the gap of each query. A zero query keeps its zero code."""
        for q, query in enumerate(queries):
            if query.any():
                self._query.value = query
                out.gaps[q] = solve_problem(problem)
                if np.isfinite(out.gaps[q]):
                    out.codes[q] = self._code.value
