"""Which row of a file of labels belongs to which sample: by name, or else by order."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.shell import command_line
from sgr_cli.datasets.dataset import Dataset, with_origin
from sgr_cli.datasets.formats import Table, key
from sgr_cli.datasets.images.layouts import IMAGE_ENDING
from sgr_cli.datasets.names import AmbiguousName, NameFinder, sample_finder
from sgr_cli.datasets.tables.ids import is_id_header

log = logging.getLogger(__name__)


def match_rows(
    table: Table, label: int, dataset: Dataset, stated_id: str | None
) -> tuple[Dataset, np.ndarray]:
    """The data set, perhaps with the table's names, and each sample's row of the table or -1."""
    finder = sample_finder(dataset)
    varied = [at for at in range(len(table.header)) if at != label and _is_varied(table, at)]
    if stated_id and (table.find(stated_id) is not None or not dataset.is_named):
        position: int | None = table.require(stated_id)
    else:
        position = _key_column(table, label, varied, dataset, finder)
    if not dataset.is_named and len(table) == len(dataset):
        ids = [at for at in varied if is_id_header(table.header[at])]
        _refuse_shuffled_count(table, ids if position is None else [position])
    if position is None:
        _refuse_other_order(table, varied, dataset)
        has_others = any(table.strings(at) != list(dataset.names) for at in varied)
        return dataset, rows_in_order(len(table), dataset, table.path, has_others)

    keys = table.strings(position)
    if keys == list(dataset.names):
        return dataset, np.arange(len(dataset))
    samples = _samples_named(table, keys, finder)
    found = samples >= 0
    unknown = [keys[row] for row in np.flatnonzero(~found)]
    if unknown and not dataset.is_named and len(keys) == len(dataset):
        log.warning(
            "The samples have no names of their own, so they take those of %s, in its order.",
            table.path,
        )
        return with_origin(replace(dataset, names=keys), is_named=True), np.arange(len(dataset))
    if unknown and not (dataset.is_named and found.any()):
        raise InputError(
            f"{table.path} names samples that the data does not have: {listing(unknown, 3)}. "
            f"Its samples are named {listing(dataset.names, 3)}."
        )
    if unknown:
        log.warning("Unused rows of %s, with no such sample: %s.", table.path, listing(unknown, 3))
    if not dataset.is_named:
        log.warning(
            "The column %r of %s is taken for the samples' positions, counted from 0. If the "
            "labels are simply in the samples' order, give them alone, one on each line.",
            table.header[position],
            table.path,
        )
    rows = np.full(len(dataset), -1)
    rows[samples[found]] = np.flatnonzero(found)
    return dataset, rows


def rows_in_order(count: int, dataset: Dataset, path: Path, has_others: bool = False) -> np.ndarray:
    """The rows of labels that name no samples. `has_others`: the file has further columns."""
    if count != len(dataset):
        message = (
            f"{path} has {count:,} labels for {len(dataset):,} samples. Give one for each, in "
            "their order, or a table with the columns sample and label."
        )
        if count == len(dataset) + 1:
            message += " If its first line is a header, give it as --label."
        raise InputError(message)
    if dataset.files or has_others:
        log.warning(
            "%s names no samples, so it is matched in the order: %s.%s",
            path,
            listing(dataset.names, 3),
            " To match by a column, use --id." if has_others else "",
        )
    return np.arange(count)


def _samples_named(table: Table, keys: list[str], finder: NameFinder) -> np.ndarray:
    """The sample that each row names, or -1."""
    try:
        samples = finder.find_all(keys)
    except AmbiguousName as error:
        place = table.place(keys.index(error.cell)).capitalize()
        raise InputError(f"{place} of {table.path}: {error}") from None
    pairs = zip(keys, samples.tolist(), strict=True)
    names = pd.Index([name if sample < 0 else finder.names[sample] for name, sample in pairs])
    if names.has_duplicates:
        row = int(names.duplicated().argmax())
        raise InputError(
            f"{table.place(row).capitalize()} of {table.path} names the sample {names[row]!r} a "
            "second time. Keep one row for each sample."
        )
    return samples


def _key_column(
    table: Table, label: int, varied: list[int], dataset: Dataset, finder: NameFinder
) -> int | None:
    """The column that names the samples: of the likely ones, that which names most."""

    def count_hits(position: int) -> int:
        try:
            return int((finder.find_all(table.strings(position)) >= 0).sum())
        except AmbiguousName:  # It names samples, though not well enough.
            return len(table)

    others = [at for at in range(len(table.header)) if at != label and not table.is_nested(at)]
    own = {key(name) for name, role in dataset.roles.items() if role == "id"}
    named = [at for name in ("sample", "id") for at in others if at == table.find(name)]
    named += [at for at in others if key(table.header[at] or "column 1") in own]
    ids = [at for at in others if is_id_header(table.header[at])]
    distinct = [at for at in ids if len(table.text(at).unique()) == len(table)]
    if not dataset.is_named:
        positions = (at for at in distinct if count_hits(at) == len(table))
        return named[0] if named else next(positions, None)
    named += distinct
    others = [at for at in [*ids, *varied] if table.header[at]]
    hits = {at: count_hits(at) for at in {*named, *others}}
    # Any column may hold the names of image files. Among a table's ids, numbers match by chance.
    likely = [at for at in others if hits[at] >= (1 if dataset.files else len(table))]
    files = [at for at in likely if IMAGE_ENDING.search(table.text(at)[0].as_py())]
    return max(files or named + likely, key=hits.__getitem__, default=None)


def _is_varied(table: Table, position: int) -> bool:
    """Whether the column's values differ enough to be names."""
    column = table.columns[position]
    is_plain = pa.types.is_large_string(column.type) or pa.types.is_integer(column.type)
    return is_plain and len(column.unique()) > 0.9 * len(column)


def _refuse_shuffled_count(table: Table, ids: list[int]) -> None:
    """The numbers 1 to N may count the samples, or be names that were shuffled along with them."""
    count = np.arange(1, len(table) + 1)
    for position in ids:
        numbers = pd.to_numeric(pd.Series(table.strings(position)), errors="coerce").to_numpy()
        if (np.sort(numbers) == count).all() and (numbers != count).any():
            raise InputError(
                f"The column {table.header[position]!r} of {table.path} has the numbers 1 to "
                f"{len(table):,}, shuffled. If 1 is the first sample, sort the file by it. If the "
                "rows are in the samples' order, give the labels alone, one on each line."
            )


def _refuse_other_order(table: Table, varied: list[int], dataset: Dataset) -> None:
    """A column that both tables have shows whether they are in the same order."""
    if dataset.table is None:
        return
    for position in varied:
        name = table.header[position]
        shared = dataset.table.find(name)
        if shared is None or dataset.table.is_nested(shared):
            continue
        own, theirs = dataset.table.strings(shared), table.strings(position)
        if len(set(own) & set(theirs)) > sum(map(str.__eq__, own, theirs)):
            raise InputError(
                f"{table.path} has the column {name!r} in another order than the samples. "
                f"To match the two by it, add --id {command_line(name)}."
            )
