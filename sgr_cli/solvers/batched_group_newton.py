"""The group lasso over many samples: the algorithm of `group_newton`, for a batch of queries.

Matrix products form every query's M, Aᵀu and K_g u at once. Only the factor of M and the small
quadratic programme are computed query by query.
"""

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import nnls

from sgr_cli.solvers.group_newton import (
    HESSIAN_RIDGE,
    MIN_T0,
    ROUNDING,
    SUFFICIENT_DECREASE,
    packed_grams,
)
from sgr_cli.solvers.solution import BATCHED_TARGET_GAP, Solution, weighted_gap

_MAX_ITER = 60
_MIN_STEP_SIZE = 1e-9


class BatchedGroupNewton:
    """A solver for `atoms` that are sorted by group, where `sizes` counts each group's rows."""

    def __init__(self, atoms: np.ndarray, sizes: np.ndarray, squared: bool) -> None:
        self._atoms, self._sizes, self._squared = atoms, sizes, squared
        self._ends = np.cumsum(sizes)
        self._grams = packed_grams([*np.split(atoms, self._ends[:-1]), np.eye(atoms.shape[1])])

    def solve(self, queries: np.ndarray, weights: np.ndarray) -> Solution:
        """Code every query for the weights λd_g (n_lambdas, n_groups), with λ decreasing."""
        solution = Solution.zeros(len(weights), len(queries), len(self._atoms))
        t, factor = np.append(np.zeros(len(self._sizes)), 1.0), np.eye(queries.shape[1], order="F")
        states = [_NewtonState(query, self._squared, t, factor) for query in queries]
        for k, group_weights in enumerate(weights):
            unfinished = list(range(len(queries)))
            for _ in range(_MAX_ITER):
                correlations = np.array([states[q].u for q in unfinished]) @ self._atoms.T
                norms, products = self._by_group(correlations)
                for i, q in enumerate(unfinished):
                    state = states[q]
                    solution.codes[k, q] = np.repeat(state.t[:-1], self._sizes) * correlations[i]
                    solution.gaps[k, q] = state.duality_gap(norms[i], products[:, i], group_weights)
                    if solution.gaps[k, q] > BATCHED_TARGET_GAP:
                        state.find_direction(norms[i], products[:, i], group_weights)
                    else:
                        state.step_size = 0.0
                self._line_search([states[q] for q in unfinished if states[q].step_size > 0])
                unfinished = [q for q in unfinished if states[q].step_size > 0]
                if not unfinished:
                    break
        return solution

    def _by_group(self, correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ‖A_gᵀu‖ (n_queries, n_groups), and K_g u (n_groups, n_queries, n_features)."""
        starts = self._ends - self._sizes
        products = np.empty((len(starts), len(correlations), self._atoms.shape[1]))
        for product, start, end in zip(products, starts, self._ends, strict=True):
            np.matmul(correlations[:, start:end], self._atoms[start:end], out=product)
        return np.sqrt(np.add.reduceat(np.square(correlations), starts, axis=1)), products

    def _line_search(self, states: list["_NewtonState"]) -> None:
        """Backtrack until each state has taken its step, or its step size is 0."""
        while states:
            trials = np.array([state.trial_t() for state in states]) @ self._grams
            pairs = zip(states, trials, strict=True)
            states = [state for state, packed in pairs if not state.try_step(packed)]


class _NewtonState:
    """One query's t, with the Cholesky factor of M(t) and u = M⁻¹y. It starts at M = I."""

    def __init__(self, query: np.ndarray, squared: bool, t: np.ndarray, factor: np.ndarray) -> None:
        self.query, self.squared = query, squared
        self.t, self.factor, self.u = t, factor, query
        self.step_size = 0.0  # along `direction`. It is 0 where there is no step to take

    def duality_gap(self, norms: np.ndarray, products: np.ndarray, weights: np.ndarray) -> float:
        """Return the gap of t's code, given each ‖A_gᵀu‖ and K_g u: a lasso's gap on the ‖w_g‖."""
        t = self.t[:-1]
        primal = self.query, self.query - t @ products, t * norms, weights, np.zeros_like(weights)
        scale = 2.0 if self.squared else 1e300  # the l2 loss takes the largest that is feasible
        return weighted_gap(*primal, self.u, norms, scale, self.squared)

    def find_direction(self, norms: np.ndarray, products: np.ndarray, weights: np.ndarray) -> None:
        """Set the Newton direction and its slope as `group_newton` does, but by SciPy's NNLS."""
        t, u = self.t, self.u
        s = np.append(norms, np.linalg.norm(u))
        self.costs = c = np.append(weights / 2 if self.squared else weights, 1.0)
        working = (t > 0) | (s > c)
        working[-1] = not self.squared
        lower = (np.append(np.zeros_like(weights), max(MIN_T0, t[-1] / 100)) - t)[working]
        half_solved = blas.dtrsm(1.0, self.factor, np.vstack([products, u])[working].T, lower=True)
        hessian = half_solved.T @ half_solved
        root, failed = lapack.dpotrf(hessian + np.diag(HESSIAN_RIDGE * hessian.diagonal()))
        if failed or not working.any():
            self.step_size = 0.0
            return
        self.direction, self.step_size = np.zeros_like(t), 1.0
        for linear in s * s * (s / c - 1), (s * s - c * c) / 2:
            rhs = blas.dtrsv(root, linear[working], trans=1) - root @ lower
            self.direction[working] = lower + nnls(root, rhs, maxiter=100 * len(lower))[0]
            self.slope = (c * c - s * s) @ self.direction
            if self.slope < 0:
                break

    def trial_t(self) -> np.ndarray:
        return np.maximum(self.t + self.step_size * self.direction, 0.0)

    def try_step(self, packed: np.ndarray) -> bool:
        """Move to `trial_t`, whose M is given, or halve the step. Return True once that is over."""
        matrix = lapack.dtpttr(len(self.u), packed, uplo="L")[0]
        factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True, clean=False)
        if not failed:
            u, before = lapack.dpotrs(factor, self.query, lower=True)[0], self.query @ self.u
            change = self.query @ u - before + self.step_size * self.costs**2 @ self.direction
            if change <= SUFFICIENT_DECREASE * self.step_size * self.slope + ROUNDING * before:
                self.t, self.u, self.factor = self.trial_t(), u, factor
                return True
        self.step_size = self.step_size / 2 if self.step_size > _MIN_STEP_SIZE else 0.0
        return self.step_size == 0
