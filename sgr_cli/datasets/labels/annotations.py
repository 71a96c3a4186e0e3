"""Sources with several annotators' votes on each sample, which their majority labels.

Votes are held in a DataFrame with the columns row (the sample), annotator and label. Those from
Label Studio also have the columns updated_at and ground_truth.
"""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import is_id_header
from sgr_cli.datasets.formats import Table, read_label_column
from sgr_cli.datasets.formats.arrow import can_cast_to_text, make_column
from sgr_cli.datasets.labels import YES, is_unlabelled
from sgr_cli.datasets.options import DataSection

LABEL_COLUMN_HINT = "Name the label column with --label or data.label."
# The columns that Label Studio adds to its CSV and JSON-MIN exports. The first three identify one.
_STUDIO_SIGNATURE = ("annotation_id", "annotator", "lead_time")
_STUDIO_COLUMNS = (*_STUDIO_SIGNATURE, "created_at", "updated_at", "agreement", "ground_truth")
log = logging.getLogger(__name__)


def latest_votes(votes: pd.DataFrame, source: object) -> pd.DataFrame:
    """Keep only the last vote of an annotator who has voted on a sample more than once."""
    in_order = votes = votes.reset_index(drop=True)
    has_times = "updated_at" in votes
    if has_times:
        times = pd.to_datetime(votes["updated_at"], format="mixed", errors="coerce", utc=True)
        by = ["ground_truth", "time"]
        in_order = votes.assign(time=times).sort_values(by, kind="stable", na_position="first")
    is_replaced = in_order.duplicated(["row", "annotator"], keep="last").sort_index()
    if is_replaced.any():
        log.warning(
            "In %s, an annotator votes again on the same sample (%s in all). The %s counts.",
            source,
            f"{is_replaced.sum():,}",
            "latest vote by updated_at" if has_times else "last vote",
        )
    return votes[~is_replaced].reset_index(drop=True)


def majority_vote(votes: pd.DataFrame, n_samples: int) -> np.ndarray:
    """Return each sample's commonest label, or "". A vote marked as ground truth overrules it.

    A hash breaks ties, so that they favour no class and do not depend on the votes' order. In Label
    Studio's exports the first vote does, since stored verdicts name that label as the given one.
    """
    is_studio = "ground_truth" in votes
    if is_studio:
        is_final = votes["ground_truth"].astype(bool)
        votes = votes[is_final | ~votes["row"].isin(votes["row"][is_final])]
    counts = votes.groupby(["row", "label"], sort=False).size().rename("count").reset_index()
    hashes = pd.util.hash_pandas_object(counts.astype({"label": str}), index=False)
    counts["tie_break"] = -counts.index if is_studio else hashes
    winners = counts.sort_values(["count", "tie_break"], ascending=False).drop_duplicates("row")
    labels = np.full(n_samples, "", object)
    labels[winners["row"].to_numpy(int)] = winners["label"].to_numpy(object)
    return labels


def one_row_per_sample(table: Table, options: DataSection) -> Table:
    """Merge the rows that are votes on one sample, and put their majority in the label column.

    A table without votes is returned as it is.
    """
    is_studio = {"id", *_STUDIO_SIGNATURE} <= set(table.header)
    annotator = table.find(options.annotator or ("annotator" if is_studio else None))
    if annotator is not None:
        table = _merge_rows(table, options, annotator, is_studio)
    if table.votes is None:
        return table
    votes = latest_votes(table.votes, table.path)
    # A marker such as "?" is a sample's label only if no annotator names a class.
    is_marker = is_unlabelled(votes["label"].to_numpy(object), options.unlabelled)
    labels = majority_vote(votes[~is_marker], len(table))
    labels = np.where(labels == "", majority_vote(votes[is_marker], len(table)), labels)
    columns = list(table.columns)
    columns[table.require(table.label)] = make_column(labels.tolist())
    return replace(table, columns=columns, votes=votes[~is_marker])


def _merge_rows(table: Table, options: DataSection, annotator: int, is_studio: bool) -> Table:
    """Keep the first row of each id, and move the labels of all its rows to `Table.votes`.

    A column that varies among the rows of one id describes the votes, and is removed.
    """
    if options.id or is_studio:
        ids = table.require(options.id or "id")
    else:
        ids = _find_id_column(table, annotator)
    if ids == annotator:
        raise InputError(
            f"The column {table.header[ids]!r} cannot name both the samples and the annotators. "
            "Give --id and --annotator different columns."
        )
    samples = _factorize(table, ids)
    first_rows = np.unique(samples, return_index=True)[1]
    unused = [table.header[annotator], *(_STUDIO_COLUMNS if is_studio else ())]
    codes = {
        position: _factorize(table, position)
        for position, name in enumerate(table.header)
        if position != ids and name not in unused and can_cast_to_text(table.columns[position].type)
    }
    varying = [position for position, x in codes.items() if (x != x[first_rows][samples]).any()]

    label_name = options.label or table.label
    if is_studio and not options.label and table.find(label_name) is None:
        # Label Studio names the label column after the question. Its answers vary or recur.
        recurring = [position for position, x in codes.items() if x.max() < len(first_rows) / 2]
        if len(questions := varying or recurring) == 1:
            label_name = table.header[questions[0]]
            log.info("The labels of %s are taken from the column %r.", table.path, label_name)
    label = table.require(label_name, LABEL_COLUMN_HINT)
    table = replace(table, label=table.header[label], unused=unused)
    if len(first_rows) == len(table):
        return table

    votes = _collect_votes(table, samples, ids, annotator, is_studio)
    varying = [position for position in varying if position != label]
    _check_varying_columns(table, varying, options)
    # The columns that --drop names must stay, or that option would fail to find them.
    removed = {*varying, *map(table.find, unused)} - set(map(table.find, options.drop or ()))
    kept = [position for position in range(len(table.header)) if position not in removed]
    return replace(
        table,
        header=[table.header[position] for position in kept],
        columns=[table.columns[position].take(first_rows) for position in kept],
        rows=table.rows[first_rows],
        splits=None if table.splits is None else table.splits[first_rows],
        index=kept.index(ids),
        votes=votes,
    )


def _check_varying_columns(table: Table, varying: list[int], options: DataSection) -> None:
    """Warn of the columns that vary within a sample, or refuse one that an option needs."""
    needed = [options.group, options.split, options.truth, *(options.keep or ())]
    for position in varying:
        if position in map(table.find, needed):
            name = table.header[position]
            raise InputError(f"In {table.path}, rows with the same id differ in {name!r}.")
    if varying:
        log.warning(
            "These columns of %s differ among the votes on a sample, so they are not features: %s.",
            table.path,
            listing(table.header[position] for position in varying),
        )


def _collect_votes(
    table: Table, samples: np.ndarray, ids: int, annotator: int, is_studio: bool
) -> pd.DataFrame:
    """Return a vote for each row that has a label. `samples` says which sample a row is about."""

    def cells(name: str) -> pd.Series:
        position = table.find(name)
        values = [""] * len(table) if position is None else table.strings(position)
        return pd.Series(values, dtype=object)

    labels, annotators = (
        read_label_column(table, table.require(table.label)),
        table.strings(annotator),
    )
    votes = pd.DataFrame({"row": samples, "annotator": annotators, "label": labels})
    if is_studio:
        is_final = cells("ground_truth").str.lower().isin(YES)
        votes = votes.assign(updated_at=cells("updated_at"), ground_truth=is_final)
    has_label = votes["label"] != ""
    for name, is_required in ((table.header[ids], True), (table.header[annotator], has_label)):
        is_missing = np.asarray(is_required & (cells(name) == ""))
        if is_missing.any():
            place = table.describe_row(int(is_missing.argmax()))
            raise InputError(f"In {table.path}, {place} has no {name}. Give it one.")
    return votes[has_label]


def _find_id_column(table: Table, annotator: int) -> int:
    """Return the one column that is named like an id, preferring those that repeat values."""
    named = [i for i, name in enumerate(table.header) if i != annotator and is_id_header(name)]
    candidates = [i for i in named if _factorize(table, i).max() < len(table) - 1] or named
    if len(candidates) == 1:
        return candidates[0]
    raise InputError(
        f"Cannot tell which votes of {table.path} are on the same sample. Name the column that "
        f"says so with --id. Its header has: {listing(table.header, 15)}."
    )


def _factorize(table: Table, position: int) -> np.ndarray:
    """Number the column's distinct cells in the order in which they first appear."""
    return table.text(position).dictionary_encode().indices.to_numpy().astype(int)
