"""One interface to all solvers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sgr_cli.common.errors import check_choice
from sgr_cli.penalties import L0, Penalty, SeparablePenalty, SquaredRidge
from sgr_cli.penalties.terms import Term, WeightedL1
from sgr_cli.solvers.fast import Fast
from sgr_cli.solvers.greedy import solve_l0
from sgr_cli.solvers.majorise import solve_separable
from sgr_cli.solvers.ranges import reduce_to_span
from sgr_cli.solvers.solution import Solution

if TYPE_CHECKING:
    from sgr_cli.solvers.reference import Reference

SOLVERS = ("fast", "cvxpy")


class Coder:
    """Codes queries by one dictionary of samples (rows), under one penalty and loss.

    >>> from sgr_cli.penalties import Lasso
    >>> Coder(np.eye(2), Lasso()).solve(np.array([[0.8, 0.1]]), [0.4]).codes.round(6)
    array([[[0.6, 0. ]]])
    """

    def __init__(
        self,
        samples: np.ndarray,
        penalty: Penalty,
        loss: str = "squared",
        solver: str = "fast",
        labels: np.ndarray | None = None,
    ) -> None:
        check_choice("solver", solver, SOLVERS)
        self.samples, self.penalty, self.loss = samples, penalty, loss
        self._term = None if penalty.uses_query else penalty.term(samples, labels, None)

        # Wide data gets smaller in its own span, which ridge regression's closed form does not
        # need. The l2 kernels need full rank.
        is_closed = solver == "fast" and isinstance(penalty, SquaredRidge)
        wide = samples.shape[1] > len(samples) + 1 and not is_closed
        self._span, atoms = None, samples
        if (loss == "squared" and wide) or loss == "l2":
            self._span, atoms = reduce_to_span(samples)

        self._solver: Fast | Reference
        if solver == "fast":
            self._solver = Fast(atoms, loss)
        else:
            from sgr_cli.solvers import reference

            self._solver = reference.Reference(atoms, loss)

    def solve(self, queries: np.ndarray, lams: Sequence[float]) -> Solution:
        """Codes for queries (n_queries, n_dims) at every λ, in the order given."""
        for lam in lams:
            self.penalty.check(lam, self.loss)
        rising, positions = np.unique(np.asarray(lams, dtype=float), return_inverse=True)
        reduced = queries if self._span is None else self._span.reduce(queries)
        reduced = np.ascontiguousarray(reduced, float)
        if self.penalty.uses_query:
            solution = Solution.zeros(len(rising), len(queries), len(self.samples))
            for index, query in enumerate(queries):
                term = self.penalty.term(self.samples, None, query)
                solution[:, [index]] = self._solve(term, reduced[[index]], rising)
        else:
            solution = self._solve(self._term, reduced, rising)
        return solution if np.array_equal(rising, lams) else solution[positions]

    @cached_property
    def _twins(self) -> list[list[int]]:
        """The row numbers of each set of two or more identical samples."""
        _, peak, counts = np.unique(
            self.samples.max(axis=1), return_inverse=True, return_counts=True
        )
        rows = defaultdict(list)
        for number in np.flatnonzero(counts[peak] > 1):  # twins share their largest entry
            rows[(self.samples[number] + 0.0).tobytes()].append(int(number))  # −0 becomes 0
        return [twins for twins in rows.values() if len(twins) > 1]

    def _solve(self, term: Term | None, queries: np.ndarray, lams: np.ndarray) -> Solution:
        if isinstance(term, WeightedL1):
            l1 = np.outer(lams, term.weights)
            solution = self._solver.weighted(queries, l1, np.zeros_like(l1))
            # A lasso may divide a weight among identical samples in any way, and rounding would
            # choose whose label counts. Their mean keeps the objective from rising.
            for rows in self._twins:
                solution.codes[..., rows] = solution.codes[..., rows].mean(axis=-1, keepdims=True)
            return solution
        if term is not None:
            return self._solver.scaled(queries, term, lams)
        if isinstance(self.penalty, L0):
            return solve_l0(self._solver.atoms, queries, lams, self.loss)
        assert isinstance(self.penalty, SeparablePenalty)
        return solve_separable(self._solver, self.penalty, queries, lams)
