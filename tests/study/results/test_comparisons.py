"""The corrected paired t-test between methods."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.paths import ROOT

from sgr_cli.study.results.comparisons import (
    Design,
    add_verdicts,
    compare_by_level,
    compare_overall,
    count_independent_samples,
    holm,
    paired_test,
)


def make_trials(errors, levels=(0.2, 0.4)):
    """Make selected trials from each method's error rates, with a row for each level."""
    rows = [
        (method, noise, split, rate, 1 - rate)
        for method, table in errors.items()
        for noise, rates in zip(levels, table, strict=True)
        for split, rate in enumerate(rates)
    ]
    trials = pd.DataFrame(rows, columns=["method", "noise", "split", "error_rate", "macro_f1"])
    return trials.assign(n_train=120, n_test=45, selected=True)


@pytest.fixture
def errors():
    rng = np.random.default_rng(0)
    return {
        name: rng.normal(mean, 0.02, (2, 6))
        for name, mean in zip("abc", (0.2, 0.4, 0.21), strict=True)
    }


def assert_is_nadeau_and_bengios(row, a, b):
    plain, widening = stats.ttest_rel(a, b), np.sqrt(1 + 6 * 45 / 120)
    low, high = plain.confidence_interval()
    middle, margin = (low + high) / 2, widening * (high - low) / 2
    assert (row.ci_low, row.ci_high) == pytest.approx((middle - margin, middle + margin))
    assert row.mean_difference == pytest.approx(middle)
    assert row.p_value == pytest.approx(2 * stats.t.sf(abs(plain.statistic) / widening, 5))


def test_the_interval_is_the_plain_t_interval_widened_for_overlap(errors):
    comparisons = compare_by_level(make_trials(errors))
    assert len(comparisons) == 3 * 2
    for row in comparisons.itertuples():
        level = [0.2, 0.4].index(row.noise)
        assert_is_nadeau_and_bengios(row, errors[row.method_a][level], errors[row.method_b][level])


def test_the_overall_test_is_on_each_splits_mean_over_levels(errors):
    tests = compare_overall(make_trials(errors))
    assert tests["verdict"].tolist() == ["better", "not distinguishable", "worse"]
    for row in tests.itertuples():
        a, b = errors[row.method_a], errors[row.method_b]
        assert_is_nadeau_and_bengios(row, a.mean(axis=0), b.mean(axis=0))


def test_a_mean_that_includes_clean_labels_allows_for_neighbours(errors):
    with_clean, without = (compare_overall(make_trials(errors, (low, 0.4))) for low in (0, 0.1))
    assert (with_clean["p_value"] > without["p_value"]).all()


def test_a_split_that_lacks_a_level_is_left_out_of_the_overall_test(errors):
    assert compare_overall(make_trials(errors).iloc[1:])["n_splits"].tolist() == [5, 5, 6]


def test_a_higher_score_is_better_and_the_focus_comes_first(errors):
    tests = compare_overall(make_trials(errors), Design(metric="macro_f1", focus="c"))
    assert tests[["method_a", "method_b", "verdict"]].to_numpy().tolist() == [
        ["c", "a", "not distinguishable"],
        ["c", "b", "better"],
    ]
    assert tests["mean_difference"][1] == pytest.approx(errors["b"].mean() - errors["c"].mean())


def test_holm_on_a_worked_example():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


def test_verdicts_are_of_the_first_method_and_follow_the_adjustment():
    tests = pd.DataFrame({"mean_difference": [-1, 1, 1], "p_value": [1e-3, 1e-3, 0.9]})
    assert add_verdicts(tests)["verdict"].tolist() == ["better", "worse", "not distinguishable"]


def test_one_split_or_equal_differences_prove_nothing():
    errors = np.full(2, 10 / 45)
    assert np.isnan(paired_test(np.array([0.9]), np.array([0.1]), 120, 45, 0.2).p_value)
    assert paired_test(errors, errors, 120, 45, 0.2).p_value == 1
    assert paired_test(errors + 1 / 45, errors, 120, 45, 0.2).p_value > 0.05


def test_repeating_a_fixed_split_does_not_enlarge_its_test_set():
    a, b = np.full(500, 0.22), np.full(500, 0.2)
    design = Design(fixed_split=True, trained_share=0.5)
    assert paired_test(a, b, 1000, 100, 0.2, design).p_value > 0.5
    assert paired_test(a, b, 1000, 10_000, 0.2, design).p_value < 0.01


def test_groups_and_rare_classes_leave_fewer_independent_samples():
    labels = np.repeat([0, 1], [90, 10])
    assert count_independent_samples(labels, None, "error") == 100
    assert count_independent_samples(labels, np.arange(100) // 5, "error") == 20
    assert count_independent_samples(labels, None, "balanced_accuracy") == 20


@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=2, max_size=4),
    st.integers(2, 1000),
    st.integers(1, 1000),
)
def test_an_interval_holds_its_mean_and_stays_in_the_possible_range(rates, n_train, n_test):
    test = paired_test(*np.transpose(rates), n_train, n_test, 0.0)
    assert -1 <= test.ci_low <= test.mean_difference <= test.ci_high <= 1


@pytest.fixture
def simulation(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import significance

    return significance


@pytest.mark.parametrize("learner", ["nearest_centroid", "nearest_neighbour"])
@pytest.mark.parametrize("sizes", [(20, 200), (90, 30)])
def test_the_false_positive_rate_is_near_five_percent(simulation, sizes, learner):
    protocol, learner = simulation.Protocol(*sizes, 10), getattr(simulation, learner)
    shares = simulation.rejection_rates(np.random.default_rng(0), protocol, learner, 600)
    assert shares.max() < 0.07  # 5%, and two standard errors of 600 draws


@pytest.mark.parametrize("learner", ["nearest_centroid", "nearest_neighbour"])
def test_the_false_positive_rate_is_near_five_percent_on_a_fixed_split(simulation, learner):
    protocol, learner = simulation.Protocol(30, 600, 6, 0.5), getattr(simulation, learner)
    assert simulation.rejection_rates(np.random.default_rng(0), protocol, learner, 300).max() < 0.07
    assert (
        simulation.rejection_rates(np.random.default_rng(0), protocol, learner, 20, 0.6)["clean"]
        > 0.8
    )


def test_a_fixed_split_that_is_trained_on_whole_gives_no_test():
    test = paired_test(np.full(9, 0.4), np.full(9, 0.1), 100, 4000, 0.2, Design(fixed_split=True))
    assert test.mean_difference == pytest.approx(0.3)
    assert np.isnan(test[2:]).all()


@pytest.mark.parametrize("sizes", [(20, 400), (120, 44)])
def test_the_test_has_power_against_a_better_method(simulation, sizes):
    protocol, learner = simulation.Protocol(*sizes, 20), simulation.nearest_centroid
    shares = simulation.rejection_rates(
        np.random.default_rng(0), protocol, learner, 50, advantage=0.4
    )
    assert shares.min() > 0.8
