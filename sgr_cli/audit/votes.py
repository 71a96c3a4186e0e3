"""Several annotators: their votes from a long or a wide table, and the table of their accuracy."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.audit.alignment import Samples, frame_of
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
from sgr_cli.detection.annotators import Annotators

log = logging.getLogger(__name__)
_LONG_COLUMNS = ["sample", "annotator", "label"]
_SHAPES = (
    "Votes need the columns sample, annotator and label, or else a row for each sample and a "
    "column for each annotator."
)
_FEWEST_TO_RANK = 10  # votes. A few unlucky ones must not put an annotator first
_FEWEST_TO_REFUSE = 20  # of a column's votes. Fewer may all be for a class that nobody else sees


def read_votes(
    path: Path, dataset: Dataset, encoding: str | None, annotator: str | None = None
) -> pd.DataFrame:
    """A file of votes, as the table that a Python caller would pass."""
    detect_supported_format(path)
    table = read_table(path, _LONG_COLUMNS, encoding=encoding)
    if annotator:
        table.header[table.require(annotator)] = "annotator"
    frame = frame_of(table, _LONG_COLUMNS[1:], dataset)
    return frame.rename(
        columns=lambda name: column_key(name) if column_key(name) in _LONG_COLUMNS else name
    )


def with_votes(
    dataset: Dataset,
    table: pd.DataFrame,
    what: str = "votes",
    marks: list[str] | None = None,
    index: pd.Index | None = None,
) -> Dataset:
    """The data set with these votes. Their majority labels a sample, or else its own label does.

    `marks` are the labels that mean no vote, in place of the usual ones.
    """
    samples = Samples(dataset, index)
    if _is_long(list(table.columns)):
        votes = _from_long(samples, table, what)
    else:
        votes = _from_wide(samples, table, what)
    votes = for_one_class(votes[(votes["row"] >= 0) & _is_given(votes["label"])], marks)
    if votes.empty:
        raise InputError(f"There is no vote in {what}: every label is blank.")
    if not _is_given(votes["annotator"]).all():
        row = votes["row"][~_is_given(votes["annotator"])].iloc[0]
        raise InputError(
            f"A vote on sample {dataset.names[row]} in {what} has no annotator. Name one."
        )
    votes = latest_votes(votes.assign(label=_plain(votes["label"], what)), what)
    votes, own = _beside_own_labels(votes[["row", "annotator", "label"]], dataset, what)
    labels = majority_vote(votes, len(dataset))
    is_own = labels == ""
    labels[is_own] = own[is_own]
    if marks is None:
        warn_of_possible_markers(votes["label"].unique())
    warn_of_typos(votes["label"].to_numpy(str))
    several = dataset.multilabel & is_own & (own != "")
    voted = replace(with_labels(dataset, labels), votes=votes, multilabel=several)
    is_checked = dataset.origin.is_named and samples.keys_in(table) is not None
    if is_checked or not (dataset.origin.holds_labels and (own != "").any()):
        return voted
    return with_origin(voted, holds_labels=False, votes_by_position=True)


def _beside_own_labels(
    votes: pd.DataFrame, dataset: Dataset, what: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """The votes, spelt as the source spells its classes, and the source's labels or "".

    The names of files and arrays may mean anything, so only a table refuses other classes.
    """
    none = np.full(len(dataset), "", object)
    if not dataset.labelled.any():
        return votes, none
    classes = dataset.classes.astype(str)
    spelt = match_number_format(votes["label"].to_numpy(str), classes)
    foreign, unused = np.setdiff1d(spelt, classes), np.setdiff1d(classes, spelt)
    # One new class may be meant, but not a new one for each that nobody votes for.
    if len(unused) == len(classes) or len(foreign) >= len(unused) > 0:
        if dataset.origin.table is None:
            return votes, none
        raise InputError(
            f"The votes in {what} have classes such as {str(foreign[0])!r}, where {dataset.source} "
            f"has such as {str(unused[0])!r}. Spell the labels alike or, to go by the votes alone, "
            f"add {command_line('--drop', dataset.origin.schema.label)}."
        )
    if isinstance(dataset.classes[0], str) or isinstance(votes["label"].iloc[0], str):
        return votes.assign(label=spelt.astype(object)), dataset.target.astype(str).astype(object)
    return votes, dataset.target.astype(object)


def for_one_class(votes: pd.DataFrame, marks: list[str] | None) -> pd.DataFrame:
    """Without the votes that name no class, or several."""
    labels = votes["label"].to_numpy(object)
    joined = is_multilabel(labels)
    if joined.any():
        log.warning(
            "Votes for several classes, such as %r, are left out: %s.",
            labels[joined.argmax()],
            f"{joined.sum():,}",
        )
    return votes[~joined & ~is_unlabelled(labels, marks)]


def annotator_codes(votes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The number that the detector knows each vote's annotator by, and the annotators' names."""
    return pd.factorize(votes["annotator"].to_numpy(object))


def annotator_table(found: Annotators, votes: pd.DataFrame, classes: np.ndarray) -> pd.DataFrame:
    columns = {
        "annotator": annotator_codes(votes)[1],
        "votes": found.n_votes,
        "accuracy": found.accuracy.astype(float),
        "confusion": [
            f"{classes[said]} for {classes[true]}" if true >= 0 else None
            for true, said in found.confusion
        ],
    }
    order = np.lexsort((found.accuracy, found.n_votes < _FEWEST_TO_RANK))
    return pd.DataFrame(columns).infer_objects().iloc[order].reset_index(drop=True)


def _is_long(columns: Sequence[object]) -> bool:
    return "annotator" in columns or "label" in columns


def _from_long(samples: Samples, table: pd.DataFrame, what: str) -> pd.DataFrame:
    if missing := [name for name in _LONG_COLUMNS if name not in table]:
        raise InputError(f"There is no column {' or '.join(missing)} in {what}. {_SHAPES}")
    votes = table[["annotator", "label"]].reset_index(drop=True)
    return votes.assign(row=samples.rows_of(table, what))


def _from_wide(samples: Samples, table: pd.DataFrame, what: str) -> pd.DataFrame:
    rows = samples.rows_of(table, what)
    columns = table.drop(columns="sample", errors="ignore")
    if columns.empty or pd.Index(rows[rows >= 0]).has_duplicates:
        raise InputError(f"Cannot tell whose votes are in {what}. {_SHAPES}")
    parts = []
    for annotator, labels in columns.items():
        given = _is_given(labels)
        cast = {"annotator": annotator, "label": labels[given].to_numpy(object), "row": rows[given]}
        parts.append(pd.DataFrame(cast))
    votes = pd.concat(parts, ignore_index=True)
    if len(parts) > 1:
        _refuse_other_columns(votes, what)
    return votes


def _refuse_other_columns(votes: pd.DataFrame, what: str) -> None:
    """A column of ids or times is known by values that no other annotator has."""
    labels = votes["label"].map(_without_decimals)
    is_own = votes.groupby(labels.astype(str))["annotator"].transform("nunique") == 1
    by_column = is_own.groupby(votes["annotator"]).agg(["size", "mean"])
    odd = by_column[(by_column["size"] > _FEWEST_TO_REFUSE) & (by_column["mean"] > 0.5)]
    if len(odd):
        raise InputError(
            f"In {what}, most values of the column {odd.index[0]!r} are in no other column. Remove "
            "it if it holds no votes, or call it `sample` if it names the samples."
        )


def _is_given(cells: pd.Series) -> np.ndarray:
    return (cells.notna() & ~cells.isin([""])).to_numpy()


def _plain(labels: pd.Series, what: str) -> pd.Series:
    """Blanks give a column of whole numbers decimals, so that 1.0 there is 1 in the next."""
    codes, distinct = pd.factorize(labels.to_numpy(object))
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise InputError(f"The labels in {what} mix numbers and text. Use one kind of label.")
    whole = np.array([_without_decimals(label) for label in distinct], object)
    return pd.Series(whole[codes], labels.index).infer_objects()


def _without_decimals(label: Any) -> Any:
    if isinstance(label, str):
        return strip_zero_decimals(label)
    return int(label) if isinstance(label, float) and label.is_integer() else label
