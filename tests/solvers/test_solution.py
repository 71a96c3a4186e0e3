"""A duality gap is an upper bound on a code's distance from the optimum."""

import numpy as np
import pytest
from support.solvers import CONVEX_PENALTIES, CvxpyOracle, call_helper, each_loss, random_problem

from sgr_cli.penalties import Lasso
from sgr_cli.solvers.coder import Coder
from sgr_cli.solvers.solution import norm_gap, weighted_gap

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@each_loss
def test_norm_gap_bounds_the_suboptimality(loss):
    samples, labels, queries = random_problem()
    query, lam, oracle = queries[0], 0.2, CvxpyOracle("lasso", loss, samples, labels)
    best = Coder(samples, Lasso(), loss).solve(queries, [lam]).codes[0, 0]
    for size in (1e-5, 1e-3, 0.1):
        code = best + size * np.random.default_rng(0).normal(size=12)
        residual = query - code @ samples
        penalty, dual_norm = lam * np.abs(code).sum(), np.abs(samples @ residual).max() / lam
        gap = call_helper(
            norm_gap, query, residual, penalty, residual, dual_norm, loss == "squared"
        )
        assert gap >= 1 - 1 / (1 + oracle.suboptimality(query, lam, code)) > 1e-6


@each_loss
@pytest.mark.parametrize("name", ["lasso", "elastic_net"])
def test_weighted_gap_bounds_the_suboptimality(name, loss):
    samples, labels, queries = random_problem()
    query, oracle = queries[0], CvxpyOracle(name, loss, samples, labels)
    best = Coder(samples, CONVEX_PENALTIES[name], loss).solve(queries, [0.2]).codes[0, 0]
    weights = np.full(12, 0.2), np.full(12, 0.8 * (name == "elastic_net"))
    for size in (1e-3, 0.1):
        code = best + size * np.random.default_rng(0).normal(size=12)
        r = query - code @ samples
        gap = weighted_gap(query, r, code, *weights, r, samples @ r, 2.0, loss == "squared")
        assert gap >= 1 - 1 / (1 + oracle.suboptimality(query, 0.2, code)) > 1e-6
