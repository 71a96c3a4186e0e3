"""Target leakage: columns that were made from the labels, and so make every label look right.

The test asks whether a few plain columns reproduce some class with next to no exception, where
all the other columns together cannot. An honest column can do that too, and the data cannot tell
the two apart. So an audit judges the labels both with and without such columns, and a study or a
prediction stops and asks.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset, columns_of, comparable, without_columns
from sgr_cli.datasets.tables.ids import is_id_header, words_of
from sgr_cli.features.lookup import (
    FEWEST_BY_CHANCE,
    MOST_MISSES,
    Lookup,
    is_content,
    is_unordered,
    reproducing_lookups,
)
from sgr_cli.features.recipe import choose_features

_MOST_ROWS = 5_000
_MOST_NUMBERS = 500  # of a wider table's columns of numbers, those at its ends are tested
_FEWEST_GROUPS = 10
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

    def sentence(self) -> str:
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


def refuse_leakage(dataset: Dataset) -> None:
    """Stop and ask about such columns, before a model is trained on them."""
    found = find_leakage(dataset)
    if found.other_labels:
        raise InputError(
            f"{dataset.source} holds other labels in {listing(map(repr, found.other_labels))}, "
            "which would give the label away. Name each such column with --drop (data.drop in a "
            "config), or with --keep (data.keep) if it is an honest feature."
        )
    if found.suspects:
        raise InputError(found.sentence())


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
        done = "audited both with and without that" if found.has_exceptions else "audited without"
        log.warning("%s Until then, the labels are %s.", found.sentence(), done)
    return without_columns(dataset, found.columns)


def find_leakage(dataset: Dataset) -> Leakage:
    """Test a table's columns, but for those that --keep names."""
    if not dataset.is_table or not dataset.labelled.any():
        return Leakage()
    inner = columns_of(dataset.content, "number")[_MOST_NUMBERS // 2 : -_MOST_NUMBERS // 2]
    rows = _independent_rows(dataset, dataset.content.drop(columns=inner))
    table, labels = dataset.content.iloc[rows], dataset.labels[rows]
    given = pd.Series(dataset.classes[labels], table.index)
    tested = table.columns.drop([*inner, *dataset.origin.schema.kept], errors="ignore")
    other_labels = [name for name in tested if _holds_labels(table[name], given)]
    table = table.drop(columns=other_labels)

    # Codes and measurements are weighed apart, or one leak would take honest columns with it.
    found = reproducing_lookups(table[tested.drop(other_labels)], labels)
    groups = [each.columns[0] for each in found if _names_groups(each, table, labels)]
    by_kind: dict[bool, list[Lookup]] = {False: [], True: []}
    for each in found:
        is_measured = all(is_content(table[x], labels) and x not in groups for x in each.columns)
        by_kind[is_measured].append(each)
    leaks: list[Lookup] = []
    for is_measured, lookups in by_kind.items():
        rest = table.drop(columns=_columns([*leaks, *lookups]))
        if lookups and ((groups and not is_measured) or _outdo(lookups, rest, labels, is_measured)):
            leaks += lookups
    if not leaks:
        return Leakage(other_labels)
    misses = _least_misses(leaks)
    return Leakage(
        other_labels,
        suspects=_columns(leaks),
        classes=[str(name) for name in dataset.classes[np.unique(labels[misses >= 0])]],
        has_exceptions=bool(np.nansum(misses)),
        group=max(groups, key=lambda x: (is_id_header(x), table[x].dtype != float), default=None),
    )


def _independent_rows(dataset: Dataset, table: pd.DataFrame) -> np.ndarray:
    """A sample of the labelled rows, whatever their order, with one for each group or repeat."""
    table = table.apply(comparable).set_index(dataset.labels)
    hashes = pd.util.hash_pandas_object(table).to_numpy()
    rows = np.flatnonzero(dataset.labelled)
    rows = rows[np.argsort(hashes[rows], kind="stable")]
    keys = hashes if dataset.groups is None else dataset.groups
    distinct = rows[~pd.Index(keys[rows]).duplicated()]
    # A table of a few categories has hardly any distinct rows, and these recur by chance.
    is_coarse = dataset.groups is None and len(distinct) < 4 * FEWEST_BY_CHANCE
    return (rows if is_coarse else distinct)[:_MOST_ROWS]


def _outdo(
    lookups: list[Lookup], rest: pd.DataFrame, labels: np.ndarray, is_measured: bool
) -> bool:
    """Whether they reproduce labels that the `rest` of the columns miss."""
    if rest.columns.empty:
        return not is_measured
    misses = _least_misses(lookups)
    rows = np.flatnonzero(misses >= 0)
    by_neighbours, by_ridge = (each[rows].sum() for each in _misses_of_models(rest, labels))
    excess = min(by_neighbours, by_ridge) - 2 * misses[rows].sum()
    if not is_measured:
        return bool(excess > 1)
    # Measurements that separate the classes are what the table is about, unless they stand beside
    # a larger content that also tells the classes, and far less clearly.
    is_larger = rest.shape[1] > 2 * len(_columns(lookups))
    is_larger |= any(is_unordered(cells) for _, cells in rest.items())
    by_chance = np.sum(1 - np.bincount(labels)[labels[rows]] / len(labels))
    is_informative = by_neighbours < by_chance - 3 * np.sqrt(by_chance)
    return bool(is_larger and is_informative and excess > 2 * MOST_MISSES * by_chance)


def _misses_of_models(table: pd.DataFrame, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each row's label is missed by its neighbours, and by a linear model of other rows."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.neighbors import NearestNeighbors

    samples = Dataset(table, np.array([]))
    features = choose_features(samples)
    rows = features.matrix(features.extract(samples))
    near = NearestNeighbors(n_neighbors=3).fit(rows).kneighbors(return_distance=False)
    predicted = cross_val_predict(RidgeClassifier(), rows, labels, cv=KFold())
    return np.mean(labels[near] != labels[:, None], axis=1), predicted != labels


def _columns(lookups: list[Lookup]) -> list[str]:
    return list(dict.fromkeys(name for each in lookups for name in each.columns))


def _least_misses(lookups: list[Lookup]) -> np.ndarray:
    """For each row, by the lookups that reproduce its class. NaN if none does."""
    return np.fmin.reduce([np.where(each.reproduced, each.misses, np.nan) for each in lookups])


def _names_groups(lookup: Lookup, table: pd.DataFrame, labels: np.ndarray) -> bool:
    """Whether it is one column whose many values recur, each with one label, and is no scale."""
    cells = table[lookup.columns[0]]
    if len(lookup.columns) > 1 or not lookup.reproduced.all() or is_unordered(cells):
        return False
    sizes = cells.value_counts()
    n_groups = np.sum(sizes > 1)
    if n_groups < max(_FEWEST_GROUPS, 2 * len(set(labels)), len(sizes) / 2):
        return False
    if cells.dtype.kind not in "fM" or is_id_header(str(cells.name)):
        return True
    return bool(np.count_nonzero(np.diff(labels[np.lexsort((labels, cells))])) > n_groups / 4)


def _holds_labels(cells: pd.Series, labels: pd.Series) -> bool:
    """Whether its cells are names of classes, which agree with the labels more than by chance."""
    if cells.dtype == object or cells.count() < 2 * FEWEST_BY_CHANCE:
        return False
    is_named = bool(_LABEL_HEADER.search(words_of(str(cells.name))))
    if cells.dtype == float and not is_named:
        return False
    said, given = (
        each[cells.notna()].astype(str).str.casefold().str.removesuffix(".0")
        for each in (cells, labels)
    )
    # Many honest columns hold numbers, letters, or yes and no.
    is_common = given.str.fullmatch(r".?|[-\d]+|yes|no|true|false").all()
    if said.isin(given).mean() < 0.9 or (is_common and not is_named):
        return False
    by_chance = said.value_counts(normalize=True).mul(given.value_counts(normalize=True)).sum()
    return bool(np.mean(said == given) > by_chance + 0.1 * (1 - by_chance))
