"""A table as a data set: the role of each column, and the names of the rows."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.cells import Table, cells_of, key, read_cells
from sgr_cli.datasets.columns import Column, read_dates, read_numbers
from sgr_cli.datasets.dataset import FEATURE_ROLES, Dataset, ReadOptions
from sgr_cli.datasets.labels import label_array

NAME_THE_LABEL = "Name the label column with --label or data.label."
_NO_HEADER = re.compile(r"(unnamed: \d+)?")  # what pandas and R leave above row numbers
log = logging.getLogger(__name__)


def read_table(path: Path, options: ReadOptions) -> Dataset:
    if options.like is not None and options.like.is_table:
        expected = list(options.like.samples)
    else:
        expected = [options.label or "label"]
    return _as_dataset(read_cells(path, expected, options.variable), options)


def dataset_of(frame: pd.DataFrame) -> Dataset:
    """A caller's DataFrame as unlabelled samples, typed as a file would be."""
    categorical = np.flatnonzero([dtype == "category" for dtype in frame.dtypes]).tolist()
    return _as_dataset(cells_of(frame), ReadOptions(labelled=False), categorical)


def _as_dataset(table: Table, options: ReadOptions, categorical: Iterable[int] = ()) -> Dataset:
    path = table.path
    names: list[str] = []

    def locate(row: int) -> str:
        return f"Sample {names[row][:80] if names else row} ({table.place(row)}) of {path}"

    columns = [Column(table, position, locate) for position in range(len(table.header))]
    like = options.like if options.like and options.like.is_table else None
    roles = dict.fromkeys(categorical, "category") | _given_roles(table, options)
    skipped = _settle_unnamed(columns, roles, path)
    stated = set(roles)
    if like:
        _take_roles(columns, roles, like, path)
    else:
        skipped += _guess_roles(columns, roles, options, path)
    ids = [column for column in columns if roles[column.position] == "id"]
    id_column = _naming_column(table, ids, options)
    if id_column is not None:
        names += [name or str(row) for row, name in enumerate(table.strings(id_column))]
        if options.labelled and len(set(names)) < len(names):
            log.warning(
                "Several rows of %s are named %r, so a verdict cannot tell them apart. To name "
                "the samples by their row, leave out the column %r with --drop.",
                *(path, Counter(names).most_common(1)[0][0], table.header[id_column]),
            )

    features = [column for column in columns if roles[column.position] in FEATURE_ROLES]
    if not features:
        raise InputError(f"{path} has no feature columns, only: {listing(table.header)}.")
    limits.check_data_size(len(table.rows), len(features))
    values, day_first = _values(features, roles, like.day_first if like else {})
    if like:
        found = {key(column.name): values[column.position] for column in features}
        samples = {name: found[key(name)] for name in like.samples if key(name) in found}
    else:
        samples = {column.name: values[column.position] for column in features}

    label = table.find(options.label or "label") if options.reads_labels else None
    truth = table.find(options.truth) if options.labelled else None
    dataset = Dataset(
        pd.DataFrame(samples),
        np.array([]) if label is None else label_array(table.strings(label)),
        names,
        {
            column.name or f"column {column.position + 1}": roles[column.position]
            for column in columns
        },
        truth=None if truth is None else label_array(table.strings(truth)),
        skipped=skipped,
        day_first=day_first,
    )
    # `data` has always held every column of numbers, and programs count on their positions.
    guessed = [x for x in ids if x.position not in stated and x.plain_numbers is not None]
    numbers = {i: x for i, x in values.items() if roles[i] == "number"}
    if guessed and not like:
        numbers |= {column.position: column.plain_numbers for column in guessed}
        dataset.data = np.column_stack([numbers[position] for position in sorted(numbers)])
    if not like:
        dataset.columns = [key(table.header[position]) for position in sorted(numbers)]
    return dataset


def _given_roles(table: Table, options: ReadOptions) -> dict[int, str]:
    """The roles that the options state, by position. Queries may lack any of these columns."""
    label = options.label or "label"
    if options.reads_labels:
        table.require(label, NAME_THE_LABEL)
    if options.labelled:
        may_be_apart = [] if options.labels else [options.id, options.truth]
        for name in filter(None, [*options.drop, *may_be_apart]):
            table.require(name)
        named = [key(name) for name in (*options.drop, options.id) if name]
        if options.reads_labels and key(label) in named:
            raise InputError(f"The column {label!r} holds the labels, so it can be no id or drop.")
    stated = [
        ("id", "id"),
        *((name, "dropped") for name in (*options.drop, options.truth)),
        ("label" if options.labels else None, "dropped"),
        (options.id, "id"),
        (label, "label" if options.reads_labels else "dropped"),
    ]
    return {at: role for name, role in stated if (at := table.find(name)) is not None}


def _settle_unnamed(columns: list[Column], roles: dict[int, str], path: Path) -> list[str]:
    """In front, a column without a name is an index. Returns a note on each that is left out."""
    skipped, is_in_front = [], True
    for column in columns:
        is_unnamed = bool(_NO_HEADER.fullmatch(key(column.name)))
        is_in_front &= is_unnamed
        if not is_unnamed or column.position in roles:
            continue
        role, number = column.guess_role(), column.position + 1
        if role == "number" and not is_in_front:
            raise InputError(f"Column {number} of {path} has no name. Give it one.")
        roles[column.position] = "id" if is_in_front and column.is_unique() else "dropped"
        if roles[column.position] == "id":
            log.warning("Column %d of %s is an index, so it is no feature.", number, path)
        elif role != "dropped":
            skipped.append(f"column {number}, which has no name")
    return skipped


def _guess_roles(
    columns: list[Column], roles: dict[int, str], options: ReadOptions, path: Path
) -> list[str]:
    """Give the other columns their roles. Returns a note on each that is left out."""
    columns = [column for column in columns if column.position not in roles]
    roles |= {column.position: column.guess_role() for column in columns}
    filled = [column for column in columns if roles[column.position] != "dropped"]
    ids = [column for column in filled if column.is_id_by_header()]
    if not options.id:
        ids += [x for x in filled if x not in ids and x.is_id_by_content(roles[x.position])]
    if ids and len(ids) == len(filled):  # as in a list of web addresses
        kept = min(ids, key=Column.is_id_by_header)
        ids.remove(kept)
        log.warning("The column %r looks like an id, but %s has no other feature.", kept.name, path)
    for column in ids:
        roles[column.position] = "id"
        log.warning(
            "The column %r of %s only numbers or names the rows, so it is no feature.",
            *(column.name, path),
        )
    for column in filled:
        role = roles[column.position]
        if role == "number" and column.counts_rows():
            log.warning(
                "The column %r counts up by one, and is used as a feature. If it only numbers "
                "the rows, name it with --id.",
                column.name,
            )
        elif role in ("category", "text") and (cell := column.number_among_codes()):
            log.warning(
                "The column %r holds numbers and also cells such as %r, so it is read as %s.",
                *(column.name, cell[:40], "text" if role == "text" else "categories"),
            )
    return [f"column {x.name!r}, which is empty" for x in columns if roles[x.position] == "dropped"]


def _take_roles(columns: list[Column], roles: dict[int, str], like: Dataset, path: Path) -> None:
    known = {key(name): role for name, role in like.roles.items()}
    present = {key(column.name) for column in columns}
    needed = [name for name, role in like.roles.items() if role == "number"]
    if missing := [name for name in needed if key(name) not in present]:
        raise InputError(f"{path} lacks columns of the training table: {listing(missing)}.")
    others = [column for column in columns if column.position not in roles]
    for column in others:
        role = known.get(key(column.name)) or ("id" if column.is_id_by_header() else "dropped")
        roles[column.position] = "dropped" if role == "label" else role
    unknown = [x for x in others if key(x.name) not in known and roles[x.position] == "dropped"]
    if unknown:
        log.warning("Not in the training table, so unused: %s.", listing(x.name for x in unknown))


def _naming_column(table: Table, ids: list[Column], options: ReadOptions) -> int | None:
    """The stated id column, or else the first that tells all rows apart, with a header if any."""
    stated = (table.find(options.id), table.find("id"))
    usable = [column for column in ids if column.position in stated or column.is_unique()]
    usable.sort(key=lambda x: (*(x.position != at for at in stated), not x.is_id_by_header()))
    return usable[0].position if usable else None


def _values(
    features: list[Column], roles: dict[int, str], day_first: dict[str, bool]
) -> tuple[dict[int, Any], dict[str, bool]]:
    def of_role(role: str) -> list[Column]:
        return [column for column in features if roles[column.position] == role]

    dates, day_first = read_dates(of_role("date"), day_first)
    values = [
        *read_numbers(of_role("number")),
        *map(Column.categories, of_role("category")),
        *dates,
        *map(Column.prose, of_role("text")),
    ]
    positions = [column.position for role in FEATURE_ROLES for column in of_role(role)]
    return dict(zip(positions, values, strict=True)), day_first
