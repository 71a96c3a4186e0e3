"""The fast solver, which picks an algorithm for each problem. The package's docstring has a table.

`active_set` can start from any code, so it also takes the later iterations of a non-convex search,
however few samples there are.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from sgr_cli.penalties.terms import ConvexTerm, GroupNorm
from sgr_cli.solvers.active_set import solve_active_set
from sgr_cli.solvers.base import ConvexSolver
from sgr_cli.solvers.batched_group_newton import BatchedGroupNewton
from sgr_cli.solvers.group_newton import solve_group_lasso
from sgr_cli.solvers.homotopy import solve_lasso
from sgr_cli.solvers.interior_point import solve_interior_point
from sgr_cli.solvers.lbfgs import DualLBFGS
from sgr_cli.solvers.ridge import RidgeRegression
from sgr_cli.solvers.semismooth_newton import solve_elastic_net
from sgr_cli.solvers.solution import Solution
from sgr_cli.solvers.span import row_basis

# From this many numbers in the atoms, queries are solved in batches. Smaller atoms stay in the
# processor's cache, where the algorithms that take one query at a time are faster.
_MIN_BATCHED_SIZE = 150_000
_MIN_BATCHED_GROUPS_SIZE = 1_000_000  # the group lasso spends less of its time reading the atoms
_MAX_STORED_NUMBERS = 2**26  # in the square matrices that are kept for each query, or each group
_DENSE_RATIO = 2.0  # from this ratio of l2 to l1, a support is too large for the active-set method


def reference_solver(atoms: np.ndarray, loss: str) -> ConvexSolver:
    """Return the cvxpy solver. It is imported late, since that takes longer than most studies."""
    from sgr_cli.solvers.reference import ReferenceSolver

    return ReferenceSolver(atoms, loss)


class FastSolver(ConvexSolver):
    """A solver that uses this package's algorithms, and falls back on cvxpy."""

    def __init__(self, atoms: np.ndarray, loss: str) -> None:
        super().__init__(np.ascontiguousarray(atoms, float), loss)  # BLAS takes a bare pointer
        self._squared = loss == "squared"
        self._is_euclidean = loss in ("squared", "l2")
        self._is_large = self._is_euclidean and atoms.size >= _MIN_BATCHED_SIZE
        self._group_solvers: dict[ConvexTerm, BatchedGroupNewton] = {}

    def solve_weighted(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        if self._squared and not l1.any() and _has_constant_rows(l2):
            return _retry_uncertified(
                self._ridge.solve(queries, l2[:, 0]),
                lambda k, q: self._solve_unbatched(queries[[q]], l1[[k]], l2[[k]]),
            )
        if not self._is_large:
            return self._solve_unbatched(queries, l1, l2)
        solution = Solution.zeros(len(l1), len(queries), len(self.atoms))
        warm_starts = solution.codes[-1]
        for k in reversed(range(len(l1))):  # from the largest λ, whose codes are sparsest
            l1_rows, l2_rows = np.tile(l1[k], (len(queries), 1)), np.tile(l2[k], (len(queries), 1))
            solution[k] = self.solve_reweighted(queries, l1_rows, l2_rows, warm_starts)
            warm_starts = solution.codes[k]
        return solution

    def solve_reweighted(
        self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, warm_starts: np.ndarray
    ) -> Solution:
        solution = Solution.zeros(*warm_starts.shape, gap=np.inf)
        # The algorithms for dense codes need one l2 for all samples that are penalised at all.
        max_l2, unpenalised = l2.max(axis=1), (l1 == 0) & (l2 == 0)
        is_dense = (max_l2 > 0) & ((l2 == max_l2[:, None]) | unpenalised).all(axis=1)
        if self._squared:
            is_dense &= max_l2 >= _DENSE_RATIO * l1.min(axis=1, where=~unpenalised, initial=np.inf)
        if self._is_large and is_dense.any():
            rows = slice(None) if is_dense.all() else is_dense  # a slice copies nothing
            solution[rows] = self._lbfgs.solve(queries[rows], l1[rows], l2[rows])

        is_sparse = ~is_dense & (self._squared | (max_l2 == 0)) & self._is_euclidean
        for batch in self._batches(np.flatnonzero(is_sparse), min_size=32):
            problems = queries[batch], l1[batch], l2[batch], warm_starts[batch]
            solution[batch] = solve_active_set(self._atoms_by_precision, *problems, self._squared)

        for q in np.flatnonzero(~solution.certified):  # also those that neither algorithm took
            solution[q] = self._solve_unbatched(queries[[q]], l1[[q]], l2[[q]])[0, 0]
        return solution

    def solve_term(self, queries: np.ndarray, term: ConvexTerm, lams: np.ndarray) -> Solution:
        n_samples, n_features = self.atoms.shape
        # Under the l1 loss, cvxpy is faster unless samples clearly outnumber features.
        beats_cvxpy = self._is_euclidean or (self.loss == "l1" and n_samples >= 2 * n_features)
        if not (beats_cvxpy and isinstance(term, GroupNorm)):
            return self._reference.solve_term(queries, term, lams)
        # Overlapping groups become disjoint once each has its own copy of its samples.
        members = np.concatenate(term.groups)
        weights = np.outer(lams[::-1], term.weights)
        by_member = self._solve_groups(queries, term, members, weights)[::-1]
        order = np.argsort(members, kind="stable")
        codes = by_member.codes.take(order, axis=2)
        if len(members) > n_samples:  # add up the weights of each sample's copies
            first_copies = np.searchsorted(members[order], np.arange(n_samples))
            codes = np.add.reduceat(codes, first_copies, axis=2)
        return _retry_uncertified(
            replace(by_member, codes=codes),
            lambda k, q: self._reference.solve_term(queries[[q]], term, lams[[k]]),
        )

    def _solve_groups(
        self, queries: np.ndarray, term: GroupNorm, members: np.ndarray, weights: np.ndarray
    ) -> Solution:
        """Solve the group lasso over `atoms[members]`, for rows of decreasing group weights."""
        sizes, m = np.array([len(group) for group in term.groups]), self.atoms.shape[1]
        if self.loss == "l1":
            # Each of the residual's m entries becomes a sample with a group of its own. An l2 loss
            # on the rest changes nothing once all weights are divided by √m, as ‖r‖₁/√m ≤ ‖r‖₂.
            atoms, sizes = np.vstack([self.atoms[members], np.eye(m)]), np.append(sizes, [1] * m)
            weights = np.hstack([weights, np.ones((len(weights), m))]) / np.sqrt(m)
            solution = solve_group_lasso(atoms, sizes, queries, weights, squared=False)
            return replace(solution, codes=solution.codes[..., :-m])
        grams_fit = len(sizes) * m**2 / 2 <= _MAX_STORED_NUMBERS
        if self.atoms.size < _MIN_BATCHED_GROUPS_SIZE or not grams_fit:
            return solve_group_lasso(self.atoms[members], sizes, queries, weights, self._squared)
        if term not in self._group_solvers:
            self._group_solvers[term] = BatchedGroupNewton(
                self.atoms[members], sizes, self._squared
            )
        solution = Solution.zeros(len(weights), len(queries), len(members))
        for batch in self._batches(np.arange(len(queries)), min_size=4):
            solution[:, batch] = self._group_solvers[term].solve(queries[batch], weights)
        return solution

    def _solve_unbatched(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """Do what `solve_weighted` does, by the algorithms that take one query at a time."""
        solution = self._solve_path(self.atoms, queries, l1, l2)
        if solution is None:
            solution = Solution.zeros(len(l1), len(queries), len(self.atoms))
            for k in range(len(l1)):
                solution[k : k + 1] = self._solve_projected(queries, l1[k], l2[k])
        return _retry_uncertified(
            solution, lambda k, q: self._reference.solve_weighted(queries[[q]], l1[[k]], l2[[k]])
        )

    def _solve_path(
        self, atoms: np.ndarray, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray
    ) -> Solution | None:
        """Solve for all rows of weights in one call, or return None if no algorithm takes them."""
        if not self._is_euclidean:
            return solve_interior_point(atoms, queries, l1, l2, self.loss)
        if not np.isfinite(l1).all():
            return None
        if l2.all() and _has_constant_rows(l2):
            return solve_elastic_net(atoms, queries, l1, l2[:, 0].copy(), self._squared)
        if l2.any() or not l1.all():
            return None
        # If the rows of l1 are increasing multiples of one row, rescaled atoms give a plain lasso.
        lams = l1.max(axis=1)
        scales = lams[0] / l1[0]
        if (np.diff(lams) < 0).any() or np.abs(l1 * scales / lams[:, None] - 1).max() > 1e-12:
            return None
        solution = solve_lasso(atoms * scales[:, None], queries, lams[::-1].copy(), self._squared)
        solution.codes *= scales
        return solution[::-1]

    def _solve_projected(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """Solve for one row of weights, with pinned samples dropped, unpenalised projected out."""
        unpenalised = (l1 == 0) & (l2 == 0)
        penalised = ~unpenalised & np.isfinite(l1)
        solution = Solution.zeros(1, len(queries), len(self.atoms))
        basis, basis_weights = row_basis(self.atoms[unpenalised])
        if penalised.any():
            atoms = self.atoms[penalised]
            projected = self._solve_path(
                atoms - atoms @ basis.T @ basis,
                queries - queries @ basis.T @ basis,
                l1[penalised][None],
                l2[penalised][None],
            )
            if projected is None:
                return self._reference.solve_weighted(queries, l1[None], l2[None])
            solution.codes[0][:, penalised] = projected.codes[0]
            solution.gaps[0] = projected.gaps[0]
        # The minimum-norm least-squares fit, so that duplicates share their weight.
        residuals = queries - solution.codes[0] @ self.atoms
        solution.codes[0][:, unpenalised] = residuals @ basis.T @ basis_weights
        return solution

    def _batches(self, rows: np.ndarray, min_size: int) -> list[np.ndarray]:
        """Split the rows into batches for which a square matrix per query fits in memory."""
        size = max(_MAX_STORED_NUMBERS // min(self.atoms.shape) ** 2, min_size)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    @cached_property
    def _atoms_by_precision(self) -> list[np.ndarray]:
        """The atoms, after a copy in single precision that halves the time of early iterations."""
        return [self.atoms.astype(np.float32), self.atoms] if self._is_large else [self.atoms]

    @cached_property
    def _lbfgs(self) -> DualLBFGS:
        return DualLBFGS(self._atoms_by_precision, self._squared)

    @cached_property
    def _ridge(self) -> RidgeRegression:
        return RidgeRegression(self.atoms)

    @cached_property
    def _reference(self) -> ConvexSolver:
        return reference_solver(self.atoms, self.loss)


def _has_constant_rows(weights: np.ndarray) -> bool:
    return bool((weights == weights[:, :1]).all())


def _retry_uncertified(solution: Solution, fallback: Callable[[int, int], Solution]) -> Solution:
    """Replace each uncertified code by what `fallback` gives for its index of λ and of query."""
    for k, q in np.argwhere(~solution.certified):
        solution[k, q] = fallback(k, q)[0, 0]
        solution.used_fallback[k, q] = True
    return solution
