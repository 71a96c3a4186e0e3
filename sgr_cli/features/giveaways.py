"""Columns that give the label away. With one among the features, every label looks right.

An honest feature can tell the label just as well. So a column is left out only if it is of a kind
that is made with the labels, or if it is seen to back labels that the other columns contradict.
"""

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset, comparable
from sgr_cli.datasets.tables.ids import counts_rows, words_of
from sgr_cli.features.recipe import choose_features

_FEWEST_ROWS = 20
_MOST_ROWS = 5_000
_MOST_NUMBERS = 500  # of a wider table's columns of numbers, those at its ends are checked
_INFORMATIVE, _STRONG, _PERFECT = 0.1, 0.8, 0.98  # see _strength
_MOST_SUSPECTS = 3  # more strong columns than this are measurements of one thing
_NEIGHBOURS = 10
_MANY_LABELS = 100  # no measurement is right on so many labels that all the other columns miss
_OVERLAP = 0.025  # the share of right labels that neighbours contradict where classes overlap
_COMMON_LABELS = {"0", "1", "-1", "yes", "no", "true", "false", "y", "n"}
_LABEL_HEADER = re.compile(
    r"(^|_)(labels?|^class|target|truth|gt|gold|pred|predicted|prediction|annotator|rater|votes?"
    r"|majority)\d*(_|$)"
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    what: str  # as a clause
    is_sure: bool = True  # or else it may be an honest feature


def without_giveaways(dataset: Dataset, findings: dict[str, Finding] | None = None) -> Dataset:
    """The data set as an audit uses it, with a notice of each column that is left out."""
    findings = giveaways(dataset) if findings is None else findings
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
            findings[name].what,
        )
    warn_of({name: finding for name, finding in findings.items() if not finding.is_sure})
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
    rows = np.random.default_rng(0).permutation(np.flatnonzero(dataset.labelled))[:_MOST_ROWS]
    labels, classes = pd.factorize(_as_words(pd.Series(dataset.classes[dataset.labels[rows]])))
    if len(rows) < _FEWEST_ROWS or not 2 <= len(classes) <= len(rows) / 2:
        return {}
    table = dataset.content.iloc[rows]
    inner = table.select_dtypes(float).columns[_MOST_NUMBERS // 2 : -_MOST_NUMBERS // 2]
    checked = table.drop(columns=[*inner, *dataset.kept], errors="ignore").apply(comparable)

    findings = _one_hot(checked, labels)
    strong: dict[str, np.ndarray] = {}  # the backing of each column that is still in doubt
    perfect: dict[str, np.ndarray] = {}
    for name, cells in checked.items():
        backing = _backing(cells, labels)
        if isinstance(cells.dtype, pd.StringDtype):
            backing = max(backing, _names_the_class(cells, labels, classes), key=np.mean)
        strength, is_named = _strength(backing, labels), _is_named_like_labels(name, dataset)
        if strength >= _STRONG and _is_clock(dataset.content[name]):
            findings[name] = Finding("the classes follow one another in its order")
        elif strength >= _PERFECT:
            is_sure = is_named or _is_code(cells, len(classes))
            findings[name] = Finding("it alone tells the label of nearly every row", is_sure)
        elif finding := _second_opinion(cells, labels, classes, is_named):
            findings.setdefault(name, finding)
        if strength >= _STRONG and not (name in findings and findings[name].is_sure):
            suspects = perfect if strength >= _PERFECT else strong
            suspects[name] = backing

    rest = table.drop(columns=[x for x in findings if findings[x].is_sure or x in perfect])
    suspects = perfect or strong
    if len(suspects) <= _MOST_SUSPECTS:
        for name, backing in suspects.items():
            if _shields_labels(backing, rest.drop(columns=name, errors="ignore"), labels):
                findings[name] = Finding("it backs the labels that the other columns contradict")
    return {name: findings[name] for name in table if name in findings}


def _backing(cells: pd.Series, labels: np.ndarray) -> np.ndarray:
    """How far the column alone speaks for each row's label, from 0 to 1.

    That is the share of the other rows with the same value that have the same label. A number or
    date of its own goes by the next lower and higher one.
    """
    if isinstance(cells.dtype, pd.StringDtype) and cells.nunique() > len(cells) / 2:
        cells = cells.str.replace(r"\d+", "", regex=True)  # cat_7.wav is like cat_8.wav
    values = pd.factorize(cells, sort=True)[0] + 1  # blanks are 0
    pairs = np.unique(values * (labels.max() + 1) + labels, return_inverse=True)[1]
    n_alike = np.bincount(values)[values] - 1
    backing, is_alone = (np.bincount(pairs)[pairs] - 1) / np.maximum(n_alike, 1), n_alike == 0
    if cells.dtype.kind in "fM":
        order = np.argsort(values, kind="stable")
        continues = np.diff(labels[order], prepend=0) == 0
        continues[np.unique(labels[order], return_index=True)[1]] = True  # each class must begin
        by_order = (continues + np.append(continues[1:], 1))[np.argsort(order)] / 2
        return np.where(is_alone, by_order, backing)
    if is_alone.mean() <= 0.25:  # rare values are taken to be like the common ones
        return np.where(is_alone, backing[~is_alone].mean(), backing)
    return backing


def _names_the_class(cells: pd.Series, labels: np.ndarray, classes: pd.Index) -> np.ndarray:
    """The backing of texts such as news/sport/final.html, which name their class and no other."""
    texts = [f"_{words_of(text[:200])}_" for text in cells.fillna("")]
    names = [f"_{words_of(name)}_" for name in classes]
    rows = zip(texts, labels, strict=True)
    return np.array([names[at] in x and names[at - 1] not in x for x, at in rows], float)


def _strength(backing: np.ndarray, labels: np.ndarray) -> float:
    """The share of the errors of blind guessing that this backing saves."""
    by_chance = len(labels) - np.sum(np.bincount(labels) ** 2) / len(labels)
    return 1 - np.sum(1 - backing) / by_chance if by_chance >= 5 else 0


def _shields_labels(backing: np.ndarray, others: pd.DataFrame, labels: np.ndarray) -> bool:
    """Whether the column backs labels that the rows' neighbours by the `others` are against."""
    from sklearn.neighbors import NearestNeighbors

    if others.columns.empty:
        return False
    rest = Dataset(others, np.array([]))
    features = choose_features(rest)
    search = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(features.matrix(features.extract(rest)))
    near = labels[search.kneighbors(return_distance=False)]
    agreement = np.mean(near == labels[:, None], axis=1)
    if _strength(agreement, labels) < _INFORMATIVE:
        return False
    if _strength(backing, labels) >= _PERFECT and np.sum(agreement < 0.5) > _MANY_LABELS:
        return bool(np.mean(agreement < 0.5) > 2 * _OVERLAP)
    usual = np.sort(near, axis=1)[:, _NEIGHBOURS // 2]
    is_disputed = (usual != labels) & (np.sum(near == usual[:, None], axis=1) >= _NEIGHBOURS - 1)
    n_backed, expected = np.sum(backing[is_disputed] >= 0.5), _OVERLAP * len(labels)
    return bool(n_backed > max(expected + 2 * np.sqrt(expected), 0.75 * is_disputed.sum()))


def _is_clock(cells: pd.Series) -> bool:
    """Dates, seconds or milliseconds since 1970, or a running number."""
    if cells.dtype.kind != "f":
        return bool(cells.dtype.kind == "M")
    numbers = cells.dropna()
    if any(numbers.between(1e9 * unit, 3e9 * unit).all() for unit in (1, 1e3, 1e6, 1e9)):
        return True
    is_sorted = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    is_whole = not (numbers % 1).any()
    return (is_sorted and is_whole and numbers.is_unique) or counts_rows(numbers.to_numpy(), 0.5)


def _is_code(cells: pd.Series, n_classes: int) -> bool:
    """Whether it holds categories, one value for each class, or names such as cat/7.wav."""
    if isinstance(cells.dtype, pd.StringDtype) and cells.str.contains(" ").mean() < 0.5:
        return True
    return isinstance(cells.dtype, pd.CategoricalDtype) or cells.nunique() <= n_classes


def _is_named_like_labels(name: str, dataset: Dataset) -> bool:
    own = [words_of(x) for x, role in dataset.roles.items() if role == "label"]
    words = words_of(name)
    return bool(_LABEL_HEADER.search(words)) or any(f"_{x}_" in f"_{words}_" for x in own)


def _second_opinion(
    cells: pd.Series, labels: np.ndarray, classes: pd.Index, is_named: bool
) -> Finding | None:
    """If it stands for the label far more often than by chance, by Cohen's kappa."""
    if cells.nunique() > 2 * len(classes) or cells.count() < _FEWEST_ROWS:
        return None
    cells, labels = cells.dropna(), labels[cells.notna()]
    said = classes.get_indexer(_as_words(cells))
    if np.mean(said >= 0) < 0.9:  # it may spell the classes in its own way
        if cells.nunique() != len(classes):
            return None
        values = pd.factorize(cells)[0]
        said = pd.crosstab(values, labels).idxmax(axis=1).to_numpy()[values]
        doubtful, sure = (0.5, 0.5) if is_named else (_STRONG, _PERFECT)
    elif is_named:
        doubtful, sure = 0.1, 0.1
    elif set(classes) <= _COMMON_LABELS or cells.dtype.kind == "f":  # as many honest columns hold
        doubtful, sure = 0.4 if len(classes) > 2 else 0.7, _PERFECT
    else:
        doubtful, sure = 0.1, 0.3
    said, labels = said[said >= 0], labels[said >= 0]
    shares = [np.bincount(each, minlength=len(classes)) / len(each) for each in (said, labels)]
    share, chance = np.mean(said == labels), shares[0] @ shares[1]
    kappa = (share - chance) / (1 - chance) if chance < 1 else 0
    if kappa <= doubtful:
        return None
    return Finding(f"it matches the label in {share:.0%} of the rows", bool(kappa > sure))


def _one_hot(table: pd.DataFrame, labels: np.ndarray) -> dict[str, Finding]:
    """Columns that each mark just the rows of one class, if together they tell every label."""
    marked = {}
    for name, cells in table.items():
        values = pd.factorize(cells, use_na_sentinel=False)[0]
        if values.max() != 1:
            continue
        for inside in (values == 0, values == 1):
            if np.array_equal(inside, labels == labels[inside.argmax()]):
                marked[name] = labels[inside.argmax()]
    if len(set(marked.values())) < max(labels.max(), 2):
        return {}
    return dict.fromkeys(marked, Finding("it marks the rows of one class"))


def _as_words(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("").str.casefold().str.removesuffix(".0")
