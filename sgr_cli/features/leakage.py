"""Target leakage: columns that were made from the labels, and so make every label look right.

`find_leakage` takes three steps, on a sample of the rows:

1. A column whose values name the classes and agree with the labels is a second label.
2. Each other column is tried as a one-rule classifier (see `leakage_rules`). It is a candidate if
   it reproduces some class with almost no error.
3. Candidates become suspects if a logistic regression on all other columns does much worse. An
   honest measurement may well separate the classes, so measurements face a stricter test than
   codes do. A candidate that looks like the names of groups, such as patients, needs no test.

The data cannot prove that a suspect is a leak. So an audit checks the labels both with and without
the suspects, and a study or a prediction stops and asks.

Step 3 cannot tell where few labels are wrong, since the other columns then do nearly as well. So
the best candidates that it clears are named as dominant, and an audit tests whether they hide any.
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
from sgr_cli.features.leakage_rules import Rule, find_reproducing_rules, is_prose_or_vectors
from sgr_cli.features.pipeline import choose_features

_MIN_ROWS = 30
_MAX_ROWS = 5_000
_MIN_CLASS_SIZE = 3  # rarer classes show nothing, and thousands of them would cost much time
_MAX_NUMERIC_COLUMNS = 500  # of more, only those at the two ends of the table are tested
_MANY_VALUES = 10
_MAX_MODE_SHARE = 0.25  # a value that more of the rows share is a code or a blank
# For measurements, as shares of the errors of random guessing:
_MIN_EXCESS_ERRORS = 0.2  # how much worse the other columns must do
_MAX_MODEL_ERRORS = 0.85  # and how well they must still do
_MIN_KAPPA = 0.1  # Cohen's, between a second label and the first
_LABEL_HEADER = re.compile(
    r"(^|_)(labels?|^class|target|truth|gt|gold|pred|predicted|prediction|annotator|rater|votes?"
    r"|majority)\d*(_|$)"
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Leakage:
    """The columns of a table that may leak its labels."""

    other_labels: Sequence[str] = ()  # columns that hold a second label
    suspects: Sequence[str] = ()
    classes: Sequence[str] = ()  # that the suspects reproduce
    has_exceptions: bool = False  # if so, and the suspects are honest, they reveal wrong labels
    group: str | None = None  # the suspect that seems to name groups of rows, such as patients
    dominant: Sequence[str] = ()  # no suspects, though together they reproduce every class

    @property
    def columns(self) -> list[str]:
        return [*self.other_labels, *self.suspects]

    @property
    def unused(self) -> list[str]:
        """The columns that an audit never uses, since they could only agree with the labels."""
        return list(self.other_labels) if self.has_exceptions else self.columns

    def message(self) -> str:
        """Tell the user about the suspects, and about the options that decide on them."""
        if self.group:
            return (
                f"Rows that share a value of {self.group!r} nearly always share their label. If it "
                f"names a patient or another group of rows, add --group {self.group} (data.group "
                "in a config): dropping it would only hide that those rows are related. If it is "
                "an honest feature, name it with --keep (data.keep)."
            )
        columns, predict = "The column", "it predicts"
        if len(self.suspects) > 1:
            columns, predict = "The columns", "they predict"
        return (
            f"{columns} {listing(map(repr, self.suspects))} may give the label away, since "
            f"{predict} which rows are {listing(map(repr, self.classes), 3)} with almost no "
            "exception. Name a column that was made from the labels with --drop (data.drop in a "
            "config), and an honest one with --keep (data.keep)."
        )


def check_no_leakage(dataset: Dataset) -> None:
    """Raise an InputError if any column may leak the labels, before a model is trained on it."""
    leakage = find_leakage(dataset)
    if leakage.other_labels:
        raise InputError(
            f"{dataset.source} holds other labels in {listing(map(repr, leakage.other_labels))}, "
            "which would give the label away. Name each such column with --drop (data.drop in a "
            "config), or with --keep (data.keep) if it is an honest feature."
        )
    if leakage.suspects:
        raise InputError(leakage.message())


def without_leakage(dataset: Dataset, leakage: Leakage) -> Dataset:
    """Remove the columns that may leak the labels, with a warning that is meant for an audit."""
    if not leakage.columns:
        return dataset
    if len(leakage.columns) == dataset.content.shape[1]:
        raise InputError(
            f"{dataset.source} has no feature but {listing(map(repr, leakage.columns))}, which may "
            "give the label away, so every label would look right. Add the samples' content, or "
            "name an honest column with --keep."
        )
    for name in leakage.other_labels:
        log.warning("The column %r holds other labels, and is left out. --keep uses it.", name)
    if leakage.suspects:
        how = "both with and without" if leakage.has_exceptions else "without"
        log.warning("%s Until then, the audit runs %s such columns.", leakage.message(), how)
    return without_columns(dataset, leakage.columns)


def find_leakage(dataset: Dataset) -> Leakage:
    """Test the columns of a table, but for those that --keep names."""
    if not dataset.is_table or not dataset.labelled.any():
        return Leakage()
    n_at_each_end = _MAX_NUMERIC_COLUMNS // 2
    untested = columns_with_role(dataset.content, "number")[n_at_each_end:-n_at_each_end]
    rows = _sample_rows(dataset, dataset.content.drop(columns=untested))
    table, labels = dataset.content.iloc[rows], dataset.labels[rows]
    tested = table.columns.drop([*untested, *dataset.origin.schema.kept], errors="ignore")

    class_names = pd.Series(dataset.classes[labels], table.index)
    other_labels = [name for name in tested if _is_second_label(table[name], class_names)]
    table = table.drop(columns=other_labels)

    rules = find_reproducing_rules(table[tested.drop(other_labels)], labels)
    groups = [rule.columns[0] for rule in rules if _names_groups(rule, table, labels)]
    leaks = _select_leaks(rules, groups, table, labels)
    cleared = [rule for rule in rules if set(rule.columns).isdisjoint(_columns_used(leaks))]
    dominant = _find_dominant(cleared, table.drop(columns=_columns_used(leaks)), labels)
    if not leaks:
        return Leakage(other_labels, dominant=dominant)
    errors = _best_errors(leaks)
    return Leakage(
        other_labels,
        suspects=_columns_used(leaks),
        classes=[str(name) for name in dataset.classes[np.unique(labels[~np.isnan(errors)])]],
        has_exceptions=bool(np.nansum(errors)),
        group=max(groups, key=lambda name: table[name].nunique(), default=None),
        dominant=dominant,
    )


def _sample_rows(dataset: Dataset, table: pd.DataFrame) -> np.ndarray:
    """Return independent labelled rows: one for each group, or else for each set of duplicates.

    They are sorted by a hash of their content, so that the table's order does not matter.
    """
    labels, groups = dataset.labels, dataset.groups
    index = [labels] if groups is None else [labels, groups]
    hashes = pd.util.hash_pandas_object(table.apply(as_hashable).set_index(index)).to_numpy()
    rows = np.flatnonzero(dataset.labelled)
    rows = rows[np.argsort(hashes[rows], kind="stable")]
    is_repeat = pd.Index(hashes[rows] if groups is None else groups[rows]).duplicated()
    if np.sum(~is_repeat) >= _MIN_ROWS:  # fewer distinct rows, as of a few levels, recur by chance
        rows = rows[~is_repeat]
    rows = rows[:: len(rows) // _MAX_ROWS + 1]
    is_common = np.bincount(labels[rows])[labels[rows]] >= _MIN_CLASS_SIZE
    return rows[is_common] if is_common.any() else rows


def _is_second_label(cells: pd.Series, labels: pd.Series) -> bool:
    """Whether the cells name the classes, and agree with the labels more than by chance."""
    has_label_header = bool(_LABEL_HEADER.search(snake_case(str(cells.name))))
    if cells.dtype == object or cells.count() < _MIN_ROWS:
        return False
    if cells.dtype == float and not has_label_header:
        return False
    second, first = (
        values[cells.notna()].astype(str).str.casefold().str.removesuffix(".0")
        for values in (cells, labels)
    )
    # Many honest columns hold numbers, letters, or yes and no.
    if not has_label_header and first.str.fullmatch(r".?|[-\d]+|yes|no|true|false").all():
        return False
    agreement = np.mean(second == first)
    by_chance = second.value_counts(normalize=True).mul(first.value_counts(normalize=True)).sum()
    return bool(agreement - by_chance > _MIN_KAPPA * (1 - by_chance))


def _names_groups(rule: Rule, table: pd.DataFrame, labels: np.ndarray) -> bool:
    """Whether the rule uses one column of words or integers, many of which recur with one label."""
    cells = table[rule.columns[0]]
    if len(rule.columns) > 1 or not rule.is_reproduced.all() or is_prose_or_vectors(cells):
        return False
    if cells.dtype == float and (cells % 1).any():
        return False
    sizes = cells.value_counts()
    return bool(np.sum(sizes > 1) >= max(_MANY_VALUES, 2 * len(set(labels)), len(sizes) / 2))


def _select_leaks(
    rules: list[Rule], groups: list[str], table: pd.DataFrame, labels: np.ndarray
) -> list[Rule]:
    """Return the rules that look like leaks, given that the columns `groups` name groups."""
    measurements = [rule for rule in rules if all(_is_measurement(table[x]) for x in rule.columns)]
    if groups:
        return [rule for rule in rules if rule not in measurements or rule.columns[0] in groups]
    # The two kinds are tested apart, or one leaking code would take honest measurements with it.
    codes = [rule for rule in rules if rule not in measurements]
    leaks = []
    if codes and _codes_leak(codes, table.drop(columns=_columns_used(codes)), labels):
        leaks += codes
    if measurements:
        others = table.drop(columns=_columns_used(leaks + measurements))
        if _measurements_leak(measurements, others, labels):
            leaks += measurements
    return leaks


def _is_measurement(cells: pd.Series) -> bool:
    """Whether the cells are varied numbers, prose or vectors. Anything else counts as a code."""
    if cells.dtype != float and not is_prose_or_vectors(cells):
        return False
    shares = as_hashable(cells).value_counts(normalize=True, dropna=False)
    return bool(len(shares) >= _MANY_VALUES and shares.max() < _MAX_MODE_SHARE)


def _codes_leak(rules: list[Rule], others: pd.DataFrame, labels: np.ndarray) -> bool:
    """Whether the rules copy the labels, or the `others` make over twice as many errors."""
    errors = _best_errors(rules)
    if others.columns.empty or np.all(errors == 0):
        return True
    is_covered = ~np.isnan(errors)
    n_model_errors = _model_errors(others, labels)[is_covered].sum()
    return bool(n_model_errors - 2 * errors[is_covered].sum() > 1)


def _measurements_leak(rules: list[Rule], others: pd.DataFrame, labels: np.ndarray) -> bool:
    """Whether measurements that reproduce classes look like a leak, and not like the content.

    They do if the `others` are the larger part of the table, and predict the labels somewhat, but
    far less well. If those predict nothing, the measurements are what the table is about.
    """
    if not _are_main_content(others, more_than=2 * len(_columns_used(rules))):
        return False
    errors = _best_errors(rules)
    is_covered = ~np.isnan(errors)
    n_model_errors = _model_errors(others, labels)[is_covered].sum()
    n_chance_errors = np.sum(1 - np.bincount(labels)[labels[is_covered]] / len(labels))
    n_excess = n_model_errors - 2 * errors[is_covered].sum()
    return bool(
        n_excess > _MIN_EXCESS_ERRORS * n_chance_errors
        and n_model_errors < _MAX_MODEL_ERRORS * n_chance_errors
    )


def _find_dominant(rules: list[Rule], table: pd.DataFrame, labels: np.ndarray) -> list[str]:
    """Return the columns of each class's best rule, unless they are what the table is about."""
    if not rules or np.isnan(_best_errors(rules)).any():
        return []
    by_class = {rule: np.bincount(labels, np.nan_to_num(rule.errors)) for rule in rules}
    best = []
    for label, row in zip(*np.unique(labels, return_index=True), strict=True):
        # The errors in the class decide, and then those in all. Rules that still tie are all kept.
        errors = {x: (by_class[x][label], by_class[x].sum()) for x in rules if x.is_reproduced[row]}
        least = min(errors.values())
        best += [rule for rule in errors if errors[rule] == least]
    columns = _columns_used(best)
    return columns if _are_main_content(table.drop(columns=columns), more_than=len(columns)) else []


def _are_main_content(others: pd.DataFrame, more_than: int) -> bool:
    """Whether the `others` are more than so many columns, or hold prose or vectors."""
    are_many = others.shape[1] > more_than
    return are_many or any(is_prose_or_vectors(cells) for _, cells in others.items())


def _model_errors(table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """Return 1 minus the probability of each label, by cross-validated logistic regression."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold

    dataset = Dataset(table, np.array([]))
    features = choose_features(dataset)
    X, errors = features.fit_transform(features.extract(dataset)), np.ones(len(labels))
    for train, test in KFold(shuffle=True, random_state=0).split(X):
        model = LogisticRegression(C=100, tol=1e-3, max_iter=1000).fit(X[train], labels[train])
        is_label = labels[test, None] == model.classes_
        errors[test] -= np.sum(model.predict_proba(X[test]), axis=1, where=is_label)
    return errors


def _columns_used(rules: list[Rule]) -> list[str]:
    return list(dict.fromkeys(name for rule in rules for name in rule.columns))


def _best_errors(rules: list[Rule]) -> np.ndarray:
    """Return each row's least error among the rules that reproduce its class, or else NaN."""
    return np.fmin.reduce([np.where(rule.is_reproduced, rule.errors, np.nan) for rule in rules])
