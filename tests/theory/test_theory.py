"""The public functions of `sgr_cli.theory`."""

import subprocess
import sys
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgr_cli import theory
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
    Ridge,
    SeparablePenalty,
    SquaredRidge,
)
from sgr_cli.theory import (
    convert_lambda,
    fit_kernels,
    grouping_bound,
    grouping_report,
    lemma1_conditions,
    worst_distortion,
)
from sgr_cli.theory.distortion import measure
from sgr_cli.theory.solving import solve

ORDERS = {"l2": 2, "l1": 1, "linf": np.inf}
RNG = np.random.default_rng(0)
SAMPLES, QUERY = unit_rows(RNG.normal(size=(6, 9))), unit_rows(RNG.normal(size=(1, 9)))[0]
CODE, LABELS = RNG.normal(size=6), np.array(list("abaabc"))
HAND = np.eye(2), np.array([4.0, 7.0]), np.array([1.0, 3.0])


def latent(w, query):
    """Groups (0..3) and (3..5) share one coefficient, which is best split by Minkowski's rule."""
    return np.hypot(np.linalg.norm(w[:3]) + np.linalg.norm(w[4:]), w[3])


NORMS = {
    "lasso": (Lasso(), lambda w, y: np.abs(w).sum()),
    "ridge": (Ridge(), lambda w, y: np.linalg.norm(w)),
    "group_lasso": (
        GroupLasso("sqrt"),
        lambda w, y: sum(
            np.linalg.norm(w[c == LABELS]) * (c == LABELS).sum() ** 0.5 for c in "abc"
        ),
    ),
    "overlapping_group_lasso": (OverlappingGroupLasso(groups=[range(4), range(3, 6)]), latent),
    "fused_lasso": (
        FusedLasso(0.7, "given"),
        lambda w, y: np.abs(w).sum() + 0.7 * np.abs(np.diff(w)).sum(),
    ),
    "lcc": (LocalCoordinateCoding(), lambda w, y: np.abs(w) @ np.square(SAMPLES - y).sum(axis=1)),
}


def test_importing_the_classifiers_and_the_theory_loads_no_cvxpy():
    script = "import sys, sgr_cli; sgr_cli.SGRC; sgr_cli.theory.worst_distortion"
    script += "; print('cvxpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_the_package_offers_only_its_public_names():
    assert all(callable(getattr(theory, name)) for name in dir(theory))
    assert not hasattr(theory, "measure")


def test_every_registered_norm_is_tested_here():
    terms = {name: make().term(SAMPLES, LABELS, QUERY) for name, make in PENALTIES.items()}
    assert {name for name, term in terms.items() if term and term.is_norm} == set(NORMS)


@pytest.mark.parametrize("loss", ORDERS)
@pytest.mark.parametrize("name", NORMS)
@settings(max_examples=25)
@given(
    code=st.lists(st.sampled_from([0.0, 1.0]) | st.floats(-3, 3, width=16), min_size=6, max_size=6),
    scale=st.sampled_from([1e-4, 1.0, 1e4]),
    lam=st.floats(1e-3, 10),
    kind=st.sampled_from(["random", "exact fit", "a sample"]),
    seed=st.integers(0, 1000),
)
def test_the_worst_distortion_attains_the_bound_inside_the_set(
    name, loss, code, scale, lam, kind, seed
):
    (penalty, norm), rng, w = NORMS[name], np.random.default_rng(seed), scale * np.array(code)
    y = {"random": rng.normal(size=9), "exact fit": w @ SAMPLES, "a sample": SAMPLES[2]}[kind]
    worst = worst_distortion(SAMPLES, y, w, penalty, lam, loss=loss, labels=LABELS)
    assert worst.attained
    assert worst.in_set

    plain = np.linalg.norm(y - w @ SAMPLES, ORDERS[loss])
    distorted = np.linalg.norm(y - w @ (SAMPLES + worst.matrix), ORDERS[loss])
    assert distorted - plain == pytest.approx(lam * norm(w, y), rel=1e-6, abs=1e-12 * (1 + plain))
    near = w / scale + 0.01 * rng.normal(size=(20, 6))
    for v in np.vstack([np.eye(6), near, rng.normal(size=(20, 6))]):
        assert np.linalg.norm(v @ worst.matrix, ORDERS[loss]) <= (1 + 1e-6) * lam * norm(v, y)


@pytest.mark.parametrize("loss", ORDERS)
@pytest.mark.parametrize("name", NORMS)
def test_a_wrong_distortion_is_caught(name, loss):
    penalty, norm = NORMS[name]
    problem = SAMPLES, QUERY, CODE, penalty, 0.3
    right = worst_distortion(*problem, loss=loss, labels=LABELS).matrix
    residual = QUERY - CODE @ SAMPLES
    direction = residual / np.linalg.norm(residual, ORDERS[loss])
    printed = -np.outer(0.3 * norm(CODE, QUERY) / CODE / 6, direction)

    def outcome(matrix):
        measured = measure(matrix, *problem, loss, LABELS)
        return measured.attained, measured.in_set

    assert outcome(right) == (True, True)
    assert outcome(1.0001 * right) == (False, False)
    assert outcome(0.9999 * right) == (False, True)
    assert outcome(-right) == (False, True)
    assert outcome(printed) == (True, False)


def test_a_sample_that_equals_the_query_may_not_move_under_lcc():
    matrix = 1e-9 * np.outer(np.eye(6)[0], QUERY)
    assert measure(matrix, SAMPLES, SAMPLES[0], CODE, LocalCoordinateCoding(), 1.0).size == np.inf


def test_a_matrix_of_higher_rank_is_not_measured():
    with pytest.raises(InputError, match="rank one"):
        measure(np.eye(2), *HAND, Lasso(), 1.0)


@pytest.mark.parametrize(
    ("penalty", "added", "claimed"),
    [
        (L0(), 0, 2),
        (ElasticNet(mu2=1), 4, 14),
        (SquaredRidge(), 0, 10),
        (Bridge(0.99), 0, 1 + 3**0.99),
        (Bridge(1.01), 0, 1 + 3**1.01),
        (SCAD(3), 0, 3),
        (Clipped(2, mu2=1), 0, 8),
        (Clipped(2, mu2=1, reading="literal"), 4, 9),
    ],
)
def test_a_penalty_that_is_no_norm_guards_only_against_its_linear_part(penalty, added, claimed):
    worst = worst_distortion(*HAND, penalty, 1.0)
    assert worst.distorted_loss - worst.plain_loss == pytest.approx(added)
    assert worst.penalty == pytest.approx(claimed)
    assert worst.in_set
    assert not worst.attained


@pytest.mark.parametrize("penalty", [*(pair[0] for pair in NORMS.values()), SquaredRidge()])
def test_a_converted_lambda_gives_the_same_code(penalty):
    mu = convert_lambda(SAMPLES, QUERY, penalty, 0.1, to="squared", labels=LABELS)
    code = solve(SAMPLES, QUERY, penalty, 0.1, "l2", LABELS)
    assert solve(SAMPLES, QUERY, penalty, mu, "squared", LABELS) == pytest.approx(code, abs=1e-4)
    off = solve(SAMPLES, QUERY, penalty, 1.2 * mu, "squared", LABELS)
    assert off != pytest.approx(code, abs=1e-3)
    back = convert_lambda(SAMPLES, QUERY, penalty, mu, to="l2", labels=LABELS)
    assert back == pytest.approx(0.1, rel=1e-4)


def twins():
    """Three pairs of nearly equal samples, and a query that needs each pair."""
    samples = unit_rows(np.repeat(SAMPLES[:3], 2, axis=0) + 0.01 * SAMPLES)
    return samples, unit_rows((SAMPLES[0] - SAMPLES[1] + SAMPLES[2] + 0.5 * QUERY)[None])[0]


@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
@pytest.mark.parametrize("name", [n for n, p in PENALTIES.items() if hasattr(p, "slope")])
def test_stationary_codes_keep_the_grouping_bound(name, solver):
    samples, query = twins()
    code = solve(samples, query, PENALTIES[name](), 0.02, solver=solver)
    bound = grouping_bound(samples, query, code, name, 0.02)
    assert len(bound.pairs) >= 3
    assert bound.holds


def test_the_grouping_bound_by_hand():
    samples = [[1, 0], [0, 1], [0.6, 0.8]]
    bound = grouping_bound(samples, [0.5, 1.8], [0.5, -0.2, 0], ElasticNet(mu2=1), 0.1)
    assert bound.pairs.tolist() == [[0, 1]]
    assert bound.differences == pytest.approx([(0.1 + 1.0) + (0.1 + 0.4)])
    assert bound.bounds == pytest.approx([2 * 2 * np.sqrt(2)])


def test_a_wrong_code_or_penalty_breaks_the_grouping_bound():
    samples, query = twins()
    code = solve(samples, query, ElasticNet(), 0.02)
    assert not grouping_bound(samples, query, code + 0.05 * np.eye(6)[0], "elastic_net", 0.02).holds
    assert not grouping_bound(samples, query, code, ElasticNet(mu2=50), 0.02).holds


def test_the_report_tells_the_elastic_net_from_the_lasso():
    samples, query = twins()
    net, lasso = (
        grouping_report(samples, solve(samples, query, penalty, 0.1), delta=0.99)
        for penalty in (ElasticNet(), Lasso())
    )
    assert (net.n_pairs, net.n_split) == (3, 0)
    assert net.largest_difference < 0.01 < 0.1 < lasso.largest_difference
    assert lasso.n_split > 0


def test_the_report_counts_negative_coefficients_and_invents_no_difference():
    assert grouping_report([[1, 0]] * 3, [-0.5, 0, 0.001]).n_split == 1
    assert np.isnan(grouping_report(np.eye(2), [1, 0]).largest_difference)


@dataclass
class Own(SeparablePenalty):
    value: object
    derivative: object

    def profile(self, m, lam):
        return self.value(m)

    def slope(self, m, lam):
        return self.derivative(m)


@pytest.mark.parametrize("lam", [0.001, 0.2])
@pytest.mark.parametrize(
    ("penalty", "met"),
    [
        (Clipped(), "abc"),
        (Clipped(1e-5), "abc"),
        (Clipped(1e5), "abc"),
        (Clipped(q=0.5), "bc"),
        (Clipped(q=0.999), "bc"),
        (Clipped(reading="literal"), "b"),
        (ElasticNet(), "ab"),
        (SCAD(), "bc"),
        (Lasso(), "b"),
        (SquaredRidge(), "a"),
        (Bridge(0.01), "b"),
        (Bridge(1.01), "a"),
        (L0(), "ac"),
        (Own(lambda m: m + m**4, lambda m: 1 + 4 * m**3), "ab"),
        (Own(np.expm1, np.exp), "ab"),
        (Own(lambda m: 1 - np.exp(-m), lambda m: np.exp(-m)), "b"),
        (Own(lambda m: m + m**2 + (m > 1), lambda m: 1 + 2 * m), "a"),
        (Own(lambda m: m + (m - 1).clip(0) ** 2, lambda m: 1 + 2 * (m - 1).clip(0)), "b"),
        # The printed derivative w·I(|w| < ε) + c, at c = 0 and c = 1.
        (Own(lambda m: m.clip(max=1) ** 2 / 2, lambda m: m * (m < 1)), "ac"),
        (Own(lambda m: m.clip(max=1) ** 2 / 2 + m, lambda m: m * (m < 1) + 1), "b"),
    ],
)
def test_lemma_1_conditions(penalty, met, lam):
    found = lemma1_conditions(penalty, lam)
    assert (found.curved, found.kinked, found.flat) == tuple(letter in met for letter in "abc")
    assert found.all_met == (met == "abc")
    assert {reason[1] for reason in found.reasons} == set("abc") - set(met)


def gaussian_kernels(x, centres):
    return np.exp(-((x.T[:, :, None] - centres.T[:, None]) ** 2))


@pytest.mark.parametrize("loss", ["squared", *ORDERS])
def test_kernel_learning_matches_the_problem_in_explicit_features(loss):
    rng = np.random.default_rng(1)
    features = [rng.normal(size=(8, width)) for width in (1, 2, 3)]
    y, weights = 3 * rng.normal(size=8), [cp.Variable(block.shape[1]) for block in features]
    fit = fit_kernels([block @ block.T for block in features], y, 0.5, loss=loss)

    def misfit(residual):
        return cp.sum_squares(residual) if loss == "squared" else cp.norm(residual, ORDERS[loss])

    residual = y - sum(block @ w for block, w in zip(features, weights, strict=True))
    problem = cp.Problem(cp.Minimize(misfit(residual) + 0.5 * sum(map(cp.norm2, weights))))
    reached = misfit(y - fit.fitted).value + 0.5 * fit.norms.sum()
    assert reached == pytest.approx(problem.solve(cp.CLARABEL), rel=1e-6)
    assert fit.predict([block @ block.T for block in features]) == pytest.approx(fit.fitted)


def test_kernel_learning_drops_an_idle_kernel_and_predicts_new_points():
    x, new = np.split(np.random.default_rng(2).uniform(-1, 1, size=(60, 2)), [40])
    fit = fit_kernels(gaussian_kernels(x, x), np.sin(2 * x[:, 0]), 0.05)
    assert fit.norms[1] < 0.05 * fit.norms[0]
    assert fit.predict(gaussian_kernels(new, x)) == pytest.approx(np.sin(2 * new[:, 0]), abs=0.05)


def test_kernel_learning_does_not_depend_on_units_or_on_a_zero_kernel():
    kernels, y = gaussian_kernels(SAMPLES[:, :2], SAMPLES[:, :2]), CODE
    fitted = fit_kernels(kernels, y, 0.1).fitted
    assert fit_kernels(1e8 * kernels, 1e-6 * y, 1e-3).fitted == pytest.approx(1e-6 * fitted)
    assert fit_kernels([*kernels, np.zeros((6, 6))], y, 0.1).fitted == pytest.approx(fitted)
    assert not fit_kernels(kernels, 0 * y, 0.1).fitted.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: worst_distortion(SAMPLES.T, QUERY, CODE, "lasso", 1), "query needs 6 numbers"),
        (lambda: worst_distortion(SAMPLES, [QUERY], CODE, "lasso", 1), "1-D array"),
        (lambda: worst_distortion(SAMPLES, QUERY, CODE[1:], "lasso", 1), "code needs 6"),
        (lambda: worst_distortion(SAMPLES, QUERY, np.nan * CODE, "lasso", 1), "NaN"),
        (lambda: worst_distortion("yale", QUERY, CODE, "lasso", 1), "real numbers"),
        (lambda: worst_distortion(1j * SAMPLES, QUERY, CODE, "lasso", 1), "real numbers"),
        (lambda: worst_distortion([[1, 2], [3]], QUERY, CODE, "lasso", 1), "real numbers"),
        (lambda: worst_distortion(*HAND, "lasso", -1), "lambda must be"),
        (lambda: worst_distortion(*HAND, "laso", 1), "Did you mean 'lasso'"),
        (lambda: worst_distortion(*HAND, "lasso", 1, loss="squared"), "convert_lambda"),
        (lambda: worst_distortion(*HAND, "group_lasso", 1), "labels"),
        (lambda: worst_distortion(*HAND, "group_lasso", 1, labels=[0]), "labels needs 2"),
        (lambda: convert_lambda(SAMPLES, QUERY, "lasso", 0.1, to="l1"), "to cannot be"),
        (lambda: convert_lambda(SAMPLES, QUERY, "scad", 0.1, to="l2"), "one convex function"),
        (lambda: convert_lambda(SAMPLES, QUERY, "elastic_net", 0.1, to="l2"), "one convex"),
        (lambda: convert_lambda(*HAND[:2], "lasso", 0.1, to="squared"), "exactly"),
        (lambda: convert_lambda(*HAND[:2], "fused_lasso", 0.1, to="squared"), "exactly"),
        (lambda: grouping_bound(2 * SAMPLES, QUERY, CODE, "lasso", 1), "row 0 has norm 2"),
        (lambda: grouping_bound(SAMPLES, QUERY, CODE, "ridge", 1), "SeparablePenalty"),
        (lambda: grouping_report(SAMPLES, CODE, delta=90), "delta must be"),
        (lambda: lemma1_conditions("fused_lasso", 0.1), "SeparablePenalty"),
        (lambda: lemma1_conditions(Own(np.square, lambda m: m), 1), "not the derivative"),
        (lambda: lemma1_conditions(Own(np.sin, np.cos), 1), "at least 0"),
        (lambda: fit_kernels(np.eye(2), [1, 2], 1), "3-D array"),
        (lambda: fit_kernels(np.ones((1, 2, 3)), [1, 2], 1), "square"),
        (lambda: fit_kernels([np.eye(2)], [1, 2, 3], 1), "y needs 2"),
        (lambda: fit_kernels([np.eye(2)], [1, 2], "1"), "lambda must be"),
        (lambda: fit_kernels([[[1, 1], [0, 1]]], [1, 2], 1), "not symmetric"),
        (lambda: fit_kernels([np.eye(2), -np.eye(2)], [1, 2], 1), "Kernel 1 is not positive"),
        (lambda: fit_kernels([np.eye(2)], [1, 2], 1).predict(np.ones((1, 2, 3))), "shape"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
