"""A column of a table, and the inference of its type: number, date, category or text."""

import logging
import unicodedata
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.labels import BLANKS, BLANKS_AMONG_NUMBERS
from sgr_cli.datasets.tables.patterns import (
    DATE,
    FAILED_NUMBER,
    QUANTITY,
    matches,
    split_units,
    to_floats,
)

_ALL_BLANKS = pa.array(BLANKS | BLANKS_AMONG_NUMBERS, pa.large_string())
_FEW_VALUES = 12  # so few distinct values may be categories, though they look like numbers
_MANY_VALUES = 40  # more distinct values than this suggest text
log = logging.getLogger(__name__)


class Column:
    """A column's cells in several cached forms, with the role that it has been given.

    For speed, tests run on the distinct values where they can, and never on one cell at a time.
    """

    def __init__(self, table: Table, position: int) -> None:
        self.table = table
        self.position = position
        self.name = unicodedata.normalize("NFC", table.header[position]) or f"column {position + 1}"
        self.stored = table.columns[position]  # in the type that the file gives the cells
        self.is_nested = table.is_nested(position)
        self.role: str | None = None
        self.notation: Any = None  # see `Schema.notations`

    def strings(self) -> list[str]:
        return self.table.strings(self.position)

    @property
    def is_string(self) -> bool:
        """Whether the file stores the cells as strings, which leaves their type open."""
        return bool(pa.types.is_large_string(self.stored.type))

    @property
    def is_timestamp(self) -> bool:
        """Whether the file stores the cells as dates."""
        return bool(pa.types.is_timestamp(self.stored.type) or pa.types.is_date(self.stored.type))

    @cached_property
    def text(self) -> pa.Array:
        return self.table.text(self.position)

    @cached_property
    def encoded(self) -> pa.DictionaryArray:
        return self.text.dictionary_encode()

    @cached_property
    def cells(self) -> pa.Array:
        """The cells as text, with null for every marker of a missing value, NA and None too."""
        return mask_blanks(self.text, _ALL_BLANKS)

    @cached_property
    def distinct(self) -> pa.Array:
        """The distinct values of `cells`, without null."""
        return mask_blanks(self.encoded.dictionary, _ALL_BLANKS).drop_null()

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each of the `distinct` values occurs."""
        return np.asarray(self.cells.drop_null().value_counts().field("counts"))

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The values as floats if a simple cast gives them, as it usually does, or else None."""
        if pa.types.is_integer(self.stored.type) or pa.types.is_floating(self.stored.type):
            return to_floats(self.stored)
        if self.is_string or pa.types.is_decimal(self.stored.type):
            with suppress(pa.ArrowInvalid):
                to_floats(self.cells[:100])  # a failing cast is slow, so fail early
                return to_floats(self.cells)
        return None

    def refuse(
        self,
        is_faulty: np.ndarray,
        fault: str,
        hint: str = "Correct it, or leave the column out with --drop.",
    ) -> NoReturn:
        """Raise an InputError that quotes the first faulty cell and says what is wrong with it."""
        raise InputError(f"{self._quote_first(is_faulty)}, which {fault}. {hint}")

    def warn_of_invalid(self, is_invalid: np.ndarray, expected: str) -> None:
        """Warn that these cells do not hold the `expected` kind of value, and count as blank."""
        log.warning(
            "%s, which is not a %s. Such cells count as blank, and the column has %d.",
            self._quote_first(is_invalid),
            expected,
            is_invalid.sum(),
        )

    def _quote_first(self, mask: np.ndarray) -> str:
        row = int(mask.argmax())
        cell, place = str(self.stored[row].as_py()), self.table.describe_row(row)
        return f"In the column {self.name!r} of {self.table.path}, {place} has {cell[:60]!r}"


def mask_blanks(cells: pa.Array, blanks: pa.Array) -> pa.Array:
    """Replace the `blanks` among the cells with null, without copying the text."""
    is_filled = pc.invert(pc.is_in(cells, blanks))
    cells = pa.concat_arrays([cells]) if cells.offset else cells
    buffers = [is_filled.buffers()[1], *cells.buffers()[1:]]
    return pa.Array.from_buffers(cells.type, len(cells), buffers)


def infer_type(column: Column) -> str | None:
    """Return "number", "date", "category" or "text", or None if the column holds no value."""
    stored = column.stored
    if stored.null_count == len(stored):
        return None
    if pa.types.is_boolean(stored.type):
        return "category"
    if pa.types.is_dictionary(stored.type):  # in which some programs store any text
        is_prose = len(column.distinct) > _MANY_VALUES and _mean_words(column) >= 3
        return "text" if is_prose else "category"
    if column.is_timestamp:
        return "date"
    if column.plain_numbers is not None:
        return None if np.isnan(column.plain_numbers).all() else "number"

    values = column.distinct
    if matches(values, r"-?\d+(,\d+)?").all():  # a common case, which spares the slower patterns
        return "number" if len(values) else None
    if matches(values, FAILED_NUMBER).all():
        return None
    is_date = matches(values, DATE)
    if is_date.all() or (_is_majority(is_date, column) and matches(values, r"\d.*").any()):
        return "date"
    if _holds_quantities(column):
        return "number"
    return "text" if _holds_prose(column) else "category"


def _is_majority(mask: np.ndarray, column: Column) -> bool:
    """Whether the masked distinct values are most of the distinct values, or fill most cells."""
    if not mask.any():
        return False
    return bool(mask.mean() > 0.5 or column.counts[mask].sum() >= column.counts.sum() / 2)


def _holds_quantities(column: Column) -> bool:
    """Whether the column holds numbers with a few invalid cells, and not levels or codes."""
    values = column.distinct
    is_quantity = matches(values, f"{QUANTITY}|{FAILED_NUMBER}")
    if not _is_majority(is_quantity, column):
        return False
    if len(values) > _FEW_VALUES:  # ticket numbers, unlike measurements, have many exceptions
        return bool((~is_quantity).sum() <= max(_FEW_VALUES, 0.1 * len(values)))
    units = split_units(values)[1].unique().to_pylist()
    if "" not in units and len(units) > 1:  # as in 1 day, 1 week, 1 month
        return False
    # A frequent value such as 3+, <5 or 1st is a level of a category. A rare one is an error.
    is_level = ~is_quantity | matches(values, r"[<>≤≥].*|\d+(st|nd|rd|th|more)")
    is_frequent = column.counts >= max(2, 0.02 * column.counts.sum())
    return not (is_level.all() or (is_level & is_frequent).any())


def _holds_prose(column: Column) -> bool:
    """Whether the values are long, or else show two of three weaker signs of free text."""
    values, n_words = column.distinct, _mean_words(column)
    n_bytes = pc.mean(pc.binary_length(values)).as_py()  # for scripts that have no spaces
    if n_words >= 6 or n_bytes >= 50:
        return True
    rarely_repeat = len(values) > pc.count(column.cells).as_py() / 2
    are_many = len(values) > _MANY_VALUES
    are_phrases = n_words >= 3 or n_bytes >= 25
    return sum((rarely_repeat, are_many, are_phrases)) >= 2


def _mean_words(column: Column) -> float:
    return float(pc.mean(pc.count_substring(column.distinct, " ")).as_py() + 1)
