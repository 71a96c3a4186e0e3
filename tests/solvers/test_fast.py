"""The algorithms that take one query at a time, against cvxpy."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.solvers import (
    CONVEX_PENALTIES,
    DEGENERACIES,
    GRID,
    CvxpyOracle,
    degenerate_problem,
    each_loss,
    each_penalty,
    random_problem,
)

from sgr_cli import load_dataset
from sgr_cli.common.rows import unit_rows
from sgr_cli.features import FeaturePipeline
from sgr_cli.penalties import ElasticNet
from sgr_cli.solvers import fast, group_newton, homotopy, semismooth_newton
from sgr_cli.solvers.coder import Coder
from sgr_cli.solvers.semismooth_newton import guess_signs

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@each_loss
@each_penalty
def test_codes_are_optimal_on_yale(name, loss, yale, published_splits):
    (X, y), split = yale, published_splits[0]
    samples, labels, queries = X[split.train], y[split.train], X[split.test]
    solution = Coder(samples, CONVEX_PENALTIES[name], loss, "fast", labels).solve(queries, GRID)
    assert solution.certified.all()
    assert solution.used_fallback.mean() < 0.01
    oracle = CvxpyOracle(name, loss, samples, labels)
    for q in range(0, len(queries), 2):
        k = q // 2 % len(GRID)
        assert abs(oracle.suboptimality(queries[q], GRID[k], solution.codes[k, q])) < 1e-6


@each_loss
@each_penalty
@pytest.mark.parametrize("kind", DEGENERACIES)
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), k=st.integers(0, 5), batch=st.sampled_from([1, 16]))
def test_codes_are_optimal_on_degenerate_problems(kind, name, loss, seed, k, batch):
    samples, labels, queries = degenerate_problem(kind, seed)
    solution = Coder(samples, CONVEX_PENALTIES[name], loss, "fast", labels).solve(
        queries[:batch], GRID
    )
    assert solution.certified.all()
    excess = CvxpyOracle(name, loss, samples, labels).suboptimality(
        queries[0], GRID[k], solution.codes[k, 0]
    )
    assert abs(excess) < 1e-6


@each_loss
@each_penalty
@pytest.mark.parametrize("kind", DEGENERACIES)
def test_degenerate_problems_rarely_fall_back_on_cvxpy(kind, name, loss):
    """Otherwise the test above could pass on cvxpy alone."""
    problems = [degenerate_problem(kind, seed) for seed in range(10)]
    used_fallback = [
        Coder(samples, CONVEX_PENALTIES[name], loss, "fast", labels)
        .solve(queries, GRID)
        .used_fallback
        for samples, labels, queries in problems
    ]
    # A Gram matrix cannot tell apart samples about 1e-6 from each other, which the homotopy needs.
    assert np.mean(used_fallback) < (0.1 if (kind, name) == ("near duplicates", "lasso") else 0.02)


def test_guessed_signs_are_mostly_right_and_wrong_ones_change_no_code(monkeypatch):
    samples, _, queries = random_problem(n_samples=90, n_features=20, n_queries=20)
    lams = np.array(GRID)
    codes = Coder(samples, ElasticNet()).solve(queries, GRID).codes
    signs = guess_signs(samples, samples.T @ samples, queries, np.outer(lams, [1] * 90), 1 - lams)
    assert np.mean(signs == np.sign(codes)) > 0.99
    monkeypatch.setattr(semismooth_newton, "guess_signs", lambda *_: np.roll(signs, 1, axis=2))
    misled = Coder(samples, ElasticNet()).solve(queries, GRID)
    assert not misled.used_fallback.any()
    assert misled.codes == pytest.approx(codes, abs=1e-5)


@each_loss
@each_penalty
@pytest.mark.parametrize("bad_gap", [2e-6, np.nan])
def test_an_uncertified_code_falls_back_on_cvxpy(name, loss, bad_gap, monkeypatch):
    samples, labels, queries = random_problem()
    solve = getattr(fast, f"solve_{name}")

    def faulty(*arguments):
        solution = solve(*arguments)
        solution.codes[1, 2], solution.gaps[1, 2] = 0.0, bad_gap
        return solution

    monkeypatch.setattr(fast, f"solve_{name}", faulty)
    lams = [0.2, 0.05, 0.01]
    solution = Coder(samples, CONVEX_PENALTIES[name], loss, "fast", labels).solve(queries, lams)
    assert np.argwhere(solution.used_fallback).tolist() == [[1, 2]]
    assert solution.certified.all()
    assert (
        CvxpyOracle(name, loss, samples, labels).suboptimality(
            queries[2], 0.05, solution.codes[1, 2]
        )
        < 1e-6
    )


@pytest.mark.parametrize(
    ("name", "module", "limit"),
    [("lasso", homotopy, "_MAX_GRAM_SIZE"), ("group_lasso", group_newton, "_MAX_STORED_NUMBERS")],
)
def test_codes_are_the_same_without_stored_gram_matrices(name, module, limit, monkeypatch):
    samples, labels, queries = random_problem()
    coder = Coder(samples, CONVEX_PENALTIES[name], labels=labels)
    usual = coder.solve(queries, GRID).codes
    monkeypatch.setattr(module, limit, 0)
    saving = coder.solve(queries, GRID)
    assert not saving.used_fallback.any()
    assert saving.codes == pytest.approx(usual, abs=1e-7)


@each_loss
@each_penalty
def test_problems_too_large_for_the_tiled_cholesky_need_no_fallback(name, loss):
    samples, _, queries = random_problem(n_samples=330, n_features=270, n_queries=2)
    labels = np.arange(330) % 10
    solution = Coder(samples, CONVEX_PENALTIES[name], loss, "fast", labels).solve(
        queries, [0.01, 0.1]
    )
    assert solution.codes.any(axis=2).all()
    assert not solution.used_fallback.any()


@each_penalty
def test_full_size_faces_need_little_memory(name, real_data, published_splits):
    faces, split = load_dataset(real_data("Yale_64x64.mat")), published_splits[0]
    X = unit_rows(FeaturePipeline(center=True).extract(faces))
    arguments = X[split.train], CONVEX_PENALTIES[name], "squared", "fast", faces.target[split.train]
    Coder(*arguments).solve(X[:1], GRID)  # loads the kernels
    tracemalloc.start()
    solution = Coder(*arguments).solve(X[split.test], GRID)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not solution.used_fallback.any()
    assert peak < 20e6  # one 4096×4096 matrix is 134 MB
