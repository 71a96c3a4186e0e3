"""Small coding problems, and independent checks of a code, for the tests of the solvers."""

from dataclasses import dataclass

import cvxpy as cp
import numba
import numpy as np
import pytest

from sgr_cli.common.rows import unit_rows
from sgr_cli.penalties import ElasticNet, GroupLasso, Lasso, SeparablePenalty

GRID = [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
CONVEX_PENALTIES = {"lasso": Lasso(), "elastic_net": ElasticNet(), "group_lasso": GroupLasso()}
DEGENERACIES = [
    "duplicates",
    "near duplicates",
    "low rank",
    "wide",
    "query is a sample",
    "singletons",
]
each_penalty = pytest.mark.parametrize("name", CONVEX_PENALTIES)
each_loss = pytest.mark.parametrize("loss", ["squared", "l2"])


@numba.njit
def call_helper(helper, *arguments):
    """Call a numba helper, which only compiled code may do."""
    return helper(*arguments)


class CvxpyOracle:
    """The problem in plain cvxpy, solved to a tight tolerance, with no reduction of the samples."""

    def __init__(self, name, loss, samples, labels):
        self.code = w = cp.Variable(len(samples))
        self.query, self.lam = cp.Parameter(samples.shape[1]), cp.Parameter(nonneg=True)
        self.mu2 = cp.Parameter(nonneg=True)
        penalty = {
            "lasso": self.lam * cp.norm1(w),
            "elastic_net": self.lam * cp.norm1(w) + self.mu2 * cp.sum_squares(w),
            "group_lasso": self.lam * sum(cp.norm2(w[labels == c]) for c in set(labels)),
        }[name]
        data_fit = (cp.sum_squares if loss == "squared" else cp.norm2)(self.query - samples.T @ w)
        self.problem = cp.Problem(cp.Minimize(data_fit + penalty))

    def suboptimality(self, query, lam, code):
        """Return how far the code's objective is above the optimum, relative to it."""
        self.query.value, self.lam.value, self.mu2.value = query, lam, abs(1 - lam)
        self.code.value = code
        reached = self.problem.objective.value
        tolerances = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-12)
        self.problem.solve(
            cp.CLARABEL, warm_start=False, static_regularization_constant=1e-7, **tolerances
        )
        return reached / self.problem.objective.value - 1


def random_problem(seed=0, n_samples=12, n_features=7, n_queries=3):
    """Return unit-norm samples, their labels from three classes, and unit-norm queries."""
    rng = np.random.default_rng(seed)
    rows = unit_rows(rng.normal(size=(n_samples + n_queries, n_features)))
    return rows[:n_samples], np.arange(n_samples) % 3, rows[n_samples:]


def degenerate_problem(kind, seed):
    """Return samples, labels and queries that have one of the `DEGENERACIES`."""
    rng = np.random.default_rng(seed)
    n, m = rng.integers(4, 20), rng.integers(2, 14)
    if kind == "wide":
        m = n + rng.integers(1, 30)
    samples, queries = rng.normal(size=(n, m)), rng.normal(size=(16, m))
    samples += rng.choice([0, 3]) * rng.normal(size=m)  # as correlated as faces are
    labels = np.arange(n) if kind == "singletons" else rng.integers(0, 3, n)
    copies = rng.integers(0, n // 2, n - n // 2)
    if kind == "duplicates":
        samples[n // 2 :] = samples[copies]
    if kind == "near duplicates":
        samples[n // 2 :] = samples[copies] + 10 ** rng.uniform(-12, -3) * samples[n // 2 :]
    if kind == "low rank":
        rank = rng.integers(1, min(n, m))
        samples = rng.normal(size=(n, rank)) @ samples[:rank]
    if kind == "query is a sample":
        queries = samples[rng.integers(0, n, 16)]
    return unit_rows(samples), labels, unit_rows(queries)


def problem_with_duplicates():
    """Return a problem with duplicate and zero samples, and queries that are a sample and zero."""
    samples, labels, queries = random_problem(n_samples=300, n_features=40, n_queries=6)
    samples[:20], samples[20] = samples[100:120], 0.0
    queries[0], queries[1] = samples[0], 0.0
    return samples, labels, queries


def stationarity_error(samples, query, code, lam, clip, loss):
    """Return the largest violation of the KKT conditions under SGRC's penalty."""
    residual, m = query - code @ samples, np.abs(code)
    correlations = samples @ residual * (2 if loss == "squared" else 1 / np.linalg.norm(residual))
    slopes = np.where(m >= clip, 0.0, lam * np.sign(code) + 2 * (1 - lam) * code)
    return np.where(m < 1e-6, np.abs(correlations) - lam, np.abs(correlations - slopes)).max()


@dataclass
class CustomPenalty(SeparablePenalty):
    """λ times a profile that is given as a function, with its derivative."""

    value: object
    derivative: object

    def profile(self, m, lam):
        return lam * self.value(m)

    def slope(self, m, lam):
        return lam * self.derivative(m)
