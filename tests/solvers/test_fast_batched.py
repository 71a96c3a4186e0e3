"""The algorithms for many samples, against cvxpy and the algorithms for few."""

import numpy as np
import pytest
from support.solvers import (
    CONVEX_PENALTIES,
    DEGENERACIES,
    GRID,
    CvxpyOracle,
    degenerate_problem,
    each_loss,
    each_penalty,
    problem_with_duplicates,
    random_problem,
    stationarity_error,
)

from sgr_cli.penalties import SCAD, Clipped, ElasticNet, Lasso, SquaredRidge
from sgr_cli.solvers import active_set, fast, lbfgs
from sgr_cli.solvers.coder import Coder

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@pytest.fixture
def force_batched(monkeypatch):
    """A function that makes every problem count as large, and returns a list of the fallbacks."""

    def start():
        fallbacks, solve_unbatched = [], fast.FastSolver._solve_unbatched
        monkeypatch.setattr(fast, "_MIN_BATCHED_SIZE", 0)
        monkeypatch.setattr(fast, "_MIN_BATCHED_GROUPS_SIZE", 0)
        monkeypatch.setattr(
            fast.FastSolver,
            "_solve_unbatched",
            lambda *given: fallbacks.append(1) or solve_unbatched(*given),
        )
        return fallbacks

    return start


@each_loss
@each_penalty
@pytest.mark.parametrize("kind", DEGENERACIES)
def test_codes_are_optimal_on_degenerate_problems(kind, name, loss, force_batched):
    fallbacks, used_fallback = force_batched(), 0
    for seed in range(3):
        samples, labels, queries = degenerate_problem(kind, seed)
        solution = Coder(samples, CONVEX_PENALTIES[name], loss, "fast", labels).solve(
            queries[:4], GRID
        )
        assert solution.certified.all()
        used_fallback += solution.used_fallback.sum()
    code = solution.codes[3, 0]
    assert (
        abs(CvxpyOracle(name, loss, samples, labels).suboptimality(queries[0], GRID[3], code))
        < 1e-6
    )
    assert max(len(fallbacks), used_fallback) <= (12 if kind == "near duplicates" else 2)  # of 72


@each_loss
@pytest.mark.parametrize(
    "penalty",
    [*CONVEX_PENALTIES.values(), ElasticNet(0.01), Clipped(0.1), Clipped(reading="literal")],
)
def test_codes_do_not_depend_on_the_algorithm_or_on_the_batch(penalty, loss, force_batched):
    samples, labels, queries = problem_with_duplicates()

    def solved(queries):
        solution = Coder(samples, penalty, loss, "fast", labels).solve(queries, [0.05, 0.2])
        assert solution.certified.all()
        return solution.codes

    small, fallbacks = solved(queries), force_batched()
    together, alone = solved(queries), solved(queries[2:3])
    assert together == pytest.approx(small, abs=2e-3)
    assert alone == pytest.approx(together[:, 2:3], abs=2e-3)
    assert not together[:, 1].any()
    assert together[..., 20] == pytest.approx(0, abs=1e-12)
    assert not fallbacks or (
        loss == "l2" and penalty in (ElasticNet(0.01), Clipped(reading="literal"))
    )


def test_clipped_codes_are_stationary(force_batched):
    (samples, _, queries), fallbacks = problem_with_duplicates(), force_batched()
    codes = Coder(samples, Clipped(0.05)).solve(queries, [0.1]).codes[0]
    assert (np.abs(codes).max(axis=1) > 0.05).sum() == 5
    assert not fallbacks
    for query, code in zip(queries, codes, strict=True):
        assert stationarity_error(samples, query, code, 0.1, 0.05, "squared") < 2e-3


def test_scad_needs_no_fallback_when_unpenalised_samples_fit_exactly(force_batched):
    (samples, _, queries), fallbacks = problem_with_duplicates(), force_batched()
    assert Coder(samples, SCAD()).solve(queries, [0.001, 0.05]).certified.all()
    assert not fallbacks


@each_loss
@pytest.mark.parametrize("size", [5, 38, 300])  # the last has dependent samples
def test_the_active_set_method_converges_from_a_bad_warm_start(size, loss):
    samples, _, queries = problem_with_duplicates()
    samples, queries = samples[21:], queries[2:]
    starts, l1 = np.zeros((4, 279)), np.full((4, 279), 0.1)
    starts[:, :size] = 50 * np.random.default_rng(0).normal(size=starts[:, :size].shape)
    found = active_set.solve_active_set([samples], queries, l1, 0 * l1, starts, loss == "squared")
    assert found.certified.all()
    best = Coder(samples, Lasso(), loss).solve(queries, [0.1]).codes[0]
    assert found.codes == pytest.approx(best, abs=1e-5)


def test_codes_are_optimal_even_if_the_float32_atoms_are_wrong():
    samples, _, queries = problem_with_duplicates()
    atoms_by_precision, l1 = [samples[::-1].astype(np.float32), samples], np.full((6, 300), 0.1)
    sparse = active_set.solve_active_set(atoms_by_precision, queries, l1, 0 * l1, 0 * l1, True)
    dense = lbfgs.DualLBFGS([-atoms_by_precision[0], samples], True).solve(queries, l1, 9 * l1)
    for name, solution in ("lasso", sparse), ("elastic_net", dense):
        assert solution.certified.all()
        excess = CvxpyOracle(name, "squared", samples, [0] * 300).suboptimality(
            queries[2], 0.1, solution.codes[2]
        )
        assert abs(excess) < 1e-6


def test_an_unfinished_batched_code_is_solved_again_unbatched(force_batched, monkeypatch):
    (samples, _, queries), fallbacks = problem_with_duplicates(), force_batched()
    monkeypatch.setattr(lbfgs, "_MAX_ITER", 2)
    assert Coder(samples, ElasticNet()).solve(queries, [0.1]).certified.all()
    assert len(fallbacks) == 5


@pytest.mark.parametrize("n_features", [5, 30, 80])
@pytest.mark.parametrize("lam", [1e-6, 0.1])
def test_the_closed_form_is_ridge_regression(n_features, lam, force_batched):
    (samples, _, queries), fallbacks = (
        random_problem(n_samples=30, n_features=n_features),
        force_batched(),
    )
    samples[0], samples[1] = samples[2], 0.0
    stacked = np.vstack([samples.T, np.sqrt(lam) * np.eye(30)])
    expected = np.linalg.lstsq(stacked, np.pad(queries, [(0, 0), (0, 30)]).T)[0].T
    assert Coder(samples, SquaredRidge()).solve(queries, [lam]).codes[0] == pytest.approx(
        expected, abs=1e-6
    )
    assert not fallbacks
