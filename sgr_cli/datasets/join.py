"""The one join: which sample each row of labels, votes or probabilities is about.

A row names its sample by a key, such as an id or a path. Without keys, rows go by their order.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.escaping import command_line
from sgr_cli.datasets.conventions import column_key, is_id_header
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.file_types import IMAGE_EXTENSION
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.names import AmbiguousName, sample_finder


def match_by_name(
    keys: Sequence[str], dataset: Dataset, what: object
) -> tuple[np.ndarray, list[str]]:
    """The sample that each key names or -1, and the keys that name none, not even one left out."""
    if keys == dataset.names:
        return np.arange(len(dataset)), []
    try:
        samples = sample_finder(dataset).find_all(keys)
    except AmbiguousName as error:
        raise InputError(f"In {what}: {error}") from None
    left_out = {*dataset.origin.skipped, *dataset.origin.dropped.values()}
    return samples, [
        keys[row] for row in np.flatnonzero(samples < 0).tolist() if keys[row] not in left_out
    ]


def unknown_samples_error(keys: list[str], dataset: Dataset, what: object) -> InputError:
    return InputError(
        f"Unknown samples in {what}: {listing(map(repr, keys), 5)}. The samples have names such "
        f"as {listing(map(repr, dataset.names[:2]))}."
    )


def match_by_order(count: int, dataset: Dataset, what: object, hint: str = "") -> np.ndarray:
    if count != len(dataset):
        raise InputError(
            f"There are {len(dataset):,} samples, but {count:,} rows in {what}. Give it a row for "
            f"each, in their order, or a column `sample` that names them.{hint}"
        )
    return np.arange(count)


def check_one_order(dataset: Dataset, what: object) -> None:
    """Refuse a file without names for images that programs list in different orders."""
    names = list(dataset.names) if dataset.files and dataset.origin.table is None else []
    for natural, plain in zip(names, sorted(names), strict=True):
        if natural != plain:
            raise InputError(
                f"{what} names no samples, and their order is ambiguous: some programs put "
                f"{natural} before {plain}, and others after it. Begin each line with its path."
            )


def find_key_column(
    table: Table, values: Collection[int], dataset: Dataset, stated: str | None = None
) -> int | None:
    """The column that names the samples. None where the rows go by order, as far as can be seen.

    `values` are the columns that are known to hold something else.
    """
    others = [at for at in range(len(table.header)) if at not in values and not table.is_nested(at)]
    varied = [at for at in others if _is_varied(table, at)]
    position = table.find(stated)
    if stated and not dataset.origin.is_named:
        position = table.require(stated)
    elif position is None:
        position = _likeliest_key(table, others, varied, dataset)
    if not dataset.origin.is_named and len(table) == len(dataset):
        ids = [at for at in varied if is_id_header(table.header[at])]
        _refuse_shuffled_count(table, ids if position is None else [position])
    if position is None:
        _refuse_other_order(table, varied, dataset)
        check_one_order(dataset, table.path)
    return position


def _likeliest_key(
    table: Table, others: list[int], varied: list[int], dataset: Dataset
) -> int | None:
    """The column `sample`, or else, of the likely ones, that which names most samples."""
    if (position := table.find("sample")) in others:
        return position
    finder = sample_finder(dataset)

    def count_hits(position: int) -> int:
        try:
            return int((finder.find_all(table.strings(position)) >= 0).sum())
        except AmbiguousName:  # It names samples, though not well enough.
            return len(table)

    own = {column_key(name) for name, role in dataset.roles.items() if role == "id"}
    named = [at for at in others if at in (table.find("id"), table.index)]
    named += [at for at in others if column_key(table.header[at] or "column 1") in own]
    ids = [at for at in others if is_id_header(table.header[at])]
    distinct = [at for at in ids if len(table.text(at).unique()) == len(table)]
    if not dataset.origin.is_named:
        positions = (at for at in distinct if count_hits(at) == len(table))
        return named[0] if named else next(positions, None)
    named += distinct
    others = [at for at in [*ids, *varied] if table.header[at]]
    hits = {at: count_hits(at) for at in {*named, *others}}
    # Any column may hold the names of image files. Among a table's ids, numbers match by chance.
    likely = [at for at in others if hits[at] >= (1 if dataset.files else len(table))]
    files = [at for at in likely if IMAGE_EXTENSION.search(table.text(at)[0].as_py())]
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
    if dataset.origin.table is None:
        return
    for position in varied:
        name = table.header[position]
        shared = dataset.origin.table.find(name)
        if shared is None or dataset.origin.table.is_nested(shared):
            continue
        own, theirs = dataset.origin.table.strings(shared), table.strings(position)
        if len(set(own) & set(theirs)) > sum(map(str.__eq__, own, theirs)):
            raise InputError(
                f"{table.path} has the column {name!r} in another order than the samples. "
                f"To match the two by it, add --id {command_line(name)}."
            )
