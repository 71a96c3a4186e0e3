"""Columns that hold a list of numbers in each cell, such as an embedding."""

from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common import limits
from sgr_cli.datasets.tables.columns import Column, matches

_WRITTEN_LIST = r"\[\s*[-+.\deE]+([,\s]+[-+.\deE]+)+\s*\]"  # as pandas saves one in a CSV


def holds_vectors(column: Column) -> bool:
    """Whether its cells are lists of numbers, and nearly all of one length."""
    lists = _as_lists(column)
    if lists is None:
        return False
    lengths = _lengths(lists)
    counts = np.bincount(lengths[lengths > 0])
    return bool(counts.any() and counts.max() >= min(0.9 * counts.sum(), max(counts.sum() - 1, 2)))


def read_vectors(column: Column) -> pd.Series:
    """An array for each row, in the table's own memory. Its `notation` is their length."""
    lists = _as_lists(column)
    if lists is None:
        column.refuse(np.ones(1, bool), "is no list of numbers")
    lengths = _lengths(lists)
    width = column.notation = column.notation or int(np.bincount(lengths[lengths > 0]).argmax())
    if (lengths != width).any():
        column.refuse(lengths != width, f"is no list of {width} numbers like the others")
    limits.check_data_size(len(lists), width)
    blocks = [x.flatten().to_numpy(zero_copy_only=False).reshape(-1, width) for x in lists.chunks]
    is_finite = np.isfinite(np.concatenate([np.einsum("ij->i", block) for block in blocks]))
    if not is_finite.all():
        column.refuse(~is_finite, "holds a blank, NaN or infinity")
    return pd.Series(np.fromiter(chain.from_iterable(blocks), object, len(lists)))


def _as_lists(column: Column) -> pa.ChunkedArray | None:
    stored = column.stored
    if column.is_text:
        first = stored[0].as_py() or stored[-1].as_py()
        if first.startswith("[") and matches(pa.array([first]), _WRITTEN_LIST)[0]:
            bare = pc.utf8_trim(column.filled, "[] \n")
            with suppress(pa.ArrowInvalid):
                lists = pc.split_pattern_regex(bare, r"[,\s]+").cast(pa.list_(pa.float64()))
                return pa.chunked_array([lists])
        return None
    is_list = column.is_nested and hasattr(stored.type, "value_type")
    item = stored.type.value_type if is_list else pa.null()
    return stored if pa.types.is_floating(item) or pa.types.is_integer(item) else None


def _lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()
