"""Several annotators: their votes from a long or a wide table, and the table of their accuracy."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.audit.matching import Samples, sample_column, text_column
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.formats import read_table
from sgr_cli.datasets.labels import is_unlabelled, warn_of_doubtful_marks
from sgr_cli.datasets.typos import warn_of_typos
from sgr_cli.detection.annotators import Annotators

log = logging.getLogger(__name__)
_LONG_COLUMNS = ["sample", "annotator", "label"]


def read_votes(path: Path, dataset: Dataset) -> pd.DataFrame:
    """A file of votes, as the table that a Python caller would pass."""
    table = read_table(path, expected=_LONG_COLUMNS)
    names = dict(enumerate(table.header))
    for name in ("annotator", "label"):
        if (position := table.find(name)) is not None:
            names[position] = name
    if (position := sample_column(table, dataset)) is not None:
        names[position] = "sample"
    if _is_long(list(names.values())):
        names = {position: name for position, name in names.items() if name in _LONG_COLUMNS}
    return pd.DataFrame({name: text_column(table, position) for position, name in names.items()})


def with_votes(
    samples: Samples, table: pd.DataFrame, what: str = "votes", marks: list[str] | None = None
) -> Dataset:
    """The data set with these votes, and with their majority for its labels.

    `marks` are the labels that mean no vote, in place of the usual ones.
    """
    if _is_long(list(table.columns)):
        votes = _from_long(samples, table, what)
    else:
        votes = _from_wide(samples, table, what)
    votes = votes[(votes["row"] >= 0) & _is_given(votes["label"])]
    votes = votes[~is_unlabelled(votes["label"].to_numpy(object), marks)]
    if votes.empty:
        raise InputError(f"There is no vote in {what}: every label is blank.")
    if not _is_given(votes["annotator"]).all():
        row = votes["row"][~_is_given(votes["annotator"])].iloc[0]
        raise InputError(
            f"A vote on sample {samples.dataset.names[row]} in {what} has no annotator. Name one."
        )
    votes = _latest(votes.assign(label=_plain(votes["label"], what)), what)
    dataset = samples.dataset.with_labels(_majority(votes, len(samples.dataset)))
    if marks is None:
        warn_of_doubtful_marks(votes["label"].unique())
    warn_of_typos(votes["label"].to_numpy())
    return replace(dataset, votes=votes)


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
    # A few unlucky votes must not head the list, so it goes by an upper bound of the accuracy.
    order = np.argsort(found.accuracy + 1 / np.sqrt(found.n_votes), kind="stable")
    return pd.DataFrame(columns).infer_objects().iloc[order].reset_index(drop=True)


def _is_long(columns: Sequence[object]) -> bool:
    return "annotator" in columns or "label" in columns


def _from_long(samples: Samples, table: pd.DataFrame, what: str) -> pd.DataFrame:
    if missing := [name for name in _LONG_COLUMNS if name not in table]:
        raise InputError(
            f"There is no column {listing(missing)} in {what}. Votes need the columns sample, "
            "annotator and label, or else one column for each annotator."
        )
    votes = table[["annotator", "label"]].reset_index(drop=True)
    return votes.assign(row=samples.rows_of(table, what))


def _from_wide(samples: Samples, table: pd.DataFrame, what: str) -> pd.DataFrame:
    rows = samples.rows_of(table, what)
    parts = []
    for annotator, labels in table.drop(columns="sample", errors="ignore").items():
        given = _is_given(labels)
        cast = labels[given].to_numpy(object)
        if len(set(cast)) == len(cast) > 20:
            raise InputError(
                f"The column {annotator!r} in {what} has a new value in each row, so it holds no "
                "votes. Remove it, or call it `sample` if it names the samples."
            )
        parts.append(pd.DataFrame({"annotator": annotator, "label": cast, "row": rows[given]}))
    if not parts:
        raise InputError(f"There is no column of votes in {what}.")
    return pd.concat(parts, ignore_index=True)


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
        return re.sub(r"^(-?\d+)\.0$", r"\1", label)
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _latest(votes: pd.DataFrame, what: str) -> pd.DataFrame:
    """An annotator who votes on a sample again has changed their mind, and is no second opinion."""
    is_repeated = votes.duplicated(["row", "annotator"], keep="last")
    if is_repeated.any():
        log.warning(
            "In %s, an annotator votes again on the same sample (%s in all). The last vote counts.",
            what,
            f"{is_repeated.sum():,}",
        )
    return votes.loc[~is_repeated, ["row", "annotator", "label"]].reset_index(drop=True)


def _majority(votes: pd.DataFrame, n_samples: int) -> np.ndarray:
    """A hash settles ties, so that they favour no class and do not follow the votes' order."""
    counts = votes.groupby(["row", "label"]).size().rename("count").reset_index()
    counts["lot"] = pd.util.hash_pandas_object(counts.astype({"label": str}), index=False)
    winners = counts.sort_values(["count", "lot"], ascending=False).drop_duplicates("row")
    majority = np.full(n_samples, "", object)
    majority[winners["row"]] = winners["label"].to_numpy(object)
    return majority
