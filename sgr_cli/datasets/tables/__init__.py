"""From a `Table` of cells to a `Dataset`.

`roles` decides what each column is for, with the help of `columns` (which infers types), `ids`,
`vectors` and `image_columns`. `TableSource` then collects the labels and parses the features, with
the help of `numbers` and `dates`.
"""

import logging
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import (
    FEATURE_ROLES,
    Dataset,
    encode_groups,
    parse_splits,
    with_origin,
    with_own_votes,
)
from sgr_cli.datasets.formats import Table, read_label_column, read_table
from sgr_cli.datasets.labels import BLANKS, label_array
from sgr_cli.datasets.labels.annotations import LABEL_COLUMN_HINT, one_row_per_sample
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.origin import Origin, Schema
from sgr_cli.datasets.parts import SourceFiles
from sgr_cli.datasets.tables.columns import Column, mask_blanks
from sgr_cli.datasets.tables.dates import parse_dates
from sgr_cli.datasets.tables.ids import sample_names
from sgr_cli.datasets.tables.image_columns import check_images_exist, image_files
from sgr_cli.datasets.tables.numbers import parse_numbers
from sgr_cli.datasets.tables.roles import LABEL_HAS_OTHER_ROLE, apply_roles, fit_roles
from sgr_cli.datasets.tables.vectors import list_lengths, parse_vectors

log = logging.getLogger(__name__)


class TableSource:
    """A table whose columns have their roles: those of `schema` or, if it is empty, fitted ones."""

    def __init__(self, table: Table, options: DataSection, schema: Schema) -> None:
        limits.check_limit("samples", len(table), limits.SAMPLES, "Use a subset.")
        if schema.roles:
            self.roles = apply_roles(table, options, schema)
        else:
            self.roles = fit_roles(table, options)
        self._column_order = list(schema.roles) or [column.name for column in self.roles.columns]

    def without_features(self) -> Dataset:
        """Return the samples' names, raw labels, groups, splits and images. No cell is parsed."""
        roles, table, options = self.roles, self.roles.table, self.roles.options
        ids = roles.id_column()
        origin = Origin(
            files=table.files,
            skipped=roles.skipped,
            table=table,
            rows=np.arange(len(table)),
            label_column=roles.label.position if roles.label else None,
            id_column=ids.position if ids else None,
            schema=roles.schema(),
        )
        names = sample_names(ids) if ids else ()
        no_features = pd.DataFrame(index=range(len(table)))
        dataset = Dataset(no_features, np.array([]), names, splits=table.splits, origin=origin)
        dataset = self._add_labels(self._add_images(dataset))
        if truth := roles.named(options.truth):
            dataset.truth = label_array(truth.strings())
        if group := roles.named(options.group):
            dataset.groups = encode_groups(group.strings())
        if split := roles.named(options.split):
            dataset.splits = parse_splits(split.strings(), table.path)
        return dataset

    def with_features(self) -> Dataset:
        """Return the whole data set, whose content is its images or else a typed DataFrame."""
        for warning in self.roles.warnings:
            log.warning("%s", warning)
        dataset = self.without_features()
        for column in self.roles.having("image"):
            check_images_exist(column, dataset.origin.illustrations or dataset.content)
        if dataset.files:
            return dataset
        dataset = replace(dataset, content=self._parse_features())
        return with_origin(dataset, schema=self.roles.schema())  # parsing has set the notations

    def _add_images(self, dataset: Dataset) -> Dataset:
        """Add the column of images, if any: as the content or, beside features, to be shown."""
        if not (columns := self.roles.having("image")):
            return dataset
        images = image_files(columns[0])
        paths = [path for path in images.paths if isinstance(path, Path)]
        dataset = with_origin(dataset, files=[*dataset.origin.files, *paths])
        if self.roles.having(*FEATURE_ROLES):
            return with_origin(dataset, illustrations=images)
        return replace(dataset, content=images)

    def _add_labels(self, dataset: Dataset) -> Dataset:
        """Add the column of labels or, if there is none, the error for whoever needs labels."""
        table, column = self.roles.table, self.roles.label
        name = self.roles.options.label or table.label
        if column is None:
            return with_origin(
                dataset, why_unlabelled=table.missing_column_message(name, LABEL_COLUMN_HINT)
            )
        if column.role != "label":
            return with_origin(dataset, why_unlabelled=LABEL_HAS_OTHER_ROLE.format(name))
        dataset.target = label_array(read_label_column(table, column.position))
        if column.is_nested:
            dataset.multilabel = list_lengths(column.stored) > 1
        return with_origin(with_own_votes(dataset, table.votes), holds_labels=True)

    def _parse_features(self) -> pd.DataFrame:
        table, having = self.roles.table, self.roles.having
        if not (columns := having(*FEATURE_ROLES)):
            raise InputError(f"{table.path} has no feature columns, only: {listing(table.header)}.")
        limits.check_data_size(len(table), len(columns))
        values: dict[str, Any] = parse_numbers(having("number")) | parse_dates(having("date"))
        values |= {column.name: parse_vectors(column) for column in having("vector")}
        values |= {column.name: _parse_categories(column) for column in having("category")}
        values |= {column.name: _parse_text(column) for column in having("text")}
        return pd.DataFrame({name: values[name] for name in self._column_order if name in values})


def open_table(found: SourceFiles, options: DataSection, schema: Schema) -> TableSource:
    """Read the table in a file, or in the parts of a folder, and give its columns their roles."""
    features = [name for name, role in schema.roles.items() if role in (*FEATURE_ROLES, "image")]
    table = read_table(
        found.path,
        [options.label or "label", *features],
        parts=found.parts,
        optional=[options.label, options.truth],
        sheet=options.variable,
        encoding=options.encoding,
        header=options.header is not False,
    )
    if options.annotator and not options.labels and not schema.roles:
        table.require(options.annotator)
    source = TableSource(one_row_per_sample(table, options), options, schema)
    source.roles.skipped += found.skipped
    return source


def _parse_categories(column: Column) -> pd.Categorical:
    """Return the cells as levels, which ignore letter case and spacing, and set the notation.

    A level is spelt as in the training table, or else as it most often is in this one.
    """
    codes, values = np.asarray(column.encoded.indices), column.encoded.dictionary.to_pylist()
    spellings = column.notation = {"true": "True", "false": "False"} | (column.notation or {})
    levels: list[str | None] = [None] * len(values)
    for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
        if values[code] not in BLANKS:
            name = " ".join(unicodedata.normalize("NFC", values[code]).split())
            levels[code] = spellings.setdefault(name.casefold(), name)
    return pd.Categorical(levels).take(codes)


def _parse_text(column: Column) -> Any:
    blanks = pa.array(BLANKS, pa.large_string())
    return pd.array(mask_blanks(column.text, blanks), dtype="string[pyarrow]")
