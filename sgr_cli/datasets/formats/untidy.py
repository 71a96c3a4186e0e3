"""What people put around a table in a sheet or a text file: titles, rules, units and totals."""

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

NUMBER = re.compile(rf"{number_pattern()}[\d.,]*")
TOP_ROWS = 30  # in which the header is looked for
_TOTAL = re.compile(r"(grand )?(total(s|e|es)?|totaal|sum|summe|suma|gesamt(ergebnis)?|合[计計]):?")


def first_row(options: ReadOptions, top: list[list[str]]) -> int:
    """Where the table starts among the first filled rows. Any above it are titles.

    That is the first row with an expected name, or else the first about as full as most.
    """
    if not top:
        raise InputError(f"{options.path} is empty.")
    widths = [sum(map(bool, cells)) for cells in top]
    limits.check_limit("columns", max(map(len, top)), limits.FEATURES, "Use fewer.")
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    if not options.has_header:  # a sample may have empty cells, and must not pass for a title
        length = Counter(map(len, top)).most_common(1)[0][0]
        return next(i for i, cells in enumerate(top) if len(cells) > length / 2)
    full = [i for i, width in enumerate(widths) if width >= max(usual - 1, min(usual, 2))]
    for position in [*full, *range(len(top))]:
        is_wide = widths[position] >= min(2, usual - 1)  # an index has no header
        if is_wide and not options.expected.isdisjoint(map(column_key, top[position])):
            return position
    return full[0]


def filled_rows(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """For each row, whether any of its cells holds something."""
    is_filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        is_filled |= np.asarray(
            pc.not_equal(column, "") if column.type == TEXT else column.is_valid()
        )
        if is_filled.all():
            break
    return is_filled


def keep_samples(table: Table, options: ReadOptions, is_filled: np.ndarray) -> None:
    """Take out the rows that are no samples, and settle the header."""
    rows = np.flatnonzero(is_filled)
    remarks = _repeated_headers(table) if options.has_header else []
    if len(rows) > 2 and options.has_header and _is_subheader(table, rows, options):
        remarks.append(rows[0])
    if len(rows) > 2 and (_is_rule(_cells(table, rows[-1])) or _is_total(table, rows, options)):
        remarks.append(rows[-1])
    for row in remarks[:3]:
        start = listing(filter(None, _cells(table, row)[:4]))
        table.notices.append(f"The row {start!r} of {table.path} is no sample, and is left out.")
    if remarks:
        rows = np.setdiff1d(rows, remarks)
    if len(rows) < len(table):
        table.columns = [column.take(rows) for column in table.columns]
        table.rows = table.rows[rows]
    if options.has_header:
        _refuse_a_sample_as_header(table, options)
    else:
        table.header = [str(number + 1) for number in range(len(table.columns))]
        filled = [i for i, column in enumerate(table.columns) if filled_rows([column]).any()]
        table.label = table.header[max(filled, default=-1)]


def _refuse_a_sample_as_header(table: Table, options: ReadOptions) -> None:
    """Refuse a header whose cells recur in their columns, beside numbers or prose."""
    cells = {name: x for name, x in zip(table.header, table.columns, strict=True) if name}
    numbers = list(filter(NUMBER.fullmatch, cells))
    is_counted = numbers == [str(i) for i in range(max(2, len(numbers)))]  # as pandas does
    if is_counted or set(map(column_key, cells)) <= options.expected:
        return

    def recurs(name: str) -> bool:
        return cells[name].type == TEXT and pc.index(cells[name], name).as_py() >= 0

    if len(numbers) < len(cells):
        named = [name for name in cells if column_key(name) in options.expected]
        if "label" in map(column_key, cells) or not all(map(recurs, named)):
            return
        # The column `spam` may hold spam and ham.
        is_odd = not named or numbers or any(len(name.split()) > 3 for name in cells)
        if sum(map(recurs, cells)) < (1 if is_odd else 2):
            return
    raise InputError(
        f"{table.path} has no header: its first row is a sample. Add --no-header, or a row that "
        "names the columns."
    )


def _cells(table: Table, row: int) -> list[str]:
    return [
        column[row].as_py()
        if column.type == TEXT
        else cast_to_text(column.slice(row, 1))[0].as_py()
        for column in table.columns
    ]


def _repeated_headers(table: Table) -> list[int]:
    """Files that were joined end to end keep their headers."""
    named = [(name, x) for name, x in zip(table.header, table.columns, strict=True) if name]
    if len(named) < 2 or any(column.type != TEXT for _, column in named):
        return []
    if all(NUMBER.fullmatch(name) for name, _ in named):
        return []
    rows = np.flatnonzero(pc.equal(named[-1][1], named[-1][0]))
    for name, column in named:
        if len(rows):
            rows = rows[np.asarray(pc.equal(column.take(rows), name))]
    return rows.tolist()


def _is_rule(cells: list[str]) -> bool:
    return len(cells) > 2 and not "".join(cells).strip("-–—=`")


def _is_subheader(table: Table, rows: np.ndarray, options: ReadOptions) -> bool:
    """A rule of dashes, or a row with no label and only words above numbers, such as units."""
    first = _cells(table, rows[0])
    if _is_rule(first):
        return True
    filled = [position for position, cell in enumerate(first) if cell]
    if len(filled) < 2 or any(NUMBER.fullmatch(first[i]) for i in filled):
        return False
    if any(column_key(table.header[i]) in options.expected for i in filled):
        return False
    below = (table.text(i).take(rows[1:TOP_ROWS]).to_pylist() for i in filled)
    return all(all(map(NUMBER.fullmatch, cells)) for cells in below)


def _is_total(table: Table, rows: np.ndarray, options: ReadOptions) -> bool:
    """Whether the last row says "Total" where no other does, and stands out from them."""
    if "sample" in options.expected:  # its cells are names, and a sample may have any
        return False
    cells = _cells(table, rows[-1])
    position = next((i for i, cell in enumerate(cells) if _TOTAL.fullmatch(column_key(cell))), None)
    if position is None:
        return False
    others = table.text(position).take(rows[:-1])
    if others.index(cells[position]).as_py() >= 0:
        return False
    is_first = not any(cells[:position])
    if is_first and ("" in cells or others[0].as_py().isdigit()):
        return True
    is_label = options.expected == {column_key(table.header[position])}
    words = [cell for cell in cells if cell and not NUMBER.fullmatch(cell)]
    return is_label and len(words) == 1 and column_key(cells[position]) != "sum"
