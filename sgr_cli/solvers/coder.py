"""The entry point to all solvers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from sgr_cli.common.errors import check_choice
from sgr_cli.penalties import L0, Penalty, SeparablePenalty, SquaredRidge
from sgr_cli.penalties.terms import ConvexTerm, WeightedL1
from sgr_cli.solvers.base import ConvexSolver
from sgr_cli.solvers.fast import FastSolver, reference_solver
from sgr_cli.solvers.greedy import solve_l0
from sgr_cli.solvers.majorisation import solve_separable
from sgr_cli.solvers.solution import Solution
from sgr_cli.solvers.span import reduce_to_span

SOLVERS: dict[str, Callable[..., ConvexSolver]] = {"fast": FastSolver, "cvxpy": reference_solver}


class Coder:
    """A sparse coder for one dictionary of samples (rows), one penalty and one loss.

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
        self._term = None if penalty.uses_query else penalty.convex_term(samples, labels, None)

        # Samples with many features get shorter in a basis of their own span, which ridge
        # regression's closed form does not need. The kernels for the l2 loss need full rank.
        has_closed_form = solver == "fast" and isinstance(penalty, SquaredRidge)
        is_wide = samples.shape[1] > len(samples) + 1
        self._span, atoms = None, samples
        if loss == "l2" or (loss == "squared" and is_wide and not has_closed_form):
            self._span, atoms = reduce_to_span(samples)
        self._solver = SOLVERS[solver](atoms, loss)

    def solve(self, queries: np.ndarray, lams: Sequence[float]) -> Solution:
        """Return codes of shape (n_lambdas, n_queries, n_samples), with λ in the order given."""
        for lam in lams:
            self.penalty.check(lam, self.loss)
        sorted_lams, positions = np.unique(np.asarray(lams, dtype=float), return_inverse=True)
        reduced = queries if self._span is None else self._span.reduce(queries)
        reduced = np.ascontiguousarray(reduced, float)
        if self.penalty.uses_query:
            solution = Solution.zeros(len(sorted_lams), len(queries), len(self.samples))
            for q, query in enumerate(queries):
                term = self.penalty.convex_term(self.samples, None, query)
                solution[:, [q]] = self._dispatch(term, reduced[[q]], sorted_lams)
        else:
            solution = self._dispatch(self._term, reduced, sorted_lams)
        return solution if np.array_equal(sorted_lams, lams) else solution[positions]

    def _dispatch(self, term: ConvexTerm | None, queries: np.ndarray, lams: np.ndarray) -> Solution:
        """Solve by the route that suits the kind of penalty, for λ in increasing order."""
        if isinstance(term, WeightedL1):
            l1 = np.outer(lams, term.weights)
            solution = self._solver.solve_weighted(queries, l1, np.zeros_like(l1))
            # A lasso may divide a weight among duplicates in any way, so rounding would choose
            # whose label counts. Sharing it equally does not raise the objective.
            for rows in self._duplicates:
                solution.codes[..., rows] = solution.codes[..., rows].mean(axis=-1, keepdims=True)
            return solution
        if term is not None:
            return self._solver.solve_term(queries, term, lams)
        if isinstance(self.penalty, L0):
            return solve_l0(self._solver.atoms, queries, lams, self.loss)
        assert isinstance(self.penalty, SeparablePenalty)
        return solve_separable(self._solver, self.penalty, queries, lams)

    @cached_property
    def _duplicates(self) -> list[list[int]]:
        """The row numbers of each set of two or more identical samples."""
        # Duplicates have the same largest entry, which rules out most rows cheaply.
        maxima = self.samples.max(axis=1)
        _, positions, counts = np.unique(maxima, return_inverse=True, return_counts=True)
        rows_by_bytes = defaultdict(list)
        for row in np.flatnonzero(counts[positions] > 1):
            rows_by_bytes[(self.samples[row] + 0.0).tobytes()].append(int(row))  # −0 becomes 0
        return [rows for rows in rows_by_bytes.values() if len(rows) > 1]


def certified_code(
    samples: np.ndarray,
    query: np.ndarray,
    penalty: Penalty,
    lam: float,
    loss: str = "squared",
    labels: np.ndarray | None = None,
) -> np.ndarray:
    """Return the code of one query, or raise ArithmeticError if it cannot be certified."""
    solution = Coder(samples, penalty, loss, labels=labels).solve(query[None], [lam])
    if not solution.certified.all():
        raise ArithmeticError(
            f"The solver could not certify a code at lambda = {lam:g}. Scale the data nearer to 1."
        )
    return solution.codes[0, 0]
