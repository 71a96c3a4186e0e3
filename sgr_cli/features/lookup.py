"""How well a row's label can be looked up in a few of its cells, going by the other rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.datasets.dataset import as_hashable

_MOST_MISSES = 0.1  # of those of blind guessing: about what 2.5% of wrong labels cause
_FEWEST_BY_CHANCE = 8  # misses of blind guessing. Fewer can be avoided by luck
_LEAST_UNTIED = 2 / 3  # of the rows. Counts of words are mostly 0 in both, and are no votes


@dataclass(frozen=True, eq=False)
class Lookup:
    columns: list[str]
    misses: np.ndarray  # of each row's label, from 0 to 1. NaN where the columns say nothing
    reproduced: np.ndarray  # whether each row's class has next to no misses


def reproducing_lookups(table: pd.DataFrame, labels: np.ndarray) -> list[Lookup]:
    """The single columns that reproduce some class, and numbers that reproduce all together."""
    tried = []
    for name, cells in table.items():
        ranks = _ranks(cells)
        tried.append(_look_up([name], ranks, labels, where=ranks >= 0))
        if cells.hasnans:  # it may tell the label just where it is filled
            tried.append(_look_up([name], ranks, labels, where=ranks > 0))
    found = [each for each in tried if each.reproduced.any()]
    numbers = table.select_dtypes(float).fillna(0)
    if numbers.shape[1] > 1 and not np.any([each.reproduced for each in found], axis=0).all():
        found += [each for each in _by_largest(numbers, labels) if each.reproduced.all()][:1]
    return found


def is_unordered(cells: pd.Series) -> bool:
    """Whether it holds vectors or prose, which no sorting brings near their like."""
    if isinstance(cells.dtype, pd.StringDtype):
        return bool(cells.str.contains(" ").sum() > cells.count() / 2)
    return bool(cells.dtype == object)


def _ranks(cells: pd.Series) -> np.ndarray:
    """With 0 for a blank. All prose and vectors that do not recur share one rank."""
    ranks = pd.factorize(as_hashable(cells), sort=True)[0] + 1
    if not is_unordered(cells):
        return ranks
    return np.where((np.bincount(ranks)[ranks] > 1) | (ranks == 0), ranks, ranks.max() + 1)


def _by_largest(numbers: pd.DataFrame, labels: np.ndarray) -> Iterator[Lookup]:
    """Counts of votes and a model's probabilities tell the class by which column is the largest.

    Those are looked for among the columns that favour each class most, and in runs of columns.
    """
    favour = numbers.rank().groupby(labels).mean()
    favoured = favour.idxmax()
    runs = (favoured.iloc[start : start + len(favour)] for start in range(len(favoured)))
    sets = [list(run.index) for run in runs if run.nunique() == len(favour)]
    for columns in [list(favour.idxmax(axis=1).unique()), *sets]:
        values = numbers[columns].to_numpy()
        is_untied = np.sum(values == values.max(axis=1, keepdims=True), axis=1) == 1
        if is_untied.mean() > _LEAST_UNTIED:
            yield _look_up(columns, values.argmax(axis=1), labels, where=is_untied)


def _look_up(
    columns: list[Any], ranks: np.ndarray, labels: np.ndarray, where: np.ndarray
) -> Lookup:
    """A row's miss is the share of the other rows of its rank that have another label.

    A row with a rank of its own goes by the next lower and the next higher one.
    """
    rows = np.lexsort((labels, ranks))
    rows = rows[where[rows]]
    is_new_rank, is_new_label = (np.diff(each[rows], prepend=-1) != 0 for each in (ranks, labels))
    runs = np.cumsum([is_new_rank, is_new_rank | is_new_label], axis=1)
    n_same_rank, n_same_both = (np.bincount(each)[each] for each in runs)
    by_rank = (n_same_rank - n_same_both) / np.maximum(n_same_rank - 1, 1)
    is_new_label[np.unique(labels[rows], return_index=True)[1]] = False  # each class must begin
    by_order = is_new_label / 2 + np.roll(is_new_label, -1) / 2
    misses = np.full(len(labels), np.nan)
    misses[rows] = np.where(n_same_rank > 1, by_rank, by_order)

    sizes = np.bincount(labels, misses >= 0)
    counts = np.bincount(labels, np.nan_to_num(misses)), sizes * (1 - sizes / max(len(rows), 1))
    # The last entry is for all classes together, since each may be too small to show it.
    n_missed, by_chance = (np.append(each, each.sum()) for each in counts)
    passes = (n_missed <= _MOST_MISSES * by_chance) & (by_chance >= _FEWEST_BY_CHANCE)
    return Lookup(columns, misses, passes[labels] | passes[-1])
