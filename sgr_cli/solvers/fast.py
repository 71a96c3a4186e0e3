"""The fast solver, which chooses a method for each problem.

| Penalty             | Few samples   | Many samples     | l1 loss       | l∞ loss   |
|---------------------|---------------|------------------|---------------|-----------|
| weighted l1         | `lasso`       | `active_set`     | `l1_loss`     | `l1_loss` |
| weighted l1 and l2² | `elastic_net` | `quasi_newton`   | `l1_loss`     | `l1_loss` |
| groups              | `group_lasso` | `batched_groups` | `group_lasso` | cvxpy     |

Ridge regression has a closed form. `active_set` also takes weak squares, and at any size the later
rounds of a non-convex search. A code that is left uncertified goes to the method for few samples,
and from there to cvxpy, as does every other problem.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sgr_cli.penalties.terms import GroupNorm, Term
from sgr_cli.solvers.active_set import solve_active_set
from sgr_cli.solvers.batched_groups import BatchedGroups
from sgr_cli.solvers.elastic_net import solve_elastic_net
from sgr_cli.solvers.group_lasso import solve_group_lasso
from sgr_cli.solvers.l1_loss import solve_l1_loss
from sgr_cli.solvers.lasso import solve_lasso
from sgr_cli.solvers.quasi_newton import QuasiNewton
from sgr_cli.solvers.ranges import row_basis
from sgr_cli.solvers.ridge import ClosedForm
from sgr_cli.solvers.solution import Solution

if TYPE_CHECKING:
    from sgr_cli.solvers.reference import Reference


# From this many numbers in the atoms, the queries of a batch share each pass over them. Smaller
# atoms stay in the processor's cache, where the kernels that take one query at a time are faster.
_SHARED_FROM = 150_000
_GROUPS_SHARED_FROM = 1_000_000  # their steps spend less of their time on passes
_MOST_NUMBERS = 2**26  # in the square matrices that are kept for each query, or for each group
_DENSE_FROM = 2.0  # the ratio of l2 to l1 at which a support outgrows the active-set method


class Fast:
    """The interface of `Reference`."""

    def __init__(self, atoms: np.ndarray, loss: str) -> None:
        self.atoms = np.ascontiguousarray(atoms, float)  # BLAS reads it through a bare pointer
        self.loss = loss
        self._squared = loss == "squared"
        self._is_euclidean = loss in ("squared", "l2")
        self._is_large = self._is_euclidean and atoms.size >= _SHARED_FROM
        self._batched_groups: dict[Term, BatchedGroups] = {}

    def weighted(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """Penalties Σ l1_j|w_j| + l2_j w_j², one for each row of `l1` and `l2`."""
        is_ridge = self._squared and not l1.any() and (l2 == l2[:, :1]).all()
        if not (is_ridge or self._is_large):
            return self._one_by_one(queries, l1, l2)
        solution = Solution.zeros(len(l1), len(queries), len(self.atoms))
        if is_ridge:
            for step in range(len(l1)):
                self._closed_form.solve(queries, l2[step, 0], solution[step])
            return self._hand_over(
                solution, lambda k, q: self._one_by_one(queries[[q]], l1[[k]], l2[[k]])
            )
        starts = solution.codes[-1]
        for step in reversed(range(len(l1))):  # from the sparsest code
            l1_rows, l2_rows = (np.tile(each[step], (len(queries), 1)) for each in (l1, l2))
            solution[step] = self.reweighted(queries, l1_rows, l2_rows, starts)
            starts = solution.codes[step]
        return solution

    def reweighted(
        self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, starts: np.ndarray
    ) -> Solution:
        """One code for each query, under its own row of `l1` and `l2`, from a code nearby."""
        solution = Solution.of(np.zeros(starts.shape), np.full(len(queries), np.inf))
        # The dual methods need one weight on all squares, but for samples with no penalty at all.
        squares, is_free = l2.max(axis=1), (l1 == 0) & (l2 == 0)
        is_dense = (squares > 0) & ((l2 == squares[:, None]) | is_free).all(axis=1)
        if self._squared:
            is_dense &= squares >= _DENSE_FROM * l1.min(axis=1, where=~is_free, initial=np.inf)
        if self._is_large and is_dense.any():
            rows = slice(None) if is_dense.all() else is_dense
            solution[rows] = self._quasi_newton.solve(queries[rows], l1[rows], l2[rows])
        is_sparse = ~is_dense & (self._squared | (squares == 0)) & self._is_euclidean
        for batch in self._batches(np.flatnonzero(is_sparse), least=32):
            problems = queries[batch], l1[batch], l2[batch], starts[batch]
            solution[batch] = solve_active_set(self._passes, *problems, self._squared)
        for q in np.flatnonzero(~solution.certified):
            solution[q] = self._one_by_one(queries[[q]], l1[[q]], l2[[q]])[0, 0]
        return solution

    def scaled(self, queries: np.ndarray, term: Term, lams: np.ndarray) -> Solution:
        """Penalties λ·term(w), one for each λ in rising order."""
        n, m = self.atoms.shape  # under the l1 loss, cvxpy is the faster on wide data
        has_method = self._is_euclidean or (self.loss == "l1" and n >= 2 * m)
        if not (has_method and isinstance(term, GroupNorm)):
            return self._reference.scaled(queries, term, lams)
        # Overlapping groups become disjoint once each has its own copy of its samples.
        members = np.concatenate(term.groups)
        parts = self._by_groups(queries, term, members, np.outer(lams[::-1], term.weights))[::-1]
        by_sample = np.argsort(members, kind="stable")
        codes = parts.codes.take(by_sample, axis=2)
        if len(members) > len(self.atoms):
            firsts = np.searchsorted(members[by_sample], np.arange(len(self.atoms)))
            codes = np.add.reduceat(codes, firsts, axis=2)
        return self._hand_over(
            Solution.of(codes, parts.gaps),
            lambda k, q: self._reference.scaled(queries[[q]], term, lams[[k]]),
        )

    def _by_groups(
        self, queries: np.ndarray, term: GroupNorm, members: np.ndarray, weights: np.ndarray
    ) -> Solution:
        sizes, m = np.array([len(group) for group in term.groups]), self.atoms.shape[1]
        if self.loss == "l1":
            # Each entry of the residual becomes a sample with a group of its own. An l2 loss on
            # the rest changes nothing once all weights are divided by √m, as ‖r‖₁/√m ≤ ‖r‖₂.
            atoms, sizes = np.vstack([self.atoms[members], np.eye(m)]), np.append(sizes, [1] * m)
            weights = np.hstack([weights, np.ones((len(weights), m))]) / np.sqrt(m)
            codes, gaps = solve_group_lasso(atoms, sizes, queries, weights, False)
            return Solution.of(codes[..., :-m], gaps)
        if self.atoms.size < _GROUPS_SHARED_FROM or len(sizes) * m**2 / 2 > _MOST_NUMBERS:
            atoms = self.atoms[members]
            return Solution.of(*solve_group_lasso(atoms, sizes, queries, weights, self._squared))
        if term not in self._batched_groups:
            self._batched_groups[term] = BatchedGroups(self.atoms[members], sizes, self._squared)
        solution = Solution.zeros(len(weights), len(queries), len(members))
        for rows in self._batches(np.arange(len(queries)), least=4):
            solution[:, rows] = self._batched_groups[term].solve(queries[rows], weights)
        return solution

    def _batches(self, rows: np.ndarray, least: int) -> list[np.ndarray]:
        size = max(_MOST_NUMBERS // min(self.atoms.shape) ** 2, least)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    @cached_property
    def _passes(self) -> list[np.ndarray]:
        """Single precision halves the time of a pass, and will do for all but the last."""
        return [self.atoms.astype(np.float32), self.atoms] if self._is_large else [self.atoms]

    @cached_property
    def _quasi_newton(self) -> QuasiNewton:
        return QuasiNewton(self._passes, self._squared)

    @cached_property
    def _closed_form(self) -> ClosedForm:
        return ClosedForm(self.atoms)

    @cached_property
    def _reference(self) -> "Reference":
        from sgr_cli.solvers.reference import Reference  # importing cvxpy outlasts most studies

        return Reference(self.atoms, self.loss)

    def _one_by_one(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """`weighted`, by the kernels that take one query at a time."""
        solution = self._along_path(self.atoms, queries, l1, l2)
        if solution is None:
            solution = Solution.zeros(len(l1), len(queries), len(self.atoms))
            for step in range(len(l1)):
                solution[step : step + 1] = self._penalised_part(queries, l1[step], l2[step])
        return self._hand_over(
            solution, lambda k, q: self._reference.weighted(queries[[q]], l1[[k]], l2[[k]])
        )

    def _along_path(
        self, atoms: np.ndarray, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray
    ) -> Solution | None:
        """All steps in one kernel call, or None where no kernel fits them."""
        if not self._is_euclidean:
            return Solution.of(*solve_l1_loss(atoms, queries, l1, l2, self.loss == "linf"))
        if not np.isfinite(l1).all():
            return None
        if l2.all() and (l2 == l2[:, :1]).all():
            squares = l2[:, 0].copy()
            return Solution.of(*solve_elastic_net(atoms, queries, l1, squares, self._squared))
        if l2.any() or not l1.all():
            return None
        lams = l1.max(axis=1)
        scales = lams[0] / l1[0]
        if (np.diff(lams) < 0).any() or np.abs(l1 * scales / lams[:, None] - 1).max() > 1e-12:
            return None
        rescaled = atoms * scales[:, None]
        codes, gaps = solve_lasso(rescaled, queries, lams[::-1].copy(), self._squared)
        codes *= scales
        return Solution.of(codes[::-1], gaps[::-1])

    def _penalised_part(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """One step, with pinned samples dropped and unpenalised samples projected out."""
        free = (l1 == 0) & (l2 == 0)
        penalised = ~free & np.isfinite(l1)
        solution = Solution.zeros(1, len(queries), len(self.atoms))
        basis, coordinates = row_basis(self.atoms[free])
        if penalised.any():
            atoms = self.atoms[penalised]
            part = self._along_path(
                atoms - atoms @ basis.T @ basis,
                queries - queries @ basis.T @ basis,
                l1[penalised][None],
                l2[penalised][None],
            )
            if part is None:
                return self._reference.weighted(queries, l1[None], l2[None])
            solution.codes[0][:, penalised], solution.gaps[0] = part.codes[0], part.gaps[0]
        # The shortest least-squares fit, so that identical samples share their weight.
        left_over = queries - solution.codes[0] @ self.atoms
        solution.codes[0][:, free] = left_over @ basis.T @ coordinates
        return solution

    @staticmethod
    def _hand_over(solution: Solution, solve: Callable[[int, int], Solution]) -> Solution:
        for step, query in np.argwhere(~solution.certified):
            solution[step, query] = solve(step, query)[0, 0]
            solution.handed_over[step, query] = True
        return solution
