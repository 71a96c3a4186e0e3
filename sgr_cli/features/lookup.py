"""How well a row's label can be looked up in a few of its cells, going by the other rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from sgr_cli.datasets.dataset import comparable

MOST_MISSES = 0.1  # of those of blind guessing: about what 2.5% of wrong labels cause
FEWEST_BY_CHANCE = 8  # misses of blind guessing. Fewer can be avoided by luck
_MOST_PAIRED = 10  # the best columns, which are also tried in pairs


@dataclass(frozen=True)
class Lookup:
    columns: list[str]
    misses: np.ndarray  # of each row's label, from 0 to 1. NaN where the columns say nothing
    reproduced: np.ndarray  # whether each row's class has next to no misses


def reproducing_lookups(table: pd.DataFrame, labels: np.ndarray) -> list[Lookup]:
    """The single columns that reproduce some class, and the few that do so only together."""
    ranks = {name: _ranks(cells) for name, cells in table.items()}
    tried = [_look_up([name], each, labels) for name, each in ranks.items()]
    best = [each.columns[0] for each in sorted(tried, key=lambda each: each.misses.sum())]
    for name in table.columns[table.isna().any()]:  # it may tell the label just where it is filled
        tried.append(_look_up([name], ranks[name], labels, where=ranks[name] > 0))
    found = [each for each in tried if each.reproduced.any()]

    numbers = table.select_dtypes(float).fillna(0)
    if numbers.shape[1] > 1 and not np.any([each.reproduced for each in found], axis=0).all():
        found += [each for each in _by_largest(numbers, labels) if each.reproduced.all()][:1]
    if not found and len(ranks) > 2:
        paired = [name for name in best[:_MOST_PAIRED] if not is_content(table[name], labels)]
        pairs = (
            _look_up([a, b], ranks[a] * (len(labels) + 2) + ranks[b], labels)
            for a, b in combinations(paired, 2)
        )
        found = [each for each in pairs if each.reproduced.any()]
        return sorted(found, key=lambda each: each.misses.sum())[:1]
    return found


def is_content(cells: pd.Series, labels: np.ndarray) -> bool:
    """Whether it holds measurements, prose or vectors, and not codes, counts, blanks or dates."""
    if cells.dtype != float and not is_unordered(cells):
        return False
    shares = comparable(cells).value_counts(normalize=True, dropna=False)
    return bool(len(shares) > 3 * len(set(labels)) and shares.max() < 0.25)


def is_unordered(cells: pd.Series) -> bool:
    """Whether it holds vectors or prose, which no sorting brings near their like."""
    if isinstance(cells.dtype, pd.StringDtype):
        return bool(cells.str.contains(" ").sum() > cells.count() / 2)
    return bool(cells.dtype == object)


def _ranks(cells: pd.Series) -> np.ndarray:
    """With 0 for a blank. All prose and vectors that do not recur share one rank."""
    ranks = pd.factorize(comparable(cells), sort=True)[0] + 1
    if not is_unordered(cells):
        return ranks
    return np.where((np.bincount(ranks)[ranks] > 1) | (ranks == 0), ranks, ranks.max() + 1)


def _by_largest(numbers: pd.DataFrame, labels: np.ndarray) -> Iterator[Lookup]:
    """Counts of votes and a model's probabilities tell the class by which column is the largest.

    Those are looked for among the columns that favour each class most, and in runs of columns.
    """
    favour = ((numbers - numbers.mean()) / numbers.std()).fillna(0).groupby(labels).mean()
    favoured = favour.idxmax()
    runs = (favoured.iloc[start : start + len(favour)] for start in range(len(favoured)))
    sets = [list(run.index) for run in runs if run.nunique() == len(favour)]
    for columns in [list(favour.idxmax(axis=1).unique()), *sets]:
        values = numbers[columns].to_numpy()
        is_untied = np.sum(values == values.max(axis=1, keepdims=True), axis=1) == 1
        if is_untied.mean() > 2 / 3:
            yield _look_up(columns, values.argmax(axis=1), labels, where=is_untied)


def _look_up(
    columns: list[str], ranks: np.ndarray, labels: np.ndarray, where: np.ndarray | None = None
) -> Lookup:
    """A row's miss is the share of the other rows of its rank that have another label.

    A row with a rank of its own goes by the next lower and the next higher one.
    """
    rows = np.lexsort((labels, ranks))
    rows = rows if where is None else rows[where[rows]]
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
    passes = (n_missed <= MOST_MISSES * by_chance) & (by_chance >= FEWEST_BY_CHANCE)
    return Lookup(columns, misses, passes[labels] | passes[-1])
