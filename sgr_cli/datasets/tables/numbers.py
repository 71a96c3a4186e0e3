"""Parsing numbers as people write them: with units, decimal commas and thousands separators."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.conventions import number_pattern
from sgr_cli.datasets.tables.columns import Column
from sgr_cli.datasets.tables.patterns import (
    LAKHS,
    NUMBER,
    QUANTITY,
    matches,
    split_units,
    to_floats,
)

_AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1,200 could be 1200 or 1.2
_MAX_VALUE = 1e30
_MAX_OTHER_FORMS = 0.1  # the share of cells that may hold a number in another unit or form
_N_CELLS_SAMPLED = 20_000  # from columns of plain numbers, to infer the decimal mark


@dataclass(frozen=True)
class NumberNotation:
    """How a column writes its numbers."""

    unit: str
    decimal: str | None  # None if no cell of the table has a point or a comma


def parse_numbers(columns: list[Column]) -> dict[str, np.ndarray]:
    """Return each column's values, and set its notation. A table has one decimal mark."""
    strings = [column for column in columns if column.is_string]
    trained = next((column.notation.decimal for column in columns if column.notation), None)
    decimal = _infer_decimal_mark(strings, trained) if strings else None
    parsed = {}
    for column in columns:
        values = column.plain_numbers
        unit = column.notation.unit if column.notation else None
        if values is None or unit or (decimal == "," and column.is_string):
            values, unit = _parse_column(column, unit, decimal or ".")
        is_huge = np.abs(values) >= _MAX_VALUE
        if is_huge.any():
            column.warn_of_invalid(is_huge, "usable number")
            values = np.where(is_huge, np.nan, values)
        parsed[column.name] = values
        column.notation = NumberNotation(unit or "", decimal)
    return parsed


def _parse_column(column: Column, trained_unit: str | None, decimal: str) -> tuple[np.ndarray, str]:
    """Return the values and their unit: that of the training table, or else the commonest."""
    encoded = column.cells.dictionary_encode()
    numbers, units = split_units(encoded.dictionary)
    unit = trained_unit
    if unit is None:
        counts = units.take(encoded.indices).drop_null().value_counts().to_pylist()
        unit = max(counts, key=lambda entry: entry["counts"])["values"] if counts else ""

    other_mark = "." if decimal == "," else ","
    separator = rf"[{other_mark}'’\s\p{{Zs}}]"
    has_separator = matches(numbers, _thousands_pattern(separator, decimal))
    if has_separator.any():
        joined = pc.replace_substring_regex(numbers, separator, "")
        numbers = pc.if_else(has_separator, joined, numbers)
    numbers = pc.replace_substring(numbers, decimal, ".")
    is_valid = pc.and_(matches(numbers, number_pattern(".")), pc.equal(units, unit))
    values = to_floats(pc.if_else(is_valid, numbers, None).cast(pa.float64()).take(encoded.indices))

    is_invalid = np.isnan(values) & np.asarray(column.cells.is_valid())
    if not is_invalid.any():
        return values, unit
    has_other_form = is_invalid & matches(column.cells, f"{QUANTITY}|{NUMBER}\\pL")
    if trained_unit is not None and has_other_form.any():
        expected = f"in {unit}" if unit else "without a unit"
        fault = f"is not {expected}, as the training table's numbers are"
        column.refuse(has_other_form, fault, "Write them the same way in both.")
    if has_other_form.sum() > max(1, _MAX_OTHER_FORMS * len(values)):
        column.refuse(has_other_form, "has another unit or form than the other cells")
    if np.isnan(values).all():
        column.refuse(is_invalid, "is not a plain number")
    column.warn_of_invalid(is_invalid, f"number in {unit}" if unit else "plain number")
    return values, unit


def _thousands_pattern(separator: str, decimal: str) -> str:
    """Return the pattern of a number that has this separator between its thousands."""
    lakhs = f"|{LAKHS}" if decimal == "." else ""
    return rf"[-+]?([1-9]\d{{0,2}}({separator}\d{{3}})+([{decimal}]\d*)?{lakhs})"


def _infer_decimal_mark(columns: list[Column], trained: str | None) -> str | None:
    """Return the table's decimal mark, "." or ",", or raise an error if it is in doubt.

    Some cells prove the mark: 2.5 and 1,000,000 both need a decimal point. Others, such as 1,200,
    are ambiguous. `trained` is the training table's mark, and is returned if no cell has a mark.
    """
    delimiter = columns[0].table.delimiter
    proofs, ambiguous = _find_marks(columns)

    if len(proofs) == 2:
        raise _unclear_mark_error(columns, proofs.values())
    if proofs:
        (proven,) = proofs
        # A workbook or JSON writes its typed numbers with a point, even if its strings use commas.
        if proven == "," and "." in ambiguous and not delimiter:
            raise _unclear_mark_error(columns, [*ambiguous.values(), *proofs.values()])
        return proven

    # With no proof, go by custom: files with semicolons have decimal commas, and others points.
    customary = "," if delimiter == ";" else "."
    if not ambiguous or trained == customary:
        return trained
    # That is only a guess, so it must not turn any mark into a thousands separator.
    guess = trained or customary
    if set(ambiguous) != {guess}:
        raise _unclear_mark_error(columns, ambiguous.values())
    if not trained and guess == "." and any(map(_suggests_thousands, columns)):
        raise _unclear_mark_error(columns, ambiguous.values())
    return guess


def _find_marks(columns: list[Column]) -> tuple[dict[str, str], dict[str, str]]:
    """Return two dicts from a mark to an example cell.

    The first has a cell that proves the mark to be the decimal one, and the second an ambiguous
    cell that contains the mark.
    """
    n_rows = _N_CELLS_SAMPLED // len(columns) + 1
    cells = pa.concat_arrays(
        [x.distinct if x.plain_numbers is None else x.cells[:n_rows] for x in columns]
    )
    proofs, ambiguous = {}, {}
    for mark, other_mark in ((".", ","), (",", ".")):
        with_mark = cells.filter(pc.match_substring(cells, mark))
        numbers = split_units(with_mark)[0]
        is_ambiguous = matches(numbers, _AMBIGUOUS)
        may_be_separator = matches(numbers, _thousands_pattern(f"[{mark}]", other_mark))
        is_separator = may_be_separator & ~is_ambiguous
        is_decimal = np.asarray(numbers.is_valid()) & ~may_be_separator
        if is_ambiguous.any():
            ambiguous[mark] = with_mark.filter(is_ambiguous)[0].as_py()
        if is_separator.any():
            proofs[other_mark] = with_mark.filter(is_separator)[0].as_py()
        if is_decimal.any():
            proofs[mark] = with_mark.filter(is_decimal)[0].as_py()
    return proofs, ambiguous


def _suggests_thousands(column: Column) -> bool:
    """Whether the column holds both 950 and 1.200, where 1200 is a likelier meaning than 1.2."""
    has_hundreds = matches(column.cells, r"\D*[1-9]\d\d\D*").any()
    return bool(has_hundreds and matches(column.cells, rf"\D*{_AMBIGUOUS}\D*").any())


def _unclear_mark_error(columns: list[Column], examples: Iterable[str]) -> InputError:
    table = columns[0].table
    rows = {cell: max(column.cells.index(cell).as_py() for column in columns) for cell in examples}
    quoted = " and ".join(
        f"{table.describe_row(row)} has {cell[:40]!r}" for cell, row in rows.items()
    )
    return InputError(
        f"In {table.path}, {quoted}, so a point or comma could stand for decimals or for "
        "thousands. Use one decimal mark, and no thousands separator."
    )
