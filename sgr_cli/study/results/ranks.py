"""Comparing methods over data sets by their ranks, after Demšar (JMLR 7, 2006)."""

import math
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.study.results.comparisons import ALPHA, holm, round_statistic


@dataclass(frozen=True)
class Ranking:
    """The methods' mean ranks over the data sets, with the tests of their differences."""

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
        """List the largest groups of methods among which Nemenyi's test finds no difference."""
        ranks = self.mean_ranks
        if self.friedman_p >= ALPHA:
            return [list(ranks)]
        cliques: list[list[str]] = []
        for lowest in ranks.values():
            near = [m for m, rank in ranks.items() if 0 <= rank - lowest < self.critical_difference]
            if len(near) > 1 and not (cliques and near[-1] in cliques[-1]):
                cliques.append(near)
        return cliques


def rank_methods(losses: pd.DataFrame, focus: str | None = None) -> Ranking:
    """Rank the methods (columns) on each data set (row), with rank 1 for the lowest loss.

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
        round_statistic(statistic),
        round_statistic(stats.chi2.sf(statistic, n_methods - 1)),
        round_statistic(quantile * math.sqrt(n_methods * (n_methods + 1) / (6 * n_data_sets))),
        _wilcoxon_tests(losses[mean_ranks.index], focus),
    )


def _wilcoxon_tests(losses: pd.DataFrame, focus: str | None) -> list[dict[str, Any]]:
    """Run Wilcoxon's signed-rank test for each pair, with Holm's correction.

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
        tests.append({"method_a": a, "method_b": b, **counts, "p_value": round_statistic(p_value)})
    adjusted = holm(np.array([test["p_value"] for test in tests]))
    return [
        test | {"p_adjusted": round_statistic(p)} for test, p in zip(tests, adjusted, strict=True)
    ]
