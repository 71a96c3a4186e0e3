"""A table as a data set."""

import logging
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import FEATURE_ROLES, Dataset, groups_of, splits_of
from sgr_cli.datasets.formats import Table, read_table
from sgr_cli.datasets.labels import label_array
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.tables.columns import Column
from sgr_cli.datasets.tables.dates import read_dates
from sgr_cli.datasets.tables.ids import unique_names
from sgr_cli.datasets.tables.image_columns import read_image_column
from sgr_cli.datasets.tables.numbers import read_numbers
from sgr_cli.datasets.tables.roles import Roles, find_roles, naming_column, roles_like, stated_roles
from sgr_cli.datasets.tables.vectors import read_vectors

log = logging.getLogger(__name__)


def open_table(path: Path, options: DataSection, labelled: bool, like: Dataset | None) -> Table:
    expected = [options.label or "label"]
    if like and like.roles and not labelled:
        expected = [name for name, role in like.roles.items() if role in (*FEATURE_ROLES, "image")]
    return read_table(
        path,
        expected,
        sheet=options.variable,
        encoding=options.encoding,
        header=options.header is not False,
    )


def dataset_of_table(
    table: Table,
    options: DataSection,
    labelled: bool = True,
    features: bool = True,
    like: Dataset | None = None,
) -> Dataset:
    """See `read_dataset`. The labels are left as they are written."""
    like = like if like and like.roles else None
    if like:
        table, options = _in_line_with(like, table, options)
    columns = [
        Column(table, position, unicodedata.normalize("NFC", name) or f"column {position + 1}")
        for position, name in enumerate(table.header)
    ]
    stated = stated_roles(table, options, labelled, like)
    roles = (
        roles_like(columns, stated, like) if like else find_roles(columns, stated, bool(options.id))
    )
    for notice in roles.notices if features else ():
        log.warning("%s", notice)

    def cells(name: str | None) -> list[str] | None:
        position = table.find(name)
        return None if position is None else table.strings(position)

    label_column = table.find(options.label or table.label)
    labels, joined, votes = np.array([]), None, None
    if labelled and label_column is not None and not options.labels:
        labels, votes = label_array(table.strings(label_column)), table.votes
        joined = _has_several(table, label_column)
    truth = cells(options.truth) if labelled else None
    groups, splits = (None, None) if like else (cells(options.group), cells(options.split))
    id_column = naming_column(roles, options.id)
    names = list(map(str, range(len(table)))) if id_column is None else _names(columns[id_column])
    images = next((read_image_column(x, check=features) for x in roles.having("image")), None)
    content: Any
    notations: dict[str, Any]
    if images and not roles.having(*FEATURE_ROLES):
        content, notations = images, {}
    elif features:
        content, notations = _typed(roles, like)
    else:
        content, notations = pd.DataFrame(index=range(len(table))), {}
    return Dataset(
        content,
        labels,
        names,
        truth=None if truth is None else label_array(truth),
        joined=joined,
        groups=None if groups is None else groups_of(groups),
        splits=None if splits is None else splits_of(splits, table.path),
        votes=votes,
        is_named=id_column is not None,
        illustrations=None if content is images else images,
        files_read=[file for file in images.paths if isinstance(file, Path)] if images else [],
        skipped=roles.skipped,
        table=table,
        table_rows=np.arange(len(table)),
        roles={column.name: roles.of[column.position] for column in columns},
        label_column=label_column,
        id_column=id_column,
        notations=notations,
        kept=[columns[position].name for position, role in stated.items() if role == "kept"],
    )


def _in_line_with(like: Dataset, table: Table, options: DataSection) -> tuple[Table, DataSection]:
    """A second table's labels are where the first one's are. Queries may lack that column."""
    if like.table is None or like.label_column is None:
        return table, options
    header = like.table.header
    if options.header is False and len(table.header) == len(header) - 1:
        names = [name for position, name in enumerate(header) if position != like.label_column]
        table = replace(table, header=names)
    return table, options.model_copy(update={"label": header[like.label_column]})


def _names(column: Column) -> list[str]:
    ids = column.table.strings(column.position)
    names = unique_names(ids)
    if names != ids:
        first = next(name for name, own in zip(names, ids, strict=True) if name != own)
        log.warning(
            "Some ids in the column %r of %s are blank or repeated, so those samples are named "
            "with their row, as in %r.",
            column.name,
            column.table.path,
            first[:80],
        )
    return names


def _has_several(table: Table, position: int) -> np.ndarray | None:
    """Which cells of a column of lists hold more than one label."""
    if not table.is_nested(position):
        return None
    return pc.list_value_length(table.columns[position]).fill_null(0).to_numpy() > 1


def _typed(roles: Roles, like: Dataset | None) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The features, and how the numbers and dates among them were written."""
    table = roles.columns[0].table
    columns = roles.having(*FEATURE_ROLES)
    if not columns:
        raise InputError(f"{table.path} has no feature columns, only: {listing(table.header)}.")
    limits.check_data_size(len(table), len(columns))

    def known(role: str) -> dict[str, Any]:
        notations = like.notations if like else {}
        return {x.name: notations[x.name] for x in roles.having(role) if x.name in notations}

    read: dict[str, tuple[Any, Any]] = read_numbers(roles.having("number"), known("number"))
    read |= read_dates(roles.having("date"), known("date"))
    values = {name: cells for name, (cells, _) in read.items()}
    for column in roles.having("vector"):
        width = len(like.content[column.name].iloc[0]) if like else None
        values[column.name] = read_vectors(column, width)
    values |= {column.name: column.categories() for column in roles.having("category")}
    values |= {column.name: column.prose() for column in roles.having("text")}
    order = like.roles if like else [column.name for column in columns]
    samples = pd.DataFrame({name: values[name] for name in order if name in values})
    return samples, {name: notation for name, (_, notation) in read.items()}
