"""Comparing methods over data sets by their ranks, after Demšar (JMLR 7, 2006)."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sgr_cli.study.results.comparisons import ALPHA


@dataclass(frozen=True)
class Ranking:
    mean_ranks: dict[str, float]  # by each method's label, the best first
    n_data_sets: int
    friedman_statistic: float
    friedman_p: float
    critical_difference: float  # of Nemenyi's test

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.mean_ranks.items()), columns=["method", "mean_rank"])

    def cliques(self) -> list[list[str]]:
        """The longest runs of methods of which no two are told apart."""
        ranks = self.mean_ranks
        if self.friedman_p >= ALPHA:
            return [list(ranks)]
        found: list[list[str]] = []
        for lowest in ranks.values():
            near = [m for m, rank in ranks.items() if 0 <= rank - lowest < self.critical_difference]
            if len(near) > 1 and not (found and near[-1] in found[-1]):
                found.append(near)
        return found


def rank_methods(losses: pd.DataFrame) -> Ranking:
    """`losses` has a row for each data set and a column for each method. The least ranks first."""
    from scipy import stats  # here, since `sgr plot` can do without SciPy

    ranks = losses.round(10).rank(axis=1)
    n_data_sets, n_methods = ranks.shape
    middle = (n_methods + 1) / 2
    # Friedman's statistic in the form that allows for ties. SciPy's needs three methods.
    between = n_data_sets**2 * np.square(ranks.mean() - middle).sum()
    total = np.square(ranks.to_numpy() - middle).sum()
    statistic = (n_methods - 1) * between / total if total else 0.0
    quantile = stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf) / math.sqrt(2)
    return Ranking(
        ranks.mean().sort_values(kind="stable").to_dict(),
        n_data_sets,
        _rounded(statistic),
        _rounded(stats.chi2.sf(statistic, n_methods - 1)),
        _rounded(quantile * math.sqrt(n_methods * (n_methods + 1) / (6 * n_data_sets))),
    )


def _rounded(value: float) -> float:
    """The last digits of a distribution vary between libraries."""
    return float(f"{value:.8g}")
