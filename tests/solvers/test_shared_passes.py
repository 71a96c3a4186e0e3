"""The methods whose queries share each pass, against cvxpy and the kernels for small problems."""

import numpy as np
import pytest
from solvers.test_solvers import (
    GRID,
    KINDS,
    Tight,
    awkward_problem,
    random_problem,
    stationarity_error,
)

from sgr_cli import CRC, SGRC, SRC, GroupLassoClassifier
from sgr_cli.common.rows import unit_rows
from sgr_cli.penalties import SCAD, Bridge, Clipped, ElasticNet, GroupLasso, Lasso, SquaredRidge
from sgr_cli.solvers import active_set, fast, majorise, quasi_newton
from sgr_cli.solvers.coder import Coder
from sgr_cli.solvers.solution import weighted_gap

PENALTIES = {"lasso": Lasso(), "elastic_net": ElasticNet(), "group_lasso": GroupLasso()}
each_penalty = pytest.mark.parametrize("name", PENALTIES)
each_loss = pytest.mark.parametrize("loss", ["squared", "l2"])
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@pytest.fixture
def shared(monkeypatch):
    """Call it to make every problem count as large. It returns a list of the fallbacks."""

    def start():
        fell_back, one_by_one = [], fast.Fast._one_by_one
        monkeypatch.setattr(fast, "_SHARED_FROM", 0)
        monkeypatch.setattr(fast, "_GROUPS_SHARED_FROM", 0)
        monkeypatch.setattr(
            fast.Fast, "_one_by_one", lambda *given: fell_back.append(1) or one_by_one(*given)
        )
        return fell_back

    return start


def untidy_problem():
    """With copies and a blank among the samples, and a sample and a blank among the queries."""
    samples, labels, queries = random_problem(n_samples=300, n_dims=40, n_queries=6)
    samples[:20], samples[20] = samples[100:120], 0.0
    queries[0], queries[1] = samples[0], 0.0
    return samples, labels, queries


@each_loss
@each_penalty
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_problems_match_a_tight_solve(kind, name, loss, shared):
    fell_back, handed_over = shared(), 0
    for seed in range(3):
        samples, labels, queries = awkward_problem(kind, seed)
        solution = Coder(samples, PENALTIES[name], loss, "fast", labels).solve(queries[:4], GRID)
        assert solution.certified.all()
        handed_over += solution.handed_over.sum()
    code = solution.codes[3, 0]
    assert abs(Tight(name, loss, samples, labels).excess(queries[0], GRID[3], code)) < 1e-6
    assert max(len(fell_back), handed_over) <= (12 if kind == "near duplicates" else 2)  # of 72


@each_loss
@pytest.mark.parametrize(
    "penalty", [*PENALTIES.values(), ElasticNet(0.01), Clipped(0.1), Clipped(reading="literal")]
)
def test_codes_do_not_depend_on_the_method_or_on_the_batch(penalty, loss, shared):
    samples, labels, queries = untidy_problem()

    def solved(queries):
        solution = Coder(samples, penalty, loss, "fast", labels).solve(queries, [0.05, 0.2])
        assert solution.certified.all()
        return solution.codes

    small, fell_back = solved(queries), shared()
    together, alone = solved(queries), solved(queries[2:3])
    assert together == pytest.approx(small, abs=2e-3)
    assert alone == pytest.approx(together[:, 2:3], abs=2e-3)
    assert not together[:, 1].any()
    assert together[..., 20] == pytest.approx(0, abs=1e-12)
    assert not fell_back or (
        loss == "l2" and penalty in (ElasticNet(0.01), Clipped(reading="literal"))
    )


def test_clipped_codes_are_stationary(shared):
    (samples, _, queries), fell_back = untidy_problem(), shared()
    codes = Coder(samples, Clipped(0.05)).solve(queries, [0.1]).codes[0]
    assert (np.abs(codes).max(axis=1) > 0.05).sum() == 5
    assert not fell_back
    for query, code in zip(queries, codes, strict=True):
        assert stationarity_error(samples, query, code, 0.1, 0.05, "squared") < 2e-3


def test_scad_needs_no_fallback_even_where_free_samples_fit_exactly(shared):
    (samples, _, queries), fell_back = untidy_problem(), shared()
    assert Coder(samples, SCAD()).solve(queries, [0.001, 0.05]).certified.all()
    assert not fell_back


def test_the_bridge_gives_the_same_codes_on_its_supports_alone(monkeypatch):
    samples, _, queries = untidy_problem()
    queries = np.vstack([queries, -queries])
    usual = Coder(samples, Bridge()).solve(queries, [0.05, 5])
    monkeypatch.setattr(majorise, "_MANY_SAMPLES", 0)
    narrow = Coder(samples, Bridge()).solve(queries, [0.05, 5])
    assert narrow.certified.all()
    assert narrow.codes == pytest.approx(usual.codes, abs=1e-6)


@each_loss
@pytest.mark.parametrize("size", [5, 38, 300])  # the last has dependent samples
def test_a_bad_start_does_no_harm(size, loss):
    samples, _, queries = untidy_problem()
    samples, queries = samples[21:], queries[2:]
    starts, l1 = np.zeros((4, 279)), np.full((4, 279), 0.1)
    starts[:, :size] = 50 * np.random.default_rng(0).normal(size=starts[:, :size].shape)
    found = active_set.solve_active_set([samples], queries, l1, 0 * l1, starts, loss == "squared")
    assert found.certified.all()
    best = Coder(samples, Lasso(), loss).solve(queries, [0.1]).codes[0]
    assert found.codes == pytest.approx(best, abs=1e-5)


def test_a_misleading_single_precision_copy_does_no_harm():
    samples, _, queries = untidy_problem()
    passes, l1 = [samples[::-1].astype(np.float32), samples], np.full((6, 300), 0.1)
    sparse = active_set.solve_active_set(passes, queries, l1, 0 * l1, 0 * l1, True)
    dense = quasi_newton.QuasiNewton([-passes[0], samples], True).solve(queries, l1, 9 * l1)
    for name, solution in ("lasso", sparse), ("elastic_net", dense):
        assert solution.certified.all()
        excess = Tight(name, "squared", samples, [0] * 300).excess(
            queries[2], 0.1, solution.codes[2]
        )
        assert abs(excess) < 1e-6


def test_a_code_that_a_shared_method_leaves_unfinished_goes_to_the_kernels(shared, monkeypatch):
    (samples, _, queries), fell_back = untidy_problem(), shared()
    monkeypatch.setattr(quasi_newton, "_MOST_STEPS", 2)
    assert Coder(samples, ElasticNet()).solve(queries, [0.1]).certified.all()
    assert len(fell_back) == 5


@each_loss
@pytest.mark.parametrize("name", ["lasso", "elastic_net"])
def test_a_weighted_gap_is_never_below_the_true_excess(name, loss):
    samples, labels, queries = random_problem()
    query, tight = queries[0], Tight(name, loss, samples, labels)
    best = Coder(samples, PENALTIES[name], loss).solve(queries, [0.2]).codes[0, 0]
    weights = np.full(12, 0.2), np.full(12, 0.8 * (name == "elastic_net"))
    for size in (1e-3, 0.1):
        code = best + size * np.random.default_rng(0).normal(size=12)
        r = query - code @ samples
        gap = weighted_gap(query, r, code, *weights, r, samples @ r, 2.0, loss == "squared")
        assert gap >= 1 - 1 / (1 + tight.excess(query, 0.2, code)) > 1e-6


@pytest.mark.parametrize("n_dims", [5, 30, 80])
@pytest.mark.parametrize("lam", [1e-6, 0.1])
def test_the_closed_form_is_ridge_regression(n_dims, lam, shared):
    (samples, _, queries), fell_back = random_problem(n_samples=30, n_dims=n_dims), shared()
    samples[0], samples[1] = samples[2], 0.0
    stacked = np.vstack([samples.T, np.sqrt(lam) * np.eye(30)])
    expected = np.linalg.lstsq(stacked, np.pad(queries, [(0, 0), (0, 30)]).T)[0].T
    assert Coder(samples, SquaredRidge()).solve(queries, [lam]).codes[0] == pytest.approx(
        expected, abs=1e-6
    )
    assert not fell_back


@pytest.mark.parametrize("model", [SRC(0.05), SGRC(0.01), CRC(), GroupLassoClassifier(0.05)])
def test_a_large_problem_gives_the_class_residuals_of_its_codes(model):
    rng = np.random.default_rng(0)
    rows, labels = unit_rows(rng.normal(size=(16404, 64))), np.arange(16400) % 3
    samples, queries = rows[4:], rows[:4]
    codes, scores = model.fit(samples, labels).encode(queries), model.decision_function(queries)
    for c in range(3):
        part = codes * (labels == c)
        length = np.linalg.norm(part, axis=1) if isinstance(model, CRC) else 1
        assert -scores[:, c] == pytest.approx(
            np.linalg.norm(queries - part @ samples, axis=1) / length
        )
    [(together, flips)] = model.scores_and_flips(queries)
    assert np.array_equal(together, scores)
    assert flips is None or np.array_equal(flips, model.certified_flips(queries))
