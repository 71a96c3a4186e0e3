"""What a column of a table holds: numbers, dates, categories or prose."""

import logging
import unicodedata
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.labels import BLANKS, BLANKS_AMONG_NUMBERS

_BLANKS = pa.array(BLANKS, pa.large_string())
_ALL_BLANKS = pa.array(BLANKS | BLANKS_AMONG_NUMBERS, pa.large_string())
_FEW_KINDS = 12  # so few distinct values may be categories, though they look like numbers
_MANY_KINDS = 40
log = logging.getLogger(__name__)

SPACE = r"[\s\p{Zs}]"
LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d*)?"  # 12,34,567, as in India
_GROUPS = rf"\d{{1,3}}(?:(?:[.,'’]|{SPACE})\d{{3}})+(?:[.,]\d*)?|{LAKHS}"
NUMBER = rf"[-+−－]?(?:\p{{Nd}}+(?:[.,．]\p{{Nd}}*)?|[.,]\d+|{_GROUPS})(?:[eE][-+−]?\d+)?"
_CURRENCY = rf"\p{{Sc}}{SPACE}?"
_UNIT = rf"{SPACE}?(?:[%\p{{Sc}}]|°[CF]?|[a-zµ]{{2,}})|{SPACE}[\pL/²³]+"
MEASURE = rf"[-+<>~≤≥=(]*{SPACE}?({_CURRENCY})?({NUMBER})({_UNIT})?\)?"
_PARTS = rf"^(?P<sign>-?)(?P<before>{_CURRENCY})?(?P<number>{NUMBER})(?P<after>{_UNIT})?$"
_FAILED_NUMBER = r"[-+]?(?i:inf|infinity)|#[A-Z/0]+[!?]"  # such as Excel's #DIV/0!

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_TIME = rf"(,?(T|{SPACE}+)\d\d?:\d\d.{{0,22}})?"
YEAR_LAST = rf"(\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d){_TIME}"
_IN_WORDS = rf"(\pL+, )?({_DAY}[- ]{_MONTH}[-, ]+\d\d(\d\d)?|{_MONTH} {_DAY},? \d{{4}})"
DATE = rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_IN_WORDS}){_TIME}|{YEAR_LAST}"


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False))


def floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def split_units(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The number and the unit in each cell, or null for both."""
    nothing = pa.scalar("", cells.type)
    if matches(cells, NUMBER).all():  # which is far quicker than taking the cells apart
        return _in_ascii(cells), pa.repeat(nothing, len(cells))
    sign, before, number, after = pc.extract_regex(cells, _PARTS).flatten()
    numbers = pc.binary_join_element_wise(sign, number, nothing)
    units = pc.binary_join_element_wise(before, after, nothing)
    singular = pc.replace_substring_regex(units, r"(\pL\pL)s$", r"\1")
    return _in_ascii(numbers), pc.utf8_trim_whitespace(singular)


class Column:
    """Work is done on distinct values where it can be, and never on one cell at a time."""

    def __init__(self, table: Table, position: int) -> None:
        self.table, self.position, self.stored = table, position, table.columns[position]
        self.name = unicodedata.normalize("NFC", table.header[position]) or f"column {position + 1}"
        self.is_nested = table.is_nested(position)
        self.role: str | None = None
        self.notation: Any = None  # how it writes its values, or a training table did

    def strings(self) -> list[str]:
        return self.table.strings(self.position)

    @property
    def is_text(self) -> bool:
        """Whether the file left the column's type open."""
        return bool(pa.types.is_large_string(self.stored.type))

    @cached_property
    def text(self) -> pa.Array:
        return self.table.text(self.position)

    @cached_property
    def coded(self) -> pa.DictionaryArray:
        return self.text.dictionary_encode()

    @cached_property
    def filled(self) -> pa.Array:
        """As text, with null for a blank. NA and None are blanks too, as they are among numbers."""
        return _blanked(self.text, _ALL_BLANKS)

    @cached_property
    def distinct(self) -> pa.Array:
        """The values in `filled`."""
        return _blanked(self.coded.dictionary, _ALL_BLANKS).drop_null()

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each distinct value occurs."""
        return np.asarray(self.filled.drop_null().value_counts().field("counts"))

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The values, if they need no interpreting. Most columns of numbers are such."""
        if pa.types.is_integer(self.stored.type) or pa.types.is_floating(self.stored.type):
            return floats(self.stored)
        if self.is_text or pa.types.is_decimal(self.stored.type):
            with suppress(pa.ArrowInvalid):
                floats(self.filled[:100])  # failing is slow, so fail early
                return floats(self.filled)
        return None

    @cached_property
    def kind(self) -> str | None:
        """number, date, category or text. None if there is nothing in it."""
        if self.stored.null_count == len(self.stored):
            return None
        if pa.types.is_boolean(self.stored.type):
            return "category"
        if pa.types.is_dictionary(self.stored.type):  # in which some programs store any text
            is_prose = len(self.distinct) > _MANY_KINDS and self._words_in_a_value >= 3
            return "text" if is_prose else "category"
        if self.has_typed_dates:
            return "date"
        if self.plain_numbers is not None:
            return None if np.isnan(self.plain_numbers).all() else "number"
        if matches(self.distinct, r"-?\d+(,\d+)?").all():  # which spares the slower patterns
            return "number" if len(self.distinct) else None
        if matches(self.distinct, _FAILED_NUMBER).all():
            return None
        is_date = matches(self.distinct, DATE)
        if is_date.all() or (self._mostly(is_date) and matches(self.distinct, r"\d.*").any()):
            return "date"
        if self._holds_measures():
            return "number"
        return "text" if self._holds_prose() else "category"

    @property
    def has_typed_dates(self) -> bool:
        return bool(pa.types.is_timestamp(self.stored.type) or pa.types.is_date(self.stored.type))

    def word_among_numbers(self) -> str | None:
        """A cell that kept a column with many numbers from being read as numbers."""
        is_number = matches(self.distinct, NUMBER)
        if is_number.all() or not is_number.any():
            return None
        is_mixed = self.counts[is_number].sum() >= self.counts.sum() / 5
        return self.distinct[int(is_number.argmin())].as_py() if is_mixed else None

    def categories(self) -> pd.Categorical:
        """One level for each value, whatever its letter case and spacing.

        The `notation` holds each level's spelling: the commonest, or that of the training table.
        """
        codes, written = np.asarray(self.coded.indices), self.coded.dictionary.to_pylist()
        self.notation = {"true": "True", "false": "False"} | (self.notation or {})
        levels: list[str | None] = [None] * len(written)
        for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
            if written[code] not in BLANKS:
                name = " ".join(unicodedata.normalize("NFC", written[code]).split())
                levels[code] = self.notation.setdefault(name.casefold(), name)
        return pd.Categorical(levels).take(codes)

    def prose(self) -> Any:
        return pd.array(_blanked(self.text, _BLANKS), dtype="string[pyarrow]")

    def quote(self, row: int) -> str:
        """A cell and its place, as the start of a sentence."""
        cell = str(self.stored[row].as_py())
        place = self.table.describe_row(row)
        return f"In the column {self.name!r} of {self.table.path}, {place} has {cell[:60]!r}"

    def refuse(
        self,
        faulty: np.ndarray,
        fault: str,
        hint: str = "Correct it, or leave the column out with --drop.",
    ) -> NoReturn:
        raise InputError(f"{self.quote(int(faulty.argmax()))}, which {fault}. {hint}")

    def warn_of_strays(self, is_stray: np.ndarray, wanted: str) -> None:
        log.warning(
            "%s, which is no %s. Such cells count as blank, and the column has %d.",
            self.quote(int(is_stray.argmax())),
            wanted,
            is_stray.sum(),
        )

    def _mostly(self, is_such: np.ndarray) -> bool:
        """Whether these of the distinct values make up most cells, or most distinct values."""
        if not is_such.any():
            return False
        return bool(is_such.mean() > 0.5 or self.counts[is_such].sum() >= self.counts.sum() / 2)

    def _holds_measures(self) -> bool:
        """Tells measurements with a few strays among them from 1, 2, 3+ and ticket numbers."""
        values = self.distinct
        is_measure = matches(values, f"{MEASURE}|{_FAILED_NUMBER}")
        if not self._mostly(is_measure):
            return False
        if len(values) > _FEW_KINDS:
            return bool((~is_measure).sum() <= max(_FEW_KINDS, 0.1 * len(values)))
        units = split_units(values)[1].unique().to_pylist()
        if "" not in units and len(units) > 1:  # as in 1 day, 1 week, 1 month
            return False
        is_level = ~is_measure | matches(values, r"[<>≤≥].*|\d+(st|nd|rd|th|more)")
        is_usual = self.counts >= max(2, 0.02 * self.counts.sum())
        return not (is_level.all() or (is_level & is_usual).any())

    @property
    def _words_in_a_value(self) -> float:
        return float(pc.mean(pc.count_substring(self.distinct, " ")).as_py() + 1)

    def _holds_prose(self) -> bool:
        values, words = self.distinct, self._words_in_a_value
        size = pc.mean(pc.binary_length(values)).as_py()  # for scripts that have no spaces
        is_varied = len(values) > pc.count(self.filled).as_py() / 2
        is_many = len(values) > _MANY_KINDS
        is_phrase = words >= 3 or size >= 25
        return words >= 6 or size >= 50 or sum((is_varied, is_many, is_phrase)) >= 2


def _in_ascii(cells: pa.Array) -> pa.Array:
    """With the usual minus sign, point and digits."""
    foreign = cells.filter(pc.invert(pc.string_is_ascii(cells)))
    for letter in set("".join(foreign.to_pylist())):
        plain = {"−": "-", "－": "-", "．": "."}.get(letter, letter)
        if (plain := str(unicodedata.decimal(letter, plain))) != letter:
            cells = pc.replace_substring(cells, letter, plain)
    return cells


def _blanked(cells: pa.Array, blanks: pa.Array) -> pa.Array:
    """With null for the blanks, in the cells' own memory."""
    is_filled = pc.invert(pc.is_in(cells, blanks))
    cells = pa.concat_arrays([cells]) if cells.offset else cells
    buffers = [is_filled.buffers()[1], *cells.buffers()[1:]]
    return pa.Array.from_buffers(cells.type, len(cells), buffers)
