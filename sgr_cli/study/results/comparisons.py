"""Paired comparisons by the corrected resampled t-test of Nadeau and Bengio (2003).

Random splits share samples, so their differences are correlated. The test allows for that by
taking the variance of the mean as (1/k + n_test/n_train)·s² over k splits, not as s²/k.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

ALPHA = 0.05
BETTER, WORSE, NOT_DISTINGUISHABLE = "better", "worse", "not distinguishable"


class PairedTest(NamedTuple):
    n_splits: int
    mean_difference: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p_value: float = math.nan


COMPARISON_COLUMNS = ["method_a", "method_b", "noise", *PairedTest._fields, "p_adjusted", "verdict"]


def corrected_t_test(differences: np.ndarray, n_train: float, n_test: float) -> PairedTest:
    """The mean of the splits' differences in error rate, with a 95% interval and its p-value."""
    from scipy.special import stdtr, stdtrit  # here, since `sgr plot` can do without SciPy

    k = len(differences)
    if k < 2:
        return PairedTest(k, *differences)
    mean, variance = round(differences.mean(), 14) + 0.0, differences.var(ddof=1)
    if variance < 1e-24:
        if mean == 0:
            return PairedTest(k, 0.0, 0.0, 0.0, 1.0)
        # Errors come in whole samples, so equal differences show no more than that they are
        # within one sample of each other.
        variance = 1 / (12 * n_test**2)
    spread = math.sqrt((1 / k + n_test / n_train) * variance)
    reach = stdtrit(k - 1, 1 - ALPHA / 2) * spread
    return PairedTest(k, mean, mean - reach, mean + reach, 2 * stdtr(k - 1, -abs(mean) / spread))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. Missing ones stay missing, and do not count."""
    order = np.argsort(p_values, kind="stable")[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def with_verdicts(tests: pd.DataFrame) -> pd.DataFrame:
    """Add `p_adjusted`, over all rows as one family, and the `verdict` on the first method."""
    adjusted = holm(tests["p_value"].to_numpy(float))
    direction = np.where(tests["mean_difference"] < 0, BETTER, WORSE)
    verdicts = np.where(adjusted < ALPHA, direction, NOT_DISTINGUISHABLE)
    return tests.assign(p_adjusted=adjusted, verdict=verdicts)


def compare(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each pair of methods and each level, over the splits where both have a result."""
    methods, rows = trials["method"].unique(), []
    n_train, n_test = trials["n_train"].mean(), trials["n_test"].mean()
    for noise, level in trials.groupby("noise", sort=False):
        errors = level[level["selected"]].pivot(
            index="split", columns="method", values="error_rate"
        )
        errors = errors.reindex(columns=methods)
        for a, b in combinations(methods, 2):
            differences = (errors[a] - errors[b]).dropna().to_numpy()
            rows.append((a, b, noise, *corrected_t_test(differences, n_train, n_test)))
    # Fewer digits than elsewhere, since the last ones of the t distribution vary between libraries.
    tests = with_verdicts(pd.DataFrame(rows, columns=COMPARISON_COLUMNS[:-2]))
    for name in ("ci_low", "ci_high", "p_value", "p_adjusted"):
        tests[name] = [float(f"{value:.8g}") for value in tests[name]]
    return tests
