"""A table as a data set: its columns get their roles, and the features among them their types."""

import logging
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
from sgr_cli.datasets.tables.ids import names_from
from sgr_cli.datasets.tables.image_columns import read_image_column
from sgr_cli.datasets.tables.numbers import read_numbers
from sgr_cli.datasets.tables.roles import Roles
from sgr_cli.datasets.tables.vectors import read_vectors

NAME_THE_LABEL = "Name the label column with --label or data.label."
log = logging.getLogger(__name__)


def open_table(path: Path, options: DataSection, labelled: bool, like: Dataset | None) -> Table:
    expected = [options.label or "label"]
    if like and like.roles and not labelled:
        expected = [name for name, role in like.roles.items() if role in (*FEATURE_ROLES, "image")]
    header = options.header is not False
    return read_table(
        path, expected, sheet=options.variable, encoding=options.encoding, header=header
    )


def dataset_of_table(
    table: Table,
    options: DataSection,
    labelled: bool = True,
    features: bool = True,
    like: Dataset | None = None,
) -> Dataset:
    """See `read_dataset`. The labels are left as they are written."""
    limits.check_limit("samples", len(table), limits.SAMPLES, "Use a subset.")
    like = like if like and like.roles else None
    if like:
        table, options = _in_line_with(like, table, options)
    _require_columns(table, options, labelled, like)
    roles = Roles(table, options)
    if like:
        roles.copy(like)
    else:
        roles.find()
    if features:
        for notice in roles.notices:
            log.warning("%s", notice)

    images = next((read_image_column(x, check=features) for x in roles.having("image")), None)
    content: Any = images
    if roles.having(*FEATURE_ROLES) or not images:
        content = _typed(roles, like) if features else pd.DataFrame(index=range(len(table)))
    ids = roles.naming_column()
    dataset = Dataset(
        content,
        np.array([]),
        names_from(ids) if ids else (),
        illustrations=None if content is images else images,
        files_read=[file for file in images.paths if isinstance(file, Path)] if images else [],
        skipped=roles.skipped,
        table=table,
        table_rows=np.arange(len(table)),
        roles={column.name: str(column.role) for column in roles.columns},
        label_column=table.find(options.label or table.label),
        id_column=ids.position if ids else None,
        notations={x.name: x.notation for x in roles.having("number", "date")},
        kept=[column.name for column in roles.kept],
    )
    if labelled and roles.having("label"):
        (label,) = roles.having("label")
        dataset.target, dataset.votes = label_array(label.strings()), table.votes
        dataset.joined = _has_several(label)
    if labelled and (truth := roles.named(options.truth)):
        dataset.truth = label_array(truth.strings())
    if not like and (group := roles.named(options.group)):
        dataset.groups = groups_of(group.strings())
    if not like and (split := roles.named(options.split)):
        dataset.splits = splits_of(split.strings(), table.path)
    return dataset


def _in_line_with(like: Dataset, table: Table, options: DataSection) -> tuple[Table, DataSection]:
    """A second table's labels are where the first one's are. Queries may lack that column."""
    if like.table is None or like.label_column is None:
        return table, options
    header = like.table.header
    if options.header is False and len(table.header) == len(header) - 1:
        names = [name for position, name in enumerate(header) if position != like.label_column]
        table = replace(table, header=names)
    return table, options.model_copy(update={"label": header[like.label_column]})


def _require_columns(
    table: Table, options: DataSection, labelled: bool, like: Dataset | None
) -> None:
    """A file of labels may hold some of them instead, and a second source may lack all others."""
    names: list[str | None] = [*(options.drop or ()), *(options.keep or ())]
    if not options.labels:
        names += [options.id, options.group, options.split]
    if labelled and not options.labels:
        table.require(options.label or table.label, NAME_THE_LABEL)
        names.append(options.truth)
    if like is None:
        for name in filter(None, names):
            table.require(name)


def _has_several(labels: Column) -> np.ndarray | None:
    """Which cells of a column of lists hold more than one label."""
    if not labels.is_nested:
        return None
    return pc.list_value_length(labels.stored).fill_null(0).to_numpy() > 1


def _typed(roles: Roles, like: Dataset | None) -> pd.DataFrame:
    table, columns = roles.table, roles.having(*FEATURE_ROLES)
    if not columns:
        raise InputError(f"{table.path} has no feature columns, only: {listing(table.header)}.")
    limits.check_data_size(len(table), len(columns))
    for column in columns:
        column.notation = like.notations.get(column.name) if like else None

    values: dict[str, Any] = read_numbers(roles.having("number")) | read_dates(roles.having("date"))
    for column in roles.having("vector"):
        width = len(like.content[column.name].iloc[0]) if like else None
        values[column.name] = read_vectors(column, width)
    values |= {column.name: column.categories() for column in roles.having("category")}
    values |= {column.name: column.prose() for column in roles.having("text")}
    order = like.roles if like else [column.name for column in columns]
    return pd.DataFrame({name: values[name] for name in order if name in values})
