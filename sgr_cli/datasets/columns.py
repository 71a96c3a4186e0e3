"""What a column of text holds, and its values: numbers, dates, categories, prose or row names."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.cells import Table, key
from sgr_cli.datasets.labels import BLANKS, BLANKS_AMONG_NUMBERS

_BLANKS = pa.array(BLANKS, pa.large_string())
_ALL_BLANKS = pa.array(BLANKS | BLANKS_AMONG_NUMBERS, pa.large_string())
_FEW_KINDS = 12  # so few distinct values may be categories, though they look like numbers
_MANY_KINDS = 40
_ENOUGH_ROWS = 20  # for distinct values to be no accident

_SPACE = r"[\s\p{Zs}]"
_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_LAKHS = r"[1-9]\d?(,\d\d)+,\d{3}(\.\d*)?"  # 12,34,567, as in India
_GROUPS = rf"\d{{1,3}}(([.,'’]|{_SPACE})\d{{3}})+([.,]\d*)?|{_LAKHS}"
_NUMBER = rf"[-+−－]?(\p{{Nd}}+([.,．]\p{{Nd}}*)?|[.,]\d+|{_GROUPS})"
_NUMBER = rf"{_NUMBER}([eE][-+−]?\d+)?|[-+]?(?i:inf|infinity)"
_BEFORE = rf"\p{{Sc}}{_SPACE}?"
_AFTER = rf"{_SPACE}?([%\p{{Sc}}]|°[CF]?|[a-zµ]{{2,}})|{_SPACE}[\pL/²³]+"
_MEASURE = rf"[-+<>~≤≥=(]*{_SPACE}?({_BEFORE})?({_NUMBER})({_AFTER})?\)?"
_ONE_GROUP = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1,200 could be 1.2

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_TIME = rf"(,?(T|{_SPACE}+)\d\d?:\d\d.{{0,22}})?"
_YEAR_LAST = rf"(\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d){_TIME}"
_IN_WORDS = rf"(\pL+, )?({_DAY}[- ]{_MONTH}[-, ]+\d\d(\d\d)?|{_MONTH} {_DAY},? \d{{4}})"
_DATE = rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_IN_WORDS}){_TIME}|{_YEAR_LAST}"

# Headers are matched in small letters, with _ between words.
_ID_HEADER = re.compile(
    r"(.+_)?(id|uuid|guid|row|no|nr|filename|file_name)|id_.+|(sample|row|user|patient)id"
    r"|sample|index|idx|key|file|path|#"
)
_COUNTER_HEADER = re.compile(r"(.+_)?(index|idx|num|number|record|case|subject|patient)")
_MEASURE_HEADER = re.compile(r"(.+_)?(age|year|month|week|day|hour|time|dose|size|count)s?(_.+)?")


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False))


def is_id_header(name: str) -> bool:
    return bool(_ID_HEADER.fullmatch(_words(name)))


@dataclass(eq=False)
class Column:
    """Work is done on distinct values where it can be, and never on one cell at a time."""

    table: Table
    position: int
    locate: Callable[[int], str]  # words the place of a row, for a message

    @property
    def name(self) -> str:
        return unicodedata.normalize("NFC", self.table.header[self.position])

    @cached_property
    def cells(self) -> pa.Array:
        return _blanked(self.table.text(self.position), _BLANKS)

    @cached_property
    def filled(self) -> pa.Array:
        """As `cells`, but NA and None are blanks too, as they are among numbers and dates."""
        return _blanked(self.table.text(self.position), _ALL_BLANKS)

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The values, if they need no interpreting. Most columns of numbers are such."""
        stored = self.table.columns[self.position]
        if pa.types.is_integer(stored.type) or pa.types.is_floating(stored.type):
            return _floats(stored)
        cells = self.filled
        with suppress(pa.ArrowInvalid):
            _floats(cells[:100])  # failing is slow, so fail early
            return _floats(cells)
        return None

    def guess_role(self) -> str:
        """number, date, category or text; dropped if there is nothing in it."""
        if self.plain_numbers is not None:
            return "dropped" if np.isnan(self.plain_numbers).all() else "number"
        values, counts = self._kinds

        def mostly(mask: np.ndarray) -> bool:
            return counts[mask].sum() >= counts.sum() / 2 or mask.mean() > 0.5

        is_date = matches(values, _DATE)
        if is_date.all() or (mostly(is_date) and matches(values, r"\d.*").any()):
            return "date"
        is_measure = matches(values, _MEASURE)
        if mostly(is_measure) and not self._are_codes(is_measure):
            return "number"
        words = pc.mean(pc.count_substring(values, " ")).as_py() + 1
        size = pc.mean(pc.binary_length(values)).as_py()  # for scripts that have no spaces
        is_varied, is_many = len(values) > counts.sum() / 2, len(values) > _MANY_KINDS
        is_phrase = words >= 3 or size >= 25
        is_prose = words >= 6 or size >= 50 or sum((is_varied, is_many, is_phrase)) >= 2
        return "text" if is_prose else "category"

    def number_among_codes(self) -> str | None:
        """A cell that kept a column with many numbers from being read as numbers."""
        values, counts = self._kinds
        is_number = matches(values, _NUMBER)
        is_mixed = counts[is_number].sum() >= counts.sum() / 5 and not is_number.all()
        return values[int(is_number.argmin())].as_py() if is_mixed else None

    def is_id_by_header(self) -> bool:
        """Named like an id, and nearly all distinct. Measurements with decimals are not."""
        if not is_id_header(self.name):
            return False
        numbers = self.plain_numbers
        is_whole = numbers is None or not (numbers % 1 > 0).any()
        is_prose = numbers is None and pc.mean(pc.count_substring(self.cells, " ")).as_py() > 2
        return is_whole and not is_prose and len(self._kinds[0]) >= 0.95 * len(self.cells) > 1

    def is_id_by_content(self, role: str) -> bool:
        """The numbers from 0 or 1 up in any order, or a code or a name for each row."""
        header = _words(self.name)
        if role == "number" and _MEASURE_HEADER.fullmatch(header):
            return False
        if role == "number" and not self._is_padded():
            if _COUNTER_HEADER.fullmatch(header):
                return self.counts_rows(gaps=0.5)
            numbers = self.plain_numbers  # some rows may have been removed since they were numbered
            starts_low = numbers is not None and 0 <= numbers.min() <= 1 + len(numbers) / 20
            return starts_low and self.counts_rows(gaps=0.2)
        if role == "date" or not self.is_unique() or len(self.cells) < _ENOUGH_ROWS:
            return False
        is_code = matches(self.cells, r"[!-~]+|\pL+ #?\d+").all()  # a17, or Patient 17
        is_name = matches(self.cells, r"\S+( \S+){0,2}").mean() > 0.9
        return bool(is_code or (is_name and header in ("name", "full_name")))

    def counts_rows(self, gaps: float = 0) -> bool:
        """Whether the values are successive whole numbers in any order, but for some gaps."""
        numbers = self.plain_numbers
        if numbers is None or len(numbers) < _ENOUGH_ROWS:
            return False
        is_dense = np.ptp(numbers) * (1 - gaps) < len(numbers)
        return bool(is_dense and not (numbers % 1).any() and self.is_unique())

    def is_unique(self) -> bool:
        return len(self._kinds[0]) == len(self.cells)

    def categories(self) -> pd.Categorical:
        coded = self.cells.dictionary_encode()
        spaced = pc.replace_substring_regex(coded.dictionary, f"{_SPACE}+", " ")
        names = [unicodedata.normalize("NFC", name) for name in spaced.to_pylist()]
        if {name.lower() for name in names} <= {"true", "false"}:
            names = [name.capitalize() for name in names]
        kinds = pd.Categorical([*names, None])
        return kinds.take(np.asarray(coded.indices.fill_null(len(names))))

    def prose(self) -> Any:
        return pd.array(self.cells, dtype="string[pyarrow]")

    def refuse(self, faulty: np.ndarray, fault: str) -> NoReturn:
        row = int(faulty.argmax())
        cell = self.table.text(self.position)[row].as_py()
        raise InputError(
            f"{self.locate(row)} has {cell[:40]!r}, which {fault}, in the column {self.name!r}. "
            "Mend it, or leave the column out with --drop."
        )

    @cached_property
    def _kinds(self) -> tuple[pa.Array, np.ndarray]:
        """The distinct values, and how often each occurs."""
        found = self.filled.drop_null().value_counts()
        return found.field("values"), np.asarray(found.field("counts"))

    def _is_padded(self) -> bool:
        """Whole numbers of one length, filled up with zeros: 0007 is a code, and no amount."""
        numbers = self.plain_numbers
        if numbers is None or np.isnan(numbers).any():
            return False
        least = self.cells[int(numbers.argmin())].as_py()
        return bool(
            re.fullmatch(r"0\d+", least)
            and matches(self.cells, rf"\d{{{min(len(least), 30)}}}").all()
        )

    def _are_codes(self, is_measure: np.ndarray) -> bool:
        """Tells 1, 2, 3+ and ticket numbers from measurements with a few strays among them."""
        values, counts = self._kinds
        is_stray = ~matches(values, _NUMBER)
        if not is_stray.any() or _unit(values):
            return False
        if len(values) <= _FEW_KINDS:
            is_usual = counts >= max(2, 0.02 * counts.sum())
            has_unit = is_measure & ~matches(values, r"[<>≤≥].*|\d+(st|nd|rd|th|more)")
            return bool(is_stray.all() or (is_usual & ~has_unit)[is_stray].all())
        return bool((~is_measure).sum() > max(_FEW_KINDS, 0.1 * len(values)))


def read_numbers(columns: list[Column]) -> list[np.ndarray]:
    """The columns' values. All of them together settle what a point and a comma mean."""
    is_semicolon = any(column.table.delimiter == ";" for column in columns)
    found: list[Any] = [column.plain_numbers for column in columns]
    if is_semicolon or any(numbers is None for numbers in found):
        stored = {i: x for i, x in enumerate(columns) if _is_text(x.table.columns[x.position])}
        cells = {i: _bare(column.filled) for i, column in stored.items()}
        decimal = _decimal_mark(columns[0].table, list(cells.values()))
        for i, written in cells.items():
            found[i] = _to_numbers(stored[i], written, decimal)
    for column, numbers in zip(columns, found, strict=True):
        if numbers is None:
            column.refuse(np.asarray(column.filled.is_valid()), "is no plain number")
        if (np.abs(numbers) >= 1e30).any():
            column.refuse(np.abs(numbers) >= 1e30, "is infinite or beyond 1e30")
    return found


def read_dates(
    columns: list[Column], known: Mapping[str, bool]
) -> tuple[list[np.ndarray], dict[str, bool]]:
    """The columns' values, and for each one written like 01/02/2024 whether the day comes first.

    That is never guessed. The column shows it, or else `known` does, or the other columns.
    """
    shown = {
        key(column.name): order for column in columns if (order := _day_first(column)) is not None
    }
    agreed = next(iter(shown.values())) if len(set(shown.values())) == 1 else None
    orders = {key(x.name): agreed for x in columns if agreed is not None} | {**known, **shown}
    return [_to_dates(column, orders.get(key(column.name))) for column in columns], orders


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s.\-]+", "_", name).lower().strip("_")


def _is_text(cells: pa.Array) -> bool:
    return pa.types.is_large_string(cells.type) or pa.types.is_decimal(cells.type)


def _blanked(cells: pa.Array, blanks: pa.Array) -> pa.Array:
    is_blank = pc.is_in(cells, blanks)
    return (
        pc.if_else(is_blank, pa.scalar(None, cells.type), cells) if is_blank.true_count else cells
    )


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _unit(cells: pa.Array) -> str | None:
    """The currency sign or the unit, if every cell has the same one."""
    cells = cells.drop_null()
    if not len(cells) or not matches(cells[:1], rf"-?{_BEFORE}.*|({_NUMBER})({_AFTER})")[0]:
        return None
    unit = re.sub(r"[-+−]?[\d.,'’\s]*", "", cells[0].as_py())
    bare = pc.utf8_trim_whitespace(pc.replace_substring(cells, unit, ""))
    is_shared = unit and pc.all(pc.match_substring(cells, unit)).as_py()
    return unit if is_shared and matches(bare, _NUMBER).all() else None


def _bare(cells: pa.Array) -> pa.Array:
    """Without a shared unit, and with the usual minus sign and digits."""
    if unit := _unit(cells):
        cells = pc.utf8_trim_whitespace(pc.replace_substring(cells, unit, ""))
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        for letter in set("".join(cells.drop_null().to_pylist())):
            plain = {"−": "-", "－": "-", "．": "."}.get(letter, letter)
            if (plain := str(unicodedata.decimal(letter, plain))) != letter:
                cells = pc.replace_substring(cells, letter, plain)
    return cells


def _grouped(mark: str, decimal: str) -> str:
    lakhs = f"|{_LAKHS}" * ("," in mark)
    return rf"[-+]?([1-9]\d{{0,2}}({mark}\d{{3}})+({decimal}\d*)?{lakhs})"


def _decimal_mark(table: Table, columns: list[pa.Array]) -> str:
    cells = pa.concat_arrays([pa.array([], pa.large_string()), *columns])
    decimal: dict[str, int] = {}  # for each mark, the first cell that has it in this role
    thousands: dict[str, int] = {}
    unclear: dict[str, int] = {}
    for mark, other in (".,", ",."):
        at = np.flatnonzero(pc.match_substring(cells, mark).fill_null(False))
        at = at[matches(cells.take(at), _NUMBER)]
        is_grouped = matches(cells.take(at), _grouped(f"[{mark}]", f"[{other}]"))
        is_unclear = matches(cells.take(at), _ONE_GROUP)
        roles = (decimal, ~is_grouped), (thousands, is_grouped & ~is_unclear), (unclear, is_unclear)
        for role, mask in roles:
            if mask.any():
                role[mark] = int(at[mask.argmax()])
    unclear = {mark: at for mark, at in unclear.items() if mark not in thousands}
    decimals = unclear | decimal
    usual = "," if table.delimiter == ";" else "."
    is_a_guess = not decimal and not thousands and set(unclear) - {usual}
    # The numbers of a workbook or of JSON arrive with a decimal point, whatever its text has.
    clashes = set(thousands) & {*decimals, *("" if table.delimiter else ".")}
    if is_a_guess or len(decimals) > 1 or len(thousands) > 1 or clashes:
        examples = " and ".join(
            f"{table.place(at % len(table.rows))} has {cells[at].as_py()[:40]!r}"
            for at in dict.fromkeys([*decimals.values(), *thousands.values()])
        )
        raise InputError(
            f"In {table.path}, {examples}, so a mark could stand for decimals or for thousands. "
            "Use one decimal mark, and no thousands separator."
        )
    return "," if "," in decimals or "." in thousands else "."


def _to_numbers(column: Column, cells: pa.Array, decimal: str) -> np.ndarray:
    if decimal == "." and column.plain_numbers is not None:
        return column.plain_numbers
    marks = rf"[{'.' if decimal == ',' else ','}'’\s\p{{Zs}}]"
    is_grouped = matches(cells, _grouped(marks, f"[{decimal}]"))
    if is_grouped.any():
        cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, marks, ""), cells)
    cells = pc.replace_substring(cells, decimal, ".")
    is_stray = np.asarray(cells.is_valid()) & ~matches(cells, _PLAIN)
    if is_stray.any():
        is_odd = is_stray & ~matches(column.filled, _NUMBER)
        column.refuse(is_odd if is_odd.any() else is_stray, "is no plain number")
    return _floats(cells)


def _day_and_month(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The first two numbers of each date that ends in its year; NaN for the others."""
    cells = pc.if_else(matches(cells, _YEAR_LAST), cells, pa.scalar(None, cells.type))
    parts = pc.extract_regex(cells, r"^(?P<first>\d+)\D(?P<second>\d+)").flatten()
    return _floats(parts[0]), _floats(parts[1])


def _day_first(column: Column) -> bool | None:
    first, second = _day_and_month(column.filled.unique())
    votes = (first > 12).sum(), (second > 12).sum()
    return bool(votes[0] >= votes[1]) if any(votes) else None


def _to_dates(column: Column, day_first: bool | None) -> np.ndarray:
    coded = column.filled.dictionary_encode()
    values = coded.dictionary
    codes = np.asarray(coded.indices.fill_null(len(values)))

    def refuse_any(faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            column.refuse(np.append(faulty, False)[codes], fault)

    refuse_any(~matches(values, _DATE), "is no date")
    first, second = _day_and_month(values)
    if day_first is None:
        refuse_any(abs(first - second) > 0, "could be day or month first (write it as 2024-12-31)")
    refuse_any((second if day_first else first) > 12, "has day and month in another order")
    if not np.isnan(first).all():
        iso = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        for short, full in ((r"[0-6]\d", "20"), (r"[7-9]\d", "19"), (r"\d{4}", "")):
            pattern = rf"^(\d\d?)[-/.](\d\d?)[-/.]({short})\b"
            values = pc.replace_substring_regex(values, pattern, full + iso)
    texts = pd.Series(values.to_pylist(), dtype=object)
    dates = np.full(len(texts) + 1, np.datetime64("NaT", "us"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of formats that pandas could not infer
        for form in ("ISO8601", None, "mixed"):  # from the quickest to the most lenient
            left = np.flatnonzero(np.isnat(dates[:-1]))
            if not len(left):
                break
            form = form or guess_datetime_format(texts[left[0]])
            if form and not re.search("%d.%m", form):
                read = pd.to_datetime(texts[left], format=form, errors="coerce", utc=True)
                dates[left] = read.dt.tz_localize(None).to_numpy("datetime64[us]")
    refuse_any(np.isnat(dates[:-1]), "is no date")
    return dates[codes]
