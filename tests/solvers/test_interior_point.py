"""The l1 and l∞ losses, against cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.solvers import DEGENERACIES, degenerate_problem, random_problem

from sgr_cli.penalties import Clipped, ElasticNet, GroupLasso, Lasso
from sgr_cli.solvers import interior_point
from sgr_cli.solvers.coder import Coder

LAMBDAS = [0.001, 0.05, 0.3, 1.0]
each_mu2 = pytest.mark.parametrize("mu2", [0, 0.5])
each_loss = pytest.mark.parametrize("loss", ["l1", "linf"])
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def suboptimality(samples, query, l1, l2, code, loss="l1"):
    """Return how far the code's objective is above the optimum, relative to it."""
    w, ones = cp.Variable(len(samples), value=code), np.ones(len(samples))
    data_fit = (cp.norm1 if loss == "l1" else cp.norm_inf)(query - w @ samples)
    cost = data_fit + (l1 * ones) @ cp.abs(w) + (l2 * ones) @ cp.square(w)
    reached, tight = cost.value, dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-12)
    best = cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL, **tight)
    return (reached - best) / max(reached, 1e-5)


def make_coder(samples, mu2, loss="l1"):
    return Coder(samples, ElasticNet(mu2) if mu2 else Lasso(), loss)


@pytest.fixture(params=["all samples", "working set"])
def working_set_mode(request, monkeypatch):
    if request.param == "working set":
        monkeypatch.setattr(interior_point, "_MAX_SAMPLES_AT_ONCE", 0)
        monkeypatch.setattr(interior_point, "_MIN_ADDED", 3)


@each_mu2
@pytest.mark.parametrize("kind", DEGENERACIES)
@each_loss
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), lam=st.sampled_from(LAMBDAS))
def test_codes_are_optimal_on_degenerate_problems(working_set_mode, kind, mu2, loss, seed, lam):
    samples, _, queries = degenerate_problem(kind, seed)
    solution = make_coder(samples, mu2, loss).solve(queries[:4], [lam])
    assert solution.certified.all()
    assert solution.used_fallback.sum() <= (loss == "linf")
    assert abs(suboptimality(samples, queries[0], lam, mu2, solution.codes[0, 0], loss)) < 1e-6


@each_mu2
@pytest.mark.parametrize(("n_samples", "n_features"), [(260, 15), (15, 300), (210, 90)])
@each_loss
def test_codes_are_optimal_on_wide_and_tall_problems(n_samples, n_features, mu2, loss):
    samples, _, queries = random_problem(0, n_samples, n_features, 1)
    solution = make_coder(samples, mu2, loss).solve(queries, [0.01, 1.0])
    assert not solution.used_fallback.any()
    for lam, code in zip([0.01, 1.0], solution.codes[:, 0], strict=True):
        assert abs(suboptimality(samples, queries[0], lam, mu2, code, loss)) < 1e-6


@each_mu2
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_the_code_is_zero_above_lambda_max_and_not_below(working_set_mode, mu2, seed):
    samples, _, queries = random_problem(seed, n_queries=1)
    largest = np.abs(samples @ np.sign(queries[0])).max()
    solution = make_coder(samples, mu2).solve(queries, [0.99 * largest, 1.05 * largest])
    assert not solution.used_fallback.any()
    assert solution.codes.any(axis=(1, 2)).tolist() == [True, False]


@settings(max_examples=20)
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(DEGENERACIES[:4]))
def test_samples_may_have_different_penalty_weights_or_none(working_set_mode, seed, kind):
    samples, _, queries = degenerate_problem(kind.removeprefix("near "), seed)
    l1, l2 = np.random.default_rng(seed).choice([0, 0.1, 2], (2, 1, len(samples)))
    solution = interior_point.solve_interior_point(samples, queries[:1], l1, l2, "l1")
    assert solution.gaps[0, 0] <= 1e-6
    assert suboptimality(samples, queries[0], l1[0], l2[0], solution.codes[0, 0]) < 1e-6


@each_mu2
@pytest.mark.parametrize("n_working_sets", [1, 3])
@each_loss
def test_the_gap_of_an_unfinished_solve_bounds_the_suboptimality(
    n_working_sets, mu2, loss, monkeypatch
):
    samples, _, queries = random_problem(n_samples=210, n_features=30, n_queries=1)
    monkeypatch.setattr(interior_point, "_MAX_WORKING_SETS", n_working_sets)
    lam = 0.3 if loss == "l1" else 0.01
    weights = np.full((1, 210), lam), np.full((1, 210), mu2)
    solution = interior_point.solve_interior_point(samples, queries, *weights, loss)
    assert (
        solution.gaps[0, 0]
        >= suboptimality(samples, queries[0], lam, mu2, solution.codes[0, 0], loss)
        > 1e-6
    )
    assert make_coder(samples, mu2, loss).solve(queries, [lam]).used_fallback.all()


@pytest.mark.parametrize("kind", ["duplicates", "low rank", "query is a sample"])
def test_the_group_lasso_under_the_l1_loss_is_optimal(kind):
    samples, labels, queries = degenerate_problem(kind, 3)
    samples, labels = np.vstack([samples, samples + 0.1]), np.tile(labels, 2)
    samples, queries = samples[:, :4], queries[:2, :4]
    solution = Coder(samples, GroupLasso(), "l1", labels=labels).solve(queries, LAMBDAS)
    assert not solution.used_fallback.any()
    for lam, code in zip(LAMBDAS, solution.codes[:, 0], strict=True):
        w = cp.Variable(len(samples), value=code)
        groups = sum(cp.norm2(w[labels == c]) for c in set(labels))
        cost = cp.norm1(queries[0] - w @ samples) + lam * groups
        assert cost.value <= cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL) * (1 + 1e-5)


def test_a_clipped_code_minimises_its_own_surrogate_on_yale(yale, published_splits):
    (X, _), split, lam = yale, published_splits[0], 0.2
    samples, queries = X[split.train], X[split.test]
    solution = Coder(samples, Clipped(0.1), "l1").solve(queries, [lam])
    assert solution.certified.all()
    assert not solution.used_fallback.any()
    penalised = np.abs(solution.codes[0]) < 0.1
    for q in np.flatnonzero(~penalised.all(axis=1))[[0, 5, 10]]:
        weights = lam * penalised[q], (1 - lam) * penalised[q]
        assert suboptimality(samples, queries[q], *weights, solution.codes[0, q]) < 1e-6
