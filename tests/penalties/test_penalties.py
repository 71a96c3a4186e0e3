"""Every penalty against its formula, written here a second time."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from support.solvers import GRID, CustomPenalty

from sgr_cli import PenalizedClassifier
from sgr_cli.common.errors import InputError
from sgr_cli.common.rows import unit_rows
from sgr_cli.penalties import (
    L0,
    PENALTIES,
    SCAD,
    Bridge,
    Clipped,
    ElasticNet,
    FusedLasso,
    GroupLasso,
    Lasso,
    LocalCoordinateCoding,
    OverlappingGroupLasso,
)
from sgr_cli.solvers import majorisation
from sgr_cli.solvers.coder import SOLVERS, Coder

LOSSES = {"squared": cp.sum_squares, "l2": cp.norm2, "l1": cp.norm1, "linf": cp.norm_inf}
LAMBDAS = [0.2, 0.02]

# Samples along an arc at widening steps, shuffled, so that their order is known beforehand.
PLACE = np.array([4, 0, 7, 2, 8, 5, 1, 6, 3])
ANGLES = 0.3 * PLACE + 0.004 * PLACE**2
RNG = np.random.default_rng(0)
ARC = unit_rows(np.column_stack([np.cos(ANGLES), np.sin(ANGLES), 0.002 * RNG.normal(size=(9, 3))]))
SAMPLES = unit_rows(RNG.normal(size=(9, 5)))
LABELS = np.array([0, 1, 2, 0, 1, 2, 0, 0, 1])
QUERIES = unit_rows(RNG.normal(size=(2, 5)))
GROUPS = [[0, 1, 2, 3], [3, 4, 5], [5, 6, 7, 8, 0]]

VARIANTS = {
    "elastic_net mu2": ElasticNet(mu2=0.3),
    "group_lasso sqrt": GroupLasso("sqrt"),
    "overlapping given": OverlappingGroupLasso(groups=GROUPS),
    "fused given": FusedLasso(0.5, "given"),
    "bridge 1": Bridge(1),
    "bridge 1.5": Bridge(1.5),
    "bridge 1.2345": Bridge(1.2345),
    "clipped literal": Clipped(reading="literal"),
    "clipped q": Clipped(0.3, q=0.5, mu2=0.2),
    "clipped literal q": Clipped(0.3, q=0.5, reading="literal"),
}
CASES = {name: make() for name, make in PENALTIES.items()} | VARIANTS


def by_label(w, weigh):
    return sum(weigh((c == LABELS).sum()) * cp.norm2(w[c == LABELS]) for c in range(3))


def latent(w, groups):
    masks = [np.isin(np.arange(9), group) for group in groups]
    parts = [cp.multiply(mask, cp.Variable(9)) for mask in masks]
    return sum(cp.norm2(part) for part in parts), [sum(parts) == w]


def neighbourhoods():
    distances = np.linalg.norm(SAMPLES[:, None] - SAMPLES, axis=2)
    return [list(group) for group in {frozenset(np.argsort(row)[:4]) for row in distances}]


def fused(w, order, fusion):
    return cp.norm1(w) + fusion * sum(cp.abs(w[i] - w[j]) for i, j in itertools.pairwise(order))


def similarity_order():
    return FusedLasso().convex_term(SAMPLES, None, None).order  # tested on its own below


# J(w), or J(w) with constraints, where the penalty is λ·J.
CONVEX = {
    "lasso": lambda w, y, lam: cp.norm1(w),
    "ridge": lambda w, y, lam: cp.norm2(w),
    "squared_ridge": lambda w, y, lam: cp.sum_squares(w),
    "elastic_net": lambda w, y, lam: cp.norm1(w) + (1 - lam) / lam * cp.sum_squares(w),
    "elastic_net mu2": lambda w, y, lam: cp.norm1(w) + 0.3 / lam * cp.sum_squares(w),
    "group_lasso": lambda w, y, lam: by_label(w, lambda size: 1),
    "group_lasso sqrt": lambda w, y, lam: by_label(w, np.sqrt),
    "overlapping_group_lasso": lambda w, y, lam: latent(w, neighbourhoods()),
    "overlapping given": lambda w, y, lam: latent(w, GROUPS),
    "fused_lasso": lambda w, y, lam: fused(w, similarity_order(), 1.0),
    "fused given": lambda w, y, lam: fused(w, range(9), 0.5),
    "lcc": lambda w, y, lam: (2 - 2 * SAMPLES @ y) @ cp.abs(w),
    "bridge 1": lambda w, y, lam: cp.norm1(w),
    "bridge 1.5": lambda w, y, lam: cp.sum(cp.abs(w) ** 1.5),
    "bridge 1.2345": lambda w, y, lam: cp.sum(cp.abs(w) ** 1.2345),
}


def scad(m, lam, a=3.7):
    middle = (2 * a * lam * m - m**2 - lam**2) / (2 * (a - 1))
    return np.select([m <= lam, m <= a * lam], [lam * m, middle], (a + 1) * lam**2 / 2)


NON_CONVEX = {
    "bridge": lambda m, lam: lam * np.sqrt(m),
    "scad": scad,
    "clipped": lambda m, lam: lam * m.clip(max=0.2) + (1 - lam) * m.clip(max=0.2) ** 2,
    "clipped literal": lambda m, lam: lam * m + (1 - lam) * m.clip(max=0.2) ** 2,
    "clipped q": lambda m, lam: lam * np.sqrt(m.clip(max=0.3)) + 0.2 * m.clip(max=0.3) ** 2,
    "clipped literal q": lambda m, lam: lam * np.sqrt(m) + (1 - lam) * m.clip(max=0.3) ** 2,
}


def certified_codes(penalty, loss, solver="fast", samples=SAMPLES, queries=QUERIES, lams=LAMBDAS):
    solution = Coder(samples, penalty, loss, solver, LABELS).solve(queries, lams)
    assert solution.certified.all()
    return solution.codes


def least_objective(name, loss, query, lam, at=None):
    """The optimum, or the objective of the code `at`."""
    w = cp.Variable(9)
    term = CONVEX[name](w, query, lam)
    term, constraints = term if isinstance(term, tuple) else (term, [])
    objective = LOSSES[loss](query - SAMPLES.T @ w) + lam * term
    if at is not None and not constraints:
        w.value = at
        return objective.value
    pinned = [] if at is None else [w == at]
    return cp.Problem(cp.Minimize(objective), constraints + pinned).solve(cp.CLARABEL)


def possible_descent(profile, loss, query, code, lam):
    """What replacing the penalty by its tangent gains within a step of 0.01: 0 if stationary."""
    m = np.where(np.abs(code) > 1e-8, np.abs(code), 0.0)
    step = np.where(m > 0, 1e-6 * m, 1e-14)
    slopes = np.minimum((profile(m + step, lam) - profile(m, lam)) / step, 100.0)
    w = cp.Variable(len(code))
    tangent = LOSSES[loss](query - SAMPLES.T @ w) + slopes @ cp.abs(w)
    least = cp.Problem(cp.Minimize(tangent), [cp.abs(w - code) <= 0.01]).solve(cp.CLARABEL)
    w.value = np.sign(code) * m
    return tangent.value - least


def test_every_registered_penalty_has_a_formula_here():
    assert set(CASES) == {*CONVEX, *NON_CONVEX, "l0"}


@pytest.mark.filterwarnings("ignore:Power atom")
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", CONVEX)
def test_convex_codes_are_optimal(name, loss):
    codes = {solver: certified_codes(CASES[name], loss, solver) for solver in SOLVERS}
    for k, (lam, query) in enumerate(zip(LAMBDAS, QUERIES, strict=True)):
        least = least_objective(name, loss, query, lam)
        for solver in SOLVERS:
            reached = least_objective(name, loss, query, lam, at=codes[solver][k, k])
            assert reached == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", NON_CONVEX)
def test_non_convex_codes_are_stationary(name, loss, solver):
    codes = certified_codes(CASES[name], loss, solver)
    for k, (lam, query) in enumerate(zip(LAMBDAS, QUERIES, strict=True)):
        assert possible_descent(NON_CONVEX[name], loss, query, codes[k, k], lam) < 1e-6


@pytest.mark.parametrize("name", NON_CONVEX)
def test_the_starting_code_is_not_stationary_and_the_search_improves_on_it(name):
    lam, query, profile = 0.02, QUERIES[1], NON_CONVEX[name]
    squares = CASES[name].initial_surrogate(lam)[1]
    start = certified_codes(ElasticNet(squares) if squares else Lasso(), "squared")[1, 1]
    end = certified_codes(CASES[name], "squared")[1, 1]
    before, after = (
        np.square(query - code @ SAMPLES).sum() + profile(np.abs(code), lam).sum()
        for code in (start, end)
    )
    assert possible_descent(profile, "squared", query, start, lam) > 1e-5
    assert after < before


@pytest.mark.parametrize("name", NON_CONVEX)
def test_the_surrogate_touches_the_profile_from_above(name):
    penalty, lam, m = CASES[name], 0.1, np.linspace(0.003, 1.5, 120)
    assert penalty.profile(m, lam) == pytest.approx(NON_CONVEX[name](m, lam))
    derivative = (penalty.profile(m + 1e-8, lam) - penalty.profile(m, lam)) / 1e-8
    assert penalty.slope(m, lam) == pytest.approx(derivative, abs=1e-5)
    l1, l2 = penalty.surrogate(m, lam)
    x = m[:, None]
    above = penalty.profile(m, lam) + l1 * (x - m) + l2 * (x**2 - m**2)
    assert (above >= penalty.profile(x, lam) - 1e-12).all()


@pytest.mark.parametrize("loss", ["squared", "l2"])
@pytest.mark.parametrize("name", PENALTIES)
def test_codes_are_certified_with_duplicates_zero_rows_and_a_query_that_is_a_sample(name, loss):
    samples = np.vstack([SAMPLES[:6], SAMPLES[:2], np.zeros(5)])
    queries = np.vstack([SAMPLES[0], np.zeros(5)])
    codes = certified_codes(CASES[name], loss, "fast", samples, queries, [0.01])[0]
    assert codes[0] @ samples @ SAMPLES[0] > 0.5
    assert not codes[1].any()
    assert codes[0, -1] == pytest.approx(0, abs=1e-6) or name == "fused_lasso"


@pytest.mark.parametrize("name", PENALTIES)
def test_codes_follow_the_rows_and_only_the_group_lasso_reads_labels(name):
    model = PenalizedClassifier(name, lam=0.05)
    codes = clone(model).fit(SAMPLES, LABELS).encode(QUERIES)
    shuffled = clone(model).fit(SAMPLES[PLACE], LABELS[PLACE]).encode(QUERIES)
    relabelled = clone(model).fit(SAMPLES, LABELS[PLACE]).encode(QUERIES)
    assert shuffled == pytest.approx(codes[:, PLACE], abs=1e-3)
    assert np.array_equal(relabelled, codes) != CASES[name].uses_labels


@pytest.mark.parametrize("name", [*PENALTIES, "clipped literal", "clipped q", "bridge 1.5"])
def test_codes_of_yale_faces_are_certified(name, yale, published_splits):
    (X, y), split = yale, published_splits[0]
    coder = Coder(X[split.train], CASES[name], labels=y[split.train])
    solution = coder.solve(X[split.test[::15]], GRID)
    assert solution.certified.all()
    assert solution.codes.any(axis=2).all()


def test_an_exact_fit_by_unpenalised_samples_is_certified(yale, published_splits):
    (X, _), split = yale, published_splits[0]
    solution = Coder(X[split.train], SCAD(), "linf").solve(X[split.test[:2]], [0.005])
    assert solution.certified.all()


def test_the_fused_lasso_orders_similar_samples_side_by_side():
    places = PLACE[FusedLasso().convex_term(ARC, None, None).order].tolist()
    assert places in (list(range(9)), list(range(8, -1, -1)))


def test_lcc_codes_a_training_sample_by_itself_for_free():
    code = certified_codes(LocalCoordinateCoding(), "squared", queries=SAMPLES[[3]])[0, 0]
    assert code == pytest.approx(np.eye(9)[3], abs=1e-9)


@pytest.mark.filterwarnings("error")
def test_a_bridge_exponent_next_to_one_gives_nearly_the_lasso():
    codes = certified_codes(Bridge(1.0001), "squared")
    assert codes == pytest.approx(certified_codes(Lasso(), "squared"), abs=2e-3)


def test_an_l0_code_does_not_depend_on_the_rest_of_the_grid():
    together = certified_codes(L0(), "squared", lams=GRID)
    for codes, lam in zip(together, GRID, strict=True):
        assert np.array_equal(codes, certified_codes(L0(), "squared", lams=[lam])[0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: PenalizedClassifier("l0", loss="l1"), "Use squared or l2"),
        (lambda: PenalizedClassifier("l0", loss="linf"), "Use squared or l2"),
        (lambda: PenalizedClassifier("scat"), "Did you mean 'scad'"),
        (lambda: PenalizedClassifier("elastic_net", lam=2), "at most 1"),
        (lambda: PenalizedClassifier("ridge", lam=0), "lambda must be a number above 0"),
        (lambda: PenalizedClassifier(SCAD(a=2)), "a must be a number above 2"),
        (lambda: PenalizedClassifier(Bridge(q=0)), "q must be"),
        (lambda: PenalizedClassifier(Clipped(q=2)), "q must be"),
        (lambda: PenalizedClassifier(Clipped(reading="litteral")), "Did you mean 'literal'"),
        (lambda: PenalizedClassifier(FusedLasso(order="label")), "order cannot be"),
        (lambda: PenalizedClassifier(OverlappingGroupLasso(neighbors=1.5)), "whole number"),
        (lambda: PenalizedClassifier(OverlappingGroupLasso(groups=[1, 2])), "lists of row"),
        (lambda: PenalizedClassifier(OverlappingGroupLasso(groups=[[0, 1]])), "rows 0 to 8"),
    ],
)
def test_bad_settings_are_refused(model, message):
    with pytest.raises(InputError, match=message):
        model().fit(SAMPLES, LABELS).predict(QUERIES)


def test_a_custom_penalty_needs_only_a_profile_and_a_slope():
    penalty = CustomPenalty(lambda m: np.log1p(5 * m), lambda m: 5 / (1 + 5 * m))
    code = certified_codes(penalty, "squared")[1, 1]
    assert possible_descent(penalty.profile, "squared", QUERIES[1], code, 0.02) < 1e-6
    constant_slope = CustomPenalty(lambda m: m, lambda m: 1)
    assert certified_codes(constant_slope, "l2") == pytest.approx(certified_codes(Lasso(), "l2"))


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (CustomPenalty(lambda m: m, lambda m: np.where(m > 0, np.nan, 1)), "not a number"),
        (CustomPenalty(lambda m: m, lambda m: np.where(m > 0, 1, np.nan)), "not a number"),
        (CustomPenalty(lambda m: -m, lambda m: -np.ones_like(m)), "negative"),
        (CustomPenalty(lambda m: m + 50 * m**2, lambda m: 1 + 100 * m), "does not lie above"),
    ],
)
def test_a_faulty_custom_penalty_is_refused(penalty, message):
    with pytest.raises(InputError, match=message):
        certified_codes(penalty, "squared")


def test_a_non_convex_search_that_runs_out_of_iterations_warns(monkeypatch):
    monkeypatch.setattr(majorisation, "_MAX_ITER", 1)
    with pytest.warns(ConvergenceWarning):
        PenalizedClassifier("bridge", lam=0.02).fit(SAMPLES, LABELS).predict(QUERIES)
