"""What a `Coder` guarantees, whichever algorithm it uses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.solvers import CONVEX_PENALTIES, GRID, each_loss, each_penalty, random_problem

from sgr_cli.penalties import GroupLasso, Lasso
from sgr_cli.solvers import reference
from sgr_cli.solvers.coder import Coder

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@each_loss
@each_penalty
@given(seed=st.integers(0, 10**6))
def test_the_code_is_zero_above_lambda_max_and_not_below(name, loss, seed):
    samples, labels, queries = random_problem(seed)
    query = 0.2 * queries[:1]  # short, so that the elastic net's λ stays below 1
    correlations = samples @ query[0] * (2 if loss == "squared" else 1 / 0.2)
    groups = labels if name == "group_lasso" else np.arange(len(labels))
    largest = np.sqrt(np.bincount(groups, correlations**2).max())
    lams = [0.99 * largest, min(1.001 * largest, (1 + largest) / 2) if largest < 1 else 2 * largest]
    solution = Coder(samples, CONVEX_PENALTIES[name], loss, "fast", labels).solve(query, lams)
    assert solution.certified.all()
    assert solution.codes.any(axis=(1, 2)).tolist() == [True, False]


@each_loss
def test_singleton_groups_give_the_lasso(loss):
    samples, _, queries = random_problem()
    grouped = Coder(samples, GroupLasso(), loss, labels=np.arange(12)).solve(queries, GRID)
    plain = Coder(samples, Lasso(), loss).solve(queries, GRID)
    assert grouped.codes == pytest.approx(plain.codes, abs=1e-3)


@each_loss
@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
def test_identical_samples_share_their_lasso_weight(solver, loss):
    samples, _, queries = random_problem(n_samples=5)
    alone = Coder(samples, Lasso(), loss, solver).solve(queries, [0.05]).codes
    rows = np.array([0, 1, 2, 0, 3, 4, 0, 2])
    shared = Coder(samples[rows], Lasso(), loss, solver).solve(queries, [0.05]).codes
    assert shared == pytest.approx((alone / np.bincount(rows))[..., rows], abs=1e-4)


@each_loss
@each_penalty
def test_a_code_does_not_depend_on_the_batch_or_on_the_order_of_the_grid(name, loss):
    samples, labels, queries = random_problem(n_samples=30, n_queries=20)
    coder = Coder(samples, CONVEX_PENALTIES[name], loss, "fast", labels)
    together = coder.solve(queries, GRID).codes
    alone = np.hstack([coder.solve(query[None], GRID[::-1]).codes for query in queries])
    assert alone[::-1] == pytest.approx(together, abs=1e-7)


def test_a_solve_that_cvxpy_cannot_finish_is_not_certified(monkeypatch):
    samples, _, queries = random_problem()
    monkeypatch.setattr(reference, "_ATTEMPTS", [{"max_iter": 3}])
    assert not Coder(samples, Lasso(), solver="cvxpy").solve(queries, [0.1]).certified.any()
