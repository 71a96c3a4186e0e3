"""The l1 and l∞ losses against cvxpy, and the classifier that is built on the first."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator
from solvers.test_solvers import KINDS, awkward_problem, random_problem

from sgr_cli import SRC, RobustSRC, load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.common.rows import unit_rows
from sgr_cli.penalties import Clipped, ElasticNet, GroupLasso, Lasso
from sgr_cli.solvers import l1_loss
from sgr_cli.solvers.coder import Coder

LAMBDAS = [0.001, 0.05, 0.3, 1.0]
each_mu2 = pytest.mark.parametrize("mu2", [0, 0.5])
each_loss = pytest.mark.parametrize("loss", ["l1", "linf"])
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def excess(samples, query, l1, l2, code, loss="l1"):
    """How far the code's objective is above the optimum, as a share of it."""
    w, ones = cp.Variable(len(samples), value=code), np.ones(len(samples))
    misfit = (cp.norm1 if loss == "l1" else cp.norm_inf)(query - w @ samples)
    cost = misfit + (l1 * ones) @ cp.abs(w) + (l2 * ones) @ cp.square(w)
    reached, tight = cost.value, dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-12)
    best = cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL, **tight)
    return (reached - best) / max(reached, 1e-5)


def coder(samples, mu2, loss="l1"):
    return Coder(samples, ElasticNet(mu2) if mu2 else Lasso(), loss)


@pytest.fixture(params=["all samples", "working set"])
def either_way(request, monkeypatch):
    if request.param == "working set":
        monkeypatch.setattr(l1_loss, "_ALL_AT_ONCE", 0)
        monkeypatch.setattr(l1_loss, "_LEAST_ADDED", 3)


@each_mu2
@pytest.mark.parametrize("kind", KINDS)
@each_loss
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), lam=st.sampled_from(LAMBDAS))
def test_it_matches_cvxpy_on_awkward_problems(either_way, kind, mu2, loss, seed, lam):
    samples, _, queries = awkward_problem(kind, seed)
    solution = coder(samples, mu2, loss).solve(queries[:4], [lam])
    assert solution.certified.all()
    assert solution.handed_over.sum() <= (loss == "linf")
    assert abs(excess(samples, queries[0], lam, mu2, solution.codes[0, 0], loss)) < 1e-6


@each_mu2
@pytest.mark.parametrize(("n_samples", "n_dims"), [(260, 15), (15, 300), (210, 90)])
@each_loss
def test_it_matches_cvxpy_on_wide_and_tall_problems(n_samples, n_dims, mu2, loss):
    samples, _, queries = random_problem(0, n_samples, n_dims, 1)
    solution = coder(samples, mu2, loss).solve(queries, [0.01, 1.0])
    assert not solution.handed_over.any()
    for lam, code in zip([0.01, 1.0], solution.codes[:, 0], strict=True):
        assert abs(excess(samples, queries[0], lam, mu2, code, loss)) < 1e-6


@each_mu2
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_the_code_is_zero_above_lambda_max_and_not_below(either_way, mu2, seed):
    samples, _, queries = random_problem(seed, n_queries=1)
    largest = np.abs(samples @ np.sign(queries[0])).max()
    solution = coder(samples, mu2).solve(queries, [0.99 * largest, 1.05 * largest])
    assert not solution.handed_over.any()
    assert solution.codes.any(axis=(1, 2)).tolist() == [True, False]


@settings(max_examples=20)
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(KINDS[:4]))
def test_each_sample_may_have_its_own_weights_or_none(either_way, seed, kind):
    samples, _, queries = awkward_problem(kind.removeprefix("near "), seed)
    l1, l2 = np.random.default_rng(seed).choice([0, 0.1, 2], (2, 1, len(samples)))
    codes, gaps = l1_loss.solve_l1_loss(samples, queries[:1], l1, l2)
    assert gaps[0, 0] <= 1e-6
    assert excess(samples, queries[0], l1[0], l2[0], codes[0, 0]) < 1e-6


@each_mu2
@pytest.mark.parametrize("steps", [1, 3])
@each_loss
def test_the_gap_of_an_unfinished_search_is_never_below_its_excess(steps, mu2, loss, monkeypatch):
    samples, _, queries = random_problem(n_samples=210, n_dims=30, n_queries=1)
    monkeypatch.setattr(l1_loss, "_MOST_ROUNDS", steps)
    lam = 0.3 if loss == "l1" else 0.01
    weights = np.full((1, 210), lam), np.full((1, 210), mu2)
    codes, gaps = l1_loss.solve_l1_loss(samples, queries, *weights, loss == "linf")
    assert gaps[0, 0] >= excess(samples, queries[0], lam, mu2, codes[0, 0], loss) > 1e-6
    assert coder(samples, mu2, loss).solve(queries, [lam]).handed_over.all()


@pytest.mark.parametrize("kind", ["duplicates", "low rank", "query is a sample"])
def test_the_group_lasso_matches_cvxpy(kind):
    samples, labels, queries = awkward_problem(kind, 3)
    samples, labels = np.vstack([samples, samples + 0.1]), np.tile(labels, 2)
    samples, queries = samples[:, :4], queries[:2, :4]
    solution = Coder(samples, GroupLasso(), "l1", labels=labels).solve(queries, LAMBDAS)
    assert not solution.handed_over.any()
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
    assert not solution.handed_over.any()
    penalised = np.abs(solution.codes[0]) < 0.1
    for q in np.flatnonzero(~penalised.all(axis=1))[[0, 5, 10]]:
        weights = lam * penalised[q], (1 - lam) * penalised[q]
        assert excess(samples, queries[q], *weights, solution.codes[0, q]) < 1e-6


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_accepts_robust_src():
    assert [check["status"] for check in check_estimator(RobustSRC())].count("passed") > 40


@each_mu2
def test_robust_src_scores_classes_with_the_error_taken_out(mu2):
    samples, labels, queries = random_problem(n_dims=30, n_queries=1)
    w, e = cp.Variable(12), cp.Variable(30)
    cost = cp.norm1(w) + cp.norm1(e) + mu2 * cp.sum_squares(w)
    cp.Problem(cp.Minimize(cost), [w @ samples + e == queries[0]]).solve(cp.CLARABEL)
    parts = [(w.value * (labels == c)) @ samples for c in range(3)]
    scores = RobustSRC(mu2=mu2).fit(samples, labels).decision_function(queries)[0]
    assert -scores == pytest.approx(np.linalg.norm(queries[0] - e.value - parts, axis=1), abs=1e-4)
    assert scores.min() < -0.1


@pytest.mark.parametrize("options", [{"mu2": -1}, {"mu2": None}, {"mu2": "a"}, {"lam": 0}])
def test_robust_src_refuses_bad_weights(options):
    with pytest.raises(InputError, match="must be a number"):
        RobustSRC(**options).fit(np.eye(2), [0, 1])


@pytest.mark.parametrize("centred", [False, True])
def test_robust_src_knows_faces_with_half_their_pixels_replaced(centred, real_data):
    faces, rng = load_dataset(real_data("YaleB_32x32.mat")), np.random.default_rng(0)
    order = rng.permutation(len(faces.target))
    train, test = order[:1207], order[1207:1267]
    X, y = faces.data.astype(float), faces.target
    for row in test:
        X[row, rng.permutation(1024)[:512]] = rng.uniform(0, 255, 512)
    X = unit_rows(X - centred * X.mean(axis=1, keepdims=True))
    # Sixty faces leave room for chance. The benchmark takes all 1,207.
    models = RobustSRC(), SRC(0.2)
    robust, plain = (each.fit(X[train], y[train]).score(X[test], y[test]) for each in models)
    assert robust > max(0.85, plain)
