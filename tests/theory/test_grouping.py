"""The grouping bound, the grouping report and Lemma 1's conditions."""

import numpy as np
import pytest
from support.solvers import CustomPenalty
from support.theory import QUERY, SAMPLES

from sgr_cli.common.rows import unit_rows
from sgr_cli.penalties import L0, PENALTIES, SCAD, Bridge, Clipped, ElasticNet, Lasso, SquaredRidge
from sgr_cli.solvers.coder import Coder, certified_code
from sgr_cli.theory import grouping_bound, grouping_report, lemma1_conditions


def near_duplicates():
    """Return three pairs of nearly equal samples, and a query that needs each pair."""
    samples = unit_rows(np.repeat(SAMPLES[:3], 2, axis=0) + 0.01 * SAMPLES)
    return samples, unit_rows((SAMPLES[0] - SAMPLES[1] + SAMPLES[2] + 0.5 * QUERY)[None])[0]


@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
@pytest.mark.parametrize("name", [n for n, p in PENALTIES.items() if hasattr(p, "slope")])
def test_stationary_codes_keep_the_grouping_bound(name, solver):
    samples, query = near_duplicates()
    solution = Coder(samples, PENALTIES[name](), solver=solver).solve(query[None], [0.02])
    assert solution.certified.all()
    code = solution.codes[0, 0]
    bound = grouping_bound(samples, query, code, name, 0.02)
    assert len(bound.pairs) >= 3
    assert bound.holds


def test_the_grouping_bound_matches_a_hand_calculation():
    samples = [[1, 0], [0, 1], [0.6, 0.8]]
    bound = grouping_bound(samples, [0.5, 1.8], [0.5, -0.2, 0], ElasticNet(mu2=1), 0.1)
    assert bound.pairs.tolist() == [[0, 1]]
    assert bound.differences == pytest.approx([(0.1 + 1.0) + (0.1 + 0.4)])
    assert bound.bounds == pytest.approx([2 * 2 * np.sqrt(2)])


def test_a_wrong_code_or_penalty_breaks_the_grouping_bound():
    samples, query = near_duplicates()
    code = certified_code(samples, query, ElasticNet(), 0.02)
    assert not grouping_bound(samples, query, code + 0.05 * np.eye(6)[0], "elastic_net", 0.02).holds
    assert not grouping_bound(samples, query, code, ElasticNet(mu2=50), 0.02).holds


def test_the_report_distinguishes_the_elastic_net_from_the_lasso():
    samples, query = near_duplicates()
    net, lasso = (
        grouping_report(samples, certified_code(samples, query, penalty, 0.1), delta=0.99)
        for penalty in (ElasticNet(), Lasso())
    )
    assert (net.n_pairs, net.n_split) == (3, 0)
    assert net.largest_difference < 0.01 < 0.1 < lasso.largest_difference
    assert lasso.n_split > 0


def test_the_report_counts_negative_weights_and_is_nan_without_pairs():
    assert grouping_report([[1, 0]] * 3, [-0.5, 0, 0.001]).n_split == 1
    assert np.isnan(grouping_report(np.eye(2), [1, 0]).largest_difference)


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
        (CustomPenalty(lambda m: m + m**4, lambda m: 1 + 4 * m**3), "ab"),
        (CustomPenalty(np.expm1, np.exp), "ab"),
        (CustomPenalty(lambda m: 1 - np.exp(-m), lambda m: np.exp(-m)), "b"),
        (CustomPenalty(lambda m: m + m**2 + (m > 1), lambda m: 1 + 2 * m), "a"),
        (CustomPenalty(lambda m: m + (m - 1).clip(0) ** 2, lambda m: 1 + 2 * (m - 1).clip(0)), "b"),
        # The printed derivative w·I(|w| < ε) + c, at c = 0 and c = 1.
        (CustomPenalty(lambda m: m.clip(max=1) ** 2 / 2, lambda m: m * (m < 1)), "ac"),
        (CustomPenalty(lambda m: m.clip(max=1) ** 2 / 2 + m, lambda m: m * (m < 1) + 1), "b"),
    ],
)
def test_lemma1_conditions_reports_which_conditions_a_penalty_meets(penalty, met, lam):
    found = lemma1_conditions(penalty, lam)
    assert (found.curved, found.kinked, found.flat) == tuple(letter in met for letter in "abc")
    assert found.all_met == (met == "abc")
    assert {reason[1] for reason in found.reasons} == set("abc") - set(met)
