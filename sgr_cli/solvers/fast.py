"""The fast solver: sends each problem to the kernel that fits, and the rest to cvxpy."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sgr_cli.penalties.terms import GroupNorm, Term
from sgr_cli.solvers.elastic_net import solve_elastic_net
from sgr_cli.solvers.group_lasso import solve_group_lasso
from sgr_cli.solvers.l1_loss import solve_l1_loss
from sgr_cli.solvers.lasso import solve_lasso
from sgr_cli.solvers.ranges import row_basis
from sgr_cli.solvers.solution import Solution

if TYPE_CHECKING:
    from sgr_cli.solvers.reference import Reference


class Fast:
    """The interface of `Reference`, for the squared, l2 and l1 losses."""

    def __init__(self, atoms: np.ndarray, loss: str) -> None:
        self.atoms = np.ascontiguousarray(atoms, float)  # BLAS reads it through a bare pointer
        self.loss = loss
        self._squared = loss == "squared"

    @cached_property
    def _reference(self) -> "Reference":
        from sgr_cli.solvers.reference import Reference  # importing cvxpy outlasts most studies

        return Reference(self.atoms, self.loss)

    def weighted(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """Penalties Σ l1_j|w_j| + l2_j w_j², one for each row of `l1` and `l2`."""
        solution = self._along_path(self.atoms, queries, l1, l2)
        if solution is None:
            solution = Solution.zeros(len(l1), len(queries), len(self.atoms))
            for step in range(len(l1)):
                solution[step : step + 1] = self._penalised_part(queries, l1[step], l2[step])
        return self._hand_over(
            solution, lambda k, q: self._reference.weighted(queries[[q]], l1[[k]], l2[[k]])
        )

    def scaled(self, queries: np.ndarray, term: Term, lams: np.ndarray) -> Solution:
        """Penalties λ·term(w), one for each λ in rising order."""
        if self.loss == "l1" or not isinstance(term, GroupNorm):
            return self._reference.scaled(queries, term, lams)
        # Overlapping groups become disjoint once each has its own copy of its samples.
        members = np.concatenate(term.groups)
        sizes = np.array([len(group) for group in term.groups])
        weights = np.outer(lams[::-1], term.weights)
        parts, gaps = solve_group_lasso(self.atoms[members], sizes, queries, weights, self._squared)
        by_sample = np.argsort(members, kind="stable")
        codes = parts[::-1].take(by_sample, axis=2)
        if len(members) > len(self.atoms):
            firsts = np.searchsorted(members[by_sample], np.arange(len(self.atoms)))
            codes = np.add.reduceat(codes, firsts, axis=2)
        return self._hand_over(
            Solution.of(codes, gaps[::-1]),
            lambda k, q: self._reference.scaled(queries[[q]], term, lams[[k]]),
        )

    def _along_path(
        self, atoms: np.ndarray, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray
    ) -> Solution | None:
        """All steps in one kernel call, or None where no kernel fits them."""
        if self.loss == "l1":
            return Solution.of(*solve_l1_loss(atoms, queries, l1, l2))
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
