"""Columns of Arrow: made from Python's values, and spelt as text."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
_OPAQUE = pa.struct([])  # stands for nested values that nothing can use
_SEQUENCES = (list, tuple, np.ndarray)
_MISFITS = (pa.ArrowException, OverflowError, TypeError)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?")


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT, pa.string_view())


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_nested(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return pa.types.is_nested(kind) or "binary" in str(kind)


def has_text(kind: pa.DataType) -> bool:
    return not is_nested(kind.value_type if is_list(kind) else kind)


def is_plain_number(text: str) -> bool:
    """Whether it is still the same text once it is stored as a number. 1.10 and 007 are not."""
    return bool(_PLAIN_NUMBER.fullmatch(text)) and len(text) <= 16 and text != "-0"


def trimmed(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Strings as a table holds them."""
    return pa.chunked_array([_whole(pc.utf8_trim_whitespace(column.cast(TEXT).fill_null("")))])


def tidied(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of any type as a table holds it."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return trimmed(pa.array([cell and str(cell) for cell in column.to_pylist()], TEXT))
        return tidied(pa.chunked_array([x.storage for x in column.chunks], kind.storage_type))
    if is_string(kind) or pa.types.is_null(kind):
        return trimmed(column)
    if pa.types.is_duration(kind):
        return column.cast(pa.int64())
    return column


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    cells, kind = _whole(column), column.type
    if pa.types.is_dictionary(kind):
        cells = pc.utf8_trim_whitespace(as_text(cells.dictionary)).take(cells.indices)
    elif is_list(kind):
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        items = pc.utf8_trim_whitespace(as_text(cells.flatten()))
        lists = pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), items)
        cells = pc.binary_join(lists, pa.scalar(";", TEXT))
    elif pa.types.is_boolean(kind):
        cells = pc.if_else(cells, "True", "False")
    elif pa.types.is_floating(kind):
        numbers = cells.cast(pa.float64())
        is_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
        whole = pc.if_else(is_whole, numbers, 0.0).cast(pa.int64(), safe=False)  # never 1e+10
        cells = pc.if_else(is_whole, whole.cast(TEXT), cells.cast(TEXT))
        cells = pc.if_else(pc.is_nan(numbers), pa.scalar("", TEXT), cells)
    elif pa.types.is_timestamp(kind):
        cells = pc.replace_substring_regex(cells.cast(TEXT), r"( 00:00:00)?(\.0+)?$", "")
    return cells.cast(TEXT).fill_null("")


def column_of(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Typed if the cells are all of one kind, and else text. None is an empty cell."""
    kinds = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, (*_SEQUENCES, dict)) for kind in kinds):
        return _nested(cells, kinds)
    if kinds == {datetime.date, datetime.datetime}:
        cells = [_with_time(cell) for cell in cells]
    elif len(kinds) > 1 and kinds != {int, float}:
        return trimmed(pa.array(map(spelt, cells), TEXT))
    try:
        return tidied(_chunked(pa.array(cells, TEXT if kinds == {str} else None)))
    except _MISFITS:
        return trimmed(pa.array(map(spelt, cells), TEXT))


def _nested(cells: Sequence[Any], kinds: set[type]) -> pa.ChunkedArray:
    """Lists of plain values and images are kept. Other objects could have any number of fields."""
    with suppress(*_MISFITS):
        if kinds == {dict} and all(cell.keys() <= {"bytes", "path"} for cell in cells if cell):
            return _chunked(pa.array(cells))
        # Label Studio's JSON-MIN has several labels as {"choices": [...]}.
        cells = [x.get("choices", x) if isinstance(x, dict) else x for x in cells]
        lists = [x if x is None or isinstance(x, _SEQUENCES) else [x] for x in cells]
        if not any(
            len(x) and isinstance(x[0], (*_SEQUENCES, dict)) for x in lists if x is not None
        ):
            return _chunked(pa.array(lists))
    return pa.chunked_array([pa.nulls(len(cells), _OPAQUE)])


def _with_time(day: datetime.date | None) -> datetime.date | None:
    return datetime.datetime.combine(day, datetime.time()) if type(day) is datetime.date else day


def spelt(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)


def _chunked(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
