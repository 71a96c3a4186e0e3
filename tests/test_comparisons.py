import numpy as np
import pandas as pd
import pytest
from scipy import stats
from test_run import table

from sgr_cli.study.results.comparisons import corrected_t_test, holm, with_verdicts


def test_the_interval_is_the_plain_t_interval_widened_for_overlap(sgr, study):
    sgr("run", study, "--set", "splits.count=6")
    errors = table("trials").query("selected").set_index(["method", "noise", "split"])["error_rate"]
    errors, comparisons = errors.sort_index(), table("comparisons")
    assert len(comparisons) == 6 * 2
    widening = np.sqrt(1 + 6 * 28 / 20)
    for row in comparisons.itertuples():
        plain = stats.ttest_rel(errors[row.method_a, row.noise], errors[row.method_b, row.noise])
        low, high = plain.confidence_interval()
        middle, reach = (low + high) / 2, widening * (high - low) / 2
        assert (row.ci_low, row.ci_high) == pytest.approx((middle - reach, middle + reach))
        assert row.mean_difference == pytest.approx(middle)
        assert row.p_value == pytest.approx(2 * stats.t.sf(abs(plain.statistic) / widening, 5))


def test_holm_on_a_worked_example():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


def test_verdicts_are_of_the_first_method_and_follow_the_adjustment():
    tests = pd.DataFrame({"mean_difference": [-1, 1, 1, 1], "p_value": [1e-3, 1e-3, 0.03, 0.9]})
    assert with_verdicts(tests)["verdict"].tolist() == [
        "better",
        "worse",
        *2 * ["not distinguishable"],
    ]


def test_one_split_or_equal_differences_prove_nothing():
    assert np.isnan(corrected_t_test(np.array([0.5]), 120, 45).p_value)
    assert corrected_t_test(np.zeros(5), 120, 45).p_value == 1
    assert corrected_t_test(np.full(2, 1 / 45), 120, 45).p_value > 0.05


def simulated_differences(rng, n_splits, advantage):
    """Nearest centroid on two halves of the features, which are equally good at no advantage."""
    signs = np.tile([-1, 1], 80)
    halves = rng.normal(size=(2, 160, 5)) + signs[:, None] * [[[0.3 + advantage]], [[0.3]]]
    differences = []
    for _ in range(n_splits):
        train, test = np.split(rng.permutation(160), [120])
        low, high = (
            halves[:, train[signs[train] == s]].mean(axis=1, keepdims=True) for s in (-1, 1)
        )
        guesses = np.sign(((halves[:, test] - (low + high) / 2) * (high - low)).sum(axis=2))
        differences.append(np.subtract(*(guesses != signs[test]).mean(axis=1)))
    return np.array(differences)


@pytest.mark.parametrize("n_splits", [5, 50])
def test_equally_good_methods_differ_about_one_time_in_twenty(n_splits):
    rng = np.random.default_rng(0)
    studies = [simulated_differences(rng, n_splits, 0) for _ in range(600)]
    corrected = np.mean([corrected_t_test(each, 120, 40).p_value < 0.05 for each in studies])
    plain = np.mean(stats.ttest_1samp(studies, 0, axis=1).pvalue < 0.05)
    assert corrected < 0.07  # 5%, and two standard errors of 600 draws
    assert plain > 0.12


def test_a_better_method_is_found():
    rng = np.random.default_rng(0)
    tests = [corrected_t_test(simulated_differences(rng, 20, 0.5), 120, 40) for _ in range(50)]
    assert np.mean([test.ci_high < 0 for test in tests]) > 0.8
