"""One-rule classifiers, which predict a row's label from a single value, for `leakage`.

A rule predicts the labels of the other rows that have the same value. A row whose value is unique
gets the labels of its two neighbours in sorted order. So the errors are leave-one-out errors, and a
column of arbitrary ids predicts nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.datasets.dataset import as_hashable

_MAX_ERRORS = 0.1  # of those of random guessing: about what 2.5% of wrong labels cause
_MIN_CHANCE_ERRORS = 8  # if random guessing makes fewer errors, a rule may avoid them by luck
_MIN_UNTIED = 2 / 3  # of the rows. Counts of words, unlike votes, are mostly tied at 0


@dataclass(frozen=True, eq=False)
class Rule:
    """How well the value of one column, or the largest of several, predicts each row's label."""

    columns: list[str]
    errors: np.ndarray  # from 0 to 1, or NaN for a row to which the rule does not apply
    is_reproduced: np.ndarray  # whether the row's class has almost no errors


def find_reproducing_rules(table: pd.DataFrame, labels: np.ndarray) -> list[Rule]:
    """Return the rules that reproduce some class, of one column or of the largest of several."""
    candidates = []
    for name, cells in table.items():
        ranks = _rank(cells)
        candidates.append(_evaluate([name], ranks, labels, applies=np.ones(len(ranks), bool)))
        if cells.hasnans:  # it may give the label away just where it is filled
            candidates.append(_evaluate([name], ranks, labels, applies=ranks > 0))
    rules = [rule for rule in candidates if rule.is_reproduced.any()]

    numbers = table.select_dtypes(float).fillna(0)
    are_all_reproduced = np.any([rule.is_reproduced for rule in rules], axis=0).all()
    if numbers.shape[1] > 1 and not are_all_reproduced:
        for rule in _argmax_rules(numbers, labels):
            if rule.is_reproduced.all():
                return [*rules, rule]
    return rules


def is_prose_or_vectors(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.StringDtype):
        return bool(cells.str.contains(" ").sum() > cells.count() / 2)
    return bool(cells.dtype == object)


def _rank(cells: pd.Series) -> np.ndarray:
    """Return each cell's rank among the distinct values, from 1, with 0 for a blank."""
    ranks = pd.factorize(as_hashable(cells), sort=True)[0] + 1
    if not is_prose_or_vectors(cells):
        return ranks
    # Their sorted order means nothing, so all that occur just once share one rank.
    is_unique = (np.bincount(ranks)[ranks] == 1) & (ranks > 0)
    return np.where(is_unique, ranks.max() + 1, ranks)


def _argmax_rules(numbers: pd.DataFrame, labels: np.ndarray) -> Iterator[Rule]:
    """Yield rules that go by the largest of several columns, such as votes or probabilities.

    The first set of columns has the one in which each class ranks highest. The others are runs of
    adjacent columns, in each of which a different class ranks highest.
    """
    mean_ranks = numbers.rank().groupby(labels).mean()  # a row for each class
    n_classes, top_class = len(mean_ranks), mean_ranks.idxmax()
    runs = (top_class.iloc[start : start + n_classes] for start in range(len(top_class)))
    column_sets = [list(mean_ranks.idxmax(axis=1).unique())]
    column_sets += [list(run.index) for run in runs if run.nunique() == n_classes]
    for columns in column_sets:
        values = numbers[columns].to_numpy()
        is_untied = np.sum(values == values.max(axis=1, keepdims=True), axis=1) == 1
        if is_untied.mean() > _MIN_UNTIED:
            yield _evaluate(columns, values.argmax(axis=1), labels, applies=is_untied)


def _evaluate(
    columns: list[Any], ranks: np.ndarray, labels: np.ndarray, applies: np.ndarray
) -> Rule:
    """Score the rule that predicts from `ranks`, on the rows to which it `applies`."""
    rows = np.lexsort((labels, ranks))
    rows = rows[applies[rows]]
    errors = np.full(len(labels), np.nan)
    errors[rows] = _leave_one_out_errors(ranks[rows], labels[rows])

    class_sizes = np.bincount(labels, applies)
    n_errors = np.bincount(labels, np.nan_to_num(errors))
    n_chance_errors = class_sizes * (1 - class_sizes / max(len(rows), 1))
    by_class = _beats_chance(n_errors, n_chance_errors)
    overall = _beats_chance(n_errors.sum(), n_chance_errors.sum())  # each class may be too small
    return Rule(columns, errors, by_class[labels] | overall)


def _beats_chance(n_errors: np.ndarray, n_chance_errors: np.ndarray) -> np.ndarray:
    return (n_errors <= _MAX_ERRORS * n_chance_errors) & (n_chance_errors >= _MIN_CHANCE_ERRORS)


def _leave_one_out_errors(ranks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's error. The rows must be sorted by rank, and then by label.

    >>> _leave_one_out_errors(np.array([1, 1, 1, 2, 3]), np.array([0, 0, 1, 0, 0])).tolist()
    [0.5, 0.5, 1.0, 0.5, 0.0]
    """
    is_new_rank = np.diff(ranks, prepend=-1) != 0
    is_new_label = np.diff(labels, prepend=-1) != 0
    n_same_rank = _run_lengths(is_new_rank)
    n_same_rank_and_label = _run_lengths(is_new_rank | is_new_label)
    within_rank = (n_same_rank - n_same_rank_and_label) / np.maximum(n_same_rank - 1, 1)

    # Each neighbour with another label is half an error, but not where a class first appears:
    # even a column that sorts the classes perfectly has those boundaries.
    is_new_label[np.unique(labels, return_index=True)[1]] = False
    by_neighbours = is_new_label / 2 + np.roll(is_new_label, -1) / 2
    return np.where(n_same_rank > 1, within_rank, by_neighbours)


def _run_lengths(is_start: np.ndarray) -> np.ndarray:
    """Return the length of the run that each entry lies in, given where the runs start."""
    runs = np.cumsum(is_start)
    return np.bincount(runs)[runs]
