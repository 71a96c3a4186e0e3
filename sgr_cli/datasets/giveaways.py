"""Columns that give the label away. With one among the features, every label looks right."""

import numpy as np
import pandas as pd

from sgr_cli.datasets.dataset import Dataset

_FEWEST_ROWS = 20
_MOST_COLUMNS = 500  # wider tables hold measurements
_MOST_ROWS = 10_000
_COMMON_LABELS = {"0", "1", "-1", "yes", "no", "true", "false", "y", "n"}


def giveaways(dataset: Dataset) -> dict[str, str]:
    """A warning for each such column, by its name."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(dataset.labelled))[:_MOST_ROWS]
    if not dataset.is_table or len(rows) < _FEWEST_ROWS or dataset.samples.shape[1] > _MOST_COLUMNS:
        return {}
    labels, classes = pd.factorize(_as_words(pd.Series(dataset.target[rows])))
    if len(classes) < 2 or len(classes) > len(rows) / 2:
        return {}
    warnings = {}
    for name, cells in dataset.samples.iloc[rows].items():
        if _determines(cells, labels):
            finding = "gives the label away: it alone tells the label of nearly every row"
        elif (share := _share_repeated(cells, labels, classes)) is not None:
            finding = f"may give the label away: it matches the label in {share:.0%} of the rows"
        else:
            continue
        warnings[name] = (
            f"The column {name!r} {finding}. If it was made from the label, or is another label, "
            "leave it out with --drop or data.drop, since it can make wrong labels look right."
        )
    return warnings


def _determines(cells: pd.Series, labels: np.ndarray) -> bool:
    """Whether guessing from rows with the same or the next value saves 98% of the errors."""
    values = pd.factorize(cells, sort=True)[0]
    order = np.argsort(values, kind="stable")
    values, labels = values[order], labels[order]
    changes = labels[1:] != labels[:-1]
    same_value = values[1:] == values[:-1]
    if same_value.mean() >= 0.5:
        error = changes[same_value].mean()
    elif cells.dtype.kind in "fM":
        error = (changes.sum() - labels.max()) / len(changes)  # each class must begin somewhere
    else:
        return False
    return error <= 0.02 * _error_by_chance(labels)


def _share_repeated(cells: pd.Series, labels: np.ndarray, classes: pd.Index) -> float | None:
    """How often the column stands for the label, if that is far more often than by chance."""
    if cells.nunique() > 2 * len(classes) or cells.count() < _FEWEST_ROWS:
        return None
    cells, labels = cells.dropna(), labels[cells.notna()]
    named = classes.get_indexer(_as_words(cells))
    if np.mean(named >= 0) < 0.9:  # it may spell the classes in its own way
        values = pd.factorize(cells)[0]
        named, needed = pd.crosstab(values, labels).idxmax(axis=1).to_numpy()[values], 0.8
        if cells.nunique() != len(classes):
            return None
    elif set(classes) <= _COMMON_LABELS or cells.dtype.kind == "f":
        needed = 0.7 if len(classes) == 2 else 0.4  # many an honest column holds such values
    else:
        needed = 0.1
    named, labels = named[named >= 0], labels[named >= 0]
    shares = [np.bincount(each, minlength=len(classes)) / len(each) for each in (named, labels)]
    share, chance = np.mean(named == labels), shares[0] @ shares[1]
    return float(share) if share - chance > needed * (1 - chance) else None


def _error_by_chance(labels: np.ndarray) -> float:
    return 1 - np.sum((np.bincount(labels) / len(labels)) ** 2)


def _as_words(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("").str.casefold().str.removesuffix(".0")
