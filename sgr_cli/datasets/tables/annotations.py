"""Tables that bring votes: with a row for each, or as Label Studio exports them."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import is_id_header
from sgr_cli.datasets.formats import Table, read_label_column
from sgr_cli.datasets.formats.arrow import can_cast_to_text, make_column
from sgr_cli.datasets.labels import YES, is_unlabelled
from sgr_cli.datasets.labels.annotations import latest_votes, majority_vote
from sgr_cli.datasets.options import DataSection

# What Label Studio's CSV and JSON-MIN add to each row. The marks show that it is such an export.
_STUDIO_MARKS = ("annotation_id", "annotator", "lead_time")
_BOOKKEEPING = (*_STUDIO_MARKS, "created_at", "updated_at", "agreement", "ground_truth")
NAME_THE_LABEL = "Name the label column with --label or data.label."
log = logging.getLogger(__name__)


def by_sample(table: Table, options: DataSection) -> Table:
    """With a row for each sample. If it has votes, their majority is in the column of labels."""
    is_studio = {"id", *_STUDIO_MARKS} <= set(table.header)
    annotator = table.find(options.annotator or ("annotator" if is_studio else None))
    if annotator is not None:
        table = _merged(table, options, annotator, is_studio)
    if table.votes is None:
        return table
    votes = latest_votes(table.votes, table.path)
    is_mark = is_unlabelled(votes["label"].to_numpy(object), options.unlabelled)
    labels = majority_vote(votes[~is_mark], len(table))
    labels = np.where(labels == "", majority_vote(votes[is_mark], len(table)), labels)
    columns = list(table.columns)
    columns[table.require(table.label)] = make_column(labels.tolist())
    return replace(table, columns=columns, votes=votes[~is_mark])


def _merged(table: Table, options: DataSection, annotator: int, is_studio: bool) -> Table:
    """Rows with the same id as one. What differs among them describes a vote, and is no feature."""
    ids = table.require(options.id or "id") if options.id or is_studio else _ids(table, annotator)
    samples = _codes(table, ids)
    firsts = np.unique(samples, return_index=True)[1]
    unused = [table.header[annotator], *(_BOOKKEEPING if is_studio else ())]
    others = [at for at, name in enumerate(table.header) if at != ids and name not in unused]
    codes = {at: _codes(table, at) for at in others if can_cast_to_text(table.columns[at].type)}
    varying = [at for at, x in codes.items() if (x != x[firsts][samples]).any()]

    name = options.label or table.label
    questions = varying or [at for at, x in codes.items() if x.max() < len(firsts) / 2]
    if is_studio and not options.label and table.find(name) is None and len(questions) == 1:
        name = table.header[questions[0]]
        log.info("The labels of %s are taken from the column %r.", table.path, name)
    label = table.require(name, NAME_THE_LABEL)
    table = replace(table, label=table.header[label], unused=unused)
    if len(firsts) == len(table):
        return table

    votes = _votes(table, samples, ids, annotator, is_studio)
    named = [options.group, options.split, options.truth, *(options.keep or ())]
    varying = [at for at in varying if at != label]
    if clashes := [table.header[at] for at in varying if at in map(table.find, named)]:
        raise InputError(f"In {table.path}, rows with the same id differ in {clashes[0]!r}.")
    if varying:
        log.warning(
            "These columns of %s differ among the votes on a sample, so they are no features: %s.",
            table.path,
            listing(table.header[at] for at in varying),
        )
    dropped = list(map(table.find, options.drop or ()))  # which must stay, to be found by --drop
    gone = {*varying, *map(table.find, unused)} - {*dropped}
    kept = [at for at in range(len(table.header)) if at not in gone]
    return replace(
        table,
        header=[table.header[at] for at in kept],
        columns=[table.columns[at].take(firsts) for at in kept],
        rows=table.rows[firsts],
        splits=None if table.splits is None else table.splits[firsts],
        index=kept.index(ids),
        votes=votes,
    )


def _votes(
    table: Table, samples: np.ndarray, ids: int, annotator: int, is_studio: bool
) -> pd.DataFrame:
    def cells(name: str) -> pd.Series:
        at = table.find(name)
        return pd.Series([""] * len(table) if at is None else table.strings(at), dtype=object)

    labels, voters = read_label_column(table, table.require(table.label)), table.strings(annotator)
    votes = pd.DataFrame({"row": samples, "annotator": voters, "label": labels})
    if is_studio:
        is_final = cells("ground_truth").str.lower().isin(YES)
        votes = votes.assign(updated_at=cells("updated_at"), ground_truth=is_final)
    for at, needed in ((ids, True), (annotator, votes["label"] != "")):
        if (is_blank := np.asarray(needed & (cells(table.header[at]) == ""))).any():
            place = table.describe_row(int(is_blank.argmax()))
            raise InputError(f"In {table.path}, {place} has no {table.header[at]}. Give it one.")
    return votes[votes["label"] != ""]


def _ids(table: Table, annotator: int) -> int:
    """The one column that is named like an id and repeats its values."""
    named = [at for at, x in enumerate(table.header) if at != annotator and is_id_header(x)]
    repeating = [at for at in named if _codes(table, at).max() < len(table) - 1] or named
    if len(repeating) == 1:
        return repeating[0]
    raise InputError(
        f"Cannot tell which votes of {table.path} are on the same sample. Name the column that "
        f"says so with --id. Its header has: {listing(table.header, 15)}."
    )


def _codes(table: Table, position: int) -> np.ndarray:
    """A number for each distinct cell, in the order of their first rows."""
    return table.text(position).dictionary_encode().indices.to_numpy().astype(int)
