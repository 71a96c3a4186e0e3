"""Give a data set its annotators' votes from a long or a wide table, and tabulate their accuracy.

A long table has a row for each vote. A wide one has a row for each sample and a column for each
annotator. Both become a frame with the columns row, annotator and label.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.audit.alignment import find_keys, match_rows, to_keyed_frame
from sgr_cli.common.errors import InputError
from sgr_cli.common.escaping import command_line
from sgr_cli.datasets.conventions import column_key, strip_zero_decimals
from sgr_cli.datasets.dataset import Dataset, with_labels, with_origin
from sgr_cli.datasets.formats import read_table
from sgr_cli.datasets.labels import (
    is_multilabel,
    is_unlabelled,
    match_number_format,
    warn_of_possible_markers,
)
from sgr_cli.datasets.labels.annotations import latest_votes, majority_vote
from sgr_cli.datasets.labels.typos import warn_of_typos
from sgr_cli.datasets.unsupported import detect_supported_format
from sgr_cli.detection.annotators import AnnotatorStats

log = logging.getLogger(__name__)
_LONG_COLUMNS = ["sample", "annotator", "label"]
_LAYOUTS = (
    "Votes need the columns sample, annotator and label, or else a row for each sample and a "
    "column for each annotator."
)
_MIN_VOTES_TO_RANK = 10  # a few unlucky votes must not put an annotator first
_MIN_VOTES_TO_REFUSE = 20  # in a column. Fewer may all be for a class that nobody else sees


def read_votes(
    path: Path, dataset: Dataset, encoding: str | None, annotator: str | None = None
) -> pd.DataFrame:
    """Read a file of votes, as the table that a Python caller would pass."""
    detect_supported_format(path)
    table = read_table(path, _LONG_COLUMNS, encoding=encoding)
    if annotator:
        table.header[table.require(annotator)] = "annotator"
    frame = to_keyed_frame(table, _LONG_COLUMNS[1:], dataset)
    keys = {name: column_key(name) for name in frame}
    return frame.rename(columns={name: key for name, key in keys.items() if key in _LONG_COLUMNS})


def with_votes(
    dataset: Dataset,
    table: pd.DataFrame,
    table_name: str,
    markers: list[str] | None = None,
    index: pd.Index | None = None,
) -> Dataset:
    """Return the data set with these votes. Their majority labels a sample, or else its own label.

    `markers` are the labels that mean no vote, in place of the usual ones. `index` is that of the
    caller's X.
    """
    is_long = "annotator" in list(table) or "label" in list(table)
    votes = (_parse_long if is_long else _parse_wide)(table, dataset, index, table_name)
    votes = votes[(votes["row"] >= 0) & _is_filled(votes["label"])]
    votes = keep_single_class_votes(votes, markers)
    if votes.empty:
        raise InputError(f"There is no vote in {table_name}: every label is blank.")
    if len(anonymous := votes["row"][~_is_filled(votes["annotator"])]):
        name = dataset.names[anonymous.iloc[0]]
        raise InputError(f"A vote on sample {name} in {table_name} has no annotator. Name one.")
    votes = votes.assign(label=_normalise_labels(votes["label"], table_name))
    votes = latest_votes(votes, table_name)[["row", "annotator", "label"]]
    votes, own_labels = _reconcile_with_own_labels(votes, dataset, table_name)
    if markers is None:
        warn_of_possible_markers(votes["label"].unique())
    warn_of_typos(votes["label"].to_numpy(str))

    labels = majority_vote(votes, len(dataset))
    has_no_vote, has_own_label = labels == "", own_labels != ""
    labels[has_no_vote] = own_labels[has_no_vote]
    multilabel = dataset.multilabel & has_no_vote & has_own_label
    voted = replace(with_labels(dataset, labels), votes=votes, multilabel=multilabel)
    # A match by position cannot be checked, so a fix must not write it over the source's labels.
    is_by_name = dataset.origin.is_named and find_keys(table, index) is not None
    if not is_by_name and dataset.origin.holds_labels and has_own_label.any():
        return with_origin(voted, holds_labels=False, votes_by_position=True)
    return voted


def _parse_long(
    table: pd.DataFrame, dataset: Dataset, index: pd.Index | None, table_name: str
) -> pd.DataFrame:
    if missing := [name for name in _LONG_COLUMNS if name not in table]:
        raise InputError(f"There is no column {' or '.join(missing)} in {table_name}. {_LAYOUTS}")
    votes = table[["annotator", "label"]].reset_index(drop=True)
    return votes.assign(row=match_rows(table, dataset, index, table_name))


def _parse_wide(
    table: pd.DataFrame, dataset: Dataset, index: pd.Index | None, table_name: str
) -> pd.DataFrame:
    rows = match_rows(table, dataset, index, table_name)
    columns = table.drop(columns="sample", errors="ignore")
    if columns.empty or pd.Index(rows[rows >= 0]).has_duplicates:
        raise InputError(f"Cannot tell whose votes are in {table_name}. {_LAYOUTS}")
    parts = []
    for annotator, cells in columns.items():
        is_vote = _is_filled(cells)
        labels = cells[is_vote].to_numpy(object)
        parts.append(pd.DataFrame({"annotator": annotator, "label": labels, "row": rows[is_vote]}))
    votes = pd.concat(parts, ignore_index=True)
    if len(parts) > 1:
        _check_columns_hold_votes(votes, table_name)
    return votes


def _check_columns_hold_votes(votes: pd.DataFrame, table_name: str) -> None:
    """Refuse a column of ids or times, which shows by values that no other annotator has."""
    labels = votes["label"].map(_strip_decimals).astype(str)
    is_unshared = votes.groupby(labels)["annotator"].transform("nunique") == 1
    stats = is_unshared.groupby(votes["annotator"]).agg(["size", "mean"])
    refused = stats.index[(stats["size"] > _MIN_VOTES_TO_REFUSE) & (stats["mean"] > 0.5)]
    if len(refused):
        raise InputError(
            f"In {table_name}, most values of the column {refused[0]!r} are in no other column. "
            "Remove it if it holds no votes, or call it `sample` if it names the samples."
        )


def keep_single_class_votes(votes: pd.DataFrame, markers: list[str] | None) -> pd.DataFrame:
    """Drop the votes that name no class, and with a warning those that name several."""
    labels = votes["label"].to_numpy(object)
    multilabel = is_multilabel(labels)
    if multilabel.any():
        log.warning(
            "Votes for several classes at once, such as %r, are left out (%s in all).",
            labels[multilabel.argmax()],
            f"{multilabel.sum():,}",
        )
    return votes[~multilabel & ~is_unlabelled(labels, markers)]


def _is_filled(cells: pd.Series) -> np.ndarray:
    return (cells.notna() & ~cells.isin([""])).to_numpy()


def _normalise_labels(labels: pd.Series, table_name: str) -> pd.Series:
    """Write 1.0 as 1, since blanks turn one annotator's whole numbers into floats."""
    codes, distinct = pd.factorize(labels.to_numpy(object))
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise InputError(f"The labels in {table_name} mix numbers and text. Use one kind of label.")
    normalised = np.array([_strip_decimals(label) for label in distinct], object)
    return pd.Series(normalised[codes], labels.index).infer_objects()


def _strip_decimals(label: Any) -> Any:
    if isinstance(label, str):
        return strip_zero_decimals(label)
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _reconcile_with_own_labels(
    votes: pd.DataFrame, dataset: Dataset, table_name: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the votes, with numbers written as in the source, and the source's labels or "".

    Where the two name different classes, a table is refused. The labels of files and arrays may
    mean anything, so those are only ignored.
    """
    no_labels = np.full(len(dataset), "", object)
    if not dataset.labelled.any():
        return votes, no_labels
    classes = dataset.classes.astype(str)
    labels = match_number_format(votes["label"].to_numpy(str), classes)
    new, unused = np.setdiff1d(labels, classes), np.setdiff1d(classes, labels)
    # One new class may be meant, but not a new one for each that nobody votes for.
    if len(unused) == len(classes) or len(new) >= len(unused) > 0:
        if dataset.origin.table is None:
            return votes, no_labels
        raise InputError(
            f"The votes in {table_name} have classes such as {str(new[0])!r}, but {dataset.source} "
            f"has classes such as {str(unused[0])!r}. Spell the labels alike or, to go by the "
            f"votes alone, add {command_line('--drop', dataset.origin.schema.label)}."
        )
    if isinstance(dataset.classes[0], str) or isinstance(votes["label"].iloc[0], str):
        return votes.assign(label=labels.astype(object)), dataset.target.astype(str).astype(object)
    return votes, dataset.target.astype(object)


def encode_annotators(votes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the number by which the detector knows each vote's annotator, and their names."""
    return pd.factorize(votes["annotator"].to_numpy(object))


def tabulate_annotators(
    stats: AnnotatorStats,
    votes: pd.DataFrame,
    classes: np.ndarray,
    confusion_format: str = "{vote} for {true}",
) -> pd.DataFrame:
    """Return `Audit.annotators`: the least accurate first, and those with few votes last."""
    columns = {
        "annotator": encode_annotators(votes)[1],
        "votes": stats.n_votes,
        "accuracy": stats.accuracy.astype(float),
        "confusion": [
            confusion_format.format(vote=classes[vote], true=classes[true]) if true >= 0 else None
            for true, vote in stats.confusion
        ],
    }
    order = np.lexsort((stats.accuracy, stats.n_votes < _MIN_VOTES_TO_RANK))
    return pd.DataFrame(columns).infer_objects().iloc[order].reset_index(drop=True)
