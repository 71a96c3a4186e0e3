"""Find the header of a hand-made table, and drop its titles, separator lines, units and totals.

The readers of delimited text and of workbooks share these rules.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import column_key, number_pattern
from sgr_cli.datasets.formats.arrow import TEXT, cast_to_text
from sgr_cli.datasets.formats.table import ReadOptions, Table

TOP_ROWS = 30  # the non-empty rows in which the header is looked for
NUMBER = re.compile(rf"{number_pattern()}[\d.,]*")  # also with thousands, or a date with dots
_TOTAL = re.compile(r"(grand )?(total(s|e|es)?|totaal|sum|summe|suma|gesamt(ergebnis)?|合[计計]):?")


def find_first_row(top: list[list[str]], options: ReadOptions) -> int:
    """Return where the table starts among the first non-empty rows. Any above it are titles.

    That is the first row with an expected name, or else the first that is about as full as most.
    """
    if not top:
        raise InputError(f"{options.path} is empty.")
    limits.check_limit("columns", max(map(len, top)), limits.FEATURES, "Use fewer.")
    if (
        not options.has_header
    ):  # empty cells count, so that a sparse sample is not taken for a title
        usual_length = Counter(map(len, top)).most_common(1)[0][0]
        return next(row for row, cells in enumerate(top) if len(cells) > usual_length / 2)

    n_filled = [sum(map(bool, cells)) for cells in top]
    counts = Counter(n_filled)
    usual = max(counts, key=lambda n: (counts[n], n))
    # A header may have one cell less than usual, since an index has no name.
    full_rows = [row for row, n in enumerate(n_filled) if n >= max(usual - 1, min(usual, 2))]
    for row in [*full_rows, *range(len(top))]:
        if n_filled[row] >= min(2, usual - 1) and any(map(options.expects, top[row])):
            return row
    return full_rows[0]


def non_empty_rows(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """Return a mask of the rows in which any cell holds something."""
    mask = np.zeros(len(columns[0]), bool)
    for column in columns:
        mask |= np.asarray(pc.not_equal(column, "") if column.type == TEXT else column.is_valid())
        if mask.all():
            break
    return mask


def tidy_table(table: Table, is_non_empty: np.ndarray, options: ReadOptions) -> None:
    """Drop the rows that are not samples, in place. Then check or make up the header."""
    rows = np.flatnonzero(is_non_empty)
    non_samples = _find_repeated_headers(table) if options.has_header else []
    if len(rows) > 2:
        if options.has_header and _starts_with_subheader(table, rows, options):
            non_samples.append(rows[0])
        if _is_separator(_get_row(table, rows[-1])) or _ends_with_total(table, rows, options):
            non_samples.append(rows[-1])
    for row in non_samples[:3]:
        start = listing(filter(None, _get_row(table, row)[:4]))
        table.notices.append(f"The row {start!r} of {table.path} is not a sample, and is left out.")
    if non_samples:
        rows = np.setdiff1d(rows, non_samples)
    if len(rows) < len(table):
        table.columns = [column.take(rows) for column in table.columns]
        table.rows = table.rows[rows]

    if not options.has_header:  # the labels are then in the last column that is not empty
        table.header = [str(number + 1) for number in range(len(table.columns))]
        used = [i for i, column in enumerate(table.columns) if non_empty_rows([column]).any()]
        table.label = table.header[max(used, default=-1)]
    elif _header_is_a_sample(table, options):
        raise InputError(
            f"{table.path} has no header: its first row is a sample. Add --no-header, or a row "
            "that names the columns."
        )


def _header_is_a_sample(table: Table, options: ReadOptions) -> bool:
    """Return whether the header is all numbers, or has cells that recur in their own columns."""
    columns = {name: col for name, col in zip(table.header, table.columns, strict=True) if name}
    numbers = list(filter(NUMBER.fullmatch, columns))
    is_range = numbers == [str(i) for i in range(max(2, len(numbers)))]  # 0, 1, 2 as from pandas
    if is_range or all(map(options.expects, columns)):
        return False
    if len(numbers) == len(columns):
        return True

    def recurs(name: str) -> bool:
        return columns[name].type == TEXT and pc.index(columns[name], name).as_py() >= 0

    expected = list(filter(options.expects, columns))
    if "label" in map(column_key, columns) or not all(map(recurs, expected)):
        return False
    # One recurring cell is not enough in a plausible header: a column `spam` holds spam and ham.
    has_prose = any(len(name.split()) > 3 for name in columns)
    is_plausible = expected and not numbers and not has_prose
    return sum(map(recurs, columns)) >= (2 if is_plausible else 1)


def _get_row(table: Table, row: int) -> list[str]:
    return [
        (column[row] if column.type == TEXT else cast_to_text(column.slice(row, 1))[0]).as_py()
        for column in table.columns
    ]


def _find_repeated_headers(table: Table) -> list[int]:
    """Return the rows that repeat the header, as in files that were concatenated."""
    named = [(name, col) for name, col in zip(table.header, table.columns, strict=True) if name]
    if len(named) < 2 or any(column.type != TEXT for _, column in named):
        return []
    if all(NUMBER.fullmatch(name) for name, _ in named):
        return []
    last_name, last_column = named[-1]
    rows = np.flatnonzero(pc.equal(last_column, last_name))
    for name, column in named:
        if len(rows):
            rows = rows[np.asarray(pc.equal(column.take(rows), name))]
    return rows.tolist()


def _is_separator(cells: list[str]) -> bool:
    """Return whether the row is only a line of dashes or the like."""
    return len(cells) > 2 and not "".join(cells).strip("-–—=`")


def _starts_with_subheader(table: Table, rows: np.ndarray, options: ReadOptions) -> bool:
    """Return whether the first row is dashes, or has no label and only words above numbers."""
    cells = _get_row(table, rows[0])
    if _is_separator(cells):
        return True
    filled = [position for position, cell in enumerate(cells) if cell]
    if len(filled) < 2 or any(NUMBER.fullmatch(cells[position]) for position in filled):
        return False
    if any(options.expects(table.header[position]) for position in filled):
        return False
    below = (table.text(position).take(rows[1:TOP_ROWS]).to_pylist() for position in filled)
    return all(all(map(NUMBER.fullmatch, column)) for column in below)


def _ends_with_total(table: Table, rows: np.ndarray, options: ReadOptions) -> bool:
    """Return whether the last row says "Total" where no other does, and looks unlike a sample."""
    if "sample" in options.expected:  # that column holds names, and a sample may be named Total
        return False
    cells = _get_row(table, rows[-1])
    position = next((i for i, cell in enumerate(cells) if _TOTAL.fullmatch(column_key(cell))), None)
    if position is None:
        return False
    above = table.text(position).take(rows[:-1])
    if above.index(cells[position]).as_py() >= 0:
        return False
    starts_the_row = not any(cells[:position])
    if starts_the_row and ("" in cells or above[0].as_py().isdigit()):
        return True
    # Otherwise it must stand in place of the label, beside numbers alone. "sum" may be a class.
    n_words = sum(1 for cell in cells if cell and not NUMBER.fullmatch(cell))
    is_label = options.is_label(table.header[position])
    return is_label and n_words == 1 and column_key(cells[position]) != "sum"
