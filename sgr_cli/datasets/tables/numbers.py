"""Numbers as people write them: with units, decimal commas and marks between thousands."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.conventions import number_pattern
from sgr_cli.datasets.tables.columns import (
    LAKHS,
    MEASURE,
    NUMBER,
    Column,
    floats,
    matches,
    split_units,
)

_ONE_GROUP = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1,200 could be 1.2
_LARGEST = 1e30
_MOST_STRAYS = 0.1  # the share of cells that may hold a number in another form
_ENOUGH_CELLS = 20_000  # of plain numbers, to show what their point means


@dataclass(frozen=True)
class Notation:
    unit: str = ""
    decimal: str | None = None  # None if the table does not show it


def read_numbers(columns: list[Column]) -> dict[str, np.ndarray]:
    """Each column's values. All columns together settle what a point and a comma mean."""
    texts = [column for column in columns if column.is_text]
    trained = next((x.notation.decimal for x in columns if x.notation), None)
    decimal = _decimal_mark(texts, trained) if texts else None
    found = {}
    for column in columns:
        values, unit = column.plain_numbers, column.notation and column.notation.unit
        if values is None or unit or (decimal == "," and column.is_text):
            values, unit = _parsed(column, unit, decimal or ".")
        is_huge = np.abs(values) >= _LARGEST
        if is_huge.any():
            column.warn_of_strays(is_huge, "usable number")
            values = np.where(is_huge, np.nan, values)
        found[column.name], column.notation = values, Notation(unit or "", decimal)
    return found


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
    is_usable = pc.and_(matches(texts, number_pattern(".")), pc.equal(units, unit))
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
    column.warn_of_strays(is_stray, f"number in {unit}" if unit else "plain number")
    return values, unit


def _grouped(mark: str, decimal: str) -> str:
    """The pattern of a number with this mark between its thousands."""
    lakhs = f"|{LAKHS}" if decimal == "." else ""
    return rf"[-+]?([1-9]\d{{0,2}}({mark}\d{{3}})+([{decimal}]\d*)?{lakhs})"


def _decimal_mark(columns: list[Column], trained: str | None) -> str | None:
    """The one that the cells show. Where they leave it open, nothing may speak against habit."""
    table = columns[0].table
    usual = "," if table.delimiter == ";" else "."
    expected = trained or usual
    n_rows = _ENOUGH_CELLS // len(columns) + 1
    samples = [x.distinct if x.plain_numbers is None else x.filled[:n_rows] for x in columns]
    shown, unclear = _marks_in(pa.concat_arrays(samples))
    if not shown and (not unclear or trained == usual):
        return trained
    # The numbers of a workbook or of JSON arrive with a decimal point, whatever its text has.
    if len(shown) == 1 and (table.delimiter or "." in shown or "." not in unclear):
        return next(iter(shown))
    is_habit = not shown and set(unclear) == {expected}
    if is_habit and (trained or usual == "," or not any(map(_mixes_hundreds, columns))):
        return expected
    at_odds = shown.values() if len(shown) > 1 else [*unclear.values(), *shown.values()]
    rows = {cell: max(x.filled.index(cell).as_py() for x in columns) for cell in at_odds}
    examples = " and ".join(
        f"{table.describe_row(row)} has {cell[:40]!r}" for cell, row in rows.items()
    )
    raise InputError(
        f"In {table.path}, {examples}, so a mark could stand for decimals or for thousands. "
        "Use one decimal mark, and no thousands separator."
    )


def _marks_in(cells: pa.Array) -> tuple[dict[str, str], dict[str, str]]:
    """For each mark, a cell that shows it to be the decimal one, and a cell such as 1,200."""
    shown, unclear = {}, {}
    for mark, other in (".,", ",."):
        marked = cells.filter(pc.match_substring(cells, mark))
        numbers = split_units(marked)[0]
        is_unclear = matches(numbers, _ONE_GROUP)
        is_grouped = matches(numbers, _grouped(f"[{mark}]", other))
        is_decimal = np.asarray(numbers.is_valid()) & ~is_grouped
        if is_unclear.any():
            unclear[mark] = marked.filter(is_unclear)[0].as_py()
        if (is_grouped & ~is_unclear).any():
            shown[other] = marked.filter(is_grouped & ~is_unclear)[0].as_py()
        if is_decimal.any():
            shown[mark] = marked.filter(is_decimal)[0].as_py()
    return shown, unclear


def _mixes_hundreds(column: Column) -> bool:
    """Whether it holds both 950 and 1.200, which are more likely of one size than not."""
    return all(matches(column.filled, rf"\D*{x}\D*").any() for x in (r"[1-9]\d\d", _ONE_GROUP))
