"""Matching the rows of a file of labels, votes or probabilities to the samples of a data set.

A row names its sample by a key, such as an id or a path. Without keys, rows go by their order.
In all functions here, `source` is the file or argument that messages blame.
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
    keys: Sequence[str], dataset: Dataset, source: object
) -> tuple[np.ndarray, list[str]]:
    """Return the position of the sample that each key names, or -1, and the unknown keys.

    The key of a sample that was skipped or dropped gets -1, but does not count as unknown.
    """
    if keys == dataset.names:
        return np.arange(len(dataset)), []
    try:
        samples = sample_finder(dataset).find_all(keys)
    except AmbiguousName as error:
        raise InputError(f"In {source}: {error}") from None
    left_out = {*dataset.origin.skipped, *dataset.origin.dropped.values()}
    unmatched = (keys[row] for row in np.flatnonzero(samples < 0).tolist())
    return samples, [key for key in unmatched if key not in left_out]


def match_by_order(n_rows: int, dataset: Dataset, source: object, hint: str = "") -> np.ndarray:
    """Return the position of each row's sample, given that there is one row for each."""
    if n_rows != len(dataset):
        raise InputError(
            f"There are {len(dataset):,} samples, but {n_rows:,} rows in {source}. Give it a row "
            f"for each, in their order, or a column `sample` that names them.{hint}"
        )
    return np.arange(n_rows)


def unknown_samples_error(keys: list[str], dataset: Dataset, source: object) -> InputError:
    return InputError(
        f"Unknown samples in {source}: {listing(map(repr, keys), 5)}. The samples have names such "
        f"as {listing(map(repr, dataset.names[:2]))}."
    )


def check_order_is_clear(dataset: Dataset, source: object) -> None:
    """Refuse to match by order if the samples are files that programs sort in different ways."""
    if not dataset.files or dataset.origin.table is not None:
        return
    for natural, alphabetical in zip(dataset.names, sorted(dataset.names), strict=True):
        if natural != alphabetical:
            raise InputError(
                f"{source} names no samples, and their order is ambiguous: some programs put "
                f"{natural} before {alphabetical}, and others after it. Begin each line with its "
                "path."
            )


def find_key_column(
    table: Table, value_columns: Collection[int], dataset: Dataset, stated: str | None = None
) -> int | None:
    """Return the column that names the samples, or None if the rows can safely go by order.

    `value_columns` are known to hold something else, and `stated` is the name that --id gives.
    """
    positions = range(len(table.header))
    candidates = [i for i in positions if i not in value_columns and not table.is_nested(i)]
    name_like = [i for i in candidates if _is_id_type(table, i) and could_be_names(table, i)]
    key = table.find(stated)
    if stated and not dataset.origin.is_named:  # so --id cannot be meant for the source
        key = table.require(stated)
    elif key is None:
        key = _guess_key_column(table, candidates, name_like, dataset)
    if not dataset.origin.is_named and len(table) == len(dataset):
        ids = [i for i in name_like if is_id_header(table.header[i])]
        _check_not_shuffled(table, ids if key is None else [key])
    if key is None:
        _check_same_order(table, name_like, dataset)
        check_order_is_clear(dataset, table.path)
    return key


def could_be_names(table: Table, position: int) -> bool:
    """Whether the column's values differ enough to name samples."""
    return len(table.text(position).unique()) > 0.9 * len(table)


def _is_id_type(table: Table, position: int) -> bool:
    cell_type = table.columns[position].type
    return bool(pa.types.is_large_string(cell_type) or pa.types.is_integer(cell_type))


def _guess_key_column(
    table: Table, candidates: list[int], name_like: list[int], dataset: Dataset
) -> int | None:
    """Return the column `sample` or else, among the likely ones, that which names most samples."""
    if (position := table.find("sample")) in candidates:
        return position
    finder = sample_finder(dataset)

    def count_matches(position: int) -> int:
        try:
            return int((finder.find_all(table.strings(position)) >= 0).sum())
        except AmbiguousName:  # the column names samples, and the error is reported later
            return len(table)

    source_ids = {column_key(name) for name, role in dataset.roles.items() if role == "id"}
    declared = [i for i in candidates if i in (table.find("id"), table.index)]
    declared += [i for i in candidates if column_key(table.header[i] or "column 1") in source_ids]
    ids = [i for i in candidates if is_id_header(table.header[i])]
    unique_ids = [i for i in ids if len(table.text(i).unique()) == len(table)]
    if not dataset.origin.is_named:  # the keys can then only be positions
        if declared:
            return declared[0]
        return next((i for i in unique_ids if count_matches(i) == len(table)), None)

    others = [i for i in [*ids, *name_like] if table.header[i]]
    n_matches = {i: count_matches(i) for i in {*declared, *unique_ids, *others}}
    # One matching file name is evidence enough, but numbers match a table's ids by chance.
    min_matches = 1 if dataset.files else len(table)
    matching = [i for i in others if n_matches[i] >= min_matches]
    file_names = [i for i in matching if IMAGE_EXTENSION.search(table.text(i)[0].as_py())]
    likely = file_names or [*declared, *unique_ids, *matching]
    return max(likely, key=n_matches.__getitem__, default=None)


def _check_not_shuffled(table: Table, positions: list[int]) -> None:
    """Refuse the numbers 1 to N out of order, which may be positions or else mere names."""
    in_order = np.arange(1, len(table) + 1)
    for position in positions:
        numbers = pd.to_numeric(pd.Series(table.strings(position)), errors="coerce").to_numpy()
        if (np.sort(numbers) == in_order).all() and (numbers != in_order).any():
            raise InputError(
                f"The column {table.header[position]!r} of {table.path} has the numbers 1 to "
                f"{len(table):,}, shuffled. If 1 is the first sample, sort the file by it. If the "
                "rows are in the samples' order, give the labels alone, one on each line."
            )


def _check_same_order(table: Table, positions: list[int], dataset: Dataset) -> None:
    """Refuse to match by order if a column that both tables have shows that their orders differ."""
    source_table = dataset.origin.table
    if source_table is None:
        return
    for position in positions:
        name = table.header[position]
        shared = source_table.find(name)
        if shared is None or source_table.is_nested(shared):
            continue
        expected, found = source_table.strings(shared), table.strings(position)
        n_in_place = sum(map(str.__eq__, expected, found))
        if len(set(expected) & set(found)) > n_in_place:
            raise InputError(
                f"{table.path} has the column {name!r} in another order than the samples. "
                f"To match the two by it, add --id {command_line(name)}."
            )
