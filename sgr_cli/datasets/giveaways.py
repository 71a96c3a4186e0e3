"""Columns that give the label away. With one among the features, every label looks right.

An honest feature can be as good as such a column, so how well it tells the label never decides
alone. A column is left out only if it is also of a kind that is made with or from the labels.
"""

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset, comparable
from sgr_cli.datasets.tables.columns import words_of
from sgr_cli.datasets.tables.ids import counts_rows

_FEWEST_ROWS = 20
_MOST_ROWS = 10_000
_MOST_NUMBERS = 500  # of a wider table's columns of numbers, those at its ends are checked
_COMMON_LABELS = {"0", "1", "-1", "yes", "no", "true", "false", "y", "n"}
_LABEL_HEADER = re.compile(
    r"(^|_)(labels?|class|target|truth|gt|gold|pred|predicted|prediction|annotator|rater|votes?"
    r"|majority)\d*(_|$)"
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    what: str  # as a clause
    is_sure: bool  # or else it may be an honest feature


def without_giveaways(dataset: Dataset) -> Dataset:
    """The data set as an audit uses it, with a notice of each column that is left out."""
    findings = giveaways(dataset)
    left_out = [name for name, finding in findings.items() if finding.is_sure]
    if left_out and len(left_out) == dataset.content.shape[1]:
        raise InputError(
            f"{dataset.source} has no feature but {listing(map(repr, left_out))}, which gives the "
            "label away, so every label would look right. Add the samples' content, or name the "
            "column with --keep."
        )
    for name in left_out:
        log.warning(
            "The column %r gives the label away, and is left out: %s. To use it, name it with "
            "--keep.",
            name,
            findings.pop(name).what,
        )
    warn_of(findings)
    return dataset.without_columns(left_out) if left_out else dataset


def warn_of(findings: dict[str, Finding]) -> None:
    for name, finding in findings.items():
        log.warning(
            "The column %r %s the label away: %s. If it was made from the label, or is another "
            "label, leave it out with --drop or data.drop, since it can make wrong labels look "
            "right.",
            name,
            "gives" if finding.is_sure else "may give",
            finding.what,
        )


def giveaways(dataset: Dataset) -> dict[str, Finding]:
    """By the column's name. Those that --keep names are not checked."""
    if not dataset.is_table:
        return {}
    labelled = np.flatnonzero(dataset.labelled)
    rows = np.random.default_rng(0).permutation(labelled)[:_MOST_ROWS]
    labels, classes = pd.factorize(_as_words(pd.Series(dataset.classes[dataset.labels[rows]])))
    if len(rows) < _FEWEST_ROWS or not 2 <= len(classes) <= len(rows) / 2:
        return {}
    table = dataset.content
    inner = table.select_dtypes(float).columns[_MOST_NUMBERS // 2 : -_MOST_NUMBERS // 2]
    checked = table.drop(columns=[*inner, *dataset.kept], errors="ignore").iloc[rows]
    findings = {}
    for name, cells in checked.items():
        cells = comparable(cells).astype("string") if cells.dtype == object else cells
        if _determines(cells, labels, saving=0.9) and _is_clock(table[name]):
            findings[name] = Finding("the classes follow one another in its order", True)
        elif _determines(cells, labels, saving=0.98):
            is_sure = _is_code(cells, len(classes)) or _is_named_like_labels(name, dataset)
            findings[name] = Finding("it alone tells the label of nearly every row", is_sure)
        elif _spells_labels(cells, labels, classes):
            findings[name] = Finding("it holds the label of nearly every row", True)
        elif finding := _repeats(cells, labels, classes, _is_named_like_labels(name, dataset)):
            findings[name] = finding
    return findings | _one_hot(checked, labels)


def _determines(cells: pd.Series, labels: np.ndarray, saving: float) -> bool:
    """Whether guessing from rows with the same or the next value saves this share of errors."""
    values = pd.factorize(cells, sort=True)[0]
    order = np.argsort(values, kind="stable")
    values, labels = values[order], labels[order]
    changes = labels[1:] != labels[:-1]
    is_repeat = values[1:] == values[:-1]
    if is_repeat.mean() >= 0.5:
        n_errors, guessed = changes[is_repeat].sum(), labels[1:][is_repeat]
    elif cells.dtype.kind in "fM":
        n_errors, guessed = changes.sum() - labels.max(), labels  # each class must begin somewhere
    else:
        return False
    by_chance = len(guessed) * (1 - np.sum((np.bincount(guessed) / len(guessed)) ** 2))
    return bool(by_chance >= 5 and n_errors <= (1 - saving) * by_chance)


def _is_clock(cells: pd.Series) -> bool:
    """Dates, seconds or milliseconds since 1970, or a running number."""
    if cells.dtype.kind != "f":
        return bool(cells.dtype.kind == "M")
    numbers = cells.dropna().to_numpy()
    if len(numbers) < _FEWEST_ROWS:
        return False
    is_time = any(numbers.min() / x > 1e9 and numbers.max() / x < 3e9 for x in (1, 1e3, 1e6, 1e9))
    if is_time or (numbers % 1).any():
        return is_time
    steps = np.diff(numbers)
    stride = max(np.gcd.reduce(steps.clip(-(2**53), 2**53).astype(np.int64)), 1)
    counts = (numbers - numbers.min()) / stride
    return bool((steps > 0).all() or (steps < 0).all() or counts_rows(counts, gaps=0.5))


def _is_code(cells: pd.Series, n_classes: int) -> bool:
    """Whether it holds categories, or one number or text for each class."""
    return isinstance(cells.dtype, pd.CategoricalDtype) or cells.nunique() <= n_classes


def _is_named_like_labels(name: str, dataset: Dataset) -> bool:
    own = [words_of(x) for x, role in dataset.roles.items() if role == "label"]
    words = words_of(name)
    return bool(_LABEL_HEADER.search(words)) or any(f"_{x}_" in f"_{words}_" for x in own)


def _spells_labels(cells: pd.Series, labels: np.ndarray, classes: pd.Index) -> bool:
    """Whether its cells are paths or addresses such as cat/7.wav, and name only their own class."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return False
    cells, known = cells[:200].fillna("").str.casefold(), set(classes)
    named = [known.intersection(re.split(r"[/\\]", cell)) for cell in cells if "/" in cell]
    n_right = sum(x == {classes[label]} for x, label in zip(named, labels, strict=False))
    return len(named) == len(cells) and n_right >= 0.9 * len(cells)


def _repeats(
    cells: pd.Series, labels: np.ndarray, classes: pd.Index, is_named: bool
) -> Finding | None:
    """If it stands for the label far more often than by chance, as a second opinion does."""
    if cells.nunique() > 2 * len(classes) or cells.count() < _FEWEST_ROWS:
        return None
    cells, labels = cells.dropna(), labels[cells.notna()]
    said = classes.get_indexer(_as_words(cells))
    if np.mean(said >= 0) < 0.9:  # it may spell the classes in its own way
        if cells.nunique() != len(classes):
            return None
        values = pd.factorize(cells)[0]
        said = pd.crosstab(values, labels).idxmax(axis=1).to_numpy()[values]
        needed, is_sure = (0.5, True) if is_named else (0.8, False)
    elif set(classes) <= _COMMON_LABELS or cells.dtype.kind == "f":
        # Many an honest column holds such values.
        needed, is_sure = 0.4 if is_named or len(classes) > 2 else 0.7, is_named
    else:
        needed, is_sure = 0.1, True
    said, labels = said[said >= 0], labels[said >= 0]
    shares = [np.bincount(each, minlength=len(classes)) / len(each) for each in (said, labels)]
    share, chance = np.mean(said == labels), shares[0] @ shares[1]
    kappa = (share - chance) / (1 - chance) if chance < 1 else 0
    if kappa <= needed:
        return None
    return Finding(
        f"it matches the label in {share:.0%} of the rows",
        is_named or (is_sure and bool(kappa > 0.3)),
    )


def _one_hot(table: pd.DataFrame, labels: np.ndarray) -> dict[str, Finding]:
    """Columns that each mark just the rows of one class, if every class has one."""
    marked = {}
    for name, cells in table.items():
        if cells.dtype != object and cells.nunique(dropna=False) == 2:
            is_first = pd.factorize(cells, use_na_sentinel=False)[0] == 0
            for inside in (is_first, ~is_first):
                if np.array_equal(inside, labels == labels[inside.argmax()]):
                    marked[name] = labels[inside.argmax()]
    if len(set(marked.values())) <= max(labels.max(), 2):
        return {}
    return dict.fromkeys(marked, Finding("it marks the rows of one class", True))


def _as_words(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("").str.casefold().str.removesuffix(".0")
