"""Comparing methods over data sets by their ranks, after Demšar (JMLR 7, 2006)."""

import math
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.study.results.comparisons import ALPHA, holm


@dataclass(frozen=True)
class Ranking:
    mean_ranks: dict[str, float]  # by each method's label, the best first
    n_data_sets: int
    friedman_statistic: float
    friedman_p: float
    critical_difference: float  # of Nemenyi's test
    wilcoxon: list[dict[str, Any]] = field(default_factory=list)  # see `_wilcoxon_tests`

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.mean_ranks.items()), columns=["method", "mean_rank"])

    def cliques(self) -> list[list[str]]:
        """The longest runs of methods of which Nemenyi's test tells no two apart."""
        ranks = self.mean_ranks
        if self.friedman_p >= ALPHA:
            return [list(ranks)]
        found: list[list[str]] = []
        for lowest in ranks.values():
            near = [m for m, rank in ranks.items() if 0 <= rank - lowest < self.critical_difference]
            if len(near) > 1 and not (found and near[-1] in found[-1]):
                found.append(near)
        return found


def rank_methods(losses: pd.DataFrame, focus: str | None = None) -> Ranking:
    """`losses` has a row for each data set and a column for each method. The least ranks first.

    Wilcoxon's test compares all pairs, or the method `focus` with each other one.
    """
    from scipy import stats  # here, since `sgr plot` can do without SciPy

    ranks = losses.round(10).rank(axis=1)
    n_data_sets, n_methods = ranks.shape
    middle = (n_methods + 1) / 2
    # Friedman's statistic in the form that allows for ties. SciPy's needs three methods.
    between = n_data_sets**2 * np.square(ranks.mean() - middle).sum()
    total = np.square(ranks.to_numpy() - middle).sum()
    statistic = (n_methods - 1) * between / total if total else 0.0
    quantile = stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf) / math.sqrt(2)
    mean_ranks = ranks.mean().sort_values(kind="stable")
    return Ranking(
        mean_ranks.to_dict(),
        n_data_sets,
        _rounded(statistic),
        _rounded(stats.chi2.sf(statistic, n_methods - 1)),
        _rounded(quantile * math.sqrt(n_methods * (n_methods + 1) / (6 * n_data_sets))),
        _wilcoxon_tests(losses[mean_ranks.index], focus),
    )


def _wilcoxon_tests(losses: pd.DataFrame, focus: str | None) -> list[dict[str, Any]]:
    """Wilcoxon's signed-rank test for each pair, with Holm's correction.

    Unlike Nemenyi's, a pair's test does not depend on the other methods (Benavoli, Corani and
    Mangili, JMLR 17, 2016). `method_a` is the one that the signed ranks favour.
    """
    from scipy import stats

    tests = []
    for a, b in combinations(losses, 2):
        if focus in losses and focus not in (a, b):
            continue
        gains = (losses[b] - losses[a]).round(10).to_numpy()
        gains = gains[gains != 0]
        if np.sign(gains) @ stats.rankdata(np.abs(gains)) < 0:
            a, b, gains = b, a, -gains
        p_value = stats.wilcoxon(gains).pvalue if len(gains) > 1 else 1.0
        counts = {"wins": int((gains > 0).sum()), "losses": int((gains < 0).sum())}
        tests.append({"method_a": a, "method_b": b, **counts, "p_value": _rounded(p_value)})
    adjusted = holm(np.array([test["p_value"] for test in tests]))
    return [test | {"p_adjusted": _rounded(p)} for test, p in zip(tests, adjusted, strict=True)]


def _rounded(value: float) -> float:
    """The last digits of a distribution vary between libraries."""
    return float(f"{value:.8g}")
