"""Giving samples the labels of a separate file."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.arrays.variables import Variables
from sgr_cli.datasets.dataset import (
    Dataset,
    encode_groups,
    parse_splits,
    with_labels,
    with_origin,
    with_own_votes,
)
from sgr_cli.datasets.formats import Table, read_label_column, read_table
from sgr_cli.datasets.formats.arrow import make_column
from sgr_cli.datasets.join import (
    check_order_is_clear,
    could_be_names,
    find_key_column,
    match_by_name,
    match_by_order,
    unknown_samples_error,
)
from sgr_cli.datasets.labels import FIX_COLUMNS, NO, YES, clean_labels, label_array
from sgr_cli.datasets.labels.annotations import LABEL_COLUMN_HINT, one_row_per_sample
from sgr_cli.datasets.labels.parsing import label_file_path, read_label_file, select_vector
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.tables.roles import with_split_column

log = logging.getLogger(__name__)


def attach_labels(dataset: Dataset, options: DataSection) -> Dataset:
    """Return the data set with the file's labels, and without the samples that the file drops."""
    path = label_file_path(options)
    found = read_label_file(path, options, dataset)
    dataset = with_origin(dataset, files=[*dataset.origin.files, path])
    if not isinstance(found, Table):
        return _attach_vectors(dataset, found, options, path)
    if found.header[:2] == FIX_COLUMNS[:2] and set(found.header) <= set(FIX_COLUMNS):
        # In a file that `sgr fix` wrote, the columns are not named as in the source.
        options = options.model_copy(update={"label": None, "id": None})
    return _attach_table(dataset, found, options)


def attach_metadata(dataset: Dataset, files: list[Path], options: DataSection) -> Dataset:
    """Give images the labels of the tables beside them, as Hugging Face lays them out.

    Tables without labels, such as those of captions, leave the classes to the images' folders.
    """
    root, label = dataset.origin.files[0], options.label or "label"
    table = read_table(
        root, [label], parts=dict.fromkeys(files), optional=[label], encoding=options.encoding
    )
    dataset = with_origin(dataset, files=[*dataset.origin.files, *files])
    if table.find(label) is None:
        folders = {file.parent for file in files}
        if not options.label and folders.isdisjoint(image.parent for image in dataset.files):
            return dataset
        message = replace(table, path=files[0]).missing_column_message(label, LABEL_COLUMN_HINT)
        return with_origin(with_labels(dataset, np.array([])), why_unlabelled=message)
    if (position := table.find("file_name")) is not None:  # relative to the table's own folder
        paths = (table.row_folder(row) / x for row, x in enumerate(table.strings(position)))
        table.columns[position] = make_column([x.relative_to(root).as_posix() for x in paths])
        options = options.model_copy(update={"id": "file_name"})
    dataset = _attach_table(dataset, table, options)
    return with_origin(dataset, why_unlabelled="", holds_labels=False)


def _attach_vectors(
    dataset: Dataset, variables: Variables, options: DataSection, path: Path
) -> Dataset:
    """Attach labels that name no samples, and so go by order."""
    check_order_is_clear(dataset, path)
    if options.truth in variables and len(variables) > 1:
        truth = select_vector(variables, options.truth, path)
        dataset = replace(dataset, truth=_labels_in_order(truth, dataset, path))
        if not options.label:  # so that the labels are chosen among the other variables
            variables = {name: x for name, x in variables.items() if name != options.truth}
    for name, values in (
        (options.truth, dataset.truth),
        (options.group, dataset.groups),
        (options.split, dataset.splits),
    ):
        if name and values is None:
            raise InputError(f"Neither the data nor {path} has a column {name!r}.")
    labels = _labels_in_order(select_vector(variables, options.label, path), dataset, path)
    if dataset.files:
        _warn_of_order(dataset, path)
    return with_labels(dataset, labels)


def _labels_in_order(labels: np.ndarray, dataset: Dataset, path: Path) -> np.ndarray:
    """Return a label for each sample. Published noisy labels may cover the training set only."""
    is_train = np.zeros(0, bool) if dataset.splits is None else dataset.splits == "train"
    if 0 < len(labels) == is_train.sum() < len(dataset):
        log.info("%s labels the training samples. The others keep their labels.", path)
        own = clean_labels(dataset.target) if len(dataset.target) else np.full(len(dataset), "")
        rows = np.concatenate([np.flatnonzero(is_train), np.flatnonzero(~is_train)])
        return np.concatenate([clean_labels(labels), own[~is_train]])[np.argsort(rows)]
    is_one_longer = len(labels) == len(dataset) + 1
    hint = " If its first line is a header, give it as --label." if is_one_longer else ""
    return labels[match_by_order(len(labels), dataset, path, hint)]


def _attach_table(dataset: Dataset, table: Table, options: DataSection) -> Dataset:
    """Attach a table's labels and votes, and the other columns that the options name."""
    if options.annotator and dataset.origin.table is None:
        table.require(options.annotator)
    table, options = one_row_per_sample(table, options), with_split_column(options, table)
    label = table.require(options.label or table.label, LABEL_COLUMN_HINT)
    key = find_key_column(table, [label], dataset, options.id)
    if key is None:
        rows = _match_unnamed_rows(table, label, dataset)
    else:
        dataset, rows = _match_named_rows(table, key, dataset)

    def cells(position: int) -> np.ndarray:
        """Return the column's cell for each sample, with "" for a sample that has no row."""
        return label_array([*read_label_column(table, position), ""])[rows]

    dataset = with_labels(dataset, cells(label))
    if options.truth and dataset.truth is None:
        dataset.truth = cells(table.require(options.truth))
    if options.group and dataset.groups is None:
        dataset.groups = encode_groups(cells(table.require(options.group)))
    if options.split and (dataset.splits is None or table.find(options.split) is not None):
        dataset.splits = parse_splits(cells(table.require(options.split)), table.path)
    if table.votes is not None:
        sample_by_row = pd.Series(np.flatnonzero(rows >= 0), rows[rows >= 0])
        votes = table.votes[table.votes["row"].isin(sample_by_row.index)]
        dataset = with_own_votes(dataset, votes.assign(row=votes["row"].map(sample_by_row)))
    drop = table.find("drop")
    if drop is None or drop == label:
        return dataset
    return _remove_dropped(dataset, table, cells(drop), rows)


def _match_unnamed_rows(table: Table, label: int, dataset: Dataset) -> np.ndarray:
    """Match the rows by order, with a warning where the user may have expected otherwise."""
    rows = match_by_order(len(table), dataset, table.path)
    has_other_names = any(
        could_be_names(table, position) and table.strings(position) != dataset.names
        for position in range(len(table.header))
        if position != label and not table.is_nested(position)
    )
    if has_other_names:
        _warn_of_order(dataset, table.path, " To match by a column, use --id.")
    elif dataset.files:
        _warn_of_order(dataset, table.path)
    return rows


def _match_named_rows(table: Table, key: int, dataset: Dataset) -> tuple[Dataset, np.ndarray]:
    """Return the data set, and each sample's row of the table or -1, as the column `key` says.

    Samples without names of their own may take those of the table.
    """
    path, is_named, keys = table.path, dataset.origin.is_named, table.strings(key)
    samples, unknown = match_by_name(keys, dataset, path)
    is_found = samples >= 0
    names = pd.Index(
        np.where(is_found, np.array(dataset.names, object)[samples], np.array(keys, object))
    )
    if names.has_duplicates:
        row = int(names.duplicated().argmax())
        raise InputError(
            f"In {path}, {table.describe_row(row)} names the sample {names[row]!r} a second time. "
            "Keep one row for each sample or, if each row is a vote, add --annotator COLUMN."
        )
    if unknown:
        if not is_named and len(keys) == len(dataset):
            log.warning(
                "The samples have no names of their own, so they take those of %s, in its order.",
                path,
            )
            return with_origin(replace(dataset, names=keys), is_named=True), np.arange(len(keys))
        if not is_named or not is_found.any():
            raise unknown_samples_error(unknown, dataset, path)
        log.warning("Unused rows of %s, with no such sample: %s.", path, listing(unknown, 3))
    if not is_named and keys != dataset.names:
        log.warning(
            "The column %r of %s is taken for the samples' positions, counted from 0. If the "
            "labels are simply in the samples' order, give them alone, one on each line.",
            table.header[key],
            path,
        )
    rows = np.full(len(dataset), -1)
    rows[samples[is_found]] = np.flatnonzero(is_found)
    return dataset, rows


def _warn_of_order(dataset: Dataset, path: Path, hint: str = "") -> None:
    names = listing(dataset.names, 3)
    log.warning("%s names no samples, so it is matched in the order: %s.%s", path, names, hint)


def _remove_dropped(dataset: Dataset, table: Table, cells: np.ndarray, rows: np.ndarray) -> Dataset:
    """Remove the samples whose `cells` in the table's column `drop` say yes."""
    cells = np.char.lower(cells)
    is_invalid = ~np.isin(cells, [*YES, *NO])
    if is_invalid.any():
        sample = is_invalid.argmax()
        raise InputError(
            f"In {table.path}, {table.describe_row(rows[sample])} has {str(cells[sample])!r} "
            "under drop. Write True or False."
        )
    is_dropped = np.isin(cells, list(YES))
    if is_dropped.all():
        raise InputError(f"{table.path} drops every sample.")
    if not is_dropped.any():
        return dataset
    log.info("Leaving out the samples that %s drops: %d.", table.path, is_dropped.sum())
    names = {row: dataset.names[row] for row in np.flatnonzero(is_dropped).tolist()}
    return with_origin(dataset.subset(np.flatnonzero(~is_dropped)), dropped=names)
