"""The group lasso over many samples: the method of `group_lasso`, with all queries in step.

Matrix products then form every query's M, correlations Aᵀu and pushes K_g u at once. Only the
factor of M and the small quadratic programme are a query's own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import nnls

from sgr_cli.solvers.solution import TARGET_GAP, Solution, weighted_gap

_LEAST_T0 = 1e-10
_MOST_STEPS = 60
_RIDGE = 1e-10


class BatchedGroups:
    """`atoms` is sorted by group, and `sizes` counts each group's rows."""

    def __init__(self, atoms: np.ndarray, sizes: np.ndarray, squared: bool) -> None:
        self._atoms, self._sizes, self._squared = atoms, sizes, squared
        self._ends = np.cumsum(sizes)
        blocks, upper = np.split(atoms, self._ends[:-1]), ~np.tri(atoms.shape[1], k=-1, dtype=bool)
        self._kernels = np.empty((len(sizes) + 1, upper.sum()))  # packed, with K₀ = I last
        for kernel, block in zip(self._kernels, [*blocks, np.eye(len(upper))], strict=True):
            kernel[:] = (block.T @ block)[upper]

    def solve(self, queries: np.ndarray, weights: np.ndarray) -> Solution:
        """Codes for the weights λd_g, of shape (n_lambdas, n_groups), with λ falling."""
        solution = Solution.zeros(len(weights), len(queries), len(self._atoms))
        t, factor = np.append(np.zeros(len(self._sizes)), 1.0), np.eye(queries.shape[1], order="F")
        searches = [_Search(query, self._squared, t, query, factor) for query in queries]
        for step, row in enumerate(weights):
            live = list(range(len(queries)))
            for _ in range(_MOST_STEPS):
                correlations = np.array([searches[q].u for q in live]) @ self._atoms.T
                strengths, pushes = self._by_group(correlations)
                for i, q in enumerate(live):
                    solution.gaps[step, q] = searches[q].aim(strengths[i], pushes[:, i], row)
                    scales = np.repeat(searches[q].t[:-1], self._sizes)
                    solution.codes[step, q] = scales * correlations[i]
                live = [q for q in live if solution.gaps[step, q] > TARGET_GAP]
                self._search_lines([searches[q] for q in live if searches[q].length > 0])
                if not (live := [q for q in live if searches[q].length > 0]):
                    break
        return solution

    def _by_group(self, correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """‖A_gᵀu‖ of shape (n_queries, n_groups), and K_g u of (n_groups, n_queries, n_dims)."""
        starts = self._ends - self._sizes
        pushes = np.empty((len(starts), len(correlations), self._atoms.shape[1]))
        for push, rows in zip(pushes, map(slice, starts, self._ends), strict=True):
            np.matmul(correlations[:, rows], self._atoms[rows], out=push)
        return np.sqrt(np.add.reduceat(np.square(correlations), starts, axis=1)), pushes

    def _search_lines(self, searches: list["_Search"]) -> None:
        while searches:
            packed = np.array([each.trial() for each in searches]) @ self._kernels
            searches = [s for s, row in zip(searches, packed, strict=True) if not s.settle(row)]


@dataclass
class _Search:
    """One query's t, with the factor of M(t) and u = M⁻¹y."""

    query: np.ndarray
    squared: bool
    t: np.ndarray
    u: np.ndarray
    factor: np.ndarray

    def aim(self, strengths: np.ndarray, pushes: np.ndarray, weights: np.ndarray) -> float:
        """Return the gap of the code that belongs to t, and find a step if it is too large."""
        t, u = self.t, self.u
        problem = self.query, self.query - t[:-1] @ pushes, t[:-1] * strengths, weights, 0 * weights
        gap = weighted_gap(*problem, u, strengths, 2.0 if self.squared else 1e300, self.squared)
        if gap <= TARGET_GAP:
            return gap
        s = np.append(strengths, np.linalg.norm(u))
        self.costs = c = np.append(weights / 2 if self.squared else weights, 1.0)
        moving = (t > 0) | (s > c)
        moving[-1] = not self.squared
        # M loses its conditioning with t₀, so t₀ may not reach its floor in one step.
        lower = (np.append(0 * weights, max(_LEAST_T0, t[-1] / 100)) - t)[moving]
        halves = blas.dtrsm(1.0, self.factor, np.vstack([pushes, u])[moving].T, lower=True)
        hessian = halves.T @ halves
        root, failed = lapack.dpotrf(hessian + np.diag(_RIDGE * hessian.diagonal()))
        self.step, self.length = np.zeros_like(t), 1.0
        if failed or not moving.any():
            self.length = 0.0
            return gap
        for linear in s * s * (s / c - 1), (s * s - c * c) / 2:  # as in `group_lasso._find_step`
            right = blas.dtrsv(root, linear[moving], trans=1) - root @ lower
            self.step[moving] = lower + nnls(root, right, maxiter=100 * len(lower))[0]
            self.slope = (c * c - s * s) @ self.step
            if self.slope < 0:
                break
        return gap

    def trial(self) -> np.ndarray:
        return np.maximum(self.t + self.length * self.step, 0.0)

    def settle(self, packed: np.ndarray) -> bool:
        """Take the trial, whose M is given, or else halve the step, at last to 0."""
        square = lapack.dtpttr(len(self.u), packed, uplo="L")[0]
        factor, failed = lapack.dpotrf(square, lower=True, overwrite_a=True, clean=False)
        if not failed:
            u, before = lapack.dpotrs(factor, self.query, lower=True)[0], self.query @ self.u
            change = self.query @ u - before + self.length * self.costs**2 @ self.step
            if change <= 1e-4 * self.length * self.slope + 1e-11 * before:
                self.t, self.u, self.factor = self.trial(), u, factor
                return True
        self.length = self.length / 2 if self.length > 1e-9 else 0.0
        return self.length == 0
