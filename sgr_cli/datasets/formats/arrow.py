"""Build the Arrow columns of a `Table` from Python or pandas values, and convert them to text."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
_OPAQUE = pa.struct([])  # the type of nested values that are of no use, and so are not kept
_SEQUENCES = (list, tuple, np.ndarray)
_CONTAINERS = (*_SEQUENCES, dict)
_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError)
_CANONICAL_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?")


def is_string(dtype: pa.DataType) -> bool:
    return dtype in (pa.string(), TEXT, pa.string_view())


def is_list(dtype: pa.DataType) -> bool:
    return isinstance(dtype, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_nested(dtype: pa.DataType) -> bool:
    """Return whether the type is one of lists, objects or bytes."""
    dtype = getattr(dtype, "storage_type", dtype)
    return pa.types.is_nested(dtype) or "binary" in str(dtype)


def can_cast_to_text(dtype: pa.DataType) -> bool:
    """Return whether the type is one of scalars, or of lists of scalars."""
    return not is_nested(dtype.value_type if is_list(dtype) else dtype)


def is_canonical_number(text: str) -> bool:
    """Return whether the text survives being stored as a number. 1.10 and 007 do not."""
    return bool(_CANONICAL_NUMBER.fullmatch(text)) and len(text) <= 16 and text != "-0"


def normalise_text(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Return strings as a `Table` holds them: trimmed, in one chunk, and with "" for null."""
    trimmed = pc.utf8_trim_whitespace(column.cast(TEXT).fill_null(""))
    return pa.chunked_array([_as_array(trimmed)])


def normalise_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column of any type as a `Table` holds it, without extension types or durations."""
    dtype = column.type
    if isinstance(dtype, pa.BaseExtensionType):
        if dtype.extension_name == "arrow.uuid":
            ids = [cell and str(cell) for cell in column.to_pylist()]
            return normalise_text(pa.array(ids, TEXT))
        chunks = [chunk.storage for chunk in column.chunks]
        return normalise_column(pa.chunked_array(chunks, dtype.storage_type))
    if is_string(dtype) or pa.types.is_null(dtype):
        return normalise_text(column)
    if pa.types.is_duration(dtype):
        return column.cast(pa.int64())
    return column


def cast_to_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return each cell as a person would write it: 2 for 2.0, a;b for a list, "" for null."""
    cells, dtype = _as_array(column), column.type
    if pa.types.is_dictionary(dtype):
        cells = pc.utf8_trim_whitespace(cast_to_text(cells.dictionary)).take(cells.indices)
    elif is_list(dtype):
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        items = pc.utf8_trim_whitespace(cast_to_text(cells.flatten()))
        lists = pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), items)
        cells = pc.binary_join(lists, pa.scalar(";", TEXT))
    elif pa.types.is_boolean(dtype):
        cells = pc.if_else(cells, "True", "False")
    elif pa.types.is_floating(dtype):
        numbers = cells.cast(pa.float64())
        is_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
        integers = pc.if_else(is_whole, numbers, 0.0).cast(pa.int64(), safe=False)  # never 1e+10
        cells = pc.if_else(is_whole, integers.cast(TEXT), cells.cast(TEXT))
        cells = pc.if_else(pc.is_nan(numbers), pa.scalar("", TEXT), cells)
    elif pa.types.is_timestamp(dtype):
        cells = pc.replace_substring_regex(cells.cast(TEXT), r"( 00:00:00)?(\.0+)?$", "")
    return cells.cast(TEXT).fill_null("")


def cell_to_text(cell: Any) -> str:
    """Return one Python value as text, by the rules of `cast_to_text`."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)


def make_column(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Return a typed column if the values share a type, and else text. None is an empty cell."""
    types = set(map(type, cells)) - {type(None)}
    if any(issubclass(cell_type, _CONTAINERS) for cell_type in types):
        return _make_nested_column(cells, types)
    if types == {datetime.date, datetime.datetime}:
        cells, types = list(map(_date_to_datetime, cells)), {datetime.datetime}
    if len(types) <= 1 or types == {int, float}:
        with suppress(*_CONVERSION_ERRORS):
            return normalise_column(_as_chunked(pa.array(cells, TEXT if types == {str} else None)))
    return normalise_text(pa.array(map(cell_to_text, cells), TEXT))


def column_from_series(series: pd.Series) -> pa.ChunkedArray:
    """Convert a pandas column, keeping its type where Arrow has one for it."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = column_from_series(series.cat.categories.to_series()).combine_chunks()
        codes = series.cat.codes.to_numpy()
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, categories, codes < 0)])
    if series.dtype != object and not isinstance(series.dtype, pd.IntervalDtype):
        with suppress(pa.ArrowException):
            return normalise_column(pa.table({"cells": series})["cells"])
    return make_column(series.astype(object).where(series.notna(), None).tolist())


def _make_nested_column(cells: Sequence[Any], types: set[type]) -> pa.ChunkedArray:
    """Keep Hugging Face's images and lists of scalars, and make any other column opaque.

    Other objects could have any number of fields, and Arrow would store a column for each.
    """
    with suppress(*_CONVERSION_ERRORS):
        if types == {dict} and all(cell.keys() <= {"bytes", "path"} for cell in cells if cell):
            return _as_chunked(pa.array(cells))
        lists = list(map(_as_list, cells))
        first_items = (items[0] for items in lists if items is not None and len(items))
        if not any(isinstance(item, _CONTAINERS) for item in first_items):
            return _as_chunked(pa.array(lists))
    return pa.chunked_array([pa.nulls(len(cells), _OPAQUE)])


def _as_list(cell: Any) -> Any:
    if isinstance(cell, dict):  # Label Studio's JSON-MIN has several labels as {"choices": [...]}
        cell = cell.get("choices", cell)
    return cell if cell is None or isinstance(cell, _SEQUENCES) else [cell]


def _date_to_datetime(day: datetime.date | None) -> datetime.date | None:
    return datetime.datetime.combine(day, datetime.time()) if type(day) is datetime.date else day


def _as_chunked(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _as_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
