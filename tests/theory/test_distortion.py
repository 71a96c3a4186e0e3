"""The worst distortion for a penalty, and the conversion of λ between losses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.theory import CODE, HAND, LABELS, ORDERS, QUERY, SAMPLES

from sgr_cli.common.errors import InputError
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
    SquaredRidge,
)
from sgr_cli.solvers.coder import certified_code
from sgr_cli.theory import convert_lambda, worst_distortion
from sgr_cli.theory.distortion import measure_distortion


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


def test_every_registered_norm_is_tested_here():
    terms = {name: make().convex_term(SAMPLES, LABELS, QUERY) for name, make in PENALTIES.items()}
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
        measured = measure_distortion(matrix, *problem, loss, LABELS)
        return measured.attained, measured.in_set

    assert outcome(right) == (True, True)
    assert outcome(1.0001 * right) == (False, False)
    assert outcome(0.9999 * right) == (False, True)
    assert outcome(-right) == (False, True)
    assert outcome(printed) == (True, False)


def test_a_sample_that_equals_the_query_may_not_move_under_lcc():
    matrix = 1e-9 * np.outer(np.eye(6)[0], QUERY)
    assert (
        measure_distortion(matrix, SAMPLES, SAMPLES[0], CODE, LocalCoordinateCoding(), 1.0).size
        == np.inf
    )


def test_a_matrix_of_higher_rank_is_not_measured():
    with pytest.raises(InputError, match="rank one"):
        measure_distortion(np.eye(2), *HAND, Lasso(), 1.0)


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
def test_a_penalty_that_is_not_a_norm_guards_only_against_its_linear_part(penalty, added, claimed):
    worst = worst_distortion(*HAND, penalty, 1.0)
    assert worst.distorted_loss - worst.plain_loss == pytest.approx(added)
    assert worst.penalty == pytest.approx(claimed)
    assert worst.in_set
    assert not worst.attained


@pytest.mark.parametrize("penalty", [*(pair[0] for pair in NORMS.values()), SquaredRidge()])
def test_a_converted_lambda_gives_the_same_code(penalty):
    mu = convert_lambda(SAMPLES, QUERY, penalty, 0.1, to="squared", labels=LABELS)
    code = certified_code(SAMPLES, QUERY, penalty, 0.1, "l2", LABELS)
    assert certified_code(SAMPLES, QUERY, penalty, mu, "squared", LABELS) == pytest.approx(
        code, abs=1e-4
    )
    off = certified_code(SAMPLES, QUERY, penalty, 1.2 * mu, "squared", LABELS)
    assert off != pytest.approx(code, abs=1e-3)
    back = convert_lambda(SAMPLES, QUERY, penalty, mu, to="l2", labels=LABELS)
    assert back == pytest.approx(0.1, rel=1e-4)
