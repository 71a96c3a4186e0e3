"""Other solvers of ‖y − Aw‖² + penalty(w), each set up as well as we know how.

A peer takes a task and a tolerance, does the set-up that is left out of its time, and returns a
function from queries to codes (n_lambdas, n_queries, n_samples). Gram matrices count as solving,
unless the task brings one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import celer
import cvxpy as cp
import numpy as np
import spams
from skglm import datafits, penalties, solvers
from skglm.utils.data import grp_converter
from sklearn.linear_model import enet_path, lars_path_gram

GRID = np.array([0.2, 0.1, 0.05, 0.01, 0.005, 0.001])
LASSO, ELASTIC_NET, GROUP_LASSO = "lasso", "elastic net", "group lasso"
Solve = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Task:
    """One penalty and dictionary, with its objective written independently of the package."""

    problem: str
    samples: np.ndarray  # rows, sorted by label
    labels: np.ndarray  # counted from 0
    lambdas: np.ndarray = field(default_factory=lambda: GRID)  # falling
    gram: np.ndarray | None = None

    def square_weight(self, lam: Any) -> Any:
        return 1.0 - lam if self.problem == ELASTIC_NET else 0.0

    def gram_matrix(self) -> np.ndarray:
        return self.samples @ self.samples.T if self.gram is None else self.gram

    def zero_codes(self, queries: np.ndarray) -> np.ndarray:
        return np.zeros((len(self.lambdas), len(queries), len(self.samples)))

    def objectives(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        losses = np.square(queries - codes @ self.samples).sum(axis=2)
        lams = self.lambdas[:, None]
        squares = self.square_weight(lams) * np.square(codes).sum(axis=2)
        return losses + lams * self._magnitudes(codes).sum(axis=2) + squares

    def lower_bounds(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the dual objectives at u = 2r, which lie below the optima for any codes."""
        u, lams = 2 * (queries - codes @ self.samples), self.lambdas[:, None, None]
        correlations = self._magnitudes(u @ self.samples.T)
        if self.problem == ELASTIC_NET:
            conjugates = (np.maximum(correlations - lams, 0) ** 2 / (4 * (1 - lams))).sum(axis=2)
        else:
            u, conjugates = u / np.maximum(correlations.max(axis=2, keepdims=True) / lams, 1), 0
        return (u * (queries - u / 4)).sum(axis=2) - conjugates

    def _magnitudes(self, vectors: np.ndarray) -> np.ndarray:
        if self.problem == GROUP_LASSO:
            return np.sqrt(vectors**2 @ np.eye(self.labels.max() + 1)[self.labels])
        return np.abs(vectors)


def _cvxpy(solver: str, tolerances: tuple[str, ...], task: Task, tolerance: float) -> Solve:
    """Parametrised, compiled before the timing, and warm-started where the solver can be."""
    n, m = task.samples.shape
    code, query = cp.Variable(n), cp.Parameter(m, value=np.zeros(m))
    l1, l2 = cp.Parameter(nonneg=True, value=1.0), cp.Parameter(nonneg=True, value=1.0)
    if task.problem == GROUP_LASSO:
        penalty = l1 * sum(cp.norm(code[task.labels == label]) for label in np.unique(task.labels))
    else:
        penalty = l1 * cp.norm1(code)
    if task.problem == ELASTIC_NET:
        penalty += l2 * cp.sum_squares(code)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(query - task.samples.T @ code) + penalty))
    options = dict.fromkeys(tolerances, tolerance)
    if solver == cp.CLARABEL:
        options["max_threads"] = 1
    problem.get_problem_data(solver)

    def solve(queries: np.ndarray) -> np.ndarray:
        codes = task.zero_codes(queries)
        for q, query.value in enumerate(queries):
            for k, lam in enumerate(task.lambdas):
                l1.value, l2.value = lam, task.square_weight(lam)
                problem.solve(solver, warm_start=bool(q or k), **options)
                codes[k, q] = code.value
        return codes

    return solve


def _sklearn_descent(use_gram: bool, task: Task, tolerance: float) -> Solve:
    """Coordinate descent, warm-started, without input checks. All queries share the Gram matrix."""
    columns, m = task.samples.T, task.samples.shape[1]

    def solve(queries: np.ndarray) -> np.ndarray:
        codes, gram = task.zero_codes(queries), task.samples @ columns if use_gram else False
        for q, (query, products) in enumerate(zip(queries, queries @ columns, strict=True)):
            for k, lam in enumerate(task.lambdas):
                total = lam / 2 + task.square_weight(lam)
                codes[k, q] = enet_path.__wrapped__(  # skips the validation of parameters
                    columns,
                    query,
                    l1_ratio=lam / 2 / total,
                    alphas=np.array([total / m]),
                    precompute=gram,
                    Xy=products,
                    coef_init=codes[k - 1, q].copy(),
                    check_input=False,
                    copy_X=False,
                    tol=tolerance,
                    max_iter=100_000,
                )[1][:, 0]
        return codes

    return solve


def _read_path(task: Task, levels: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the codes at each λ of a piecewise linear path, whose knots are at `levels`."""
    positions = np.interp(-task.lambdas / 2, -levels, np.arange(len(levels)))
    before = np.minimum(positions.astype(int), len(levels) - 2)
    shares = (positions - before)[:, None]
    return (1 - shares) * knots[before] + shares * knots[before + 1]


def _sklearn_lars(task: Task, _: float) -> Solve:
    """One LARS path a query, on a shared Gram matrix."""

    def solve(queries: np.ndarray) -> np.ndarray:
        codes, gram = task.zero_codes(queries), task.samples @ task.samples.T
        for q, products in enumerate(queries @ task.samples.T):
            # It stops within 1e-7 of alpha_min, so the true n_samples would shrink that too far.
            levels, _, knots = lars_path_gram(
                products, gram, n_samples=1, alpha_min=task.lambdas[-1] / 2, method="lasso"
            )
            codes[:, q] = _read_path(task, levels, knots.T)
        return codes

    return solve


def _skglm(task: Task, tolerance: float) -> Solve:
    """Working sets and Anderson acceleration, warm-started, called below the estimators."""
    columns, (n, m) = task.samples.T, task.samples.shape
    settings = {"tol": tolerance / m, "fit_intercept": False, "max_iter": 1000}
    if task.problem == GROUP_LASSO:
        sizes = np.bincount(task.labels).tolist()
        members, starts = grp_converter(sizes, n)
        solver, datafit = solvers.GroupBCD(**settings), datafits.QuadraticGroup(starts, members)
        weights = np.ones(len(sizes))
        steps = [
            penalties.WeightedGroupL2(x / 2 / m, weights, starts, members) for x in task.lambdas
        ]
    else:
        solver, datafit = solvers.AndersonCD(**settings), datafits.Quadratic()
        totals = [(lam / 2, lam / 2 + task.square_weight(lam)) for lam in task.lambdas]
        steps = [penalties.L1_plus_L2(total / m, l1 / total) for l1, total in totals]

    def solve(queries: np.ndarray) -> np.ndarray:
        codes = task.zero_codes(queries)
        for q, query in enumerate(queries):
            for k, penalty in enumerate(steps):
                start = codes[k - 1, q].copy()
                codes[k, q] = solver.solve(
                    columns, query, datafit, penalty, start, columns @ start, run_checks=False
                )[0]
        return codes

    solve(task.samples[:1] / 100)  # compiles
    return solve


def _celer(task: Task, tolerance: float) -> Solve:
    """Working sets and dual extrapolation, warm-started along λ."""
    columns, grouped = task.samples.T, task.problem == GROUP_LASSO
    settings = {"groups": np.bincount(task.labels).tolist()} if grouped else {}

    def solve(queries: np.ndarray) -> np.ndarray:
        codes, alphas = task.zero_codes(queries), task.lambdas / 2 / len(columns)
        for q, query in enumerate(queries):
            name = "grouplasso" if grouped else "lasso"
            found = celer.celer_path(
                columns, query, name, alphas=alphas, tol=tolerance, max_iter=100, **settings
            )
            codes[:, q] = found[1].T
        return codes

    return solve


def _spams_batch(task: Task, _: float) -> Solve:
    """LARS for all queries at once, on a shared Gram matrix, once for each λ."""

    def solve(queries: np.ndarray) -> np.ndarray:
        codes = task.zero_codes(queries)
        gram, products = task.gram_matrix().T, (queries @ task.samples.T).T
        diagonal = gram.diagonal().copy()
        if task.problem == ELASTIC_NET:  # SPAMS allows as many non-zeros as a query has entries
            queries = np.pad(queries, [(0, 0), (0, max(len(gram) - queries.shape[1], 0))])
        for k, lam in enumerate(task.lambdas):
            if task.problem == ELASTIC_NET:  # `lambda2` needs D, not Q
                np.fill_diagonal(gram, diagonal + task.square_weight(lam))
            found = spams.lasso(queries.T, Q=gram, q=products, lambda1=lam / 2, numThreads=1)
            codes[k] = found.T.toarray()
        return codes

    return solve


def _spams_path(task: Task, _: float) -> Solve:
    """One LARS path a query, which passes every λ."""
    longest = 3 * min(task.samples.shape)

    def solve(queries: np.ndarray) -> np.ndarray:
        codes = task.zero_codes(queries)
        gram, products = task.gram_matrix(), queries @ task.samples.T
        for q in range(len(queries)):
            knots = spams.lasso(
                queries[q : q + 1].T,
                Q=gram.T,
                q=products[q : q + 1].T,
                lambda1=task.lambdas[-1] / 2,
                return_reg_path=True,
                max_length_path=longest,
                numThreads=1,
            )[1].T
            largest = np.abs(knots).argmax(axis=1)
            levels = np.abs(products[q, largest] - np.einsum("ij,ij->i", gram[largest], knots))
            levels[0] = np.abs(products[q]).max()
            used = np.flatnonzero(knots.any(axis=1))[-1] + 1
            codes[:, q] = _read_path(task, levels[:used], knots[:used])
        return codes

    return solve


def _spams_fista(task: Task, tolerance: float) -> Solve:
    """FISTA for all queries at once, warm-started along λ."""
    grouped = task.problem == GROUP_LASSO
    settings = {"regul": "group-lasso-l2" if grouped else "elastic-net", "loss": "square"}
    groups = {"groups": task.labels.astype(np.int32) + 1} if grouped else {}

    def solve(queries: np.ndarray) -> np.ndarray:
        codes = task.zero_codes(queries)
        for k, lam in enumerate(task.lambdas):
            codes[k] = spams.fistaFlat(
                queries.T,
                task.samples.T,
                codes[k - 1].T,
                lambda1=lam / 2,
                lambda2=task.square_weight(lam),
                tol=tolerance,
                max_it=20_000,
                it0=10,
                compute_gram=len(task.samples) < 3 * queries.shape[1],
                numThreads=1,
                **settings,
                **groups,
            ).T
        return codes

    return solve


@dataclass(frozen=True)
class Peer:
    """Another library's solver, and the problems that it takes."""

    name: str
    prepare: Callable[[Task, float], Solve]
    problems: tuple[str, ...]
    first_tolerance: float | None  # where the search for the loosest starts; None if it is exact


_CLARABEL = partial(_cvxpy, cp.CLARABEL, ("tol_gap_abs", "tol_gap_rel", "tol_feas"))
_FIRST_ORDER = ("eps_abs", "eps_rel")
_ALL, _UNGROUPED = (LASSO, ELASTIC_NET, GROUP_LASSO), (LASSO, ELASTIC_NET)
# The likely winners come first, which lets the search give up on slow peers early.
PEERS = (
    Peer("SPAMS, LARS batch", _spams_batch, _UNGROUPED, None),
    Peer("SPAMS, LARS path", _spams_path, (LASSO,), None),
    Peer("cvxpy, SCS", partial(_cvxpy, cp.SCS, _FIRST_ORDER), (GROUP_LASSO,), 1e-7),
    Peer("SPAMS, FISTA", _spams_fista, (ELASTIC_NET, GROUP_LASSO), 1e-4),
    Peer("scikit-learn, LARS", _sklearn_lars, (LASSO,), None),
    Peer("scikit-learn, descent", partial(_sklearn_descent, False), _UNGROUPED, 1e-4),
    Peer("scikit-learn, Gram descent", partial(_sklearn_descent, True), _UNGROUPED, 1e-4),
    Peer("celer", _celer, (LASSO, GROUP_LASSO), 1e-5),
    Peer("skglm", _skglm, _ALL, 1e-5),
    Peer("cvxpy, Clarabel", _CLARABEL, _ALL, 1e-8),
    Peer("cvxpy, OSQP", partial(_cvxpy, cp.OSQP, _FIRST_ORDER), _UNGROUPED, 1e-6),
)
