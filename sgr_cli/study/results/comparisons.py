"""Paired comparisons of methods over a study's splits.

All splits come from one data set, so more of them cannot average away that data set's own luck.
Over k splits whose differences have the variance s², the mean difference has the variance
s²/k + luck. `benchmarks/significance.py` counts the false alarms that follow from these choices:

- Nadeau and Bengio (Machine Learning 52, 2003) put the luck at s²·n_test/n_train, as if splits
  differed by their test samples alone. That is the usual case here.
- Where the training set is the smaller side, splits differ mostly by their training samples, and
  their figure is far too high. The training samples' luck is then s²·n_train/n_test, by the same
  argument with the sides exchanged. That of n test samples is at most
  (error_a + error_b − difference²)/n, since two methods differ only where one of them errs.
- With a method like the nearest neighbour, two samples decide each other's errors, and the luck
  reaches 2s²·n_test/(n_train + n_test). That matters only where few labels are flipped: fresh
  draws of noise add enough to s² to cover it. A mean over levels counts as its lowest level.
- On a fixed split, the luck of the test samples has the same bound. That of the training samples
  shows only where each draw trains on a random share f of them. The draws then vary by 1 − f of
  what fresh samples would, and the luck is s²·f/(1 − f). With f = 1 there is no test.
"""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

ALPHA = 0.05
_ENOUGH_NOISE = 0.1  # the least level at which the draws of noise cover the luck of neighbours
BETTER, WORSE, NOT_DISTINGUISHABLE = "better", "worse", "not distinguishable"


@dataclass(frozen=True)
class Design:
    """What the test must know of a study, besides its trials."""

    metric: str = "error"  # or a column of the trials in which more is better
    focus: str | None = None  # the method to test against each other one; None tests all pairs
    fixed_split: bool = False  # the splits share their test samples
    trained_share: float = 1.0  # of a fixed split's training samples, in each draw
    given_labels: bool = False  # the noise is the data's own, and the same in every split
    n_independent: float | None = None  # see `count_independent_samples`; None counts every sample

    @property
    def allows_test(self) -> bool:
        return not self.fixed_split or self.trained_share < 1


class PairedTest(NamedTuple):
    n_splits: int
    mean_difference: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p_value: float = math.nan


COMPARISON_COLUMNS = ["method_a", "method_b", "noise", *PairedTest._fields, "p_adjusted", "verdict"]
_PLAIN = Design()


def count_independent_samples(labels: np.ndarray, groups: np.ndarray | None, metric: str) -> int:
    """How many independent samples a metric rests on, of those that can be tested.

    A group counts once. A metric that weighs all classes alike is as unsure as its smallest class.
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
    design: Design = _PLAIN,
) -> PairedTest:
    """The mean of a − b over the splits, with its 95% interval and two-sided p-value."""
    from scipy.special import stdtr, stdtrit  # here, since `sgr plot` can do without SciPy

    differences, k = a - b, len(a)
    if k < 2:
        return PairedTest(k, *differences)
    mean, variance = round(differences.mean(), 14) + 0.0, differences.var(ddof=1)
    if not design.allows_test:
        return PairedTest(k, mean)
    if variance < 1e-24:
        if mean == 0:
            return PairedTest(k, 0.0, 0.0, 0.0, 1.0)
        # Errors come in whole samples, so equal differences show no more than that they are
        # within one sample of each other.
        variance = 1 / (12 * n_test**2)

    total = a.mean() + b.mean()
    most_disagreement = min(total, 2 - total)  # the same whether a and b count errors or hits
    n_samples = n_test if design.fixed_split else n_train + n_test
    test_luck = max(most_disagreement - mean**2, 0) / (design.n_independent or n_samples)
    if design.fixed_split:
        share = design.trained_share
        estimated, bounded = (1 / k + share / (1 - share)) * variance, test_luck
    else:
        overlap = n_test / n_train
        if design.given_labels or noise < _ENOUGH_NOISE:
            overlap = max(overlap, 2 * n_test / n_samples)
        by_overlap = (1 / k + overlap) * variance, 0.0
        by_parts = (1 / k + n_train / n_test) * variance, test_luck
        estimated, bounded = min(by_overlap, by_parts, key=sum)

    spread = math.sqrt(estimated + bounded)
    freedom = (k - 1) * (1 + bounded / estimated) ** 2  # Satterthwaite's: a bound is no estimate
    reach = stdtrit(freedom, 1 - ALPHA / 2) * spread
    p_value = 2 * stdtr(freedom, -abs(mean) / spread)
    return PairedTest(k, mean, max(mean - reach, -1.0), min(mean + reach, 1.0), p_value)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. Missing ones stay missing, and do not count."""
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


def compare_by_level(trials: pd.DataFrame, design: Design = _PLAIN) -> pd.DataFrame:
    """A row for each pair of methods and each level, over the splits where both have a result."""
    return _tests(_scores_by_level(trials, design.metric), trials, design)


def compare_overall(trials: pd.DataFrame, design: Design = _PLAIN) -> pd.DataFrame:
    """A row for each pair, on each split's mean over the levels. A split needs every level."""
    tables = _scores_by_level(trials, design.metric).values()
    means = {trials["noise"].min(): sum(tables) / len(tables)} if tables else {}
    return _tests(means, trials, design).assign(noise=math.nan)


def _scores_by_level(trials: pd.DataFrame, metric: str) -> dict[float, pd.DataFrame]:
    """The selected trials' scores, with a row for each split and a column for each method."""
    column = "error_rate" if metric == "error" else metric
    trials = trials[["method", "noise", "split", "selected", column]]
    return {
        noise: level[level["selected"]]
        .pivot(index="split", columns="method", values=column)
        .reindex(columns=trials["method"].unique())
        for noise, level in trials.groupby("noise", sort=False)
    }


def _tests(scores: dict[float, pd.DataFrame], trials: pd.DataFrame, design: Design) -> pd.DataFrame:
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
    # Fewer digits than elsewhere, since the last ones of the t distribution vary between libraries.
    for name in ("ci_low", "ci_high", "p_value", "p_adjusted"):
        tests[name] = [float(f"{value:.8g}") for value in tests[name]]
    return tests
