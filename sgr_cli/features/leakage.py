"""Target leakage: columns that were made from the labels, and so make every label look right.

Columns are suspect if they reproduce some class with next to no exception (see `lookup`), and a
linear model of all the other columns misses that class over twice as often. Measurements that
separate the classes are usually what a table is about, so for them the other columns must also be
the larger content, and tell the classes, though far from perfectly. A column of many recurring
names is suspect in any case, as it may name groups. A second column of labels needs no test.

An honest column can be suspect too, and the data cannot tell. So an audit judges the labels both
with and without the suspects, and a study or a prediction stops and asks.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import snake_case
from sgr_cli.datasets.dataset import Dataset, as_hashable, columns_with_role, without_columns
from sgr_cli.features.lookup import Lookup, is_unordered, reproducing_lookups
from sgr_cli.features.pipeline import choose_features

_FEWEST_ROWS, _MOST_ROWS = 30, 5_000
_FEWEST_OF_A_CLASS = 3  # rarer classes show nothing, and thousands of them would cost much time
_MOST_NUMBERS = 500  # of a wider table's columns of numbers, those at its ends are tested
_MANY_VALUES = 10
_COMMONEST_MEASUREMENT = 0.25  # of the rows. A value that more of them share is a code or a blank
_PARTLY = 0.2, 0.85  # of the misses of blind guessing, by columns that tell the classes in part
_LEAST_KAPPA = 0.1  # of a second label with the first
_LABEL_HEADER = re.compile(
    r"(^|_)(labels?|^class|target|truth|gt|gold|pred|predicted|prediction|annotator|rater|votes?"
    r"|majority)\d*(_|$)"
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Leakage:
    other_labels: Sequence[str] = ()  # columns that hold a second label, and are no features
    suspects: Sequence[str] = ()  # columns that the test found
    classes: Sequence[str] = ()  # which those reproduce
    has_exceptions: bool = False  # if so, and if they are honest, they reveal wrong labels
    group: str | None = None  # the suspect that seems to name each row's patient or the like

    @property
    def columns(self) -> list[str]:
        return [*self.other_labels, *self.suspects]

    @property
    def unused(self) -> list[str]:
        """Those that an audit has no use for, since they could only agree with the labels."""
        return list(self.other_labels) if self.has_exceptions else self.columns

    def message(self) -> str:
        """What the test found, and which option settles it."""
        if self.group:
            return (
                f"Rows that share a value of {self.group!r} nearly always share their label. If it "
                f"names a patient or another group of rows, add --group {self.group} (data.group "
                "in a config): dropping it would only hide that they vouch for each other. If it "
                "is an honest feature, name it with --keep (data.keep)."
            )
        names, are_many = listing(map(repr, self.suspects)), len(self.suspects) > 1
        return (
            f"{'The columns' if are_many else 'The column'} {names} may give the label away, since "
            f"{'they tell' if are_many else 'it tells'} the rows of "
            f"{listing(map(repr, self.classes), 3)} with next to no exception. Name a column that "
            "was made from the labels with --drop (data.drop in a config), and an honest one with "
            "--keep (data.keep)."
        )


def check_no_leakage(dataset: Dataset) -> None:
    """Stop and ask about such columns, before a model is trained on them."""
    found = find_leakage(dataset)
    if found.other_labels:
        raise InputError(
            f"{dataset.source} holds other labels in {listing(map(repr, found.other_labels))}, "
            "which would give the label away. Name each such column with --drop (data.drop in a "
            "config), or with --keep (data.keep) if it is an honest feature."
        )
    if found.suspects:
        raise InputError(found.message())


def without_leakage(dataset: Dataset, found: Leakage) -> Dataset:
    """The data set without the columns that were found, with a notice of them."""
    if not found.columns:
        return dataset
    if len(found.columns) == dataset.content.shape[1]:
        raise InputError(
            f"{dataset.source} has no feature but {listing(map(repr, found.columns))}, which may "
            "give the label away, so every label would look right. Add the samples' content, or "
            "name an honest column with --keep."
        )
    for name in found.other_labels:
        log.warning("The column %r holds other labels, and is left out. --keep uses it.", name)
    if found.suspects:
        how = "both with and without" if found.has_exceptions else "without"
        log.warning("%s Until then, the audit judges %s such columns.", found.message(), how)
    return without_columns(dataset, found.columns)


def find_leakage(dataset: Dataset) -> Leakage:
    """Test a table's columns, but for those that --keep names."""
    if not dataset.is_table or not dataset.labelled.any():
        return Leakage()
    inner = columns_with_role(dataset.content, "number")[_MOST_NUMBERS // 2 : -_MOST_NUMBERS // 2]
    rows = _independent_rows(dataset, dataset.content.drop(columns=inner))
    table, labels = dataset.content.iloc[rows], dataset.labels[rows]
    given = pd.Series(dataset.classes[labels], table.index)
    tested = table.columns.drop([*inner, *dataset.origin.schema.kept], errors="ignore")
    other_labels = [name for name in tested if _holds_labels(table[name], given)]
    table = table.drop(columns=other_labels)

    found = reproducing_lookups(table[tested.drop(other_labels)], labels)
    groups = [each.columns[0] for each in found if _names_groups(each, table, labels)]
    # Measurements are weighed apart, or one leak would take honest columns with it.
    measured = [each for each in found if all(_is_measured(table[x]) for x in each.columns)]
    leaks = [each for each in found if each not in measured or each.columns[0] in groups]
    if not groups and not _outdo(leaks, table, labels):
        leaks = []
    if not groups and _outdo(measured, table.drop(columns=_columns(leaks)), labels, True):
        leaks += measured
    if not leaks:
        return Leakage(other_labels)
    misses = _least_misses(leaks)
    return Leakage(
        other_labels,
        suspects=_columns(leaks),
        classes=[str(name) for name in dataset.classes[np.unique(labels[misses >= 0])]],
        has_exceptions=bool(np.nansum(misses)),
        group=max(groups, key=lambda name: table[name].nunique(), default=None),
    )


def _independent_rows(dataset: Dataset, table: pd.DataFrame) -> np.ndarray:
    """A sample of the labelled rows, whatever their order, with one for each group or repeat."""
    keys = [dataset.labels] if dataset.groups is None else [dataset.labels, dataset.groups]
    hashes = pd.util.hash_pandas_object(table.apply(as_hashable).set_index(keys)).to_numpy()
    rows = np.flatnonzero(dataset.labelled)
    rows = rows[np.argsort(hashes[rows], kind="stable")]
    distinct = rows[~pd.Index((hashes if dataset.groups is None else keys[1])[rows]).duplicated()]
    if len(distinct) >= _FEWEST_ROWS:  # fewer, as of a few categories, recur by chance
        rows = distinct
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    is_common = np.bincount(dataset.labels[rows])[dataset.labels[rows]] >= _FEWEST_OF_A_CLASS
    return rows[is_common] if is_common.any() else rows


def _outdo(
    lookups: list[Lookup], table: pd.DataFrame, labels: np.ndarray, are_measured: bool = False
) -> bool:
    """Whether they reproduce labels that the table's other columns miss."""
    rest = table.drop(columns=_columns(lookups))
    if not lookups or rest.columns.empty:
        return bool(lookups) and not are_measured
    misses = _least_misses(lookups)
    if not are_measured and np.all(misses == 0):  # a copy of the labels
        return True
    rows = np.flatnonzero(misses >= 0)
    by_rest = _misses_of_model(rest, labels)[rows].sum()
    excess = by_rest - 2 * misses[rows].sum()
    if not are_measured:
        return bool(excess > 1)
    by_chance = np.sum(1 - np.bincount(labels)[labels[rows]] / len(labels))
    is_larger = rest.shape[1] > 2 * len(_columns(lookups)) or rest.apply(is_unordered).any()
    return bool(is_larger and excess > _PARTLY[0] * by_chance and by_rest < _PARTLY[1] * by_chance)


def _misses_of_model(table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """The probability that a linear model of other rows gives to a class other than each row's."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold

    samples = Dataset(table, np.array([]))
    features = choose_features(samples)
    rows, misses = features.fit_transform(features.extract(samples)), np.ones(len(labels))
    for train, test in KFold(shuffle=True, random_state=0).split(rows):
        model = LogisticRegression(C=100, tol=1e-3, max_iter=1000).fit(rows[train], labels[train])
        is_own = labels[test, None] == model.classes_
        misses[test] -= np.sum(model.predict_proba(rows[test]), axis=1, where=is_own)
    return misses


def _columns(lookups: list[Lookup]) -> list[str]:
    return list(dict.fromkeys(name for each in lookups for name in each.columns))


def _least_misses(lookups: list[Lookup]) -> np.ndarray:
    """For each row, by the lookups that reproduce its class. NaN if none does."""
    return np.fmin.reduce([np.where(each.reproduced, each.misses, np.nan) for each in lookups])


def _is_measured(cells: pd.Series) -> bool:
    """Whether it holds measurements, prose or vectors, and not codes, counts, blanks or dates."""
    if cells.dtype != float and not is_unordered(cells):
        return False
    shares = as_hashable(cells).value_counts(normalize=True, dropna=False)
    return bool(len(shares) >= _MANY_VALUES and shares.max() < _COMMONEST_MEASUREMENT)


def _names_groups(lookup: Lookup, table: pd.DataFrame, labels: np.ndarray) -> bool:
    """Whether it is one column of words or whole numbers, many of which recur with one label."""
    cells = table[lookup.columns[0]]
    if len(lookup.columns) > 1 or not lookup.reproduced.all() or is_unordered(cells):
        return False
    if cells.dtype == float and (cells % 1).any():
        return False
    sizes = cells.value_counts()
    return bool(np.sum(sizes > 1) >= max(_MANY_VALUES, 2 * len(set(labels)), len(sizes) / 2))


def _holds_labels(cells: pd.Series, labels: pd.Series) -> bool:
    """Whether its cells name the classes, and agree with the labels more than by chance."""
    is_named = bool(_LABEL_HEADER.search(snake_case(str(cells.name))))
    if (
        cells.dtype == object
        or cells.count() < _FEWEST_ROWS
        or (cells.dtype == float and not is_named)
    ):
        return False
    said, given = (
        each[cells.notna()].astype(str).str.casefold().str.removesuffix(".0")
        for each in (cells, labels)
    )
    # Many honest columns hold numbers, letters, or yes and no.
    if not is_named and given.str.fullmatch(r".?|[-\d]+|yes|no|true|false").all():
        return False
    by_chance = said.value_counts(normalize=True).mul(given.value_counts(normalize=True)).sum()
    return bool(np.mean(said == given) - by_chance > _LEAST_KAPPA * (1 - by_chance))
