"""HiGHS and Clarabel on ‖y − Aw‖₁ + l1·‖w‖₁ + l2·‖w‖², in its primal and its dual form.

A peer takes a programme, a tolerance and a time limit for all queries, does the set-up that is left
out of its time, and returns a function from a query to its code.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import clarabel
import highspy
import numpy as np
from peers import ELASTIC_NET, LASSO
from scipy import sparse

SolveOne = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Programme:
    """Minimise costs·x + ½ Σ curvatures·x², with x in ±bounds or above 0, and matrix·x in ±slack.

    In the primal, the query is added to the first rows' bounds, and the code is the start of x. In
    the dual, it is taken from the first costs, and the code is the rows' multipliers.
    """

    is_dual: bool
    matrix: sparse.csc_array
    slack: float
    lower: np.ndarray
    upper: np.ndarray
    costs: np.ndarray
    curvatures: np.ndarray
    n_samples: int

    def with_query(self, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the costs, and the middle of each row's range."""
        costs, middles = self.costs.copy(), np.zeros(self.matrix.shape[0])
        if self.is_dual:
            costs[: len(query)] = -query
        else:
            middles[: len(query)] = query
        return costs, middles


def primal(samples: np.ndarray, l1: float, l2: float) -> Programme:
    """Return the primal: x is w, then the positive and negative parts of the residual and of w."""
    n, m = samples.shape
    parts = sparse.eye_array(m + n)
    matrix = sparse.hstack([sparse.vstack([samples.T, -sparse.eye_array(n)]), parts, -parts])
    is_code, weights = np.arange(matrix.shape[1]) < n, np.r_[np.ones(m), np.full(n, l1)]
    lower, upper = np.where(is_code, -np.inf, 0.0), np.full(len(is_code), np.inf)
    costs = np.r_[np.zeros(n), weights, weights]
    return Programme(False, matrix.tocsc(), 0.0, lower, upper, costs, 2.0 * l2 * is_code, n)


def dual(samples: np.ndarray, l1: float, l2: float) -> Programme:
    """Return the dual: x is u with ‖u‖∞ ≤ 1 and, for an elastic net, Aᵀu's excess over ±l1."""
    n, m = samples.shape
    matrix, upper, curvatures = sparse.csc_array(samples), np.ones(m), np.zeros(m)
    if l2:
        matrix = sparse.hstack([matrix, -sparse.eye_array(n)], "csc")
        upper, curvatures = np.r_[upper, np.full(n, np.inf)], np.r_[curvatures, [0.5 / l2] * n]
    return Programme(True, matrix, l1, -upper, upper, np.zeros(len(upper)), curvatures, n)


def _highs(
    warm: bool, options: dict, programme: Programme, tolerance: float, seconds: float
) -> SolveOne:
    highs, matrix = highspy.Highs(), programme.matrix
    settings = {"output_flag": False, "threads": 1, "ipm_optimality_tolerance": tolerance}
    for name, value in (settings | {"time_limit": seconds} | options).items():
        highs.setOptionValue(name, value)
    rows, columns = (np.arange(count, dtype=np.int32) for count in matrix.shape)
    highs.addVars(len(columns), programme.lower, programme.upper)
    by_row, slack = matrix.tocsr(), np.full(len(rows), programme.slack)
    highs.addRows(len(rows), -slack, slack, matrix.nnz, by_row.indptr, by_row.indices, by_row.data)
    if programme.curvatures.any():
        square = sparse.diags_array(programme.curvatures).tocsc()
        highs.passHessian(len(columns), square.nnz, 1, square.indptr, square.indices, square.data)

    def solve(query: np.ndarray) -> np.ndarray:
        costs, middles = programme.with_query(query)
        highs.changeColsCost(len(columns), columns, costs)
        highs.changeRowsBounds(len(rows), rows, middles - slack, middles + slack)
        if not warm:
            highs.clearSolver()
        highs.run()
        found = highs.getSolution()
        code = -np.array(found.row_dual) if programme.is_dual else np.array(found.col_value)
        return np.resize(code, programme.n_samples)

    return solve


def _clarabel(programme: Programme, tolerance: float, seconds: float) -> SolveOne:
    """A row with a range gets a variable of its own, so that the dense matrix appears once."""
    matrix, lower, upper = programme.matrix, programme.lower, programme.upper
    n_rows = matrix.shape[0]
    if programme.is_dual:
        matrix = sparse.hstack([matrix, -sparse.eye_array(n_rows)])
        upper = np.r_[upper, np.full(n_rows, programme.slack)]
        lower = -upper
    added, identity = (0, len(upper) - len(programme.upper)), sparse.eye_array(len(upper)).tocsr()
    above, below = np.isfinite(upper), np.isfinite(lower)
    stacked = sparse.vstack([matrix, identity[above], -identity[below]], "csc")
    square = sparse.diags_array(np.pad(programme.curvatures, added)).tocsc()
    cones = [clarabel.ZeroConeT(n_rows), clarabel.NonnegativeConeT(stacked.shape[0] - n_rows)]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.time_limit = False, 1, seconds
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
    right = np.r_[np.zeros(n_rows), upper[above], -lower[below]]
    solver = clarabel.DefaultSolver(square, np.zeros(len(upper)), stacked, right, cones, settings)

    def solve(query: np.ndarray) -> np.ndarray:
        costs, right[:n_rows] = programme.with_query(query)
        solver.update(q=np.pad(costs, added), b=right)
        found = solver.solve()
        return np.array(found.z if programme.is_dual else found.x)[: programme.n_samples]

    return solve


@dataclass(frozen=True)
class L1Peer:
    name: str
    prepare: Callable[[Programme, float, float], SolveOne]
    problems: tuple[str, ...]
    tolerances: tuple[float, ...] = (1e-8,)  # to try in turn


FORMS = {"dual": dual, "primal": primal}
_LOOSEST_FIRST = (1e-6, 1e-7, 1e-8, 1e-9)
_INTERIOR = {"solver": "ipm", "run_crossover": "off"}
# The likely winners come first, since each peer gets only as long as the best before it.
L1_PEERS = (
    L1Peer("HiGHS, simplex", partial(_highs, False, {}), (LASSO,)),
    L1Peer("HiGHS, warm simplex", partial(_highs, True, {}), (LASSO,)),
    L1Peer("HiGHS, warm primal simplex", partial(_highs, True, {"simplex_strategy": 4}), (LASSO,)),
    L1Peer("HiGHS, interior point", partial(_highs, False, _INTERIOR), (LASSO,), _LOOSEST_FIRST),
    L1Peer("Clarabel", _clarabel, (LASSO, ELASTIC_NET), _LOOSEST_FIRST),
    L1Peer("HiGHS, active set", partial(_highs, False, {}), (ELASTIC_NET,)),
)
