"""Numbers as people write them: with units, decimal commas and marks between thousands."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.tables.columns import (
    LAKHS,
    MEASURE,
    NUMBER,
    Column,
    floats,
    matches,
    split_units,
)

_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_ONE_GROUP = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1,200 could be 1.2
_LARGEST = 1e30
_MOST_STRAYS = 0.1  # the share of cells that may hold a number in another form
_ENOUGH_CELLS = 1000  # of plain numbers, to show what their point means
_Cell = tuple[Column, str]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Notation:
    unit: str = ""
    decimal: str | None = None  # None if the table does not show it


def read_numbers(
    columns: list[Column], known: Mapping[str, Notation]
) -> dict[str, tuple[np.ndarray, Notation]]:
    """Each column's values, and how it wrote them. `known` says how a training table did.

    All columns together settle what a point and a comma mean.
    """
    texts = [column for column in columns if column.is_text]
    expected = next((each.decimal for each in known.values() if each.decimal), None)
    decimal = _decimal_mark(texts, expected) if texts else None
    found = {}
    for column in columns:
        unit = known[column.name].unit if column.name in known else None
        values = column.plain_numbers
        if values is None or unit or (decimal == "," and column.is_text):
            values, unit = _parsed(column, unit, decimal or ".")
        is_huge = np.abs(values) >= _LARGEST
        if is_huge.any():
            warn_of_strays(column, is_huge, "usable number")
            values = np.where(is_huge, np.nan, values)
        found[column.name] = values, Notation(unit or "", decimal)
    return found


def warn_of_strays(column: Column, is_stray: np.ndarray, wanted: str) -> None:
    log.warning(
        "%s, which is no %s. Such cells count as blank, and the column has %d.",
        column.quote(int(is_stray.argmax())),
        wanted,
        is_stray.sum(),
    )


def _parsed(column: Column, known_unit: str | None, decimal: str) -> tuple[np.ndarray, str]:
    coded = column.filled.dictionary_encode()
    texts, units = split_units(coded.dictionary)
    unit = known_unit
    if unit is None:
        found = units.take(coded.indices).drop_null().value_counts().to_pylist()
        unit = max(found, key=lambda each: each["counts"])["values"] if found else ""
    marks = rf"[{'.' if decimal == ',' else ','}'’\s\p{{Zs}}]"
    is_grouped = matches(texts, _grouped(marks, decimal))
    if is_grouped.any():
        texts = pc.if_else(is_grouped, pc.replace_substring_regex(texts, marks, ""), texts)
    texts = pc.replace_substring(texts, decimal, ".")
    is_usable = pc.and_(matches(texts, _PLAIN), pc.equal(units, unit))
    values = floats(pc.if_else(is_usable, texts, None).cast(pa.float64()).take(coded.indices))

    is_stray = np.isnan(values) & np.asarray(column.filled.is_valid())
    if not is_stray.any():
        return values, unit
    in_other_form = is_stray & matches(column.filled, f"{MEASURE}|{NUMBER}\\pL")
    if known_unit is not None and in_other_form.any():
        wanted = f"in {unit}" if unit else "without a unit"
        fault = f"is not {wanted}, as the training table's numbers are"
        column.refuse(in_other_form, fault, "Write them the same way in both.")
    if in_other_form.sum() > max(1, _MOST_STRAYS * len(values)):
        column.refuse(in_other_form, "has another unit or form than the other cells")
    if np.isnan(values).all():
        column.refuse(is_stray, "is no plain number")
    warn_of_strays(column, is_stray, f"number in {unit}" if unit else "plain number")
    return values, unit


def _grouped(mark: str, decimal: str) -> str:
    """The pattern of a number with this mark between its thousands."""
    lakhs = f"|{LAKHS}" if decimal == "." else ""
    return rf"[-+]?([1-9]\d{{0,2}}({mark}\d{{3}})+([{decimal}]\d*)?{lakhs})"


def _decimal_mark(columns: list[Column], trained: str | None) -> str | None:
    """The one that the cells show. Where they leave it open, nothing may speak against habit."""
    table = columns[0].table
    usual = "," if table.delimiter == ";" else "."
    # The numbers of a workbook or of JSON arrive with a decimal point, whatever its text has.
    expected = trained if trained and table.delimiter else usual
    plain = [x for x in columns if x.plain_numbers is not None and usual == expected == "."]
    shown: dict[str, _Cell] = {}  # for each mark, a cell that shows it to be the decimal one
    unclear: dict[str, _Cell] = {}  # likewise, a cell such as 1,200
    for column in plain:
        if not shown:
            _gather_marks(column, column.filled[:_ENOUGH_CELLS], shown, unclear)
    for column in columns:
        if column.plain_numbers is None or not plain:
            _gather_marks(column, column.kinds[0], shown, unclear)
    if not shown and not unclear:
        return trained
    if len(shown) == 1 and (table.delimiter or "." in shown or "." not in unclear):
        return next(iter(shown))
    if not shown and trained == expected and (trained == usual or usual not in unclear):
        return trained
    is_habit = not shown and set(unclear) == {usual} == {expected}
    if is_habit and (usual == "," or not any(map(_mixes_hundreds, columns))):
        return usual
    at_odds = shown.values() if len(shown) > 1 else [*unclear.values(), *shown.values()]
    examples = " and ".join(
        f"{table.place(column.filled.index(cell).as_py())} has {cell[:40]!r}"
        for column, cell in at_odds
    )
    raise InputError(
        f"In {table.path}, {examples}, so a mark could stand for decimals or for thousands. "
        "Use one decimal mark, and no thousands separator."
    )


def _gather_marks(
    column: Column, cells: pa.Array, shown: dict[str, _Cell], unclear: dict[str, _Cell]
) -> None:
    for mark, other in (".,", ",."):
        marked = cells.filter(pc.match_substring(cells, mark))
        if not len(marked):
            continue
        numbers = split_units(marked)[0]
        is_unclear = matches(numbers, _ONE_GROUP)
        is_grouped = matches(numbers, _grouped(f"[{mark}]", other))
        for examples, decimal, is_such in (
            (unclear, mark, is_unclear),
            (shown, other, is_grouped & ~is_unclear),
            (shown, mark, np.asarray(numbers.is_valid()) & ~is_grouped),
        ):
            if is_such.any():
                examples.setdefault(decimal, (column, marked[int(is_such.argmax())].as_py()))


def _mixes_hundreds(column: Column) -> bool:
    """Whether it holds both 950 and 1.200, which are more likely of one size than not."""
    return all(matches(column.filled, rf"\D*{x}\D*").any() for x in (r"[1-9]\d\d", _ONE_GROUP))
