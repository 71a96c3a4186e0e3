"""Paired t-tests between methods over a study's splits, corrected for the samples they share.

All splits come from one data set, so more splits cannot average away the sampling error of that
data set. Over k splits whose differences have the variance s², the mean difference has the variance
s²/k + v, where v is the data set's own part. `benchmarks/significance.py` measures the false
positive rates that follow from these estimates of v:

- Nadeau and Bengio (Machine Learning 52, 2003) take v = s²·n_test/n_train, as if splits differed
  only by their test samples. That is the usual case here.
- Where the training set is the smaller side, splits differ mostly by their training samples, and
  that estimate is far too high. The training samples then contribute s²·n_train/n_test, by the same
  argument with the sides exchanged. And n test samples contribute at most
  (error_a + error_b − difference²)/n, since two methods differ only where one of them errs.
- With a method like the nearest neighbour, two samples decide each other's errors, and v reaches
  2s²·n_test/(n_train + n_test). That matters only where few labels are flipped, because fresh draws
  of noise add enough to s² to cover it. A mean over levels is treated like its lowest level.
- On a fixed split, the test samples contribute at most the same bound. What the training samples
  contribute shows only if each draw trains on a random share f of them. The draws then vary by
  1 − f of what fresh samples would, so it is s²·f/(1 − f). With f = 1 there is no test.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

ALPHA = 0.05
BETTER, WORSE, NOT_DISTINGUISHABLE = "better", "worse", "not distinguishable"
_LOW_NOISE = 0.1  # below this level, v must allow for neighbours that decide each other's errors


@dataclass(frozen=True)
class Design:
    """What the test must know about a study, besides its trials."""

    metric: str = "error"  # or the name of a column of the trials in which higher is better
    focus: str | None = None  # the method to test against each other one; None tests all pairs
    fixed_split: bool = False  # all splits have the same test samples
    trained_share: float = 1.0  # of a fixed split's training samples, in each draw
    given_labels: bool = False  # the noise is the data's own, so it is the same in every split
    n_independent: float | None = None  # see `count_independent_samples`; None counts all samples

    @property
    def allows_test(self) -> bool:
        return not self.fixed_split or self.trained_share < 1


class PairedTest(NamedTuple):
    """The result of `paired_test`, with NaN for what the splits cannot give."""

    n_splits: int
    mean_difference: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p_value: float = math.nan


COMPARISON_COLUMNS = ["method_a", "method_b", "noise", *PairedTest._fields, "p_adjusted", "verdict"]
_RANDOM_SPLITS = Design()


def count_independent_samples(labels: np.ndarray, groups: np.ndarray | None, metric: str) -> int:
    """Count the independent samples behind a metric, among those that can be in a test set.

    A group counts once. A metric that weighs all classes equally is as uncertain as if each class
    had the size of the smallest.
    """
    samples = pd.Series(np.arange(len(labels)) if groups is None else groups)
    if metric in ("error", "accuracy"):
        return samples.nunique()
    by_class = samples.groupby(labels).nunique()
    return int(min(len(by_class) * by_class.min(), samples.nunique()))


def paired_test(
    a: np.ndarray,
    b: np.ndarray,
    n_train: float,
    n_test: float,
    noise: float,
    design: Design = _RANDOM_SPLITS,
) -> PairedTest:
    """Test the mean of a − b over the splits, with the variance in the module's docstring."""
    from scipy.special import stdtr, stdtrit  # here, since `sgr plot` can do without SciPy

    differences, k = a - b, len(a)
    if k < 2:
        return PairedTest(k, *differences)
    mean = round(differences.mean(), 14) + 0.0  # adding 0.0 turns -0.0 into 0.0
    variance = differences.var(ddof=1)
    if not design.allows_test:
        return PairedTest(k, mean)
    if variance < 1e-24:  # all differences are equal, but for rounding
        if mean == 0:
            return PairedTest(k, 0.0, 0.0, 0.0, 1.0)
        # Errors come in whole samples, so equal differences show no more than that they are
        # within one sample of each other. This is the variance of rounding to whole samples.
        variance = 1 / (12 * n_test**2)

    # The variance of the mean has a part that is estimated from s², and one that is only bounded.
    total = a.mean() + b.mean()
    max_disagreement = min(total, 2 - total)  # the same whether a and b count errors or hits
    n_samples = n_test if design.fixed_split else n_train + n_test
    test_set_bound = max(max_disagreement - mean**2, 0) / (design.n_independent or n_samples)
    if design.fixed_split:
        share = design.trained_share
        estimated, bounded = (1 / k + share / (1 - share)) * variance, test_set_bound
    else:
        overlap = n_test / n_train
        if design.given_labels or noise < _LOW_NOISE:
            overlap = max(overlap, 2 * n_test / n_samples)
        nadeau_bengio = (1 / k + overlap) * variance, 0.0
        small_training_set = (1 / k + n_train / n_test) * variance, test_set_bound
        estimated, bounded = min(nadeau_bengio, small_training_set, key=sum)

    std_error = math.sqrt(estimated + bounded)
    # Satterthwaite's degrees of freedom, where the bounded part has no sampling error.
    dof = (k - 1) * (1 + bounded / estimated) ** 2
    margin = stdtrit(dof, 1 - ALPHA / 2) * std_error
    p_value = 2 * stdtr(dof, -abs(mean) / std_error)
    return PairedTest(k, mean, max(mean - margin, -1.0), min(mean + margin, 1.0), p_value)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Return Holm's adjusted p-values. Missing ones stay missing, and do not count."""
    order = np.argsort(p_values, kind="stable")[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def add_verdicts(tests: pd.DataFrame, metric: str = "error") -> pd.DataFrame:
    """Add `p_adjusted`, over all rows as one family, and the `verdict` on the first method."""
    adjusted = holm(tests["p_value"].to_numpy(float))
    gain = -tests["mean_difference"] if metric == "error" else tests["mean_difference"]
    verdicts = np.where(adjusted < ALPHA, np.where(gain > 0, BETTER, WORSE), NOT_DISTINGUISHABLE)
    return tests.assign(p_adjusted=adjusted, verdict=verdicts)


def compare_by_level(trials: pd.DataFrame, design: Design = _RANDOM_SPLITS) -> pd.DataFrame:
    """Test each pair of methods at each level, over the splits where both have a result."""
    return _test_pairs(_scores_by_level(trials, design.metric), trials, design)


def compare_overall(trials: pd.DataFrame, design: Design = _RANDOM_SPLITS) -> pd.DataFrame:
    """Test each pair on each split's mean over the levels. A split needs every level."""
    tables = _scores_by_level(trials, design.metric).values()
    means = {trials["noise"].min(): sum(tables) / len(tables)} if tables else {}
    return _test_pairs(means, trials, design).assign(noise=math.nan)


def select_tests(tests: pd.DataFrame, method: Hashable) -> pd.DataFrame:
    """Return the tests that involve a method, with its `rival`, and the `verdict` on the method."""
    tests = tests[(tests["method_a"] == method) | (tests["method_b"] == method)]
    is_first = tests["method_a"] == method
    reversed_verdicts = tests["verdict"].replace({BETTER: WORSE, WORSE: BETTER})
    return tests.assign(
        rival=tests["method_b"].where(is_first, tests["method_a"]),
        verdict=tests["verdict"].where(is_first, reversed_verdicts),
    )


def round_statistic(value: float) -> float:
    """Round to eight digits, since a distribution's last digits vary between SciPy's versions."""
    return float(f"{value:.8g}")


def _scores_by_level(trials: pd.DataFrame, metric: str) -> dict[float, pd.DataFrame]:
    """Return the selected trials' scores at each level, by split (row) and method (column)."""
    column = "error_rate" if metric == "error" else metric
    trials = trials[["method", "noise", "split", "selected", column]]
    return {
        noise: level[level["selected"]]
        .pivot(index="split", columns="method", values=column)
        .reindex(columns=trials["method"].unique())
        for noise, level in trials.groupby("noise", sort=False)
    }


def _test_pairs(
    scores: dict[float, pd.DataFrame], trials: pd.DataFrame, design: Design
) -> pd.DataFrame:
    """Test the design's pairs of methods in each table of scores, as one family of tests."""
    methods = trials["method"].unique()
    if design.focus is None:
        pairs = list(combinations(methods, 2))
    else:
        pairs = [(design.focus, other) for other in methods if other != design.focus]
    n_train, n_test = trials["n_train"].mean(), trials["n_test"].mean()
    rows = []
    for noise, table in scores.items():
        for a, b in pairs:
            both = np.column_stack([table[a], table[b]]).astype(float)
            first, second = both[~np.isnan(both).any(axis=1)].T
            test = paired_test(first, second, n_train, n_test, noise, design)
            rows.append((a, b, noise, *test))
    tests = add_verdicts(pd.DataFrame(rows, columns=COMPARISON_COLUMNS[:-2]), design.metric)
    for name in ("ci_low", "ci_high", "p_value", "p_adjusted"):
        tests[name] = [round_statistic(value) for value in tests[name]]
    return tests
