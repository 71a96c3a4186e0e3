"""Columns that hold a list of numbers in each cell, such as an embedding."""

from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common import limits
from sgr_cli.datasets.tables.columns import Column
from sgr_cli.datasets.tables.patterns import matches

_LIST_AS_TEXT = r"\[\s*[-+.\deE]+([,\s]+[-+.\deE]+)+\s*\]"  # as pandas saves a list in a CSV


def holds_vectors(column: Column) -> bool:
    """Whether the cells are lists of numbers, and 90% or all but one have the same length."""
    lists = _as_lists(column)
    if lists is None:
        return False
    lengths = list_lengths(lists)
    counts = np.bincount(lengths[lengths > 0])
    n_lists = counts.sum()
    return bool(n_lists and counts.max() >= min(0.9 * n_lists, max(n_lists - 1, 2)))


def parse_vectors(column: Column) -> pd.Series:
    """Return an array for each row, without copying, and set the notation to their length."""
    lists = _as_lists(column)
    if lists is None:
        column.refuse(np.ones(1, bool), "is not a list of numbers")
    lengths = list_lengths(lists)
    width = column.notation = column.notation or int(np.bincount(lengths[lengths > 0]).argmax())
    if (lengths != width).any():
        column.refuse(lengths != width, f"is not a list of {width} numbers like the others")
    limits.check_data_size(len(lists), width)
    blocks = [x.flatten().to_numpy(zero_copy_only=False).reshape(-1, width) for x in lists.chunks]
    row_sums = np.concatenate([np.einsum("ij->i", block) for block in blocks])
    if not np.isfinite(row_sums).all():
        column.refuse(~np.isfinite(row_sums), "holds a blank, NaN or infinity")
    return pd.Series(np.fromiter(chain.from_iterable(blocks), object, len(lists)))


def list_lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _as_lists(column: Column) -> pa.ChunkedArray | None:
    """Return the cells as Arrow lists of numbers, or None if they are anything else."""
    stored = column.stored
    if column.is_string:
        example = stored[0].as_py() or stored[-1].as_py()
        if example.startswith("[") and matches(pa.array([example]), _LIST_AS_TEXT)[0]:
            items = pc.split_pattern_regex(pc.utf8_trim(column.cells, "[] \n"), r"[,\s]+")
            with suppress(pa.ArrowInvalid):
                return pa.chunked_array([items.cast(pa.list_(pa.float64()))])
        return None
    is_list = column.is_nested and hasattr(stored.type, "value_type")
    item_type = stored.type.value_type if is_list else pa.null()
    return stored if pa.types.is_floating(item_type) or pa.types.is_integer(item_type) else None
