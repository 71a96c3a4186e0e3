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
from sgr_cli.datasets.dataset import (
    FEATURE_ROLES,
    Dataset,
    encode_groups,
    parse_splits,
    with_own_votes,
)
from sgr_cli.datasets.formats import Table, read_label_column, read_table
from sgr_cli.datasets.labels import label_array
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.origin import Origin, Schema
from sgr_cli.datasets.tables.annotations import NAME_THE_LABEL, by_sample
from sgr_cli.datasets.tables.columns import Column
from sgr_cli.datasets.tables.dates import read_dates
from sgr_cli.datasets.tables.ids import names_from
from sgr_cli.datasets.tables.image_columns import check_files, images_in
from sgr_cli.datasets.tables.numbers import read_numbers
from sgr_cli.datasets.tables.roles import Roles
from sgr_cli.datasets.tables.vectors import read_vectors

log = logging.getLogger(__name__)


def open_table(
    path: Path, parts: dict[Path, str | None], options: DataSection, schema: Schema
) -> Table:
    """The table in a file, or in the `parts` of a folder, with a row for each sample."""
    features = [name for name, role in schema.roles.items() if role in (*FEATURE_ROLES, "image")]
    table = read_table(
        path,
        [options.label or "label", *features],
        parts=parts,
        optional=[options.label, options.truth],
        sheet=options.variable,
        encoding=options.encoding,
        header=options.header is not False,
    )
    if options.annotator and not options.labels and not schema.roles:
        table.require(options.annotator)
    return by_sample(table, options)


class TableSource:
    """A table whose columns have their roles: as in a schema or, if that is empty, as fitted."""

    def __init__(self, table: Table, options: DataSection, schema: Schema) -> None:
        limits.check_limit("samples", len(table), limits.SAMPLES, "Use a subset.")
        self.roles = Roles(table, options, schema)
        self.table, self.options = self.roles.table, self.roles.options

    def untyped(self) -> Dataset:
        """The samples with their labels as written, and with no features but for images."""
        table, roles = self.table, self.roles
        images = next(map(images_in, roles.having("image")), None)
        shows_images = images and roles.having(*FEATURE_ROLES)
        ids = roles.naming_column()
        label = self.options.label or table.label
        files = [x for x in images.paths if isinstance(x, Path)] if images else []
        why_unlabelled = table.missing_column_message(label, NAME_THE_LABEL)
        if roles.named(label):
            why_unlabelled = f"The column {label!r} holds the labels, so it can have no other role."
        origin = Origin(
            files=[*table.files, *files],
            skipped=roles.skipped,
            why_unlabelled="" if roles.having("label") else why_unlabelled,
            holds_labels=bool(roles.having("label")),
            table=table,
            rows=np.arange(len(table)),
            label_column=table.find(label),
            id_column=ids.position if ids else None,
            schema=roles.schema(),
            illustrations=images if shows_images else None,
        )
        content = images if images and not shows_images else pd.DataFrame(index=range(len(table)))
        names = names_from(ids) if ids else ()
        dataset = Dataset(content, np.array([]), names, splits=table.splits, origin=origin)
        for column in roles.having("label"):
            dataset.target = label_array(read_label_column(table, column.position))
            dataset = with_own_votes(replace(dataset, multilabel=_has_several(column)), table.votes)
        if truth := roles.named(self.options.truth):
            dataset.truth = label_array(truth.strings())
        if group := roles.named(self.options.group):
            dataset.groups = encode_groups(group.strings())
        if split := roles.named(self.options.split):
            dataset.splits = parse_splits(split.strings(), table.path)
        return dataset

    def typed(self) -> Dataset:
        """The samples with their features."""
        for notice in self.roles.notices:
            log.warning("%s", notice)
        dataset = self.untyped()
        for column in self.roles.having("image"):
            check_files(column, dataset.origin.illustrations or dataset.content)
        if dataset.files:
            return dataset
        content = self._features()
        origin = replace(dataset.origin, schema=self.roles.schema())  # now with the notations
        return replace(dataset, content=content, origin=origin)

    def _features(self) -> pd.DataFrame:
        table, having = self.table, self.roles.having
        if not (columns := having(*FEATURE_ROLES)):
            raise InputError(f"{table.path} has no feature columns, only: {listing(table.header)}.")
        limits.check_data_size(len(table), len(columns))
        values: dict[str, Any] = read_numbers(having("number")) | read_dates(having("date"))
        values |= {column.name: read_vectors(column) for column in having("vector")}
        values |= {column.name: column.categories() for column in having("category")}
        values |= {column.name: column.prose() for column in having("text")}
        return pd.DataFrame({name: values[name] for name in self.roles.order if name in values})


def _has_several(labels: Column) -> np.ndarray:
    """Which cells of a column of lists hold more than one label."""
    if not labels.is_nested:
        return np.zeros(len(labels.stored), bool)
    return pc.list_value_length(labels.stored).fill_null(0).to_numpy() > 1
